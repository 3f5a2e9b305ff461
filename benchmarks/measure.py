"""Running a command, and watching its time and memory. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SEQKIT = [sys.executable, "-m", "seqkit"]


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float  # the most resident memory of the main process
    private_mb: float  # the same without mapped files, sampled ten times a second
    output: str
    messages: str


def private_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


def measure(*command: object, threads: int | None = None, stdin: Path = Path(os.devnull)) -> Measured:
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages, stdin.open() as source:
        started, private, looked = time.perf_counter(), 0, 0.0
        process = subprocess.Popen(
            list(map(str, command)), env=environment, stdin=source, stdout=output, stderr=messages
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if time.perf_counter() - looked > 0.1:
                with suppress(IndexError):  # it has just ended
                    private = max(private, private_mb(process.pid))
                looked = time.perf_counter()
            time.sleep(0.005)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{messages.read()[-3000:]}")
        return Measured(seconds, ended[2].ru_maxrss / 1024, private, output.read(), messages.read())

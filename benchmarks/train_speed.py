"""Training speed of a recipe against another program's, as a ratio within one run.

    python benchmarks/train_speed.py MULTI30K_DIR [--threads 1] [--against "COMMAND"]

The two take turns, so that a busy machine slows both. COMMAND must print "N target tokens/s".
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def run(command: list[str], threads: int) -> str:
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


def seqkit_speed(data: Path, steps: int, threads: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        settings = [f"data.dir={data}", f"out={out}", f"trainer.max_steps={steps}"]
        run(
            [
                sys.executable,
                "-m",
                "seqkit",
                "fit",
                "reference",
                *settings,
                "data.test=null",
                "trainer.limit_val_batches=0",
            ],
            threads,
        )
        return json.loads(Path(out, "metrics.json").read_text())["train/tokens_per_second"]


def other_speed(command: str, threads: int) -> float:
    figures = re.findall(r"([\d,.]+) target tokens/s", run(shlex.split(command), threads))
    return float(figures[-1].replace(",", ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", metavar="COMMAND")
    for name, default in (("threads", 1), ("steps", 45), ("repeats", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    ours, theirs = [], []
    for _ in range(args.repeats):
        ours.append(seqkit_speed(args.data, args.steps, args.threads))
        if args.against:
            theirs.append(other_speed(args.against, args.threads))
    for name, speeds in (("seqkit", ours), ("other", theirs)):
        if speeds:
            print(f"{name}: median {statistics.median(speeds):,.0f} target tokens/s of {[round(s) for s in speeds]}")
    if theirs:
        print(f"ratio: {statistics.median(ours) / statistics.median(theirs):.2f}")


if __name__ == "__main__":
    main()

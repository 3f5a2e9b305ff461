"""`seqkit serve` on loopback: one client against many, and their answers against those of `predict`.

    python benchmarks/serve.py MODEL INPUT.txt [precision=float32 ...]

The server gets one thread, which leaves a core to the clients.
"""

import argparse
import json
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from measure import SEQKIT, measure, private_mb


def ask_each(port: int, lines: list[str]) -> list[str | None]:
    """One request at a time, on one connection. None stands for an error."""
    answers = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for line in lines:
            body = json.dumps({"inputs": [line]}).encode()
            connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
            answer = json.load(response := connection.getresponse())
            answers.append(answer["predictions"][0]["text"] if response.status == 200 else None)
    return answers


def one_round(port: int, lines: list[str], expected: list[str], clients: int) -> tuple[float, int, int]:
    """Requests a second, errors, and answers that are not the expected ones."""
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = list(pool.map(partial(ask_each, port), (lines[at::clients] for at in range(clients))))
    rate = len(lines) / (time.perf_counter() - started)
    pairs = [pair for at, own in enumerate(answers) for pair in zip(own, expected[at::clients], strict=True)]
    return rate, sum(found is None for found, _ in pairs), sum(found != wanted for found, wanted in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("input", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    lines = args.input.read_text("utf-8").removesuffix("\n").split("\n")
    expected = measure(*SEQKIT, "predict", args.model, args.input, *args.settings, threads=1).output.splitlines()
    command, rates = [*SEQKIT, "serve", args.model, "port=0", *args.settings], {}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
    ) as server:
        try:
            port = int(re.search(r":(\d+),", server.stderr.readline())[1])
            for clients in [1, *[args.clients] * args.rounds]:
                rate, errors, other = one_round(port, lines, expected, clients)
                rates.setdefault(clients, []).append(rate)
                print(
                    f"{clients:3} clients: {rate:4.0f} requests/s, {errors} errors, {other} of {len(lines):,} answers "
                    f"differ from predict's, {private_mb(server.pid):.0f} MB private",
                    flush=True,
                )
        finally:
            server.terminate()
    print(f"{args.clients} clients get {median(rates[args.clients]) / rates[1][0]:.1f} times the throughput of one")


if __name__ == "__main__":
    main()

"""Kills a run with SIGKILL at random moments, and checks that it ends with the weights of an unbroken one.

    python benchmarks/kill_resume.py [--kills 30] [KEY=VALUE ...]

The model is a language model of running text, so it carries recurrent state. It saves after each
update, which makes many kills land inside a save. Every fifth start is killed before it trains.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

SETTINGS = """data.sample=300 running_text=true bptt=8 model.embedding_size=32 model.hidden_size=64
    optimizer.average=0.9 checkpoint.every_steps=1 validation.every_steps=25 validation.max_examples=20
    trainer.accelerator=cpu report=false""".split()


def start(folder: Path, settings: list[str]) -> subprocess.Popen:
    command = [sys.executable, "-m", "seqkit", "fit", "generate", f"out={folder}", f"data.cache={folder}-cache"]
    return subprocess.Popen(
        [*command, *SETTINGS, *settings], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def finish(process: subprocess.Popen) -> None:
    said = process.communicate()[1]
    if process.returncode:
        sys.exit(f"a start failed:\n{said}")


def kill_somewhere(process: subprocess.Popen, is_early: bool, rng: random.Random) -> None:
    for line in process.stderr:
        if is_early or line.startswith("training "):
            break
    time.sleep(rng.uniform(0, 0.4))
    process.kill()
    said = process.communicate()[1]
    if process.returncode != -9:
        sys.exit(f"a start ended with status {process.returncode} before it was killed:\n{said}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("settings", nargs="*")
    args, rng = parser.parse_args(), random.Random(0)
    settings, steps = [f"trainer.max_steps={40 * args.kills}", *args.settings], []
    with tempfile.TemporaryDirectory() as scratch:
        unbroken, broken = Path(scratch, "unbroken"), Path(scratch, "broken")
        finish(start(unbroken, settings))
        for kill in range(args.kills):
            kill_somewhere(start(broken, settings), kill % 5 == 0, rng)
            steps.append(torch.load(broken / "last.ckpt")["global_step"] if (broken / "last.ckpt").exists() else 0)
        finish(start(broken, settings))

        first, second = (torch.load(folder / "last.ckpt") for folder in (unbroken, broken))
        for part in (lambda checkpoint: checkpoint["state_dict"], lambda checkpoint: checkpoint["seqkit"]["carried"]):
            torch.testing.assert_close(part(first), part(second), rtol=0, atol=0)
        if len({(folder / "model/weights.safetensors").read_bytes() for folder in (unbroken, broken)}) > 1:
            sys.exit("the two runs chose different models")
    print(f"saved steps after each kill: {steps}")
    print(f"after {args.kills} kills, weights, carried state and model are bit-equal to the unbroken run's")


if __name__ == "__main__":
    main()

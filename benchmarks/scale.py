"""Time and memory as a synthetic corpus and the input of `predict` grow.

    python benchmarks/scale.py [--pairs 1000000 10000000] [--lines 10000 100000 1000000]

Ten million pairs take about 3 GB of scratch space.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from measure import SEQKIT, measure

# A small model, since it is the data path that is measured. Each rank of a job holds the same data structures.
TINY = "model={embedding_size: 16, hidden_size: 16, encoder_layers: 1, decoder_layers: 1}"


def write_lines(path: Path, count: int, seed: int, longest: int = 20) -> Path:
    """Words of Zipf's frequencies."""
    rng = np.random.default_rng(seed)
    words = np.array(["".join(rng.choice(list("etaoinshrdlucmfw"), 2 + at % 7)) for at in range(50_000)], object)
    with path.open("w") as file:
        for start in range(0, count, 100_000):
            ends = rng.integers(1, longest + 1, min(100_000, count - start)).cumsum().tolist()
            drawn = words[(len(words) ** rng.random(ends[-1])).astype(int) - 1].tolist()
            file.writelines(" ".join(drawn[first:end]) + "\n" for first, end in zip([0, *ends], ends, strict=False))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--lines", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for pairs in args.pairs:
            sides = [
                f"data.train.{side}={write_lines(folder / side, pairs, at)}"
                for at, side in enumerate(("source", "target"))
            ]
            recipe = ["translate", *sides, f"data.cache={folder}/cache", TINY, "search.max_length=3"]
            prepared = measure(*SEQKIT, "prepare", *recipe)
            print(
                f"{pairs:,} pairs: prepare {prepared.seconds:.0f} s, {prepared.private_mb:.0f} MB private", flush=True
            )
            brief = ["trainer.max_steps=1", "trainer.limit_val_batches=0", "report=false", f"out={folder}/run{pairs}"]
            started = measure(*SEQKIT, "fit", *recipe, *brief)
            print(f"  a fit of one update: {started.seconds:.1f} s, {started.private_mb:.0f} MB private", flush=True)

        small = ["translate", TINY, "trainer.max_steps=1", "data.sample=100", "search={method: greedy, max_length: 1}"]
        measure(*SEQKIT, "fit", *small, f"out={folder}/small", f"data.cache={folder}/cache")
        for lines in args.lines:
            run = measure(
                *SEQKIT, "predict", folder / "small", stdin=write_lines(folder / "input", lines, 2, longest=3)
            )
            print(f"predict, {lines:,} lines: {run.seconds:.0f} s, {run.private_mb:.0f} MB private", flush=True)


if __name__ == "__main__":
    main()

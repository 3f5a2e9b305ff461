"""Each task and kind of model on a small and a large synthetic input, from Python and from the command line.

    python benchmarks/wide.py [NAME ...]

The large input has ten times the rows; its texts are three times as long, with a vocabulary of 32,000 words.
Beside each time is the share of it that passes inside tensor operations, by PyTorch's profiler.
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

import torch

import seqkit
from measure import SEQKIT, measure
from scale import write_lines
from seqkit.console import muted
from seqkit.data.media import with_paths
from seqkit.loading import open_recipe

WORDS = {"tokenizer": {"type": "words", "vocab_size": 32_000}}
WRITES = WORDS | {"search.max_length": 15}
TASKS = {
    "translation": ("translate", WRITES),
    "generation": ("generate", WRITES),
    "classification": ("classify", WORDS),
    "tagging": ("tag", WORDS),
    "speech_ctc": ("transcribe", {}),
    "captioning": ("caption", {"search.max_length": 15}),
    "forecasting": ("forecast", {}),
}
KINDS = {
    **{cell: {"model.cell": cell} for cell in ("gru", "elman_tanh", "elman_relu")},
    **{attention: {"model.attention": attention} for attention in ("none", "bahdanau")},
    **{alignment: {"model.alignment": alignment} for alignment in ("local_m", "local_p")},
}
CASES = TASKS | {f"translation, {kind}": ("translate", WRITES | own) for kind, own in KINDS.items()}
STEPS = 15


def make_rows(recipe, count, scale, folder):
    task, rng = open_recipe(recipe, {"data.cache": folder}), random.Random(0)
    if task.reads_files:
        return [with_paths(row, task.recipe.data) for row in task.sample(count // 8)]
    if recipe == "forecast":
        (series,) = task.sample(count)
        return [{"date": str(day), "y": y} for day, y in zip(series["time"], series["values"]["visitors"], strict=True)]
    first, second = (
        write_lines(folder / "lines", count, seed, 20 if scale == 1 else 60).read_text().splitlines() for seed in (0, 1)
    )
    if recipe == "tag":
        return [{"tokens": line, "tags": [f"T{len(word)}" for word in line.split()]} for line in first]
    others = second if recipe == "translate" else rng.choices("abc", k=count)
    return [dict(zip(task.fields, pair, strict=False)) for pair in zip(first, others, strict=True)]


def profiled(work):
    """Its seconds, then in a second run the share of the time inside tensor operations."""
    started = time.perf_counter()
    work(0)
    seconds = time.perf_counter() - started
    with torch.autograd.profiler.profile(use_kineto=False) as profile:
        started = time.perf_counter()
        work(1)
        whole = time.perf_counter() - started
    events = (
        each for each in profile.kineto_results.events() if each.name().startswith(("aten::", "mkldnn::", "onednn::"))
    )
    busy, reached = 0, 0
    for start, end in sorted((each.start_ns(), each.end_ns()) for each in events):
        busy, reached = busy + max(0, end - max(start, reached)), max(reached, end)
    return f"{seconds:.1f} s, {busy / 1e9 / whole:.0%}"


def run_case(name, scale, folder):
    recipe, own = CASES[name]
    rows = make_rows(recipe, 2000 * scale, scale, folder)
    files, cut = {split: folder / f"{split}.jsonl" for split in ("train", "test")}, len(rows) * 19 // 20
    for path, some in zip(files.values(), (rows[:cut], rows[cut:][:400]), strict=True):
        path.write_text("".join(json.dumps(row) + "\n" for row in some))
    overrides = own | {
        "data.train": str(files["train"]),
        "data.cache": str(folder / "cache"),
        "validation.max_examples": 4,
    }
    overrides |= {"trainer.max_steps": STEPS, "trainer.limit_val_batches": 0, "report": False}
    started = time.perf_counter()
    seqkit.prepare(recipe, overrides)
    cells = [f"{time.perf_counter() - started:.1f} s"]
    cells.append(profiled(lambda turn: seqkit.fit(recipe, overrides | {"out": folder / f"run{turn}"})))
    cells.append(profiled(lambda _: seqkit.test(folder / "run0", {"data.test": files["test"]})))
    cells.append(profiled(lambda _: seqkit.load(folder / "run0").predict_files(files["test"])))
    if name in TASKS:
        settings = [f"{key}={value}" for key, value in overrides.items()]
        commands = (
            ["fit", recipe, *settings, f"out={folder}/command"],
            ["predict", folder / "run0", files["test"]],
        )
        cells.append(", ".join(f"{measure(*SEQKIT, *each, threads=1).seconds:.1f} s" for each in commands))
    print(f"| {name} | {'small' if scale == 1 else 'large'} | {' | '.join(cells)} |", flush=True)


def main():
    torch.set_num_threads(1)
    import seqkit.train.fit  # noqa: F401  # so that the first case does not pay for it

    print(
        f"| Case | Input | prepare | fit, {STEPS} updates | test | predict | Commands: fit, predict |\n{'| --- ' * 7}|"
    )
    for name in sys.argv[1:] or CASES:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder, muted():
                run_case(name, scale, Path(folder))


if __name__ == "__main__":
    main()

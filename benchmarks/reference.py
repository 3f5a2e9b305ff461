"""The reference model's training and search, beside a peer's. Contenders take turns; figures are medians.

    python benchmarks/reference.py MULTI30K [--model RUN] [--eole PROGRAM [--eole-model FOLDER]]

Without --model, the reference recipe is first trained to its end. The peer is eole if its program is
given, and else the same model in plain PyTorch, which is compared in training only.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import sacrebleu
import torch

import peer
import plain
import seqkit
from measure import SEQKIT, measure
from seqkit.corpus.preparation import prepare
from seqkit.corpus.splits import Splits
from seqkit.data.batching import collate, plan_batches, to_device
from seqkit.loading import open_recipe
from seqkit.nn.packed import has_int8
from seqkit.nn.precision import default_device, has_fast_products

DEVICE = default_device()


def report(title, unit, contenders, repeats):
    """Each contender gives its speed and its peak memory. The last is the one that the others are compared with."""
    turns = [[contender() for contender in contenders.values()] for _ in range(repeats)]
    medians = [list(map(statistics.median, zip(*own, strict=True))) for own in zip(*turns, strict=True)]
    print(f"\n{title}")
    for name, (speed, megabytes) in zip(contenders, medians, strict=True):
        memory = f", {megabytes:,.0f} MB" if megabytes else ""
        print(f"  {name}: {speed:,.0f} {unit}{memory}; {speed / medians[-1][0]:.2f} times the last", flush=True)


def train_seqkit(args):
    with tempfile.TemporaryDirectory() as out:
        brief = [f"trainer.max_steps={args.steps}", "data.test=null", "report=false", "trainer.limit_val_batches=0"]
        run = measure(*SEQKIT, "fit", "reference", f"data.dir={args.data}", f"out={out}", *brief, threads=args.threads)
        return json.loads(Path(out, "metrics.json").read_text())["train/tokens_per_second"], run.peak_mb


def train_eole(args, config):
    speed, run = peer.train(args.eole, config, args.threads)
    return speed, run.peak_mb


def train_plain(args):
    task = open_recipe("reference", {"data.dir": args.data, "data.test": None})
    examples = prepare(Splits(task)).train
    model = plain.Translator(len(task.assets["tokenizer"])).to(DEVICE)
    optimizer, tokens = torch.optim.AdamW(model.parameters(), fused=True), 0
    batches = plan_batches(examples.sizes, task.recipe.data.batch_tokens, [1], task.batch_order(examples.lengths))
    for step, rows in enumerate(batches[: args.steps]):
        if step == 5:
            started, tokens = time.perf_counter(), 0
        batch = to_device(collate(examples, rows), DEVICE)
        with torch.autocast(DEVICE.type, torch.bfloat16, has_fast_products(DEVICE, torch.bfloat16)):
            loss = model(batch["source"], batch["target"])
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        tokens += batch["target"].lengths.sum()
    return int(tokens) / (time.perf_counter() - started), 0


def compare_search(args, scratch):
    source, references, outputs = args.data / "test2016.de", (args.data / "test2016.en").read_text().splitlines(), {}

    def with_seqkit(precision):
        run = measure(*SEQKIT, "predict", args.model, source, f"precision={precision}", threads=args.threads)
        outputs[f"seqkit, {precision}"] = run.output
        return len(references) / run.seconds, run.peak_mb

    def with_eole():
        run = peer.predict(args.eole, args.eole_model, source, scratch / "output", 64, args.threads)
        outputs["eole"] = (scratch / "output").read_text()
        return len(references) / run.seconds, run.peak_mb

    contenders = {"seqkit, int8": lambda: with_seqkit("int8")} if has_int8(DEVICE) else {}
    contenders |= {"seqkit": lambda: with_seqkit("auto")} | ({"eole": with_eole} if args.eole_model else {})
    report("Beam 5, the whole command on test2016", "sentences/s", contenders, args.repeats)
    for name, output in outputs.items():
        bleu = sacrebleu.corpus_bleu(output.splitlines(), [references])
        print(f"  {name}: BLEU {bleu.score:.2f}, {bleu.sys_len:,} words")


def time_loaded_model(args, scratch):
    lines = (args.data / ("train.de" if DEVICE.type == "cuda" else "val.de")).read_text().splitlines()
    print("\nWith the model loaded")
    for precision in ("auto", "int8")[: 1 + has_int8(DEVICE)]:
        model, waits = seqkit.load(args.model, {"precision": precision}), []
        for inputs in (*([line] for line in lines[:50]), lines):
            started = time.perf_counter()
            model.predict(inputs)
            waits.append(time.perf_counter() - started)
        latency, speed = 1000 * statistics.median(waits[:-1]), len(lines) / waits[-1]
        print(f"  {precision}: one sentence in {latency:.0f} ms; {speed:,.0f} sentences/s")
    (scratch / "line").write_text(lines[0])
    commands = [*SEQKIT, "predict", args.model, scratch / "line"], [sys.executable, "-c", "import torch"]
    turns = [[measure(*command, threads=args.threads).seconds for command in commands] for _ in range(5)]
    whole, importing = map(statistics.median, zip(*turns, strict=True))
    print(f"  the whole command on one line: {whole:.2f} s; importing torch alone: {importing:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).absolute())
    for name in ("--model", "--eole", "--eole-model"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads() if DEVICE.type == "cuda" else 1)
    parser.add_argument("--steps", type=int, default=1000 if DEVICE.type == "cuda" else 40)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    with tempfile.TemporaryDirectory() as scratch:
        scratch = Path(scratch)
        if args.model is None:
            args.model = scratch / "run"
            measure(*SEQKIT, "fit", "reference", f"data.dir={args.data}", f"out={args.model}")
        other = {"plain PyTorch": lambda: train_plain(args)}
        if args.eole:
            subwords = args.model / "model/assets/tokenizer.sentencepiece"
            other = {"eole": lambda: train_eole(args, peer.write_config(scratch, args.data, subwords, args.steps))}
        report("Training", "target tokens/s", {"seqkit": lambda: train_seqkit(args), **other}, args.repeats)
        compare_search(args, scratch)
        time_loaded_model(args, scratch)


if __name__ == "__main__":
    main()

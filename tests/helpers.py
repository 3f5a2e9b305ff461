import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import safetensors.torch
import torch
from lightning import Callback
from torch.nn.utils.rnn import pad_sequence

import seqkit
from seqkit import registry
from seqkit.errors import Interrupted
from seqkit.nn import Embedding, Padded
from seqkit_translation.model import Translator
from seqkit_translation.settings import TranslatorSettings

WORDS = "ant bee cat dog eel fox gnu hen".split()
VOCABULARY = 11
SMALL_READER = {
    "precision": "float32",
    "report": False,
    "model": {"embedding_size": 16, "hidden_size": 32, "spelling_size": 16, "dropout": 0.1, "token_dropout": 0.02},
    "optimizer.lr": 0.02,
    "trainer": {"max_steps": 100, "precision": "32-true", "accelerator": "cpu"},
    "validation.every_steps": 1000,
}


class StopAt(Callback):
    """Sends SIGTERM after the steps in `pending`."""

    pending = set()

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step in self.pending:
            self.pending.remove(trainer.global_step)
            os.kill(os.getpid(), signal.SIGTERM)


def stopped_and_resumed(recipe, overrides, stops):
    """An unbroken run, and the same one stopped after each of these steps."""
    overrides = overrides | {"trainer.callbacks": ["helpers.StopAt"]}
    unbroken, StopAt.pending = seqkit.fit(recipe, overrides | {"out": "unbroken"}), set(stops)
    for step in sorted(stops):
        with pytest.raises(Interrupted, match=f"saved at step {step}"):
            seqkit.fit(recipe, overrides)
    return unbroken, seqkit.fit(recipe, overrides)


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def write_pairs(folder):
    """The target is the source's words, reversed and in capitals."""
    rng = random.Random(0)
    for split, count in (("train", 400), ("valid", 20), ("test", 30)):
        rows = [rng.choices(WORDS, k=rng.randint(2, 6)) for _ in range(count)]
        lines = (f"{' '.join(row)}\t{' '.join(reversed(row)).upper()}\n" for row in rows)
        (folder / f"{split}.tsv").write_text("source\ttarget\n" + "".join(lines))
    return folder


def tiny_recipe(corpus):
    return {
        "task": "translation",
        "precision": "float32",
        "report": False,
        "data": {"dir": str(corpus), "train": "train.tsv", "valid": "valid.tsv", "test": "test.tsv"},
        "tokenizer": {"type": "words"},
        "model": {"embedding_size": 16, "hidden_size": 32, "encoder_layers": 1, "decoder_layers": 1, "dropout": 0.1},
        "trainer": {"max_steps": 6, "precision": "32-true", "accelerator": "cpu"},
    }


STARTERS = ["translate", "generate", "classify", "tag", "transcribe", "caption", "forecast"]


def small_starter(name):
    small = {"model.hidden_size": 16, "trainer.max_steps": 10, "validation.max_examples": 10, "precision": "float32"}
    text = {"data.sample": 100, "model.embedding_size": 16}
    own = {
        "translate": text | {"search": {"method": "greedy", "max_length": 6}},
        "generate": text | {"search": {"method": "greedy", "max_length": 6}},
        "transcribe": text
        | {"data.sample": 20, "model": {"channels": 4, "encoder_layers": 1}, "search.method": "greedy"},
        "caption": text | {"data.sample": 30, "image_size": 20, "search": {"method": "greedy", "max_length": 6}},
        "forecast": {"data.sample": 400, "horizon": 10},
    }
    return small | own.get(name, text)


def tiny_model(**settings):
    sizes = {"embedding_size": 6, "hidden_size": 8, "dropout": 0.0}
    settings, source = TranslatorSettings(**sizes | settings), Embedding(VOCABULARY, 6)
    model = Translator(settings, source, source if settings.tie_embeddings else Embedding(VOCABULARY, 6))
    for weight in model.parameters():  # zero biases and unit gains would hide mistakes
        weight.data += 0.3 * torch.randn_like(weight)
    return model


def random_rows(lengths):
    return [torch.randint(4, VOCABULARY, (length,)) for length in lengths]


def pad(rows, width=0):
    values = pad_sequence([*rows, torch.zeros(width, dtype=torch.long)], batch_first=True)[:-1]
    return Padded(values, torch.tensor([len(row) for row in rows]))


def gradients(loss, model):
    names, weights = zip(*((name, w) for name, w in model.named_parameters() if w.requires_grad), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, weights), strict=True))


def last_weights(run):
    return torch.load(run.folder / "last.ckpt", weights_only=True)["state_dict"]


def model_weights(run):
    return safetensors.torch.load_file(run.folder / "model" / "weights.safetensors")


def command(*arguments, stdin=b""):
    done = subprocess.run([sys.executable, "-m", "seqkit", *map(str, arguments)], input=stdin, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


CELLS = {name: registry.CELLS.load(name) for name in registry.CELLS.entries()}
SCORES = list(registry.ATTENTIONS.entries())

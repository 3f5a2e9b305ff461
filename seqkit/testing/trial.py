"""Short runs of a recipe in a scratch folder, and the means to compare what they give."""

import re
import tempfile
from collections.abc import Mapping
from functools import cached_property
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import seqkit
from seqkit.corpus.preparation import Corpus, prepare
from seqkit.corpus.splits import Splits
from seqkit.data.batching import Batch, collate
from seqkit.infer.predictor import Predictor
from seqkit.loading import Overrides, RecipeLike, open_recipe
from seqkit.train.checkpoints import read_checkpoint
from seqkit.train.results import Run

ROWS = 6
_NUMBER = re.compile(r"(-?\d+\.\d+(?:e[+-]?\d+)?)")


class ContractError(AssertionError):
    """Says what a task does wrong, and what to change."""


class Trial:
    def __init__(self, recipe: RecipeLike, overrides: Overrides, steps: int) -> None:
        self.recipe, self.scratch = recipe, tempfile.TemporaryDirectory()
        self.overrides = {
            "validation.max_examples": 20,
            **overrides,
            "data.cache": Path(self.scratch.name, "cache"),
            "data.test": None,
            "precision": "float32",
            "report": False,
            "validation.every_steps": steps,
            "trainer": {
                "max_steps": steps,
                "max_epochs": None,
                "precision": "32-true",
                "accelerator": "cpu",
                "devices": 1,
            },
        }

    def fit(self, name: str, overrides: Overrides | None = None) -> Run:
        return seqkit.fit(self.recipe, {**self.overrides, **(overrides or {}), "out": Path(self.scratch.name, name)})

    @cached_property
    def run(self) -> Run:
        return self.fit("run")

    @cached_property
    def corpus(self) -> Corpus:
        return prepare(Splits(open_recipe(self.recipe, self.overrides)))

    def trained(self, **overrides: Any) -> Predictor:
        """A fresh copy from the model folder, on the CPU."""
        return self.run.load(overrides, torch.device("cpu"))

    def indices(self) -> np.ndarray[Any, Any]:
        """Of a few training examples of unlike lengths."""
        by_size = np.argsort(self.corpus.train.sizes, kind="stable")
        return np.asarray(by_size[np.linspace(0, len(by_size) - 1, ROWS).astype(int)])

    def batch(self, with_filler: bool = False) -> Batch:
        """With filler, it is as a GPU would get it: with rows of length 0, and more padding than any row needs."""
        batch = collate(self.corpus.train, self.indices(), ROWS + 2 if with_filler else None)
        if not with_filler:
            return batch
        return {name: each._replace(values=_one_step_longer(each.values)) for name, each in batch.items()}


def _one_step_longer(values: Tensor) -> Tensor:
    return torch.cat([values, torch.zeros_like(values[:, :1])], 1)


def last_weights(run: Run) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = read_checkpoint(run.folder / "last.ckpt")["state_dict"]
    return weights


def gradients(loss: Tensor, model: nn.Module) -> dict[str, Tensor]:
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    found = torch.autograd.grad(loss, list(trained.values()), allow_unused=True, materialize_grads=True)
    return dict(zip(trained, found, strict=True))


def first_difference(first: Mapping[str, Tensor], second: Mapping[str, Tensor], tolerance: float) -> str | None:
    """The name of a tensor that differs by more than this share of the largest value of any."""
    scale = max(float(tensor.detach().abs().max()) for tensor in first.values() if tensor.is_floating_point())
    return next((name for name in first if not torch.allclose(first[name], second[name], 0, tolerance * scale)), None)


def is_same_text(first: str, second: str) -> bool:
    """Decimal numbers in them may differ by rounding."""
    parts, others = _NUMBER.split(first), _NUMBER.split(second)
    if parts[::2] != others[::2]:
        return False
    pairs = zip(parts[1::2], others[1::2], strict=True)
    return all(
        isclose(float(a), float(b), rel_tol=1e-3, abs_tol=1.5 * 10 ** -len(a.partition(".")[2])) for a, b in pairs
    )

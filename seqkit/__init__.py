"""Recurrent sequence models on PyTorch Lightning.

Imports are put off until they are needed, so that `--help` loads no torch and `load` no Lightning.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqkit.errors import UserError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seqkit.infer.model_folder import Model
    from seqkit.infer.predictor import Input, Predictor
    from seqkit.loading import Overrides, RecipeLike
    from seqkit.task import Scores, Task
    from seqkit.train.results import Run

__all__ = ["UserError", "check", "export", "fit", "load", "plot", "prepare", "test"]
__version__ = "0.1.0"


def fit(recipe: RecipeLike, overrides: Overrides | None = None) -> Run:
    """Train and test, or go on with the same run. A recipe is a file, a shipped one's name, or a dictionary."""
    task = _open(recipe, overrides)

    from seqkit.train.fit import fit_task

    name = "recipe" if isinstance(recipe, Mapping) else Path(recipe).stem
    return fit_task(task, task.recipe.task.rpartition(":")[2] if name == "recipe" else name)


def check(recipe: RecipeLike, overrides: Overrides | None = None) -> str:
    """Validate a recipe and its data without training, and return a report."""
    task = _open(recipe, overrides)

    from seqkit.train.fit import check_task

    return check_task(task)


def prepare(recipe: RecipeLike, overrides: Overrides | None = None) -> Path:
    """Build the tokenisers and caches that `fit` needs, and return their folder."""
    from seqkit.corpus import preparation, splits

    return preparation.prepare(splits.Splits(_open(recipe, overrides))).folder


def load(model: Model, overrides: Overrides | None = None) -> Predictor:
    """Open a run folder, the model folder in one, or hf://owner/name."""
    from seqkit.infer.model_folder import load_model

    return load_model(model, overrides)


def test(model: Model, overrides: Overrides | None = None) -> Scores:
    """Score a model on its run's test data, or on `data.test`."""
    from seqkit.train.testing import test_on_ranks

    return test_on_ranks(model, overrides)[0]


def plot(
    kind: str, model: Model | Sequence[Model], input: Input | None = None, overrides: Overrides | None = None
) -> Figure:
    """A Matplotlib figure, of a held-out example unless an input or its file is given."""
    from seqkit.plots import kinds

    return kinds.plot(kind, [model] if isinstance(model, str | os.PathLike) else model, input, overrides or {})


def export(model: Model, overrides: Overrides | None = None) -> Path:
    """Write a model as ONNX graphs, and return their folder."""
    from seqkit.infer.export import export_model

    return export_model(model, overrides or {})


def _open(recipe: RecipeLike, overrides: Overrides | None) -> Task[Any]:
    from seqkit.loading import open_recipe
    from seqkit.train.finetuning import with_start

    return with_start(open_recipe(recipe, overrides))

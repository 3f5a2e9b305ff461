"""How long a run is, and how its batches and validations are laid out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from seqkit.data.batching import Batch, Stream, collate, count_batches, plan_batches, rows_that_fit
from seqkit.data.examples import CorpusSize, Examples, Indices
from seqkit.ranks import Ranks
from seqkit.recipe import Recipe
from seqkit.task import Task


def training_defaults(corpus: CorpusSize) -> dict[str, Any]:
    """A small corpus gets small batches and many epochs, so that it still makes enough updates."""
    return {
        "data.batch_tokens": int(np.clip(64 * round(math.sqrt(corpus.tokens) / 24), 256, 16_384)),
        "trainer.max_epochs": int(np.clip(round(10 * (500_000 / corpus.tokens) ** 0.2), 5, 40)),
    }


@dataclass(frozen=True)
class Plan:
    """All counts are in updates."""

    epoch_steps: int
    total_steps: int
    warmup_steps: int
    validation_steps: int

    @classmethod
    def of(cls, task: Task[Any], examples: Examples) -> Self:
        recipe: Recipe = task.recipe
        trainer, lightning = recipe.trainer, recipe.trainer.model_extra or {}
        budget = recipe.data.batch_tokens
        epoch = len(_updates(task, examples, 0)) if task.stream_window else count_batches(examples.sizes, budget)
        epoch = min(epoch, _steps(lightning.get("limit_train_batches", 1.0), epoch))
        total = min(limit for limit in (trainer.max_steps, epoch * (trainer.max_epochs or 0)) if limit)
        warmup = recipe.optimizer.warmup_steps
        if lightning.get("val_check_interval") or lightning.get("check_val_every_n_epoch"):
            validation = _steps(
                lightning.get("val_check_interval") or 1.0, epoch * (lightning.get("check_val_every_n_epoch") or 1)
            )
        else:
            validation = recipe.validation.every_steps or min(5000, epoch * math.ceil(total / epoch / 20))
        return cls(epoch, total, min(4000, total // 10) if warmup is None else warmup, validation)


def _steps(amount: float, whole: int) -> int:
    """As in Lightning, a whole number is a count and a float a share."""
    return amount if isinstance(amount, int) else max(1, int(amount * whole))


def _updates(task: Task[Any], examples: Examples, epoch: int) -> Stream | list[Indices]:
    budget, seed = task.recipe.data.batch_tokens, (task.recipe.seed, epoch)
    if not task.stream_window:
        return plan_batches(examples.sizes, budget, seed, task.batch_order(examples.lengths))
    shift = int(np.random.default_rng(seed).integers(examples.sizes.sum()))
    return Stream(examples, max(1, budget // task.stream_window), task.stream_window, shift)


@dataclass(frozen=True)
class TrainingBatches:
    """The rest of the current epoch. The number of updates made is the whole position in the data."""

    ranks: Ranks
    task: Task[Any]
    examples: Examples
    epoch_steps: int
    updates_made: Callable[[], int]
    fixed_shapes: bool

    def __len__(self) -> int:
        return self.epoch_steps * int(self.task.recipe.trainer.accumulate_grad_batches)

    def __iter__(self) -> Iterator[Batch]:
        epoch, offset = divmod(self.updates_made(), self.epoch_steps)
        # An update is the same however many ranks and passes divide it, and its parts are of like length.
        budget, ranks = self.task.recipe.data.batch_tokens, self.ranks
        parts = self.task.recipe.trainer.accumulate_grad_batches * ranks.size
        updates = _updates(self.task, self.examples, epoch)
        for number, part in product(range(offset, self.epoch_steps), range(ranks.rank, parts, ranks.size)):
            if isinstance(updates, Stream):
                yield updates.batch(number, slice(part, None, parts))
            else:
                rows = math.ceil(rows_that_fit(int(self.examples.sizes[updates[number]].max()), budget) / parts)
                yield self._collate(updates[number][part::parts], epoch, rows if self.fixed_shapes else None)

    def _collate(self, indices: Indices, epoch: int, fixed_rows: int | None) -> Batch:
        if not (len(indices) and self.task.augments):
            return collate(self.examples, indices, fixed_rows)
        seed = self.task.recipe.seed
        variants = [self.task.augment(self.examples[at], np.random.default_rng((seed, epoch, at))) for at in indices]
        return collate(Examples.of(variants), np.arange(len(indices)), fixed_rows)

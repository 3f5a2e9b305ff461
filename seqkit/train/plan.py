"""How long a run is, and how its batches and validations are laid out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seqkit.data.batching import Batch, collate, plan_batches, rows_that_fit
from seqkit.data.examples import CorpusSize, Examples
from seqkit.recipe import Recipe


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
    def of(cls, recipe: Recipe, examples: Examples) -> Self:
        trainer, lightning = recipe.trainer, recipe.trainer.model_extra or {}
        epoch = len(plan_batches(examples.sizes, recipe.data.batch_tokens))
        epoch = min(epoch, _steps(lightning.get("limit_train_batches", 1.0), epoch))
        total = min(limit for limit in (trainer.max_steps, epoch * (trainer.max_epochs or 0)) if limit)
        warmup = recipe.optimizer.warmup_steps
        if recipe.validation.every_steps:
            validation = recipe.validation.every_steps
        elif lightning.get("val_check_interval") or lightning.get("check_val_every_n_epoch"):
            validation = _steps(
                lightning.get("val_check_interval") or 1.0, epoch * (lightning.get("check_val_every_n_epoch") or 1)
            )
        else:
            validation = min(5000, epoch * math.ceil(total / epoch / 20))
        return cls(epoch, total, min(4000, total // 10) if warmup is None else warmup, validation)


def _steps(amount: float, whole: int) -> int:
    """As in Lightning, a whole number is a count and a float a share."""
    return amount if isinstance(amount, int) else max(1, int(amount * whole))


@dataclass(frozen=True)
class TrainingBatches:
    """The rest of the current epoch. The number of updates made is the whole position in the data."""

    examples: Examples
    recipe: Recipe
    epoch_steps: int
    updates_made: Callable[[], int]
    fixed_shapes: bool

    def __len__(self) -> int:
        return self.epoch_steps * self.recipe.trainer.accumulate_grad_batches

    def __iter__(self) -> Iterator[Batch]:
        epoch, offset = divmod(self.updates_made(), self.epoch_steps)
        budget, parts = self.recipe.data.batch_tokens, self.recipe.trainer.accumulate_grad_batches
        for update in plan_batches(self.examples.sizes, budget, (self.recipe.seed, epoch))[offset : self.epoch_steps]:
            rows = math.ceil(rows_that_fit(int(self.examples.sizes[update].max()), budget) / parts)
            for part in range(parts):
                yield collate(self.examples, update[part::parts], rows if self.fixed_shapes else None)

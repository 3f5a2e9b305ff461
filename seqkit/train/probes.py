"""Callbacks with which the contract suite makes runs comparable."""

from typing import Any

from lightning import Callback, LightningModule, Trainer

from seqkit.errors import Interrupted


class StopHalfway(Callback):
    """Breaks off a run's first start, without warning."""

    def on_train_start(self, trainer: Trainer, _: Any) -> None:
        self.is_first_start = trainer.global_step == 0

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if self.is_first_start and trainer.global_step > trainer.max_steps // 2:
            raise Interrupted("Stopped halfway.", 0)


class WithoutDropout(Callback):
    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        module.eval()

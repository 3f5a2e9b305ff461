"""Writing best.ckpt and last.ckpt, and going on from the last one."""

import pickle
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from seqkit.console import say
from seqkit.errors import Interrupted, UserError
from seqkit.files import replacing_file
from seqkit.infer.model_folder import check_format
from seqkit.ranks import Ranks
from seqkit.run_folder import RunFolder
from seqkit.task import Scores
from seqkit.train.module import TaskModule
from seqkit.train.plan import Plan
from seqkit.train.signals import StopSignals, requeue_if_asked


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint = torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise UserError(
            f"{path} is damaged or holds pickled objects, which could run code. It was not opened."
        ) from None
    except Exception as error:  # a damaged archive fails in many ways
        raise UserError(f"{path} is missing or damaged: {error}") from error
    if not isinstance(checkpoint, dict) or "seqkit" not in checkpoint:
        raise UserError(f"{path} is not a seqkit checkpoint.")
    check_format(checkpoint["seqkit"]["format_version"], path)
    return checkpoint


class SafeCheckpointIO(TorchCheckpointIO):
    """Lightning's own save can leave half a file, and can hide a failure."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(Path(path)) as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch's writer hides the OSError behind one of its own
                raise error.__context__ or error from None

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.ranks.from_first(lambda: read_checkpoint(Path(path)))


class Checkpoints(Callback):
    """Saves only between updates, after any validation that is due, where the step says everything."""

    def __init__(self, module: TaskModule, folder: RunFolder, plan: Plan, signals: StopSignals) -> None:
        self.module, self.state, self.recipe = module, module.state, module.recipe
        self.folder, self.plan, self.signals = folder, plan, signals
        self.saved_step, self.saved_at = self.state.step, time.monotonic()

    def on_train_start(self, trainer: Trainer, _: Any) -> None:
        self.signals.listen()

    def on_train_batch_start(self, trainer: Trainer, _: Any, batch: Any, batch_idx: int) -> None:
        if batch_idx % trainer.accumulate_grad_batches == 0:
            self.save_and_stop_if_due(trainer)

    def save_and_stop_if_due(self, trainer: Trainer) -> None:
        """Clocks and signals differ between ranks, so they agree first."""
        settings, step, ranks = self.recipe.checkpoint, trainer.global_step, self.module.ranks
        is_old = time.monotonic() - self.saved_at > 60 * settings.every_minutes
        stop_signal, due_by_time = ranks.highest(self.signals.received, is_old)
        due_by_steps = settings.every_steps and step % settings.every_steps == 0
        if (due_by_steps or due_by_time or stop_signal) and step != self.saved_step:
            self.save_last(trainer)
        if stop_signal:
            ranks.from_first(lambda: requeue_if_asked(stop_signal))
            raise Interrupted(f"Stopped and saved at step {step}. The same command goes on from there.", stop_signal)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.state.step = trainer.global_step
        if self.state.step >= self.plan.total_steps:
            trainer.should_stop = True  # which makes Lightning validate once more

    def on_validation_end(self, trainer: Trainer, _: Any) -> None:
        if trainer.sanity_checking:
            return
        state, patience = self.state, self.recipe.validation.patience
        if not state.best_scores or self._rank(self.module.scores) > self._rank(state.best_scores):
            state.best_scores, state.best_step, state.validations_since_best = self.module.scores, state.step, 0
            trainer.save_checkpoint(self.folder.best_checkpoint, weights_only=True)
        else:
            state.validations_since_best += 1
        if patience and state.validations_since_best >= patience:
            say(f"stopping early: no better score in {patience} validations")
            state.stopped_early = trainer.should_stop = True
        self.save_last(trainer)

    def _rank(self, scores: Scores) -> tuple[float, float]:
        """Higher is better. The loss decides between equal scores."""
        directions = self.module.task.metrics() | {"loss": "min"}
        metric = self.recipe.validation.metric or next(iter(directions))
        sign = 1 if directions[metric] == "max" else -1
        return sign * float(scores.get(f"valid/{metric}", -sign * torch.inf)), -float(scores["valid/loss"])

    def save_last(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.folder.last_checkpoint, weights_only=False)
        self.saved_step, self.saved_at = trainer.global_step, time.monotonic()


def position_trainer(trainer: Trainer, step: int, epoch_steps: int) -> None:
    """Set Lightning's counters from the step. Its own restart skips or repeats work within an epoch."""
    epochs, loop = trainer.fit_loop.epoch_progress, trainer.fit_loop.epoch_loop
    for counter, done in (
        (epochs.total, step // epoch_steps),
        (epochs.current, step // epoch_steps),
        (loop.batch_progress.total, step * trainer.accumulate_grad_batches),
        (loop.automatic_optimization.optim_progress.optimizer.step.total, step),
    ):
        counter.load_state_dict(dict.fromkeys(counter.state_dict(), done))
    loop._batches_that_stepped = step
    loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]  # it waits for the GPU at each step

"""Writing best.ckpt and last.ckpt, and going on from the last one."""

import pickle
import signal
import threading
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
from seqkit.run_folder import RunFolder
from seqkit.task import Scores
from seqkit.train.module import TaskModule
from seqkit.train.plan import Plan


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

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(Path(path)) as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch's writer hides the OSError behind one of its own
                raise error.__context__ or error from None

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class Checkpoints(Callback):
    """Saves only between updates, after any validation that is due, where the step says everything."""

    def __init__(self, module: TaskModule, folder: RunFolder, plan: Plan) -> None:
        self.module, self.state, self.recipe = module, module.state, module.recipe
        self.folder, self.plan = folder, plan
        self.saved_step, self.saved_at = self.state.step, time.monotonic()
        self.stop_signal: int | None = None
        self.old_handlers: dict[int, Any] = {}

    def on_train_start(self, trainer: Trainer, _: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            self.old_handlers = {
                kind: signal.signal(kind, self._note_signal) for kind in (signal.SIGINT, signal.SIGTERM)
            }

    def _note_signal(self, kind: int, _: Any) -> None:
        if self.stop_signal is not None:  # a second one does not wait
            raise Interrupted("Stopped without saving. The same command goes on from the last checkpoint.", kind)
        self.stop_signal = kind

    def restore_handlers(self) -> None:
        for kind, handler in self.old_handlers.items():
            signal.signal(kind, handler)

    def on_train_batch_start(self, trainer: Trainer, _: Any, batch: Any, batch_idx: int) -> None:
        if batch_idx % trainer.accumulate_grad_batches:
            return
        settings, step = self.recipe.checkpoint, trainer.global_step
        due_by_steps = settings.every_steps and step % settings.every_steps == 0
        due_by_time = time.monotonic() - self.saved_at > 60 * settings.every_minutes
        if (due_by_steps or due_by_time or self.stop_signal) and step != self.saved_step:
            self.save_last(trainer)
        if self.stop_signal:
            raise Interrupted(
                f"Stopped and saved at step {step}. The same command goes on from there.", self.stop_signal
            )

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

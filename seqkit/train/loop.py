"""Training a model up to the recipe's limits, from the start or from its last checkpoint."""

import ctypes
import platform
from typing import Any

from lightning.pytorch.callbacks import Timer
from torch import nn

from seqkit.console import say
from seqkit.corpus import chunked
from seqkit.preparation import Corpus
from seqkit.run_folder import RunFolder
from seqkit.task import Task
from seqkit.train.checkpoints import Checkpoints, position_trainer
from seqkit.train.module import TaskModule
from seqkit.train.plan import Plan, TrainingBatches
from seqkit.train.progress import Reporter
from seqkit.train.state import RunState
from seqkit.train.trainer import build_trainer, quiet_lightning, training_device

_VALIDATION_BATCH = 1000  # records; the predictor sorts and splits them


def uses_graphs(task: Task[Any]) -> bool:
    return task.capturable and task.recipe.cuda_graphs and training_device(task.recipe.trainer).type == "cuda"


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so each step would pay again to touch its pages."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # mallopt's names for them
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**30)


def train(task: Task[Any], model: nn.Module, corpus: Corpus, plan: Plan, state: RunState, folder: RunFolder) -> None:
    recipe, settings = task.recipe, task.recipe.trainer
    graphs = uses_graphs(task)
    _keep_freed_memory()
    module = TaskModule(task, model, state, plan.epoch_steps, graphs)
    reporter = Reporter(module, plan, (settings.model_extra or {}).get("enable_progress_bar", True))
    checkpoints = Checkpoints(module, folder, plan)
    with quiet_lightning():
        trainer = build_trainer(settings, plan, folder.path, [reporter, checkpoints])
        position_trainer(trainer, state.step, plan.epoch_steps)
        say(
            f"training {sum(weight.numel() for weight in model.parameters()):,} parameters on "
            f"{trainer.strategy.root_device.type} in {trainer.precision}: {plan.total_steps:,} updates of up to "
            f"{recipe.data.batch_tokens:,} tokens, {plan.epoch_steps:,} an epoch"
        )
        batches = TrainingBatches(task, corpus.train, plan.epoch_steps, lambda: trainer.global_step, graphs)
        try:
            valid = _Batches(list(chunked(corpus.valid, _VALIDATION_BATCH)))
            trainer.fit(module, batches, valid, ckpt_path=folder.last_checkpoint if state.step else None)
        finally:
            reporter.display.close()
            checkpoints.restore_handlers()
        timers = [callback for callback in trainer.callbacks if isinstance(callback, Timer)]  # type: ignore[attr-defined]
        out_of_time = any((timer.time_remaining() or 0) < 0 for timer in timers)
        stopped_by_callback = not out_of_time and not state.is_complete(plan.total_steps)
        state.stopped_early |= stopped_by_callback
        if stopped_by_callback or checkpoints.saved_step != state.step:
            checkpoints.save_last(trainer)


class _Batches:
    """Lightning would take a plain list for a list of loaders."""

    def __init__(self, batches: list[Any]) -> None:
        self.batches = batches

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Any:
        return iter(self.batches)

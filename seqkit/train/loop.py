"""Training a model up to the recipe's limits, from the start or from its last checkpoint."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from lightning.pytorch.callbacks import Timer
from torch import nn

from seqkit.console import say
from seqkit.corpus.preparation import Corpus
from seqkit.data.batching import collate
from seqkit.data.examples import Examples
from seqkit.data.records import Record
from seqkit.memory import keep_freed_memory
from seqkit.ranks import Ranks
from seqkit.run_folder import RunFolder
from seqkit.task import Task
from seqkit.train.checkpoints import Checkpoints, position_trainer
from seqkit.train.module import TaskModule
from seqkit.train.plan import Plan, TrainingBatches
from seqkit.train.progress import Reporter
from seqkit.train.signals import StopSignals
from seqkit.train.state import RunState
from seqkit.train.trainer import build_trainer, quiet_lightning


def uses_graphs(task: Task[Any], ranks: Ranks) -> bool:
    return task.capturable and task.recipe.cuda_graphs and ranks.device.type == "cuda"


def train(
    ranks: Ranks, task: Task[Any], model: nn.Module, corpus: Corpus, plan: Plan, state: RunState, folder: RunFolder
) -> None:
    recipe, settings, graphs = task.recipe, task.recipe.trainer, uses_graphs(task, ranks)
    keep_freed_memory()
    module, signals = TaskModule(ranks, task, model, state, plan.epoch_steps, graphs), StopSignals()
    reporter = Reporter(module, plan, (settings.model_extra or {}).get("enable_progress_bar", True))
    checkpoints = Checkpoints(module, folder, plan, signals)
    has_unused = ranks.size > 1 and _has_unused_weights(task, model, corpus.train)
    with quiet_lightning(), signals.listening():
        trainer = build_trainer(ranks, settings, plan, folder.path, [reporter, checkpoints], has_unused)
        position_trainer(trainer, state.step, plan.epoch_steps)
        where = ranks.device.type + (f" with {ranks.size} ranks" if ranks.size > 1 else "")
        say(
            f"training {sum(weight.numel() for weight in model.parameters()):,} parameters on {where} in "
            f"{trainer.precision}: {plan.total_steps:,} updates of up to {recipe.data.batch_tokens:,} tokens, "
            f"{plan.epoch_steps:,} an epoch"
        )
        batches = TrainingBatches(ranks, task, corpus.train, plan.epoch_steps, lambda: trainer.global_step, graphs)
        try:
            resumed = folder.last_checkpoint if state.step else None
            trainer.fit(module, batches, _AllAtOnce(corpus.valid), ckpt_path=resumed)
        finally:
            reporter.display.close()
        timers = [callback for callback in trainer.callbacks if isinstance(callback, Timer)]  # type: ignore[attr-defined]
        out_of_time = ranks.from_first(lambda: any((timer.time_remaining() or 0) < 0 for timer in timers))
        stopped_by_callback = not out_of_time and not state.is_complete(plan.total_steps)
        state.stopped_early |= stopped_by_callback
        if stopped_by_callback or checkpoints.saved_step != state.step:
            checkpoints.save_last(trainer)
        checkpoints.save_and_stop_if_due(trainer)


def _has_unused_weights(task: Task[Any], model: nn.Module, examples: Examples) -> bool:
    """DDP must be told, and looking for them at each step has a cost."""
    trial = copy.deepcopy(model)
    task.loss(trial, collate(examples, np.array([examples.sizes.argmin()]))).total.backward()
    return any(weight.requires_grad and weight.grad is None for weight in trial.parameters())


class _AllAtOnce:
    """A loader whose one batch is all validation records: `Evaluation` divides them among the ranks."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Callable[[], list[Record]]]:
        yield lambda: self.records  # behind a function, Lightning and DDP do not search them for tensors

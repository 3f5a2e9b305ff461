"""`seqkit fit` and `seqkit check`, from a task to a finished run folder."""

import platform
from contextlib import nullcontext
from importlib.metadata import version
from typing import Any

import torch
from torch import nn

from seqkit.console import say
from seqkit.corpus.preparation import Corpus, prepare
from seqkit.corpus.report import describe_data, describe_repeats
from seqkit.corpus.splits import Splits
from seqkit.data.examples import CorpusSize
from seqkit.errors import UserError
from seqkit.files import read_json, write_json, write_text
from seqkit.job import launched_place
from seqkit.memory import if_out_of_memory
from seqkit.ranks import Ranks
from seqkit.recipe import OptimizerSettings, Recipe
from seqkit.run_folder import RunFolder, RunRecord, choose_run_folder
from seqkit.settings import Values
from seqkit.task import Task
from seqkit.task_import import task_digest
from seqkit.train.checkpoints import read_checkpoint
from seqkit.train.finetuning import start_and_freeze
from seqkit.train.launch import on_ranks, requested_devices
from seqkit.train.loop import train
from seqkit.train.plan import Plan, training_defaults
from seqkit.train.results import Run, conclude
from seqkit.train.schedule import Schedule
from seqkit.train.shared_data import check_same_job, prepare_on_ranks
from seqkit.train.signals import requeueing
from seqkit.train.state import RunState
from seqkit.train.trainer import check_training_settings
from seqkit.yamlio import to_yaml

_LIBRARIES = ("seqkit", "torch", "lightning", "sentencepiece", "sacrebleu", "numpy")


def fit_task(task: Task[Any], name: str) -> Run:
    check_training_settings(task)
    if type(task).__module__ == "__main__" and len(requested_devices(task.recipe.trainer)) > 1 and not launched_place():
        raise UserError("The other ranks cannot import a task from the running script. Move it to a module.")
    remedy = (
        "Raise trainer.accumulate_grad_batches, which changes no result, or lower data.batch_tokens or model sizes."
    )
    with if_out_of_memory(remedy):
        return on_ranks(task.recipe.trainer, _fit, type(task), task.recipe, name)


def _fit(ranks: Ranks, task_class: type[Task[Any]], recipe: Recipe, name: str) -> Run:
    """Only the first rank touches the run folder, so the others need not see it."""
    splits = Splits(task_class(recipe))
    check_same_job(ranks, splits)
    folder = ranks.from_first(lambda: choose_run_folder(recipe, name, splits.fingerprints))
    with folder.claimed() if ranks.is_first else nullcontext(), requeueing(ranks.is_first):
        if ranks.is_first and folder.has_results() and folder.read().code not in ("", task_digest(task_class)):
            say(f"the task's code has changed since {folder.path} was trained; set another `out` to start anew")
        if ranks.from_first(lambda: folder.is_finished(recipe.given())):
            say(f"{folder.path} is finished; raise trainer.max_epochs or trainer.max_steps to train on")
            return Run(recipe.task, folder.path, ranks.from_first(lambda: read_json(folder.metrics)))
        return _train_and_conclude(ranks, splits, folder)


def _train_and_conclude(ranks: Ranks, splits: Splits, folder: RunFolder) -> Run:
    task, given = splits.task, splits.task.recipe.given()
    corpus = prepare_on_ranks(ranks, splits, folder)
    defaults = ranks.from_first(lambda: _as_started(folder, _corpus_defaults(task, corpus)))
    plan, model = _set_up(task, corpus, defaults)
    if any(other != plan for other in ranks.gather(plan)):
        raise UserError("The ranks disagree about the run's length. Give all of them the same limits.")
    state = ranks.from_first(lambda: _restore_state(task, plan, folder))
    record = RunRecord(given, defaults, task.recipe.model_dump(mode="json"), splits.fingerprints)
    if ranks.is_first:
        record.code = (folder.has_results() and folder.read().code) or task_digest(type(task))
        if state.step > plan.total_steps:  # a lowered limit does not undo the training
            record.resolved["trainer"] = folder.read().resolved["trainer"]
        _describe_run(record, folder)
    resumed_from = state.step
    if not state.is_complete(plan.total_steps):
        train(ranks, task, model, corpus, plan, state, folder)
    run = conclude(ranks, splits, model, corpus, state, folder, resumed_from)
    record.finished = state.is_complete(plan.total_steps)
    ranks.from_first(lambda: folder.write(record))
    if not record.finished:
        say(f"trainer.max_time ended this start at step {state.step}; the same command goes on")
    return run


def check_task(task: Task[Any]) -> str:
    """Do all that `fit` does before training, and report on it."""
    check_training_settings(task)
    corpus = prepare(splits := Splits(task))
    plan, model = _set_up(task, corpus, _corpus_defaults(task, corpus))
    lines = [*describe_data(splits, corpus), *describe_repeats(splits)]
    lines.append(f"model: {sum(weight.numel() for weight in model.parameters()):,} parameters")
    lines.append(
        f"training: {plan.total_steps:,} updates, {plan.epoch_steps:,} an epoch, {plan.warmup_steps:,} of warm-up"
    )
    return "\n".join(lines)


def _corpus_defaults(task: Task[Any], corpus: Corpus) -> Values:
    size = CorpusSize(len(corpus.train), int(corpus.train.sizes.sum()))
    defaults = training_defaults(size) | dict(task.defaults(size))
    if task.recipe.start_from:  # gentle steps keep what the model knows
        defaults["optimizer.lr"] = defaults.get("optimizer.lr", OptimizerSettings().lr) / 4
    if task.recipe.trainer.max_steps is not None:
        del defaults["trainer.max_epochs"]
    if task.recipe.optimizer.name.lower() != "adamw":
        defaults["optimizer.weight_decay"] = 0.0
    return defaults


def _as_started(folder: RunFolder, defaults: Values) -> Values:
    """A run keeps its defaults when a release has others. Only whether it needs a number of epochs may change."""
    if not folder.has_results():
        return defaults
    kept, epochs = folder.read().defaults, "trainer.max_epochs"
    limit = {epochs: kept.get(epochs, defaults[epochs])} if epochs in defaults else {}
    return {name: value for name, value in kept.items() if name != epochs} | limit


def _set_up(task: Task[Any], corpus: Corpus, defaults: Values) -> tuple[Plan, nn.Module]:
    task.recipe = task.recipe.with_defaults(defaults)
    torch.manual_seed(task.recipe.seed)
    start_and_freeze(task, model := task.build_model())
    return Plan.of(task, corpus.train), model


def _restore_state(task: Task[Any], plan: Plan, folder: RunFolder) -> RunState:
    if not folder.has_results():
        say(f"run folder: {folder.path}")
        return RunState(Schedule(task.recipe.optimizer.schedule, plan.warmup_steps, plan.total_steps))
    if not folder.last_checkpoint.exists():
        raise UserError(f"{folder.path} has a model but no last.ckpt to go on from. Set another `out` for a new run.")
    state = RunState.from_dict(read_checkpoint(folder.last_checkpoint)["seqkit"]["state"])
    state.schedule.stretch(state.step, plan.total_steps, plan.warmup_steps)
    if state.is_complete(plan.total_steps):
        say(f"{folder.path} ended at step {state.step} and trains no further; set another `out` for a new run")
    else:
        say(f"resuming {folder.path} from step {state.step}")
    return state


def _describe_run(record: RunRecord, folder: RunFolder) -> None:
    folder.write(record)
    write_text(folder.path / "recipe.yaml", to_yaml(record.resolved))
    versions = {"python": platform.python_version()} | {library: version(library) for library in _LIBRARIES}
    write_json(folder.path / "versions.json", versions)

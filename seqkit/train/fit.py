"""`seqkit fit` and `seqkit check`, from a task to a finished run folder."""

import platform
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from seqkit.console import counted, say
from seqkit.corpus import Splits
from seqkit.data.examples import CorpusSize
from seqkit.data.tokenizers import Tokenizer
from seqkit.errors import UserError
from seqkit.files import read_json, write_json, write_text
from seqkit.preparation import Corpus, prepare
from seqkit.run_folder import RunFolder, RunRecord, choose_run_folder
from seqkit.settings import Values
from seqkit.task import Task
from seqkit.train.checkpoints import read_checkpoint
from seqkit.train.loop import train
from seqkit.train.plan import Plan, training_defaults
from seqkit.train.results import Run, conclude
from seqkit.train.schedule import Schedule
from seqkit.train.state import RunState
from seqkit.train.trainer import check_training_settings
from seqkit.yamlio import to_yaml

_LIBRARIES = ("seqkit", "torch", "lightning", "sentencepiece", "sacrebleu", "numpy")


def fit_task(task: Task[Any], name: str) -> Run:
    check_training_settings(task)
    splits, given = Splits(task), task.recipe.given()
    fingerprints = splits.fingerprints()
    folder = choose_run_folder(task.recipe, name, fingerprints)
    with folder.claimed():
        if folder.is_finished(given):
            say(f"{folder.path} is finished; raise trainer.max_epochs or trainer.max_steps to train on")
            return Run(folder.path, read_json(folder.metrics))
        corpus = prepare(splits, folder.prepared)
        defaults = _corpus_defaults(task, corpus)
        plan, model = _set_up(task, corpus, defaults)
        state = _restore_state(task, plan, folder)
        record = RunRecord(given, defaults, task.recipe.model_dump(mode="json"), fingerprints)
        if state.step > plan.total_steps:  # a lowered limit does not undo the training
            record.resolved["trainer"] = folder.read().resolved["trainer"]
        _describe_run(record, folder)
        resumed_from = state.step
        if not state.is_complete(plan.total_steps):
            train(task, model, corpus, plan, state, folder)
        run = conclude(splits, model, corpus, state, folder, resumed_from)
        record.finished = state.is_complete(plan.total_steps)
        folder.write(record)
        if not record.finished:
            say(f"trainer.max_time ended this start at step {state.step}; the same command goes on")
        return run


def check_task(task: Task[Any]) -> str:
    """Do all that `fit` does before training, in a scratch folder, and report on it."""
    check_training_settings(task)
    splits = Splits(task)
    splits.fingerprints()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        corpus = prepare(splits, Path(scratch, "prepared"))
        plan, model = _set_up(task, corpus, _corpus_defaults(task, corpus))
    lines = [f"train: {counted(len(corpus.train), 'example')}; valid: {len(corpus.valid):,}"]
    for name, lengths in corpus.train.lengths.items():
        lines.append(
            f"{name}: {lengths.sum():,} tokens; median length {np.median(lengths):.0f}, longest {lengths.max()}"
        )
    lines += [f"{name}: {len(asset):,} tokens" for name, asset in task.assets.items() if isinstance(asset, Tokenizer)]
    lines.append(f"model: {sum(weight.numel() for weight in model.parameters()):,} parameters")
    lines.append(
        f"training: {plan.total_steps:,} updates, {plan.epoch_steps:,} an epoch, {plan.warmup_steps:,} of warm-up"
    )
    return "\n".join(lines)


def _corpus_defaults(task: Task[Any], corpus: Corpus) -> Values:
    size = CorpusSize(len(corpus.train), int(corpus.train.sizes.sum()))
    defaults = training_defaults(size) | dict(task.defaults(size))
    if task.recipe.trainer.max_steps is not None:
        del defaults["trainer.max_epochs"]
    if task.recipe.optimizer.name.lower() != "adamw":
        defaults["optimizer.weight_decay"] = 0.0
    return defaults


def _set_up(task: Task[Any], corpus: Corpus, defaults: Values) -> tuple[Plan, nn.Module]:
    task.recipe = task.recipe.with_defaults(defaults)
    torch.manual_seed(task.recipe.seed)
    return Plan.of(task, corpus.train), task.build_model()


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

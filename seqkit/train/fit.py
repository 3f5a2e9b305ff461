"""`seqkit fit` and `seqkit check`, from a task to a finished run folder."""

import platform
import tempfile
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from seqkit.console import counted, say
from seqkit.corpus import Corpus, Splits, prepare
from seqkit.data.examples import CorpusSize
from seqkit.data.records import Record
from seqkit.data.tokenizers import Tokenizer
from seqkit.errors import UserError
from seqkit.files import json_line, read_json, write_json, write_text
from seqkit.infer.model_folder import load_model, save_model
from seqkit.infer.predictor import Predictor
from seqkit.infer.scoring import evaluate
from seqkit.run_folder import RunFolder, RunRecord, choose_run_folder
from seqkit.task import Prediction, Scores, Task
from seqkit.train.checkpoints import read_checkpoint
from seqkit.train.loop import train
from seqkit.train.plan import Plan, training_defaults
from seqkit.train.schedule import Schedule
from seqkit.train.state import RunState
from seqkit.train.trainer import check_training_settings, training_device
from seqkit.yamlio import to_yaml

_LIBRARIES = ("seqkit", "torch", "lightning", "sentencepiece", "sacrebleu", "numpy")
_SAMPLES = 3


@dataclass(frozen=True)
class Run:
    folder: Path
    metrics: Scores  # as in metrics.json
    samples: list[tuple[Record, Prediction]] = field(default_factory=list)

    def load(self) -> Predictor:
        return load_model(self.folder)


def fit_task(task: Task[Any], name: str) -> Run:
    check_training_settings(task.recipe)
    splits, given = Splits(task), task.recipe.given()
    fingerprints = splits.fingerprints()
    folder = choose_run_folder(task.recipe, name, fingerprints)
    with folder.claimed():
        if folder.has_results() and folder.metrics.exists() and (earlier := folder.read()).finished:
            if earlier.given == given:
                say(f"{folder.path} is finished; raise trainer.max_epochs or trainer.max_steps to train on")
                return Run(folder.path, read_json(folder.metrics))
        if folder.has_results() and not folder.last_checkpoint.exists():
            raise UserError(
                f"{folder.path} has a model but no last.ckpt to go on from. Set another `out` for a new run."
            )
        corpus, plan, model = _set_up(splits, folder.data)
        state = _restore_state(task, plan, folder)
        record = RunRecord(given, task.recipe.model_dump(mode="json"), fingerprints)
        _describe_run(record, folder)
        resumed_from = state.step
        if not state.is_complete(plan.total_steps):
            train(task, model, corpus, plan, state, folder)
        run = _conclude(splits, model, corpus, state, folder, resumed_from)
        record.finished = state.is_complete(plan.total_steps)
        folder.write(record)
        if not record.finished:
            say(
                f"trainer.max_time ended this start at step {state.step} of {plan.total_steps}; the same command goes on"
            )
        return run


def check_task(task: Task[Any]) -> str:
    """Do all that `fit` does before training, in a scratch folder, and report on it."""
    check_training_settings(task.recipe)
    splits = Splits(task)
    splits.fingerprints()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        corpus, plan, model = _set_up(splits, Path(scratch, "data"))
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


def _set_up(splits: Splits, data_folder: Path) -> tuple[Corpus, Plan, nn.Module]:
    """Prepare the data, settle the defaults that follow from it, and build the model."""
    task, corpus = splits.task, prepare(splits, data_folder)
    size = CorpusSize(len(corpus.train), int(corpus.train.sizes.sum()))
    defaults = training_defaults(size) | dict(task.defaults(size))
    if task.recipe.trainer.max_steps is not None:
        del defaults["trainer.max_epochs"]
    if task.recipe.optimizer.name.lower() != "adamw":
        defaults["optimizer.weight_decay"] = 0.0
    task.recipe = task.recipe.with_defaults(defaults)
    torch.manual_seed(task.recipe.seed)
    return corpus, Plan.of(task.recipe, corpus.train), task.build_model()


def _restore_state(task: Task[Any], plan: Plan, folder: RunFolder) -> RunState:
    if not folder.last_checkpoint.exists():
        say(f"run folder: {folder.path}")
        return RunState(Schedule(task.recipe.optimizer.schedule, plan.warmup_steps, plan.total_steps))
    state = RunState.from_dict(read_checkpoint(folder.last_checkpoint)["seqkit"]["state"])
    state.schedule.stretch(state.step, plan.total_steps)
    say(
        f"{folder.path} stopped early at step {state.step}"
        if state.stopped_early
        else f"resuming {folder.path} from step {state.step}"
    )
    return state


def _describe_run(record: RunRecord, folder: RunFolder) -> None:
    folder.write(record)
    write_text(folder.path / "recipe.yaml", to_yaml(record.resolved))
    versions = {"python": platform.python_version()} | {library: version(library) for library in _LIBRARIES}
    write_json(folder.path / "versions.json", versions)


def _conclude(
    splits: Splits, model: nn.Module, corpus: Corpus, state: RunState, folder: RunFolder, resumed_from: int
) -> Run:
    """Store the best weights as the model, and test it."""
    task = splits.task
    weights = read_checkpoint(folder.best_checkpoint if state.best_scores else folder.last_checkpoint)["state_dict"]
    model.load_state_dict({name.removeprefix("model."): weight for name, weight in weights.items()})
    save_model(task, model, folder.model)

    device = training_device(task.recipe.trainer)
    predictor = Predictor(task, model.to(device).eval(), device)
    metrics = dict(state.best_scores)
    if splits.has("test"):
        evaluation = evaluate(predictor, splits.read_test())
        metrics = evaluation.scores("test") | metrics
        predicted = list(zip(evaluation.records, evaluation.predictions, strict=True))
        _write_predictions(predicted, folder)
    else:
        say("data.test is not set, so there are only validation scores")
        predicted = list(zip(corpus.valid, predictor.predict_records(corpus.valid[:_SAMPLES]), strict=False))
    if state.skipped_steps:
        say(f"{counted(state.skipped_steps, 'update')} had a gradient that was not finite, and changed nothing")
    metrics |= {
        "train/seconds": state.seconds,
        "train/tokens_per_second": state.tokens_per_second(),
        "train/steps": state.step,
        "train/best_step": state.best_step or state.step,
        "train/skipped_steps": state.skipped_steps,
        "train/resumed_from_step": resumed_from,
    }
    write_json(folder.metrics, metrics)
    shown = [pair for pair in predicted if not pair[0].empty_fields()]
    return Run(folder.path, metrics, shown[:: max(1, len(shown) // _SAMPLES)][:_SAMPLES])


def _write_predictions(predicted: list[tuple[Record, Prediction]], folder: RunFolder) -> None:
    write_text(folder.path / "predictions.txt", "".join(f"{prediction.line}\n" for _, prediction in predicted))
    rows = (record.values | {"prediction": prediction.as_json()} for record, prediction in predicted)
    write_text(folder.path / "predictions.jsonl", "".join(f"{json_line(row)}\n" for row in rows))

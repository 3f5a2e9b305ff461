"""`seqkit plot`: from a kind, models and an input to a figure."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from pydantic import PositiveInt

from seqkit.data.records import Record
from seqkit.errors import UserError, did_you_mean
from seqkit.infer.evaluation import Evaluation
from seqkit.infer.model_folder import Model, load_model
from seqkit.infer.predictor import Input, Predictor, report_warnings
from seqkit.infer.scoring import held_out_records
from seqkit.infer.stream import read_inputs
from seqkit.labels import is_confusion_matrix
from seqkit.loading import Overrides, take_settings
from seqkit.parallel import evenly
from seqkit.plots import recurrence
from seqkit.plots.canvas import literal
from seqkit.plots.curves import draw_curves, read_curves
from seqkit.plots.drawing import draw, draw_confusion
from seqkit.settings import Settings
from seqkit.views import Explanation

COMPARING_KINDS = ("curves", "gradients")
_GENERAL_KINDS = (*COMPARING_KINDS, "gates", "confusion")
_GRADIENT_EXAMPLES = 24


class _PlotSettings(Settings):
    example: PositiveInt = 1
    layer: PositiveInt = 1


def plot(kind: str, models: Sequence[Model], input: Input | None, overrides: Overrides) -> Figure:
    settings, overrides = take_settings(_PlotSettings, overrides)
    is_of_one_input = kind not in (*COMPARING_KINDS, "confusion")
    if not is_of_one_input and (input is not None or "example" in settings.model_fields_set):
        raise UserError(f"The plot {kind} is not of one input. data.test=FILE names other held-out data.")
    if kind != "gates" and "layer" in settings.model_fields_set:
        raise UserError("layer is only for the plot gates.")
    if kind not in COMPARING_KINDS and len(models) != 1:
        raise UserError(f"Only the plots {' and '.join(COMPARING_KINDS)} take several models.")
    names = _short_names(models)
    if kind == "curves":
        if overrides.keys() - {"task"}:
            raise UserError(f"The plot curves has no setting {next(iter(overrides))}.")
        return literal(draw_curves({name: _curves(model) for name, model in zip(names, models, strict=True)}))
    if kind == "gradients":
        norms = (_gradient_norms(model, overrides) for model in models)
        return literal(recurrence.draw_gradients(dict(zip(names, norms, strict=True))))

    predictor = _open(models[0], overrides)
    if kind == "confusion":
        return literal(_confusion(Evaluation(predictor, held_out_records(predictor, models[0], overrides))))
    records = _given(predictor, input) if input is not None else _complete(predictor, models[0], overrides)
    if (record := next(islice(records, settings.example - 1, None), None)) is None:
        raise UserError(f"There is no example {settings.example} to plot.")
    return literal(_of_one_input(kind, predictor, record, settings.layer))


def _open(model: Model, overrides: Overrides) -> Predictor:
    return load_model(model, {**overrides, "precision": "float32"}, torch.device("cpu"))


def _short_names(models: Sequence[Model]) -> list[str]:
    names = [_run_folder(model).name for model in models]
    return names if len(set(names)) == len(names) else list(map(str, models))


def _run_folder(model: Model) -> Path:
    path = Path(model).expanduser().resolve()
    return path.parent if path.name == "model" else path


def _curves(model: Model) -> dict[str, dict[int, float]]:
    if not (curves := read_curves(_run_folder(model))):
        raise UserError(f"{model} has no logs. Curves need a run folder, trained without trainer.logger=false.")
    return curves


def _complete(predictor: Predictor, model: Model, overrides: Overrides) -> Iterable[Record]:
    return (record for record in held_out_records(predictor, model, overrides) if record.is_complete)


def _given(predictor: Predictor, input: Input) -> Iterable[Record]:
    """A file is read as `predict` reads it."""
    if isinstance(input, os.PathLike) or (isinstance(input, str) and os.path.exists(input)):
        return chain.from_iterable(read_inputs(predictor.task, [Path(input)]))
    return predictor.records([input])


def _confusion(evaluation: Evaluation) -> Figure:
    for table in filter(is_confusion_matrix, evaluation.tables().values()):
        return draw_confusion(table)
    raise UserError(f"This model of {evaluation.task.recipe.task} has no confusion matrix.")


def _of_one_input(kind: str, predictor: Predictor, record: Record, layer: int) -> Figure:
    explanation, trace = explain(predictor, record)
    if kind != "gates":
        if kind not in explanation.views:
            raise UserError(
                f"This model has no plot {kind}. {did_you_mean(kind, [*explanation.views, *_GENERAL_KINDS])}"
            )
        return draw(explanation.views[kind])
    cells = recurrence.first_layers(predictor.model, trace)
    if layer > len(cells):
        raise UserError(f"layer cannot be {layer}: the model has {len(cells)}.")
    cell = cells[layer - 1]
    steps = trace[cell][: len(explanation.steps) or None]
    if not (gates := recurrence.gates_along(cell, steps)):
        raise UserError(f"This model's cell, {type(cell).__name__}, has no gates.")
    names = explanation.steps[: len(steps)] or [str(at + 1) for at in range(len(steps))]
    return recurrence.draw_gates(gates, names, f"{type(cell).__name__}, layer {layer}, reading forwards")


def explain(predictor: Predictor, record: Record) -> tuple[Explanation, recurrence.Trace]:
    inputs = predictor.inputs_of(record)
    if inputs.is_blank and not predictor.task.predicts_blanks:
        raise UserError(f"{record.where} is blank.")
    (prediction,) = predictor.predict_records([record])
    report_warnings([record], [prediction])
    ((_, _, batch),) = predictor.batches([inputs])
    with predictor.running(), recurrence.tracing(predictor.model) as trace:
        return predictor.task.explain(predictor.model, batch, record, prediction), trace


def _gradient_norms(model: Model, overrides: Overrides) -> NDArray[Any]:
    predictor, generator, norms = _open(model, overrides), torch.Generator().manual_seed(0), []
    for _, batch in predictor.one_by_one(evenly(list(_complete(predictor, model, overrides)), _GRADIENT_EXAMPLES)):
        with torch.enable_grad(), recurrence.tracing(predictor.model) as trace:
            predictor.task.loss(predictor.model, batch)
        layers = [trace[cell] for cell in recurrence.first_layers(predictor.model, trace)]
        norms.append(recurrence.gradient_norms(layers, generator))
    if not norms:
        raise UserError("No held-out example is within max_input_length.")
    return recurrence.typical_norms(norms)

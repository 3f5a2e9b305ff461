"""Testing a model: `seqkit test`, and the end of `seqkit fit`."""

from collections.abc import Sequence
from pathlib import Path

from seqkit.console import say_some
from seqkit.corpus.held_out import named_validation, training_records
from seqkit.corpus.splits import Splits
from seqkit.data.records import Record
from seqkit.errors import UserError
from seqkit.infer.evaluation import Evaluation
from seqkit.infer.model_folder import Model, find_model, load_model
from seqkit.infer.predictor import Predictor, report_warnings
from seqkit.loading import Overrides, configure
from seqkit.ranks import Ranks
from seqkit.run_folder import RunFolder
from seqkit.settings import flatten, nest

_NO_DATA = "The model has no test data of its own. Name some with data.test=FILE."


def evaluate(ranks: Ranks, predictor: Predictor, records: Sequence[Record]) -> Evaluation:
    evaluation = Evaluation(predictor, records, ranks)
    if evaluation.predicts:
        report_warnings(evaluation.records, evaluation.predictions)
    return evaluation


def test_model(ranks: Ranks, path: Model, overrides: Overrides | None = None) -> Evaluation:
    predictor = load_model(path, overrides, ranks.device)
    splits = _splits(predictor, path, overrides or {})
    if not splits.has("test"):
        raise UserError(_NO_DATA)
    records = splits.read_test(report=True)
    say_some(list(predictor.task.review(records)))
    return evaluate(ranks, predictor, records)


def held_out_records(predictor: Predictor, path: Model, overrides: Overrides) -> list[Record]:
    """The test data, or else the run's validation data."""
    splits = _splits(predictor, path, overrides)
    if splits.has("test"):
        return splits.read_test()
    if not splits.has("train"):
        raise UserError(_NO_DATA)
    return named_validation(splits) if splits.has("valid") else training_records(splits).split_off


def _splits(predictor: Predictor, path: Model, overrides: Overrides) -> Splits:
    """With data.test, or else with the data of the run that the model lies in."""
    splits, run = Splits(predictor.task), RunFolder(find_model(path).resolve().parent)
    if splits.has("test") or not run.is_run():
        return splits
    changes = {name: value for name, value in flatten(nest(overrides)).items() if name.startswith("data.")}
    if "data.dir" in changes:
        raise UserError("data.dir says where data.test starts, so give data.test too.")
    return Splits(configure(run.read().resolved, changes | {"task": predictor.task.recipe.task}, Path.cwd()))

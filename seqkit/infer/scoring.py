"""Testing a model: `seqkit test`, and the end of `seqkit fit`."""

import os
from collections.abc import Sequence
from pathlib import Path

from seqkit.console import say_some
from seqkit.corpus.splits import Splits
from seqkit.data.records import Record
from seqkit.errors import UserError
from seqkit.infer.evaluation import Evaluation
from seqkit.infer.model_folder import find_model, load_model
from seqkit.infer.predictor import Predictor, report_warnings
from seqkit.loading import Overrides, configure
from seqkit.ranks import Ranks
from seqkit.run_folder import RunFolder
from seqkit.settings import flatten, nest


def evaluate(ranks: Ranks, predictor: Predictor, records: Sequence[Record]) -> Evaluation:
    evaluation = Evaluation(predictor, records, ranks)
    if evaluation.predicts:
        report_warnings(evaluation.records, evaluation.predictions)
    return evaluation


def test_model(ranks: Ranks, path: str | os.PathLike[str], overrides: Overrides | None = None) -> Evaluation:
    """Score on data.test, or else on the test data of the run that the model lies in."""
    predictor = load_model(path, overrides, ranks.device)
    splits, run = Splits(predictor.task), RunFolder(find_model(path).resolve().parent)
    if not splits.has("test") and run.is_run():
        changes = {name: value for name, value in flatten(nest(overrides or {})).items() if name.startswith("data.")}
        if "data.dir" in changes:
            raise UserError("data.dir says where data.test starts, so give data.test too.")
        splits = Splits(configure(run.read().resolved, changes | {"task": predictor.task.recipe.task}, Path.cwd()))
    if not splits.has("test"):
        raise UserError("The model has no test data of its own. Name some with data.test=FILE.")
    records = splits.read_test(report=True)
    say_some(list(predictor.task.review(records)))
    return evaluate(ranks, predictor, records)

"""`seqkit test`, on as many devices as `trainer.devices` or a launcher says."""

import os

from seqkit.infer.scoring import test_model
from seqkit.loading import Overrides, parse_overrides
from seqkit.ranks import Ranks
from seqkit.recipe import HARDWARE_SETTINGS, Recipe
from seqkit.settings import flatten, nest, validate
from seqkit.task import Scores, Table
from seqkit.train.launch import on_ranks

Results = tuple[Scores, dict[str, Table]]


def test_on_ranks(model: str | os.PathLike[str], overrides: Overrides | None) -> Results:
    rest = flatten(nest(overrides or {}))
    hardware = {name: rest.pop(name) for name in HARDWARE_SETTINGS if name in rest}
    settings = validate(Recipe, {"task": "", **parse_overrides(Recipe, hardware)}).trainer
    return on_ranks(settings, _test, model, rest)


def _test(ranks: Ranks, model: str | os.PathLike[str], overrides: Overrides) -> Results:
    evaluation = test_model(ranks, model, overrides)
    return evaluation.scores("test"), evaluation.tables()

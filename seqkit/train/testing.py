"""`seqkit test`, on as many devices as `trainer.devices` or a launcher says."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from seqkit.errors import UserError
from seqkit.infer.evaluation import Evaluation
from seqkit.infer.model_folder import Model, load_model
from seqkit.infer.scoring import test_model
from seqkit.infer.significance import bootstrap
from seqkit.loading import Overrides, take_settings
from seqkit.ranks import Ranks
from seqkit.recipe import HARDWARE_SETTINGS, TrainerSettings
from seqkit.settings import Settings, flatten
from seqkit.task import Scores, Table
from seqkit.train.launch import on_ranks

Results = tuple[Scores, dict[str, Table]]

_USUAL_SAMPLES = 200


class _TestSettings(Settings):
    """Those of the command, and not of the model."""

    bootstrap: Annotated[int, Field(ge=20, le=100_000)] | None = None
    against: str | Path | None = None
    trainer: TrainerSettings = TrainerSettings()


def test_on_ranks(model: Model, overrides: Overrides | None) -> Results:
    settings, rest = take_settings(_TestSettings, overrides or {})
    for name in flatten(settings.trainer.given(), "trainer.").keys() - HARDWARE_SETTINGS:
        raise UserError(f"{name} cannot change after training. Of trainer, {', '.join(HARDWARE_SETTINGS)} can.")
    return on_ranks(settings.trainer, _test, model, rest, settings)


def _test(ranks: Ranks, model: Model, overrides: Overrides, settings: _TestSettings) -> Results:
    rival = settings.against and load_model(
        settings.against, {"task": overrides["task"]} if "task" in overrides else {}, ranks.device
    )
    evaluation = test_model(ranks, model, overrides)
    scores = evaluation.scores("test")
    if rival and (type(rival.task), rival.task.fields.keys()) != (type(evaluation.task), evaluation.task.fields.keys()):
        raise UserError("against must be a model of the same task, with the same fields.")
    if settings.bootstrap or rival:
        other = Evaluation(rival, evaluation.records, ranks) if rival else None
        scores |= bootstrap(evaluation, settings.bootstrap or _USUAL_SAMPLES, other)
    return scores, evaluation.tables()

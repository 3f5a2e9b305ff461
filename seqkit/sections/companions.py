"""Other trained models that a search consults."""

from pathlib import Path

from seqkit.errors import UserError
from seqkit.infer.model_folder import load_model
from seqkit.nn.loop import once
from seqkit.task import Fusable


def load_language_model(path: Path | None) -> Fusable | None:
    """For `search.lm`, inside a task's `predict`. It is opened once."""
    return once(("language model", path), lambda: _load(path)) if path else None


def _load(path: Path) -> Fusable:
    predictor = load_model(path)
    if (lm := predictor.task.language_model(predictor.model)) is None:
        raise UserError(f"search.lm: {path} is no language model of text without labels.")
    return lm

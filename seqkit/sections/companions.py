"""Other trained models that a search consults. Each is opened once, inside a task's `predict`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seqkit.data.tokenizers import Tokenizer
from seqkit.errors import UserError
from seqkit.infer.model_folder import load_model
from seqkit.nn.loop import once
from seqkit.task import Fusable, Task


def load_language_model(path: Path | None) -> Fusable | None:
    """For `search.lm`."""
    return once(("language model", path), lambda: _language_model(path)) if path else None


def _language_model(path: Path) -> Fusable:
    predictor = load_model(path)
    if (lm := predictor.task.language_model(predictor.model)) is None:
        raise UserError(f"search.lm: {path} is no language model of text without labels.")
    return lm


def ensemble_members(task: Task[Any], paths: Sequence[Path]) -> list[Any]:
    """For `search.ensemble`: the other models, which must read the same batches and write the same tokens."""
    return [once(("member", path), lambda: _member(task, path)) for path in paths]  # noqa: B023


def _member(task: Task[Any], path: Path) -> Any:
    other = load_model(path)
    if type(other.task) is not type(task) or other.task.recipe.encoding_settings() != task.recipe.encoding_settings():
        raise UserError(f"search.ensemble: {path} must be of the same task, and differ only in `model` and training.")
    for name, asset in task.assets.items():
        if isinstance(asset, Tokenizer) and not asset.is_like(other.task.assets[name]):
            raise UserError(f"search.ensemble: {path} has another {name}. Train all members on the same data.")
    return other.model

"""Starting from a trained model, with parts of it frozen."""

from fnmatch import fnmatchcase
from typing import Any

from torch import nn

from seqkit.errors import UserError
from seqkit.infer.model_folder import find_model, load_weights, refuse_foreign_paths, stored_settings
from seqkit.loading import configure
from seqkit.settings import flatten, validate
from seqkit.task import Task


def with_start(task: Task[Any]) -> Task[Any]:
    """With `start_from`, the task whose defaults are that model's settings."""
    if task.recipe.start_from is None:
        return task
    folder = find_model(task.recipe.start_from).absolute()
    stored = stored_settings(folder)["recipe"]
    if stored["task"] != task.recipe.task or not task.has_independent_records:
        raise UserError(f"start_from: a model of {stored['task']} cannot be fine-tuned for {task.recipe.task}.")
    refuse_foreign_paths(old := configure(stored, {}, folder).recipe, folder)
    inherited = {name: value for name, value in flatten(old.given()).items() if not name.startswith("data.")}
    recipe = validate(type(old), task.recipe.given() | {"start_from": folder}).with_defaults(inherited)
    for name, value in old.encoding_settings().items():
        if recipe.encoding_settings().get(name) != value:
            raise UserError(f"{name} must stay {value}, since the model of start_from brings its own tokenisers.")
    return type(task)(recipe)


def start_and_freeze(task: Task[Any], model: nn.Module) -> None:
    if task.recipe.start_from:
        load_weights(model, task.recipe.start_from)
    weights = dict(model.named_parameters(remove_duplicate=False))
    for part in task.recipe.freeze:
        if not (named := [name for name in weights if fnmatchcase(f"{name}.", f"{part}.*")]):
            parts = dict.fromkeys(".".join(name.split(".")[:-1][:2]) or name for name in weights)
            raise UserError(f"freeze: the model has no part {part}. Its parts are {', '.join(parts)}.")
        for name in named:
            weights[name].requires_grad_(False)
    if not any(weight.requires_grad for weight in weights.values()):
        raise UserError("freeze leaves nothing to train.")

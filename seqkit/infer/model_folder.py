"""The model folder: weights, settings and assets. Opening it runs no pickle and imports only a task."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from seqkit.data.assets import load_assets, save_assets
from seqkit.errors import UserError
from seqkit.files import read_json, replacing_folder, write_json
from seqkit.infer import hub
from seqkit.infer.predictor import Predictor
from seqkit.loading import Overrides, configure
from seqkit.nn.initialisation import WithoutFirstWeights
from seqkit.nn.precision import default_device
from seqkit.recipe import Recipe
from seqkit.registry import TASKS, is_import_path, package_of
from seqkit.settings import flatten, is_under, layer, nest
from seqkit.task import Task

Model = str | os.PathLike[str]  # a run folder, the model folder in one, or hf://owner/name

FORMAT_VERSION = 1
_SETTINGS, _WEIGHTS, _ASSETS = "settings.json", "weights.safetensors", "assets"
_STORED_DATA = ("data.columns", "data.max_length")
READING_SETTINGS = [f"data.{name}" for name in ("dir", "test", "media", "columns", "header", "separator", "encoding")]


def save_model(task: Task[Any], model: nn.Module, folder: Path) -> None:
    """Of the recipe, only what prediction needs is stored, and none of the training machine's paths."""
    recipe = task.recipe
    kept = type(recipe).model_fields.keys() - Recipe.model_fields.keys() | {"task", *recipe.inference_settings}
    paths, companions = _stored_paths(recipe)
    settings = layer(type(recipe), recipe.model_dump(mode="json", include=kept), nest(paths))
    settings["data"] = recipe.data.model_dump(include={name.removeprefix("data.") for name in _STORED_DATA})
    package = None if is_import_path(recipe.task) else package_of(TASKS.entry(recipe.task))
    with replacing_folder(folder) as draft:
        write_json(draft / _SETTINGS, {"format_version": FORMAT_VERSION, "package": package, "recipe": settings})
        try:
            safetensors.torch.save_model(model, str(draft / _WEIGHTS))
        except SafetensorError as error:  # as which the library reports a full disk
            raise OSError(error) from error
        (draft / _WEIGHTS).chmod((draft / _SETTINGS).stat().st_mode)  # the library writes it for the owner only
        save_assets(task.assets, draft / _ASSETS)
        for name, path in companions.items():
            shutil.copytree(find_model(path), draft / name)


def _stored_paths(recipe: Recipe) -> tuple[dict[str, Any], dict[str, Path]]:
    """What stands for each path in the settings; and by those names, the models that the search consults."""
    paths, companions = dict[str, Any](), {}
    for name, path in recipe.task_files().items():
        if is_kept := is_under(name, recipe.inference_settings) and path.is_dir():
            companions[name] = path
        setting, _, place = name.rpartition(".")
        if place.isdigit():
            paths.setdefault(setting, []).extend([name] * is_kept)
        else:
            paths[name] = name if is_kept else None
    return paths, companions


def find_model(path: Model) -> Path:
    place = hub.download(str(path)) if str(path).startswith(hub.PREFIX) else Path(path).expanduser()
    for folder in (place, place / "model"):
        if (folder / _SETTINGS).is_file():
            return folder
    if (place / "last.ckpt").exists():
        raise UserError(f"The run in {path} has no model yet. Run its `seqkit fit` command again to finish it.")
    raise UserError(f"{path} is neither a run folder nor the model folder in one.")


def load_model(path: Model, overrides: Overrides | None = None, device: torch.device | None = None) -> Predictor:
    folder, overrides = find_model(path), overrides or {}
    stored = stored_settings(folder)
    _check_task(stored, overrides.get("task"), folder)
    task = configure(stored["recipe"], overrides, folder)
    inference = (name for name in task.recipe.inference_settings if hasattr(task.recipe, name.partition(".")[0]))
    allowed = ("task", *inference, *task.recipe.reading_settings, *READING_SETTINGS)
    for name in flatten(nest(overrides)):
        if not is_under(name, allowed):
            raise UserError(f"{name} cannot change after training. What can: {', '.join(allowed)}.")
    refuse_foreign_paths(task.recipe, folder, flatten(nest(overrides)))
    task.assets = load_assets(folder / _ASSETS)
    try:
        with WithoutFirstWeights():
            model = task.build_model()
    except KeyError as error:
        raise UserError(f"The model in {folder} is incomplete or damaged: {error!r}") from error
    load_weights(model, folder)
    device = device or default_device()
    return Predictor(task, model.to(device).eval(), device)


def stored_settings(folder: Path) -> dict[str, Any]:
    stored = read_json(folder / _SETTINGS)
    if not isinstance(stored, dict) or not isinstance(stored.get("recipe"), dict):
        raise UserError(f"{folder / _SETTINGS} does not hold the settings of a seqkit model.")
    check_format(stored.get("format_version"), folder)
    # A stranger's folder may hold more than `save_model` writes, such as classes to import.
    ignored = Recipe.model_fields.keys() - {"task", *Recipe.inference_settings}
    kept = (
        (name, value)
        for name, value in flatten(nest(stored["recipe"])).items()
        if is_under(name, _STORED_DATA) or not is_under(name, ignored)
    )
    return stored | {"recipe": nest(dict(kept))}


def refuse_foreign_paths(recipe: Recipe, folder: Path, given: Iterable[str] = ()) -> None:
    """Unless the user gave it, a path can only be that of a model inside the folder."""
    for name, path in recipe.task_files().items():
        if not (is_under(name, given) or (path.parent == folder.absolute() and path.name == name and path.is_dir())):
            raise UserError(f"The model in {folder} sets {name} to {path}, which is no part of it. It was not opened.")


def load_weights(model: nn.Module, folder: Path) -> None:
    try:
        safetensors.torch.load_model(model, folder / _WEIGHTS)
    except (OSError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:400]
        raise UserError(
            f"The model in {folder} is incomplete or damaged, or has other `model` settings: {cause}"
        ) from error


def _check_task(stored: dict[str, Any], given: object, folder: Path) -> None:
    """A folder may name an installed task. Only the user may name a module to import."""
    name = str(stored["recipe"].get("task"))
    if given is not None:
        if given != name and not is_import_path(f"{name}{given}"):
            raise UserError("task cannot change after training.")
    elif is_import_path(name):
        raise UserError(
            f"The model in {folder} was trained with {name}, and a model folder never imports code by itself. "
            f"If you trust that module, add task={name}"
        )
    elif name not in TASKS.entries():
        source = f" from the package {stored['package']}" if stored.get("package") else ""
        raise UserError(f"The model in {folder} needs the task {name}{source}, which is not installed.")


def check_format(version: object, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}, but this seqkit reads {FORMAT_VERSION}. Upgrade seqkit.")

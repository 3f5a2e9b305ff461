"""From a recipe file and overrides to a task with validated settings."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin

from seqkit.corpus.splits import task_reader
from seqkit.data.lines import read_lines
from seqkit.data.sources import is_table
from seqkit.errors import UserError, did_you_mean
from seqkit.infer import hub
from seqkit.recipe import SPLITS, Recipe
from seqkit.registry import TASKS, find_recipe, is_import_path
from seqkit.settings import S, Settings, Values, describe, flatten, is_under, layer, nest, section_class, validate
from seqkit.task import Task
from seqkit.task_import import load_task, look_in
from seqkit.yamlio import MAX_CHARACTERS, key_lines, parse_yaml

RecipeLike = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Mapping[str, Any]  # by dotted name

_PEEKED_ROWS = 5


class Typed(str):
    """A value from the command line, to be parsed once its setting's type is known."""


def open_recipe(recipe: RecipeLike, overrides: Overrides | None = None) -> Task[Any]:
    """The task that a recipe names. A recipe is a file, a shipped recipe's name, or a dictionary."""
    overrides = overrides or {}
    if isinstance(recipe, Mapping):
        return configure(nest(recipe), overrides, Path.cwd())
    path = find_recipe(os.fspath(recipe))
    if path.stat().st_size > 4 * MAX_CHARACTERS:
        raise UserError(f"{path} is too large for a recipe, whose limit is {MAX_CHARACTERS:,} characters.")
    text = "\n".join(read_lines(path, remedy="Save the recipe as UTF-8."))
    values = parse_yaml(text, str(path))
    if not isinstance(values, dict):
        raise UserError(f"{path} is not a recipe. `seqkit recipes translate` prints one to start from.")
    if is_import_path(str(overrides.get("task", values.get("task")))):
        look_in(path.parent)
    lines, overridden = key_lines(text), flatten(nest(overrides))

    def locate(name: str) -> str:
        return f"{path}:{lines[name]}: " if name in lines and name not in overridden else ""

    return configure(nest({str(key): value for key, value in values.items()}), overrides, path.parent, locate)


def configure(
    values: Values, overrides: Overrides, folder: Path, locate: Callable[[str], str] = lambda name: ""
) -> Task[Any]:
    """Lay overrides over settings whose relative paths start at `folder`."""
    name = overrides.get("task", values.get("task"))
    if not isinstance(name, str):
        raise UserError(f"The recipe needs a line `task: NAME`, where NAME is one of {', '.join(TASKS.entries())}.")
    task_class = load_task(name)
    cls = task_class.recipe_class
    above = parse_overrides(cls, overrides)
    values, above = _anchor_paths(cls, values, folder), _anchor_paths(cls, above, Path.cwd())
    override_dir = _data_dir(above)
    values = _anchor_splits(values, override_dir or _data_dir(values) or folder)
    above = _anchor_splits(above, override_dir or Path.cwd())
    recipe = validate(cls, layer(cls, values, above), locate)
    task = _with_optional_fields(task_class(recipe))
    _check_against_task(task, recipe, locate)
    return task


def parse_overrides(cls: type[Settings], overrides: Overrides) -> Values:
    return nest({key: _parse(cls, key, each) if isinstance(each, Typed) else each for key, each in overrides.items()})


def take_settings(cls: type[S], overrides: Overrides) -> tuple[S, dict[str, Any]]:
    """A command's own settings, and the remaining overrides, which are the model's."""
    rest = flatten(nest(overrides))
    own = {name: rest.pop(name) for name in list(rest) if is_under(name, cls.model_fields)}
    return validate(cls, parse_overrides(cls, own)), rest


def _parse(cls: type[Settings], name: str, typed: Typed) -> Any:
    """YAML, except for a setting that holds text: there `Room #5`, `2024` and `*.tsv` mean themselves."""
    holder = next((field for setting, field in describe(cls) if is_under(name, [setting])), None)
    kind = holder.annotation if holder else None
    kinds = set(get_args(kind)) if get_origin(kind) in (Union, UnionType) else {kind}
    if kind in (list[str], list[Path]) and not typed.startswith("["):
        return [str(typed)]
    is_text = (kinds & {str, Path} and bool not in kinds) or name.endswith(("separator", "max_time"))
    is_quoted = len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\""
    return str(typed) if is_text and not is_quoted and typed != "null" else parse_yaml(typed, f"{name}={typed}")


def _absolute(path: str | os.PathLike[str], folder: Path) -> str:
    if str(path).startswith(hub.PREFIX):
        return str(hub.download(str(path)))
    return str((folder / os.path.expanduser(path)).absolute())


def _anchor_paths(cls: type[Settings], values: Values, folder: Path) -> Values:
    """Make settings of the type Path absolute, and read an empty section as no section."""
    anchored = {}
    for name, value in values.items():
        field, section = cls.model_fields.get(name), section_class(cls, name)
        if section and value is None and field and field.annotation is section:
            continue
        if section and isinstance(value, Mapping):
            value = _anchor_paths(section, dict(value), folder)
        elif field and Path in (field.annotation, *get_args(field.annotation)) and isinstance(value, str | Path):
            may_be_a_name = str in get_args(field.annotation) and not (folder / value).exists()
            value = str(value) if may_be_a_name else _absolute(value, folder)
        elif field and field.annotation == list[Path] and isinstance(value, list):
            value = [_absolute(each, folder) if isinstance(each, str | Path) else each for each in value]
        elif isinstance(value, Path):
            value = str(value)
        anchored[name] = value
    return anchored


def _data_dir(values: Values) -> Path | None:
    folder = flatten(values).get("data.dir")
    return Path(folder) if isinstance(folder, str) else None


def _anchor_splits(values: Values, folder: Path) -> Values:
    def anchor(source: Any) -> Any:
        if isinstance(source, Mapping):
            return {field: anchor(path) for field, path in source.items()}
        is_path = isinstance(source, str | Path) and not str(source).startswith("hf://")
        return _absolute(source, folder) if is_path else source

    data = values.get("data")
    if not isinstance(data, Mapping):
        return values
    if isinstance(mix := data.get("mix"), list):
        data = {
            **data,
            "mix": [each | {"train": anchor(each.get("train"))} if isinstance(each, dict) else each for each in mix],
        }
    return values | {
        "data": {name: anchor(value) if name in (*SPLITS, "media") else value for name, value in data.items()}
    }


def _with_optional_fields(task: Task[Any]) -> Task[Any]:
    """Name in data.columns each optional field that the training data has, so that the model remembers it."""
    train = task.recipe.data.train
    if train is None or (isinstance(train, str) and not is_table(train) and len(task.fields) == 1):
        return task
    for field in task.optional_fields:
        trial = type(task)(task.recipe.with_defaults({f"data.columns.{field}": field}))
        with suppress(UserError):  # any fault but the field's absence shows again when the data is read
            if any(field in record.values for record in islice(task_reader(trial, train, "train"), _PEEKED_ROWS)):
                task = trial
    return task


def _check_against_task(task: Task[Any], recipe: Recipe, locate: Callable[[str], str]) -> None:
    """Check the core's settings that hold a name of the task's: a field or a metric."""
    for section in ("columns", *SPLITS):
        by_field = getattr(recipe.data, section)
        for field in by_field if isinstance(by_field, dict) else ():
            if field not in task.fields:
                name = f"data.{section}.{field}"
                raise UserError(f"{locate(name)}{name} is not a field of the task. {did_you_mean(field, task.fields)}")
    metric, known = recipe.validation.metric, [*task.metrics(), "loss"]
    if metric is not None and metric not in known:
        where = locate("validation.metric")
        raise UserError(f"{where}validation.metric cannot be {metric}. {did_you_mean(metric, known)}")

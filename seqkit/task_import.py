"""Importing a task by its name, and checking that it keeps the contract."""

import importlib
import os
import secrets
import sys
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from seqkit.errors import UserError
from seqkit.files import file_digest, folder_digest, value_digest
from seqkit.registry import TASKS, is_import_path, package_of
from seqkit.task import CONTRACT_VERSION, Task


def load_task(name: str) -> type[Task[Any]]:
    """Import one task, and no other: an installed one, or `module:Class`."""
    task = _import_task(name) if is_import_path(name) else TASKS.load(name)
    title = f"The task {name}" + ("" if is_import_path(name) else f" of {package_of(TASKS.entry(name))}")
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise UserError(f"{title} is not a subclass of seqkit.task.Task.")
    if task.contract != CONTRACT_VERSION:
        older = "seqkit" if task.contract > CONTRACT_VERSION else "the plugin"
        raise UserError(
            f"{title} is built for contract version {task.contract}, but this seqkit has {CONTRACT_VERSION}. "
            f"Upgrade {older}."
        )
    unset = (part for part in ("recipe_class", "fields", "inputs") if not hasattr(task, part))
    if missing := sorted({*task.__abstractmethods__, *unset}):
        raise UserError(f"{title} lacks {', '.join(missing)}.")
    return task


def _import_task(name: str) -> Any:
    look_in(Path.cwd())
    try:
        return resolve_name(name)
    except (Exception, SystemExit) as error:
        raise UserError(f"The task {name} fails to import: {error!r}") from error


def look_in(folder: Path) -> None:
    """Let `module:Class` find its module in this folder, unless an installed one has that name."""
    if (entry := os.path.abspath(folder)) not in sys.path:
        sys.path.append(entry)
    importlib.invalidate_caches()


def task_digest(task_class: type[Task[Any]]) -> str:
    """Changes when the code of the task's package does, or that of a task that it derives from."""
    owners = {
        cls.__module__.partition(".")[0] for cls in task_class.__mro__ if issubclass(cls, Task) and cls is not Task
    }
    return value_digest([task_class.__qualname__, *map(package_digest, sorted(owners))])


@cache
def package_digest(name: str) -> str:
    module = sys.modules[name]
    if folders := getattr(module, "__path__", None):
        return value_digest([folder_digest(Path(folder), "*.py") for folder in folders])
    file = Path(getattr(module, "__file__", None) or "")
    return file_digest(file) if file.is_file() else secrets.token_hex()  # code typed at a prompt is like no other

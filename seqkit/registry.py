"""Finding installed tasks and shipped recipes."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqkit.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from seqkit.task import Task


def task_entries() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group="seqkit.tasks"))}


def load_task(name: str) -> "type[Task[Any]]":
    """Import one task, and no other."""
    entries = task_entries()
    if name not in entries:
        raise UserError(f"No task named {name} is installed. {did_you_mean(name, entries)}")
    try:
        task: type[Task[Any]] = entries[name].load()
    except Exception as error:
        raise UserError(f"The task {name} ({entries[name].value}) fails to import: {error!r}") from error
    return task


def shipped_recipes() -> dict[str, Path]:
    package = Path(__file__).parent
    # A wheel holds the recipes inside the package; a checkout holds them beside it.
    folder = package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    paths = sorted(folder.rglob("*.yaml"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def find_recipe(name: str | Path) -> Path:
    """A file, or else a shipped recipe, named with or without its folders and ending."""
    if Path(name).is_file():
        return Path(name)
    shipped = shipped_recipes()
    for short, path in shipped.items():
        if str(name) in (short, path.stem, f"recipes/{short}.yaml"):
            return path
    raise UserError(f"{name} is neither a file nor a shipped recipe. {did_you_mean(Path(name).stem, shipped)}")

"""Finding installed tasks, cells, attention scores and recipes. Nothing is imported until it is asked for."""

import importlib.util
import re
import sys
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path
from typing import Any

from seqkit.errors import UserError, did_you_mean


@dataclass(frozen=True)
class Registry:
    group: str  # of entry points
    noun: str

    def entries(self) -> dict[str, list[EntryPoint]]:
        found: dict[str, list[EntryPoint]] = {}
        for entry in sorted(_installed(*sys.path).select(group=self.group), key=lambda entry: entry.name):
            found.setdefault(entry.name, []).append(entry)
        return found

    def entry(self, name: str) -> EntryPoint:
        entries = self.entries()
        if name not in entries:
            raise UserError(f"No {self.noun} named {name} is installed. {did_you_mean(name, entries)}")
        if len(entries[name]) > 1:
            packages = " and ".join(sorted(map(package_of, entries[name])))
            raise UserError(f"The packages {packages} each have a {self.noun} named {name}. Uninstall all but one.")
        return entries[name][0]

    def load(self, name: str) -> Any:
        entry = self.entry(name)
        try:
            return entry.load()
        except (Exception, SystemExit) as error:
            problem = f"The {self.noun} {name} of {package_of(entry)} fails to import: {error!r}"
            if isinstance(error, ModuleNotFoundError) and (needed := _extra_requirements(entry)):
                problem += f"\nIt needs an extra: pip install {' '.join(needed)}"
            raise UserError(problem) from error


TASKS = Registry("seqkit.tasks", "task")
CELLS = Registry("seqkit.cells", "cell")
ATTENTIONS = Registry("seqkit.attentions", "attention score")


@lru_cache(1)
def _installed(*import_path: str) -> EntryPoints:
    return entry_points()  # type: ignore[return-value,unused-ignore]  # Python 3.11's has `select` too


def package_of(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module


def _extra_requirements(entry: EntryPoint) -> list[str]:
    """The packages of the extras that the entry point names, as in `module:Class [speech]`."""
    requirements = (entry.dist.requires if entry.dist else None) or []
    wanted = (each for each in requirements if any(re.search(f"extra == .{extra}.$", each) for extra in entry.extras))
    return [re.split(r"[^\w.-]", each)[0] for each in wanted]


def is_import_path(name: str) -> bool:
    return ":" in name


def shipped_recipes() -> dict[str, Path]:
    """seqkit's own, then as TASK/NAME those in the `recipes` folder of each task's package."""
    package = Path(__file__).parent
    # A wheel holds the recipes inside the package; a checkout holds them beside it.
    recipes = _recipes_in(package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes")
    for task, (entry, *_) in TASKS.entries().items():
        spec = importlib.util.find_spec(entry.module.partition(".")[0])
        for folder in (spec and spec.submodule_search_locations) or ():
            recipes = recipes | {f"{task}/{name}": path for name, path in _recipes_in(Path(folder, "recipes")).items()}
    return recipes


def _recipes_in(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.rglob("*.yaml"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def find_recipe(name: str | Path) -> Path:
    """A file, or else a shipped recipe, named with or without its folders and ending."""
    if Path(name).is_file():
        return Path(name)
    shipped = shipped_recipes()
    if whole := [path for short, path in shipped.items() if str(name) in (short, f"recipes/{short}.yaml")]:
        return whole[0]
    by_stem = [short for short, path in shipped.items() if path.stem == str(name)]
    if len(by_stem) == 1:
        return shipped[by_stem[0]]
    hint = f"It could be {' or '.join(by_stem)}." if by_stem else did_you_mean(Path(name).stem, shipped)
    raise UserError(f"{name} is neither a file nor a shipped recipe. {hint}")

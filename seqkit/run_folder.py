"""The run folder: which one a command gets, and what it holds. No run is ever overwritten."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from seqkit.errors import UserError
from seqkit.files import read_json, write_json
from seqkit.recipe import HARDWARE_SETTINGS, SPLITS, Recipe
from seqkit.settings import Values, flatten, is_under, show, validate

_TRAINER_LIMITS = ("max_epochs", "max_steps", "max_time", "min_epochs", "min_steps")
_TRAINER_LOGGING = ("logger", "log_every_n_steps", "enable_progress_bar", "enable_model_summary", "profiler")
_MAY_CHANGE = (
    "out",
    "checkpoint",
    "cuda_graphs",
    "report",
    *(
        f"data.{name}" for name in ("dir", "cache", "media", "mix", *SPLITS)
    ),  # the data counts by its content, not by its place
    *(f"trainer.{name}" for name in (*_TRAINER_LIMITS, *_TRAINER_LOGGING, "strategy", "accumulate_grad_batches")),
    *HARDWARE_SETTINGS,
)


def deciding_settings(recipe: Recipe) -> Values:
    """By dotted name, those that make a run what it is. Files count by their content instead."""
    exempt = (*_MAY_CHANGE, *recipe.inference_settings, *recipe.task_files())
    return {
        name: value for name, value in flatten(recipe.model_dump(mode="json")).items() if not is_under(name, exempt)
    }


@dataclass
class RunRecord:
    """What a run was started with."""

    given: Values  # the settings that the user set
    defaults: Values  # by dotted name, those that followed from the corpus
    resolved: Values  # all settings
    fingerprints: dict[str, str]
    finished: bool = False
    code: str = ""  # a digest of the task's

    def differences(self, recipe: Recipe, fingerprints: dict[str, str]) -> list[str]:
        """What makes this recipe another run."""
        with suppress(UserError):  # defaults that do not fit belong to another run, which shows below
            recipe = recipe.with_defaults(self.defaults)
        try:  # a setting that is newer than the run stands at its default
            old, new = deciding_settings(validate(type(recipe), self.resolved)), deciding_settings(recipe)
        except UserError:
            return [f"task (was {self.resolved['task']}, with other settings)"]
        files = sorted(fingerprints.keys() | self.fingerprints.keys())
        found = [f"the content of {name}" for name in files if fingerprints.get(name) != self.fingerprints.get(name)]
        for name in sorted(old.keys() | new.keys()):
            if new.get(name) != old.get(name):
                found.append(f"{name} (was {show(old.get(name))}, now {show(new.get(name))})")
        return found


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.assets, self.model, self.metrics = path / "prepared" / "assets", path / "model", path / "metrics.json"
        self.last_checkpoint, self.best_checkpoint = path / "last.ckpt", path / "best.ckpt"
        self._record, self._lock = path / "seqkit_run.json", path / ".seqkit.lock"

    def is_run(self) -> bool:
        return self._record.is_file()

    def has_results(self) -> bool:
        return self.is_run() and (self.last_checkpoint.exists() or self.model.exists())

    def is_finished(self, given: Values) -> bool:
        """Whether the run has ended under exactly these settings."""
        return self.has_results() and self.metrics.exists() and self.read().finished and self.read().given == given

    def read(self) -> RunRecord:
        return RunRecord(**read_json(self._record))

    def write(self, record: RunRecord) -> None:
        write_json(self._record, asdict(record))

    def is_free(self) -> bool:
        """Whether it is absent, empty, or left by a start that ended before its first checkpoint."""
        if not self.path.is_dir():
            return not self.path.exists()
        return not self.has_results() and (self._lock.exists() or self.is_run() or not any(self.path.iterdir()))

    def is_busy(self) -> bool:
        if not self._lock.exists():
            return False
        try:
            with FileLock(self._lock, timeout=0):
                return False
        except Timeout:
            return True

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes out. A new folder is taken away again if the input turns out to be bad."""
        is_new, lock = not self.path.exists(), FileLock(self._lock, timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise UserError(f"Another process is training in {self.path}. Wait for it, or set another `out`.") from None
        except OSError as error:
            raise UserError(f"Cannot write the run folder {self.path}: {error.strerror}. Set another `out`.") from error
        try:
            yield
        finally:
            lock.release()
            if is_new and not self.is_run():
                shutil.rmtree(self.path, ignore_errors=True)


def choose_run_folder(recipe: Recipe, name: str, fingerprints: dict[str, str]) -> RunFolder:
    """The folder of the same run, if it has been started; else a free one."""
    if recipe.out is not None:
        folder = RunFolder(Path(recipe.out).expanduser())
        if not folder.has_results() and not folder.is_free():
            raise UserError(f"{folder.path} is in use for something other than a run. Set `out` to a new folder.")
        if folder.has_results() and (found := folder.read().differences(recipe, fingerprints)):
            raise UserError(
                f"{folder.path} holds a run that differs in {'; '.join(found)}.\nSet another `out` for a new run."
            )
        return folder

    for folder in map(RunFolder, sorted(Path("runs").glob("*"))):
        stem, _, number = folder.path.name.rpartition("-")
        is_named_so = folder.path.name == name or (stem == name and number.isdigit())
        if is_named_so and folder.is_run() and not folder.read().differences(recipe, fingerprints):
            return folder
    candidates = (RunFolder(Path("runs", name if number == 1 else f"{name}-{number}")) for number in count(1))
    return next(folder for folder in candidates if folder.is_free() and not folder.is_busy())

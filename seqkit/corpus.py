"""A recipe's three splits."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from seqkit.console import say
from seqkit.data.records import Record, make_record
from seqkit.data.sources import Reader
from seqkit.errors import UserError
from seqkit.files import file_digest
from seqkit.recipe import SPLITS, Source
from seqkit.task import Task

T = TypeVar("T")

_SAMPLE_HELD_OUT = 500


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def task_reader(task: Task[Any], source: Source, split: str, wanted: Sequence[str] | None = None) -> Reader:
    return Reader(source, split, task.recipe.data, task.fields, wanted or list(task.fields), task.read_file)


class Splits:
    """The records that a recipe names, or else the task's sample."""

    def __init__(self, task: Task[Any]) -> None:
        self.task, self.data = task, task.recipe.data
        self.is_sample = self.data.train is None and self.data.sample is not None
        self.readers = {
            split: task_reader(task, source, split)
            for split in SPLITS
            if (source := getattr(self.data, split)) is not None
        }

    def has(self, split: str) -> bool:
        return split in self.readers or self.is_sample

    def fingerprints(self) -> dict[str, str]:
        """Of the content of all that training reads, by setting."""
        if not self.has("train"):
            raise UserError("The recipe names no training data. Set data.train.")
        recipe = self.task.recipe
        files = {name: path for name, path in recipe.task_files().items() if name not in recipe.inference_settings}
        splits = {f"data.{split}": reader.fingerprint() for split, reader in self.readers.items()}
        return splits | {name: file_digest(path) for name, path in files.items()}

    def read(self, split: str, report: bool = False) -> Iterable[Record]:
        if split not in self.readers:
            return self._sample[split]
        return self.readers[split].reporting(say) if report else self.readers[split]

    def read_test(self, report: bool = False) -> list[Record]:
        """Empty rows stay, so that the predictions line up with the file."""
        records = list(self.read("test", report))
        if not any(record.is_complete for record in records):
            raise self.empty("test")
        return records

    def empty(self, split: str) -> UserError:
        source = getattr(self.data, split)
        name = " and ".join(source.values()) if isinstance(source, dict) else source
        return UserError(f"data.{split} is empty: no row of {name} has all of {', '.join(self.task.fields)}.")

    @cached_property
    def _sample(self) -> dict[str, list[Record]]:
        rows = self.task.sample(self.data.sample + 2 * _SAMPLE_HELD_OUT)
        records = [make_record(row, self.task.fields, f"synthetic example {at}", at) for at, row in enumerate(rows, 1)]
        return {
            "test": records[:_SAMPLE_HELD_OUT],
            "valid": records[_SAMPLE_HELD_OUT : 2 * _SAMPLE_HELD_OUT],
            "train": records[2 * _SAMPLE_HELD_OUT :],
        }

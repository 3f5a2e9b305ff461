"""A recipe's three splits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import Any

from seqkit.console import say
from seqkit.data.media import with_paths
from seqkit.data.records import Record, make_record
from seqkit.data.sources import Reader
from seqkit.errors import UserError
from seqkit.files import file_digest, folder_digest, value_digest
from seqkit.recipe import SPLITS, Source
from seqkit.settings import is_under
from seqkit.task import Task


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
        return split in self._arranged if self.task.defines("arrange") else self._is_named(split)

    def _is_named(self, split: str) -> bool:
        return split in self.readers or (self.is_sample and (split == "train" or self.task.sample_held_out > 0))

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """Of the content of all that training reads, by setting."""
        if not self._is_named("train"):
            raise UserError("The recipe names no training data. Set data.train.")
        recipe = self.task.recipe
        files = {
            name: path for name, path in recipe.task_files().items() if not is_under(name, recipe.inference_settings)
        }
        splits = {f"data.{split}": reader.fingerprint() for split, reader in self.readers.items()}
        if recipe.data.mix:
            mixed = [
                (each.weight, each.tag, task_reader(self.task, each.train, "train").fingerprint())
                for each in recipe.data.mix
            ]
            splits["data.mix"] = value_digest(mixed)
        return splits | {
            name: folder_digest(path) if path.is_dir() else file_digest(path) for name, path in files.items()
        }

    def read(self, split: str, report: bool = False) -> Iterable[Record]:
        return self._arranged[split] if self.task.defines("arrange") else self._rows(split, report)

    def mixed_in(self, report: bool = False) -> Iterator[Record]:
        """The complete records of `data.mix`, tagged, and each as often as its corpus's weight says."""
        field = self.task.inputs[0]
        if self.data.mix and (self.task.defines("arrange") or self.task.stream_window):
            raise UserError("data.mix needs a task whose rows are examples one by one. Give data.train a glob.")
        for corpus in self.data.mix:
            reader, rows, given = task_reader(self.task, corpus.train, "train"), 0, 0
            for record in filter(attrgetter("is_complete"), reader.reporting(say) if report else reader):
                if corpus.tag and (self.task.reads_files or not isinstance(record[field], str)):
                    raise UserError(f"data.mix: a tag needs an input of running text, which {field} is not.")
                if corpus.tag:
                    record = replace(record, values={**record.values, field: f"{corpus.tag} {record[field]}"})
                rows += 1
                yield from repeat(record, round(rows * corpus.weight) - given)
                given = round(rows * corpus.weight)
            if not given:
                raise UserError(f"data.mix: {corpus.train} gives no example.")
            if report:
                say(f"mixed in: {given:,} examples an epoch, from {rows:,} complete rows")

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

    def _rows(self, split: str, report: bool) -> Iterable[Record]:
        if split not in self.readers:
            return self._sample[split]
        return self.readers[split].reporting(say) if report else self.readers[split]

    @cached_property
    def _arranged(self) -> Mapping[str, Sequence[Record]]:
        rows = {split: self._rows(split, report=True) for split in SPLITS if self._is_named(split)}
        return self.task.arrange(rows) if rows else {}

    @cached_property
    def _sample(self) -> dict[str, list[Record]]:
        held_out = self.task.sample_held_out
        records = [
            make_record(with_paths(row, self.data), self.task.fields, f"synthetic example {at}", at)
            for at, row in enumerate(self.task.sample(self.data.sample + 2 * held_out), 1)
        ]
        return {"test": records[:held_out], "valid": records[held_out : 2 * held_out], "train": records[2 * held_out :]}

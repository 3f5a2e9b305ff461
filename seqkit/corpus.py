"""A recipe's three splits, and their preparation for a task."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from seqkit.console import counted, say
from seqkit.data.assets import load_assets, save_assets
from seqkit.data.examples import Examples, example_size
from seqkit.data.records import Record, make_record
from seqkit.data.sources import Reader
from seqkit.errors import UserError
from seqkit.files import read_json, replacing_folder, write_json
from seqkit.recipe import SPLITS
from seqkit.task import Task

T = TypeVar("T")

_HELD_OUT_SHARE = 0.05
_SAMPLE_HELD_OUT = 500
_CHUNK = 10_000


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


@dataclass(frozen=True)
class _Passes:
    """An iterable that can be read again and again."""

    start: Callable[[], Iterator[Record]]

    def __iter__(self) -> Iterator[Record]:
        return self.start()


class Splits:
    """The records that a recipe names, or else the task's sample."""

    def __init__(self, task: Task[Any]) -> None:
        self.task, self.data = task, task.recipe.data
        self.is_sample = self.data.train is None and self.data.sample is not None
        self.readers = {
            split: Reader(source, split, self.data, task.fields, list(task.fields))
            for split in SPLITS
            if (source := getattr(self.data, split)) is not None
        }

    def has(self, split: str) -> bool:
        return split in self.readers or self.is_sample

    def fingerprints(self) -> dict[str, str]:
        if not self.has("train"):
            raise UserError("The recipe names no training data. Set data.train.")
        return {split: reader.fingerprint() for split, reader in self.readers.items()}

    def read(self, split: str, report: bool = False) -> Iterable[Record]:
        if split not in self.readers:
            return self._sample[split]
        return self.readers[split].reporting(say) if report else self.readers[split]

    def read_test(self, report: bool = False) -> list[Record]:
        """Empty rows stay, so that the predictions line up with the file."""
        records = list(self.read("test", report))
        if all(record.empty_fields() for record in records):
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


@dataclass(frozen=True)
class Corpus:
    train: Examples
    valid: list[Record]


def prepare(splits: Splits, folder: Path) -> Corpus:
    """Learn the task's assets and encode its training data into `folder`, unless that is done."""
    if not folder.exists():
        with replacing_folder(folder) as draft:
            _build(splits, draft)
    splits.task.assets = load_assets(folder / "assets")
    return Corpus(Examples.open(folder / "train"), [Record(*entry) for entry in read_json(folder / "valid.json")])


def _build(splits: Splits, folder: Path) -> None:
    task = splits.task
    if splits.is_sample:
        say("data.train is not set: using the task's synthetic sample")
    train, valid = _train_and_valid(splits)
    if splits.has("test"):
        say(f"test: {counted(len(splits.read_test(report=True)), 'example')}")
    task.assets = task.learn(train)
    save_assets(task.assets, folder / "assets")
    Examples.write(_encode_within_limit(task, train), folder / "train")
    write_json(folder / "valid.json", [(record.values, record.where, record.number) for record in valid])


def _complete(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if not record.empty_fields())


def _count(splits: Splits, split: str) -> int:
    """Read a whole split, so that its faults show before any work, and say what it holds."""
    tally: Counter[bool] = Counter()
    first_dropped = None
    for record in splits.read(split, report=True):
        dropped = bool(record.empty_fields())
        tally[dropped] += 1
        first_dropped = first_dropped or (record.where if dropped else None)
    if not tally[False]:
        raise splits.empty(split)
    dropped_note = f"; dropped {tally[True]:,} with an empty field, the first at {first_dropped}" if tally[True] else ""
    say(f"{split}: {counted(tally[False], 'example')}{dropped_note}")
    return tally[False]


def _train_and_valid(splits: Splits) -> tuple[Iterable[Record], list[Record]]:
    task, most = splits.task, splits.task.recipe.validation.max_examples
    size = _count(splits, "train")
    everything = _Passes(lambda: _complete(splits.read("train")))
    if splits.has("valid"):
        count = _count(splits, "valid")
        chosen = {at * count // min(most, count) for at in range(min(most, count))}
        return everything, [record for at, record in enumerate(_complete(splits.read("valid"))) if at in chosen]

    def rank(record: Record) -> bytes:
        """A hash of the inputs, so that equal inputs fall on one side of the split."""
        return hashlib.blake2b(repr([record[field] for field in task.inputs]).encode(), digest_size=8).digest()

    valid = heapq.nsmallest(min(most, max(1, int(size * _HELD_OUT_SHARE))), everything, key=rank)
    border = rank(valid[-1])
    train = _Passes(lambda: (record for record in everything if rank(record) > border))
    if next(iter(train), None) is None:
        raise UserError("data.train has too few different examples to split some off for validation. Set data.valid.")
    say(f"valid: {counted(len(valid), 'example')}, split off the training data")
    return train, valid


def _encode_within_limit(task: Task[Any], records: Iterable[Record]) -> Iterator[Examples]:
    limit, kept, dropped, first_dropped = task.recipe.data.max_length, 0, 0, None
    for chunk in chunked(records, _CHUNK):
        fitting = []
        for record, example in zip(chunk, task.encode(chunk), strict=True):
            if example_size(example) <= limit:
                fitting.append(example)
            else:
                dropped, first_dropped = dropped + 1, first_dropped or record.where
        kept += len(fitting)
        if fitting:
            yield Examples.of(fitting)
    if not kept:
        raise UserError(f"Every training example is longer than data.max_length ({limit} tokens). Raise it.")
    if dropped:
        say(f"train: dropped {dropped:,} longer than data.max_length ({limit} tokens), the first at {first_dropped}")

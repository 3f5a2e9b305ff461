"""Preparing a recipe's splits for a task: assets, encoded training data and validation records."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from seqkit.console import counted, say, say_some
from seqkit.corpus import Splits, chunked
from seqkit.data.assets import load_assets, save_assets
from seqkit.data.examples import Examples, example_size, refuse_overlong
from seqkit.data.records import Record, make_record
from seqkit.errors import UserError
from seqkit.files import read_json, replacing_folder, write_json
from seqkit.task import Task

_HELD_OUT_SHARE = 0.05
_CHUNK = 10_000
_TOO_FEW = "data.train has too few different examples to split some off for validation. Set data.valid."


@dataclass(frozen=True)
class Corpus:
    train: Examples
    valid: list[Record]


@dataclass(frozen=True)
class _Passes:
    """An iterable that can be read again and again."""

    start: Callable[[], Iterator[Record]]

    def __iter__(self) -> Iterator[Record]:
        return self.start()


def prepare(splits: Splits, folder: Path) -> Corpus:
    """Learn the task's assets and encode its training data into `folder`, unless that is done."""
    task = splits.task
    if not folder.exists():
        with replacing_folder(folder) as draft:
            _build(splits, draft)
    task.assets = load_assets(folder / "assets")
    valid = [make_record(values, task.fields, *place) for values, *place in read_json(folder / "valid.json")]
    return Corpus(Examples.open(folder / "train"), valid)


def _build(splits: Splits, folder: Path) -> None:
    task = splits.task
    if splits.is_sample:
        say("data.train is not set: using the task's synthetic sample")
    train, valid = _train_and_valid(splits)
    test = splits.read_test(report=True) if splits.has("test") else []
    if test:
        say(f"test: {counted(len(test), 'example')}")
    say("preparing the training data")
    task.assets = task.learn(train)
    say_some(list(task.review([*valid, *test])))
    is_split_off = not splits.has("valid") and not task.stream_window
    checked = _only_encodable(task, valid) if is_split_off else []
    unchecked, valid = (test, checked) if checked else (valid + test, valid)
    _check_encodable(task, [record for record in unchecked if record.is_complete])
    save_assets(task.assets, folder / "assets")
    Examples.write(_encode_within_limit(task, train), folder / "train")
    write_json(folder / "valid.json", [astuple(record) for record in valid])


def _check_encodable(task: Task[Any], records: list[Record]) -> None:
    """What would stop validation or the test should stop the run before it trains."""
    for chunk in chunked(records, _CHUNK):
        examples = Examples.of(task.encode(chunk))
        if not task.stream_window:
            refuse_overlong(examples, chunk, task.recipe.max_input_length)


def _only_encodable(task: Task[Any], records: list[Record]) -> list[Record]:
    """The user did not choose what is split off, so a row that is merely too long or too rare stops nothing."""
    try:
        _check_encodable(task, records)
    except UserError as error:
        if len(records) > 1:
            return [kept for half in (records[::2], records[1::2]) for kept in _only_encodable(task, half)]
        say(f"left out of validation: {error}")
        return []
    return records


def _usable(splits: Splits, split: str) -> Iterable[Record]:
    """In a stream an empty line is part of the text."""
    return _Passes(lambda: (each for each in splits.read(split) if each.is_complete or splits.task.stream_window))


def _count(splits: Splits, split: str) -> int:
    """Read a whole split, so that its faults show before any work, and say what it holds."""
    complete, incomplete, first_incomplete = 0, 0, None
    for record in splits.read(split, report=True):
        if record.is_complete:
            complete += 1
        else:
            incomplete, first_incomplete = incomplete + 1, first_incomplete or record.where
    if not complete:
        raise splits.empty(split)
    if splits.task.stream_window:
        say(f"{split}: {counted(complete + incomplete, 'line')} of running text")
        return complete + incomplete
    note = f"; dropped {incomplete:,} with an empty field, the first at {first_incomplete}" if incomplete else ""
    say(f"{split}: {counted(complete, 'example')}{note}")
    return complete


def _train_and_valid(splits: Splits) -> tuple[Iterable[Record], list[Record]]:
    task, most = splits.task, splits.task.recipe.validation.max_examples
    size, everything = _count(splits, "train"), _usable(splits, "train")
    if splits.has("valid"):
        count = _count(splits, "valid")
        kept = min(most, count)
        chosen = range(kept) if task.stream_window else {at * count // kept for at in range(kept)}
        return everything, [record for at, record in enumerate(_usable(splits, "valid")) if at in chosen]

    held_out = min(most, max(1, int(size * _HELD_OUT_SHARE)))
    if task.stream_window:
        valid = list(islice(everything, size - held_out, None))
        train = _Passes(lambda: islice(everything, size - held_out))
    else:

        def rank(record: Record) -> bytes:
            """A hash of the first field, so that equal texts fall on one side of the split."""
            return hashlib.blake2b(repr(record[next(iter(task.fields))]).encode(), digest_size=8).digest()

        valid = heapq.nsmallest(held_out, everything, key=rank)
        border = rank(valid[-1])
        train = _Passes(lambda: (record for record in everything if rank(record) > border))
    if not any(record.is_complete for record in train):
        raise UserError(_TOO_FEW)
    repeats = size - len(valid) - sum(1 for _ in train)
    note = f"; {repeats:,} more with the same text stay out of training too" if repeats else ""
    say(f"valid: {counted(len(valid), 'example')}, split off the training data{note}")
    return train, valid


def _encode_within_limit(task: Task[Any], records: Iterable[Record]) -> Iterator[Examples]:
    limit, kept, dropped, first_dropped = task.max_length, 0, 0, None
    for chunk in chunked(records, _CHUNK):
        fitting = []
        for record, example in zip(chunk, task.encode(chunk), strict=True):
            if task.stream_window or example_size(example) <= limit:
                fitting.append(example)
            else:
                dropped, first_dropped = dropped + 1, first_dropped or record.where
        kept += len(fitting)
        if fitting:
            yield Examples.of(fitting)
    if not kept or (task.recipe.data.max_length is None and 3 * dropped > kept):
        raise UserError(
            f"{dropped:,} of {dropped + kept:,} training examples are longer than {limit:,} tokens. "
            "Set data.max_length to the length above which they may be left out."
        )
    if dropped:
        say(f"train: dropped {dropped:,} longer than data.max_length ({limit} tokens), the first at {first_dropped}")

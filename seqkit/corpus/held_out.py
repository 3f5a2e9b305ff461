"""Counting the splits, and choosing the records to validate on."""

import hashlib
import heapq
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from seqkit.console import counted, counting, say
from seqkit.corpus.splits import Splits
from seqkit.data.records import Record
from seqkit.errors import UserError
from seqkit.parallel import chunked
from seqkit.task import Task

_TOO_FEW = "data.train has too few different examples to split some off for validation. Set data.valid."


@dataclass(frozen=True)
class _Passes:
    """An iterable that can be read again and again."""

    start: Callable[[], Iterator[Record]]

    def __iter__(self) -> Iterator[Record]:
        return self.start()


class TrainingRecords(NamedTuple):
    train: Iterable[Record]
    size: int  # of `train`, or a little more
    split_off: list[Record]


class _Census:
    """One pass over a whole split, so that its faults show before any work. At its end it says what it saw."""

    def __init__(self, splits: Splits, split: str) -> None:
        self.splits, self.split, self.size = splits, split, 0

    def __iter__(self) -> Iterator[Record]:
        """The usable records. In a stream an empty line is part of the text."""
        is_stream, complete, incomplete, first_incomplete = self.splits.task.stream_window, 0, 0, None
        with counting(f"reading data.{self.split}") as advance:
            for chunk in chunked(self.splits.read(self.split, report=True), 1000):
                advance(len(chunk))
                for record in chunk:
                    if is_complete := record.is_complete:
                        complete += 1
                    else:
                        incomplete, first_incomplete = incomplete + 1, first_incomplete or record.where
                    if is_complete or is_stream:
                        yield record
        if not complete:
            raise self.splits.empty(self.split)
        self.size = complete + incomplete if is_stream else complete
        note = f"; dropped {incomplete:,} with an empty field, the first at {first_incomplete}" if incomplete else ""
        held = f"{counted(self.size, 'line')} of running text" if is_stream else counted(self.size, "example") + note
        say(f"{self.split}: {held}")

    def count(self) -> int:
        deque(self, 0)
        return self.size


def _usable(splits: Splits, split: str) -> Iterable[Record]:
    return _Passes(lambda: (each for each in splits.read(split) if each.is_complete or splits.task.stream_window))


def named_validation(splits: Splits) -> list[Record]:
    count = _Census(splits, "valid").count()
    kept = min(splits.task.recipe.validation.max_examples, count)
    chosen = range(kept) if splits.task.stream_window else {at * count // kept for at in range(kept)}
    return [record for at, record in enumerate(_usable(splits, "valid")) if at in chosen]


def training_records(splits: Splits) -> TrainingRecords:
    own = _without_validation(splits)
    if not splits.data.mix:
        return own
    group, size = splits.task.group, own.size + sum(1 for _ in splits.mixed_in(report=True))
    held_out = set(map(group, own.split_off))
    both = _Passes(lambda: chain(own.train, (each for each in splits.mixed_in() if group(each) not in held_out)))
    return TrainingRecords(both, size, own.split_off)


def _without_validation(splits: Splits) -> TrainingRecords:
    task, settings = splits.task, splits.task.recipe.validation
    census, everything = _Census(splits, "train"), _usable(splits, "train")
    if splits.has("valid"):
        return TrainingRecords(everything, census.count(), [])

    def wanted() -> int:
        return min(settings.max_examples, max(1, int(census.size * settings.share)))

    if task.stream_window:
        valid = list(deque(census, settings.max_examples))[-wanted() :]
        train = _Passes(lambda: islice(everything, census.size - len(valid)))
    else:
        group, rows, chosen = task.group, iter(census), set[str]()
        if task.defines("group"):
            chosen, rows = _choose_groups(Counter(map(group, rows)), wanted()), iter(everything)
        if chosen:
            valid = list(islice((record for record in rows if group(record) in chosen), settings.max_examples))
        else:
            group = partial(Task.group, task)
            candidates = heapq.nsmallest(settings.max_examples, rows, key=lambda record: _hash(group(record)))
            chosen = set(map(group, candidates[: wanted()]))
            valid = [record for record in candidates if group(record) in chosen]
        train = _Passes(lambda: (record for record in everything if group(record) not in chosen))
    if not any(record.is_complete for record in train):
        raise UserError(_TOO_FEW)
    say(f"valid: {counted(len(valid), 'example')}, split off the training data")
    return TrainingRecords(train, census.size - len(valid), valid)


def _hash(group: str) -> bytes:
    return hashlib.blake2b(group.encode(), digest_size=8).digest()


def _choose_groups(sizes: Counter[str], wanted: int) -> set[str]:
    """Enough of them, but none that would cost training over a quarter of its data."""
    chosen, most = set[str](), max(wanted, sizes.total() / 4)
    for group in sorted(sizes, key=_hash):
        if wanted > 0 and sizes[group] <= most:
            chosen.add(group)
            wanted -= sizes[group]
    if not chosen:
        say("the groups, such as speakers, are too large to hold one out, so validation shares them with training")
    return chosen

"""From records to examples: telling the records that fail from the rest, and encoding a corpus on all cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from seqkit.console import counted, counting, say, say_some
from seqkit.data.assets import load_assets
from seqkit.data.backbone import Backbone
from seqkit.data.examples import Example, Examples, refuse_overlong
from seqkit.data.records import Record
from seqkit.errors import Unusable, UserError
from seqkit.parallel import chunked, in_processes, usable_cpus
from seqkit.task import Task

T = TypeVar("T")
E = TypeVar("E", bound=Exception)

_RECORDS_FOR_PROCESSES = 300_000  # fewer would not repay their start
_NAMED = 10


def each_or_error(
    work: Callable[[Sequence[Record]], Sequence[T]], records: Sequence[Record], kind: type[E]
) -> list[T | E]:
    """`work` on all records at once. If it raises `kind`, halving finds the records at fault."""
    try:
        return list(work(records)) if records else []
    except kind as error:
        if len(records) == 1:
            return [error]
    halves = records[: len(records) // 2], records[len(records) // 2 :]
    return [result for half in halves for result in each_or_error(work, half, kind)]


def encode_to_run(task: Task[Any], records: Sequence[Record]) -> list[Example]:
    """For validation and test, which refuse an overlong input."""
    examples = task.encode(records)
    if not task.stream_window:
        refuse_overlong(Examples.of(examples), records, task.recipe.max_input_length)
    return examples


@dataclass
class _Encoded:
    """One chunk of the training data."""

    size: int
    examples: Examples | None = None
    overlong: list[str] = field(default_factory=list)  # where they stand
    unusable: list[str] = field(default_factory=list)  # why


def _encode_chunk(task: Task[Any], records: Sequence[Record]) -> _Encoded:
    encoded, kept = _Encoded(len(records)), []
    limit = float("inf") if task.stream_window else task.max_length
    for record, example in zip(records, each_or_error(task.encode, records, Unusable), strict=True):
        if isinstance(example, UserError):
            encoded.unusable.append(str(example))
        elif max(map(len, example.values())) > limit:  # type: ignore[arg-type]
            encoded.overlong.append(record.where)
        elif objection := task.objection(example):
            encoded.unusable.append(f"{record.where}: {objection}")
        else:
            kept.append(example)
    encoded.examples = Examples.of(kept) if kept else None
    return encoded


_assets_of_worker = lru_cache(1)(load_assets)


def _encode_in_worker(task_class: type[Task[Any]], recipe: Any, assets: Path, rows: list[tuple[Any, ...]]) -> _Encoded:
    task = task_class(recipe)
    task.assets = _assets_of_worker(assets)
    return _encode_chunk(task, [Record(*row) for row in rows])


def encode_training_data(task: Task[Any], records: Iterable[Record], size: int, assets: Path) -> Iterator[Examples]:
    """Chunks of examples. What is left out is counted and named."""
    chunks: Iterable[_Encoded]
    # Files and frozen models are read in threads, and arranged records are in this process's memory.
    is_plain = not (task.reads_files or task.defines("arrange") or Backbone in map(type, task.assets.values()))
    if is_plain and size >= _RECORDS_FOR_PROCESSES and usable_cpus() > 1:
        rows = chunked(((each.values, each.where, each.number, each.folder) for each in records), task.chunk_size)
        chunks = in_processes(partial(_encode_in_worker, type(task), task.recipe, assets), rows)
    else:
        chunks = (_encode_chunk(task, chunk) for chunk in chunked(records, task.chunk_size))

    seen, overlong, unusable = 0, _LeftOut(), _LeftOut()
    with counting("encoding the training data", size) as advance:
        for chunk in chunks:
            seen += chunk.size
            overlong.add(chunk.overlong)
            unusable.add(chunk.unusable)
            advance(chunk.size)
            if chunk.examples:
                yield chunk.examples
    if seen < size:
        say(f"train: {size - seen:,} more stay out of training, being of one group with those split off")
    _report(task, seen, overlong, unusable)


@dataclass
class _LeftOut:
    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, notes: list[str]) -> None:
        self.count, self.first = self.count + len(notes), (self.first + notes)[:_NAMED]


def _report(task: Task[Any], seen: int, overlong: _LeftOut, unusable: _LeftOut) -> None:
    kept, limit = seen - overlong.count - unusable.count, task.max_length
    if 3 * unusable.count > kept:
        raise UserError(
            f"{unusable.count:,} of {seen:,} training examples cannot be used. The first: {unusable.first[0]}"
        )
    if not kept or (task.recipe.data.max_length is None and 3 * overlong.count > kept):
        raise UserError(
            f"{overlong.count:,} of {seen:,} training examples are longer than {limit:,} tokens. "
            "Set data.max_length to the length above which they may be left out."
        )
    if overlong.count:
        first = overlong.first[0]
        say(f"train: dropped {overlong.count:,} longer than data.max_length ({limit} tokens), the first at {first}")
    if unusable.count:
        say(f"train: dropped {counted(unusable.count, 'example')} that cannot be used")
        say_some(unusable.first)

"""Reading what `seqkit predict` is given, a chunk at a time."""

import queue
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from seqkit.console import muted, say
from seqkit.corpus.splits import task_reader
from seqkit.data.lines import decode_lines
from seqkit.data.media import FileField
from seqkit.data.records import Record, make_record
from seqkit.data.sources import file_ending, is_table
from seqkit.errors import UserError
from seqkit.parallel import chunked
from seqkit.task import Task

_CHUNK = 4096
_PATIENCE_SECONDS = 0.02


@dataclass(frozen=True)
class Shard:
    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
        if not match or int(match[1]) >= int(match[2]):
            raise UserError(f"shard cannot be {text}. It is I/N, where I counts from 0 to N - 1, as in shard=0/4.")
        return cls(int(match[1]), int(match[2]))


def read_inputs(task: Task[Any], files: Sequence[Path], shard: Shard | None = None) -> Iterator[list[Record]]:
    """Records from text files, tables, files and folders of audio or images, or else standard input."""
    size = min(_CHUNK, task.chunk_size)
    if files or len(task.inputs) > 1:
        if not files and sys.stdin.isatty():
            raise UserError(f"The task reads {' and '.join(task.inputs)}, so it needs a table as FILE.")
        return chunked(_of_shard(lambda: _file_records(task, files or [Path("/dev/stdin")]), shard, files), size)
    if sys.stdin.isatty():
        say(f"Type the {task.inputs[0]} and press Enter. Ctrl-D ends.")
    # A reader of its own: Python aborts at exit if a thread still waits on sys.stdin's.
    stdin = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    lines = enumerate(decode_lines(stdin, "standard input", task.recipe.data.encoding), 1)
    records = _of_shard(
        lambda: (make_record({task.inputs[0]: line}, task.fields, f"standard input:{at}", at) for at, line in lines),
        shard,
        files,
    )
    return chunked(records, size) if stdin.seekable() and not stdin.isatty() else _as_they_come(records, size)


def _file_records(task: Task[Any], files: Sequence[Path]) -> Iterator[Record]:
    records = (
        record for file in files for record in _one_file_records(task, file, str(file) if len(files) > 1 else "")
    )
    return (replace(record, number=number) for number, record in enumerate(records, 1))


def _one_file_records(task: Task[Any], file: Path, label: str) -> Iterable[Record]:
    field = task.inputs[0]
    parser, is_list = task.fields[field], is_table(str(file)) or file_ending(file) in (".txt", ".lst")
    if not (isinstance(parser, FileField) and parser.endings) or (is_list and not file.is_dir()) or file.is_fifo():
        return replace(task_reader(task, str(file.absolute()), "test", task.inputs), report=say, label=label)
    paths = parser.find(file) if file.is_dir() else [file]
    if not paths:
        raise UserError(f"{file} holds no {field} files, whose names end in {', '.join(parser.endings)}.")
    return (Record({field: str(path)}, str(path)) for path in paths)


def _of_shard(read: Callable[[], Iterator[Record]], shard: Shard | None, files: Sequence[Path]) -> Iterator[Record]:
    """Shards are runs of records, so that their outputs joined in order are the whole output."""
    if shard is None:
        return read()
    if not files or not all(file.is_file() or file.is_dir() for file in files if file.exists()):
        raise UserError("shard needs its input as FILE, since it counts the lines first.")
    with muted():
        size = sum(1 for _ in read())
    return islice(read(), size * shard.index // shard.count, size * (shard.index + 1) // shard.count)


def _as_they_come(records: Iterator[Record], size: int) -> Iterator[list[Record]]:
    """Full chunks while records pour in, and short ones when the sender waits for an answer."""
    waiting: queue.Queue[Record | Exception | None] = queue.Queue(size)

    def pump() -> None:
        try:
            for record in records:
                waiting.put(record)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=pump, daemon=True).start()
    chunk: list[Record] = []
    while True:
        try:
            item = waiting.get(timeout=_PATIENCE_SECONDS if chunk else None)
        except queue.Empty:
            yield chunk
            chunk = []
            continue
        if not isinstance(item, Record):
            break
        chunk.append(item)
        if len(chunk) == size:
            yield chunk
            chunk = []
    yield chunk
    if item is not None:
        raise item

"""Reading what `seqkit predict` is given, a chunk at a time."""

import queue
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqkit.console import say
from seqkit.corpus import chunked, task_reader
from seqkit.data.lines import decode_lines
from seqkit.data.records import Record, make_record
from seqkit.errors import UserError
from seqkit.task import Task

_CHUNK = 4096
_PATIENCE_SECONDS = 0.02


def read_inputs(task: Task[Any], file: Path | None) -> Iterator[list[Record]]:
    """Records from a text file, a table, or standard input."""
    data = task.recipe.data
    if file is not None:
        return chunked(task_reader(task, str(file.absolute()), "test", task.inputs).reporting(say), _CHUNK)
    if len(task.inputs) > 1:
        raise UserError(f"The task reads {' and '.join(task.inputs)}, so it needs a table as FILE.")
    if sys.stdin.isatty():
        say(f"Type the {task.inputs[0]} and press Enter. Ctrl-D ends.")
    # A reader of its own: Python aborts at exit if a thread still waits on sys.stdin's.
    stdin = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    records = (
        make_record({task.inputs[0]: line}, task.fields, f"standard input:{number}", number)
        for number, line in enumerate(decode_lines(stdin, "standard input", data.encoding), 1)
    )
    return chunked(records, _CHUNK) if stdin.seekable() and not stdin.isatty() else _as_they_come(records)


def _as_they_come(records: Iterator[Record]) -> Iterator[list[Record]]:
    """Full chunks while records pour in, and short ones when the sender waits for an answer."""
    waiting: queue.Queue[Record | Exception | None] = queue.Queue(_CHUNK)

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
        if len(chunk) == _CHUNK:
            yield chunk
            chunk = []
    yield chunk
    if item is not None:
        raise item

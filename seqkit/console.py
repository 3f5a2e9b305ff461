"""Messages for the user. They go to standard error, which leaves standard output to results."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

__all__ = ["counted", "say", "say_some"]

T = TypeVar("T")

_BAR_SECONDS = 0.25

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
_is_muted: ContextVar[bool] = ContextVar("is_muted", default=False)
_is_counting: ContextVar[bool] = ContextVar("is_counting", default=False)


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def say(message: str) -> None:
    if listener := _listener.get():
        listener(message)
    _write(message)


def _write(message: str) -> None:
    if not _is_muted.get():
        print(message, file=sys.stderr, flush=True)


def say_some(messages: Sequence[str], most: int = 10) -> None:
    for message in messages[:most]:
        say(message)
    if len(messages) > most:
        say(f"... and {len(messages) - most:,} more like these")


@contextmanager
def recording() -> Iterator[list[str]]:
    """Also keep what is said in this block."""
    said: list[str] = []
    with holding(_listener, said.append):
        yield said


def muted(is_muted: bool = True) -> AbstractContextManager[None]:
    return holding(_is_muted, is_muted)


def _pause_since(started: float) -> float:
    """Seconds between lines: few at first, and more once a log would grow long."""
    return min(60, max(4, (time.monotonic() - started) / 30))


class ProgressDisplay:
    """A bar on a terminal, and a plain line now and then elsewhere. Short work shows nothing."""

    def __init__(self, total: int | None, enabled: bool = True) -> None:
        from rich.console import Console  # slow to import, and `--help` never needs it
        from rich.progress import BarColumn, Progress, TextColumn

        enabled, is_terminal = enabled and not _is_muted.get(), sys.stderr.isatty()
        columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
        self.bar = Progress(
            *columns, console=Console(stderr=True), transient=True, disable=not (enabled and is_terminal)
        )
        self.row = self.bar.add_task("", total=total)
        self.started = time.monotonic()
        self.due_at = self._next_time() if enabled else float("inf")

    def _next_time(self) -> float:
        return time.monotonic() + (_pause_since(self.started) if self.bar.disable else _BAR_SECONDS)

    def is_due(self) -> bool:
        return time.monotonic() >= self.due_at

    def show(self, done: int, text: str) -> None:
        self.due_at = self._next_time()
        if self.bar.disable:
            _write(text)
        else:
            self.bar.update(self.row, completed=done, description=text)
            self.bar.start()

    def close(self) -> None:
        if self.bar.live.is_started:
            self.bar.stop()


@contextmanager
def counting(work: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A function to tell how many more items are done. Work inside other counted work is not shown."""
    display, done = ProgressDisplay(total, enabled=not _is_counting.get()), 0

    def advance(more: int) -> None:
        nonlocal done
        done += more
        if display.is_due():
            display.show(done, f"{work}: {done:,}" + (f" of {total:,}" if total else ""))

    try:
        with holding(_is_counting, True):
            yield advance
    finally:
        display.close()


@contextmanager
def waiting(work: str) -> Iterator[None]:
    """Say now and then that work which cannot be counted is still going on."""
    started, has_ended = time.monotonic(), threading.Event()

    def remind() -> None:
        while not has_ended.wait(_pause_since(started)):
            _write(f"{work}: {time.monotonic() - started:.0f} s so far")

    threading.Thread(target=copy_context().run, args=(remind,), daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_value(value: object) -> str:
    """A score, a table's cell or a record's field."""
    if isinstance(value, list | tuple):
        parts = list(map(show_value, value))
        return (" | " if any(" " in part for part in parts) else " ").join(parts)
    return str(value) if not isinstance(value, float) else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def format_scores(scores: dict[str, float | str]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in scores.items() if not isinstance(value, str))

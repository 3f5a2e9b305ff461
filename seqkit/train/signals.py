"""Signals that ask a run to stop. They only set a flag: the run acts on it between two updates."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from seqkit.console import say
from seqkit.errors import Interrupted

_REQUEUE = getattr(signal, "SIGUSR1", None)  # what `#SBATCH --signal=USR1@120` sends before the time limit


class StopSignals:
    def __init__(self) -> None:
        self.received = 0

    def listen(self) -> None:
        """Call it again after Lightning has set its own handlers, which communicate and can hang."""
        for kind in _kinds():
            signal.signal(kind, self._note)

    @contextmanager
    def listening(self) -> Iterator[None]:
        before = {kind: signal.getsignal(kind) for kind in _kinds()}
        self.listen()
        try:
            yield
        finally:
            for kind, handler in before.items():
                signal.signal(kind, handler)

    def _note(self, kind: int, _: Any) -> None:
        # Launchers pass on what a scheduler has sent already, so only a second Ctrl-C means impatience.
        if kind == self.received == signal.SIGINT and "TORCHELASTIC_RUN_ID" not in os.environ:
            raise Interrupted("Stopped without saving. The same command goes on from the last checkpoint.", kind)
        self.received = kind


def _kinds() -> list[int]:
    if threading.current_thread() is not threading.main_thread():
        return []
    return [signal.SIGINT, signal.SIGTERM, *([_REQUEUE] if _REQUEUE and "SLURM_JOB_ID" in os.environ else [])]


@contextmanager
def requeueing(is_first: bool) -> Iterator[None]:
    """Before and after training there is nothing to save, but SLURM's warning must still lead to a requeue."""

    def stop(kind: int, _: Any) -> None:
        if is_first:  # the others end when it does
            requeue_if_asked(kind)
            raise Interrupted("Stopped outside training. The same command goes on.", kind)

    before = {kind: signal.signal(kind, stop) for kind in _kinds() if kind == _REQUEUE}
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def requeue_if_asked(kind: int) -> None:
    if kind != _REQUEUE:
        return
    try:
        subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        say(f"could not requeue the job: {error}")

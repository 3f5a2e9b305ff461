"""The command line."""

import atexit
import gc
import sys
import warnings

from seqkit.cli.commands import app
from seqkit.console import say
from seqkit.errors import Interrupted, RankLost, UserError
from seqkit.job import is_first_process


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    # Importing torch makes many objects that live for ever, and searching them for cycles is slow.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.filterwarnings("ignore", "Corrupt EXIF", module="PIL")  # the picture is read all the same
    try:
        app(prog_name="seqkit")
    except UserError as error:
        say(f"error: {error}")
        sys.exit(1 if isinstance(error, RankLost) else 2)
    except Interrupted as stop:
        if is_first_process():
            say(str(stop))
        sys.exit(stop.exit_status)

"""The command line."""

import sys

from seqkit.cli.commands import app
from seqkit.console import say
from seqkit.errors import Interrupted, UserError


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="seqkit")
    except UserError as error:
        say(f"error: {error}")
        sys.exit(2)
    except Interrupted as stop:
        say(str(stop))
        sys.exit(stop.exit_status)

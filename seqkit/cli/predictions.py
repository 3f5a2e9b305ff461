"""What `seqkit predict` writes."""

import os
import sys
from collections.abc import Iterable

from seqkit.console import counted, say
from seqkit.data.records import Record
from seqkit.errors import UserError
from seqkit.files import json_line
from seqkit.infer.predictor import Predictor, report_warnings


class _Echo:
    """Shows a text as it grows."""

    def __init__(self) -> None:
        self.shown = ""

    def __call__(self, text: str) -> None:
        print(text[len(os.path.commonprefix([self.shown, text])) :], end="", flush=True)
        self.shown = text


def write_predictions(predictor: Predictor, chunks: Iterable[list[Record]], as_json: bool) -> None:
    is_watched, hides_alternatives = sys.stdout.isatty() and not as_json, False
    header, failures = "", 0
    for records in chunks:
        # One text can be shown while it is written; several are written side by side.
        echo = predictor.task.echo = _Echo() if is_watched and len(records) == 1 else None
        predictions, lines = predictor.try_records(records), list[str]()
        for record, one in zip(records, predictions, strict=True):
            if one.header not in ("", header) and not as_json:
                is_later_shard = not (header or failures or lines) and record.number > 1
                lines += [] if is_later_shard else [one.header]
                header = one.header
            lines.append(json_line(one.as_json()) if as_json else one.line)
        (echo or _Echo())("".join(f"{line}\n" for line in lines))
        report_warnings(records, predictions)
        hides_alternatives |= not as_json and any(one.alternatives for one in predictions)
        failures += sum(one.error is not None for one in predictions)
    if hides_alternatives:
        say("only the best of each n-best list was written; --json writes them all")
    if failures:
        raise UserError(f"{counted(failures, 'input')} could not be used, and got a blank answer.")

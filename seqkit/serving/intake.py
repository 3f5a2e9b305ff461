"""From what a client sent to records. No value of theirs is ever taken as a path."""

import base64
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from seqkit.console import muted, show_value
from seqkit.data import FileField, Record
from seqkit.data.records import make_record
from seqkit.errors import UserError
from seqkit.infer.stream import read_inputs
from seqkit.serving.settings import ServeSettings
from seqkit.task import Task

TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".txt")
_UPLOAD = '{"base64": "...", "name": "a.wav"}'


class Intake:
    """One request's inputs. Its uploads lie in a folder of its own until it is answered."""

    def __init__(self, task: Task[Any], settings: ServeSettings) -> None:
        self.task, self.settings, self.uploads = task, settings, 0
        self.scratch: tempfile.TemporaryDirectory[str] | None = None
        self.named = [field for field in task.inputs if isinstance(task.fields[field], FileField)]

    def close(self) -> None:
        if self.scratch:
            self.scratch.cleanup()

    @property
    def folder(self) -> Path:
        self.scratch = self.scratch or tempfile.TemporaryDirectory(prefix="seqkit-")
        return Path(self.scratch.name)

    def without_paths(self, message: str) -> str:
        return message.replace(f"{self.folder}/", "") if self.scratch else message

    def from_json(self, inputs: Sequence[Any]) -> list[Record]:
        return self._within_limits(self._record(item, number) for number, item in enumerate(inputs, 1))

    def from_files(self, files: Sequence[tuple[str, bytes]]) -> list[Record]:
        """A clip or picture each; or, for a task that reads none, tables of inputs."""
        if self.named:
            if len(self.task.inputs) > 1:
                raise UserError(f"Each input has {' and '.join(self.task.inputs)}, so send JSON to /predict.")
            uploads = ({self.named[0]: self._store(*file)} for file in files)
            return self._within_limits(self._parse(values, number) for number, values in enumerate(uploads, 1))
        for name in (name for name, _ in files if not name.lower().endswith(TABLE_ENDINGS)):
            raise UserError(f"{name}: an uploaded table's name must end in {', '.join(TABLE_ENDINGS)}.")
        with muted():
            tables = (read_inputs(self.task, [self.folder / self._store(*file)]) for file in files)
            return self._within_limits(chain.from_iterable(chain.from_iterable(tables)))

    def _record(self, item: Any, number: int) -> Record:
        fields = self.task.inputs
        is_by_field = isinstance(item, dict) and (len(fields) > 1 or not self.named or fields[0] in item)
        values = item if is_by_field else {fields[0]: item}
        if values.keys() != set(fields):
            raise UserError(f"input {number} should be an object with exactly {', '.join(fields)}.")
        return self._parse(values | {field: self._uploaded(values[field], number) for field in self.named}, number)

    def _parse(self, values: dict[str, Any], number: int) -> Record:
        return make_record(values, self.task.fields, f"input {number}", number, str(self.folder) if self.named else "")

    def _uploaded(self, value: Any, number: int, depth: int = 0) -> Any:
        """Each upload becomes its file's name. Numbers stay, for a field that may hold vectors."""
        if isinstance(value, list) and depth < 2:
            return [self._uploaded(each, number, depth + 1) for each in value]
        if depth and isinstance(value, int | float):
            return value
        if not (isinstance(value, dict) and isinstance(value.get("base64"), str) and depth < 2):
            raise UserError(
                f"input {number}: a file comes as {_UPLOAD}, or in a form to /upload; never as a path or URL."
            )
        try:
            return self._store(str(value.get("name", "upload")), base64.b64decode(value["base64"], validate=True))
        except ValueError:
            raise UserError(f"input {number}: its base64 is broken.") from None

    def _store(self, name: str, content: bytes) -> str:
        self.uploads += 1
        if self.uploads > self.settings.max_inputs:
            raise UserError(f"The request has more than {self.settings.max_inputs} files, the limit max_inputs.")
        own_name = f"{self.uploads}-{re.sub(r'[^A-Za-z0-9._-]', '_', name)[-80:]}"
        (self.folder / own_name).write_bytes(content)
        return own_name

    def _within_limits(self, records: Iterable[Record]) -> list[Record]:
        kept, amounts = [], Counter[str]()
        for record in records:
            kept.append(record)
            for unit, amount in [("inputs", 1), *self._amounts(record)]:
                amounts[unit] += amount
                if amounts[unit] > (limit := getattr(self.settings, f"max_{unit}")):
                    raise UserError(f"{record.where} takes the request past the limit max_{unit}, {limit:,.0f}.")
        return kept

    def _amounts(self, record: Record) -> Iterator[tuple[str, Any]]:
        for field in self.task.inputs:
            parser, value = self.task.fields[field], record[field]
            if isinstance(parser, FileField):
                yield from chain.from_iterable(parser.measure(file).items() for file in parser.files(record, field))
            elif isinstance(value, str | list):
                length, limit = len(show_value(value)), self.settings.max_characters
                if length > limit:
                    raise UserError(f"{record.where}: {field} is past {limit:,} characters, the limit max_characters.")
                yield "total_characters", length

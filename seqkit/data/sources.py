"""From what a recipe names as a split to records."""

import hashlib
import mimetypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, zip_longest
from pathlib import Path
from typing import Any

from seqkit.data.columns import Columns, Table
from seqkit.data.delimited import read_delimited, read_rows, read_table
from seqkit.data.lines import read_lines, read_text
from seqkit.data.media import FileField, locate_media, media_digest
from seqkit.data.objects import Placed, hub_rows, json_rows, object_table, parquet_rows, parse_json, pick_fields
from seqkit.data.records import Fields, Record, make_record
from seqkit.errors import UserError, did_you_mean
from seqkit.files import file_digest
from seqkit.recipe import DataSettings, Source

_JSON_LINES = (".jsonl", ".ndjson", ".json")
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz")
_WRITE_A_TABLE = "If each example is a file, write a table with a row for each: its text or path, and its answer."


@dataclass(frozen=True)
class DataFile:
    """One file of a split, as a task's own reader gets it."""

    path: Path
    split: str
    wanted: Sequence[str]  # the fields to read
    settings: DataSettings
    report: Callable[[str], None]  # to say how the file was read
    label: str = ""  # its name, if `predict` was given several files

    @property
    def ending(self) -> str:
        return file_ending(self.path)

    def lines(self) -> Iterator[str]:
        return read_lines(self.path, self.settings.encoding)

    def text(self) -> str:
        """The whole file, for a format such as JSON, whose one line may be past the limit for lines."""
        return read_text(self.path, self.settings.encoding)

    def json(self) -> Any:
        """The whole file as one JSON value, in which numbers are strings."""
        return parse_json(self.text(), self.path)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each line's number and cells, in a CSV or between tabs."""
        return read_rows(self.lines(), str(self.path), self.ending == ".csv", self.settings)

    def table(self) -> Table:
        """All columns, for a task that chooses among them itself."""
        if self.ending == ".parquet":
            return object_table(parquet_rows(self.path))
        if self.ending in _JSON_LINES:
            return object_table(json_rows(self.path, self.settings.encoding))
        _refuse_binary(self.path)
        return read_table(self.lines(), str(self.path), self.settings)


def file_ending(path: str | Path) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _refuse_binary(path: Path) -> None:
    if (mimetypes.guess_type(path.name)[0] or "").startswith(("audio/", "image/")):
        raise UserError(f"{path} is no table. {_WRITE_A_TABLE}")
    if (ending := file_ending(path)) in _NOT_TEXT:
        raise UserError(f"{path}: {ending} files cannot be read. Use text, CSV, TSV, JSON Lines, .gz or Parquet.")


def is_table(source: str) -> bool:
    return source.startswith("hf://") or file_ending(source) in (*_JSON_LINES, ".csv", ".tsv", ".parquet")


@dataclass(frozen=True)
class Reader:
    """A split's records, read anew at each pass. An empty row is a record of empty values."""

    source: Source
    split: str
    settings: DataSettings
    fields: Fields
    wanted: Sequence[str]
    own_reader: Callable[[DataFile], Iterable[Placed] | None] = lambda file: None
    report: Callable[[str], None] = lambda how_it_was_read: None
    label: str = ""

    def __iter__(self) -> Iterator[Record]:
        numbers, named = count(1), [field for field in self.wanted if isinstance(self.fields[field], FileField)]
        for folder, rows in self._files():
            records = (make_record(values, self.fields, where, next(numbers), folder) for where, values in rows)
            yield from locate_media(records, named[0], self.settings.media, self.report) if named else records

    def reporting(self, report: Callable[[str], None]) -> "Reader":
        return replace(self, report=report)

    def fingerprint(self) -> str:
        """Changes when the content does, wherever the files lie."""
        digest = hashlib.sha256()
        for pattern in [self.source] if isinstance(self.source, str) else self._aligned_patterns(self.source):
            if pattern.startswith("hf://"):
                digest.update(pattern.encode())
                continue
            for path in find_files(pattern):
                digest.update(file_digest(path).encode())
        for field in self.wanted:
            if isinstance(parser := self.fields[field], FileField):
                digest.update(media_digest(part for record in self for part in parser.files(record, field)).encode())
        return digest.hexdigest()

    def _files(self) -> Iterator[tuple[str, Iterable[Placed]]]:
        """Each file's folder and rows."""
        columns = Columns(self.settings, list(self.fields), self.wanted)
        if isinstance(self.source, dict):
            groups = [find_files(pattern) for pattern in self._aligned_patterns(self.source)]
            if len(set(map(len, groups))) > 1:
                counts = " and ".join(
                    f"{len(group)} for {field}" for field, group in zip(self.wanted, groups, strict=True)
                )
                raise UserError(f"data.{self.split} matches unequal numbers of files: {counts}.")
            for paths in zip(*groups, strict=True):
                yield str(paths[0].parent), self._aligned_rows(paths)
        elif self.source.startswith("hf://"):
            yield "", pick_fields(hub_rows(self.source, self.split), self.source, columns, self.report)
        else:
            for path in find_files(self.source):
                yield str(path.parent), self._file_rows(path, columns)

    def _file_rows(self, path: Path, columns: Columns) -> Iterable[Placed]:
        ending, name = file_ending(path), str(path)
        if (
            own := self.own_reader(DataFile(path, self.split, self.wanted, self.settings, self.report, self.label))
        ) is not None:
            return own
        _refuse_binary(path)
        if ending == ".parquet":
            return pick_fields(parquet_rows(path), name, columns, self.report)
        if ending in _JSON_LINES:
            return pick_fields(json_rows(path, self.settings.encoding), name, columns, self.report)
        if ending in (".csv", ".tsv") or len(self.wanted) > 1:
            return read_delimited(
                read_lines(path, self.settings.encoding), name, ending == ".csv", columns, self.report
            )
        return self._aligned_rows([path])

    def _aligned_patterns(self, by_field: dict[str, str]) -> list[str]:
        for field in self.wanted:
            if field not in by_field:
                raise UserError(f"data.{self.split} has no file for {field}. Set data.{self.split}.{field}.")
        return [by_field[field] for field in self.wanted]

    def _aligned_rows(self, paths: Sequence[Path]) -> Iterator[Placed]:
        self.report(
            "; ".join(f"{path}: a {field} on each line" for field, path in zip(self.wanted, paths, strict=True))
        )
        files = [read_lines(path, self.settings.encoding) for path in paths]
        name = str(paths[0])
        for number, lines in enumerate(zip_longest(*files), 1):
            if None not in lines:
                yield f"{name}:{number}", dict(zip(self.wanted, lines, strict=True))
            elif any(line and line.strip() for line in lines):  # spare empty lines at the end do no harm
                counts = (
                    f"{path} has {sum(1 for _ in read_lines(path, self.settings.encoding)):,} lines" for path in paths
                )
                raise UserError(f"Line-aligned files must be equally long, but {' and '.join(counts)}.")


def find_files(pattern: str) -> list[Path]:
    """One file, or those that a glob matches, by name."""
    path = Path(pattern)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file in it, or a glob such as {path / '*.tsv'}. {_WRITE_A_TABLE}")
    if path.exists():
        return [path]
    folder = next(parent for parent in path.parents if parent.is_dir())
    if matches := sorted(match for match in folder.glob(str(path.relative_to(folder))) if match.is_file()):
        return matches
    neighbours = sorted(entry.name for entry in folder.iterdir()) if folder == path.parent else []
    hint = did_you_mean(path.name, neighbours) if neighbours else ""
    remedy = hint if hint.endswith("?") else "Check the path, or set data.dir to the folder that holds the data."
    raise UserError(f"There is no file {path}. {remedy}")

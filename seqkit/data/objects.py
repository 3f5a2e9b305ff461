"""Tables whose rows are objects: JSON, JSON Lines, Parquet and sets on the Hugging Face hub."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from seqkit.data.columns import Columns, Table
from seqkit.data.lines import read_lines, read_text
from seqkit.data.media import EmbeddedFile, with_paths
from seqkit.errors import UserError
from seqkit.extras import import_extra
from seqkit.settings import flatten

Placed = tuple[str, dict[str, Any]]  # where a row stands, and its values

_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
_HUB_SPLITS = {"valid": "validation"}


def pick_fields(rows: Iterable[Placed], name: str, columns: Columns, report: Callable[[str], None]) -> Iterator[Placed]:
    """Each row's values by field. Nested keys have dotted names.

    The first row decides which keys are read. In a later row that lacks one, the field is empty.
    """
    keys: dict[str, str] = {}
    for where, row in rows:
        flat = flatten({name: _embedded(value) or value for name, value in row.items()})
        if flat and not keys:
            keys = {field: list(flat)[at] for field, at in columns.find(list(flat), where).items()}
            report(f"{name}: " + ", ".join(f"{field} from {key}" for field, key in keys.items()))
        values = {field: flat.get(keys[field]) if flat else None for field in columns.wanted}
        yield where, with_paths(values, columns.settings)


def _embedded(value: Any) -> EmbeddedFile | str | None:
    """Hub sets and Parquet files hold audio and images as {bytes, path}."""
    if not (isinstance(value, dict) and value.keys() == {"bytes", "path"}):
        return None
    return EmbeddedFile(value["bytes"], Path(value["path"] or "").suffix) if value["bytes"] else value["path"]


def object_table(rows: Iterable[Placed]) -> Table:
    flat = [(where, flatten(row)) for where, row in rows if row]
    names = list(dict.fromkeys(name for _, row in flat for name in row))
    return Table(names, [(at, ["" if row.get(name) is None else str(row[name]) for name in names]) for at, row in flat])


def json_rows(path: Path, encoding: str) -> Iterator[Placed]:
    """JSON Lines, or a .json file that is one list of objects."""
    if ".json" in map(str.lower, path.suffixes) and read_text(path, encoding, 100).lstrip().startswith("["):
        rows = _numbered(parse_json(read_text(path, encoding), path), str(path))
    else:
        lines = enumerate(read_lines(path, encoding), 1)
        rows = ((f"{path}:{at}", parse_json(line, path, at) if line.strip() else {}) for at, line in lines)
    for where, row in rows:
        if not isinstance(row, dict):
            raise UserError(f"{where}: each row must be an object, with a key for each field.")
        yield where, row


def parse_json(text: str, path: Path, line: int | None = None) -> Any:
    """Of a file, or of one of its lines. Numbers stay as they were written: 1.10 is not 1.1."""
    rule = "each line of JSON Lines must be one whole object" if line else "this is not JSON"
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}:{line or error.lineno}: {rule} ({error.msg}).") from None
    except RecursionError:
        raise UserError(f"{path}:{line or 1}: {rule} (it is nested too deeply).") from None


def parquet_rows(path: Path) -> Iterator[Placed]:
    datasets = _import_datasets()
    try:
        yield from _numbered(datasets.IterableDataset.from_parquet(str(path)).decode(False), str(path))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from error


def hub_rows(address: str, split: str) -> Iterator[Placed]:
    """hf://owner/name, then optionally /configuration and :split."""
    return _numbered(_load_hub_set(address, split), address)


@cache
def _load_hub_set(address: str, split: str) -> Any:
    path, _, named_split = address.removeprefix("hf://").partition(":")
    parts = path.split("/")
    if len(parts) not in (2, 3):
        raise UserError(f"{address} should be hf://owner/name, then optionally /configuration and :split.")
    datasets = _import_datasets()
    try:
        rows = datasets.load_dataset(
            "/".join(parts[:2]), *parts[2:], split=named_split or _HUB_SPLITS.get(split, split)
        )
        return rows.to_iterable_dataset().decode(False)  # audio and images stay the bytes of their files
    except Exception as error:  # the hub's clients raise many kinds
        raise UserError(f"Cannot load {address}: {error}") from error


def _numbered(rows: Iterable[dict[str, Any]], name: str) -> Iterator[Placed]:
    return ((f"{name}, row {number}", row) for number, row in enumerate(rows, 1))


def _import_datasets() -> Any:
    return import_extra("datasets", "datasets", "Parquet files and hub sets")

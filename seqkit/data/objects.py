"""Tables whose rows are objects: JSON Lines, Parquet and sets on the Hugging Face hub."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from seqkit.data.columns import Columns, Table
from seqkit.data.media import EmbeddedFile, with_paths
from seqkit.errors import UserError
from seqkit.extras import import_extra
from seqkit.settings import flatten

Placed = tuple[str, dict[str, Any]]  # where a row stands, and its values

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


def json_rows(lines: Iterable[str], name: str) -> Iterator[Placed]:
    # Numbers stay as they were written: 1.10 is not 1.1.
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
    for number, line in enumerate(lines, 1):
        try:
            row = decode(line) if line.strip() else {}
        except (ValueError, RecursionError) as error:
            row = error
        if not isinstance(row, dict):
            cause = f" ({row.msg})" if isinstance(row, json.JSONDecodeError) else ""
            raise UserError(f"{name}:{number}: each line of JSON Lines must be one whole object{cause}.")
        yield f"{name}:{number}", row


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

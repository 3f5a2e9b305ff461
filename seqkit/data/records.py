"""A record: one row of the user's data, and where it came from."""

import ast
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from seqkit.errors import UserError

# A parser for each field. It returns "" or [] for a missing value, raises ValueError on a bad one,
# and leaves its own results as they are.
Fields = Mapping[str, Callable[[Any], Any]]

_SPELT_LIST = re.compile(r"""\[(["'].*["']|\d+(, ?\d+)*|)\]""")


@dataclass(slots=True)  # not frozen, which would make each of millions slower to build
class Record:
    values: dict[str, Any]
    where: str  # file and line, for messages
    number: int = 0  # its place in the input, which seeds whatever is random about it
    folder: str = ""  # at which its relative paths start

    def __getitem__(self, field: str) -> Any:
        return self.values[field]

    @property
    def is_blank(self) -> bool:
        return not any(self.values.values())

    @property
    def is_complete(self) -> bool:
        return "" not in self.values.values() and [] not in self.values.values()


def make_record(raw: Mapping[str, Any], fields: Fields, where: str, number: int, folder: str = "") -> Record:
    values = {}
    for field, value in raw.items():
        try:
            values[field] = fields[field](value)
        except ValueError as error:
            raise UserError(f"{where}: {field} {error}.") from None
    return Record(values, where, number, folder)


def text(value: Any) -> str:
    """The parser of a text field."""
    return verbatim(value).strip()


def verbatim(value: Any) -> str:
    """The parser of a text field in which spaces at the ends matter."""
    if type(value) is not str:
        if not isinstance(value, str | int | float | None):
            raise ValueError(f"should be text, not a {type(value).__name__}. Join it into one string")
        value = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError("holds half of a surrogate pair, which is no character") from None
    return "" if value.isspace() else value


def words(value: Any) -> list[str]:
    """The parser of a list of words, or of text with spaces between them."""
    return items(value, None)


def items(value: Any, separator: str | None) -> list[str]:
    """A list; a cell that spells one as JSON or Python does; or a cell with `separator` between the items."""
    for parse in (json.loads, ast.literal_eval):
        if isinstance(value, str) and _SPELT_LIST.fullmatch(value.strip()):
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                value = parse(value.strip())
    return [text(item) for item in (value if isinstance(value, list | tuple) else text(value).split(separator))]

"""A record: one row of the user's data, and where it came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from seqkit.errors import UserError

Fields = Mapping[str, Callable[[Any], Any]]  # a parser for each; it raises ValueError on a bad value


@dataclass(frozen=True, slots=True)
class Record:
    values: dict[str, Any]
    where: str  # file and line, for messages
    number: int = 0  # its place in the input, which seeds whatever is random about it

    def __getitem__(self, field: str) -> Any:
        return self.values[field]

    def empty_fields(self) -> list[str]:
        return [field for field, value in self.values.items() if value in ("", [])]


def make_record(raw: Mapping[str, Any], fields: Fields, where: str, number: int) -> Record:
    values = {}
    for field, value in raw.items():
        try:
            values[field] = fields[field](value)
        except ValueError as error:
            raise UserError(f"{where}: {field} {error}.") from None
    return Record(values, where, number)


def text(value: Any) -> str:
    """The parser of a text field."""
    if not isinstance(value, str | int | float | None):
        raise ValueError(f"should be text, not a {type(value).__name__}")
    string = "" if value is None else str(value).strip()
    try:
        string.encode()
    except UnicodeEncodeError:
        raise ValueError("holds half of a surrogate pair, which is no character") from None
    return string

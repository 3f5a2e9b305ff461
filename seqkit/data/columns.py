"""Which column of a table holds which field."""

import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from seqkit.errors import UserError
from seqkit.recipe import DataSettings

_ROW_NUMBERS = ("", "id", "idx", "index")


class Table(NamedTuple):
    names: list[str]  # without a header, the positions
    rows: list[tuple[str, list[str]]]  # where each stands, and its cells; empty rows are left out
    separator: str | None = None


def fold(name: object) -> str:
    """Column names match whatever their letter case and spacing."""
    return "_".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


@dataclass(frozen=True)
class Columns:
    settings: DataSettings
    fields: Sequence[str]  # all of the task's, in order
    wanted: Sequence[str]  # those to read

    def column(self, field: str) -> int | str:
        column = self.settings.columns.get(field, field)
        if isinstance(column, list):
            raise UserError(f"data.columns.{field} takes one column, not a list.")
        return column

    def expected_names(self) -> set[str]:
        return {fold(column) for column in map(self.column, self.fields) if isinstance(column, str)}

    def by_position(self) -> bool:
        return all(isinstance(self.column(field), int) for field in self.wanted)

    def find(self, names: Sequence[str], where: str) -> dict[str, int]:
        """Each wanted field's position among these names."""
        positions = {}
        for field in self.wanted:
            column = self.column(field)
            matches = matching_columns(column, names) or self._by_elimination(field, names)
            if len(matches) != 1:
                problem = f"has {len(matches)} columns named" if matches else "has no column"
                raise UserError(f"{where} {problem} {column}; its columns are {', '.join(names)}. {self.remedy(names)}")
            positions[field] = matches[0]
        if len(set(positions.values())) < len(positions):
            raise UserError(f"{where}: two fields would be read from one column. {self.remedy(names)}")
        return positions

    def _by_elimination(self, field: str, names: Sequence[str]) -> list[int]:
        """With `label` and `review` as the only columns, the text can only be `review`."""
        claimed = {at for other in self.fields if other != field for at in matching_columns(self.column(other), names)}
        spare = [at for at, name in enumerate(names) if at not in claimed and fold(name) not in _ROW_NUMBERS]
        # Only the first field: a file that lacks its answers must not be scored against another column.
        is_open = field == self.fields[0] and field not in self.settings.columns
        is_certain = is_open and len(claimed) == len(self.fields) - 1 > 0 and len(spare) == 1
        return spare if is_certain else []

    def remedy(self, names: Sequence[str]) -> str:
        """It pairs fields with columns only where nothing is left to choose."""
        found = {field: matching_columns(self.column(field), names) for field in self.wanted}
        missing = [field for field in self.wanted if len(found[field]) != 1] or self.wanted
        taken = {at for field in self.wanted if field not in missing for at in found[field]}
        spare = [name for at, name in enumerate(names) if at not in taken and fold(name) not in _ROW_NUMBERS]
        chosen = spare if len(spare) == len(missing) else ["COLUMN"] * len(missing)
        example = (shlex.quote(f"data.columns.{field}={name}") for field, name in zip(missing, chosen, strict=True))
        return f"Say which column holds {' and '.join(missing)}, as in {' '.join(example)}"


def matching_columns(column: int | str, names: Sequence[str]) -> list[int]:
    """Exact matches; else those in another case; else nested ones, as `de` finds `translation.de`."""
    if isinstance(column, int):
        return [column - 1][: column <= len(names)]
    for spell in (str, fold, lambda name: fold(name).rpartition(".")[2]):
        if found := [position for position, name in enumerate(names) if spell(name) == spell(column)]:
            return found
    return []

"""Which column of a table holds which field."""

from collections.abc import Sequence
from dataclasses import dataclass

from seqkit.errors import UserError
from seqkit.recipe import DataSettings


def fold(name: object) -> str:
    """Column names match whatever their letter case and spacing."""
    return "_".join(str(name).casefold().split())


@dataclass(frozen=True)
class Columns:
    settings: DataSettings
    fields: Sequence[str]  # all of the task's, in order
    wanted: Sequence[str]  # those to read

    def column(self, field: str) -> int | str:
        return self.settings.columns.get(field, field)

    def expected_names(self) -> set[str]:
        return {fold(column) for column in map(self.column, self.fields) if isinstance(column, str)}

    def by_position(self) -> bool:
        return all(isinstance(self.column(field), int) for field in self.wanted)

    def find(self, names: Sequence[str], where: str) -> dict[str, int]:
        """Each wanted field's position among these names."""
        positions = {}
        for field in self.wanted:
            column = self.column(field)
            matches = [column - 1][: column <= len(names)] if isinstance(column, int) else _matches(column, names)
            if len(matches) != 1:
                problem = f"has {len(matches)} columns named" if matches else "has no column"
                raise UserError(f"{where} {problem} {column}; its columns are {', '.join(names)}. {self.remedy(names)}")
            positions[field] = matches[0]
        if len(set(positions.values())) < len(positions):
            raise UserError(f"{where}: two fields would be read from one column. {self.remedy(names)}")
        return positions

    def remedy(self, names: Sequence[object]) -> str:
        example = " ".join(f"data.columns.{field}={name}" for field, name in zip(self.fields, names, strict=False))
        return f"Say which column holds each of {', '.join(self.fields)}, as in {example}"


def _matches(column: str, names: Sequence[str]) -> list[int]:
    """Exact matches; else those in another case; else nested ones, as `de` finds `translation.de`."""
    for spell in (str, fold, lambda name: fold(name).rpartition(".")[2]):
        if found := [position for position, name in enumerate(names) if spell(name) == spell(column)]:
            return found
    return []

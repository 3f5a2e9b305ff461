"""From a table as a vendor exports it to series."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import dropwhile

import numpy as np

from seqkit import UserError
from seqkit.data import DataFile, Placed, Table, fold, matching_columns
from seqkit_forecasting.dates import BadCell, is_date, parse_dates
from seqkit_forecasting.numbers import MISSING, is_number, parse_numbers
from seqkit_forecasting.series import Dates, Variables
from seqkit_forecasting.settings import ForecastingRecipe

_TIME_NAMES = "date datetime timestamp trade_date time ds day month quarter year period".split()
_CLOCK_NAMES = "time hour uhrzeit zeit heure hora ora godzina 时间".split()
_SERIES_NAMES = "series ticker symbol ts_code unique_id item_id series_id".split()
_CLOSE_NAMES = (
    "close close/last closing_price close_price adj_close zamkniecie zamknięcie schluss schlusskurs 收盘 收盘价".split()
)
_COMPACT = re.compile(r"(19|20)\d{6}$")
_ROW_NUMBERS = ("", "id", "idx", "index", "unnamed:_0")


def read_series(file: DataFile, recipe: ForecastingRecipe, trained: Sequence[str] | None) -> Iterator[Placed]:
    """A row for each series. `trained` names the variables of the model, once there is one."""
    table = file.table()
    # Some exports have further header rows, such as one of tickers or units.
    table = table._replace(rows=list(dropwhile(lambda row: not any(map(_is_data, row[1])), table.rows)))
    if not table.rows:
        raise UserError(f"{file.path} has no rows with a date and a number.")
    columns = _Columns(file, table)
    time, series = columns.time(), columns.series()
    values = columns.values(trained, {*time, *series})
    with _naming_the_row(table):
        times = parse_dates([" ".join(cells[at] for at in time) for _, cells in table.rows], recipe.day_first)
        numbers = parse_numbers(
            [[cells[at] for at in values] for _, cells in table.rows], recipe.decimal, table.separator, file.report
        )

    rows_of: dict[str, list[int]] = {}
    for row, (_, cells) in enumerate(table.rows):
        rows_of.setdefault(" ".join(cells[at] for at in series), []).append(row)
    names, chosen = [table.names[at] for at in values], {"time": time, "values": values, "series": series}
    layout = (f"{field} from {', '.join(table.names[at] for at in each)}" for field, each in chosen.items() if each)
    file.report(f"{file.path}: {'; '.join(layout)}")
    for name, rows in rows_of.items():
        yield (
            str(file.path),
            {"time": Dates(times[rows]), "values": Variables(numbers[np.array(rows)], names, name or file.label)},
        )


def _is_data(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


@contextmanager
def _naming_the_row(table: Table) -> Iterator[None]:
    try:
        yield
    except BadCell as error:
        raise UserError(f"{table.rows[error.at][0]}: {error}.") from None


class _Columns:
    """Each method gives positions: those that data.columns names, or else the evident ones."""

    def __init__(self, file: DataFile, table: Table) -> None:
        self.file, self.names, self.rows = file, table.names, [cells for _, cells in table.rows]

    def time(self) -> list[int]:
        if given := self._given("time"):
            return given
        first = self.rows[0]
        # A number stands for a date only under a fitting name, or as YYYYMMDD.
        dated = [at for at, cell in enumerate(first) if is_date(cell) and (not is_number(cell) or _COMPACT.match(cell))]
        named = [at for at in self._usual(_TIME_NAMES) if is_date(first[at])]
        if not dated and len(parts := self._usual(["year", "month", "day"])) > 1 and self._usual(["month"]):
            return parts
        if not (day := ([at for at in named if at in dated] or named or dated or self._usual(_TIME_NAMES))[:1]):
            raise self._lacks("column of dates", "time")
        # The time of day may have a column of its own.
        return day + [
            at for at in self._usual(_CLOCK_NAMES) if at not in dated and ":" in first[at] and ":" not in first[day[0]]
        ]

    def series(self) -> list[int]:
        return self._given("series") or self._usual(_SERIES_NAMES)[:1]

    def values(self, trained: Sequence[str] | None, taken: set[int]) -> list[int]:
        if given := self._given("values"):
            return given
        if trained and all(len(matching_columns(name, self.names)) == 1 for name in trained):
            return [matching_columns(name, self.names)[0] for name in trained]
        free = (at for at, name in enumerate(self.names) if at not in taken and fold(name) not in _ROW_NUMBERS)
        found = self._usual(_CLOSE_NAMES)[:1] or [at for at in free if self._is_numeric(at)]
        if trained and not (len(trained) == len(found) == 1):
            raise self._lacks(f"columns {', '.join(trained)}, which the model forecasts", "values")
        if any(self.names.count(self.names[at]) > 1 for at in found):
            raise self._lacks("distinct names for its values", "values")
        if not found:
            raise self._lacks("column of numbers", "values")
        return found

    def _is_numeric(self, at: int) -> bool:
        """By most of its cells, so that one misspelt number is reported and does not hide its column."""
        cells = [row[at] for row in self.rows[:: 1 + len(self.rows) // 200] if row[at].lower() not in MISSING]
        return 2 * sum(map(is_number, cells)) > len(cells)

    def _usual(self, names: Sequence[str]) -> list[int]:
        folded = [fold(name).strip("<>*") for name in self.names]
        return [at for name in names for at, own in enumerate(folded) if own == name]

    def _given(self, field: str) -> list[int]:
        given, positions = self.file.settings.columns.get(field, []), []
        for column in given if isinstance(given, list) else [given]:
            if len(matches := matching_columns(column, self.names)) != 1:
                raise self._lacks(f"{'single ' if matches else ''}column {column}", field)
            positions += matches
        return positions

    def _lacks(self, what: str, field: str) -> UserError:
        return UserError(
            f"{self.file.path} has no {what}; its columns are {', '.join(self.names)}. "
            f"Say which to read with data.columns.{field}."
        )

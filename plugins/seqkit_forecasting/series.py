"""A time series on an even grid of steps, and the stretches of it that records hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seqkit import UserError
from seqkit.data import Record, Window, fold
from seqkit.errors import Unusable
from seqkit_forecasting.calendars import Calendar, show_times
from seqkit_forecasting.dates import Times, parse_dates

_MOST_MISSING = 0.5


@dataclass(frozen=True, eq=False)
class Dates:
    times: Times


@dataclass(frozen=True, eq=False)
class Variables:
    values: NDArray[np.float64]  # [time, variable], with NaN for what is missing
    names: list[str] | None = None
    series: str = ""

    def in_order(self, names: list[str], where: str) -> "Variables":
        """Several variables are matched by name. A single one, or nameless ones, by position."""
        own, wanted = [fold(name) for name in self.names or ()], [fold(name) for name in names]
        if self.values.shape[1] == len(names) and (len(names) == 1 or not own):
            return self
        if not set(wanted) <= set(own):
            has = ", ".join(self.names) if self.names else f"{self.values.shape[1]} variables"
            raise UserError(f"{where} has {has}, but should have {', '.join(names)}. Set data.columns.values.")
        return Variables(self.values[:, [own.index(name) for name in wanted]], names, self.series)


def dates(value: Any, day_first: bool | None = None) -> Dates:
    """The parser of `time`: a list of dates, or of their spellings."""
    if isinstance(value, Dates):
        return value
    if isinstance(value, str) or not hasattr(value, "__len__") or not len(value):
        raise ValueError("should be a list of dates")
    return Dates(parse_dates([str(each).strip() for each in value], day_first))


def variables(value: Any) -> Variables:
    """The parser of `values`: a list of numbers, a list of rows, or a list for each variable's name."""
    if isinstance(value, Variables):
        return value
    try:
        array = np.array(list(value.values()), float).T if isinstance(value, Mapping) else np.array(value, float)
        if array.ndim not in (1, 2) or np.isinf(array).any():
            raise ValueError
        return Variables(array.reshape(len(array), -1), list(value) if isinstance(value, Mapping) else None)
    except (TypeError, ValueError):
        raise ValueError("should be a list of numbers, or equally long lists by variable") from None


def with_variables(record: Record, names: list[str] | None) -> Record:
    if names is None:
        return record
    return replace(record, values={**record.values, "values": record["values"].in_order(names, record.where)})


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    where: str
    variables: list[str] | None
    calendar: Calendar
    times: Times
    values: NDArray[np.float64]  # [time, variable], with NaN for what is missing, but not in the first row
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, record: Record) -> Self:
        """Oldest first, from the first step at which every variable is known, with a row for each step."""
        times, given = record["time"].times, record["values"]
        where = f"{record.where}, series {given.series}" if given.series else record.where
        if len(times) != len(given.values):
            raise UserError(f"{where} has {len(times)} times, but {len(given.values)} values.")
        times, values = _in_order(times, given.values, where)
        known = ~np.isnan(values)
        first = int(known.argmax(0).max()) if known.any(0).all() else len(times)
        if len(times) - first < 2:
            raise Unusable(f"{where} has fewer than two times at which all of its variables are known.")
        values = np.concatenate([_filled(values[: first + 1])[-1:], values[first + 1 :]])
        notes = [f"its first {first:,} steps are left out, since not every variable has a value yet"] if first else []
        calendar = Calendar.of(times := times[first:])
        times, values = _on_grid(times, values, calendar, where)
        if len(gaps := np.flatnonzero(np.isnan(values).any(1))):
            notes.append(
                f"{len(gaps):,} of {len(times):,} steps lack a value, the first at {show_times(times[gaps])[0]}; "
                "the last known value stands in for it, and it is not scored"
            )
        if calendar.open_slots and (pauses := np.diff(times)).max() > np.timedelta64(14, "D"):
            start, end = show_times(times[pauses.argmax() :][:2])
            notes.append(f"there is no row between {start} and {end}, which counts as one step, like a holiday")
        return cls(given.series, where, given.names, calendar, times, values, notes)

    @cached_property
    def changes(self) -> NDArray[np.float32]:
        """Since the first step, so that float32 keeps small changes of a large number. NaN where missing."""
        return np.asarray(self.values - self.values[0], np.float32)

    @cached_property
    def filled(self) -> NDArray[np.float64]:
        return _filled(self.values)

    @cached_property
    def filled_changes(self) -> NDArray[np.float32]:
        return _filled(self.changes)

    def deviation(self, steps: int) -> list[float]:
        """Of each variable over the first steps. For a constant, its size or else 1."""
        pairs = zip(np.nanstd(self.values[:steps] - self.values[0], 0), self.values[0], strict=True)
        return [float(deviation or abs(level) or 1) for deviation, level in pairs]


def _filled(values: NDArray[Any]) -> NDArray[Any]:
    """Each missing value becomes the last known one."""
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]))
    return np.take_along_axis(values, latest, 0)


def _in_order(times: Times, values: NDArray[np.float64], where: str) -> tuple[Times, NDArray[np.float64]]:
    """A row that is repeated exactly counts once."""
    distinct, firsts, which = np.unique(times, return_index=True, return_inverse=True)
    kept = values[firsts]
    if len(clashes := np.flatnonzero(~np.isclose(values, kept[which], 0, 0, equal_nan=True).all(1))):
        raise UserError(
            f"{where} has different rows for {show_times(times[clashes])[0]}. "
            "If it holds several series, name their column with data.columns.series. "
            'If the time of day has a column of its own, set "data.columns.time=[DATE, TIME]".'
        )
    return distinct, kept


def _on_grid(times: Times, values: NDArray[np.float64], calendar: Calendar, where: str) -> tuple[Times, NDArray[Any]]:
    places = calendar.places(times)
    jumps = np.diff(places)
    if jumps.min() < 1 or len(times) < (1 - _MOST_MISSING) * places[-1]:
        start, end = show_times(times[jumps.argmin() if jumps.min() < 1 else jumps.argmax() :][:2])
        raise UserError(
            f"{where} is not evenly spaced: its usual step is one {calendar}, but it goes from {start} to {end}. "
            "Resample it, or keep only its even part."
        )
    if jumps.max() == 1:
        return times, values
    all_times = np.concatenate([times[:1], calendar.after(times[0], int(places[-1]))])
    all_values = np.full((len(all_times), values.shape[1]), np.nan)
    all_times[places], all_values[places] = times, values
    return all_times, all_values


@dataclass(frozen=True, eq=False)
class Stretch:
    series: Series
    start: int
    stop: int

    def __str__(self) -> str:
        first, last = show_times(self.series.times[[self.start, self.stop - 1]])
        return f"{self.series.name} {first} to {last}".lstrip()

    def window(self, filled: bool) -> Window:
        return Window(self.series.filled_changes if filled else self.series.changes, self.start, self.stop)

    @property
    def values(self) -> NDArray[np.float64]:
        return self.series.values[self.start : self.stop]

    @property
    def last_known(self) -> NDArray[np.float64]:
        last: NDArray[np.float64] = self.series.filled[self.stop - 1]
        return last

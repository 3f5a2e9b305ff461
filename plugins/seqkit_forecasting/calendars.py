"""The time steps of a series: how far apart they are, and which of them a week has."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seqkit_forecasting.dates import Times

DAY, WEEK = 86_400, 7 * 86_400


@dataclass(frozen=True)
class Calendar:
    seconds: int = 0  # between steps, unless `months` is set
    months: int = 0
    day: int = 0  # of the month, or its last if it is shorter; -1 is its last weekday
    open_slots: tuple[int, ...] = ()  # if a week has breaks, as a market's does: its steps, in seconds from its start

    @classmethod
    def of(cls, times: Times) -> Self:
        """From rising times."""
        seconds = times.astype(np.int64)
        step = _commonest(np.diff(seconds))
        if step >= 28 * DAY and (month_steps := np.diff(_months(times))).min() > 0:
            return cls(months=_commonest(month_steps), day=_day_of_month(times))
        recent = seconds[seconds // WEEK >= np.unique(seconds // WEEK)[-26:][0]]
        slots, counts = np.unique(recent % WEEK, return_counts=True)
        if step >= WEEK or WEEK % step or counts.max() < 3:
            return cls(step)
        is_open = counts > counts.max() / 4
        return cls(step, open_slots=tuple(slots[is_open].tolist()) if is_open.sum() < 0.95 * WEEK // step else ())

    def __str__(self) -> str:
        units = (("year", 12), ("month", 1)) if self.months else (("week", WEEK), ("day", DAY), ("hour", 3600))
        size = self.months or self.seconds
        name, unit = next(each for each in (*units, ("minute", 60), ("second", 1)) if size % each[1] == 0)
        return name if size == unit else f"{size // unit} {name}s"

    def places(self, times: Times) -> NDArray[np.int64]:
        """Each time's step, counted from the first. Where a week has breaks, no missing day is a gap."""
        if self.open_slots:
            return np.arange(len(times))
        counted, size = (_months(times), self.months) if self.months else (times.astype(np.int64), self.seconds)
        return np.asarray(np.rint((counted - counted[0]) / size), np.int64)

    def after(self, last: np.datetime64, count: int) -> Times:
        """The next times. Holidays cannot be known, and are not left out."""
        steps, start = np.arange(1, count + 1), int(last.astype(np.int64))
        if self.months:
            months = last.astype("datetime64[M]") + self.months * steps
            firsts, ends = months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]") - 1
            days = np.busday_offset(ends, 0, "backward") if self.day < 0 else np.minimum(firsts + self.day - 1, ends)
            return np.asarray(days.astype("datetime64[s]") + start % DAY)
        if not self.open_slots:
            return (start + self.seconds * steps).astype("datetime64[s]")
        weeks, slots = np.divmod(
            np.searchsorted(self.open_slots, start % WEEK, "right") + steps - 1, len(self.open_slots)
        )
        return np.asarray((start // WEEK + weeks) * WEEK + np.array(self.open_slots)[slots], "datetime64[s]")

    def season(self) -> int:
        """The steps of a day; for daily data, of a week."""
        if self.months or self.seconds > DAY:
            return 1
        if self.seconds == DAY:
            return len(self.open_slots) or 7
        return DAY // self.seconds if not self.open_slots else len({slot % DAY for slot in self.open_slots})

    def usual_horizon(self) -> int:
        if self.months:
            return max(3, 12 // self.months)
        if self.seconds < DAY:
            return min(96, max(12, self.season()))
        return round(31 * len(self.open_slots) / 7) if self.open_slots else max(8, 31 * DAY // self.seconds)


def _months(times: Times) -> NDArray[np.int64]:
    return times.astype("datetime64[M]").astype(np.int64)


def _day_of_month(times: Times) -> int:
    days, months = times.astype("datetime64[D]"), times.astype("datetime64[M]")
    ends = (months + 1).astype("datetime64[D]") - 1
    if (days == ends).all():
        return 31
    if (np.busday_count(days, ends) <= 1).all() and np.is_busday(days).all():  # a holiday may take one more
        return -1
    return _commonest((days - months).astype(np.int64)) + 1


def _commonest(values: NDArray[Any]) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def show_times(times: Times) -> list[str]:
    """Without the time of day, if that is always midnight."""
    has_clock = (times.astype(np.int64) % DAY).any()
    return [text.replace("T", " ") for text in np.datetime_as_string(times, "s" if has_clock else "D").tolist()]

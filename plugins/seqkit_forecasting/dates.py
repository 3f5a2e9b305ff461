"""A column of dates, however it is spelt. The whole column decides what one cell cannot."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.datetime64]

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_CLOCK = re.compile(r"(?:^|[T\s,]+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]0*)?)?\s*([ap]m)?\s*(z|utc|[+-]\d\d:?\d\d)?$", re.I)
_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([a-z]+)")
_SHORT_PARTS = re.compile(r"\d\d([-/.])\d\d\1\d\d(?!\d)")
_MONTH_AND_YEAR = re.compile(rf"({'|'.join(_MONTHS)})[- ]\d\d", re.I)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class BadCell(ValueError):
    def __init__(self, at: int, problem: str) -> None:
        super().__init__(problem)
        self.at = at


def is_date(cell: str) -> bool:
    try:
        return bool(_readings([cell], None))
    except BadCell:
        return False


def parse_dates(cells: Sequence[str], day_first: bool | None) -> Times:
    """To the second, by the local clock; or, if summer time makes that repeat an hour, in the latest row's zone."""
    first, *others = _readings(cells, day_first)
    for other in others:
        if other != first:
            at = next(at for at, pair in enumerate(zip(first, other, strict=True)) if pair[0] != pair[1])
            raise BadCell(
                at,
                f"{cells[at]!r} could be {first[at].date()} or {other[at].date()}, and no other row settles it. "
                "Set day_first=true or day_first=false",
            )
    if len({moment.replace(tzinfo=None) for moment in first}) < len(set(first)):
        zone = max(moment for moment in first if moment.tzinfo).tzinfo
        first = [moment.astimezone(zone) if moment.tzinfo else moment for moment in first]
    epoch, second = datetime(1970, 1, 1), timedelta(seconds=1)
    return np.array([(moment.replace(tzinfo=None) - epoch) // second for moment in first]).astype("datetime64[s]")


def _readings(cells: Sequence[str], day_first: bool | None) -> list[list[datetime]]:
    """Each way in which the whole column reads as dates."""
    readings, failures = [], []
    if _are_months(cells):
        cells = [f"{cell[:3]} {_full_year(cell[-2:])}" for cell in cells]
    try:
        return [_read_all(cells, _iso)]
    except BadCell as failure:
        failures.append(failure)
    for is_day_first in (True, False) if day_first is None else (day_first,):
        try:
            readings.append(_read_all(cells, partial(_spelt, day_first=is_day_first)))
        except BadCell as failure:
            failures.append(failure)
    if day_first is None and all(map(_SHORT_PARTS.match, cells)):
        with suppress(BadCell):  # 21-01-02 may also start with its year, which the order of the rows shows
            year_first = _read_all(cells, lambda cell: _spelt(f"{_full_year(cell[:2])}{cell[2:]}", False))
            if all(_turns(year_first) < _turns(other) for other in readings):
                return [year_first]
    if not readings:
        raise max(failures, key=lambda failure: failure.at)
    return readings


def _are_months(cells: Sequence[str]) -> bool:
    """A spreadsheet writes January 2015 as Jan-15. Days without a year would mostly stay within their month."""
    if not all(map(_MONTH_AND_YEAR.fullmatch, cells)):
        return False
    steps = [first[:3] != second[:3] for first, second in pairwise(cells) if first != second]
    return 2 * sum(steps) >= len(steps)


def _turns(moments: list[datetime]) -> int:
    rises = [second > first for first, second in pairwise(moments) if second != first]
    return sum(first != second for first, second in pairwise(rises))


def _full_year(digits: str) -> int:
    """Of two digits, the latest year that is at most ten years ahead."""
    latest = datetime.now().year + 10
    return latest - (latest - int(digits)) % 100


def _read_all(cells: Sequence[str], read: Callable[[str], datetime]) -> list[datetime]:
    moments: list[datetime] = []
    try:
        moments.extend(map(read, cells))
    except (ValueError, OverflowError, OSError):
        raise BadCell(len(moments), f"{cells[len(moments)]!r} is no date, or is spelt unlike those above it") from None
    return moments


def _iso(cell: str) -> datetime:
    if cell.isdigit() and len(cell) != 8:
        raise ValueError
    moment = datetime.fromisoformat(cell)
    if moment.microsecond:
        raise ValueError
    return moment


def _spelt(cell: str, day_first: bool) -> datetime:
    if cell.isdigit() and len(cell) in (9, 10, 12, 13):  # Unix time, unless it reads as YYYYMMDDhh or YYYYMMDDhhmm
        if len(cell) in (10, 12) and cell[:2] in ("19", "20"):
            return datetime.strptime(cell.ljust(12, "0"), "%Y%m%d%H%M")
        return datetime.fromtimestamp(int(cell) // (1000 if len(cell) > 10 else 1), UTC)
    clock = _CLOCK.search(cell)
    day = datetime(*_day(cell[: clock.start()] if clock else cell, day_first))
    if not clock:
        return day
    hour, minute, second, half, zone = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    if (hours, minute, second or "00") == (24, "00", "00"):
        day, hours = day + timedelta(1), 0
    offset = zone.upper().replace("UTC", "Z")
    return datetime.fromisoformat(f"{day.date()}T{hours:02}:{minute}:{second or '00'}{offset}")


def _day(text: str, day_first: bool) -> tuple[int, int, int]:
    """Year, month and day. A month or quarter stands for its first day."""
    parts = _PART.findall(text.lower())
    numbers = [number for number, _ in parts if number]
    words = [word for _, word in parts if word and not word.startswith(_WEEKDAYS)]
    if len(numbers) == 1 and len(numbers[0]) in (6, 8) and not words:
        numbers = re.findall(r"^\d{4}|\d\d", numbers[0])
    years = [at for at, number in enumerate(numbers) if len(number) == 4]
    if words in (["q"], ["m"]) and len(years) == 1 and len(numbers) == 2:
        period = int(numbers[1 - years[0]])
        return int(numbers[years[0]]), 3 * period - 2 if words == ["q"] else period, 1
    if len(words) > 1 or len(years) > 1 or not (years or len(numbers) + len(words) == 3):
        raise ValueError
    if any(len(number) not in (1, 2, 4) for number in numbers):
        raise ValueError
    year = int(numbers.pop(years[0])) if years else _full_year(numbers.pop())
    if words:
        numbers.insert(0, str(_MONTHS.index(words[0][:3]) + 1))
    elif day_first and years != [0]:
        numbers.reverse()
    month, day = map(int, numbers + ["1"] * (2 - len(numbers)))
    return year, month, day

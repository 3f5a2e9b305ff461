"""Columns of numbers as vendors write them: with thousands separators, decimal commas, currencies and gaps."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from seqkit_forecasting.dates import BadCell

MISSING = frozenset(["", "-", "--", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none"])

_REMEDY = "Set decimal=. or decimal=,"
_CURRENCY = r"(?:[a-z]{0,2}\$|[€£¥₹]|zł|kr|chf|eur|usd)?\s?"
_FACTORS = {"": 1, "%": 1, "k": 1e3, "m": 1e6, "b": 1e9}
_LARGEST = 1e17  # its square still fits the model's float32


def _pattern(mark: str, groups: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{groups}'’ \xa0\u202f]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # the last is Indian
    number = rf"({whole})(?:[{mark}](\d*))?(e[+-]?\d+)?"
    return re.compile(rf"([+\-−(]?){_CURRENCY}([-(]?){number}\s?([%kmb]?)\s?{_CURRENCY}\)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _number(cell: str, mark: str) -> float:
    if (cell := cell.lower()) in MISSING:
        return np.nan
    if not (match := _PATTERNS[mark].fullmatch(cell)) or not (match[3] or match[4]):
        raise ValueError
    sign, inner_sign, whole, fraction, exponent, factor = match.groups("")
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    value = float(f"{digits}.{fraction}{exponent}") * _FACTORS[factor]
    if value > _LARGEST:
        raise ValueError
    return -value if inner_sign or sign not in ("", "+") else value


def is_number(cell: str) -> bool:
    return cell.lower() not in MISSING and any(pattern.fullmatch(cell.lower()) for pattern in _PATTERNS.values())


def parse_numbers(
    rows: Sequence[Sequence[str]], decimal: str | None, separator: str | None, report: Callable[[str], None]
) -> NDArray[np.float64]:
    """[row, column], with NaN for what is missing. One decimal mark must fit the whole table."""
    readings, failures = [], []
    for mark in decimal or ".,":
        try:
            readings.append(_read_all(rows, mark))
        except BadCell as failure:
            failures.append(failure)
    if not readings:
        raise max(failures, key=lambda failure: failure.at)
    differing = np.argwhere(np.nan_to_num(readings[0]) != np.nan_to_num(readings[-1]))
    if len(differing):
        at, column = differing[0]
        cell, first, second = rows[at][column], *(f"{each[at, column]:g}" for each in readings)
        if separator not in (",", None):
            raise BadCell(at, f"{cell!r} could be {first} or {second}, and no other row settles it. {_REMEDY}")
        report(f"{cell!r} is read as {first}, since commas separate the columns; if it means {second}, set decimal=,")
    return readings[0]


def _read_all(rows: Sequence[Sequence[str]], mark: str) -> NDArray[np.float64]:
    values: list[float] = []
    try:
        values.extend(_number(cell, mark) for row in rows for cell in row)
    except ValueError:
        at, column = divmod(len(values), len(rows[0]))
        raise BadCell(at, f"{rows[at][column]!r} is no number below 1e17, or is spelt unlike those above it") from None
    return np.array(values).reshape(len(rows), -1)

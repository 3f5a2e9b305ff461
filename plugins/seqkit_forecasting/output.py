"""A forecast as CSV, and as a picture."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from seqkit.task import Prediction
from seqkit.views import Forecast
from seqkit_forecasting.calendars import show_times
from seqkit_forecasting.series import Stretch
from seqkit_forecasting.splits import Layout


def forecast_table(layout: Layout, past: Stretch, columns: dict[str, Any], details: dict[str, Any]) -> Prediction:
    series, names = past.series, past.series.variables or layout.variables
    times = show_times(series.calendar.after(series.times[-1], layout.horizon))
    suffixes = ["" if column == "forecast" else f"_{column}" for column in columns]
    header = [
        "date",
        *(f"{name}{suffix}" for name in names for suffix in suffixes),
        *["series"] * bool(series.name),
    ]
    numbers = np.stack(list(columns.values()), -1).reshape(len(times), -1)
    label = [_as_text(series.name)] if series.name else []
    rows = ([time, *map(show_number, row), *label] for time, row in zip(times, numbers, strict=True))
    notes = [note for note in series.notes if np.isnan(past.values).any()]
    if (steps := past.stop - past.start) < layout.context:
        notes.append(f"the model reads {layout.context} steps, but was given only {steps}")
    return Prediction(
        _csv(rows),
        {"time": times, "variables": names, **details},
        warning="; ".join(notes) or None,
        multiline=True,
        header=_csv([list(map(_as_text, header))]),
    )


def forecast_view(layout: Layout, past: Stretch, details: dict[str, Any], bands: Sequence[int]) -> Forecast:
    """With what really came, if the series goes on."""
    series, horizon = past.series, layout.horizon
    shown, true = slice(max(past.start, past.stop - 4 * horizon), past.stop), series.values[past.stop :][:horizon]
    lines = {"forecast": details["forecast"], "naive": np.tile(details["naive"], (horizon, 1))}
    times = series.calendar.after(series.times[past.stop - 1], horizon)
    if len(true) == horizon:
        lines["true"], times = true, series.times[past.stop :][:horizon]
    ends = {f"{band}% band": (details[f"low_{band}"], details[f"high_{band}"]) for band in bands}
    names = series.variables or layout.variables
    return Forecast(names, series.times[shown], series.values[shown], times, lines, ends, series.name)


def show_number(value: float) -> str:
    return f"{value:.10g}"


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _csv(rows: Iterable[Sequence[str]]) -> str:
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
    return file.getvalue().removesuffix("\n")

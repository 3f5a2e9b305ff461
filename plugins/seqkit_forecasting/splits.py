"""Chronological splits, each as one record for every origin from which it can be forecast."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from seqkit import UserError
from seqkit.console import say, say_some
from seqkit.data import Record
from seqkit.errors import Unusable
from seqkit_forecasting.calendars import show_times
from seqkit_forecasting.series import Dates, Series, Stretch, Variables, with_variables
from seqkit_forecasting.settings import ForecastingRecipe, SplitSettings

Periods = dict[str, list[Stretch]]  # for each split, the steps of each series that it is scored on

_FEWEST_STEPS = 20


@dataclass(frozen=True)
class Layout:
    """What the training data decides. It travels with the model."""

    variables: list[str]
    step: str
    season: int
    horizon: int
    context: int
    deviations: dict[str, list[float]]  # by series, over the training period: the units of the errors
    trained_until: str

    @classmethod
    def of(cls, train: Sequence[Stretch], recipe: ForecastingRecipe) -> Self:
        longest = max(train, key=lambda stretch: stretch.stop)
        first, steps = longest.series, longest.stop
        horizon = recipe.horizon or min(first.calendar.usual_horizon(), max(1, steps // 8))
        context = recipe.context or max(2, min(max(6 * horizon, 14 * first.calendar.season()), steps // 3, 1024))
        if steps < horizon + 2:
            raise UserError(f"The horizon is {horizon} steps, but {first.where} has only {steps} to train on.")
        return cls(
            first.variables or [str(at + 1) for at in range(first.values.shape[1])],
            str(first.calendar),
            first.calendar.season(),
            horizon,
            context,
            {each.series.name: each.series.deviation(each.stop) for each in train if each.stop >= min(context, steps)},
            str(max(each.series.times[each.stop - 1] for each in train)),
        )

    def check(self, series: Series) -> None:
        if str(series.calendar) != self.step:
            raise UserError(f"{series.where} has a row each {series.calendar}, but the model one each {self.step}.")


def find_periods(rows: Mapping[str, Iterable[Record]], settings: SplitSettings, names: list[str] | None) -> Periods:
    """`names` are the model's variables, if it has any yet."""
    listed = {split: list(records) for split, records in rows.items()}
    names = names or next(iter(listed.values()))[0]["values"].names
    named = {split: _by_name([with_variables(each, names) for each in records]) for split, records in listed.items()}
    periods: Periods = {}
    earlier: dict[str, Record] = {}
    for split, records in named.items():
        periods[split] = []
        for name, record in records.items():
            try:
                own = Series.of(record)
            except Unusable as error:
                if not periods[split] and name == list(records)[-1]:
                    raise
                say(f"left out: {error}")
                continue
            say_some([f"{own.where}: {note}" for note in own.notes])
            if name in earlier and earlier[name]["time"].times.max() >= own.times[0]:
                raise UserError(
                    f"data.{split} starts at {show_times(own.times[:1])[0]} ({own.where}), before "
                    f"{earlier[name].where} ends. Splits must follow each other in time."
                )
            # A split's first forecasts read the end of the one before.
            earlier[name] = _joined(earlier[name], record) if name in earlier else record
            whole = own if earlier[name] is record else Series.of(earlier[name])
            periods[split].append(Stretch(whole, int(np.searchsorted(whole.times, own.times[0])), len(whole.times)))
    if "train" in periods and "valid" not in periods:
        periods |= _split_off(periods["train"], settings, with_test="test" not in periods)
    return periods


def _by_name(records: list[Record]) -> dict[str, Record]:
    """Files of one name's rows are one series if they follow each other, and else a series each."""
    groups: dict[str, list[Record]] = {}
    for record in sorted(records, key=lambda record: record["time"].times.min()):
        groups.setdefault(record["values"].series, []).append(record)
    named = {}
    for name, group in groups.items():
        if all(a["time"].times.max() < b["time"].times.min() for a, b in zip(group, group[1:], strict=False)):
            named[name] = _joined(*group)
            continue
        for record in group:
            own = f"{name} {Path(record.where).name}".lstrip()
            own = record.where if own in named else own
            named[own] = replace(record, values={**record.values, "values": replace(record["values"], series=own)})
    return named


def _joined(*records: Record) -> Record:
    last: Variables = records[-1]["values"]
    times = np.concatenate([record["time"].times for record in records])
    values = np.concatenate([record["values"].values for record in records])
    return replace(records[-1], values={"time": Dates(times), "values": replace(last, values=values)})


def _split_off(train: list[Stretch], settings: SplitSettings, with_test: bool) -> Periods:
    """All series are cut at the same times, so that none is trained on what another is tested on."""
    times = np.unique(np.concatenate([stretch.series.times for stretch in train]))

    def steps(amount: float) -> int:
        return amount if isinstance(amount, int) else max(1, int(amount * len(times)))

    held_out = {"valid": steps(settings.valid)} | ({"test": steps(settings.test)} if with_test else {})
    sizes = {"train": steps(settings.train) if settings.train else len(times) - sum(held_out.values()), **held_out}
    if sum(sizes.values()) > len(times) or sizes["train"] < 2 or len(times) < _FEWEST_STEPS:
        raise UserError(
            f"data.train has {len(times):,} time steps: too few for `split`, which needs {_FEWEST_STEPS} at least."
        )
    periods, start = {}, 0
    for split, size in sizes.items():
        first, last = times[[start, start + size - 1]]
        cut = (
            Stretch(series, int((series.times < first).sum()), int((series.times <= last).sum()))
            for series in (stretch.series for stretch in train)
        )
        periods[split], start = [stretch for stretch in cut if stretch.stop > stretch.start], start + size
        say(f"{split}: {size:,} time steps, from {' to '.join(show_times(np.array([first, last])))}")
    return periods


def origin_records(periods: Sequence[Stretch], layout: Layout) -> list[Record]:
    """For each origin: the steps before it as `values`, and those from it on as `future`."""
    records: list[Record] = []
    for period in periods:
        series = period.series
        layout.check(series)
        first = max(period.start, min(layout.context, max(2, (period.stop - layout.horizon) // 2)))
        scale = layout.deviations.get(series.name) or series.deviation(first)
        times = show_times(series.times[: period.stop])
        for origin in range(first, min(period.stop, max(first + 1, period.stop - layout.horizon + 1))):
            past = Stretch(series, max(0, origin - layout.context), origin)
            future = Stretch(series, origin, min(period.stop, origin + layout.horizon))
            values = {"time": times[origin], "values": past, "future": future, "scale": scale}
            records.append(Record(values, f"{series.where} at {times[origin]}", len(records) + 1))
    return records

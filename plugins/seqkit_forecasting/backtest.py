"""Scoring forecasts from rolling origins, always beside the naive forecast that repeats the last value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqkit.data import Record
from seqkit.task import Prediction, Scores, Table

_SHOWN_STEPS = 6


class Backtest:
    """Arrays are [origin, step, variable], in standardised units and NaN where no true value is known."""

    def __init__(self, predictions: Sequence[Prediction], records: Sequence[Record], bands: Sequence[int]) -> None:
        def stacked(name: str) -> NDArray[np.float64]:
            return np.stack([prediction.details[name] for prediction in predictions])

        forecasts, self.records = stacked("forecast"), records
        true = np.full_like(forecasts, np.nan)
        for row, record in zip(true, records, strict=True):
            row[: len(record["future"].values)] = record["future"].values
        scales = np.array([record["scale"] for record in records])[:, None]
        self.known = ~np.isnan(true)
        self.errors, self.naive_errors = (forecasts - true) / scales, (stacked("naive")[:, None] - true) / scales
        self.inside = {band: (stacked(f"low_{band}") <= true) & (true <= stacked(f"high_{band}")) for band in bands}

    def figures(self, part: Any = ...) -> dict[str, float]:
        figures = {
            "mse": self.errors[part] ** 2,
            "mae": abs(self.errors[part]),
            "naive_mse": self.naive_errors[part] ** 2,
            "naive_mae": abs(self.naive_errors[part]),
            **{f"coverage_{band}": inside[part] for band, inside in self.inside.items()},
        }
        known = self.known[part]
        return {name: float(values[known].sum() / max(1, known.sum())) for name, values in figures.items()}

    def scores(self) -> Scores:
        figures = self.figures()
        mse, naive_mse = figures["mse"], figures["naive_mse"]
        bound = mse + 2 * self._standard_error()
        lower = f"its squared error is {1 - mse / (naive_mse or 1):.1%} lower"
        if bound < naive_mse:
            verdict = f"the model beats repeating the last value: {lower}"
        else:
            verdict = "the model is no better than repeating the last value"
            verdict += f": {lower}, which may be chance" if mse < naive_mse else ""
        return {**figures, "mse_bound": bound, "trusted_mse": mse if bound < naive_mse else bound, "verdict": verdict}

    def _standard_error(self) -> float:
        """Of mse less naive_mse. Forecasts near in time share their errors, even across series, and count as one."""
        gains, horizon = np.nansum(self.naive_errors**2 - self.errors**2, (1, 2)), self.errors.shape[1]
        futures = [record["future"] for record in self.records]
        times = np.unique(np.concatenate([series.times for series in {future.series for future in futures}]))
        blocks = times.searchsorted([future.series.times[future.start] for future in futures]) // horizon
        sums = np.bincount(np.unique(blocks, return_inverse=True)[1], gains)
        spread = sums.std(ddof=1) * len(sums) ** 0.5 if len(sums) > 2 else abs(sums).sum()
        return float(spread / max(1, self.known.sum()))

    def tables(self, variables: Sequence[str]) -> dict[str, Table]:
        header = list(self.figures())
        steps = np.unique(np.linspace(0, self.errors.shape[1] - 1, _SHOWN_STEPS).round().astype(int)).tolist()
        by_step: Table = [[str(step + 1), *self.figures(np.s_[:, step]).values()] for step in steps]
        tables: dict[str, Table] = {"Backtest by steps ahead": [["step", *header], *by_step]}
        if len(variables) > 1:
            rows: Table = [[name, *self.figures(np.s_[..., at]).values()] for at, name in enumerate(variables)]
            tables["Backtest by variable"] = [["variable", *header], *rows]
        return tables

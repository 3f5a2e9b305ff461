import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

import numpy as np
import torch

from seqkit import UserError
from seqkit.data import Batch, CorpusSize, DataFile, Example, Fields, Placed, Record, text
from seqkit.graphs import Graph, ragged
from seqkit.nn import Padded
from seqkit.task import Loss, Prediction, Scores, Table, Task
from seqkit.views import Explanation
from seqkit_forecasting.backtest import Backtest
from seqkit_forecasting.model import Forecaster, last_values, pinball
from seqkit_forecasting.output import forecast_table, forecast_view, show_number
from seqkit_forecasting.sample import sample_series
from seqkit_forecasting.series import Series, Stretch, dates, variables, with_variables
from seqkit_forecasting.settings import ForecastingRecipe
from seqkit_forecasting.splits import Layout, find_periods, origin_records
from seqkit_forecasting.tables import read_series

_ENDS = ("low", "high")
_FLAT = 0.05  # of the training deviation: keeps the loss of a flat window bounded


class Forecasting(Task[ForecastingRecipe]):
    """The future of time series, with bands, and a backtest against the naive forecast.

    A row is a whole series. `arrange` makes a record of each origin, whose `future` `predict` never sees.
    """

    recipe_class = ForecastingRecipe
    fields: Fields = {"time": dates, "values": variables, "series": text}
    inputs = ("time", "values")
    sample_held_out = 0
    has_independent_records = False
    arranged_layout: Layout | None = None

    def __init__(self, recipe: ForecastingRecipe) -> None:
        super().__init__(recipe)
        self.fields = {**self.fields, "time": partial(dates, day_first=recipe.day_first)}

    @property
    def layout(self) -> Layout:
        return self.arranged_layout or Layout(**self.assets["layout"])

    @property
    def steps_per_token(self) -> float:  # type: ignore[override]
        return 8 * (self.recipe.model.segment or 1) / len(self.layout.variables)

    def sample(self, count: int) -> list[dict[str, Any]]:
        return [sample_series(count)]

    def read_file(self, file: DataFile) -> Iterable[Placed]:
        return read_series(file, self.recipe, self.layout.variables if self.assets else None)

    def arrange(self, rows: Mapping[str, Iterable[Record]]) -> Mapping[str, Sequence[Record]]:
        periods = find_periods(rows, self.recipe.split, self.layout.variables if self.assets else None)
        if "train" in periods:
            self.arranged_layout = Layout.of(periods["train"], self.recipe)
        arranged = {split: origin_records(stretches, self.layout) for split, stretches in periods.items()}
        for split in (split for split, records in arranged.items() if not records):
            raise UserError(f"The {split} period is too short: a forecast needs two steps before it.")
        return arranged

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        return {"layout": asdict(self.layout)}

    def review(self, records: Sequence[Record]) -> Iterable[str]:
        until = np.datetime64(self.layout.trained_until)
        if seen := sum(each["future"].series.times[each["future"].start] <= until for each in records):
            yield f"{seen:,} of these forecasts start within the training period, so their scores may flatter the model"

    def _past(self, record: Record) -> Stretch:
        if isinstance(past := record["values"], Stretch):
            return past
        series = Series.of(with_variables(record, self.layout.variables))
        self.layout.check(series)
        return Stretch(series, max(0, len(series.times) - self.layout.context), len(series.times))

    def encode(self, records: Sequence[Record]) -> list[Example]:
        examples: list[dict[str, Any]] = [{"past": self._past(record).window(filled=True)} for record in records]
        for example, record in zip(examples, records, strict=True):
            if "future" in record.values:
                example |= {"future": record["future"].window(filled=False), "scale": [record["scale"]]}
        return list(examples)

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        layout = self.layout
        windows, season = corpus.examples * len(layout.variables), layout.season
        rows = max(1, int(np.clip(windows**0.5, 16, 512)) // len(layout.variables))
        epochs = int(np.clip(round(3 * (50_000 / windows) ** 0.3), 2, 20))  # windows overlap, so it overfits early
        return {
            "data.batch_tokens": rows * max(layout.context, layout.horizon),
            "trainer.max_epochs": epochs,
            # A slow start leaves models near the naive forecast for validation to choose from.
            "optimizer.warmup_steps": min(4000, epochs * corpus.examples // rows // 3),
            "validation.every_steps": min(5000, max(1, epochs * corpus.examples // rows // 20)),
            "model.segment": season if 1 < season <= layout.context / 8 else math.ceil(layout.context / 30),
            "model.hidden_size": 64 if windows < 20_000 else 256,
            "model.dropout": 0.2 if windows < 20_000 else 0.5,
            "optimizer.lr": 0.003 if windows < 20_000 else 0.001,
            "optimizer.weight_decay": 0.1,
            "optimizer.average": 0.998,
        }

    def build_model(self) -> Forecaster:
        return Forecaster(self.recipe.model, self.layout, self.recipe.bands)

    def loss(self, model: Forecaster, batch: Batch) -> Loss:
        """The median's absolute error, and the pinball loss of the bands' ends, in units of each window's spread."""
        past, future = batch["past"], batch["future"]
        forecast, steps = model(past), min(model.horizon, future.values.shape[1])
        true = future.values[:, :steps] - last_values(past)
        known = future.mask[:, :steps, None] & ~true.isnan()
        true, unit = true.where(known, 0), (forecast.spread + _FLAT * batch["scale"].values[:, :1]).where(known, 1)
        band_losses = pinball(true[..., None, None] - forecast.bounds[:, :steps], model.quantiles).mean((-2, -1))
        losses = ((true - forecast.median[:, :steps]).abs() + band_losses) / unit
        return Loss(losses.where(known, 0).sum(), known.sum())

    def predict(self, model: Forecaster, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        medians, bounds, _ = (part.cpu().double().numpy() for part in model(batch["past"]))
        predictions = []
        for record, median, ends in zip(records, medians, bounds, strict=True):
            past = self._past(record)
            if not np.isfinite(ends).all():
                raise UserError(f"{record.where}: the forecast is not finite. Its values may be too large.")
            columns = {"forecast": past.last_known + median}
            for at, band in enumerate(self.recipe.bands):
                columns |= {f"{end}_{band}": past.last_known + ends[..., side, at] for side, end in enumerate(_ENDS)}
            details = {"series": past.series.name, "naive": past.last_known, **columns}
            if past is record["values"]:  # one of a backtest's many origins: a line says where it ends
                predictions.append(Prediction(" ".join(map(show_number, columns["forecast"][-1])), details))
            else:
                predictions.append(forecast_table(self.layout, past, columns, details))
        return predictions

    def explain(self, model: Forecaster, batch: Batch, record: Record, prediction: Prediction) -> Explanation:
        model(batch["past"])
        view = forecast_view(self.layout, self._past(record), prediction.details, self.recipe.bands)
        return Explanation([str(at + 1) for at in range(model.read)], {"forecast": view})

    def export_graphs(self, model: Forecaster, rows: int, steps: int) -> dict[str, Graph]:
        def forecast(past: Padded) -> dict[str, Any]:
            return dict(zip(("change", "band_changes"), model(past), strict=False))

        return {"model": Graph(forecast, {"past": ragged(torch.randn(rows, steps, len(self.layout.variables)))})}

    def to_show(self, records: list[Record]) -> list[Record]:
        return []

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        """By the first, a model leaves the naive forecast only if the evidence is clear."""
        return {"trusted_mse": "min", "mse_bound": "min", "mse": "min", "mae": "min"}

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        return Backtest(predictions, records, self.recipe.bands).scores()

    def tables(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> dict[str, Table]:
        return Backtest(predictions, records, self.recipe.bands).tables(self.layout.variables)

"""Scoring a model on records whose answers are known. Validation and testing both use this."""

from collections.abc import Sequence

import torch
from torchmetrics import MeanMetric

from seqkit.data.records import Record
from seqkit.infer.predictor import Predictor
from seqkit.task import Prediction, Scores


class Evaluation:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.records: list[Record] = []
        self.predictions: list[Prediction] = []
        self._loss = MeanMetric(nan_strategy="disable").set_dtype(torch.float64)

    def update(self, records: Sequence[Record]) -> None:
        predictor = self.predictor
        self.predictions += predictor.predict_records(records)
        self.records += records
        with predictor.running():
            for _, _, batch in predictor.batches([record for record in records if not record.empty_fields()]):
                total, count = (part.cpu().double() for part in predictor.task.loss(predictor.model, batch))
                self._loss.update(total / count.clamp(min=1), count)

    def scores(self, split: str) -> Scores:
        """Over the whole split, by names such as test/bleu. Wholly empty rows do not count."""
        rows = [at for at, record in enumerate(self.records) if len(record.empty_fields()) < len(record.values)]
        scores = self.predictor.task.score([self.predictions[at] for at in rows], [self.records[at] for at in rows])
        return {f"{split}/{name}": value for name, value in (scores | {"loss": float(self._loss.compute())}).items()}

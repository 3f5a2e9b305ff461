"""Scoring a model on records whose answers are known. Validation and testing both use this."""

from collections.abc import Iterator, Sequence

import torch
from torchmetrics import SumMetric

from seqkit.corpus import chunked
from seqkit.data.batching import Stream, to_device
from seqkit.data.examples import Examples
from seqkit.data.records import Record
from seqkit.infer.predictor import Predictor
from seqkit.task import Loss, Prediction, Scores, Table, Task

_CHUNK = 10_000
# Each row of a stream starts without context, so rows are few and long.
_STREAM_ROWS, _STREAM_ROW_TOKENS, _STREAM_WINDOW = 10, 4000, 256


class Evaluation:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.task = predictor, predictor.task
        self.predicts = type(self.task).score is not Task.score
        self.records: list[Record] = []
        self.predictions: list[Prediction] = []

    def update(self, records: Sequence[Record]) -> None:
        self.records += records
        for chunk in chunked(records, _CHUNK) if self.predicts else ():
            self.predictions += self.predictor.predict_records(chunk)

    def scores(self, split: str) -> Scores:
        """Over the whole split, by names such as test/bleu."""
        scored = self.records if self.task.stream_window else [each for each in self.records if each.is_complete]
        sums = [SumMetric(nan_strategy="disable").set_dtype(torch.float64) for _ in Loss._fields]
        with self.predictor.running():
            for loss in self._stream_losses(scored) if self.task.stream_window else self._losses(scored):
                for summed, part in zip(sums, loss, strict=True):
                    summed.update(part.cpu().double())
        total, count = (float(summed.compute()) for summed in sums)
        scores = self.task.score(*self._answered()) | self.task.score_loss(total, count, scored)
        return {f"{split}/{name}": value for name, value in (scores | {"loss": total / max(count, 1)}).items()}

    def tables(self) -> dict[str, Table]:
        return self.task.tables(*self._answered())

    def _answered(self) -> tuple[list[Prediction], list[Record]]:
        """Wholly empty rows do not count."""
        rows = [at for at in range(len(self.predictions)) if not self.records[at].is_blank]
        return [self.predictions[at] for at in rows], [self.records[at] for at in rows]

    def _losses(self, records: Sequence[Record]) -> Iterator[Loss]:
        for chunk in chunked(records, _CHUNK):
            for _, _, batch in self.predictor.batches(chunk):
                yield self.task.loss(self.predictor.model, batch)

    def _stream_losses(self, records: Sequence[Record]) -> Iterator[Loss]:
        examples, model = Examples.of(self.task.encode(records)), self.predictor.model
        rows = max(1, min(self.task.recipe.batch_size or _STREAM_ROWS, int(examples.sizes.sum()) // _STREAM_ROW_TOKENS))
        stream, state = Stream(examples, rows, _STREAM_WINDOW), self.task.initial_state(model, rows)
        for number in range(len(stream)):
            loss, state = self.task.stream_loss(model, to_device(stream.batch(number), self.predictor.device), state)
            yield loss

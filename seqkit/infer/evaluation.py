"""Scoring a model on records whose answers are known. Validation and testing both use this."""

from collections.abc import Iterator, Sequence

import torch

from seqkit.console import counting
from seqkit.data.batching import Stream, to_device
from seqkit.data.examples import Examples
from seqkit.data.feature_cache import remembering_features
from seqkit.data.records import Record
from seqkit.infer.predictor import Predictor
from seqkit.parallel import chunked
from seqkit.ranks import Ranks
from seqkit.task import Loss, Prediction, Scores, Table

# Each row of a stream starts without context, so rows are few and long.
_STREAM_ROWS, _STREAM_ROW_TOKENS, _STREAM_WINDOW = 10, 4000, 256


class Evaluation:
    """Ranks divide the work, and each ends up with all predictions and the same scores."""

    def __init__(self, predictor: Predictor, records: Sequence[Record], ranks: Ranks | None = None) -> None:
        self.predictor, self.task, self.records = predictor, predictor.task, records
        self.ranks, self.predicts = ranks or Ranks(predictor.device), self.task.defines("score")
        predictions: list[Prediction] = []
        sums, share = torch.zeros(2, dtype=torch.float64), self.ranks.share(records)
        with counting("scoring", len(share)) as advance:
            for chunk in chunked(share, self.task.chunk_size):
                with remembering_features():
                    predictions += predictor.predict_records(chunk) if self.predicts else []
                    sums += self._sum(self._losses([] if self.task.stream_window else chunk))
                advance(len(chunk))
        if self.task.stream_window:
            sums += self._sum(self._stream_losses())
        self.predictions = self.ranks.rejoin(predictions)
        self.total, self.count = torch.stack(self.ranks.gather(sums)).sum(0).tolist()

    def scores(self, split: str) -> Scores:
        """Over the whole split, by names such as test/bleu."""
        scored = self.records if self.task.stream_window else [each for each in self.records if each.is_complete]
        scores = self.task.score(*self.answered()) | self.task.score_loss(self.total, self.count, scored)
        loss = self.total / max(self.count, 1)
        return {f"{split}/{name}": value for name, value in (scores | {"loss": loss}).items()}

    def tables(self) -> dict[str, Table]:
        return self.task.tables(*self.answered())

    def answered(self) -> tuple[list[Prediction], list[Record]]:
        """Wholly empty rows do not count."""
        rows = [at for at in range(len(self.predictions)) if not self.records[at].is_blank]
        return [self.predictions[at] for at in rows], [self.records[at] for at in rows]

    def _sum(self, losses: Iterator[Loss]) -> torch.Tensor:
        sums = torch.zeros(2, dtype=torch.float64, device=self.predictor.device)
        with self.predictor.running():
            for loss in losses:
                sums += torch.stack([part.double() for part in loss])
        return sums.cpu()

    def _losses(self, records: Sequence[Record]) -> Iterator[Loss]:
        for _, _, batch in self.predictor.batches([record for record in records if record.is_complete]):
            yield self.task.loss(self.predictor.model, batch)

    def _stream_losses(self) -> Iterator[Loss]:
        examples, model = Examples.of(self.task.encode(self.records)), self.predictor.model
        rows = max(1, min(self.task.recipe.batch_size or _STREAM_ROWS, int(examples.sizes.sum()) // _STREAM_ROW_TOKENS))
        stream, own = Stream(examples, rows, _STREAM_WINDOW), slice(self.ranks.rank, None, self.ranks.size)
        state = self.task.initial_state(model, max(1, len(range(rows)[own])))
        for number in range(len(stream)):
            batch = to_device(stream.batch(number, own), self.predictor.device)
            loss, state = self.task.stream_loss(model, batch, state)
            yield loss

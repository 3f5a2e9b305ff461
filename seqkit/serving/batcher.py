"""Joining concurrent requests into batches."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from seqkit.corpus.encoding import each_or_error
from seqkit.data.feature_cache import remembering_features
from seqkit.data.records import Record
from seqkit.infer.predictor import Predictor
from seqkit.task import Prediction

_MOST_RECORDS = 256


class Batcher:
    """Nothing waits for company: a batch is whatever arrived while the one before it ran."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.waiting: asyncio.Queue[tuple[Record, asyncio.Future[Prediction | Exception]]] = asyncio.Queue()

    async def predict(self, records: Sequence[Record]) -> list[Prediction | Exception]:
        futures = [asyncio.get_running_loop().create_future() for _ in records]
        for pair in zip(records, futures, strict=True):
            self.waiting.put_nowait(pair)
        return [await future for future in futures]

    async def run(self) -> None:
        with ThreadPoolExecutor(1) as model_thread:
            while True:
                batch = [await self.waiting.get()]
                batch += [self.waiting.get_nowait() for _ in range(min(self.waiting.qsize(), _MOST_RECORDS - 1))]
                records, futures = zip(*batch, strict=True)
                results = await asyncio.wrap_future(model_thread.submit(self._predict, records))
                for future, result in zip(futures, results, strict=True):
                    if not future.cancelled():
                        future.set_result(result)

    def _predict(self, records: Sequence[Record]) -> list[Prediction | Exception]:
        """Whatever goes wrong with a record, it fails alone."""
        with remembering_features():
            return each_or_error(self.predictor.predict_records, records, Exception)

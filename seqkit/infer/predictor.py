"""A task and its trained model, ready to predict."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from seqkit.console import say, say_some
from seqkit.corpus.encoding import each_or_error
from seqkit.data.batching import Batch, collate, plan_batches, to_device
from seqkit.data.examples import Examples, refuse_overlong
from seqkit.data.feature_cache import remembering_features
from seqkit.data.records import Record, make_record
from seqkit.errors import UserError
from seqkit.graphs import named_tensors
from seqkit.infer.stream import read_inputs
from seqkit.memory import if_out_of_memory, keep_freed_memory
from seqkit.nn.loop import fixed_weights
from seqkit.nn.packed import has_int8, int8_products
from seqkit.nn.precision import uses_bfloat16
from seqkit.parallel import chunked
from seqkit.task import Prediction, Task

Input = str | os.PathLike[str] | Mapping[str, Any]  # the one input field, or a value for each

_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 2048, 32_768


def uses_int8(precision: str, device: torch.device) -> bool:
    if precision == "int8" and not has_int8(device):
        raise UserError("precision=int8 needs an x86 CPU with VNNI, and no GPU in use. Leave precision at auto.")
    return precision == "int8"


class Predictor:
    """The model's weights must not change while this object is in use."""

    def __init__(self, task: Task[Any], model: nn.Module, device: torch.device) -> None:
        self.task, self.model, self.device = task, model, device
        self.bfloat16 = uses_bfloat16(task.recipe.precision, device)
        self.int8 = uses_int8(task.recipe.precision, device)
        keep_freed_memory()
        self._kept: dict[Hashable, Any] = {}

    def predict(self, inputs: Iterable[Input]) -> list[str]:
        """A text for each input, in order; blank for blank. Warnings go to standard error."""
        records = self.records(inputs)
        predictions = self.predict_records(records)
        report_warnings(records, predictions)
        return [prediction.whole_text for prediction in predictions]

    def predict_files(self, *paths: str | os.PathLike[str]) -> list[Prediction]:
        """What `seqkit predict` finds for these files. An input that cannot be used gets an `error`."""
        return [one for records in read_inputs(self.task, list(map(Path, paths))) for one in self.try_records(records)]

    def predict_detailed(self, inputs: Iterable[Input]) -> list[Prediction]:
        """Like `predict`, with scores, n-best lists and warnings."""
        return self.predict_records(self.records(inputs))

    def arrays(self, inputs: Iterable[Input]) -> dict[str, NDArray[Any]]:
        """The inputs as one padded batch, under the names that the exported graphs give them."""
        if not (records := self.records(inputs)):
            raise UserError("arrays needs at least one input.")
        examples = Examples.of(self.task.encode(records))
        return {name: part.numpy() for name, part in named_tensors(collate(examples, np.arange(len(examples)))).items()}

    def try_records(self, records: Sequence[Record]) -> list[Prediction]:
        """Like `predict_records`, but a record that cannot be used fails alone."""
        with remembering_features():
            results = each_or_error(self.predict_records, records, UserError)
        return [Prediction(error=str(each)) if isinstance(each, UserError) else each for each in results]

    def predict_records(self, records: Sequence[Record]) -> list[Prediction]:
        return [one for chunk in chunked(records, self.task.chunk_size) for one in self._predict_chunk(chunk)]

    def _predict_chunk(self, records: Sequence[Record]) -> list[Prediction]:
        inputs = list(map(self.inputs_of, records))
        present = [at for at, record in enumerate(inputs) if self.task.predicts_blanks or not record.is_blank]
        predictions = [Prediction() for _ in records]
        trained_length = self.task.max_length
        with self.running():
            for rows, sizes, batch in self.batches([inputs[at] for at in present]):
                places = [present[row] for row in rows]
                predicted = self.task.predict(self.model, batch, [inputs[at] for at in places])
                for at, size, prediction in zip(places, sizes, predicted, strict=True):
                    if size > trained_length and not self.task.stream_window:
                        long = (
                            f"the input has {size} tokens and was read whole, but training stopped at {trained_length}"
                        )
                        prediction.warning = "; ".join(filter(None, (long, prediction.warning)))
                    predictions[at] = prediction
        return predictions

    def inputs_of(self, record: Record) -> Record:
        return replace(record, values={field: record[field] for field in self.task.inputs})

    def one_by_one(self, records: Sequence[Record]) -> Iterator[tuple[Record, Batch]]:
        """A batch for each record, but none for one past `max_input_length`, as a line of running text may be."""
        for chunk in chunked(records, self.task.chunk_size):
            examples = Examples.of(self.task.encode(chunk))
            for row in np.flatnonzero(examples.sizes <= self.task.recipe.max_input_length):
                yield chunk[row], to_device(collate(examples, np.array([row])), self.device)

    def batches(self, records: Sequence[Record]) -> Iterator[tuple[list[int], list[int], Batch]]:
        """Batches of like length: the records' places, their sizes, and their tensors."""
        if not records:
            return
        examples, recipe = Examples.of(self.task.encode(records)), self.task.recipe
        refuse_overlong(examples, records, recipe.max_input_length)
        tokens = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _GPU_BATCH_TOKENS
        for planned in plan_batches(examples.sizes, int(tokens * self.task.steps_per_token)):
            most = recipe.batch_size or len(planned)
            for start in range(0, len(planned), most):
                rows = planned[start : start + most]
                yield rows.tolist(), examples.sizes[rows].tolist(), to_device(collate(examples, rows), self.device)

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            if_out_of_memory("Lower batch_size or search.beam_size."),
            torch.no_grad(),
            torch.autocast(self.device.type, torch.bfloat16, self.bfloat16),
            int8_products(self.int8),
            fixed_weights(self._kept),
        ):
            yield

    def records(self, inputs: Iterable[Input]) -> list[Record]:
        fields = self.task.inputs
        if isinstance(inputs, str | os.PathLike | Mapping):
            raise UserError("predict takes a list of inputs. Write [input] for one.")
        records = []
        for number, item in enumerate(inputs, 1):
            values = item if isinstance(item, Mapping) else {fields[0]: item}
            if missing := [field for field in fields if field not in values]:
                raise UserError(f"input {number} lacks {', '.join(missing)}. Give a dictionary of {', '.join(fields)}.")
            records.append(
                make_record({field: values[field] for field in fields}, self.task.fields, f"input {number}", number)
            )
        return records


def report_warnings(records: Sequence[Record], predictions: Sequence[Prediction]) -> None:
    pairs = zip(records, predictions, strict=True)
    say_some([f"{record.where}: {prediction.warning}" for record, prediction in pairs if prediction.warning])
    for prediction in predictions:
        if prediction.error:
            say(f"error: {prediction.error}")

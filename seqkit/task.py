"""The plugin contract. A task never sees Lightning, precision or CUDA graphs, and gets them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from seqkit.data import Batch, CorpusSize, DataFile, Example, Fields, FileField, Placed, Record, Tokenizer
from seqkit.errors import UserError
from seqkit.graphs import Graph
from seqkit.recipe import Recipe
from seqkit.search import Step
from seqkit.views import Explanation

__all__ = ["CONTRACT_VERSION", "Carried", "Fusable", "Loss", "Prediction", "Scores", "Table", "Task"]

CONTRACT_VERSION = 1  # rises only with a change that breaks existing tasks

R = TypeVar("R", bound=Recipe)

Scores = dict[str, float | str]  # a string says how a score was made
Table = list[list[str | float]]  # the first row is its header
Carried = tuple[Tensor, ...]


class Loss(NamedTuple):
    """A sum and a count, so that an update is normalised by its true number of tokens."""

    total: Tensor
    count: Tensor  # type: ignore[assignment]  # hides tuple.count


class Fusable(NamedTuple):
    """A language model, as a search sees it."""

    step: Step  # its memory is None
    state: Any  # for one row, before any token
    start: int  # the token that a text's first one follows
    tokenizer: Tokenizer
    device: torch.device


@dataclass
class Prediction:
    text: str = ""
    details: dict[str, Any] = field(default_factory=dict)  # shown by --json
    alternatives: list[dict[str, Any]] = field(default_factory=list)  # the n best, this one first
    warning: str | None = None
    multiline: bool = False  # whether the user asked for text that may span lines
    header: str = ""  # a line that stands once above all such texts, as in a CSV file
    error: str | None = None  # why the input could not be used

    @property
    def line(self) -> str:
        """The text on one line, so that output stays aligned with input."""
        return self.text if self.multiline else " ".join(self.text.splitlines())

    @property
    def whole_text(self) -> str:
        return f"{self.header}\n{self.text}" if self.header else self.text

    def as_json(self) -> dict[str, Any]:
        optional = {"n_best": self.alternatives, "warning": self.warning, "error": self.error}
        return {"text": self.text, **self.details, **{name: value for name, value in optional.items() if value}}


class Task(ABC, Generic[R]):
    """Data flows through the abstract methods in their order here. The others are optional."""

    contract: ClassVar[int] = 1
    """The version of this contract that the task is written for."""
    recipe_class: type[R]
    fields: Fields
    """Each field's parser, in the order of a table without a header."""
    inputs: tuple[str, ...]
    """The fields that `predict` is given."""
    optional_fields: ClassVar[tuple[str, ...]] = ()
    """These leave `fields` and `inputs` unless the training data has them."""
    capturable: ClassVar[bool] = True
    """The promise that `forward`, by default all of `loss`, reads no value on the host and shapes nothing by one."""
    usual_max_length: ClassVar[int] = 4096
    """Stands in for `data.max_length`."""
    has_independent_records: ClassVar[bool] = True
    """False, as for overlapping windows of a series, rules out the bootstrap and fine-tuning."""
    sample_held_out: ClassVar[int] = 500
    """The synthetic records to make for validation, and as many for the test."""
    steps_per_token: float = 1
    """How many steps of an example cost as much as a token of text. Batches for prediction grow by it."""
    predicts_blanks = False
    """Whether a blank input goes to `predict`, and does not simply get a blank answer."""
    stream_window: int | None = None
    """If set, the examples are joined end to end and read so many steps at a time by `stream_loss`."""

    def __init__(self, recipe: R) -> None:
        self.recipe = recipe
        self.assets: dict[str, Any] = {}  # what `learn` returned
        self.echo: Callable[[str], None] | None = None  # on a terminal, takes a prediction's text so far
        absent = set(self.optional_fields) - set(recipe.data.columns)
        self.fields = {name: parser for name, parser in self.fields.items() if name not in absent}
        self.inputs = tuple(name for name in self.inputs if name not in absent)

    @property
    def max_length(self) -> int:
        """The longest example that training takes."""
        return self.recipe.data.max_length or self.usual_max_length

    @property
    def chunk_size(self) -> int:
        """The records to encode at a time. Those that name files make far larger examples."""
        return 256 if self.reads_files else 10_000

    @property
    def reads_files(self) -> bool:
        return any(isinstance(parser, FileField) for parser in self.fields.values())

    @property
    def augments(self) -> bool:
        """Whether to call `augment`, which makes each batch slower to build."""
        return self.defines("augment")

    def defines(self, method: str) -> bool:
        """Whether the task has its own version of an optional method."""
        return getattr(type(self), method) is not getattr(Task, method)

    @abstractmethod
    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        """Tokenisers and JSON values made from the training data. They travel with the model."""

    @abstractmethod
    def encode(self, records: Sequence[Record]) -> list[Example]:
        """Arrays [time, ...] for each record. Records to predict for hold only the `inputs`."""

    @abstractmethod
    def build_model(self) -> nn.Module: ...

    @abstractmethod
    def loss(self, model: Any, batch: Batch) -> Loss:
        """Rows of length 0 are filler, and must add nothing."""

    @abstractmethod
    def predict(self, model: Any, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        """A prediction for each row, from the `inputs` alone."""

    @abstractmethod
    def metrics(self) -> dict[str, Literal["max", "min"]]:
        """The names of the scores, and which way is better. The first picks the best model by default."""

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        """The metrics over a whole split. A task that leaves this out is scored without predicting."""
        return {}

    def score_loss(self, total: float, count: float, records: Sequence[Record]) -> Scores:
        """The metrics that follow from a whole split's loss, such as perplexity."""
        return {}

    def tables(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> dict[str, Table]:
        """A closer look at the test results, such as a confusion matrix, by title."""
        return {}

    def explain(self, model: Any, batch: Batch, record: Record, prediction: Prediction) -> Explanation:
        """For `seqkit plot`: run the model on this batch of one input, and say what there is to see."""
        self.predict(model, batch, [record])
        return Explanation()

    def export_graphs(self, model: Any, rows: int, steps: int) -> dict[str, Graph]:
        """For `seqkit export`: the model's functions by name, each with random inputs of about this size."""
        raise UserError(f"The task {self.recipe.task} cannot be exported: it does not define `export_graphs`.")

    def sample(self, count: int) -> list[dict[str, Any]]:
        """Distinct synthetic records for `data.sample`, the same at each call."""
        raise UserError(f"The task {self.recipe.task} has no sample data. Set data.train.")

    def read_file(self, file: DataFile) -> Iterable[Placed] | None:
        """The rows of a file in a format of the task's own; None leaves the file to the core."""
        return None

    def arrange(self, rows: Mapping[str, Iterable[Record]]) -> Mapping[str, Sequence[Record]]:
        """Each split's records, where rows are not examples one by one, as in a time series.

        `rows` has the splits that the user named. Beside train, the result must have valid.
        """
        raise NotImplementedError

    def group(self, record: Record) -> str:
        """Records of one group fall on one side when validation data is split off."""
        return repr(record[next(iter(self.fields))])

    def objection(self, example: Example) -> str | None:
        """Why training must leave this example out."""
        return None

    def batch_order(self, lengths: Mapping[str, Any]) -> Any:
        """From arrays of each entry's lengths, whole numbers by which equally long examples are sorted into batches."""
        return None

    def augment(self, example: Mapping[str, Any], rng: np.random.Generator) -> Example:
        """A random variant of a training example's arrays, which are read-only."""
        return example

    def forward(self, model: Any, batch: Batch) -> tuple[Tensor, ...]:
        """The part of `loss` that a CUDA graph captures. With `finish_loss`, for a loss that reads on the host."""
        return self.loss(model, batch)

    def finish_loss(self, batch: Batch, *outputs: Tensor) -> Loss:
        """The rest of `loss`, from the outputs of `forward`. It uses no weights."""
        return Loss(*outputs)

    def language_model(self, model: Any) -> Fusable | None:
        """The model in the form that another task's search can fuse with its own."""
        return None

    def review(self, records: Sequence[Record]) -> Iterable[str]:
        """What the user should know about validation or test records, such as labels unseen in training."""
        return ()

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        """Settings, by dotted name, that suit this corpus. Those that the user gave win."""
        return {}

    def to_show(self, records: list[Record]) -> list[Record]:
        """From a few held-out records, those whose predictions `fit` ends with."""
        return records

    def count_tokens(self, batch: Batch) -> Tensor:
        """For tokens per second."""
        return next(iter(batch.values())).lengths.sum()

    def initial_state(self, model: Any, rows: int) -> Carried:
        """What `stream_loss` starts from."""
        raise NotImplementedError

    def stream_loss(self, model: Any, batch: Batch, state: Carried) -> tuple[Loss, Carried]:
        """The loss of one window, and the state for the next. No gradient flows between windows."""
        raise NotImplementedError

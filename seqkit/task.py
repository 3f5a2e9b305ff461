"""The plugin contract. A task never sees Lightning, precision or CUDA graphs, and gets them all."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from torch import Tensor, nn

from seqkit.data import Batch, CorpusSize, Example, Fields, Record
from seqkit.errors import UserError
from seqkit.recipe import Recipe

R = TypeVar("R", bound=Recipe)

Scores = dict[str, float | str]  # a string says how a score was made


class Loss(NamedTuple):
    """A sum and a count, so that an update is normalised by its true number of tokens."""

    total: Tensor
    count: Tensor  # type: ignore[assignment]  # hides tuple.count


@dataclass
class Prediction:
    text: str = ""
    details: dict[str, Any] = field(default_factory=dict)  # shown by --json
    alternatives: list[dict[str, Any]] = field(default_factory=list)  # the n best, this one first
    warning: str | None = None

    @property
    def line(self) -> str:
        """The text on one line, so that output stays aligned with input."""
        return " ".join(self.text.splitlines())

    def as_json(self) -> dict[str, Any]:
        optional = {"n_best": self.alternatives, "warning": self.warning}
        return {"text": self.text, **self.details, **{name: value for name, value in optional.items() if value}}


class Task(ABC, Generic[R]):
    """Data flows through the methods in their order here."""

    recipe_class: type[R]
    fields: ClassVar[Fields]
    """Each field's parser, in the order of a table without a header."""
    inputs: ClassVar[tuple[str, ...]]
    """The fields that `predict` is given."""
    capturable: ClassVar[bool] = True
    """The promise that `loss` reads no tensor on the host and makes no shape from a tensor's values."""

    def __init__(self, recipe: R) -> None:
        self.recipe = recipe
        self.assets: dict[str, Any] = {}  # what `learn` returned

    def sample(self, count: int) -> list[dict[str, Any]]:
        """Distinct synthetic records for `data.sample`, the same at each call."""
        raise UserError(f"The task {self.recipe.task} has no sample data. Set data.train.")

    @abstractmethod
    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        """Tokenisers and JSON values made from the training data. They travel with the model."""

    @abstractmethod
    def encode(self, records: Sequence[Record]) -> list[Example]:
        """Arrays [time, ...] for each record. Records to predict for hold only the `inputs`."""

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        """Settings, by dotted name, that suit this corpus. Those that the user gave win."""
        return {}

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

    @abstractmethod
    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        """The metrics over a whole split."""

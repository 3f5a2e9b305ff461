from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from seqkit import UserError
from seqkit.data import Batch, CorpusSize, DataFile, Example, Fields, Placed, Record, frames, words
from seqkit.graphs import Graph
from seqkit.labels import UNSEEN, ClassCounts, confusion_matrix, numbered, unscored_rows, unseen_labels
from seqkit.nn import Padded
from seqkit.sections import ReaderRecipe, SequenceReader
from seqkit.settings import refusal
from seqkit.task import Loss, Prediction, Scores, Table, Task
from seqkit.views import Explanation
from seqkit_tagging.formats import read_tagged
from seqkit_tagging.model import Tagger, TaggerSettings
from seqkit_tagging.sample import sample_sentences
from seqkit_tagging.spans import OUTSIDE, Scheme

_MOST_TAGS = 2000


class TaggingRecipe(ReaderRecipe):
    inference_settings: ClassVar[tuple[str, ...]] = (*ReaderRecipe.inference_settings, "outside_penalty")

    model: TaggerSettings = TaggerSettings()
    outside_penalty: float = 0.0
    """Taken from the score of the tag O in decoding. More finds more spans: it trades precision for recall."""

    @model_validator(mode="after")
    def _tokens_are_given(self) -> Self:
        if self.tokenizer.type != "words" or self.tokenizer.split != "punctuation":
            raise refusal("tokenizer", "cannot change its type or split here: the data says what the tokens are")
        return self


class Tagging(Task[TaggingRecipe]):
    """A tag for each token of a sentence, or for each frame of a sequence of vectors or pictures."""

    recipe_class = TaggingRecipe
    fields: Fields = {"tokens": words, "tags": words}
    inputs: tuple[str, ...] = ("tokens",)

    def __init__(self, recipe: TaggingRecipe) -> None:
        super().__init__(recipe)
        self.input, self.is_text = recipe.sequence_input(), recipe.input == "text"
        if not self.is_text:
            self.fields, self.inputs = {"frames": frames, "tags": words}, ("frames",)

    @cached_property
    def scheme(self) -> Scheme:
        return Scheme(self.assets["tags"])

    def sample(self, count: int) -> list[dict[str, Any]]:
        return [{"tokens": tokens, "tags": tags} for tokens, tags in sample_sentences(count)]

    def read_file(self, file: DataFile) -> Iterable[Placed] | None:
        return read_tagged(file) if self.is_text else None

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        moves = {move for record in train for move in pairwise(["", *record["tags"], ""])}
        tags = sorted({tag for tag, _ in moves} - {""})
        if all("" in move for move in moves):
            raise UserError(
                "Each training sentence has only one tag. A table needs a whole sentence in each row, or else "
                "the header token,tag and an empty row only after each sentence."
            )
        if self.is_text and len(tags) > max(20, 2 * _few_tokens(train)):
            raise UserError(
                f"The training data has far more tags, such as {tags[-1]!r}, than tokens. If the columns are in "
                "another order, say so, as in data.columns.tags=1 data.columns.tokens=2"
            )
        if len(tags) > _MOST_TAGS:
            raise UserError(
                f"The training data has {len(tags):,} tags, past the limit of {_MOST_TAGS:,}. Check data.columns."
            )
        return {
            "tags": tags,
            "allowed_moves": Scheme(tags).allowed_moves(moves),
            **self.input.learn(train, self.inputs),
        }

    def review(self, records: Sequence[Record]) -> Iterable[str]:
        yield from unseen_labels(((record.where, record["tags"]) for record in records), set(self.assets["tags"]))
        yield from unscored_rows(records)

    def encode(self, records: Sequence[Record]) -> list[Example]:
        sequences = self.input.encode(records, self.inputs[0], self.assets)
        if "tags" not in records[0].values:
            return [{"steps": steps} for steps in sequences]
        numbers, pairs = numbered(self.assets["tags"]), list(zip(records, sequences, strict=True))
        for record, steps in pairs:
            if len(steps) != len(tags := [tag for tag in record["tags"] if tag]):
                raise UserError(f"{record.where}: {len(steps)} {self.inputs[0]} have {len(tags)} tags. Each needs one.")
        return [{"steps": steps, "tags": [numbers.get(tag, UNSEEN) for tag in each["tags"]]} for each, steps in pairs]

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        return {"optimizer.average": 0.998, **self.recipe.reader_defaults()}

    def build_model(self) -> Tagger:
        return Tagger(self.recipe.model, SequenceReader(self.recipe, self.assets), self.assets["allowed_moves"])

    def loss(self, model: Tagger, batch: Batch) -> Loss:
        return model.loss(batch["steps"], batch["tags"])

    def predict(self, model: Tagger, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        steps = batch["steps"]
        rows = zip(model.best_tags(steps, self._penalties()).tolist(), steps.lengths.tolist(), records, strict=True)
        return [
            self._prediction([self.assets["tags"][tag] for tag in row[:length]], each) for row, length, each in rows
        ]

    def _penalties(self) -> list[float]:
        return [self.recipe.outside_penalty * (tag == OUTSIDE) for tag in self.assets["tags"]]

    def _prediction(self, tags: list[str], record: Record) -> Prediction:
        details = {"tags": tags, "spans": [span._asdict() for span in self.scheme.spans(tags)]}
        if not self.is_text:
            return Prediction(" ".join(tags), details)
        line = " ".join(f"{token}/{tag}" for token, tag in zip(record["tokens"], tags, strict=True))
        return Prediction(line, {"tokens": record["tokens"], **details})

    def explain(self, model: Tagger, batch: Batch, record: Record, prediction: Prediction) -> Explanation:
        model(model.reader.embed(batch["steps"]))
        return Explanation(self.input.step_names(record, self.inputs[0], self.assets))

    def export_graphs(self, model: Tagger, rows: int, steps: int) -> dict[str, Graph]:
        def scores(steps: Padded) -> dict[str, Any]:
            return dict(zip(("emissions", "transitions"), model.scores(steps, self._penalties()), strict=True))

        return {"model": Graph(scores, {"steps": self.input.random_steps(self.assets, rows, steps)})}

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        """Where most tags are O, accuracy says little."""
        has_spans = "tags" not in self.assets or self.scheme.marks_spans
        return dict.fromkeys(["span_f1", "accuracy"] if has_spans else ["accuracy", "span_f1"], "max")

    def _counts(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> tuple[ClassCounts, ClassCounts]:
        """Of tokens, and of spans."""
        by_token, by_span = ClassCounts(), ClassCounts()
        for prediction, record in zip(predictions, records, strict=True):
            if record.is_complete:
                both = prediction.details["tags"], record["tags"]
                by_token.add(*([(tag, at) for at, tag in enumerate(tags)] for tags in both))
                by_span.add(*([(span.label, span) for span in self.scheme.spans(tags)] for tags in both))
        return by_token, by_span

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        by_token, by_span = self._counts(predictions, records)
        return {"accuracy": by_token.hits.total() / by_token.true.total(), "span_f1": by_span.micro_f1()}

    def tables(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> dict[str, Table]:
        by_token, by_span = self._counts(predictions, records)
        tables = {"By span": by_span.table()} if self.scheme.marks_spans else {"By tag": by_token.table()}
        answers = [(one, each) for one, each in zip(predictions, records, strict=True) if each.is_complete]
        predicted = (tag for one, _ in answers for tag in one.details["tags"])
        true = (tag for _, each in answers for tag in each["tags"])
        return tables | {"Confusion matrix": confusion_matrix(predicted, true)}


def _few_tokens(train: Iterable[Record]) -> int:
    """The distinct tokens of the first sentences."""
    return len({token for record in islice(train, 10_000) for token in record["tokens"]})

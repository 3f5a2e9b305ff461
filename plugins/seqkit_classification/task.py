from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit import UserError
from seqkit.data import Batch, CorpusSize, Example, Fields, Record, frames, items, text
from seqkit.errors import did_you_mean
from seqkit.graphs import Graph
from seqkit.labels import UNSEEN, ClassCounts, confusion_matrix, numbered, unscored_rows, unseen_labels
from seqkit.nn import Padded
from seqkit.sections import SequenceReader
from seqkit.task import Loss, Prediction, Scores, Table, Task
from seqkit.views import Explanation, Highlights
from seqkit_classification.label_set import count_labels, speller, written_labels
from seqkit_classification.model import Classifier
from seqkit_classification.sample import sample_keys, sample_reviews
from seqkit_classification.settings import ClassificationRecipe


def one_label(value: Any) -> str:
    if isinstance(value, list):
        raise ValueError("is a list. If an example can have several, set multi_label=true")
    return text(value)


class Classification(Task[ClassificationRecipe]):
    """Labels for a text, a pair of texts, or a sequence of vectors or pictures."""

    recipe_class = ClassificationRecipe
    fields: Fields = {"text": text, "text2": text, "label": one_label}
    inputs: tuple[str, ...] = ("text", "text2")
    optional_fields = ("text2",)

    def __init__(self, recipe: ClassificationRecipe) -> None:
        super().__init__(recipe)
        self.input = recipe.sequence_input()
        if recipe.input != "text":
            self.fields, self.inputs = {"frames": frames, "label": one_label}, ("frames",)
        if recipe.multi_label:
            self.fields = {**self.fields, "label": self._label_set}

    def _label_set(self, value: Any) -> tuple[str, ...]:
        """A tuple, since having no label is an answer and not a missing value."""
        return tuple(sorted(set(items(value, self.recipe.label_separator)) - {""}))

    def _true_labels(self, record: Record) -> tuple[str, ...]:
        """As the model spells them."""
        return tuple(sorted({self._spelling(label) for label in written_labels(record)}))

    @cached_property
    def _spelling(self) -> Callable[[str], str]:
        return str if self.recipe.label_variants == "keep" else speller(self.assets["labels"])

    def sample(self, count: int) -> list[dict[str, Any]]:
        pairs = sample_keys(count, self.recipe.sample_gap) if self.recipe.sample_gap else sample_reviews(count)
        return [{"text": text, "label": label} for text, label in pairs]

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        counts, examples = count_labels(train, self.recipe)
        weights = self._weights(labels := sorted(counts), counts, examples)
        return {"labels": labels, "class_weights": weights, **self.input.learn(train, self.inputs)}

    def _weights(self, labels: list[str], counts: Counter[str], examples: int) -> list[float]:
        given = self.recipe.class_weights
        if isinstance(given, dict):
            for label in given.keys() - counts.keys():
                raise UserError(
                    f"class_weights.{label} is not a label of the training data. {did_you_mean(label, labels)}"
                )
            return [given.get(label, 1.0) for label in labels]
        if self.recipe.multi_label:  # each label's yes weighs as much as its no
            return [max(1, examples - counts[label]) / counts[label] for label in labels]
        return [examples / len(labels) / counts[label] for label in labels]

    def review(self, records: Sequence[Record]) -> Iterable[str]:
        yield from unseen_labels(
            ((each.where, self._true_labels(each)) for each in records), set(self.assets["labels"])
        )
        yield from unscored_rows(records)

    def encode(self, records: Sequence[Record]) -> list[Example]:
        columns: dict[str, Sequence[Any]] = {
            field: self.input.encode(records, field, self.assets) for field in self.inputs
        }
        if "label" in records[0].values:
            numbers = numbered(self.assets["labels"])
            if self.recipe.multi_label:
                columns["label"] = [np.isin(list(numbers), self._true_labels(each))[None] for each in records]
            else:
                columns["label"] = [[numbers.get(self._spelling(each["label"]), UNSEEN)] for each in records]
        return [{name: rows[at] for name, rows in columns.items()} for at in range(len(records))]

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        epochs = min(30, max(3, round(5 * (7000 / corpus.examples) ** 0.3)))  # a classifier overfits early
        return {
            "trainer.max_epochs": epochs,
            "optimizer.lr": 0.001,
            "optimizer.average": 0.998,
            **self.recipe.reader_defaults(),
        }

    def build_model(self) -> nn.ModuleList:
        settings, weights, is_pair = self.recipe.model, self.assets["class_weights"], len(self.inputs) == 2
        readers = (SequenceReader(self.recipe, self.assets) for _ in range(settings.members))
        return nn.ModuleList(Classifier(settings, reader, weights, is_pair) for reader in readers)

    def loss(self, model: Iterable[Classifier], batch: Batch) -> Loss:
        sequences = [batch[field] for field in self.inputs]
        losses = [member.reader.loss(partial(self._loss, member, batch["label"]), *sequences) for member in model]
        return Loss(torch.stack([loss.total for loss in losses]).mean(), losses[0].count)

    def _loss(self, model: Classifier, labels: Padded, *embedded: Padded) -> Loss:
        logits, gold, counts = model(*embedded), labels.values[:, 0], labels.lengths > 0
        if self.recipe.multi_label:
            each = F.binary_cross_entropy_with_logits(
                logits, gold.float(), pos_weight=model.class_weights, reduction="none"
            )
            return Loss(each.sum(1).where(counts, 0).sum(), counts.sum())
        gold = gold.where(counts, UNSEEN)
        total = F.cross_entropy(logits, gold, model.class_weights, ignore_index=UNSEEN, reduction="sum")
        return Loss(total, (gold != UNSEEN).sum())

    def _probabilities(self, model: Iterable[Classifier], batch: Batch) -> Tensor:
        """[batch, label], the members' mean."""
        logits = torch.stack([each(*(each.reader.embed(batch[field]) for field in self.inputs)) for each in model])
        return (logits.sigmoid() if self.recipe.multi_label else logits.softmax(-1)).mean(0)

    def predict(self, model: Iterable[Classifier], batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        predictions = []
        for row in self._probabilities(model, batch).tolist():
            ranked = dict(sorted(zip(self.assets["labels"], row, strict=True), key=lambda pair: -pair[1]))
            if self.recipe.multi_label:
                chosen = sorted(label for label, probability in ranked.items() if probability >= self.recipe.threshold)
                predictions.append(
                    Prediction(self.recipe.label_separator.join(chosen), {"labels": chosen, "probabilities": ranked})
                )
            else:
                best = next(iter(ranked))
                predictions.append(Prediction(best, {"label": best, "probabilities": ranked}))
        return predictions

    def explain(self, model: Iterable[Classifier], batch: Batch, record: Record, prediction: Prediction) -> Explanation:
        texts, pooling = [], self.recipe.model.pooling
        for field in self.inputs:
            weights = [each.pooling.weights(each.reader.encoder(each.reader.embed(batch[field]))) for each in model]
            names = self.input.step_names(record, field, self.assets)
            texts.append(list(zip(names, torch.cat(weights).mean(0)[:, 0].tolist(), strict=True)))
        view = Highlights(texts, f"{pooling} pooling; predicted: {prediction.text}")
        return Explanation(
            [name for name, _ in texts[0]], {"attention": view} if pooling in ("attention", "max") else {}
        )

    def export_graphs(self, model: Iterable[Classifier], rows: int, steps: int) -> dict[str, Graph]:
        batch = {field: self.input.random_steps(self.assets, rows, steps + at) for at, field in enumerate(self.inputs)}
        return {"model": Graph(lambda **batch: {"probabilities": self._probabilities(model, batch)}, batch)}

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        return dict.fromkeys(["micro_f1"] * self.recipe.multi_label + ["accuracy", "macro_f1"], "max")

    def _answers(
        self, predictions: Sequence[Prediction], records: Sequence[Record]
    ) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        """The predicted and true labels of each complete record."""
        pairs = ((one, each) for one, each in zip(predictions, records, strict=True) if each.is_complete)
        return [(tuple(one.details.get("labels", [one.text])), self._true_labels(each)) for one, each in pairs]

    def _counts(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> ClassCounts:
        counts = ClassCounts()
        for predicted, true in self._answers(predictions, records):
            counts.add([(label, None) for label in predicted], [(label, None) for label in true])
        return counts

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        answers, counts = self._answers(predictions, records), self._counts(predictions, records)
        accuracy = sum(predicted == true for predicted, true in answers) / len(answers)
        scores: Scores = {"accuracy": accuracy, "macro_f1": counts.macro_f1(), "micro_f1": counts.micro_f1()}
        return {name: scores[name] for name in self.metrics()}

    def tables(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> dict[str, Table]:
        tables = {"By class": self._counts(predictions, records).table()}
        if not self.recipe.multi_label:
            answers = self._answers(predictions, records)
            tables["Confusion matrix"] = confusion_matrix(
                (one[0] for one, _ in answers), (true[0] for _, true in answers)
            )
        return tables

"""Labels that stay the user's own strings, and the scores of predicted ones."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from seqkit.data import Record
from seqkit.task import Table

__all__ = ["UNSEEN", "ClassCounts", "confusion_matrix", "numbered", "unscored_rows", "unseen_labels"]

UNSEEN = -1  # the number of a label that training did not have
_CONFUSION_CORNER = "true \\ predicted"


def numbered(labels: Sequence[str]) -> dict[str, int]:
    return {label: number for number, label in enumerate(labels)}


def unseen_labels(labelled: Iterable[tuple[str, Iterable[str]]], known: Collection[str]) -> Iterator[str]:
    """A message for each new label among (place, labels), for a task's `review`."""
    places: dict[str, list[str]] = {}
    for where, labels in labelled:
        for label in labels:
            if label not in known:
                places.setdefault(label, []).append(where)
    for label, found in places.items():
        times = f" ({len(found):,} times in all)" if len(found) > 1 else ""
        yield f"{found[0]}: the label {label!r} is not in the training data, and is scored as wrong{times}"


def unscored_rows(records: Iterable[Record]) -> Iterator[str]:
    """For a task's `review`, if it scores only complete records."""
    if places := [record.where for record in records if not record.is_complete and not record.is_blank]:
        yield f"{places[0]}: a row with an empty field is not scored ({len(places):,} in all)"


class ClassCounts:
    """For each label: how often it was predicted, true, and both."""

    def __init__(self) -> None:
        self.predicted, self.true, self.hits = Counter[str](), Counter[str](), Counter[str]()

    def add(self, predicted: Collection[tuple[str, object]], true: Collection[tuple[str, object]]) -> None:
        """One example's items, each a label and what it labels."""
        self.predicted.update(label for label, _ in predicted)
        self.true.update(label for label, _ in true)
        self.hits.update(label for label, _ in set(predicted) & set(true))

    def micro_f1(self) -> float:
        return 2 * self.hits.total() / max(1, self.predicted.total() + self.true.total())

    def macro_f1(self) -> float:
        """Over the labels that are true or predicted at least once."""
        return sum(map(self._f1, self._labels())) / max(1, len(self._labels()))

    def table(self) -> Table:
        rows: Table = [["label", "precision", "recall", "f1", "count"]]
        for label in self._labels():
            hits, true = self.hits[label], self.true[label]
            rows.append([label, hits / max(1, self.predicted[label]), hits / max(1, true), self._f1(label), true])
        return rows

    def _labels(self) -> list[str]:
        return sorted(self.predicted | self.true)

    def _f1(self, label: str) -> float:
        return 2 * self.hits[label] / (self.predicted[label] + self.true[label])


def confusion_matrix(predicted: Iterable[str], true: Iterable[str]) -> Table:
    pairs = Counter(zip(true, predicted, strict=True))
    labels = sorted({label for pair in pairs for label in pair})
    rows: Table = [[row, *(pairs[row, column] for column in labels)] for row in labels]
    return [[_CONFUSION_CORNER, *labels], *rows]


def is_confusion_matrix(table: Table) -> bool:
    return table[0][0] == _CONFUSION_CORNER

"""Finding the training data's labels, and telling a second spelling from a second label."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from seqkit import UserError
from seqkit.data import Record, fold
from seqkit_classification.settings import ClassificationRecipe


def written_labels(record: Record) -> tuple[str, ...]:
    label = record["label"]
    return label if isinstance(label, tuple) else (label,) if label else ()


def _plain(label: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", fold(label))


def speller(known: Iterable[str]) -> Callable[[str], str]:
    """From a label to the known one of which it is a variant. Of several, the last wins."""
    exact = dict.fromkeys(known)
    by_plain = {_plain(label): label for label in exact}
    return lambda label: label if label in exact else by_plain.get(_plain(label), label)


def count_labels(train: Iterable[Record], recipe: ClassificationRecipe) -> tuple[Counter[str], int]:
    """How often each label occurs, and the number of examples."""
    written, places, examples, has_several = Counter[str](), dict[str, str](), 0, False
    for record in train:
        written.update(labels := written_labels(record))
        places |= {label: record.where for label in labels if label not in places}
        examples, has_several = examples + 1, has_several or len(labels) > 1
    if examples >= 20 and len(written) > 0.9 * examples:
        raise UserError(
            f"Nearly each training example has a label of its own, such as {next(iter(written))!r}. "
            "If the columns are in another order, say so, as in data.columns.label=1 data.columns.text=2"
        )
    for label in written if recipe.multi_label and not has_several else ():
        for mark in (mark for mark in ",;|" if mark in label):
            raise UserError(f'{places[label]}: {label!r} looks like several labels. Set "label_separator={mark}".')

    counts, usual = Counter[str](), dict[str, str]()
    for label, count in written.most_common():
        same = label if recipe.label_variants == "keep" else usual.setdefault(_plain(label), label)
        if same != label and recipe.label_variants == "refuse":
            raise UserError(
                f"{places[label]} has the label {label!r}, and {places[same]} has {same!r}. "
                "Set label_variants=merge if they are one label, or label_variants=keep if they are two."
            )
        counts[same] += count
    if len(counts) < (1 if recipe.multi_label else 2):
        raise UserError(f"The training data needs at least two different labels, but has {list(counts)}.")
    return counts, examples

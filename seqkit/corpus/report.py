"""What `seqkit check` and a run's report say about the data."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from seqkit.console import counted
from seqkit.corpus.preparation import Corpus
from seqkit.corpus.splits import Splits, task_reader
from seqkit.data import UNKNOWN, Record, Tokenizer, words


def describe_data(splits: Splits, corpus: Corpus) -> Iterator[str]:
    yield f"train: {counted(len(corpus.train), 'example')}; valid: {len(corpus.valid):,}"
    for name, lengths in corpus.train.lengths.items():
        if lengths.max() == 1:  # such as a label
            continue
        median, most, longest = np.quantile(lengths, (0.5, 0.99, 1)).round().astype(int)
        yield f"{name}: {lengths.sum():,} tokens; median length {median}, 99% up to {most}, longest {longest}"
    for name, asset in splits.task.assets.items():
        if isinstance(asset, Tokenizer):
            yield f"{name}: a vocabulary of {len(asset):,}"
    yield from _unknown_tokens(splits, corpus.valid)


def _unknown_tokens(splits: Splits, valid: list[Record]) -> Iterator[str]:
    """Of the fields that are read like the first, unless a frozen model reads that."""
    task = splits.task
    first = next(iter(task.fields.values()))
    for field, parser in task.fields.items():
        tokenizer = task.assets.get(f"{field}_tokenizer", task.assets.get("tokenizer"))
        is_text = parser is first and (field in task.inputs or parser is not words)  # tags are listed like words
        if isinstance(tokenizer, Tokenizer) and is_text and not (task.reads_files or "backbone" in task.assets):
            values = (record[field] for record in valid)
            rows = tokenizer.encode([value if isinstance(value, str) else " ".join(value) for value in values])
            share = sum(row.count(UNKNOWN) for row in rows) / max(1, sum(map(len, rows)))
            yield f"{field}: {share:.2%} of the validation data's tokens are unknown"


def describe_repeats(splits: Splits) -> Iterator[str]:
    """It reads all the data again."""
    if splits.task.defines("arrange") or splits.task.stream_window:
        return

    def hashes(records: Iterable[Record]) -> NDArray[np.int64]:
        """[record, (of all fields, of the inputs)]."""
        inputs = splits.task.inputs
        pairs = (
            (hash(repr(each.values)), hash(repr([each[field] for field in inputs])))
            for each in records
            if each.is_complete
        )
        return np.fromiter(pairs, np.dtype((np.int64, 2)))

    mixed = (task_reader(splits.task, corpus.train, "train") for corpus in splits.data.mix)
    train, name = hashes(chain(splits.read("train"), *mixed)), "data.train" + " or data.mix" * bool(splits.data.mix)
    yield f"duplicates: {len(train) - len(np.unique(train[:, 0])):,} rows of {name} repeat an earlier one"
    for split in filter(splits.has, ("valid", "test")):
        own = hashes(splits.read(split))
        whole, inputs = (int(np.isin(own[:, at], train[:, at]).sum()) for at in (0, 1))
        yield f"overlap: {inputs:,} of {len(own):,} {split} inputs are in {name}, {whole:,} with the same answer"

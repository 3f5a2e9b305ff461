"""Encoded examples, written once and memory-mapped."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seqkit.data.records import Record
from seqkit.errors import UserError
from seqkit.files import read_json, write_json

Example = Mapping[str, ArrayLike]  # each [time, ...], of whole numbers or floats
Indices = NDArray[np.int64]


class CorpusSize(NamedTuple):
    examples: int
    tokens: int  # the sum of each example's longest sequence


class Ragged(NamedTuple):
    """Sequences end to end."""

    values: NDArray[Any]  # [sum of lengths, ...]
    offsets: Indices  # [sequences + 1]

    @classmethod
    def join(cls, sequences: Sequence[ArrayLike]) -> Self:
        arrays = [np.asarray(sequence) for sequence in sequences]
        values = np.concatenate([array for array in arrays if len(array)] or [np.zeros(0, np.int32)])
        dtype = np.int32 if values.dtype.kind != "f" else np.float16 if values.dtype == np.float16 else np.float32
        return cls(values.astype(dtype), np.cumsum([0, *map(len, arrays)]))

    def pad(self, starts: Indices, lengths: Indices, rows: int, width: int) -> tuple[NDArray[Any], Indices]:
        """These stretches as values [rows, width, ...] and lengths [rows]. Past the end they wrap around."""
        starts, lengths = (np.pad(each, (0, rows - len(each))) for each in (starts, lengths))
        time = np.arange(width)
        real = time < lengths[:, None]
        padded = np.zeros(
            (rows, width, *self.values.shape[1:]), np.float32 if self.values.dtype.kind == "f" else np.int64
        )
        padded[real] = self.values[(starts[:, None] + time)[real] % max(1, len(self.values))]
        return padded, lengths


class Examples:
    """Examples as one ragged array for each of their entries."""

    def __init__(self, arrays: dict[str, Ragged]) -> None:
        self.arrays = arrays
        self.lengths = {name: np.diff(ragged.offsets) for name, ragged in arrays.items()}
        self.sizes: Indices = np.maximum.reduce(list(self.lengths.values())).clip(min=1)

    def __len__(self) -> int:
        return len(self.sizes)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        return cls({name: Ragged.join([example[name] for example in examples]) for name in examples[0]})

    @classmethod
    def open(cls, folder: Path) -> Self:
        arrays = {}
        for name, (dtype, shape) in read_json(folder / "arrays.json").items():
            offsets = np.concatenate([[0], np.fromfile(folder / f"{name}.lengths", np.int64).cumsum()])
            values = np.memmap(folder / f"{name}.values", dtype, "r", shape=(offsets[-1], *shape))
            arrays[name] = Ragged(values, offsets)
        return cls(arrays)

    @staticmethod
    def write(chunks: Iterable["Examples"], folder: Path) -> None:
        folder.mkdir()
        layout: dict[str, tuple[str, tuple[int, ...]]] = {}
        for chunk in chunks:
            for name, ragged in chunk.arrays.items():
                dtype, _ = layout.setdefault(name, (ragged.values.dtype.name, ragged.values.shape[1:]))
                with (folder / f"{name}.values").open("ab") as values:
                    values.write(ragged.values.astype(dtype, casting="same_kind").tobytes())
                with (folder / f"{name}.lengths").open("ab") as lengths:
                    lengths.write(chunk.lengths[name].tobytes())
        write_json(folder / "arrays.json", layout)


def example_size(example: Example) -> int:
    """The length of its longest sequence."""
    return max(len(np.atleast_1d(sequence)) for sequence in example.values())


def refuse_overlong(examples: Examples, records: Sequence[Record], limit: int) -> None:
    longest = int(examples.sizes.argmax())
    if examples.sizes[longest] > limit:
        raise UserError(
            f"{records[longest].where}: {examples.sizes[longest]:,} tokens are past the limit of {limit:,}. "
            "Split the text, or raise max_input_length."
        )

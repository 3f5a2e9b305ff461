"""Encoded examples, written once and memory-mapped."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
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


@dataclass(frozen=True, eq=False)
class Window:
    """A stretch of an array [time, ...]. Examples whose windows overlap are stored without repeating it."""

    whole: NDArray[Any]
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.whole[self.start : self.stop], dtype, copy=copy or None)


class Ragged(NamedTuple):
    """Sequences in one array."""

    values: NDArray[Any]  # [steps, ...]
    starts: Indices  # [sequences]
    lengths: NDArray[np.int32]  # [sequences]

    @classmethod
    def join(cls, sequences: Sequence[Any]) -> Self:
        lengths = np.fromiter(map(len, sequences), np.int32, len(sequences))
        starts, kinds = lengths.cumsum(dtype=np.int64) - lengths, set(map(type, sequences))
        if kinds == {list}:
            values = np.array(list(chain.from_iterable(sequences)))
        else:
            if kinds == {Window}:
                sequences, starts = _without_repeats(sequences)
            arrays = [np.asarray(sequence) for sequence in sequences]
            values = np.concatenate([array for array in arrays if len(array)] or arrays[:1])
        is_whole = values.dtype.kind != "f" or values.shape == (0,)  # an empty list has no type
        dtype = np.int32 if is_whole else np.float16 if values.dtype == np.float16 else np.float32
        return cls(values.astype(dtype, copy=False), starts, lengths)

    def pad(self, starts: Indices, lengths: NDArray[Any], rows: int, width: int) -> tuple[NDArray[Any], Indices]:
        """These stretches as values [rows, width, ...] and lengths [rows]. Past the end they wrap around."""
        starts, lengths = (np.pad(each.astype(np.int64), (0, rows - len(each))) for each in (starts, lengths))
        time = np.arange(width)
        real = time < lengths[:, None]
        padded = np.zeros(
            (rows, width, *self.values.shape[1:]), np.float32 if self.values.dtype.kind == "f" else np.int64
        )
        padded[real] = self.values[(starts[:, None] + time)[real] % max(1, len(self.values))]
        return padded, lengths


def _without_repeats(windows: Sequence[Window]) -> tuple[list[NDArray[Any]], Indices]:
    """The stretches that the windows cover, and where each window starts once those are joined."""
    stretches: list[Window] = []
    starts, stored = np.zeros(len(windows), np.int64), 0
    ranks: dict[int, int] = {}
    order = [(ranks.setdefault(id(each.whole), len(ranks)), each.start, at) for at, each in enumerate(windows)]
    for *_, at in sorted(order):
        window = windows[at]
        if stretches and stretches[-1].whole is window.whole and window.start <= stretches[-1].stop:
            stretches[-1] = replace(stretches[-1], stop=max(stretches[-1].stop, window.stop))
        else:
            stored += len(stretches[-1]) if stretches else 0
            stretches.append(window)
        starts[at] = stored + window.start - stretches[-1].start
    return [np.asarray(stretch) for stretch in stretches], starts


class Examples:
    """Examples as one ragged array for each of their entries."""

    def __init__(self, arrays: dict[str, Ragged]) -> None:
        self.arrays = arrays
        self.lengths = {name: ragged.lengths for name, ragged in arrays.items()}
        self.sizes: NDArray[np.int32] = reduce(np.maximum, self.lengths.values()).clip(min=1)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, at: int) -> dict[str, NDArray[Any]]:
        return {name: values[starts[at] :][: lengths[at]] for name, (values, starts, lengths) in self.arrays.items()}

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        return cls({name: Ragged.join([example[name] for example in examples]) for name in examples[0]})

    @classmethod
    def open(cls, folder: Path) -> Self:
        def mapped(file: str, dtype: Any, shape: Sequence[int] = ()) -> NDArray[Any]:
            is_empty = not (folder / file).stat().st_size  # which cannot be mapped
            flat = np.zeros(0, dtype) if is_empty else np.asarray(np.memmap(folder / file, dtype, "r"))
            return flat.reshape(-1, *shape)

        return cls(
            {
                name: Ragged(
                    mapped(f"{at}.values", *layout), mapped(f"{at}.starts", "i8"), mapped(f"{at}.lengths", "i4")
                )
                for at, (name, layout) in enumerate(read_json(folder / "arrays.json").items())
            }
        )

    @staticmethod
    def write(chunks: Iterable["Examples"], folder: Path) -> None:
        folder.mkdir()
        layout: dict[str, tuple[str, tuple[int, ...]]] = {}
        stored: Counter[str] = Counter()
        for chunk in chunks:
            for at, (name, (values, starts, lengths)) in enumerate(chunk.arrays.items()):
                dtype, _ = layout.setdefault(name, (values.dtype.name, values.shape[1:]))
                parts = Ragged(values.astype(dtype, casting="same_kind"), starts + stored[name], lengths)
                for part, array in parts._asdict().items():
                    with (folder / f"{at}.{part}").open("ab") as file:
                        file.write(array.tobytes())
                stored[name] += len(values)
        write_json(folder / "arrays.json", layout)


def refuse_overlong(examples: Examples, records: Sequence[Record], limit: int) -> None:
    longest = int(examples.sizes.argmax())
    if examples.sizes[longest] > limit:
        raise UserError(
            f"{records[longest].where}: {examples.sizes[longest]:,} tokens are past the limit of {limit:,}. "
            "Split the text, or raise max_input_length."
        )

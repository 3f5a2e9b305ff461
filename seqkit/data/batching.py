"""Batches by token budget: examples of like length together, so that little is padding."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from seqkit.data.examples import Examples, Indices
from seqkit.nn.padding import Padded

Batch = dict[str, Padded]  # an entry for each array of an example


def round_up(size: int) -> int:
    """To one of eight sizes between a power of two and the next, so that few shapes arise."""
    step = 1 << max(0, (size - 1).bit_length() - 4)
    return -(-size // step) * step


def rows_that_fit(size: int, budget: int) -> int:
    return max(1, budget // round_up(size))


def plan_batches(
    sizes: NDArray[Any], budget: int, seed: Sequence[int] | None = None, ties: NDArray[Any] | None = None
) -> list[Indices]:
    """Every example once, in batches whose rows times longest size stay within the budget.

    `ties` orders examples of one size. With a seed, what is still equal and the batches are shuffled;
    their number and sizes stay the same.
    """
    rng = np.random.default_rng(seed)
    order = np.arange(len(sizes)) if seed is None else rng.permutation(len(sizes))
    keys = -sizes.astype(np.int64)  # longest first
    if ties is not None:  # up and down by turns, so that a batch which spans two sizes is even too
        keys *= 2 * int(np.abs(ties).max(initial=0)) + 1
        keys += np.where(sizes % 2, ties, -ties)
    keys -= keys.min(initial=0)
    keys = keys.astype(np.min_scalar_type(keys.max(initial=0)))  # a small type sorts by radix
    order = order[np.argsort(keys[order], kind="stable")]
    batches = [order[start:stop] for start, stop in pairwise(_batch_bounds(np.sort(sizes)[::-1], budget))]
    return batches if seed is None else [batches[at] for at in rng.permutation(len(batches))]


def count_batches(sizes: NDArray[Any], budget: int) -> int:
    return len(_batch_bounds(np.sort(sizes)[::-1], budget)) - 1


def _batch_bounds(falling_sizes: NDArray[Any], budget: int) -> list[int]:
    """Each batch's first example decides its rows."""
    bounds = [0]
    while bounds[-1] < len(falling_sizes):
        bounds.append(bounds[-1] + rows_that_fit(int(falling_sizes[bounds[-1]]), budget))
    return bounds


def collate(examples: Examples, indices: Indices, fixed_rows: int | None = None) -> Batch:
    """These examples, padded to the longest of them.

    With `fixed_rows`, filler rows of length 0 are added and the widths are rounded up.
    """
    batch = {}
    for name, ragged in examples.arrays.items():
        lengths = examples.lengths[name][indices]
        width = int(lengths.max(initial=1))
        shape = (fixed_rows, round_up(width)) if fixed_rows else (max(1, len(indices)), width)
        batch[name] = Padded(*map(torch.from_numpy, ragged.pad(ragged.starts[indices], lengths, *shape)))
    return batch


class Stream:
    """All examples end to end, cut into rows that are read a window at a time. Each step comes once."""

    def __init__(self, examples: Examples, rows: int, window: int, shift: int = 0) -> None:
        """`shift` moves the cuts, so that each epoch can have its own."""
        self.examples, self.window = examples, window
        cuts = np.linspace(0, examples.sizes.sum(), rows + 1).astype(np.int64)
        self.starts, self.lengths = cuts[:-1] + shift, np.diff(cuts)

    def __len__(self) -> int:
        return -(-int(self.lengths.max()) // self.window)

    def batch(self, number: int, rows: slice = slice(None)) -> Batch:
        done = number * self.window
        starts, lengths = self.starts[rows] + done, (self.lengths[rows] - done).clip(0, self.window)
        return {
            name: Padded(*map(torch.from_numpy, ragged.pad(starts, lengths, max(1, len(starts)), self.window)))
            for name, ragged in self.examples.arrays.items()
        }


def to_device(batch: Batch, device: torch.device) -> Batch:
    return {name: Padded(*(part.to(device, non_blocking=True) for part in padded)) for name, padded in batch.items()}

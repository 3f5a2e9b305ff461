"""Batches by token budget: examples of like length together, so that little is padding."""

from collections.abc import Sequence

import numpy as np
import torch

from seqkit.data.examples import Examples, Indices
from seqkit.nn.padding import Padded

Batch = dict[str, Padded]  # an entry for each array of an example


def round_up(size: int) -> int:
    """To one of eight sizes between a power of two and the next, so that few shapes arise."""
    step = 1 << max(0, (size - 1).bit_length() - 4)
    return -(-size // step) * step


def rows_that_fit(size: int, budget: int) -> int:
    return max(1, budget // round_up(size))


def plan_batches(sizes: Indices, budget: int, seed: Sequence[int] | None = None) -> list[Indices]:
    """Every example once, in batches whose rows times longest size stay within the budget.

    With a seed, ties and batches are shuffled; their number and sizes stay the same.
    """
    rng = np.random.default_rng(seed)
    order = np.arange(len(sizes)) if seed is None else rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]  # longest first: each batch's first decides its rows
    batches, start = [], 0
    while start < len(order):
        batches.append(order[start : start + rows_that_fit(int(sizes[order[start]]), budget)])
        start += len(batches[-1])
    return batches if seed is None else [batches[at] for at in rng.permutation(len(batches))]


def collate(examples: Examples, indices: Indices, fixed_rows: int | None = None) -> Batch:
    """These examples, padded to the longest of them.

    With `fixed_rows`, filler rows of length 0 are added and the widths are rounded up.
    """
    batch = {}
    for name, ragged in examples.arrays.items():
        width = int(examples.lengths[name][indices].max(initial=1))
        values, lengths = ragged.pad(
            indices, fixed_rows or max(1, len(indices)), round_up(width) if fixed_rows else width
        )
        batch[name] = Padded(torch.from_numpy(values), torch.from_numpy(lengths))
    return batch


def to_device(batch: Batch, device: torch.device) -> Batch:
    return {name: Padded(*(part.to(device, non_blocking=True) for part in padded)) for name, padded in batch.items()}

"""Sequences of unequal length in one tensor."""

from typing import NamedTuple

import torch
from torch import Tensor


class Padded(NamedTuple):
    """Rows padded on the right with zeros. A row of length 0 is filler and must count for nothing."""

    values: Tensor  # [batch, time, ...]
    lengths: Tensor  # [batch]

    @property
    def mask(self) -> Tensor:
        """[batch, time], true at real positions."""
        return torch.arange(self.values.shape[1], device=self.lengths.device) < self.lengths[:, None]


def reversal(lengths: Tensor, steps: int) -> Tensor:
    """The order [time, batch] that reverses each row and leaves its padding at the end."""
    time = torch.arange(steps, device=lengths.device)[:, None]
    return torch.where(time < lengths, lengths - 1 - time, time)


def take_steps(sequences: Tensor, steps: Tensor) -> Tensor:
    """Pick steps [n, batch] from each row of sequences [time, batch, size]: [n, batch, size]."""
    batch = sequences.shape[1]
    rows = steps * batch + torch.arange(batch, device=steps.device)
    return sequences.flatten(0, 1).index_select(0, rows.flatten()).view(*steps.shape, -1)

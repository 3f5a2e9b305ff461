"""Global and local attention (Luong et al., 2015, sections 3.1 and 3.2), with any score."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqkit.nn.linear import StepLinear, step_product
from seqkit.nn.padding import Padded
from seqkit.nn.pointwise import tanh
from seqkit.nn.precision import at_least_float32, product_dtype
from seqkit.nn.scores import Score

HIDDEN = -1e30  # finite, so that a filler row's softmax is not NaN


class Memory(NamedTuple):
    """What a decoder reads from its source. A row is a sentence, shared by all its hypotheses."""

    values: Tensor  # [batch, source, size]
    keys: Tensor  # [batch, source, any]
    mask: Tensor  # [batch, 1, source], true at real positions


class GlobalAttention(nn.Module):
    """Attends to every source position."""

    def __init__(self, score: Score) -> None:
        super().__init__()
        self.score = score

    def remember(self, source: Padded) -> Memory:
        # Products with one row each are faster in float32 on a CPU.
        values = (
            at_least_float32(source.values) if source.values.is_cpu else source.values.to(product_dtype(source.values))
        )
        values = values.contiguous()
        return Memory(values, self.score.keys(values), source.mask[:, None])

    def forward(self, query: Tensor, memory: Memory, step: Tensor) -> tuple[Tensor, Tensor]:
        """query [rows, size] at step [rows] -> context [rows, size] and weights [rows, source].

        The rows are batch × hypotheses, each sentence's next to each other.
        """
        by_sentence = (len(memory.values), -1)
        weights = self.align(query.unflatten(0, by_sentence), memory, step.unflatten(0, by_sentence))
        context = step_product(weights, memory.values)
        return context.flatten(0, 1), weights.flatten(0, 1)

    def align(self, queries: Tensor, memory: Memory, steps: Tensor) -> Tensor:
        """queries [batch, query, size] -> weights [batch, query, source] (equation 7)."""
        energies = at_least_float32(self.score(queries, memory.keys))
        return energies.where(memory.mask, HIDDEN).softmax(-1)


class MonotonicAttention(GlobalAttention):
    """Local-m: attends within `radius` of position t at step t, or of the source's end if that is nearer."""

    def __init__(self, score: Score, radius: int) -> None:
        super().__init__(score)
        self.radius = radius

    def align(self, queries: Tensor, memory: Memory, steps: Tensor) -> Tensor:
        distance = _distance(steps.minimum(memory.mask.sum(-1) - 1), memory)
        return super().align(queries, memory._replace(mask=memory.mask & (distance <= self.radius)), steps)


class PredictiveAttention(GlobalAttention):
    """Local-p: attends within `radius` of a position that it predicts, favouring the middle."""

    def __init__(self, score: Score, radius: int, size: int) -> None:
        super().__init__(score)
        self.radius = radius
        self.hidden, self.position = StepLinear(size, size, bias=False), StepLinear(size, 1, bias=False)

    def align(self, queries: Tensor, memory: Memory, steps: Tensor) -> Tensor:
        fraction = at_least_float32(self.position(tanh(self.hidden(queries)))).squeeze(-1).sigmoid()
        distance = _distance(memory.mask.sum(-1) * fraction, memory)  # equation 9
        weights = super().align(queries, memory._replace(mask=memory.mask & (distance <= self.radius)), steps)
        deviation = self.radius / 2
        return weights * torch.exp(-distance.square() / (2 * deviation**2))  # equation 10


def _distance(centres: Tensor, memory: Memory) -> Tensor:
    """centres [batch, query] -> each source position's distance from them [batch, query, source]."""
    return (torch.arange(memory.mask.shape[-1], device=centres.device) - centres[..., None]).abs()

"""Global and local attention (Luong et al., 2015, sections 3.1 and 3.2), with any score and any number of heads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqkit.nn.linear import StepLinear, step_product
from seqkit.nn.loop import once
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
    tokens: Tensor | None = None  # [batch, source], for copying
    bias: Tensor | None = None  # [batch, query, source], added to one step's energies


class Attention(nn.Module):
    """`remember` prepares a source once, and `forward` attends to it at one step."""

    def remember(self, source: Padded) -> Memory:
        raise NotImplementedError


class GlobalAttention(Attention):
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
        by_sentence = (memory.values.shape[0], -1)
        weights = self.align(query.unflatten(0, by_sentence), memory, step.unflatten(0, by_sentence))
        context = step_product(weights, memory.values)
        return context.flatten(0, 1), weights.flatten(0, 1)

    def align(self, queries: Tensor, memory: Memory, steps: Tensor) -> Tensor:
        """queries [batch, query, size] -> weights [batch, query, source] (equation 7)."""
        energies = at_least_float32(self.score(queries, memory.keys))
        if memory.bias is not None:
            energies = energies + memory.bias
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


class MultiHeadAttention(Attention):
    """Each head attends with its own part of a projection (Vaswani et al., 2017). Its weights are the heads' mean."""

    def __init__(self, head: GlobalAttention, size: int, heads: int) -> None:
        """`head` is of the size that one head has, and serves all of them."""
        super().__init__()
        self.head, self.heads = head, heads
        self.query, self.key, self.value = (StepLinear(size, size, bias=False) for _ in range(3))

    def remember(self, source: Padded) -> Memory:
        """Its values and keys are [batch, head, source, size]."""
        lengths = source.lengths[:, None].expand(-1, self.heads).flatten()
        keyed = self.head.remember(Padded(self._split(self.key(source.values)), lengths))
        values = self._split(self.value(source.values)).to(keyed.values.dtype)
        return Memory(
            values.unflatten(0, (-1, self.heads)), keyed.keys.unflatten(0, (-1, self.heads)), source.mask[:, None]
        )

    def forward(self, query: Tensor, memory: Memory, step: Tensor) -> tuple[Tensor, Tensor]:
        batch = memory.mask.shape[0]

        def flat(tensor: Tensor) -> Tensor:
            """The same tensor at each step of training, so that `step_product` can gather its gradients."""
            return once((self, tensor), lambda: tensor.flatten(0, 1)) if tensor.requires_grad else tensor.flatten(0, 1)

        def each_head(tensor: Tensor) -> Tensor:
            return tensor[:, None].expand(-1, self.heads, *tensor.shape[1:]).flatten(0, 1)

        bias = None if memory.bias is None else each_head(memory.bias)
        by_head = Memory(flat(memory.values), flat(memory.keys), each_head(memory.mask), None, bias)
        queries = self._split(self.query(query).unflatten(0, (batch, -1)))
        context, weights = self.head(queries.flatten(0, 1), by_head, each_head(step.view(batch, -1)).flatten())
        context, weights = (each.unflatten(0, (batch, self.heads, -1)) for each in (context, weights))
        return context.transpose(1, 2).flatten(2).flatten(0, 1), weights.mean(1).flatten(0, 1)

    def _split(self, vectors: Tensor) -> Tensor:
        """[batch, n, size] -> [batch × head, n, size / heads]."""
        split: Tensor = vectors.unflatten(2, (self.heads, -1))
        return split.transpose(1, 2).flatten(0, 1)


def _distance(centres: Tensor, memory: Memory) -> Tensor:
    """centres [batch, query] -> each source position's distance from them [batch, query, source]."""
    return (torch.arange(memory.mask.shape[-1], device=centres.device) - centres[..., None]).abs()

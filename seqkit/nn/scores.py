"""Attention scores: how well a decoder state (the query) matches each source position."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.linear import StepLinear, step_product
from seqkit.nn.pointwise import tanh
from seqkit.nn.precision import at_least_float32


class Score(nn.Module):
    """A score: implement `forward`, and `keys` for the work that does not need the query."""

    def __init__(self, size: int) -> None:
        super().__init__()

    def keys(self, memory: Tensor) -> Tensor:
        """Once for each source: memory [batch, source, size] -> keys [batch, source, any]."""
        return memory

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """queries [batch, query, size] -> energies [batch, query, source], which go into a softmax."""
        raise NotImplementedError


class DotScore(Score):
    """hᵀ h̄ (Luong et al., 2015, section 3.1), divided by √size so that the softmax does not saturate."""

    def keys(self, memory: Tensor) -> Tensor:
        return memory / math.sqrt(memory.shape[-1])

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return step_product(queries, keys, transposed=True)


class GeneralScore(DotScore):
    """hᵀ W h̄ (Luong et al., 2015, section 3.1), divided by √size too."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.key = StepLinear(size, size, bias=False)

    def keys(self, memory: Tensor) -> Tensor:
        return super().keys(self.key(memory)).to(memory.dtype)


class AdditiveScore(Score):
    """vᵀ tanh(W s + U h) (Bahdanau et al., 2015, appendix A.1.2), which Luong et al. call concat."""

    def __init__(self, size: int, bias: bool = False) -> None:
        super().__init__(size)
        self.query = StepLinear(size, size, bias=False)
        self.key = StepLinear(size, size, bias=bias)
        self.energy = StepLinear(size, 1, bias=bias)

    def keys(self, memory: Tensor) -> Tensor:
        keys: Tensor = self.key(memory)
        return keys

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        hidden = tanh(self.query(queries)[:, :, None] + keys[:, None])  # [batch, query, source, size]
        energies: Tensor = self.energy(hidden).squeeze(-1)
        return energies


class MLPScore(AdditiveScore):
    """sigmoid(w₂ · tanh(W₁ [u; v] + b₁) + b₂), with weights in proportion to these scores.

    A softmax over numbers between 0 and 1 could never favour a position by more than a factor of
    e. Their logarithms go into it instead, which divides each score by the sum of all.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size, bias=True)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return F.logsigmoid(at_least_float32(super().forward(queries, keys)))

"""Normalisation between layers, in float32 whatever the precision of the products."""

import torch
from torch import Tensor, nn

from seqkit.nn.precision import at_least_float32


class LayerNorm(nn.LayerNorm):
    """Ba et al. (2016). Each position stands alone, so it has no use for the mask."""

    def forward(self, input: Tensor, mask: Tensor | None = None) -> Tensor:
        return super().forward(at_least_float32(input))


class MaskedBatchNorm(nn.Module):
    """Batch normalisation over all real positions of a batch (Laurent et al., 2016)."""

    running_mean: Tensor
    running_variance: Tensor

    def __init__(self, size: int, momentum: float = 0.1, eps: float = 1e-5) -> None:
        super().__init__()
        self.momentum, self.eps = momentum, eps
        self.weight, self.bias = nn.Parameter(torch.ones(size)), nn.Parameter(torch.zeros(size))
        self.register_buffer("running_mean", torch.zeros(size))
        self.register_buffer("running_variance", torch.ones(size))

    def forward(self, input: Tensor, mask: Tensor) -> Tensor:
        """input [time, batch, size]; mask [time, batch] is true at real positions."""
        x = at_least_float32(input)
        mean, variance = self.running_mean, self.running_variance
        if self.training and self.weight.requires_grad:  # a frozen layer keeps its statistics too
            count = mask.sum()
            share = mask[..., None].to(x.dtype) / count.clamp(min=1)
            mean = (x * share).sum((0, 1))
            variance = ((x - mean).square() * share).sum((0, 1))
            with torch.no_grad():
                rate = (count > 1).to(x.dtype) * self.momentum
                self.running_mean.lerp_(mean, rate)
                self.running_variance.lerp_(variance * count / (count - 1).clamp(min=1), rate)
        return (x - mean) * (self.weight * (variance + self.eps).rsqrt()) + self.bias


class NoNorm(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()

    def forward(self, input: Tensor, mask: Tensor | None = None) -> Tensor:
        return input


NORMS: dict[str, type[nn.Module]] = {"none": NoNorm, "layer": LayerNorm, "batch": MaskedBatchNorm}

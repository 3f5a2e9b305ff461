"""Element-wise operations for which PyTorch's own CPU kernels are slow."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.precision import at_least_float32


def tanh(x: Tensor) -> Tensor:
    """tanh in float32. On x86 CPUs the sigmoid kernel is up to ten times faster than tanh's own."""
    if not x.is_cpu:
        return at_least_float32(x).tanh()
    output: Tensor = _Tanh.apply(x) if x.requires_grad else _tanh_by_sigmoid(x)
    return output


def _tanh_by_sigmoid(x: Tensor) -> Tensor:
    return at_least_float32(2 * x).sigmoid_().mul_(2).sub_(1)


class _Tanh(torch.autograd.Function):
    """Its backward pass is one kernel, and not one for each step of the forward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(output := _tanh_by_sigmoid(x))
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


def dropout(x: Tensor, p: float) -> Tensor:
    """`F.dropout` that on a CPU draws four mask entries from each random number."""
    if not (x.is_cpu and 0 < p < 1):
        return F.dropout(x, p)
    words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: x.numel()].view(x.shape)
    keep = torch.ge(draws, int(p * 2**16) - 2**15, out=torch.empty_like(draws))
    return (x * keep.to(x.dtype)).mul_(1 / (1 - p))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


class LockedDropout(nn.Dropout):
    """One mask for all steps of inputs [time, ...] (Gal and Ghahramani, 2016)."""

    def forward(self, input: Tensor) -> Tensor:
        return input * dropout(torch.ones_like(input[:1]), self.p) if self.training else input

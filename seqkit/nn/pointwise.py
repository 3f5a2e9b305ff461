"""Element-wise operations for which PyTorch's own CPU kernels are slow."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.precision import at_least_float32


def tanh(x: Tensor) -> Tensor:
    """tanh in float32. On x86 CPUs the sigmoid kernel is up to ten times faster than tanh's own."""
    x = at_least_float32(x)
    return (2 * x).sigmoid_().mul(2).sub_(1) if x.is_cpu else x.tanh()


class Dropout(nn.Dropout):
    """`nn.Dropout` that on a CPU draws four mask entries from each random number."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return F.dropout(input, self.p, self.training)
        words = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: input.numel()].view(input.shape)
        keep = torch.ge(draws, int(self.p * 2**16) - 2**15, out=torch.empty_like(draws))
        return (input * keep.to(input.dtype)).mul_(1 / (1 - self.p))

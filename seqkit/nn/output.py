"""From vectors to scores over tokens, and their loss."""

from typing import Any

import torch
from torch import Tensor, nn

from seqkit.nn.embeddings import Embedding
from seqkit.nn.linear import fixed_product
from seqkit.nn.loop import once
from seqkit.nn.padding import Padded
from seqkit.nn.precision import at_least_float32, product_dtype

# Logits held at a time: on a CPU few enough to stay in its cache.
_BLOCK_ELEMENTS = {"cpu": 2**21}
_ACCELERATOR_BLOCK_ELEMENTS = 2**27


class OutputLayer(nn.Module):
    """A softmax over the vocabulary, whose weights may be an embedding's (Press and Wolf, 2017)."""

    def __init__(self, embedding: Embedding) -> None:
        super().__init__()
        self.embedding = embedding
        self.bias = nn.Parameter(torch.zeros(embedding.num_embeddings))

    def forward(self, hidden: Tensor) -> Tensor:
        """hidden [..., size] -> log-probabilities [..., vocabulary], in float32."""
        logits = once(self, lambda: fixed_product(self.embedding.weight, self.bias))(hidden.flatten(0, -2), None)
        return at_least_float32(logits).log_softmax(-1).view(*hidden.shape[:-1], -1)

    def loss(self, hidden: Tensor, gold: Padded, smoothing: float = 0.0) -> Tensor:
        """The cross-entropy of gold [batch, time] given hidden [batch, time, size], summed over real tokens."""
        hidden, tokens, real = hidden.flatten(0, 1), gold.values.flatten(), gold.mask.flatten()
        if type(real) is Tensor and real.is_cpu:  # no graph needs a fixed shape here, so padding need cost nothing
            rows = real.nonzero()[:, 0]
            hidden, tokens, real = (each.index_select(0, rows) for each in (hidden, tokens, real))
        weight, dtype = self.embedding.weight, product_dtype(self.bias)
        loss: Tensor = _BlockedCrossEntropy.apply(
            hidden.to(dtype), weight.to(dtype), self.bias, tokens, real, smoothing, torch.is_grad_enabled()
        )
        return loss


class _BlockedCrossEntropy(torch.autograd.Function):
    """Projection, loss and the logits' gradient a block of rows at a time, while the block is in the cache."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: Tensor,
        weight: Tensor,
        bias: Tensor,
        gold: Tensor,
        real: Tensor,
        smoothing: float,
        train: bool,
    ) -> Tensor:
        vocabulary, total, d_bias = len(weight), bias.new_zeros(()), torch.zeros_like(bias)
        d_logits = hidden.new_empty(len(hidden), vocabulary if train else 0)
        rows = max(64, _BLOCK_ELEMENTS.get(hidden.device.type, _ACCELERATOR_BLOCK_ELEMENTS) // vocabulary)
        blocks = (each.split(rows) for each in (hidden, gold[:, None], real[:, None], d_logits))
        for h, y, counts, d_block in zip(*blocks, strict=True):
            logits = at_least_float32(h @ weight.T).add_(bias)
            probabilities = logits.softmax(-1)
            log_normaliser = logits.amax(-1, keepdim=True) - probabilities.amax(-1, keepdim=True).log()
            target_logit = logits.gather(1, y)
            if smoothing:
                target_logit = target_logit.lerp(logits.mean(-1, keepdim=True), smoothing)
                probabilities -= smoothing / vocabulary
            total += (log_normaliser - target_logit).where(counts, 0).sum()
            if train:
                probabilities.scatter_add_(1, y, torch.full_like(log_normaliser, smoothing - 1)).mul_(counts)
                d_bias += probabilities.sum(0)
                d_block.copy_(probabilities)
        ctx.save_for_backward(hidden, weight, d_logits, d_bias)
        return total

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, d_logits, d_bias = ctx.saved_tensors
        d_weight = d_logits.T @ (hidden * scale) if ctx.needs_input_grad[1] else None
        return (d_logits @ weight) * scale, d_weight, d_bias * scale, None, None, None, None

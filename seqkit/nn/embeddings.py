"""From tokens to vectors, and from vectors back to scores over tokens."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.loop import once
from seqkit.nn.padding import Padded
from seqkit.nn.precision import at_least_float32, product_dtype

# Logits held at a time: on a CPU few enough to stay in its cache.
_BLOCK_ELEMENTS = {"cpu": 2**21}
_ACCELERATOR_BLOCK_ELEMENTS = 2**27


class Embedding(nn.Embedding):
    """Vectors of about unit variance, from weights small enough to serve an output layer too.

    The look-up stays in float32: summed in bfloat16, a frequent token's gradient would stall.
    """

    def __init__(self, vocabulary_size: int, size: int) -> None:
        super().__init__(vocabulary_size, size)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        vectors: Tensor = super().forward(input) * self.embedding_dim**0.5
        return vectors


class OutputLayer(nn.Module):
    """A softmax over the vocabulary, whose weights may be an embedding's (Press and Wolf, 2017)."""

    def __init__(self, embedding: Embedding) -> None:
        super().__init__()
        self.embedding = embedding
        self.bias = nn.Parameter(torch.zeros(embedding.num_embeddings))

    def forward(self, hidden: Tensor) -> Tensor:
        """hidden [..., size] -> log-probabilities [..., vocabulary], in float32."""
        dtype = product_dtype(self.bias)
        weight, bias = once(self, lambda: (self.embedding.weight.to(dtype), self.bias.to(dtype)))
        return at_least_float32(F.linear(hidden.to(dtype), weight, bias)).log_softmax(-1)

    def loss(self, hidden: Tensor, gold: Padded, smoothing: float = 0.0) -> Tensor:
        """The cross-entropy of gold [batch, time] given hidden [batch, time, size], summed over real tokens."""
        hidden, tokens, real = hidden.flatten(0, 1), gold.values.flatten(), gold.mask.flatten()
        loss: Tensor = _BlockedCrossEntropy.apply(
            hidden, self.embedding.weight, self.bias, tokens, real, smoothing, torch.is_grad_enabled()
        )
        return loss


class _BlockedCrossEntropy(torch.autograd.Function):
    """Projection, loss and gradients a block of rows at a time, so that all logits never exist at once."""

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
        dtype, vocabulary = product_dtype(weight), len(weight)
        total, d_hidden = bias.new_zeros(()), []
        d_weight, d_bias = torch.zeros_like(weight), torch.zeros_like(bias)
        hidden, weight, bias = hidden.to(dtype), weight.to(dtype), bias.to(dtype)
        rows = max(64, _BLOCK_ELEMENTS.get(hidden.device.type, _ACCELERATOR_BLOCK_ELEMENTS) // vocabulary)
        for h, y, counts in zip(*(t.split(rows) for t in (hidden, gold[:, None], real[:, None])), strict=True):
            logits = at_least_float32(F.linear(h, weight, bias))
            probabilities = logits.softmax(-1)
            log_normaliser = logits.amax(-1, keepdim=True) - probabilities.amax(-1, keepdim=True).log()
            target_logit = torch.lerp(logits.gather(1, y), logits.mean(-1, keepdim=True), smoothing)
            total += (log_normaliser - target_logit).where(counts, 0).sum()
            if train:
                probabilities.scatter_add_(1, y, torch.full_like(log_normaliser, smoothing - 1))
                d_logits = probabilities.sub_(smoothing / vocabulary).mul_(counts)
                d_bias += d_logits.sum(0)
                d_logits = d_logits.to(dtype)
                d_hidden.append(d_logits @ weight)
                d_weight += d_logits.T @ h
        if train:
            ctx.save_for_backward(torch.cat(d_hidden), d_weight, d_bias)
        return total

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(at_least_float32(gradient) * scale for gradient in ctx.saved_tensors), None, None, None, None

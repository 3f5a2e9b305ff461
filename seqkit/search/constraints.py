"""Rules on what a search may write next."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class BannedTokens:
    tokens: Tensor  # [count]

    def __call__(self, log_probs: Tensor, history: Tensor) -> None:
        log_probs.index_fill_(1, self.tokens, -torch.inf)


@dataclass(frozen=True)
class MinimumLength:
    length: int
    end: int

    def __call__(self, log_probs: Tensor, history: Tensor) -> None:
        if history.shape[1] < self.length:
            log_probs[:, self.end] = -torch.inf

"""Rules on what a search may write next. Each changes log_probs [rows, vocabulary], given history [rows, time]."""

from collections.abc import Sequence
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


@dataclass(frozen=True)
class ForcedPrefix:
    """It overrules the constraints before it, and costs a hypothesis nothing."""

    tokens: Sequence[int]

    def __call__(self, log_probs: Tensor, history: Tensor) -> None:
        if (written := history.shape[1]) < len(self.tokens):
            log_probs.fill_(-torch.inf)[:, self.tokens[written]] = 0


@dataclass(frozen=True)
class NoRepeatedNgrams:
    size: int

    def __call__(self, log_probs: Tensor, history: Tensor) -> None:
        if history.shape[1] >= self.size:
            ngrams = history.unfold(1, self.size, 1)  # [rows, place, size]
            goes_on = (ngrams[..., :-1] == history[:, None, history.shape[1] - self.size + 1 :]).all(-1)
            log_probs.scatter_add_(1, ngrams[..., -1], torch.where(goes_on, -torch.inf, 0.0))


@dataclass(frozen=True)
class RepetitionPenalty:
    """Multiplies the log-probability of each token that has been written (after Keskar et al., 2019)."""

    factor: float

    def __call__(self, log_probs: Tensor, history: Tensor) -> None:
        log_probs.scatter_(1, history, log_probs.gather(1, history) * self.factor)


@dataclass(frozen=True)
class BannedAfter:
    """After `tokens`, none of `following` may come."""

    tokens: Tensor  # [count]
    following: Tensor  # [count]

    def __call__(self, log_probs: Tensor, history: Tensor) -> None:
        if (start := history.shape[1] - len(self.tokens)) >= 0:
            has_matched = (history[:, start:] == self.tokens).all(1, keepdim=True)
            log_probs[:, self.following] += torch.where(has_matched, -torch.inf, 0.0)

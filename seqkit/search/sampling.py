"""Searches that follow one hypothesis for each sentence: greedy search and sampling."""

import random
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from seqkit.search.protocol import Decoding, Hypothesis, select_rows, time_to_prune

# (log-probabilities [live, vocabulary], the live sentences' numbers [live], step from 0) -> tokens [live]
Chooser = Callable[[Tensor, Tensor, int], Tensor]


def greedy_search(decoding: Decoding, length_penalty: float = 1.0) -> list[Hypothesis]:
    """The most probable token at each step."""
    return _follow(decoding, lambda log_probs, *_: log_probs.argmax(-1), length_penalty)


def sample(
    decoding: Decoding,
    seeds: Sequence[int | str],
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    length_penalty: float = 1.0,
) -> list[Hypothesis]:
    """A random token at each step. Each sentence has its own seed, so its neighbours do not matter."""
    longest = int(decoding.limits.max())
    generators = [random.Random(seed) for seed in seeds]
    draws = torch.tensor([[1 - rng.random() for _ in range(longest)] for rng in generators])  # in (0, 1]
    draws = draws.to(decoding.limits.device)

    def choose(log_probs: Tensor, live: Tensor, step: int) -> Tensor:
        weights, tokens = _candidates(log_probs / temperature, top_k, top_p)
        cumulative = weights.nan_to_num(1).cumsum(-1)  # with every token banned, the score says so
        chosen = torch.searchsorted(cumulative, draws[live, step, None] * cumulative[:, -1:])
        return (chosen if tokens is None else tokens.gather(1, chosen))[:, 0]

    return _follow(decoding, choose, length_penalty)


def _candidates(logits: Tensor, top_k: int | None, top_p: float) -> tuple[Tensor, Tensor | None]:
    """Weights [rows, candidate] to draw by, and the candidates' tokens unless they are all, in order."""
    if top_k is None and top_p == 1:
        return logits.softmax(-1), None
    logits, tokens = logits.topk(min(top_k or logits.shape[1], logits.shape[1]))
    weights = logits.softmax(-1)
    # The nucleus is the smallest set whose probability reaches top_p (Holtzman et al., 2020).
    return weights * (weights.cumsum(-1) - weights < top_p), tokens


@torch.no_grad()
def _follow(decoding: Decoding, choose: Chooser, length_penalty: float) -> list[Hypothesis]:
    state, memory, limits = decoding.state, decoding.memory, decoding.limits
    longest = int(limits.max())
    history = torch.full((len(limits), longest + 1), decoding.end, device=limits.device)
    history[:, 0] = decoding.start
    totals, steps = torch.zeros(len(limits), device=limits.device), torch.zeros_like(limits)
    live = torch.arange(len(limits), device=limits.device)
    going = torch.ones_like(live, dtype=torch.bool)

    for step in range(1, longest + 1):
        log_probs, state = decoding.advance(history[live, :step], state, memory)
        tokens = choose(log_probs, live, step - 1)
        history[live, step] = tokens
        totals[live] += log_probs.gather(1, tokens[:, None])[:, 0].where(going, 0)
        steps[live] += going
        going = going & (tokens != decoding.end) & (step < limits)
        if time_to_prune(totals, step) and not going.all():
            keep = going.nonzero()[:, 0]
            if not len(keep):
                break
            live, limits, going, state, memory = select_rows((live, limits, going, state, memory), keep)

    scores = totals / steps**length_penalty
    return [
        Hypothesis(row[1 : count + (row[count] != decoding.end)], score, row[count] == decoding.end)
        for row, count, score in zip(history.tolist(), steps.tolist(), scores.tolist(), strict=True)
    ]

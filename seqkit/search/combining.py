"""Step functions made of others: ensembles, fusion with a language model, and a cost for ending."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from seqkit.search.protocol import Decoding, Step


def ensemble(members: Sequence[Decoding]) -> Decoding:
    """The mean of the members' probabilities. All else is the first one's."""

    def step(tokens: Tensor, states: Any, memories: Any) -> tuple[Tensor, Any]:
        steps = (member.step(tokens, *own) for member, *own in zip(members, states, memories, strict=True))
        log_probs, states = zip(*steps, strict=True)
        return torch.stack(log_probs).logsumexp(0) - math.log(len(members)), states

    states, memories = zip(*((member.state, member.memory) for member in members), strict=True)
    return replace(members[0], step=step, state=states, memory=memories)


def fused(decoding: Decoding, lm_step: Step, lm_state: Any, lm_start: int, weight: float) -> Decoding:
    """Shallow fusion (Gulcehre et al., 2015). The language model reads `lm_start` in place of the first token."""

    def step(tokens: Tensor, states: Any, memory: Any) -> tuple[Tensor, Any]:
        log_probs, state = decoding.step(tokens, states[0], memory)
        lm_log_probs, next_lm_state = lm_step(tokens.masked_fill(states[2], lm_start), states[1], None)
        return log_probs.add_(lm_log_probs, alpha=weight), (state, next_lm_state, torch.zeros_like(states[2]))

    is_first = torch.ones_like(decoding.start, dtype=torch.bool)
    return replace(decoding, step=step, state=(decoding.state, lm_state, is_first))


def with_ending_cost(decoding: Decoding, cost: Callable[[Any, Any], Tensor]) -> Decoding:
    """cost(state, memory) [rows], never negative, is taken from the end token's log-probability."""

    def step(tokens: Tensor, state: Any, memory: Any) -> tuple[Tensor, Any]:
        log_probs, state = decoding.step(tokens, state, memory)
        log_probs[:, decoding.end] -= cost(state, memory)
        return log_probs, state

    return replace(decoding, step=step)

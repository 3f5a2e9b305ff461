"""What every search sees of a model: a step function, and a state that it can reorder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor

Tree = TypeVar("Tree")  # tensors and None, in nested tuples

# (previous tokens [rows], state, memory) -> (log-probabilities [rows, vocabulary], next state)
Step = Callable[[Tensor, Any, Any], tuple[Tensor, Any]]

# Changes log-probabilities [rows, vocabulary] in place, given each row's tokens so far [rows, time].
Constraint = Callable[[Tensor, Tensor], None]


@dataclass(frozen=True)
class Decoding:
    """A batch of sentences to decode.

    The tensors of `state` have a row for each hypothesis, and those of `memory` a row for each
    sentence. A sentence starts with one hypothesis; its later ones stand next to each other.
    """

    step: Step
    state: Any
    memory: Any
    start: Tensor  # [batch]: the token that the first step reads
    end: int
    limits: Tensor  # [batch]: the most steps for each sentence
    constraints: Sequence[Constraint] = ()

    def advance(self, history: Tensor, state: Any, memory: Any) -> tuple[Tensor, Any]:
        """One constrained step after history [rows, time], which begins with the start token."""
        log_probs, state = self.step(history[:, -1], state, memory)
        for constrain in self.constraints:
            constrain(log_probs, history[:, 1:])
        return log_probs, state


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the start and end tokens
    score: float  # the log-probability, divided by steps ** length_penalty
    finished: bool  # false if the length limit cut it


def select_rows(tree: Tree, rows: Tensor) -> Tree:
    """The same structure, with these rows of each tensor."""
    if tree is None:
        return tree
    if isinstance(tree, Tensor):
        return cast(Tree, tree.index_select(0, rows))
    parts = [select_rows(part, rows) for part in cast(tuple[Any, ...], tree)]
    return cast(Tree, getattr(tree, "_make", tuple)(parts))


def join_rows(trees: Sequence[Tree]) -> Tree:
    """One structure with the rows of all."""
    first = trees[0]
    if first is None or isinstance(first, Tensor):
        return first if first is None else cast(Tree, torch.cat(cast(list[Tensor], trees)))
    parts = [join_rows(same) for same in zip(*cast(Sequence[tuple[Any, ...]], trees), strict=True)]
    return cast(Tree, getattr(first, "_make", tuple)(parts))


def time_to_prune(scores: Tensor, step: int) -> bool:
    """Whether to drop finished sentences now. It makes the host wait for a GPU, and changes no result."""
    return scores.is_cpu or step % 3 == 0

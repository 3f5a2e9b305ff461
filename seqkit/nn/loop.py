"""The time loop, and the means to keep repeated work out of it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")
State = TypeVar("State")

_kept: ContextVar[dict[Hashable, Any] | None] = ContextVar("kept", default=None)


def scan(step: Callable[[Tensor, State], tuple[Tensor, State]], inputs: Tensor, state: State) -> tuple[Tensor, State]:
    """Run `step` along inputs [time, ...]; return the outputs [time, ...] and the last state."""
    outputs = []
    with fixed_weights():
        for step_input in inputs.unbind():  # indexing by step would have a slow backward pass
            output, state = step(step_input, state)
            outputs.append(output)
    return torch.stack(outputs), state


@contextmanager
def fixed_weights(kept: dict[Hashable, Any] | None = None) -> Iterator[None]:
    """Promise that no weight changes inside this block, so that `once` may keep its results.

    Pass the same `kept` to several blocks to extend the promise over all of them.
    """
    if kept is None:
        kept = _kept.get()
    token = _kept.set({} if kept is None else kept)
    try:
        yield
    finally:
        _kept.reset(token)


def are_weights_fixed() -> bool:
    return _kept.get() is not None


def once(key: Hashable, compute: Callable[[], T]) -> T:
    """`compute()`, evaluated one time for each key inside `fixed_weights`."""
    kept = _kept.get()
    if kept is None:
        return compute()
    if key not in kept:
        kept[key] = compute()
    result: T = kept[key]
    return result

"""The processes that share a job, and what they tell each other beside gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    """Every rank must make the same calls in the same order. Alone, each call returns at once."""

    device: torch.device
    rank: int = 0
    size: int = 1
    group: Any = None  # over gloo, so that no GPU waits; and with time enough for any preparation

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Each rank's value."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.group)
        return values

    def from_first(self, compute: Callable[[], T]) -> T:
        """What the first rank computes, while the others wait."""
        box: list[Any] = [compute() if self.is_first else None]
        if self.size > 1:
            dist.broadcast_object_list(box, 0, self.group)
        result: T = box[0]
        return result

    def highest(self, *numbers: int) -> list[int]:
        """Of each number, over all ranks."""
        if self.size == 1:
            return list(numbers)
        dist.all_reduce(shared := torch.tensor(numbers, dtype=torch.int64), dist.ReduceOp.MAX, self.group)
        return shared.tolist()

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """This rank's items. Each goes to exactly one rank, and a rank may get none."""
        return items[self.rank :: self.size]

    def rejoin(self, results: Sequence[T]) -> list[T]:
        """All ranks' results for their shares, in the order of the items."""
        shares = self.gather(results)
        return [shares[at % self.size][at // self.size] for at in range(sum(map(len, shares)))]

"""Spreading work over the CPUs that the job was given."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import TypeVar

__all__ = ["chunked", "in_threads"]

T = TypeVar("T")
U = TypeVar("U")


@cache
def usable_cpus() -> int:
    """Within the process's affinity, its container's quota and what SLURM allotted to the task."""
    import joblib  # slow to import

    return min(int(joblib.cpu_count()), int(os.environ.get("SLURM_CPUS_PER_TASK") or 2**31))


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def evenly(items: Sequence[T], most: int) -> list[T]:
    """No more than so many, spread over all."""
    count = min(most, len(items))
    return [items[at * len(items) // count] for at in range(count)]


def in_threads(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, for work that libraries do outside Python's lock."""
    with ThreadPoolExecutor(usable_cpus()) as pool:
        for chunk in chunked(items, 16 * usable_cpus()):
            yield from pool.map(work, chunk)


def in_processes(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, in fresh processes that do not run the user's script again. Only a few items wait at a time."""
    import joblib

    pool = joblib.Parallel(usable_cpus(), return_as="generator", batch_size=1, max_nbytes=None, idle_worker_timeout=3)
    results: Iterator[U] = pool(joblib.delayed(work)(item) for item in items)
    return results

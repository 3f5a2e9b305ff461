"""Running out of memory, and what the libraries keep at hand."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from seqkit.errors import UserError


@contextmanager
def if_out_of_memory(remedy: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)):
            raise
        raise UserError(f"Out of memory. {remedy}") from None


@cache
def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so each step would pay again to touch its pages."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_max = -1, -4  # mallopt's names for them
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**30)


def keep_few_kernels() -> None:
    """oneDNN keeps a kernel for each shape, and a long input brings ever new ones. Call it before any product."""
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "48")

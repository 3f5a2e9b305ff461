"""Features that are slow to compute, computed once and kept by their content."""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqkit.console import counting, holding
from seqkit.data.media import Media
from seqkit.errors import UserError
from seqkit.parallel import in_threads

Computed = Iterator[tuple[int, NDArray[Any]]]  # by position, in any order

_remembered: ContextVar[dict[str, dict[bytes, NDArray[Any]]] | None] = ContextVar("remembered", default=None)


class Store(NamedTuple):
    folder: Path | None  # None keeps nothing
    kind: str  # names all that decides the features, apart from the content


def remembering_features() -> AbstractContextManager[None]:
    """Inside this block, features that are asked for again come from memory."""
    return holding(_remembered, {})


def file_features(store: Store, files: Sequence[Media], compute: Callable[[Media], NDArray[Any]]) -> list[NDArray[Any]]:
    """`compute` of each file, in parallel, unless the store has it."""

    def compute_some(some: Sequence[int]) -> Computed:
        return zip(some, in_threads(compute, (files[at] for at in some)), strict=True)

    return cached_features(store, (file.digest() for file in files), compute_some)


def cached_features(
    store: Store, contents: Iterable[bytes], compute: Callable[[Sequence[int]], Computed]
) -> list[NDArray[Any]]:
    """The features of each content. `compute` gets the positions of those that the store lacks."""
    keys, remembered = [hashlib.sha256(content).digest() for content in contents], _remembered.get()
    found = {} if remembered is None else remembered.setdefault(store.kind, {})
    path = store.folder and store.folder / f"{store.kind}.sqlite"
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path or ":memory:", timeout=600, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")  # whatever a crash loses can be computed again
            database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, array BLOB)")
            for key in set(keys) - found.keys():
                if row := database.execute("SELECT array FROM features WHERE key = ?", (key,)).fetchone():
                    found[key] = np.load(io.BytesIO(row[0]))
            missing = list({key: at for at, key in enumerate(keys) if key not in found}.values())
            with counting("computing features", len(missing)) as advance:
                for at, array in compute(missing) if missing else ():
                    found[keys[at]] = array
                    advance(1)
                    if path:
                        np.save(file := io.BytesIO(), array)
                        database.execute("INSERT OR REPLACE INTO features VALUES (?, ?)", (keys[at], file.getvalue()))
    except (sqlite3.Error, OSError) as error:
        raise UserError(f"Cannot use the feature cache {path}: {error}. Delete it, or set data.cache.") from error
    return [found[key] for key in keys]

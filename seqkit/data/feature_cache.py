"""Frozen features, computed once and kept by their content."""

import hashlib
import io
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqkit.console import say
from seqkit.errors import UserError

Computed = Iterator[tuple[int, NDArray[Any]]]  # by position, in any order

_REPORT_SECONDS = 5


def cached_features(
    store: Path | None, contents: Iterable[bytes], compute: Callable[[Sequence[int]], Computed]
) -> list[NDArray[Any]]:
    """The features of each content. `compute` gets the positions of those that the store lacks."""
    keys = [hashlib.sha256(content).digest() for content in contents]
    try:
        if store:
            store.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(store or ":memory:", timeout=600, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")  # whatever a crash loses can be computed again
            database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, array BLOB)")

            def stored(key: bytes) -> NDArray[Any] | None:
                row = database.execute("SELECT array FROM features WHERE key = ?", (key,)).fetchone()
                return None if row is None else np.load(io.BytesIO(row[0]))

            found = {key: array for key in set(keys) if (array := stored(key)) is not None}
            missing = list({key: at for at, key in enumerate(keys) if key not in found}.values())
            for at, array in _with_progress(compute(missing), len(missing)) if missing else ():
                found[keys[at]] = array
                np.save(file := io.BytesIO(), array)
                database.execute("INSERT OR REPLACE INTO features VALUES (?, ?)", (keys[at], file.getvalue()))
    except (sqlite3.Error, OSError) as error:
        raise UserError(f"Cannot use the feature cache {store}: {error}. Delete it, or set data.cache.") from error
    return [found[key] for key in keys]


def _with_progress(computed: Computed, total: int) -> Computed:
    reported = time.monotonic()
    for done, each in enumerate(computed, 1):
        if time.monotonic() - reported > _REPORT_SECONDS:
            say(f"computing frozen features: {done:,} of {total:,}")
            reported = time.monotonic()
        yield each

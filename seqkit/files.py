"""Writing files and folders so that a crash leaves the old ones whole."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from seqkit.console import say
from seqkit.errors import UserError

_UNHARMED = "What was saved before is unharmed."


@contextmanager
def replacing_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and on disk."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. {_UNHARMED}") from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `path` once it is complete."""
    draft, old = (path.with_name(f".{path.name}.{ending}") for ending in ("draft", "old"))
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(parents=True)
        yield draft
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. {_UNHARMED}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def cache_entry(path: Path) -> Iterator[None]:
    """Hold the right to build one entry of the cache, after waiting for whoever holds it now."""
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            say(f"waiting for another process, which is building {path}")
            lock.acquire()
    except OSError as error:
        raise UserError(f"Cannot write the cache {path.parent}: {error.strerror}. Set data.cache.") from error
    try:
        yield
    finally:
        lock.release()


def write_text(path: Path, text: str) -> None:
    with replacing_file(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2) + "\n")


def json_line(value: Any) -> str:
    """JSON that stays on one line even for readers that end lines at Unicode's other separators."""
    line = json.dumps(value, ensure_ascii=False, default=lambda other: getattr(other, "tolist", other.__str__)())
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def folder_digest(folder: Path, pattern: str = "*") -> str:
    """Of the names and contents of the matching files, at any depth."""
    files = sorted(path for path in folder.rglob(pattern) if path.is_file())
    return value_digest([(path.relative_to(folder).as_posix(), file_digest(path)) for path in files])


def value_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from error

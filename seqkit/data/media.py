"""Files that a table names, such as audio and images: in a folder, in a tar, or embedded in the table."""

import hashlib
import io
import os
import re
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, Self

from seqkit.data.records import Record, text
from seqkit.errors import Unusable, UserError
from seqkit.parallel import in_threads
from seqkit.recipe import DataSettings


@dataclass(frozen=True)
class Media:
    path: Path
    member: str | None = None  # the name inside `path`, if that is a tar
    where: str = field(default="", compare=False)  # the row that names it

    @classmethod
    def of(cls, record: Record, field: str) -> Self:
        return cls.inside(Path(record.folder), record[field], record.where)

    @classmethod
    def inside(cls, base: Path, name: str, where: str = "") -> Self:
        if "\\" in name and not os.path.exists(base / name):  # a table from Windows
            name = name.replace("\\", "/")
        if base.suffix.lower() == ".tar" and base.is_file():
            return cls(base, name, where)
        return cls(base / os.path.expanduser(name), None, where)

    def exists(self) -> bool:
        return os.path.exists(self.path) if self.member is None else self._place() is not None

    def open(self) -> io.BufferedIOBase:
        try:
            if self.member is None:
                return self.path.open("rb")
            if (place := self._place()) is None:
                raise self.unreadable("the tar holds no such file, or several")
            with self.path.open("rb") as tar:
                tar.seek(place[0])
                return io.BytesIO(tar.read(place[1]))
        except (OSError, ValueError) as error:
            raise self.unreadable(error) from error

    def digest(self) -> bytes:
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").digest()

    def unreadable(self, cause: object) -> Unusable:
        name = self.path if self.member is None else f"{self.member} in {self.path}"
        place = f"{self.where}: cannot" if self.where not in ("", str(name)) else "Cannot"
        return Unusable(f"{place} read {name}: {str(getattr(cause, 'strerror', None) or cause).rstrip('.')}.")

    def _place(self) -> tuple[int, int] | None:
        return _tar_index(self.path, self.path.stat().st_mtime_ns).get(str(PurePosixPath(self.member or "")))


@lru_cache(8)
def _tar_index(path: Path, modified: int) -> dict[str, tuple[int, int] | None]:
    """Each file's offset and size: by its whole name and, unless two share that, by its last part."""
    try:
        with tarfile.open(path, "r:") as tar:
            whole = {PurePosixPath(each.name): (each.offset_data, each.size) for each in tar if each.isfile()}
    except (OSError, tarfile.TarError) as error:
        raise UserError(f"Cannot read {path} as an uncompressed tar: {error}") from error
    short: dict[str, tuple[int, int] | None] = {}
    for name, place in whole.items():
        short[name.name] = None if name.name in short else place
    return short | {str(name): place for name, place in whole.items()}


@dataclass(frozen=True)
class FileField:
    """The parser of a field that names a file. `predict` takes files and folders of files with these endings."""

    endings: tuple[str, ...] = ()
    measure: Callable[[Media], Mapping[str, float]] = lambda file: {}  # for a server's limits: seconds or megapixels

    def __call__(self, value: Any) -> Any:
        return text(os.fspath(value) if isinstance(value, os.PathLike) else value)

    def files(self, record: Record, field: str) -> list[Media]:
        return [Media.of(record, field)] if record[field] else []

    def find(self, folder: Path) -> list[Path]:
        """At any depth, and not hidden."""
        found = (path for path in folder.rglob("*") if path.suffix.lower() in self.endings and path.is_file())
        shown = (path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))
        return sorted(shown, key=natural_order)


def natural_order(path: Path) -> str:
    """2.png comes before 10.png."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def locate_media(
    records: Iterable[Record], field: str, media: str | None, report: Callable[[str], None]
) -> Iterator[Record]:
    """One table's records, with the folder or tar at which their paths start.

    That is `media`, or else the table's folder; or the one folder or tar in it that has the first file named.
    """
    if media and not (Path(media).is_dir() or (media.lower().endswith(".tar") and Path(media).is_file())):
        raise UserError(f"data.media should be a folder or an uncompressed .tar, but {media} is neither.")
    base, tries = None, 10
    for record in records:
        start, name = Path(media or record.folder), record[field]
        if base is None and tries and name and isinstance(name, str):
            tries -= 1
            if Media.inside(start, name).exists():
                base = start
            elif base := _only_holder(start, name):
                report(f"reading each {field} from {base}")
        yield replace(record, folder=str(base or start))


def _only_holder(folder: Path, name: str) -> Path | None:
    beside = (path for path in folder.glob("*") if path.is_dir() or path.suffix.lower() == ".tar")
    holders = sorted(path for path in beside if Media.inside(path, name).exists())
    if len(holders) > 1:
        raise UserError(f"{name} is in both {holders[0]} and {holders[1]}. Say which to read with data.media.")
    return holders[0] if holders else None


def content_key(file: Media) -> bytes:
    """Equal for copies of a file. An unreadable one is told by its name, and reported where it is used."""
    try:
        return file.digest()
    except Unusable:
        return os.fsencode(file.member or file.path.name)


def media_digest(files: Iterable[Media]) -> str:
    digest = hashlib.sha256()
    for key in in_threads(content_key, dict.fromkeys(files)):
        digest.update(key)
    return digest.hexdigest()


@dataclass(frozen=True)
class EmbeddedFile:
    """A file's content in place of its path."""

    content: bytes
    ending: str = ""


def with_paths(values: dict[str, Any], settings: DataSettings) -> dict[str, Any]:
    """The values, with each embedded file written to the cache and named by its path."""
    return {name: _store(each, settings) if isinstance(each, EmbeddedFile) else each for name, each in values.items()}


def _store(file: EmbeddedFile, settings: DataSettings) -> str:
    folder = settings.cache_folder.absolute() / "media"
    path = folder / (hashlib.sha256(file.content).hexdigest()[:24] + file.ending)
    try:
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:  # another process may be writing it too
                (draft := Path(scratch, "draft")).write_bytes(file.content)
                draft.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write the cache {folder}: {error.strerror}. Set data.cache.") from error
    return str(path)

"""From bytes to lines. Only LF and CRLF end a line."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, cast

from seqkit.errors import UserError

MAX_LINE = 1_000_000  # characters
ENCODING_REMEDY = "Name the file's encoding, as in data.encoding=cp1252 (or utf-16, gb18030, ...)."

# What surrogateescape makes of undecodable bytes, and the NULs of UTF-16 read as something else.
_UNDECODED = re.compile("[\0\udc80-\udcff]")


def read_lines(path: Path, encoding: str = "utf-8", remedy: str = ENCODING_REMEDY) -> Iterator[str]:
    """A file's lines without their ends, unzipped if its name ends in .gz."""
    with _opened(path) as file:
        yield from decode_lines(file, str(path), encoding, remedy)


def read_text(path: Path, encoding: str, most: int = -1) -> str:
    with _opened(path) as file, io.TextIOWrapper(file, encoding) as stream:
        try:
            return stream.read(most).removeprefix("\ufeff")
        except UnicodeError as error:
            raise UserError(f"{path}: this is not {encoding} text. {ENCODING_REMEDY}") from error


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def decode_lines(file: IO[bytes], name: str, encoding: str = "utf-8", remedy: str = ENCODING_REMEDY) -> Iterator[str]:
    stream = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="\n")
    try:
        for number, line in zip(count(1), iter(partial(stream.readline, MAX_LINE + 2), "")):
            # Files that were joined together have a byte-order mark on later lines too.
            text = line.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
            if _UNDECODED.search(text):
                raise UserError(f"{name}:{number}: this is not {encoding} text. {remedy}")
            if number == 1 and not line.endswith("\n") and text.count("\r") > 1:
                raise UserError(f"{name}: its lines end in CR alone. Save it with LF or CRLF line ends.")
            if len(text) > MAX_LINE:
                raise UserError(f"{name}:{number}: the line is past the limit of {MAX_LINE:,} characters.")
            yield text
    except UnicodeError as error:
        raise UserError(f"{name}: this is not {encoding} text. {remedy}") from error
    finally:
        if not stream.closed:
            stream.detach()  # the caller owns the file

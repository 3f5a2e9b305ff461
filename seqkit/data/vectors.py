"""Pretrained word vectors in the text formats of GloVe, word2vec and fastText."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seqkit.data.lines import read_lines
from seqkit.errors import UserError

_REMEDY = "Word vectors must be UTF-8 text, not the binary format."


def vector_rows(path: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Each row's place, word and unparsed numbers."""
    size = 0
    for number, line in enumerate(read_lines(path, remedy=_REMEDY), 1):
        line = line.rstrip(" \t").replace("\t", " ")
        is_header = number == 1 and re.fullmatch(r"\d+ \d{1,6}", line)  # count and size
        size = size or (int(line.split(" ")[1]) if is_header else line.count(" "))
        if line and not is_header:
            word, *numbers = line.rsplit(" ", size)  # some of GloVe's words hold spaces
            if len(numbers) != size or not size:
                raise UserError(f"{path}:{number}: expected a word and {size or 'its'} numbers.")
            yield f"{path}:{number}", word, numbers
    if not size:
        raise UserError(f"{path} holds no word vectors.")


def vector_size(path: Path) -> int:
    return next((len(numbers) for _, _, numbers in vector_rows(path)), 0)


def find_vectors(path: Path, tokens: Sequence[str]) -> dict[int, NDArray[np.float32]]:
    """By position, the vectors of the tokens that the file has: as they are spelt, or else in another case."""
    wanted = {token.strip().lower() for token in tokens}
    exact: dict[str, NDArray[np.float32]] = {}
    folded: dict[str, NDArray[np.float32]] = {}
    for where, word, numbers in vector_rows(path):
        if word.lower() in wanted:
            try:
                vector = np.asarray_chkfinite(np.array(numbers, np.float32))
            except ValueError:
                raise UserError(f"{where}: the vector of {word} holds something that is not a number.") from None
            exact.setdefault(word, vector)
            folded.setdefault(word.lower(), vector)
    words = enumerate(token.strip() for token in tokens)
    return {at: exact.get(word, folded[word.lower()]) for at, word in words if word.lower() in folded}

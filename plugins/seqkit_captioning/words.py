"""From a caption's subwords to its words."""

from collections.abc import Sequence
from itertools import accumulate

import regex
import torch
from torch import Tensor

_WORD = regex.compile(r"(?V1)[\w'’\---\p{Han}]+|\p{Han}")


def attention_by_word(pieces: Sequence[str], weights: Tensor) -> tuple[list[str], Tensor]:
    """weights [piece, cell] -> the words, and the sum [word, cell] over the pieces that each overlaps."""
    words, ends = list(_WORD.finditer("".join(pieces))), list(accumulate(map(len, pieces)))
    spans = list(zip([0, *ends], ends, strict=False))
    overlaps = [[start < word.end() and word.start() < end for start, end in spans] for word in words]
    return [word[0] for word in words], torch.tensor(overlaps).float().view(len(words), len(pieces)) @ weights

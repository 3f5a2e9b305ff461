"""Which source word each written word attended to most."""

import re
from bisect import bisect_right
from itertools import accumulate

import torch
from torch import Tensor

from seqkit.data import Tokenizer


def align_words(
    weights: Tensor, source: list[int], target: list[int], tokenizers: tuple[Tokenizer, Tokenizer]
) -> list[list[int]]:
    """weights [target, source] over tokens -> pairs of a source and a target word, counted from 0 between spaces."""
    by_source, by_target = (_membership(*each) for each in zip((source, target), tokenizers, strict=True))
    by_word = by_target.T @ weights[: len(target), : len(source)] @ by_source
    return [[best, at] for at, best in enumerate(by_word.argmax(1).tolist())] if by_word.numel() else []


def _membership(tokens: list[int], tokenizer: Tokenizer) -> Tensor:
    """[token, word], with a one for the word in which each token ends."""
    pieces = tokenizer.spell_out(tokens)
    starts = [word.start() for word in re.finditer(r"\S+", "".join(pieces))]
    words = torch.tensor([max(0, bisect_right(starts, end - 1) - 1) for end in accumulate(map(len, pieces))])
    return (words[:, None] == torch.arange(len(starts))).float()

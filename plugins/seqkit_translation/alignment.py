"""Which source word each written word attended to most."""

import re
from bisect import bisect_right
from itertools import accumulate

import torch
from torch import Tensor

from seqkit.data import Tokenizer

_WORD = re.compile(r"\S+")


def align_words(
    weights: Tensor, source: str, target: list[int], tokenizers: tuple[Tokenizer, Tokenizer]
) -> list[list[int]]:
    """weights [target, source] over tokens -> pairs of a source and a target word, counted from 0 between spaces."""
    by_source, by_target = _read_words(source, tokenizers[0]), _written_words(target, tokenizers[1])
    by_word = by_target.T @ weights[: len(by_target), : len(by_source)] @ by_source
    return [[best, at] for at, best in enumerate(by_word.argmax(1).tolist())] if by_word.numel() else []


def _read_words(text: str, tokenizer: Tokenizer) -> Tensor:
    """[token, word], with a one for each token's word. Decoding would not bring back unknown tokens' spaces."""
    counts = list(map(len, tokenizer.encode([text[: word.end()] for word in _WORD.finditer(text)])))
    return _one_hot([bisect_right(counts, token) for token in range(max(counts, default=0))], len(counts))


def _written_words(tokens: list[int], tokenizer: Tokenizer) -> Tensor:
    """[token, word], with a one for the word in which each token ends."""
    pieces = tokenizer.spell_out(tokens)
    starts = [word.start() for word in _WORD.finditer("".join(pieces))]
    return _one_hot([max(0, bisect_right(starts, end - 1) - 1) for end in accumulate(map(len, pieces))], len(starts))


def _one_hot(words: list[int], count: int) -> Tensor:
    return (torch.tensor(words)[:, None] == torch.arange(count)).float()

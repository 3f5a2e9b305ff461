"""Which source word each written word attended to most."""

import re
from bisect import bisect_right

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
    texts = tokenizer.decode([tokens[:count] for count in range(len(tokens) + 1)])
    starts = [word.start() for word in re.finditer(r"\S+", texts[-1])]
    words = torch.tensor([max(0, bisect_right(starts, len(text) - 1) - 1) for text in texts[1:]])
    return (words[:, None] == torch.arange(len(starts))).float()

"""What a beam search may know of words: the training vocabulary, and a language model."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from seqkit.data import END, Tokenizer
from seqkit.search import join_rows, select_rows
from seqkit.task import Fusable
from seqkit_speech.settings import CTCSearchSettings

Tokens = tuple[int, ...]

HAN_OR_KANA = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{HAN_OR_KANA}]|[^\s{HAN_OR_KANA}]+")
_OPEN_WORD = re.compile(rf"\s*[^\s{HAN_OR_KANA}]*\Z")


@dataclass(frozen=True)
class KnownWords:
    """Penalises a word as soon as no known one starts like it."""

    words: Sequence[str]  # sorted
    tokenizer: Tokenizer
    penalty: float

    def __call__(self, prefixes: Sequence[Tokens], are_whole: bool) -> list[float]:
        return [-self.penalty * self._unknown(text, are_whole) for text in self.tokenizer.decode(prefixes)]

    def _unknown(self, text: str, is_whole: bool) -> float:
        """A long unknown word counts for more, or running two words together would halve their cost."""
        unknown = 0.0
        for word in WORD.finditer(text):
            nearest = "".join(self.words[(at := bisect_left(self.words, word[0])) : at + 1])
            may_go_on = not is_whole and word.end() == len(text)
            if not (nearest.startswith(word[0]) if may_go_on else nearest == word[0]):
                unknown += max(1, len(word[0]) / 5)
        return unknown


class WordScorer:
    """Shallow fusion, for one clip: each word is scored as it ends.

    It works on text, so the two models need not share a tokeniser.
    """

    def __init__(self, lm: Fusable, tokenizer: Tokenizer, settings: CTCSearchSettings, writes_words: bool) -> None:
        self.lm, self.tokenizer, self.settings, self.writes_words = lm, tokenizer, settings, writes_words
        # By the language model's tokens so far: their log-probability, the next token's, and the state.
        self.totals: dict[Tokens, float] = {(lm.start,): 0.0}
        self.after: dict[Tokens, tuple[torch.Tensor | None, Any]] = {(): (None, lm.state)}

    def __call__(self, prefixes: Sequence[Tokens], are_whole: bool) -> list[float]:
        texts = [text.lstrip() for text in self.tokenizer.decode(prefixes)]
        if not (are_whole or self.writes_words):
            texts = [_OPEN_WORD.sub("", text) for text in texts]
        encoded = self.lm.tokenizer.encode([" ".join(text.split()) for text in texts])
        rows = [(self.lm.start, *ids, *[END] * are_whole) for ids in encoded]
        self._score(rows)
        return [
            self.settings.lm_weight * self.totals[row] + self.settings.word_bonus * len(WORD.findall(text))
            for text, row in zip(texts, rows, strict=True)
        ]

    def _score(self, rows: Sequence[Tokens]) -> None:
        """Fill in `totals` a token at a time, for all rows together."""
        while wanted := {self._first_unscored(row) for row in rows if row not in self.totals}:
            if unread := sorted({row[:-1] for row in wanted} - self.after.keys()):
                tokens = torch.tensor([row[-1] for row in unread], device=self.lm.device)
                log_probs, state = self.lm.step(tokens, join_rows([self.after[row[:-1]][1] for row in unread]), None)
                for at, row in enumerate(unread):
                    self.after[row] = log_probs[at], select_rows(state, tokens.new_tensor([at]))
            for row in wanted:
                next_token: Any = self.after[row[:-1]][0]
                self.totals[row] = self.totals[row[:-1]] + float(next_token[row[-1]])

    def _first_unscored(self, row: Tokens) -> Tokens:
        while row[:-1] not in self.totals:
            row = row[:-1]
        return row

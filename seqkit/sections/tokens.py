"""Text on its way into an encoder: each token's id, spelling and n-grams."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from seqkit.data import END, PAD, START, UNKNOWN, Record, Tokenizer, TokenizerSettings, learn_tokenizer
from seqkit.data.vocabulary import Characters, SpacedWords, Vocabulary
from seqkit.graphs import ragged
from seqkit.nn import Padded
from seqkit.nn.frontends import SPELLING_LENGTH, Spelling, TokenFrontEnd
from seqkit.sections.embeddings import build_embedding
from seqkit.sections.inputs import SequenceInput

_NGRAMS_A_WORD = 16
_NGRAM_VOCABULARY = TokenizerSettings(type="words", min_count=2, vocab_size=60_000)


class TokenInput(SequenceInput):
    """A field is running text, or a list of words of which each is one step."""

    def __init__(self, settings: TokenizerSettings, spelling_size: int, ngrams: bool) -> None:
        self.settings, self.spelling_size, self.ngrams = settings, spelling_size, ngrams

    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]:
        def values() -> Iterable[Any]:
            return (record[field] for record in train for field in fields)

        if isinstance(next(iter(values())), str):
            tokenizer = learn_tokenizer(values(), self.settings)
        else:
            tokenizer = SpacedWords.of_tokens((word for value in values() for word in value), self.settings)
        assets = {"tokenizer": tokenizer}
        if self.settings.type == "words":
            assets["alphabet"] = Characters.learn(
                map("".join, values()), TokenizerSettings(type="characters", min_count=2)
            )
        if self.settings.type == "words" and self.ngrams:
            ngrams = (ngram for value in values() for each in _ngrams(_words(value, tokenizer)) for ngram in each)
            assets["ngrams"] = SpacedWords.of_tokens(ngrams, _NGRAM_VOCABULARY)
        return assets

    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        values, tokenizer = [record[field] for record in records], assets["tokenizer"]
        if "alphabet" not in assets:
            return [np.array(ids or [UNKNOWN])[:, None] for ids in tokenizer.encode(values)]
        rows = [_words(value, tokenizer) for value in values]
        distinct: dict[str, int] = {}
        places = np.array([distinct.setdefault(word, len(distinct)) for row in rows for word in row])
        table = [
            [at, *_spell(word, assets["alphabet"])]
            for at, word in zip(tokenizer.look_up(distinct), distinct, strict=True)
        ]
        steps = np.array(table, np.int32)[places]
        if "ngrams" in assets:
            steps = np.hstack([steps, _ngram_ids(rows, list(distinct), places, assets["ngrams"])])
        return np.split(steps, np.cumsum([len(row) for row in rows[:-1]], dtype=np.int64))

    def front_end(self, assets: dict[str, Any], size: int, dropout: float) -> nn.Module:
        # Embeddings start small, so that a word seen once or twice adds little noise.
        embedding = build_embedding(assets["tokenizer"], self.settings, size, noise=0.1)
        is_spelt = self.spelling_size and "alphabet" in assets
        spelling = Spelling(len(assets["alphabet"]), self.spelling_size) if is_spelt else None
        return TokenFrontEnd(embedding, len(assets.get("ngrams", ())), spelling, UNKNOWN, dropout)

    def random_steps(self, assets: dict[str, Any], rows: int, steps: int) -> Padded:
        widths = {"tokenizer": 1, "alphabet": SPELLING_LENGTH, "ngrams": _NGRAMS_A_WORD}
        ids = [torch.randint(len(assets[name]), (rows, steps, widths[name])) for name in widths if name in assets]
        return ragged(torch.cat(ids, -1))

    def step_names(self, record: Record, field: str, assets: dict[str, Any]) -> list[str]:
        tokenizer: Tokenizer = assets["tokenizer"]
        if "alphabet" in assets:
            return _words(record[field], tokenizer)
        return tokenizer.spell_out(tokenizer.encode([record[field]])[0]) or [""]


def _words(value: str | list[str], tokenizer: Any) -> list[str]:
    return (tokenizer.split(value) if isinstance(value, str) else value) or [""]


def _spell(word: str, alphabet: Vocabulary) -> list[int]:
    """Of a long word, its start and its end."""
    half, ids = SPELLING_LENGTH // 2, [START, *alphabet.look_up(word), END]
    return ids[:half] + ids[-half:] if len(ids) > SPELLING_LENGTH else ids + [PAD] * (SPELLING_LENGTH - len(ids))


def _ngrams(words: list[str]) -> Iterable[tuple[str, ...]]:
    """For each word: itself after one and after two words, and the pieces of its spelling."""
    return ((*phrases, *_pieces(word)) for word, phrases in zip(words, _phrases(words), strict=True))


def _phrases(words: list[str]) -> Iterable[tuple[str, str]]:
    lower = ["", "", *(word.strip().lower() for word in words)]
    return ((f"{b} {c}", f"{a} {b} {c}") for a, b, c in zip(lower, lower[1:], lower[2:], strict=False))


@lru_cache(100_000)
def _pieces(word: str) -> tuple[str, ...]:
    marked = f"<{word.strip().lower()}>"
    return tuple(marked[at : at + n] for n in (4, 3) for at in range(len(marked) - n + 1) if n < len(marked))


def _ngram_ids(
    rows: list[list[str]], distinct: list[str], places: NDArray[Any], vocabulary: Vocabulary
) -> NDArray[Any]:
    """For each of the rows' words, which is `distinct[place]`, its first known n-grams."""
    known = ([at for piece in _pieces(word) if (at := vocabulary.ids.get(piece))] for word in distinct)
    pieces = np.array([(ids + [PAD] * _NGRAMS_A_WORD)[:_NGRAMS_A_WORD] for ids in known], np.int32)
    phrases = [vocabulary.ids.get(phrase, PAD) for row in rows for pair in _phrases(row) for phrase in pair]
    ids = np.hstack([np.array(phrases, np.int32).reshape(-1, 2), pieces[places]])
    return np.take_along_axis(ids, np.argsort(ids == PAD, 1, kind="stable")[:, :_NGRAMS_A_WORD], 1)

"""Tokenisers that are a list of tokens: words and characters."""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Self

import regex

from seqkit.data.tokenizers import SPECIALS, UNKNOWN, Tokenizer, TokenizerSettings
from seqkit.data.vectors import vector_rows

_MAX_TOKENS = 50_000


class Vocabulary(Tokenizer):
    """A list of tokens, and a rule to split text into them."""

    def __init__(self, tokens: Sequence[str], lowercase: bool = False) -> None:
        self.tokens, self.lowercase = [*SPECIALS, *tokens], lowercase
        self.ids = {token: number for number, token in enumerate(tokens, len(SPECIALS))}

    @staticmethod
    @abstractmethod
    def split(text: str) -> list[str]: ...

    @staticmethod
    @abstractmethod
    def join(tokens: list[str]) -> str: ...

    def __len__(self) -> int:
        return len(self.tokens)

    def look_up(self, tokens: Iterable[str]) -> list[int]:
        return [self.ids.get(token, UNKNOWN) for token in (map(str.lower, tokens) if self.lowercase else tokens)]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.look_up(self.split(text)) for text in texts]

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        return [self.join([self.tokens[token] for token in row]) for row in rows]

    def save(self, path: Path) -> None:
        stored = {"lowercase": self.lowercase, "tokens": self.tokens[len(SPECIALS) :]}
        path.write_text(json.dumps(stored, ensure_ascii=False, indent=0), "utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_bytes()))

    @classmethod
    def learn(cls, texts: Iterable[str], settings: TokenizerSettings) -> Self:
        return cls.of_tokens((token for text in texts for token in cls.split(text)), settings)

    @classmethod
    def of_tokens(cls, tokens: Iterable[str], settings: TokenizerSettings) -> Self:
        spell = str.lower if settings.lowercase else str
        counts = Counter(map(spell, tokens))
        del counts[SPECIALS[UNKNOWN]]  # a corpus that spells it out means the same by it
        frequent = counts.most_common((settings.vocab_size or _MAX_TOKENS) - len(SPECIALS))
        kept = [token for token, count in frequent if count >= settings.min_count]
        if settings.vectors:
            kept += [spell(word) for _, word, _ in islice(vector_rows(settings.vectors), settings.vector_words)]
        return cls(list(dict.fromkeys(kept)), settings.lowercase)


class Characters(Vocabulary):
    suffix = ".characters"

    @staticmethod
    def split(text: str) -> list[str]:
        return list(text)

    @staticmethod
    def join(tokens: list[str]) -> str:
        return "".join(tokens)


_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"<unk>|[\w--[{_UNSPACED}]]+(?:['’][\w--[{_UNSPACED}]]+)*", regex.V1)
# A word takes with it the one space before the next word.
_TOKEN = regex.compile(rf"(?V1)((?>{_WORD.pattern}))(?: (?={_WORD.pattern}))?|( ?(?!<unk>)[^\w\s] ?|(?s:.))")


class Words(Vocabulary):
    """Words, single Chinese and Japanese characters, and punctuation with the spaces around it.

    The one space between two words is left out, and comes back on joining.
    """

    suffix = ".words"

    @staticmethod
    def split(text: str) -> list[str]:
        return [word or other for word, other in _TOKEN.findall(text)]

    @staticmethod
    def join(tokens: list[str]) -> str:
        pairs = pairwise(["", *tokens])
        return "".join(" " + token if _WORD.match(before) and _WORD.match(token) else token for before, token in pairs)


class SpacedWords(Vocabulary):
    """For text that is already tokenised."""

    suffix = ".spaced"

    @staticmethod
    def split(text: str) -> list[str]:
        return text.split()

    @staticmethod
    def join(tokens: list[str]) -> str:
        return " ".join(tokens)

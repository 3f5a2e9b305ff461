"""Tokenisers: SentencePiece subwords, words and characters."""

import io
import json
import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import regex
import sentencepiece
from pydantic import Field, PositiveInt, model_validator

from seqkit.errors import UserError
from seqkit.settings import Only, Settings, refusal

PAD, UNKNOWN, START, END = range(4)
SPECIALS = ("<pad>", "<unk>", "<s>", "</s>")

_TRAINING_SENTENCES = 1_000_000
_MAX_SUBWORDS, _MAX_WORDS = 32_000, 50_000


class TokenizerSettings(Settings):
    type: Literal["sentencepiece", "words", "characters"] = "sentencepiece"
    """Subwords lose nothing of any text; words and characters that training did not see become <unk>."""
    vocab_size: Annotated[int, Field(gt=len(SPECIALS))] | None = None
    """The most tokens. By default subwords follow the corpus size, up to 32,000; words stop at 50,000."""
    algorithm: Annotated[Literal["unigram", "bpe"], Only("type", "sentencepiece")] = "unigram"
    """How subwords are learnt."""
    model: Annotated[Path | None, Only("type", "sentencepiece")] = None
    """A trained SentencePiece model to use, in place of learning one."""
    min_count: Annotated[PositiveInt, Only("type", "words", "characters")] = 1
    """Rarer tokens become <unk>."""

    @model_validator(mode="after")
    def _given_or_learnt(self) -> Self:
        if self.model and (self.vocab_size or self.algorithm != "unigram"):
            raise refusal("vocab_size" if self.vocab_size else "algorithm", "has no effect on a given model")
        return self


class Tokenizer(ABC):
    """Text to ids and back. The first ids are those of `SPECIALS`."""

    suffix: ClassVar[str]  # of its file

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Without start or end tokens."""

    @abstractmethod
    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]: ...

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @classmethod
    @abstractmethod
    def from_bytes(cls, data: bytes) -> Self: ...

    def unwritable(self) -> list[int]:
        """The ids that a search must never choose."""
        return [PAD, START]


class SentencePieces(Tokenizer):
    """Any SentencePiece model. Its ids follow ours, so its own choice of special ids does not matter."""

    suffix = ".sentencepiece"

    def __init__(self, model: bytes) -> None:
        self.pieces = sentencepiece.SentencePieceProcessor()
        self.pieces.LoadFromSerializedProto(model)

    def __len__(self) -> int:
        return len(SPECIALS) + len(self.pieces)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        shift = len(SPECIALS)
        return [[piece + shift for piece in row] for row in self.pieces.encode(list(texts))]

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        shift = len(SPECIALS)
        return [self.pieces.decode([token - shift for token in row if token >= shift]) for row in rows]

    def unwritable(self) -> list[int]:
        pieces = self.pieces
        special = (pieces.unk_id(), pieces.bos_id(), pieces.eos_id(), pieces.pad_id())
        return [PAD, UNKNOWN, START, *(piece + len(SPECIALS) for piece in special if piece >= 0)]

    def to_bytes(self) -> bytes:
        return bytes(self.pieces.serialized_model_proto())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(data)

    @classmethod
    def learn(cls, texts: Iterable[str], settings: TokenizerSettings) -> Self:
        sample, corpus_bytes = _reservoir(texts, _TRAINING_SENTENCES)
        joined = "".join(sample)
        alphabet = len(set(joined))
        fixed = len(SPECIALS) + 2 + 256  # also SentencePiece's unknown, its space, and the bytes
        # Rare characters, of which Chinese has thousands, are spelt in bytes.
        coverage = 1.0 if alphabet < 500 else 0.9995
        size = settings.vocab_size or min(_MAX_SUBWORDS, fixed + alphabet + int(2.5 * corpus_bytes**0.5))
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(sample),
                model_writer=model,
                model_type=settings.algorithm,
                vocab_size=size - len(SPECIALS),
                hard_vocab_limit=False,
                character_coverage=coverage,
                byte_fallback=True,
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                max_sentence_length=2**15,
                bos_id=-1,
                eos_id=-1,
                num_threads=16,  # fixed, since the result depends on it
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            if size >= fixed + alphabet:
                raise UserError(f"SentencePiece cannot learn from the training data: {error}") from error
            raise UserError(
                f"A vocab_size of {size} is too small: this corpus's characters and the bytes need {fixed + alphabet}."
            ) from error
        return cls(model.getvalue())


def _reservoir(texts: Iterable[str], size: int) -> tuple[list[str], int]:
    """A uniform sample, the same each time, and the size of all the texts in bytes."""
    rng, total = random.Random(0), 0
    sample: list[str] = []
    for seen, text in enumerate(texts, 1):
        total += len(text.encode())
        if seen <= size:
            sample.append(text)
        elif (slot := rng.randrange(seen)) < size:
            sample[slot] = text
    return sample, total


class _Vocabulary(Tokenizer):
    """A list of tokens, and a rule to split text into them."""

    @staticmethod
    @abstractmethod
    def split(text: str) -> list[str]: ...

    @staticmethod
    @abstractmethod
    def join(tokens: list[str]) -> str: ...

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = [*SPECIALS, *tokens]
        self.ids = {token: number for number, token in enumerate(tokens, len(SPECIALS))}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [[self.ids.get(token, UNKNOWN) for token in self.split(text)] for text in texts]

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        return [self.join([self.tokens[token] for token in row]) for row in rows]

    def to_bytes(self) -> bytes:
        return json.dumps(self.tokens[len(SPECIALS) :], ensure_ascii=False, indent=0).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(json.loads(data))

    @classmethod
    def learn(cls, texts: Iterable[str], settings: TokenizerSettings) -> Self:
        counts = Counter(token for text in texts for token in cls.split(text))
        frequent = counts.most_common((settings.vocab_size or _MAX_WORDS) - len(SPECIALS))
        return cls([token for token, count in frequent if count >= settings.min_count])


class Characters(_Vocabulary):
    suffix = ".characters"

    @staticmethod
    def split(text: str) -> list[str]:
        return list(text)

    @staticmethod
    def join(tokens: list[str]) -> str:
        return "".join(tokens)


_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"(?V1)<unk>|[\w--[{_UNSPACED}]]+(?:['’][\w--[{_UNSPACED}]]+)*")
_TOKEN = regex.compile(rf"{_WORD.pattern}| ?(?!<unk>)[^\w\s] ?|(?s:.)")


class Words(_Vocabulary):
    """Words, single Chinese and Japanese characters, and punctuation with the spaces around it.

    The one space between two words is left out, and comes back on joining.
    """

    suffix = ".words"

    @staticmethod
    def split(text: str) -> list[str]:
        tokens: list[str] = _TOKEN.findall(text)
        is_word = [False, *(bool(_WORD.match(token)) for token in tokens), False]
        return [token for at, token in enumerate(tokens) if not (token == " " and is_word[at] and is_word[at + 2])]

    @staticmethod
    def join(tokens: list[str]) -> str:
        pairs = pairwise(["", *tokens])
        return "".join(" " + token if _WORD.match(before) and _WORD.match(token) else token for before, token in pairs)


TOKENIZERS: dict[str, type[SentencePieces | Words | Characters]] = {
    "sentencepiece": SentencePieces,
    "words": Words,
    "characters": Characters,
}


def learn_tokenizer(texts: Iterable[str], settings: TokenizerSettings) -> Tokenizer:
    """The tokeniser that the settings ask for: learnt from the texts, or the given model."""
    if settings.model is None:
        return TOKENIZERS[settings.type].learn(texts, settings)
    try:
        return SentencePieces(settings.model.read_bytes())
    except (OSError, RuntimeError, ValueError) as error:
        raise UserError(f"Cannot open {settings.model} as a SentencePiece model: {error}") from error

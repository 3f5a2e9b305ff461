"""What all tokenisers share: their settings, special ids and interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from seqkit.settings import Only, Settings, refusal

PAD, UNKNOWN, START, END = range(4)
SPECIALS = ("<pad>", "<unk>", "<s>", "</s>")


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
    split: Annotated[Literal["punctuation", "spaces"], Only("type", "words")] = "punctuation"
    """Whether punctuation and Chinese characters stand alone, or only spaces divide the words."""
    lowercase: Annotated[bool, Only("type", "words")] = False
    """Make one word of all its letter cases."""
    vectors: Annotated[Path | None, Only("type", "words")] = None
    """A GloVe, word2vec or fastText text file from which the embeddings start."""
    freeze_vectors: Annotated[bool, Only("vectors")] = False
    """Keep the embeddings as they start."""
    vector_words: Annotated[NonNegativeInt, Only("vectors")] = 0
    """Add this many of the first words in `vectors` to the vocabulary, to know words that training lacks."""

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
    def save(self, path: Path) -> None: ...

    @classmethod
    @abstractmethod
    def load(cls, path: Path) -> Self: ...

    def spell_out(self, tokens: Sequence[int]) -> list[str]:
        """The text that each token adds. A character of several bytes belongs to the last of them."""
        *starts, text = self.decode([tokens[:count] for count in range(len(tokens) + 1)])
        ends = [*(len(start.rstrip("\ufffd")) for start in starts), len(text)]
        return [text[start:end] for start, end in pairwise(ends)]

    def is_like(self, other: object) -> bool:
        """Whether each id means the same in both."""
        rows = [[END, token] for token in range(len(self))]
        return type(other) is type(self) and len(other) == len(self) and other.decode(rows) == self.decode(rows)

    def unwritable(self) -> list[int]:
        """The ids that a search must never choose."""
        return [PAD, START]

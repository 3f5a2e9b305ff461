"""SentencePiece subwords, set up so that no text is changed or lost."""

import io
import math
import random
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Self

import sentencepiece
import torch

from seqkit.data.tokenizers import PAD, SPECIALS, START, UNKNOWN, Tokenizer, TokenizerSettings
from seqkit.errors import UserError

_TRAINING_SENTENCES = 300_000
_SPELLINGS = 16
_MAX_SUBWORDS = 32_000


class SentencePieces(Tokenizer):
    """Any SentencePiece model. Its ids follow ours, so its own choice of special ids does not matter."""

    suffix = ".sentencepiece"

    def __init__(self, model: bytes) -> None:
        self.pieces = sentencepiece.SentencePieceProcessor()
        self.pieces.LoadFromSerializedProto(model)

    def __len__(self) -> int:
        return len(SPECIALS) + len(self.pieces)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        shift, threads = len(SPECIALS), min(torch.get_num_threads(), 1 + len(texts) // 100)
        return [[piece + shift for piece in row] for row in self.pieces.encode(list(texts), num_threads=threads)]

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        shift = len(SPECIALS)
        return [self.pieces.decode([token - shift for token in row if token >= shift]) for row in rows]

    def resample(self, tokens: Sequence[int], alpha: float, draw: float) -> list[int]:
        """One of the same text's best spellings, by its probability to the power of alpha (Kudo, 2018)."""
        rows = self.pieces.nbest_encode(self.decode([tokens])[0], nbest_size=_SPELLINGS)
        scores = [sum(self.pieces.get_score(row)) for row in rows]
        weights = list(accumulate(math.exp(alpha * (score - max(scores))) for score in scores))
        return [piece + len(SPECIALS) for piece in rows[bisect_left(weights, draw * weights[-1])]]

    def unwritable(self) -> list[int]:
        pieces = self.pieces
        special = (pieces.unk_id(), pieces.bos_id(), pieces.eos_id(), pieces.pad_id())
        return [PAD, UNKNOWN, START, *(piece + len(SPECIALS) for piece in special if piece >= 0)]

    def save(self, path: Path) -> None:
        path.write_bytes(self.pieces.serialized_model_proto())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(path.read_bytes())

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

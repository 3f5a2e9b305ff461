"""From the `tokenizer` section to an embedding, which pretrained word vectors may fill."""

from typing import Any

import numpy as np
import torch

from seqkit.console import say
from seqkit.data import Tokenizer, TokenizerSettings
from seqkit.data.vectors import find_vectors, vector_size
from seqkit.data.vocabulary import Vocabulary
from seqkit.errors import UserError
from seqkit.nn import Embedding


def embedding_defaults(settings: TokenizerSettings) -> dict[str, Any]:
    """For a task's `defaults`: embeddings are as large as the word vectors."""
    return {"model.embedding_size": vector_size(settings.vectors)} if settings.vectors else {}


def build_embedding(
    tokenizer: Tokenizer, settings: TokenizerSettings, size: int, dropout: float = 0.0, noise: float = 1.0
) -> Embedding:
    """`noise` scales the random start of the tokens without a pretrained vector."""
    embedding = Embedding(len(tokenizer), size, dropout)
    embedding.weight.data *= noise
    if settings.vectors is None or not isinstance(tokenizer, Vocabulary):
        return embedding
    if (given := vector_size(settings.vectors)) != size:
        raise UserError(f"model.embedding_size is {size}, but the vectors in {settings.vectors} have {given} numbers.")
    found = find_vectors(settings.vectors, tokenizer.tokens)
    if not found:
        raise UserError(f"{settings.vectors} has a vector for no word of the vocabulary.")
    say(f"{settings.vectors}: vectors for {len(found):,} of {len(tokenizer):,} tokens")
    vectors = torch.from_numpy(np.stack(list(found.values())))
    embedding.weight.data[list(found)] = vectors / (vectors.square().mean() * size).sqrt().clamp(min=1e-12)
    return embedding.requires_grad_(not settings.freeze_vectors)

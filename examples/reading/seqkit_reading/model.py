"""Reads a passage with its question in mind, and scores each word as the answer's first and last."""

import torch
from torch import Tensor, nn

from seqkit.nn import Dropout, Embedding, Padded
from seqkit.sections import EncoderSettings

HIDDEN = -1e4  # finite, so that a filler row stays finite


class Reader(nn.Module):
    def __init__(self, settings: EncoderSettings, vocabulary_size: int) -> None:
        super().__init__()
        size, hidden = settings.embedding_size, settings.hidden_size
        self.embedding, self.dropout = Embedding(vocabulary_size, size), Dropout(settings.dropout)
        self.asked = Embedding(2, size)
        self.question_encoder, self.passage_encoder = settings.encoder(size), settings.encoder(size)
        self.queries = nn.Linear(hidden, 2 * hidden)

    def forward(self, passage: Padded, question: Padded) -> Tensor:
        """passage [batch, time, (word, is in the question)] -> log-probabilities [batch, time, (first, last)]."""
        words, is_asked = passage.values.unbind(-1)
        vectors = self.dropout(self.embedding(words)) + self.asked(is_asked)
        read = self.passage_encoder(Padded(vectors, passage.lengths)).outputs.values
        summary = self.question_encoder(Padded(self.dropout(self.embedding(question.values)), question.lengths)).last
        scores: Tensor = torch.bmm(read, self.queries(summary).unflatten(1, (-1, 2))).float() / read.shape[-1] ** 0.5
        return scores.where(passage.mask[..., None], HIDDEN).log_softmax(1)

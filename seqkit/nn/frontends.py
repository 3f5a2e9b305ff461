"""What stands between a sequence's raw steps and an encoder. Each maps to [batch, time, size]."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.embeddings import Embedding
from seqkit.nn.pointwise import Dropout

SPELLING_LENGTH = 14  # characters, with a mark at each end


class TokenFrontEnd(nn.Module):
    """A token's embedding plus those of its n-grams (Bojanowski et al., 2017), beside its `spelling`."""

    def __init__(
        self, embedding: Embedding, ngrams: int, spelling: "Spelling | None", unknown: int, token_dropout: float
    ) -> None:
        super().__init__()
        self.embedding, self.spelling, self.unknown, self.token_dropout = embedding, spelling, unknown, token_dropout
        self.ngrams = Embedding(ngrams, embedding.embedding_dim) if ngrams else None
        if self.ngrams is not None:
            nn.init.zeros_(self.ngrams.weight)
        self.size = embedding.embedding_dim + (spelling.filters.out_features if spelling else 0)

    def forward(self, steps: Tensor) -> Tensor:
        """steps [batch, time, ids]: a token's id, then its characters', then its n-grams', padded with zeros."""
        vectors: Tensor = self.embedding(self._drop(steps[..., 0], self.unknown))
        if self.ngrams is not None:
            ngrams = self._drop(steps[..., 1 + SPELLING_LENGTH :], 0)
            present = (ngrams > 0).float()[..., None]
            vectors = vectors + (self.ngrams(ngrams) * present).sum(-2) / present.sum(-2).clamp(min=1).sqrt()
        if self.spelling is None:
            return vectors
        return torch.cat([vectors, self.spelling(steps[..., 1 : 1 + SPELLING_LENGTH])], -1)

    def _drop(self, ids: Tensor, replacement: int) -> Tensor:
        """Teaches the model what to do with unseen words."""
        if not (self.training and self.token_dropout):
            return ids
        return ids.masked_fill(torch.rand_like(ids, dtype=torch.float) < self.token_dropout, replacement)


class Spelling(nn.Module):
    """What a convolution finds in a word's characters (Kim et al., 2016)."""

    CHARACTER_SIZE, WIDTH = 24, 4

    def __init__(self, alphabet: int, size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(alphabet, self.CHARACTER_SIZE, padding_idx=0)
        self.filters = nn.Linear(self.WIDTH * self.CHARACTER_SIZE, size)
        self.filters.weight.data *= 0.2  # at full size, the spelling drowns the word's embedding at first

    def forward(self, characters: Tensor) -> Tensor:
        """[..., characters] -> [..., size]."""
        windows = self.embedding(characters.unfold(-1, self.WIDTH, 1)).flatten(-2)
        strongest: Tensor = self.filters(windows).max(-2).values.float()
        return strongest


class VectorFrontEnd(nn.Module):
    """Standardises feature vectors by the training data's statistics, and projects them."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float], size: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean), persistent=False)
        self.register_buffer("deviation", torch.tensor(deviation), persistent=False)
        self.dropout, self.projection, self.size = Dropout(dropout), nn.Linear(len(mean), size), size

    def forward(self, steps: Tensor) -> Tensor:
        """steps [batch, time, features]."""
        projected: Tensor = self.projection(self.dropout((steps - self.mean) / self.deviation))
        return projected


class SmallCNN(nn.ModuleList):
    """For pictures that no pretrained model reads."""

    CHANNELS = (3, 16, 32, 64)

    def __init__(self) -> None:
        super().__init__(nn.Conv2d(before, after, 3, 2, 1) for before, after in pairwise(self.CHANNELS))

    @staticmethod
    def side_after(side: int) -> int:
        return -(-side // 8)

    def forward(self, pixels: Tensor) -> Tensor:
        """pixels [picture, side, side, 3], from 0 to 1 -> [picture, channel, row, column]."""
        x = 2 * pixels.movedim(-1, 1) - 1
        for layer in self:
            x = F.gelu(F.group_norm(layer(x).float(), 1))
        return x


class ImageFrontEnd(nn.Module):
    """A vector for each frame of a clip."""

    def __init__(self, side: int, size: int) -> None:
        super().__init__()
        self.layers, self.size = SmallCNN(), size
        self.projection = nn.Linear(SmallCNN.CHANNELS[-1] * SmallCNN.side_after(side) ** 2, size)

    def forward(self, steps: Tensor) -> Tensor:
        """steps [batch, time, side, side, 3], from 0 to 1."""
        projected: Tensor = self.projection(self.layers(steps.flatten(0, 1)).flatten(1))
        return projected.view(*steps.shape[:2], -1)

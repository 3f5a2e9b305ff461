"""A decoder that attends over a picture's grid of features (Xu et al., 2015)."""

import torch
from torch import Tensor, nn

from seqkit.nn import Dropout, Embedding, Encoded, Padded, SmallCNN
from seqkit_captioning.settings import CaptioningRecipe


class Captioner(nn.Module):
    def __init__(self, recipe: CaptioningRecipe, feature_size: int | None, embedding: Embedding) -> None:
        """Without a `feature_size`, the model reads pixels."""
        super().__init__()
        settings, size = recipe.model, recipe.model.hidden_size
        self.cnn = None if recipe.features else SmallCNN()
        self.side = recipe.features.grid if recipe.features else SmallCNN.side_after(recipe.image_size)
        self.steps = self.side**2 if recipe.features else recipe.image_size
        feature_size = feature_size or SmallCNN.CHANNELS[-1]
        self.feature_norm, self.projection = nn.LayerNorm(feature_size), nn.Linear(feature_size, size)
        self.places = nn.Parameter(0.1 * torch.randn(self.side**2, size))
        self.norm, self.dropout = nn.LayerNorm(size), Dropout(settings.dropout)
        self.first_state = nn.Linear(size, size)
        self.writer = settings.writer(embedding)

    def encode(self, image: Padded) -> Encoded:
        """image [batch, cell, feature], or pixels [batch, row, column, 3]."""
        features = image.values[:, : self.steps]  # fixed shapes may have padded it
        if self.cnn is not None:
            features = self.cnn(features).flatten(2).mT
        grid = self.norm(self.projection(self.dropout(self.feature_norm(features))) + self.places)
        summary = self.first_state(grid.mean(1)).float().tanh()
        return Encoded(Padded(grid, (image.lengths > 0) * self.side**2), summary, [summary])

    def forward(self, image: Padded, caption: Padded) -> Tensor:
        """The loss, summed over the caption's tokens."""
        return self.writer.loss(self.encode(self.writer.views(image)), caption)

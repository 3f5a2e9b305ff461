"""From tokens to vectors."""

from torch import Tensor, nn

from seqkit.nn.pointwise import Dropout


class Embedding(nn.Embedding):
    """Vectors of about unit variance, from weights small enough to serve an output layer too.

    The look-up stays in float32: summed in bfloat16, a frequent token's gradient would stall.
    """

    def __init__(self, vocabulary_size: int, size: int, dropout: float = 0.0) -> None:
        """`dropout` drops whole tokens, wherever they stand in the batch (Gal and Ghahramani, 2016)."""
        super().__init__(vocabulary_size, size)
        self.dropout = Dropout(dropout)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        scale: Tensor | float = self.embedding_dim**0.5
        if self.training and self.dropout.p:
            scale = self.dropout(self.weight.new_full((self.num_embeddings, 1), self.embedding_dim**0.5))[input]
        return super().forward(input).mul_(scale)

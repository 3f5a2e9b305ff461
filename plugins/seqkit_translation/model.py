"""An encoder for the source, and a decoder that writes the target."""

from torch import Tensor, nn

from seqkit.nn import Dropout, Embedding, Encoded, Padded
from seqkit.sections import EncoderDecoderSettings


class Translator(nn.Module):
    def __init__(self, settings: EncoderDecoderSettings, source_size: int, target_size: int | None) -> None:
        """The sizes are those of the vocabularies; without `target_size` both sides share one."""
        super().__init__()
        self.embedding = Embedding(source_size, settings.embedding_size)
        self.dropout = Dropout(settings.dropout)
        self.encoder = settings.encoder(settings.embedding_size)
        is_shared = target_size is None and settings.tie_embeddings
        target_embedding = (
            self.embedding if is_shared else Embedding(target_size or source_size, settings.embedding_size)
        )
        self.writer = settings.writer(target_embedding)

    def encode(self, source: Padded) -> Encoded:
        encoded: Encoded = self.encoder(Padded(self.dropout(self.embedding(source.values)), source.lengths))
        return encoded

    def forward(self, source: Padded, target: Padded) -> Tensor:
        """The loss, summed over the target's tokens."""
        return self.writer.loss(self.encode(source), target)

"""An encoder for the source, and a decoder that writes the target."""

from torch import Tensor, nn

from seqkit.nn import Dropout, Embedding, Encoded, Padded
from seqkit_translation.settings import TranslatorSettings


class Translator(nn.Module):
    def __init__(self, settings: TranslatorSettings, source: nn.Module, target: Embedding) -> None:
        """`source` embeds the source's steps, and may be `target` itself."""
        super().__init__()
        self.embedding, self.dropout = source, Dropout(settings.dropout)
        self.encoder = settings.encoder(settings.embedding_size)
        self.writer = settings.writer(target, settings.copy_attention)

    def encode(self, source: Padded) -> Encoded:
        encoded: Encoded = self.encoder(Padded(self.dropout(self.embedding(source.values)), source.lengths))
        return encoded._replace(tokens=source.values)

    def forward(self, source: Padded, target: Padded) -> Tensor:
        """The loss, summed over the target's tokens."""
        return self.writer.loss(self.encode(self.writer.views(source)), target)

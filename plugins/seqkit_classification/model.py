"""An encoder, a pooling of its outputs, and a score for each label."""

import torch
from torch import Tensor, nn

from seqkit.nn import Dropout, Encoded, Padded
from seqkit.sections import SequenceReader
from seqkit_classification.settings import ClassifierSettings

_HIDDEN = -1e4  # finite, so that a filler row stays finite


class Pooling(nn.Module):
    def __init__(self, kind: str, size: int) -> None:
        super().__init__()
        self.kind = kind
        if kind == "attention":  # Yang et al. (2016), equations 5 to 7
            self.energy = nn.Sequential(nn.Linear(size, size), nn.Tanh(), nn.Linear(size, 1, bias=False))

    def forward(self, encoded: Encoded) -> Tensor:
        """[batch, size]."""
        outputs, mask = encoded.outputs.values.float(), encoded.outputs.mask[..., None]
        match self.kind:
            case "last":
                return encoded.last.float()
            case "max":
                return outputs.where(mask, _HIDDEN).max(1).values.where(mask[:, 0], 0)
        return (outputs * self.weights(encoded)).sum(1)

    def weights(self, encoded: Encoded) -> Tensor:
        """[batch, time, 1]: each step's share of the pooled vector. Under max, of the units that it wins."""
        outputs, mask = encoded.outputs.values.float(), encoded.outputs.mask[..., None]
        match self.kind:
            case "attention":
                weights: Tensor = self.energy(outputs).float().where(mask, _HIDDEN).softmax(1)
                return weights
            case "max":
                winners = outputs.where(mask, _HIDDEN).argmax(1, keepdim=True)
                return torch.zeros_like(outputs).scatter(1, winners, 1).mean(-1, keepdim=True)
        return mask / mask.sum(1, keepdim=True).clamp(min=1)


class Classifier(nn.Module):
    class_weights: Tensor

    def __init__(
        self, settings: ClassifierSettings, reader: SequenceReader, class_weights: list[float], is_pair: bool
    ) -> None:
        super().__init__()
        size = settings.hidden_size
        self.reader, self.pooling, self.dropout = reader, Pooling(settings.pooling, size), Dropout(settings.dropout)
        self.compare = nn.Sequential(nn.Linear(4 * size, size), nn.GELU()) if is_pair else None
        self.output = nn.Linear(size, len(class_weights))
        self.register_buffer("class_weights", torch.tensor(class_weights), persistent=False)

    def forward(self, first: Padded, second: Padded | None = None) -> Tensor:
        """Embedded sequences -> logits [batch, label]."""
        u = self.pooling(self.reader.encoder(first))
        if self.compare is not None:  # as in Conneau et al. (2017)
            v = self.pooling(self.reader.encoder(second))
            u = self.compare(torch.cat([u, v, (u - v).abs(), u * v], -1))
        logits: Tensor = self.output(self.dropout(u)).float()
        return logits

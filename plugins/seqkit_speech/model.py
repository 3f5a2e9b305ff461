"""Convolutions that subsample, a recurrent encoder, and a distribution over tokens at each step."""

from typing import TypeVar, cast

import torch
from torch import Tensor, nn

from seqkit.data import PAD
from seqkit.nn import Dropout, Padded
from seqkit.sections import drop_recurrent_weights
from seqkit_speech.settings import ListenerSettings

BLANK = PAD  # which no text holds
Count = TypeVar("Count", int, Tensor)

_TIME_STRIDES = {2: (2, 1), 3: (3, 1), 4: (2, 2), 6: (3, 2), 8: (4, 2)}


def subsampled(frames: Count, factor: int) -> Count:
    return (frames + factor - 1) // factor


class Listener(nn.Module):
    def __init__(self, settings: ListenerSettings, mels: int, vocabulary_size: int) -> None:
        super().__init__()
        (first, second), channels = _TIME_STRIDES[settings.subsampling], settings.channels
        self.convolutions = nn.ModuleList(
            [nn.Conv2d(1, channels, 5, (first, 2), 2), nn.Conv2d(channels, channels, 3, (second, 2), 1)]
        )
        self.projection = nn.Linear(channels * subsampled(mels, 4), settings.embedding_size)
        self.norm, self.dropout = nn.LayerNorm(settings.embedding_size), Dropout(settings.dropout)
        self.encoder = settings.encoder(settings.embedding_size)
        drop_recurrent_weights(self.encoder, settings.weight_drop)
        self.output = nn.Linear(settings.hidden_size, vocabulary_size)

    def forward(self, audio: Padded) -> Padded:
        """audio [batch, frame, mel] -> log-probabilities [batch, step, vocabulary]."""
        x, lengths = audio.values[..., None], audio.lengths  # [batch, time, mel, channel]
        for convolution in cast(list[nn.Conv2d], self.convolutions):
            x = convolution(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            lengths = subsampled(lengths, convolution.stride[0])
            # Past a clip's end the next layer must see zeros, as it would with the clip alone.
            x = torch.relu_(x * Padded(x, lengths).mask[..., None, None].to(x.dtype))
        steps = self.dropout(self.norm(self.projection(x.flatten(2)).float()))
        encoded = self.encoder(Padded(steps, lengths)).outputs.values
        return Padded(self.output(self.dropout(encoded)).float().log_softmax(-1), lengths)

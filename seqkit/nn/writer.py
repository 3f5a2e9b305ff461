"""A decoder with its embedding and output layer: everything that writes tokens."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.attention import Memory
from seqkit.nn.decoders import Decoder, DecoderState
from seqkit.nn.embeddings import Embedding, OutputLayer
from seqkit.nn.encoder import Encoded
from seqkit.nn.loop import once
from seqkit.nn.norms import NORMS
from seqkit.nn.padding import Padded
from seqkit.nn.pointwise import Dropout


class TokenWriter(nn.Module):
    """`loss` trains on a known target; `step` is the step function for `seqkit.search`."""

    def __init__(
        self,
        embedding: Embedding,
        decoder: Decoder,
        start_token: int,
        *,
        tied: bool = False,
        norm: str = "none",
        dropout: float = 0.0,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__()
        self.embedding, self.decoder = embedding, decoder
        self.norm = NORMS[norm](decoder.output_size)
        self.output = OutputLayer(embedding if tied else Embedding(embedding.num_embeddings, decoder.output_size))
        self.dropout = Dropout(dropout)
        self.start_token, self.label_smoothing = start_token, label_smoothing

    def loss(self, encoded: Encoded, target: Padded) -> Tensor:
        """Summed over target [batch, time], whose rows end with the end token. Smoothed only in training."""
        previous = F.pad(target.values[:, :-1], (1, 0), value=self.start_token)
        hidden = self.decoder.run(self.dropout(self.embedding(previous)), encoded)
        return self.output.loss(self.norm(hidden), target, self.label_smoothing if self.training else 0.0)

    def step(self, tokens: Tensor, state: DecoderState, memory: Memory | None) -> tuple[Tensor, DecoderState]:
        """tokens [rows] -> log-probabilities [rows, vocabulary]. Call it inside `fixed_weights`."""
        table = once(self, self._project_vocabulary)  # a look-up in place of a product at each step
        hidden, state = self.decoder(table.index_select(0, tokens), state, memory)
        return self.output(self.norm(hidden)), state

    def _project_vocabulary(self) -> Tensor:
        tokens = torch.arange(self.embedding.num_embeddings, device=self.embedding.weight.device)
        return self.decoder.project(self.embedding(tokens))

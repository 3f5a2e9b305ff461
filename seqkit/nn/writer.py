"""A decoder with its embedding and output layer: everything that writes tokens."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.attention import Memory
from seqkit.nn.decoders import Decoder, DecoderState
from seqkit.nn.embeddings import Embedding
from seqkit.nn.encoder import Encoded
from seqkit.nn.loop import once
from seqkit.nn.norms import NORMS
from seqkit.nn.output import OutputLayer
from seqkit.nn.padding import Padded
from seqkit.nn.pointwise import Dropout
from seqkit.nn.precision import at_least_float32

_TINY = 1e-30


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
        copies: bool = False,
        coverage_weight: float = 0.0,
        r_drop: float = 0.0,
    ) -> None:
        super().__init__()
        self.embedding, self.decoder = embedding, decoder
        self.norm = NORMS[norm](decoder.output_size)
        self.output = OutputLayer(embedding if tied else Embedding(embedding.num_embeddings, decoder.output_size))
        self.copy_gate = nn.Linear(decoder.output_size, 1) if copies else None
        self.dropout = Dropout(dropout)
        self.start_token, self.label_smoothing = start_token, label_smoothing
        self.coverage_weight, self.r_drop = coverage_weight, r_drop
        decoder.tracks_attention = copies or coverage_weight > 0

    def views(self, source: Padded) -> Padded:
        """The source to encode for `loss`. R-Drop reads each row twice, under two draws of dropout."""
        return _twice(source) if self.training and self.r_drop else source

    def loss(self, encoded: Encoded, target: Padded) -> Tensor:
        """Summed over target [batch, time], whose rows end with the end token. Regularised only in training."""
        smoothing, is_paired = self.label_smoothing * self.training, len(encoded.last) > len(target.lengths)
        if not (is_paired or self.decoder.tracks_attention):
            hidden = self.decoder.run(self._embed_previous(target), encoded)
            return self.output.loss(self.norm(hidden), target, smoothing)

        target = _twice(target) if is_paired else target
        log_probs, weights = self.read(encoded, target)
        losses = -log_probs.gather(2, target.values[..., None])[..., 0].lerp(log_probs.mean(-1), smoothing)
        if self.training and self.coverage_weight:  # See et al. (2017), equation 12
            losses = losses + self.coverage_weight * weights.minimum(weights.cumsum(1) - weights).sum(-1)
        if is_paired:  # Liang et al. (2021): both Kullback-Leibler divergences
            first, second = log_probs.chunk(2)
            divergences = ((first.exp() - second.exp()) * (first - second)).sum(-1)
            losses = losses / 2 + self.r_drop / 8 * divergences.repeat(2, 1)
        return losses.where(target.mask, 0).sum()

    def read(self, encoded: Encoded, target: Padded) -> tuple[Tensor, Tensor]:
        """Along a known target: log-probabilities [batch, time, vocabulary] and attention [batch, time, source]."""
        hidden, weights = self.decoder.run_attending(self._embed_previous(target), encoded)
        return self._log_probs(self.norm(hidden), weights, encoded.tokens), weights

    def step(self, tokens: Tensor, state: DecoderState, memory: Memory | None) -> tuple[Tensor, DecoderState]:
        """tokens [rows] -> log-probabilities [rows, vocabulary]. Call it inside `fixed_weights`."""
        table = once(self, self._project_vocabulary)  # a look-up in place of a product at each step
        hidden, state = self.decoder(table.index_select(0, tokens), state, memory)
        if self.copy_gate is None or memory is None or state.weights is None:
            return self.output(self.norm(hidden)), state
        by_sentence = (each.unflatten(0, (memory.mask.shape[0], -1)) for each in (self.norm(hidden), state.weights))
        return self._log_probs(next(by_sentence), next(by_sentence), memory.tokens).flatten(0, 1), state

    def _log_probs(self, hidden: Tensor, weights: Tensor, source_tokens: Tensor | None) -> Tensor:
        """hidden [batch, n, size]. With copying, the pointer-generator's mixture (See et al., 2017, equation 9)."""
        generated: Tensor = self.output(hidden)
        if self.copy_gate is None:
            return generated
        if source_tokens is None:
            raise ValueError("to copy, `Encoded.tokens` must hold the source's ids in the target's vocabulary")
        share = at_least_float32(self.copy_gate(hidden)).sigmoid()
        copied = share * weights / weights.sum(-1, keepdim=True).clamp(min=1e-9)  # local-p's do not sum to one
        mixed = ((1 - share) * generated.exp()).scatter_add(2, source_tokens[:, None].expand_as(copied), copied)
        return mixed.clamp(min=_TINY).log()

    def _embed_previous(self, target: Padded) -> Tensor:
        embedded: Tensor = self.dropout(self.embedding(F.pad(target.values[:, :-1], (1, 0), value=self.start_token)))
        return embedded

    def _project_vocabulary(self) -> Tensor:
        tokens = torch.arange(self.embedding.num_embeddings, device=self.embedding.weight.device)
        return self.decoder.project(self.embedding(tokens))


def _twice(rows: Padded) -> Padded:
    return Padded(*(torch.cat([part, part]) for part in rows))

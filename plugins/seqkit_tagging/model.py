"""An encoder and a score for each tag at each step, under a softmax or a CRF (Lample et al., 2016)."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.labels import UNSEEN
from seqkit.nn import Dropout, Padded
from seqkit.sections import ReaderSettings, SequenceReader
from seqkit.task import Loss
from seqkit_tagging.crf import CRF, viterbi


class TaggerSettings(ReaderSettings):
    output: Literal["crf", "softmax"] = "crf"
    """crf also learns which tag follows which; softmax scores each step alone, and is faster."""


class Tagger(nn.Module):
    barriers: Tensor

    def __init__(self, settings: TaggerSettings, reader: SequenceReader, allowed: list[list[bool]]) -> None:
        """`allowed` is in the layout of the CRF's transitions."""
        super().__init__()
        self.reader, self.dropout = reader, Dropout(settings.dropout)
        self.output = nn.Linear(settings.hidden_size, len(allowed) - 1)
        self.crf = CRF(len(allowed) - 1) if settings.output == "crf" else None
        self.register_buffer("barriers", torch.where(torch.tensor(allowed), 0.0, -torch.inf), persistent=False)

    def forward(self, embedded: Padded) -> Tensor:
        """Emissions [batch, time, tag]."""
        emissions: Tensor = self.output(self.dropout(self.reader.encoder(embedded).outputs.values)).float()
        return emissions

    def loss(self, steps: Padded, tags: Padded) -> Loss:
        """A sentence with a tag that training did not have is left out."""
        tags = Padded(tags.values.clamp(min=0), tags.lengths * (tags.values != UNSEEN).all(1))
        return self.reader.loss(lambda embedded: self._loss(self(embedded), tags), steps)

    def _loss(self, emissions: Tensor, tags: Padded) -> Loss:
        if self.crf is not None:
            return Loss(self.crf(emissions, tags).sum(), tags.lengths.sum())
        each = F.cross_entropy(emissions.flatten(0, 1), tags.values.flatten(), reduction="none")
        return Loss(each.where(tags.mask.flatten(), 0).sum(), tags.lengths.sum())

    def best_tags(self, steps: Padded, penalties: list[float]) -> Tensor:
        """[batch, time], within the rules of the tag scheme."""
        emissions, transitions = self.scores(steps, penalties)
        return viterbi(Padded(emissions, steps.lengths), transitions)

    def scores(self, steps: Padded, penalties: list[float]) -> tuple[Tensor, Tensor]:
        """The emissions less each tag's penalty, and the transitions."""
        transitions = self.barriers if self.crf is None else self.barriers + self.crf.transitions
        emissions = self(self.reader.embed(steps))
        return emissions - emissions.new_tensor(penalties), transitions

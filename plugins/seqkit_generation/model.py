"""A recurrent language model, with the regularisers of Merity et al. (2018)."""

import torch
from torch import Tensor, nn

from seqkit.nn import (
    NORMS,
    CellStack,
    Embedding,
    LockedDropout,
    OutputLayer,
    Padded,
    StackState,
    StepLinear,
    scan,
)
from seqkit.sections import drop_recurrent_weights, find_cell
from seqkit_generation.settings import LanguageModelSettings


class LanguageModel(nn.Module):
    """Predicts each token from those before it and, if it has labels, from its text's label."""

    def __init__(self, settings: LanguageModelSettings, embedding: Embedding, labels: int) -> None:
        super().__init__()
        self.settings, self.embedding = settings, embedding
        size, is_tied = settings.embedding_size, settings.tie_embeddings
        top_size = size if is_tied and not settings.projection else settings.hidden_size
        self.label_embedding = Embedding(labels, size) if labels else None
        self.stack = CellStack(
            size,
            settings.hidden_size,
            cell=find_cell(settings.cell),
            layers=settings.layers,
            output_size=top_size,
            residual=settings.residual,
            norm=settings.norm,
            dropout=settings.dropout,
        )
        drop_recurrent_weights(self.stack, settings.weight_drop)
        self.dropout, self.norm = LockedDropout(settings.dropout), NORMS[settings.norm](top_size)
        self.projection = StepLinear(top_size, size) if is_tied and settings.projection else nn.Identity()
        self.output = OutputLayer(embedding if is_tied else Embedding(embedding.num_embeddings, top_size))

    def zero_state(self, rows: int) -> StackState:
        return tuple(
            cell.initial_state(self.output.bias.new_zeros(rows, cell.hidden_size)) for cell in self.stack.cells
        )

    def forward(
        self, previous: Tensor, gold: Padded, state: StackState, labels: Tensor | None
    ) -> tuple[Tensor, StackState]:
        """The summed loss of gold [batch, time], each token after its `previous` one; and the last state."""
        top, state = self.stack.run(self._embed(previous.T, labels), state)
        loss = self.output.loss(self._read_out(top).transpose(0, 1), gold)
        return loss + self._penalty(top, gold.mask.T) if self.training else loss, state

    def log_probabilities(self, previous: Tensor, gold: Padded, labels: Tensor | None) -> Tensor:
        """Of each whole row [batch]."""
        each = self.read(previous, labels)[0].gather(2, gold.values[..., None])[..., 0]
        return each.where(gold.mask, 0).sum(1)

    def read(self, tokens: Tensor, labels: Tensor | None) -> tuple[Tensor, StackState]:
        """Log-probabilities [batch, time, vocabulary] of what follows each token, and the state after the last."""
        top, state = self.stack.run(self._embed(tokens.T, labels), self.zero_state(tokens.shape[0]))
        return self.output(self._read_out(top)).transpose(0, 1), state

    def state_after(self, tokens: Padded, labels: Tensor | None) -> StackState:
        """Each row's state after its own last token."""

        def read(inputs: Tensor, carried: tuple[StackState, int]) -> tuple[Tensor, tuple[StackState, int]]:
            old, time = carried
            top, new = self.stack(inputs, old)
            real = (time < tokens.lengths)[:, None]
            kept = tuple(
                tuple(a.where(real, b) for a, b in zip(*cell, strict=True)) for cell in zip(new, old, strict=True)
            )
            return top, (kept, time + 1)

        projected = self.stack.cells[0].project(self._embed(tokens.values.T, labels))
        _, (state, _) = scan(read, projected, (self.zero_state(len(tokens.lengths)), 0))
        return state

    def step(self, tokens: Tensor, state: StackState, labels: Tensor | None) -> tuple[Tensor, StackState]:
        """For `seqkit.search`: tokens [rows] and labels [batch] -> log-probabilities [rows, vocabulary]."""
        by_row = None if labels is None else labels.repeat_interleave(tokens.shape[0] // labels.shape[0])
        top, state = self.stack(self.stack.cells[0].project(self._embed(tokens[None], by_row)[0]), state)
        return self.output(self._read_out(top)), state

    def _embed(self, tokens: Tensor, labels: Tensor | None) -> Tensor:
        """tokens [time, rows] -> [time, rows, embedding]."""
        inputs: Tensor = self.dropout(self.embedding(tokens))
        return inputs if self.label_embedding is None else torch.add(inputs, self.label_embedding(labels))

    def _read_out(self, top: Tensor) -> Tensor:
        hidden: Tensor = self.projection(self.dropout(self.norm(top)))
        return hidden

    def _penalty(self, top: Tensor, mask: Tensor) -> Tensor | float:
        """top [time, batch, size]; mask [time, batch] is true at real positions."""
        penalty: Tensor | float = 0.0
        if weight := self.settings.activation_penalty:
            penalty = penalty + weight * (top.float().square().mean(-1) * mask).sum()
        if weight := self.settings.change_penalty:
            penalty = penalty + weight * (top.float().diff(dim=0).square().mean(-1) * mask[1:]).sum()
        return penalty

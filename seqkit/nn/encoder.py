"""The stacked, optionally bidirectional, recurrent encoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqkit.nn.cells import Cell, CellFactory, LSTMCell
from seqkit.nn.norms import NORMS
from seqkit.nn.padding import Padded, reversal, take_steps
from seqkit.nn.pointwise import Dropout


class Encoded(NamedTuple):
    outputs: Padded  # [batch, time, hidden]; what stands at padded positions is meaningless
    summaries: list[Tensor]  # for each layer [batch, hidden]: its output after reading the whole row


class EncoderLayer(nn.Module):
    """One cell that reads forwards and, if bidirectional, another that reads backwards."""

    def __init__(self, cell: CellFactory, input_size: int, hidden_size: int, bidirectional: bool) -> None:
        super().__init__()
        backward_size = hidden_size // 2 if bidirectional else 0
        self.forwards: Cell = cell(input_size, hidden_size - backward_size)
        self.backwards: Cell | None = cell(input_size, backward_size) if bidirectional else None

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """inputs [time, batch, input] -> outputs [time, batch, hidden] and summary [batch, hidden]."""
        # Padding follows the real steps in both directions, so it never reaches them. Packed
        # sequences would lose the fused kernel and could not be captured in a CUDA graph.
        last = (lengths - 1).clamp(min=0)[None]
        ahead, _ = self.forwards.run(inputs)
        if self.backwards is None:
            return ahead, take_steps(ahead, last)[0]
        order = reversal(lengths, len(inputs))
        back, _ = self.backwards.run(take_steps(inputs, order))
        summary = torch.cat([take_steps(ahead, last), take_steps(back, last)], -1)[0]
        return torch.cat([ahead, take_steps(back, order)], -1), summary


class Encoder(nn.Module):
    """Layers of cells, with dropout and residual connections between them and a norm after each.

    `hidden_size` is the size of the output: two directions have half of it each.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        cell: CellFactory = LSTMCell,
        layers: int = 1,
        bidirectional: bool = True,
        residual: bool = False,
        norm: str = "none",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.residual = residual
        sizes = [input_size] + [hidden_size] * (layers - 1)
        self.layers = nn.ModuleList(EncoderLayer(cell, size, hidden_size, bidirectional) for size in sizes)
        self.norms = nn.ModuleList(NORMS[norm](hidden_size) for _ in sizes)
        self.dropout = Dropout(dropout)

    def forward(self, inputs: Padded) -> Encoded:
        """inputs [batch, time, input]."""
        mask = inputs.mask.T
        x, summary = self.layers[0](inputs.values.transpose(0, 1).contiguous(), inputs.lengths)
        summaries = [summary]
        for norm, layer in zip(self.norms[:-1], self.layers[1:], strict=True):
            y, summary = layer(self.dropout(norm(x, mask)), inputs.lengths)
            x = x + y if self.residual else y
            summaries.append(summary)
        outputs = self.norms[-1](x, mask).transpose(0, 1)
        return Encoded(Padded(outputs, inputs.lengths), summaries)

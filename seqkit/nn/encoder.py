"""The stacked, optionally bidirectional, recurrent encoder."""

from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.cells import Cell, CellFactory, LSTMCell
from seqkit.nn.norms import NORMS
from seqkit.nn.padding import Padded, reversal, take_steps
from seqkit.nn.pointwise import Dropout

# With residual connections the input reaches the output too, cut or padded to its size, which keeps a
# rare word recognisable (compare Nguyen and Chiang, 2018). This factor brings it to the cells' scale.
SHORTCUT = 0.3


class Encoded(NamedTuple):
    outputs: Padded  # [batch, time, hidden]; what stands at padded positions is meaningless
    last: Tensor  # [batch, hidden]: each direction's part of `outputs` where it has read the whole row
    states: list[Tensor]  # for each layer [batch, hidden]: its cells' own outputs at those places
    tokens: Tensor | None = None  # [batch, time]: the source's ids, for a writer that copies


class EncoderLayer(nn.Module):
    """One cell that reads forwards and, if bidirectional, another that reads backwards."""

    def __init__(self, cell: CellFactory, input_size: int, hidden_size: int, bidirectional: bool) -> None:
        super().__init__()
        backward_size = hidden_size // 2 if bidirectional else 0
        self.forwards: Cell = cell(input_size, hidden_size - backward_size)
        self.backwards: Cell | None = cell(input_size, backward_size) if bidirectional else None

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """inputs [time, batch, input] -> outputs [time, batch, hidden]."""
        # Padding follows the real steps in both directions, so it never reaches them. Packed
        # sequences would lose the fused kernel and could not be captured in a CUDA graph.
        ahead, _ = self.forwards.run(inputs)
        if self.backwards is None:
            return ahead
        order = reversal(lengths, inputs.shape[0])
        back, _ = self.backwards.run(take_steps(inputs, order))
        return torch.cat([ahead, take_steps(back, order)], -1)

    def ends(self, outputs: Tensor, lengths: Tensor) -> Tensor:
        """outputs [time, batch, hidden] -> what each direction wrote last [batch, hidden]."""
        split = self.forwards.hidden_size
        at_last_step = take_steps(outputs, (lengths - 1).clamp(min=0)[None])[0]
        return torch.cat([at_last_step[:, :split], outputs[0, :, split:]], -1)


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

    @property
    def cells(self) -> list[Cell]:
        """Those that read forwards, from the bottom up."""
        return [layer.forwards for layer in cast(list[EncoderLayer], self.layers)]

    def forward(self, inputs: Padded) -> Encoded:
        """inputs [batch, time, input]."""
        x, mask, lengths = inputs.values.transpose(0, 1).contiguous(), inputs.mask.T, inputs.lengths
        first, stream, states = x, x, []
        for depth, (layer, norm) in enumerate(zip(cast(list[EncoderLayer], self.layers), self.norms, strict=True)):
            outputs = layer(self.dropout(x) if depth else x, lengths)
            states.append(layer.ends(outputs, lengths))
            stream = stream + outputs if self.residual and depth else outputs
            if self.residual and depth == len(self.layers) - 1:
                stream = stream + SHORTCUT * F.pad(first, (0, stream.shape[-1] - first.shape[-1]))
            x = norm(stream, mask)
        return Encoded(Padded(x.transpose(0, 1), lengths), layer.ends(x, lengths), states)

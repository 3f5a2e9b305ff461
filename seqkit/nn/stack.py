"""Cells on top of each other, which read one way and keep their state."""

from typing import cast

from torch import Tensor, nn

from seqkit.nn.cells import Cell, CellFactory, CellState, LSTMCell
from seqkit.nn.norms import NORMS
from seqkit.nn.pointwise import Dropout, LockedDropout

StackState = tuple[CellState, ...]


class CellStack(nn.Module):
    """Normalisation, dropout and residual connections stand between the cells.

    The top cell may have a size of its own, `output_size`.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        cell: CellFactory = LSTMCell,
        layers: int = 1,
        output_size: int | None = None,
        residual: bool = False,
        norm: str = "none",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.hidden_size, self.residual = hidden_size, residual
        sizes = [input_size, *[hidden_size] * (layers - 1), output_size or hidden_size]
        self.layers = nn.ModuleList(cell(below, size) for below, size in zip(sizes, sizes[1:], strict=False))
        self.norms = nn.ModuleList(NORMS[norm](hidden_size) for _ in range(layers - 1))
        self.dropout, self.locked_dropout = Dropout(dropout), LockedDropout(dropout)

    @property
    def cells(self) -> list[Cell]:
        return cast(list[Cell], list(self.layers))

    def initial_state(self, encoder_states: list[Tensor]) -> StackState:
        """Start each layer from the encoder layer that is as far from the top, or else from its lowest."""
        cells = self.cells
        paired = ([encoder_states[0]] * len(cells) + encoder_states)[-len(cells) :]
        return tuple(cell.initial_state(hidden) for cell, hidden in zip(cells, paired, strict=True))

    def forward(self, projected: Tensor, states: StackState) -> tuple[Tensor, StackState]:
        """One step, from the first cell's projected input [rows, projected] to the top [rows, output]."""
        first, *upper = self.cells
        x, state = first(projected, states[0])
        new_states = [state]
        for norm, cell, state in zip(self.norms, upper, states[1:], strict=True):
            y, state = cell(cell.project(self.dropout(norm(x))), state)
            x = self._join(x, y)
            new_states.append(state)
        return x, tuple(new_states)

    def run(self, inputs: Tensor, states: StackState) -> tuple[Tensor, StackState]:
        """All steps, a layer at a time: inputs [time, rows, input] -> the top [time, rows, output]."""
        first, *upper = self.cells
        x, state = first.run(inputs, states[0])
        new_states = [state]
        for norm, cell, state in zip(self.norms, upper, states[1:], strict=True):
            y, state = cell.run(self.locked_dropout(norm(x)), state)
            x = self._join(x, y)
            new_states.append(state)
        return x, tuple(new_states)

    def _join(self, below: Tensor, output: Tensor) -> Tensor:
        return below + output if self.residual and below.shape == output.shape else output

"""Decoders without attention, after Bahdanau, and after Luong. Each is one pure step."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqkit.nn.attention import GlobalAttention, Memory
from seqkit.nn.encoder import Encoded
from seqkit.nn.linear import StepLinear
from seqkit.nn.loop import scan
from seqkit.nn.pointwise import Dropout, tanh
from seqkit.nn.precision import product_dtype
from seqkit.nn.stack import CellStack, StackState


class DecoderState(NamedTuple):
    """A row is a hypothesis."""

    cells: StackState
    carry: Tensor  # [rows, size]: what this kind of decoder hands to its next step
    step: Tensor  # [rows]


class Decoder(nn.Module):
    """What the three kinds share. `forward` is one step; `run` is all steps of a known target."""

    def __init__(self, stack: CellStack, output_size: int, dropout: float) -> None:
        super().__init__()
        self.stack, self.output_size = stack, output_size
        self.combine = StepLinear(2 * stack.hidden_size, output_size)
        self.dropout = Dropout(dropout)

    def project(self, embedded: Tensor) -> Tensor:
        """The previous tokens' share of the first cell's input: [..., embedding] -> [..., projected]."""
        return self.stack.cells[0].project(embedded)

    def start(self, encoded: Encoded) -> tuple[DecoderState, Memory | None]:
        raise NotImplementedError

    def run(self, embedded: Tensor, encoded: Encoded) -> Tensor:
        """embedded [batch, time, embedding] -> outputs [batch, time, output]."""
        state, memory = self.start(encoded)
        outputs, _ = scan(lambda x, state: self(x, state, memory), self.project(embedded.transpose(0, 1)), state)
        return outputs.transpose(0, 1)

    def _first_state(self, encoded: Encoded, carry: Tensor) -> DecoderState:
        step = torch.zeros_like(encoded.outputs.lengths)
        return DecoderState(self.stack.initial_state(encoded.states), carry, step)

    def _second_input(self, size: int) -> StepLinear:
        """Adding this layer's output to `project`'s is the same as concatenating their inputs."""
        return StepLinear(size, self.stack.cells[0].projected_size, bias=False)

    def _output(self, context: Tensor, top: Tensor) -> Tensor:
        """tanh(W [c; h] + b)."""
        dtype = product_dtype(self.combine.weight)
        combined = self.combine(torch.cat([context.to(dtype), top.to(dtype)], -1))
        output: Tensor = self.dropout(tanh(combined).to(dtype))
        return output


class PlainDecoder(Decoder):
    """No attention (Cho et al., 2014): s' = f(s, y, c), where one vector c sums up the source."""

    def __init__(self, stack: CellStack, output_size: int, dropout: float = 0.0) -> None:
        super().__init__(stack, output_size, dropout)
        self.from_context = self._second_input(stack.hidden_size)

    def start(self, encoded: Encoded) -> tuple[DecoderState, None]:
        return self._first_state(encoded, encoded.last.to(product_dtype(encoded.last))), None

    def forward(self, projected: Tensor, state: DecoderState, memory: None) -> tuple[Tensor, DecoderState]:
        context = state.carry
        top, cells = self.stack(self.from_context(context, projected), state.cells)
        return self._output(context, top), DecoderState(cells, context, state.step + 1)


class BahdanauDecoder(Decoder):
    """Attends before the cell (Bahdanau et al., 2015, section 3.1): c = attend(s), s' = f(s, y, c)."""

    def __init__(self, stack: CellStack, attention: GlobalAttention, output_size: int, dropout: float = 0.0) -> None:
        super().__init__(stack, output_size, dropout)
        self.attention = attention
        self.from_context = self._second_input(stack.hidden_size)

    def start(self, encoded: Encoded) -> tuple[DecoderState, Memory]:
        return self._first_state(encoded, encoded.states[-1]), self.attention.remember(encoded.outputs)

    def forward(self, projected: Tensor, state: DecoderState, memory: Memory) -> tuple[Tensor, DecoderState]:
        previous_top = state.carry
        context, _ = self.attention(previous_top, memory, state.step)
        top, cells = self.stack(self.from_context(context, projected), state.cells)
        return self._output(context, top), DecoderState(cells, top, state.step + 1)


class LuongDecoder(Decoder):
    """Attends after the cell (Luong et al., 2015): h' = f(h, y, h̃), c = attend(h'), h̃' = tanh(W [c; h']).

    Input feeding (section 3.3) is the h̃ in f.
    """

    def __init__(
        self,
        stack: CellStack,
        attention: GlobalAttention,
        output_size: int,
        dropout: float = 0.0,
        input_feeding: bool = True,
    ) -> None:
        super().__init__(stack, output_size, dropout)
        self.attention = attention
        self.from_attentional = self._second_input(output_size) if input_feeding else None

    def start(self, encoded: Encoded) -> tuple[DecoderState, Memory]:
        attentional = encoded.last.new_zeros(len(encoded.last), self.output_size)
        return self._first_state(encoded, attentional), self.attention.remember(encoded.outputs)

    def forward(self, projected: Tensor, state: DecoderState, memory: Memory) -> tuple[Tensor, DecoderState]:
        if self.from_attentional is not None:
            projected = self.from_attentional(state.carry, projected)
        top, cells = self.stack(projected, state.cells)
        context, _ = self.attention(top, memory, state.step)
        attentional = self._output(context, top)  # equation 5
        return attentional, DecoderState(cells, attentional, state.step + 1)

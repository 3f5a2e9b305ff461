"""Decoders without attention, after Bahdanau, and after Luong. Each is one pure step."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from seqkit.nn.attention import Attention, Memory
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
    weights: Tensor | None = None  # [rows, source]: the latest attention, if it is tracked
    coverage: Tensor | None = None  # the same, summed over all steps so far

    def tracking(self, memory: Memory) -> "DecoderState":
        """A first state from which attention is tracked."""
        zeros = torch.zeros_like(memory.mask[:, 0], dtype=torch.float32)
        return self._replace(weights=zeros, coverage=zeros)

    def after(self, cells: StackState, carry: Tensor, weights: Tensor) -> "DecoderState":
        tracked = () if self.coverage is None else (weights, self.coverage + weights)
        return DecoderState(cells, carry, self.step + 1, *tracked)


class Decoder(nn.Module):
    """What the three kinds share. `forward` is one step; `run` is all steps of a known target."""

    attention: Attention
    tracks_attention = False

    def __init__(self, stack: CellStack, output_size: int, dropout: float) -> None:
        super().__init__()
        self.stack, self.output_size = stack, output_size
        self.combine = StepLinear(2 * stack.hidden_size, output_size)
        self.dropout = Dropout(dropout)
        self.from_coverage: nn.Parameter | None = None

    def use_coverage(self) -> None:
        """Let attention see how much each position has had so far (after See et al., 2017, equation 11)."""
        self.from_coverage = nn.Parameter(torch.zeros(1))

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

    def run_attending(self, embedded: Tensor, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """`run`, with the attention weights [batch, time, source]. Without attention, there is no source."""
        state, memory = self.start(encoded)
        if memory is None:
            return self.run(embedded, encoded), embedded.new_zeros(*embedded.shape[:2], 0)
        weights = []

        def step(projected: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
            output, state = self(projected, state, memory)
            weights.append(state.weights)
            return output, state

        outputs, _ = scan(step, self.project(embedded.transpose(0, 1)), state.tracking(memory))
        return outputs.transpose(0, 1), torch.stack(cast(list[Tensor], weights), 1)

    def _start_attending(self, encoded: Encoded, carry: Tensor) -> tuple[DecoderState, Memory]:
        state, memory = self._first_state(encoded, carry), self.attention.remember(encoded.outputs)
        return (
            (state.tracking(memory), memory._replace(tokens=encoded.tokens))
            if self.tracks_attention
            else (state, memory)
        )

    def _attend(self, query: Tensor, memory: Memory, state: DecoderState) -> tuple[Tensor, Tensor]:
        if self.from_coverage is not None and state.coverage is not None:
            memory = memory._replace(bias=self.from_coverage * state.coverage.unflatten(0, (memory.mask.shape[0], -1)))
        context, weights = self.attention(query, memory, state.step)
        return context, weights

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

    def __init__(self, stack: CellStack, attention: Attention, output_size: int, dropout: float = 0.0) -> None:
        super().__init__(stack, output_size, dropout)
        self.attention = attention
        self.from_context = self._second_input(stack.hidden_size)

    def start(self, encoded: Encoded) -> tuple[DecoderState, Memory]:
        return self._start_attending(encoded, encoded.states[-1])

    def forward(self, projected: Tensor, state: DecoderState, memory: Memory) -> tuple[Tensor, DecoderState]:
        previous_top = state.carry
        context, weights = self._attend(previous_top, memory, state)
        top, cells = self.stack(self.from_context(context, projected), state.cells)
        return self._output(context, top), state.after(cells, top, weights)


class LuongDecoder(Decoder):
    """Attends after the cell (Luong et al., 2015): h' = f(h, y, h̃), c = attend(h'), h̃' = tanh(W [c; h']).

    Input feeding (section 3.3) is the h̃ in f.
    """

    def __init__(
        self,
        stack: CellStack,
        attention: Attention,
        output_size: int,
        dropout: float = 0.0,
        input_feeding: bool = True,
    ) -> None:
        super().__init__(stack, output_size, dropout)
        self.attention = attention
        self.from_attentional = self._second_input(output_size) if input_feeding else None

    def start(self, encoded: Encoded) -> tuple[DecoderState, Memory]:
        attentional = encoded.last.new_zeros(encoded.last.shape[0], self.output_size)
        return self._start_attending(encoded, attentional)

    def forward(self, projected: Tensor, state: DecoderState, memory: Memory) -> tuple[Tensor, DecoderState]:
        if self.from_attentional is not None:
            projected = self.from_attentional(state.carry, projected)
        top, cells = self.stack(projected, state.cells)
        context, weights = self._attend(top, memory, state)
        attentional = self._output(context, top)  # equation 5
        return attentional, state.after(cells, attentional, weights)

"""Recurrent cells. Each is one pure step, `(input, state) -> (output, state)`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from seqkit.nn.initialisation import orthogonal_gates_
from seqkit.nn.linear import StepLinear
from seqkit.nn.loop import scan
from seqkit.nn.pointwise import tanh
from seqkit.nn.precision import at_least_float32, has_fast_products, product_dtype

CellState = tuple[Tensor, ...]  # each [batch, hidden]; the first is the cell's output


class Cell(nn.Module):
    """A cell: implement `forward`, and `initial_state` if the state is more than the output.

    Work on the input that does not need the state may go into `project`, which runs outside the
    time loop; `forward` then receives its result, of `projected_size`.
    """

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.projected_size = input_size

    def initial_state(self, hidden: Tensor) -> CellState:
        """The state whose output is hidden [batch, hidden]."""
        return (hidden,)

    def project(self, inputs: Tensor) -> Tensor:
        """[..., input] -> [..., projected]."""
        return inputs

    def forward(self, projected: Tensor, state: CellState) -> tuple[Tensor, CellState]:
        """One step: projected [batch, projected] -> output [batch, hidden] and the next state."""
        raise NotImplementedError

    def run(self, inputs: Tensor, state: CellState | None = None) -> tuple[Tensor, CellState]:
        """All steps: inputs [time, batch, input] -> outputs [time, batch, hidden] and the last state."""
        return scan(self, self.project(inputs), state or self.zero_state(inputs))

    def gates(self, projected: Tensor, state: CellState) -> dict[str, Tensor]:
        """For plots: each gate [batch, hidden] at this step, from 0 to 1."""
        return {}

    def drop_recurrent_weights(self, p: float) -> None:
        """Turn on weight drop (Merity et al., 2018) in `from_hidden`, the `StepLinear` that reads the state."""
        if not isinstance(layer := getattr(self, "from_hidden", None), StepLinear):
            raise NotImplementedError(f"{type(self).__name__} has no StepLinear named from_hidden")
        layer.weight_drop = p

    def zero_state(self, inputs: Tensor) -> CellState:
        return self.initial_state(at_least_float32(inputs.new_zeros(inputs.shape[1], self.hidden_size)))


class _StandardCell(Cell):
    """A cell with PyTorch's layout of weights, so that the library can run a whole layer on them."""

    def __init__(self, input_size: int, hidden_size: int, gates: int, recurrent_bias: bool = False) -> None:
        super().__init__(input_size, hidden_size)
        self.projected_size = gates * hidden_size
        self.from_input = StepLinear(input_size, self.projected_size)
        self.from_hidden = StepLinear(hidden_size, self.projected_size, bias=recurrent_bias)
        orthogonal_gates_(self.from_hidden.weight, gates)

    def project(self, inputs: Tensor) -> Tensor:
        projected: Tensor = self.from_input(inputs)
        return projected

    def run(self, inputs: Tensor, state: CellState | None = None) -> tuple[Tensor, CellState]:
        # cuDNN fuses all standard cells; on a CPU only the LSTM has a fused kernel.
        is_fused_on_cpu = isinstance(self, LSTMCell) and has_fast_products(inputs.device, product_dtype(inputs))
        if inputs.is_cuda or (inputs.is_cpu and is_fused_on_cpu):
            return self.run_library(inputs, state)
        return super().run(inputs, state)

    def kernel(self) -> Callable[..., tuple[Tensor, ...]]:
        raise NotImplementedError

    def run_library(self, inputs: Tensor, state: CellState | None = None) -> tuple[Tensor, CellState]:
        """`run`, by PyTorch's kernel for a whole layer."""
        dtype = product_dtype(self.from_input.weight)
        input_bias, hidden_bias = self.from_input.bias, self.from_hidden.bias
        if hidden_bias is None:
            hidden_bias = torch.zeros_like(input_bias)
        matrices = self.from_input.weight, self.from_hidden.dropped_weight()
        weights = [weight.to(dtype) for weight in (*matrices, input_bias, hidden_bias)]
        first = [part[None].to(dtype) for part in state or self.zero_state(inputs)]
        with torch.autocast(inputs.device.type, enabled=False):
            outputs, *last = self.kernel()(
                inputs.to(dtype),
                first if len(first) > 1 else first[0],
                weights,
                has_biases=True,
                num_layers=1,
                dropout=0.0,
                train=torch.is_grad_enabled(),
                bidirectional=False,
                batch_first=False,
            )
        return outputs, tuple(at_least_float32(part[0]) for part in last)


class ElmanCell(_StandardCell):
    """Elman (1990): h' = f(W x + U h + b), where f is tanh or ReLU."""

    def __init__(self, input_size: int, hidden_size: int, relu: bool = False) -> None:
        super().__init__(input_size, hidden_size, gates=1)
        self.relu = relu

    def forward(self, projected: Tensor, state: CellState) -> tuple[Tensor, CellState]:
        total = self.from_hidden(state[0], projected)
        h = total.relu() if self.relu else tanh(total).to(total.dtype)
        return h, (h,)

    def kernel(self) -> Callable[..., tuple[Tensor, ...]]:
        return torch.rnn_relu if self.relu else torch.rnn_tanh


class LSTMCell(_StandardCell):
    """Hochreiter and Schmidhuber (1997), with the forget gate of Gers et al. (2000)."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size, gates=4)
        # An open forget gate lets early gradients reach far back (Jozefowicz et al., 2015).
        nn.init.ones_(self.from_input.bias.chunk(4)[1])

    def initial_state(self, hidden: Tensor) -> CellState:
        return hidden, torch.zeros_like(hidden)

    def forward(self, projected: Tensor, state: CellState) -> tuple[Tensor, CellState]:
        h, c = state
        i, f, g, o = self._activations(projected, h)
        c = f * c + i * g
        h = (o * tanh(c)).to(projected.dtype)
        return h, (h, c)

    def _activations(self, projected: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        i, f, g, o = at_least_float32(self.from_hidden(h, projected)).chunk(4, -1)
        return i.sigmoid(), f.sigmoid(), tanh(g), o.sigmoid()

    def gates(self, projected: Tensor, state: CellState) -> dict[str, Tensor]:
        i, f, _, o = self._activations(projected, state[0])
        return {"forget": f, "input": i, "output": o}

    def kernel(self) -> Callable[..., tuple[Tensor, ...]]:
        return torch.lstm


class GRUCell(_StandardCell):
    """Cho et al. (2014), with the reset gate applied after the product, as in cuDNN."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size, gates=3, recurrent_bias=True)

    def forward(self, projected: Tensor, state: CellState) -> tuple[Tensor, CellState]:
        (h,) = state
        _, update, candidate = self._activations(projected, h)
        h = candidate + update * (h - candidate)
        return h, (h,)

    def _activations(self, projected: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        x_r, x_z, x_n = at_least_float32(projected).chunk(3, -1)
        h_r, h_z, h_n = at_least_float32(self.from_hidden(h)).chunk(3, -1)
        reset, update = (x_r + h_r).sigmoid(), (x_z + h_z).sigmoid()
        return reset, update, tanh(x_n + reset * h_n)

    def gates(self, projected: Tensor, state: CellState) -> dict[str, Tensor]:
        reset, update, _ = self._activations(projected, state[0])
        return {"reset": reset, "update": update}

    def kernel(self) -> Callable[..., tuple[Tensor, ...]]:
        return torch.gru


def relu_elman_cell(input_size: int, hidden_size: int) -> ElmanCell:
    return ElmanCell(input_size, hidden_size, relu=True)


CellFactory = Callable[[int, int], Cell]  # (input size, hidden size)


@contextmanager
def replaced_runs(model: nn.Module, run_of: Callable[[Cell], Callable[..., object]]) -> Iterator[None]:
    """In this block each cell reads a whole sequence in another way, as plots and export need."""
    cells = [module for module in model.modules() if isinstance(module, Cell)]
    for cell in cells:
        vars(cell)["run"] = run_of(cell)
    try:
        yield
    finally:
        for cell in cells:
            del vars(cell)["run"]

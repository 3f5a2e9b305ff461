"""Inside the time loop: a cell's gates along a sequence, and how far back a gradient reaches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor, nn

from seqkit.errors import UserError
from seqkit.nn import Cell, CellStack, Encoder
from seqkit.nn.cells import CellState, replaced_runs
from seqkit.plots.canvas import inches_for, name_ticks, new_figure, shortened


class CellStep(NamedTuple):
    projected: Tensor
    before: CellState
    after: CellState


Trace = dict[Cell, list[CellStep]]  # in the order in which the cells first ran


@contextmanager
def tracing(model: nn.Module) -> Iterator[Trace]:
    """Record the first sequence that each cell reads. No library kernel runs, since those hide their steps."""
    trace = Trace()

    def record(cell: Any, arguments: Any, result: Any) -> None:
        step, steps = CellStep(arguments[0], arguments[1], result[1]), trace.setdefault(cell, [])
        if not steps or step.before[0] is steps[-1].after[0]:
            steps.append(step)

    hooks = [cell.register_forward_hook(record) for cell in model.modules() if isinstance(cell, Cell)]
    try:
        with replaced_runs(model, lambda cell: partial(Cell.run, cell)):
            yield trace
    finally:
        for hook in hooks:
            hook.remove()


def first_layers(model: nn.Module, trace: Trace) -> list[Cell]:
    """From the bottom up, the cells that read forwards in the encoder or stack that ran first."""
    if not trace:
        raise UserError("This plot needs a model with a cell of seqkit.nn, and no such cell ran.")
    first = next(iter(trace))
    for module in model.modules():
        if isinstance(module, Encoder | CellStack) and first in module.cells:
            return module.cells
    return [first]


def gates_along(cell: Cell, steps: Sequence[CellStep]) -> dict[str, NDArray[Any]]:
    """[step, unit] for each gate, in the batch's first row."""
    each = [cell.gates(step.projected, step.before) for step in steps]
    return {name: torch.stack([gates[name][0] for gates in each]).detach().numpy() for name in each[0]}


def draw_gates(gates: Mapping[str, NDArray[Any]], steps: Sequence[str], title: str) -> Figure:
    figure = new_figure(max(6.0, inches_for(len(steps)) * 1.3) + 1.5, 3.2 + 1.3 * len(gates))
    means, *panels = figure.subplots(1 + len(gates), sharex=True, height_ratios=[1.4] + [1] * len(gates))
    for (name, values), axes in zip(gates.items(), panels, strict=True):
        means.plot(values.mean(1), marker=".", label=name)
        by_mean = values[:, values.mean(0).argsort()]
        image = axes.imshow(by_mean.T, vmin=0, vmax=1, aspect="auto", origin="lower", interpolation="nearest")
        axes.set_ylabel(f"{name}\nunits, sorted")
    means.set(title=title, ylabel="mean of the units", ylim=(0, 1))
    means.legend(ncols=len(gates), frameon=False)
    means.grid(alpha=0.3)
    name_ticks(panels[-1].xaxis, steps)
    figure.colorbar(image, ax=panels, shrink=0.7, label="0 is shut, 1 is open")
    return figure


def gradient_norms(layers: Sequence[Sequence[CellStep]], generator: torch.Generator) -> NDArray[Any]:
    """[layer, steps back]: the gradient, at each state, of the top layer's last output along a random direction."""
    last = layers[-1][-1].after[0][0]
    direction = nn.functional.normalize(torch.randn(last.shape, generator=generator), dim=0)
    states = [part for steps in layers for step in reversed(steps) for part in step.after]
    gradients = torch.autograd.grad(last @ direction, states, allow_unused=True, materialize_grads=True)
    squares = np.array([float(gradient.double().square().sum()) for gradient in gradients])
    norms: NDArray[Any] = np.sqrt(squares.reshape(len(layers), len(layers[-1]), -1).sum(-1))
    return norms


def typical_norms(examples: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The median at each distance that a quarter of the examples reach."""
    reach = int(np.quantile([each.shape[1] for each in examples], 0.75))
    medians = [np.median([each[:, at] for each in examples if at < each.shape[1]], 0) for at in range(reach)]
    return np.array(medians).T


def draw_gradients(models: Mapping[str, NDArray[Any]]) -> Figure:
    """A colour for each model, and a kind of line for each layer."""
    figure, lines, names = new_figure(8, 4.5), [], []
    axes = figure.add_subplot(yscale="log", xlabel="steps back from the last", ylabel="norm of the gradient")
    for number, (name, layers) in enumerate(models.items()):
        for depth, norms in enumerate(layers):
            style = ("-", "--", ":", "-.")[(len(layers) - 1 - depth) % 4]
            lines += axes.plot(np.where(norms > 0, norms, np.nan), style, c=f"C{number}")
            names.append(f"{shortened(name, 40)}, layer {depth + 1}")
    axes.grid(alpha=0.3)
    axes.locator_params("x", integer=True)
    axes.legend(lines, names)
    return figure

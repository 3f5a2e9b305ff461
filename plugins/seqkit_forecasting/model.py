"""A recurrent forecaster that reads and writes segments of time steps (Lin et al., 2023, SegRNN)."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn import CellStack, Dropout, Padded, StackState, StepLinear, scan
from seqkit.sections import find_cell
from seqkit_forecasting.settings import ForecasterSettings
from seqkit_forecasting.splits import Layout

_TINY = 1e-20


class Forecast(NamedTuple):
    """As changes from the last known value."""

    median: Tensor  # [batch, horizon, variable]
    bounds: Tensor  # [batch, horizon, variable, 2, band]: the lower and the upper end of each band
    spread: Tensor  # [batch, 1, variable]: the deviation of the values that it read


class Forecaster(nn.Module):
    """Each window is scaled by its own past alone. Untrained, it is the naive forecast with a random walk's bands."""

    widths: Tensor  # [band]: how much further than the one before each reaches, in a normal distribution
    quantiles: Tensor  # [2, band]

    def __init__(self, settings: ForecasterSettings, layout: Layout, bands: Sequence[int]) -> None:
        super().__init__()
        size, variables = settings.hidden_size, len(layout.variables)
        self.is_direct, self.horizon, self.segment = settings.method == "direct", layout.horizon, settings.segment or 1
        self.read, self.written = (math.ceil(steps / self.segment) for steps in (layout.context, layout.horizon))
        self.context = layout.context
        self.together = variables if settings.variables == "joint" else 1
        self.embedding = StepLinear(self.segment * self.together, size)
        self.stack = CellStack(
            size, size, cell=find_cell(settings.cell), layers=settings.layers, dropout=settings.dropout
        )
        self.places = nn.Parameter(0.7 * torch.randn(self.written, size))
        self.identities = nn.Parameter(0.7 * torch.randn(variables // self.together, size))
        self.dropout = Dropout(settings.dropout)
        self.median = StepLinear(size, self.segment * self.together)
        self.log_widths = StepLinear(size, self.segment * self.together * 2 * len(bands))
        for layer in (self.median, self.log_widths):
            layer.weight.data *= 0.01
        normal = torch.tensor([0.0, *(NormalDist().inv_cdf(0.5 + band / 200) for band in bands)])
        self.register_buffer("widths", normal.diff(), persistent=False)
        self.register_buffer("quantiles", 0.5 + torch.tensor([[-1], [1]]) * torch.tensor(bands) / 200, persistent=False)

    def forward(self, past: Padded) -> Forecast:
        """past [batch, time, variable], without missing values."""
        changes, spread, step_size = self._measure(past)
        batch, segments = changes.shape[0], self._as_segments(changes / spread.clamp(min=_TINY))
        zeros = tuple(cell.zero_state(segments) for cell in self.stack.cells)
        _, state = self.stack.run(self.embedding(segments).relu(), zeros)
        hints = self.places[:, None] + self.identities.repeat(batch, 1)  # [segment, rows, size]
        hidden = self._direct(hints, state) if self.is_direct else self._iterated(hints, state, segments[-1])

        median = spread * self._as_steps(self.median(hidden), batch)[..., 0]
        walk = step_size * torch.arange(1, self.horizon + 1, device=spread.device)[:, None].sqrt()
        factors = self._as_steps(self.log_widths(hidden), batch).unflatten(-1, (2, -1)).clamp(max=10).exp()
        below, above = (walk[..., None, None] * (self.widths * factors).cumsum(-1)).unbind(-2)
        centre = median.detach()[..., None]  # the bands' loss must not pull the median
        return Forecast(median, torch.stack([centre - below, centre + above], -2), spread)

    def _measure(self, past: Padded) -> tuple[Tensor, Tensor, Tensor]:
        """The latest steps less the last, where a short past repeats its first; their deviation; their usual change."""
        back = torch.arange(-self.read * self.segment, 0, device=past.lengths.device) + past.lengths[:, None]
        first = (past.lengths[:, None] - self.context).clamp(min=0)
        values, count = values_at(past, back.maximum(first)), (past.lengths[:, None] - first).clamp(min=1)
        changes, share = values - values[:, -1:], ((back >= first) / count)[..., None]
        mean = (changes * share).sum(1, keepdim=True)
        spread = ((changes - mean).square() * share).sum(1, keepdim=True).sqrt()
        return changes, spread, (changes.diff(dim=1).square() * share[:, 1:]).sum(1, keepdim=True).sqrt()

    def _direct(self, hints: Tensor, state: StackState) -> Tensor:
        """One step from the same state for each segment of the future: [segment, rows, size]."""
        repeated = tuple(tuple(part.repeat(len(hints), 1) for part in cell) for cell in state)
        top, _ = self.stack(self.stack.cells[0].project(hints.flatten(0, 1)), repeated)
        hidden: Tensor = self.dropout(top).unflatten(0, hints.shape[:2])
        return hidden

    def _iterated(self, hints: Tensor, state: StackState, latest: Tensor) -> Tensor:
        """It reads its own forecasts in training too, so that its bands allow for their errors."""

        def step(hint: Tensor, carried: tuple[Tensor, StackState]) -> tuple[Tensor, tuple[Tensor, StackState]]:
            top, state = self.stack(self.stack.cells[0].project(self.embedding(carried[0]).relu() + hint), carried[1])
            hidden = self.dropout(top)
            return hidden, (self.median(hidden), state)

        return scan(step, hints, (latest, state))[0]

    def _as_segments(self, steps: Tensor) -> Tensor:
        """[batch, time, variable] -> [segment, rows, steps × together], where rows are batch × variable groups."""
        parts: Tensor = steps.unflatten(2, (-1, self.together)).unflatten(1, (-1, self.segment))
        return parts.permute(1, 0, 3, 2, 4).flatten(3).flatten(1, 2)

    def _as_steps(self, segments: Tensor, batch: int) -> Tensor:
        """[segment, rows, steps × together × n] -> [batch, horizon, variable, n]."""
        parts: Tensor = segments.float().unflatten(2, (self.segment, self.together, -1)).unflatten(1, (batch, -1))
        return parts.permute(1, 0, 3, 2, 4, 5).flatten(3, 4).flatten(1, 2)[:, : self.horizon]


def values_at(past: Padded, steps: Tensor) -> Tensor:
    """steps [batch, n] -> [batch, n, variable]."""
    return past.values.gather(1, steps[..., None].expand(-1, -1, past.values.shape[2]))


def last_values(past: Padded) -> Tensor:
    return values_at(past, (past.lengths[:, None] - 1).clamp(min=0))


def pinball(errors: Tensor, quantiles: Tensor) -> Tensor:
    """The loss that a quantile minimises, of true values less their forecasts."""
    return quantiles * errors + F.relu(-errors)

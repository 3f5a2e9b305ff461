"""The learning rate: warm-up, then decay."""

import math
from dataclasses import dataclass


@dataclass
class Schedule:
    kind: str
    warmup_steps: int
    total_steps: int
    warmup_start: int = 0
    # The decay had gone `anchor_progress` of its way at `anchor_step`, and goes the rest by the end.
    anchor_step: int = 0
    anchor_progress: float = 0.0

    def factor(self, step: int) -> float:
        """The share of the full rate for the update after `step` earlier ones."""
        ramp = min(1.0, (step - self.warmup_start + 1) / max(1, self.warmup_steps))
        match self.kind:
            case "linear":
                return ramp * (1 - self._progress(step))
            case "cosine":
                return ramp * (1 + math.cos(math.pi * self._progress(step))) / 2
            case "inverse_sqrt":
                return ramp * min(1.0, math.sqrt(max(1, self.warmup_steps) / (step + 1)))
        return ramp

    def stretch(self, step: int, total_steps: int, warmup_steps: int) -> None:
        """Move the end without a jump in the rate; a rate that has reached zero warms up again."""
        if total_steps == self.total_steps or total_steps <= step:
            return
        progress = self._progress(step)
        if progress >= 1 and self.kind in ("linear", "cosine"):
            progress, self.warmup_start = step / total_steps, step
            self.warmup_steps = min(warmup_steps, (total_steps - step) // 4)
        self.anchor_step, self.anchor_progress, self.total_steps = step, progress, total_steps

    def _progress(self, step: int) -> float:
        if step >= self.total_steps:
            return 1.0
        start = max(self.anchor_step, self.warmup_steps if self.warmup_start == 0 else 0)
        share = max(0, step - start) / max(1, self.total_steps - start)
        return self.anchor_progress + (1 - self.anchor_progress) * share

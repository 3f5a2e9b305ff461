"""Measuring a run as it goes, and telling the loggers and the user."""

import time
from datetime import timedelta
from typing import Any

import torch
from lightning import Callback, Trainer

from seqkit.console import ProgressDisplay, format_scores, say
from seqkit.errors import UserError
from seqkit.train.module import TaskModule, numbers
from seqkit.train.plan import Plan

_UNTIMED_STEPS = 5
_EXPLODED = 10  # times the first loss
_DIVERGED_STEPS = 40  # more than a loss scaler needs to find its scale


def _diverged(symptom: str) -> UserError:
    return UserError(f"Training diverged: {symptom}. Lower optimizer.lr, or raise optimizer.warmup_steps.")


class Reporter(Callback):
    """Sums stay on the device, and are read only when something is logged, shown or saved."""

    def __init__(self, module: TaskModule, plan: Plan, show_progress: bool) -> None:
        self.module, self.state, self.plan = module, module.state, plan
        self.display = ProgressDisplay(plan.total_steps, show_progress)
        self.first_step = self.step = self.state.step
        self.loss = float("nan")

    def on_train_start(self, trainer: Trainer, _: Any) -> None:
        self.sums = torch.zeros(2, device=self.module.device)  # loss and count since the last log
        self.recent = torch.zeros_like(self.sums)  # the same since the last look for divergence
        self.unread_tokens = torch.zeros((), dtype=torch.int64, device=self.module.device)
        self.started_at = self.read_at = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == self.step:  # the update has more parts to come
            return
        self.step, module = trainer.global_step, self.module
        self.sums += (finite := module.update_sums[:2].where(module.update_sums[0].isfinite(), 0))
        self.recent += finite
        self.unread_tokens += module.update_sums[2].long()
        if self.step == 1:
            self.state.first_loss = float(self.recent[0] / self.recent[1].clamp(min=1))
        if self.step - self.first_step == _UNTIMED_STEPS:
            self._read_clock(timed=False)
        is_last = self.step >= self.plan.total_steps
        if self.step % _DIVERGED_STEPS == 0 or is_last:
            self._stop_if_diverged(trainer, is_last)
        if self.display.is_due():
            self._show()
        log_steps = trainer.log_every_n_steps  # type: ignore[attr-defined]
        if log_steps and (self.step % log_steps == 0 or is_last):
            self._log_training(trainer)

    def on_validation_start(self, trainer: Trainer, _: Any) -> None:
        if not trainer.sanity_checking:
            self._read_clock()

    def on_validation_end(self, trainer: Trainer, _: Any) -> None:
        if not trainer.sanity_checking:
            self._read_clock(timed=False)
            self._log(trainer, numbers(self.module.scores))
            say(f"{self._position()}: {format_scores(self.module.scores)}")

    def on_save_checkpoint(self, *_: Any) -> None:
        self._read_clock()

    def _read_clock(self, timed: bool = True) -> None:
        tokens = int(self.unread_tokens)  # waits for the device, so the clock is read after it
        self.unread_tokens.zero_()
        seconds, self.read_at = time.monotonic() - self.read_at, time.monotonic()
        self.state.seconds += seconds
        if timed and self.step - self.first_step > _UNTIMED_STEPS:
            self.state.timed_seconds += seconds
            self.state.timed_tokens += tokens

    def _read_figures(self) -> None:
        self._read_clock()
        total, count = self.sums.tolist()
        self.loss = total / count if count else self.loss

    def _stop_if_diverged(self, trainer: Trainer, is_last: bool) -> None:
        in_a_row = int(self.module.skipped_in_a_row)
        is_scaled = getattr(trainer.precision_plugin, "scaler", None) is not None
        if in_a_row >= _DIVERGED_STEPS or (is_last and not is_scaled and in_a_row > (self.step - self.first_step) / 2):
            raise _diverged(f"the last {in_a_row} gradients before step {self.step} were not finite")
        (total, count), first = self.recent.tolist(), self.state.first_loss
        self.recent.zero_()
        if first and count and total / count > first + _EXPLODED * max(1.0, abs(first)):
            raise _diverged(f"the loss has risen from {first:.3g} to {total / count:.3g} by step {self.step}")

    def _position(self) -> str:
        return f"epoch {self.step / self.plan.epoch_steps:.1f}, step {self.step}/{self.plan.total_steps}"

    def _show(self) -> None:
        self._read_figures()
        pace = (time.monotonic() - self.started_at) / (self.step - self.first_step)
        left = timedelta(seconds=round(pace * (self.plan.total_steps - self.step)))
        speed = f"{self.state.tokens_per_second():,.0f}" if self.state.timed_tokens else "-"
        self.display.show(self.step, f"{self._position()}: loss {self.loss:.3f}, {speed} tokens/s, {left} left")

    def _log_training(self, trainer: Trainer) -> None:
        self._read_figures()
        self.sums.zero_()
        figures = {
            "train/loss": self.loss,
            "train/lr": trainer.optimizers[0].param_groups[0]["lr"],
            "train/gradient_norm": float(self.module.gradient_norm),
            "train/tokens_per_second": self.state.tokens_per_second(),
        }
        self._log(trainer, figures)

    def _log(self, trainer: Trainer, figures: dict[str, float]) -> None:
        for logger in trainer.loggers:
            logger.log_metrics({"epoch": self.step / self.plan.epoch_steps} | figures, self.step)
            logger.save()

"""The one LightningModule, which trains any task."""

import copy
from collections.abc import Callable
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor, nn

from seqkit.console import say
from seqkit.data.batching import Batch, to_device
from seqkit.data.records import Record
from seqkit.infer.evaluation import Evaluation
from seqkit.infer.model_folder import FORMAT_VERSION
from seqkit.infer.predictor import Predictor
from seqkit.ranks import Ranks
from seqkit.task import Carried, Scores, Task
from seqkit.train.components import build_optimizer
from seqkit.train.cuda_graphs import GraphedStep
from seqkit.train.state import RunState


class TaskLoss(nn.Module):
    """A task's loss as a module, so that a graph can stand in for its weights."""

    def __init__(self, task: Task[Any], model: nn.Module) -> None:
        super().__init__()
        self.task, self.model = task, model

    def forward(self, batch: Batch, *carried: Tensor) -> tuple[Tensor, ...]:
        """The outputs of the task's `forward`; for a stream, the loss's total and count, then the state to carry on."""
        if not self.task.stream_window:
            return self.task.forward(self.model, batch)
        loss, carried = self.task.stream_loss(self.model, batch, carried)
        return *loss, *(tensor.detach() for tensor in carried)


class TaskModule(lightning.LightningModule):
    def __init__(
        self, ranks: Ranks, task: Task[Any], model: nn.Module, state: RunState, epoch_steps: int, graphs: bool
    ) -> None:
        super().__init__()
        self.task, self.recipe, self.model, self.state = task, task.recipe, model, state
        self.ranks, self.epoch_steps, self.graphs = ranks, epoch_steps, graphs
        self.averaged = copy.deepcopy(model).requires_grad_(False) if self.recipe.optimizer.average else None
        self.carried: dict[int, Carried] = {}  # a stream's state, for each part of an update
        self.scores: Scores = {}  # of the latest validation

    @property
    def parts(self) -> int:
        """Of one update, over all ranks."""
        return int(self.recipe.trainer.accumulate_grad_batches * self.ranks.size)

    def on_fit_start(self) -> None:
        step = TaskLoss(self.task, self.model)
        self.compute_loss: Callable[..., tuple[Tensor, ...]] = GraphedStep(step) if self.graphs else step.forward
        # These stay on the device, so that the host need not wait for a step to end.
        self.update_sums = torch.zeros(3, device=self.ranks.device)  # the loss, its count and the tokens
        self.skipped_steps = torch.tensor(self.state.skipped_steps, device=self.ranks.device)
        self.skipped_in_a_row = torch.zeros_like(self.skipped_steps)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Lightning does not unscale a fused optimiser's gradients, and we need them unscaled.
        is_scaled = getattr(self.trainer.precision_plugin, "scaler", None) is not None
        return build_optimizer(self.recipe.optimizer, self.model, fused=not is_scaled)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return to_device(batch, device) if self.trainer.training else batch

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        passes_made = batch_idx % self.trainer.accumulate_grad_batches
        part = passes_made * self.ranks.size + self.ranks.rank
        # Seeding each step by its number makes a resumed run exact with no random state to store.
        torch.manual_seed(int(np.random.SeedSequence((self.recipe.seed, self.global_step, part)).generate_state(1)[0]))
        outputs = self.compute_loss(batch, *self._carried_into(batch, part))
        total, count, *carried = outputs if self.task.stream_window else self.task.finish_loss(batch, *outputs)
        # An overflow must not outlast its step.
        self.carried[part] = tuple(tensor.detach().nan_to_num(0, 0, 0) for tensor in carried)
        figures = torch.stack([each.detach().float() for each in (total, count, self.task.count_tokens(batch))])
        self.update_sums = figures + self.update_sums if passes_made else figures
        # The budget stands in for the true count, which is known only after the update's last part.
        return total / int(self.recipe.data.batch_tokens)

    def _carried_into(self, batch: Batch, part: int) -> Carried:
        if self.task.stream_window and (self.global_step % self.epoch_steps == 0 or part not in self.carried):
            return self.task.initial_state(self.model, len(next(iter(batch.values())).lengths))
        return tuple(tensor.to(self.device) for tensor in self.carried.get(part, ()))

    def optimizer_step(self, *arguments: Any, **named: Any) -> None:
        super().optimizer_step(*arguments, **named)
        if self.averaged is not None:
            # Early on the average forgets faster, so that the first weights do not linger in it.
            decay = min(self.recipe.optimizer.average, (1 + self.global_step) / (10 + self.global_step))
            with torch.no_grad():
                torch._foreach_lerp_(list(self.averaged.parameters()), list(self.model.parameters()), 1 - decay)
                for kept, current in zip(self.averaged.buffers(), self.model.buffers(), strict=True):
                    kept.copy_(current)

    @torch.no_grad()
    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for group in optimizer.param_groups:
            group["lr"] = self.recipe.optimizer.lr * self.state.schedule.factor(self.global_step)
        weights = [weight for weight in self.model.parameters() if weight.grad is not None]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        if self.ranks.size > 1:
            torch.distributed.all_reduce(self.update_sums)
        stand_in = self.recipe.data.batch_tokens * self.parts  # Lightning and DDP have averaged over the parts
        self._scale_and_clip(weights, gradients, stand_in / self.update_sums[1].clamp(min=1))
        self._skip_if(~self.gradient_norm.isfinite(), optimizer)

    def _scale_and_clip(self, weights: list[nn.Parameter], gradients: list[Tensor], scale: Tensor) -> None:
        """Scaling and clipping by norm are one pass over the gradients."""
        l1, l2, limit = self.recipe.optimizer.l1, self.recipe.optimizer.l2, self.recipe.trainer.gradient_clip_val
        for weight, gradient in zip(weights, gradients, strict=True) if l1 or l2 else ():
            if weight.dim() > 1:
                gradient += (l1 * weight.sign() + 2 * l2 * weight) / scale
        self.gradient_norm = scale * nn.utils.get_total_norm(gradients, foreach=True)
        by_value = self.trainer.gradient_clip_algorithm == "value"
        if limit and not by_value:
            scale = scale * (limit / (self.gradient_norm + 1e-6)).clamp(max=1)
        torch._foreach_mul_(gradients, scale)
        if limit and by_value:
            nn.utils.clip_grad_value_(weights, limit)

    def _skip_if(self, is_bad: Tensor, optimizer: torch.optim.Optimizer) -> None:
        self.skipped_steps += is_bad
        self.skipped_in_a_row = (self.skipped_in_a_row + 1) * is_bad
        if optimizer.defaults.get("fused"):
            optimizer.found_inf = is_bad.float()  # type: ignore[attr-defined]  # as a loss scaler would
        elif is_bad:
            optimizer.zero_grad()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.state.skipped_steps = int(self.skipped_steps)
        own = {part: tuple(tensor.cpu() for tensor in state) for part, state in self.carried.items()}
        checkpoint["seqkit"] = {
            "format_version": FORMAT_VERSION,
            "state": self.state.to_dict(),
            "carried": {part: state for each in self.ranks.gather(own) for part, state in each.items()},
        }
        checkpoint.pop("loops", None)  # `position_trainer` sets the counters from the step
        checkpoint.get("callbacks", {}).pop("Timer", None)  # max_time is for each start

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        carried = checkpoint["seqkit"]["carried"]
        if len(carried) == self.parts:
            self.carried = {part: carried[part] for part in self.ranks.share(range(self.parts))}
        elif self.task.stream_window:
            say("the text is now divided among another number of ranks or passes, so the carried state starts anew")

    def validation_step(self, records: Callable[[], list[Record]], batch_idx: int) -> None:
        model = self.model if self.averaged is None else self.averaged
        for buffer in model.buffers() if self.ranks.size > 1 else ():  # all ranks must score the same model
            torch.distributed.broadcast(buffer, 0)
        self.scores = Evaluation(Predictor(self.task, model, self.device), records(), self.ranks).scores("valid")

    def on_validation_epoch_end(self) -> None:
        self.log_dict(numbers(self.scores), logger=False)  # for callbacks that monitor a score


def numbers(scores: Scores) -> dict[str, float]:
    return {name: value for name, value in scores.items() if not isinstance(value, str)}

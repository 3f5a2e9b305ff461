"""From the `trainer` section to a Lightning Trainer."""

import inspect
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch import callbacks, loggers
from lightning.pytorch.plugins import MixedPrecision, Precision
from lightning.pytorch.strategies import DDPStrategy

from seqkit.errors import UserError, did_you_mean
from seqkit.infer.predictor import uses_int8
from seqkit.nn.precision import has_fast_products
from seqkit.ranks import Ranks
from seqkit.recipe import Recipe, TrainerSettings
from seqkit.task import Task
from seqkit.train.checkpoints import SafeCheckpointIO
from seqkit.train.components import build_optimizer, construct, from_spec
from seqkit.train.launch import requested_devices
from seqkit.train.plan import Plan

_PLANNED = ("limit_train_batches", "val_check_interval", "check_val_every_n_epoch")  # `Plan` reads these
_OURS = {
    "default_root_dir": "Set out.",
    "enable_checkpointing": "A run always has checkpoints; checkpoint.* says how often.",
    "fast_dev_run": "Set trainer.max_steps=1.",
    "overfit_batches": "Name a small file as data.train and data.valid.",
    "barebones": "Set trainer.logger=false and trainer.enable_progress_bar=false.",
    "sync_batchnorm": "The masked batch norm keeps each rank's own statistics.",
    "plugins": "seqkit sets the plugins itself.",
    "use_distributed_sampler": "seqkit makes the batches itself.",
    "reload_dataloaders_every_n_epochs": "seqkit makes the batches itself.",
}


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide its notices, and its advice about things that seqkit does in another way."""
    logs = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [log.level for log in logs]
    with warnings.catch_warnings():
        for message in (
            ".*smaller than the logging interval",
            ".*LeafSpec",
            "Grad strides do not match",
            ".*sync_dist=True",
            ".*broadcast_buffers",
            "RNN module weights are not part of",
        ):
            warnings.filterwarnings("ignore", message)
        try:
            for log in logs:
                log.setLevel(logging.WARNING)
            yield
        finally:
            for log, level in zip(logs, levels, strict=True):
                log.setLevel(level)


def check_training_settings(task: Task[Any]) -> None:
    """Find the mistakes that only Lightning or the optimiser can see, before any work is done."""
    recipe: Recipe = task.recipe
    given, known = recipe.trainer.model_extra or {}, inspect.signature(Trainer).parameters
    for name, value in given.items():
        if name in _OURS:
            raise UserError(f"trainer.{name} does not apply here. {_OURS[name]}")
        if name not in known:
            raise UserError(f"trainer.{name} is not a setting. {did_you_mean(name, known)}")
        is_amount = type(value) is int and value > 0 or type(value) is float and 0 < value <= 1
        if name in _PLANNED and not is_amount and (value is not None or name == "limit_train_batches"):
            raise UserError(f"trainer.{name} cannot be {value}: it should be a count, or a share up to 1.0.")
    if recipe.validation.every_steps and (given.get("val_check_interval") or given.get("check_val_every_n_epoch")):
        raise UserError("Set validation.every_steps or trainer.val_check_interval and its like, not both.")
    if type(share := given.get("limit_val_batches")) is float and 0 < share < 1:
        raise UserError("trainer.limit_val_batches cannot be a share here. Set validation.max_examples.")
    _try_optimizer(recipe)
    uses_int8(recipe.precision, requested_devices(recipe.trainer)[0])
    with quiet_lightning():
        trainer = build_trainer(
            Ranks(requested_devices(recipe.trainer)[0]), recipe.trainer, Plan(1, 1, 0, 1), Path(), []
        )
    scores = [f"valid/{name}" for name in (*task.metrics(), "loss")]
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, callbacks.EarlyStopping | callbacks.ModelCheckpoint) and callback.monitor not in (
            None,
            *scores,
        ):
            raise UserError(
                f"trainer.callbacks cannot monitor {callback.monitor}. {did_you_mean(str(callback.monitor), scores)}"
            )


def _try_optimizer(recipe: Recipe) -> None:
    layer = torch.nn.Linear(1, 1)
    optimizer = build_optimizer(recipe.optimizer, layer, fused=False)
    try:
        optimizer.step(lambda: layer(torch.ones(1)).backward())
    except (RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"optimizer.name: {recipe.optimizer.name} cannot train this model: {error}") from error


class _Environment(LightningEnvironment):
    """The ranks are running and have joined already. To Lightning each is a node with one device."""

    def __init__(self, ranks: Ranks) -> None:
        super().__init__()
        self.ranks = ranks

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return self.ranks.rank

    def teardown(self) -> None:
        """Lightning's own would take WORLD_SIZE out of the launcher's environment."""


def build_trainer(
    ranks: Ranks,
    settings: TrainerSettings,
    plan: Plan,
    folder: Path,
    own_callbacks: list[Callback],
    has_unused_weights: bool = False,
) -> Trainer:
    device, finds_unused = ranks.device, has_unused_weights or settings.strategy == "ddp_find_unused_parameters_true"
    added = [from_spec(spec, callbacks, Callback, "trainer.callbacks") for spec in settings.callbacks]
    given = {name: value for name, value in (settings.model_extra or {}).items() if name not in _PLANNED}
    defaults = {"num_sanity_val_steps": 0, "enable_model_summary": False, "log_every_n_steps": 20}
    fixed = {
        "accelerator": device.type,
        "devices": [device.index] if device.type == "cuda" else 1,
        "num_nodes": ranks.size,
        # Buffers such as running statistics are each rank's own until validation.
        "strategy": DDPStrategy(find_unused_parameters=finds_unused, broadcast_buffers=False)
        if ranks.size > 1
        else "auto",
        "max_steps": plan.total_steps,
        "max_epochs": math.ceil(plan.total_steps / plan.epoch_steps),
        "accumulate_grad_batches": settings.accumulate_grad_batches,
        "val_check_interval": plan.validation_steps * settings.accumulate_grad_batches,
        "check_val_every_n_epoch": None,
        "callbacks": [*added, *own_callbacks],
        "logger": _loggers(settings, folder),
        "plugins": [_precision(settings, device), SafeCheckpointIO(ranks), _Environment(ranks)],
        "default_root_dir": folder,
        "enable_checkpointing": any(isinstance(callback, callbacks.Checkpoint) for callback in added),
        "enable_progress_bar": any(isinstance(callback, callbacks.ProgressBar) for callback in added),
        "use_distributed_sampler": False,
    }
    trainer: Trainer = construct(Trainer, "trainer", **defaults | given | fixed)
    return trainer


def _precision(settings: TrainerSettings, device: torch.device) -> Precision:
    precision = settings.precision
    if precision == "auto":
        without_bfloat16: Any = "16-mixed" if device.type == "cuda" else "32-true"
        precision = "bf16-mixed" if has_fast_products(device, torch.bfloat16) else without_bfloat16
    if precision == "32-true":
        return Precision()
    return MixedPrecision(
        precision, device.type, torch.amp.GradScaler(device.type) if precision == "16-mixed" else None
    )


def _loggers(settings: TrainerSettings, folder: Path) -> list[loggers.Logger]:
    if settings.logger is False:
        return []
    specs = (
        [] if settings.logger is True else settings.logger if isinstance(settings.logger, list) else [settings.logger]
    )
    added = [
        from_spec(spec, loggers, loggers.Logger, "trainer.logger", save_dir=str(folder))
        for spec in specs
        if spec != "csv"
    ]
    return [loggers.CSVLogger(folder, name="logs"), *added]

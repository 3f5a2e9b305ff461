"""Objects that a recipe names: the optimiser, callbacks and loggers."""

import inspect
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import torch
from torch import nn

from seqkit.errors import UserError, did_you_mean
from seqkit.recipe import OptimizerSettings


def find_class(name: str, library: ModuleType, base: type, setting: str) -> type[Any]:
    """A class of the library, in any letter case and with or without `base`'s name, or an import path."""
    known = {
        short.lower().removesuffix(base.__name__.lower()): cls
        for short, cls in vars(library).items()
        if isinstance(cls, type) and issubclass(cls, base) and cls is not base
    }
    if "." not in name and ":" not in name:
        if cls := known.get(name.lower().removesuffix(base.__name__.lower())):
            return cls
        raise UserError(f"{setting} cannot be {name}. {did_you_mean(name, known)}")
    try:
        cls = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"{setting}: cannot import {name}: {error}") from error
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise UserError(f"{setting}: {name} is not a subclass of {base.__name__}.")
    return cls


def construct(cls: type[Any], setting: str, *positional: Any, **arguments: Any) -> Any:
    parameters = inspect.signature(cls).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in arguments.keys() - parameters.keys():
            raise UserError(f"{setting}.{name} is not a setting of {cls.__name__}. {did_you_mean(name, parameters)}")
    try:
        return cls(*positional, **arguments)
    except Exception as error:  # the arguments are the user's, and libraries refuse them in many ways
        raise UserError(f"{setting}: {error}") from error


def from_spec(spec: str | dict[str, Any], library: ModuleType, base: type, setting: str, **defaults: Any) -> Any:
    """An object from a name or from {class_path, init_args}. `defaults` go to a class that takes them."""
    spec = {"class_path": spec} if isinstance(spec, str) else spec
    if not isinstance(spec.get("class_path"), str) or spec.keys() - {"class_path", "init_args"}:
        raise UserError(f"{setting} takes a name or {{class_path: NAME, init_args: {{...}}}}, not {spec}.")
    cls = find_class(spec["class_path"], library, base, setting)
    taken = {name: value for name, value in defaults.items() if name in inspect.signature(cls).parameters}
    return construct(cls, setting, **taken | (spec.get("init_args") or {}))


def build_optimizer(settings: OptimizerSettings, model: nn.Module, fused: bool) -> torch.optim.Optimizer:
    cls = find_class(settings.name, torch.optim, torch.optim.Optimizer, "optimizer.name")
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in trained if parameter.dim() > 1], "weight_decay": settings.weight_decay},
        {"params": [parameter for parameter in trained if parameter.dim() <= 1], "weight_decay": 0.0},
    ]
    defaults = {"betas": (0.9, 0.98), "fused": fused} if cls in (torch.optim.Adam, torch.optim.AdamW) else {}
    optimizer: torch.optim.Optimizer = construct(
        cls, "optimizer.args", groups, lr=settings.lr, **defaults | settings.args
    )
    return optimizer

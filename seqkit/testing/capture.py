"""Finding, without a GPU, what would break a CUDA graph or make it silently wrong."""

import copy
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from seqkit.data.batching import Batch, to_device
from seqkit.task import Task
from seqkit.testing.trial import ContractError
from seqkit.train.module import TaskLoss

_WAYS_OUT = "Move what cannot be captured to `finish_loss`, or set `capturable = False` and lose the graphs' speed."


def check_capture(task: Task[Any], model: nn.Module, batch: Batch) -> None:
    _check_without_values(task, copy.deepcopy(model).train().to("meta"), to_device(batch, torch.device("meta")))
    outputs = []
    for _ in range(2):
        torch.manual_seed(0)
        outputs.append(_step(task, model.train(), batch)[0])
    if not torch.equal(*outputs):
        raise ContractError(
            "Two calls of `loss` with one batch and one torch seed differ, so it depends on Python state such as a "
            f"counter or `random`, which a CUDA graph would freeze. Draw random numbers with torch. {_WAYS_OUT}"
        )


def _step(task: Task[Any], model: nn.Module, batch: Batch) -> tuple[Tensor, ...]:
    rows = len(next(iter(batch.values())).lengths)
    carried = task.initial_state(model, rows) if task.stream_window else ()
    with _NoCopiesFromHost():
        return TaskLoss(task, model).forward(batch, *carried)


def _check_without_values(task: Task[Any], model: nn.Module, batch: Batch) -> None:
    """Meta tensors have shapes and a device of their own, but no values."""
    real_init = torch.autocast.__init__

    def init(self: Any, device_type: str, *arguments: Any, **named: Any) -> None:
        real_init(self, "cpu" if device_type == "meta" else device_type, *arguments, **named)

    try:
        with mock.patch.object(torch.autocast, "__init__", init):  # which would refuse the meta device
            _step(task, model, batch)[0].sum().backward()
    except (RuntimeError, NotImplementedError, TypeError, ValueError) as error:
        outside_torch = [each for each in traceback.extract_tb(error.__traceback__) if _is_users(Path(each.filename))]
        frame, cause = outside_torch[-1], str(error).partition("\n")[0][:200]
        raise ContractError(
            f"`loss` cannot be captured as a CUDA graph, at {frame.filename}:{frame.lineno}: {frame.line}\n({cause})\n"
            "It may read no value on the host (.item(), `if tensor`), make no shape from values (x[mask], .nonzero()), "
            f"and make no tensor on the CPU. Use `torch.where`, buffers and `device=`. {_WAYS_OUT}"
        ) from None


def _is_users(path: Path) -> bool:
    return not path.is_relative_to(Path(torch.__file__).parent) and path != Path(__file__)


class _NoCopiesFromHost(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        is_from_python = func in (torch.tensor, Tensor.new_tensor) or (
            func is torch.as_tensor and not torch.is_tensor(args[0])
        )
        is_moved = func is Tensor.to and args[0].is_cpu
        if (is_from_python or is_moved) and result.is_meta:
            raise RuntimeError("it copies data from the host to the device")
        return result

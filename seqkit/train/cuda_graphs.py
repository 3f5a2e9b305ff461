"""Replaying a training step's forward and backward passes as CUDA graphs, one pair for each shape."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from seqkit.data.batching import Batch
from seqkit.nn.padding import Padded

TensorFunction = Callable[..., tuple[Tensor, ...]]
Capture = Callable[[TensorFunction, tuple[Tensor, ...]], TensorFunction]
Shape = tuple[tuple[str, torch.Size], ...]

MAX_SHAPES = 64


def cuda_capture() -> Capture:
    """With a memory pool of its own: one whose graphs are gone cannot be used again."""
    pool = torch.cuda.graph_pool_handle()
    capture: Any = partial(torch.cuda.make_graphed_callables, num_warmup_iters=1, allow_unused_input=True, pool=pool)
    return cast(Capture, capture)


class GraphedStep:
    """Calls `step`, a module from a batch and carried tensors to tensors: eagerly for a new shape, then as a graph.

    The graphs share their memory, so each backward pass must run before the next call.
    """

    def __init__(self, step: nn.Module, capture: Capture | None = None) -> None:
        self.step, self.capture = step, capture or cuda_capture()
        self.trained = [weight for weight in step.parameters() if weight.requires_grad]
        self.graphs: dict[Shape, TensorFunction] = {}
        self.seen: Counter[Shape] = Counter()

    def __call__(self, batch: Batch, *carried: Tensor) -> tuple[Tensor, ...]:
        shape = tuple((name, padded.values.shape) for name, padded in batch.items())
        self.seen[shape] += 1
        if shape not in self.graphs:
            if self.seen[shape] == 1 or len(self.graphs) == MAX_SHAPES:
                return tuple(self.step(batch, *carried))
            self.graphs[shape] = self._capture(batch, carried)
        outputs = self.graphs[shape](*_tensors(batch), *carried, *_CopyGradients.apply(*self.trained))
        return tuple(output.clone() for output in outputs)  # the next replay overwrites its outputs

    def _capture(self, batch: Batch, carried: tuple[Tensor, ...]) -> TensorFunction:
        names, device = list(batch), _tensors(batch)[0].device
        autocast = torch.get_autocast_dtype(device.type), torch.is_autocast_enabled(device.type)

        def flat_step(*tensors: Tensor) -> tuple[Tensor, ...]:
            inputs = {name: Padded(*tensors[2 * at : 2 * at + 2]) for at, name in enumerate(names)}
            stand_ins = dict(zip(self.trained, tensors[-len(self.trained) :], strict=True))
            state = tensors[2 * len(names) : -len(self.trained)]
            # Each module once: functional_call fails to restore one that it reaches by two names.
            weights = {
                name: stand_ins[weight]
                for prefix, module in self.step.named_modules()
                for name, weight in module.named_parameters(prefix, recurse=False, remove_duplicate=False)
                if weight.requires_grad
            }
            with torch.autocast(device.type, *autocast, cache_enabled=False):
                return tuple(torch.func.functional_call(self.step, weights, (inputs, *state), tie_weights=False))

        # Aliases share the weights' memory but not their hooks, which would break the capture.
        aliases = [weight.detach().requires_grad_() for weight in self.trained]
        # Warm-up really runs the model, so its buffers and the random state are put back afterwards.
        buffers = [buffer.clone() for buffer in self.step.buffers()]
        with (
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            torch.autocast(device.type, enabled=False),
        ):
            graph = self.capture(flat_step, (*(tensor.clone() for tensor in (*_tensors(batch), *carried)), *aliases))
        for buffer, saved in zip(self.step.buffers(), buffers, strict=True):
            buffer.copy_(saved)
        return graph


def _tensors(batch: Batch) -> list[Tensor]:
    return [tensor for padded in batch.values() for tensor in padded]


class _CopyGradients(torch.autograd.Function):
    """A graph returns its own gradient buffers, which autograd would keep and the next replay overwrite."""

    @staticmethod
    def forward(ctx: Any, *weights: Tensor) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)
        return tuple(weight.view_as(weight) for weight in weights)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        return tuple(None if gradient is None else gradient.clone() for gradient in gradients)

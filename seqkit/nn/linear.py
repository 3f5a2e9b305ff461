"""Matrix products for use inside a time loop."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn.loop import are_weights_fixed, once
from seqkit.nn.packed import Product, packed_product
from seqkit.nn.pointwise import dropout
from seqkit.nn.precision import product_dtype

# For each step: the backward pass's number, the step's input, and the gradient of its output. A pass
# that wants no weight's gradient leaves its entries behind, and the next one must not count them.
Tape = list[tuple[int, Tensor, Tensor]]


class StepLinear(nn.Linear):
    """An `nn.Linear` that is cheap to call at every step.

    Inside `scan` it casts its weight once, and finds the weight's gradient in one large product
    over all steps, in place of a small product and a sum at each.
    """

    weight_drop = 0.0  # DropConnect in training, with one mask for a whole loop

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, input: Tensor, add: Tensor | None = None) -> Tensor:
        """input [..., in] · Wᵀ + b + add [..., out]."""
        output = once(self, self._product)(input.flatten(0, -2), None if add is None else add.flatten(0, -2))
        return output if input.dim() == 2 else output.unflatten(0, input.shape[:-1])

    def dropped_weight(self) -> Tensor:
        return dropout(self.weight, self.weight_drop) if self.training else self.weight

    def _product(self) -> Product:
        if not (torch.is_grad_enabled() and self.weight.requires_grad):
            return fixed_product(self.dropped_weight(), self.bias)
        dtype, tape = product_dtype(self.weight), Tape()
        weight = _SharedWeight.apply(self.dropped_weight(), self.bias, dtype, tape)
        bias = None if self.bias is None else self.bias.detach().to(dtype)
        return lambda rows, add: _StepProduct.apply(rows.to(dtype), weight, bias, _cast(add, dtype), tape)


def fixed_product(weight: Tensor, bias: Tensor | None) -> Product:
    """The fastest way to multiply by this weight many times."""
    dtype = product_dtype(weight)
    if are_weights_fixed() and (packed := packed_product(weight, bias, dtype)):
        return packed
    weight, bias = weight.to(dtype), _cast(bias, dtype)
    return lambda rows, add: _affine(rows.to(dtype), weight, bias, _cast(add, dtype))


def _cast(tensor: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    return None if tensor is None else tensor.to(dtype)


def step_product(rows: Tensor, matrices: Tensor, transposed: bool = False) -> Tensor:
    """rows [batch, n, in] · matrices [batch, in, out], or their transposes, in the matrices' type.

    For matrices that every step reads, such as attention's memory, it does what `StepLinear` does.
    """
    rows, weight = rows.to(matrices.dtype), matrices if transposed else matrices.mT
    if not (torch.is_grad_enabled() and matrices.requires_grad):
        with torch.autocast(rows.device.type, enabled=False):
            return rows @ weight.mT

    def share() -> tuple[Tensor, Tape]:
        tape: Tape = []
        return _SharedWeight.apply(weight, None, weight.dtype, tape), tape

    weight, tape = once((matrices, transposed), share)
    product: Tensor = _StepProduct.apply(rows, weight, None, None, tape)
    return product


def _affine(rows: Tensor, weight: Tensor, bias: Tensor | None, add: Tensor | None) -> Tensor:
    if weight.dim() == 3:  # naming the output keeps autocast from changing the type
        return torch.bmm(rows, weight.mT, out=rows.new_empty(*rows.shape[:2], weight.shape[1]))
    if add is None:
        return F.linear(rows, weight, bias)
    return torch.addmm(add if bias is None else add + bias, rows, weight.T)


class _StepProduct(torch.autograd.Function):
    """One step's product. Its backward pass leaves the weight's share of the work on the tape."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, add: Tensor | None, tape: Tape) -> Tensor:
        ctx.save_for_backward(rows, weight)
        ctx.tape = tape
        return _affine(rows, weight, bias, add)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        ctx.tape.append((torch._C._current_graph_task_id(), rows.detach(), grad))
        needs_rows, _, _, needs_add, _ = ctx.needs_input_grad
        return grad @ weight if needs_rows else None, None, None, grad if needs_add else None, None


class _SharedWeight(torch.autograd.Function):
    """The cast weight that all steps use, so autograd reaches it after every one of them."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, tape: Tape) -> Tensor:
        ctx.tape = tape
        ctx.set_materialize_grads(False)
        return weight.to(dtype) if dtype != weight.dtype else weight.view_as(weight)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor | None, ...]:
        entries = [entry[1:] for entry in ctx.tape if entry[0] == torch._C._current_graph_task_id()]
        ctx.tape.clear()
        if not entries:
            return None, None, None, None
        rows, grads = (torch.cat(steps, -2) if len(steps) > 1 else steps[0] for steps in zip(*entries, strict=True))
        return grads.mT @ rows, grads.sum(0) if ctx.needs_input_grad[1] else None, None, None

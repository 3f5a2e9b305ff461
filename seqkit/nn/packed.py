"""For prediction on a CPU: a weight laid out once for oneDNN's kernels, in bfloat16 or in int8."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

from seqkit.nn.precision import has_fast_products

Product = Callable[[Tensor, Tensor | None], Tensor]  # (rows [n, in], add [n, out]) -> rows · Wᵀ + b + add

_SMALLEST = 2**15  # weights; smaller products gain nothing
_uses_int8: ContextVar[bool] = ContextVar("uses_int8", default=False)


def has_int8(device: torch.device) -> bool:
    """Without VNNI, sums of 8-bit products saturate, which would be silently wrong."""
    features = torch.cpu.get_capabilities()
    in_processor = any(features.get(name) for name in ("avx512_vnni", "avx_vnni", "amx_int8"))
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and in_processor


@contextmanager
def int8_products(enabled: bool = True) -> Iterator[None]:
    token = _uses_int8.set(enabled)
    try:
        yield
    finally:
        _uses_int8.reset(token)


def packed_product(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Product | None:
    """None where the plain product is as good."""
    if not weight.is_cpu or torch.is_grad_enabled() or weight.numel() < _SMALLEST:
        return None
    if _uses_int8.get():
        return _int8(weight.detach(), bias)
    return _bfloat16(weight, bias) if dtype == torch.bfloat16 and has_fast_products(weight.device, dtype) else None


def _bfloat16(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16())
    bias = None if bias is None else bias.bfloat16()

    def product(rows: Tensor, add: Tensor | None) -> Tensor:
        output: Tensor = torch.ops.mkldnn._linear_pointwise(rows.bfloat16(), packed, bias, "none", [], "")
        return output if add is None else output.add_(add)

    return product


def _int8(weight: Tensor, bias: Tensor | None) -> Product:
    """Each row of the weight and of the input has a scale of its own, so a row's neighbours do not matter."""
    scales = _largest(weight) / 127
    packed = torch.ops.onednn.qlinear_prepack((weight / scales).round_().to(torch.int8), None)
    zeros = torch.zeros(len(weight), dtype=torch.int64)

    def product(rows: Tensor, add: Tensor | None) -> Tensor:
        rows = rows.float()
        row_scales = _largest(rows) / 127
        unsigned = (rows / row_scales).add_(128.5).to(torch.uint8)  # the fast kernels want these unsigned
        output: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, packed, scales[:, 0], zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        first, *others = [each for each in (bias, add) if each is not None] or [output.new_zeros(())]
        torch.addcmul(first, output, row_scales, out=output)
        return output.add_(others[0]) if others else output

    return product


def _largest(rows: Tensor) -> Tensor:
    return rows.abs().amax(1, keepdim=True).clamp_(min=1e-30)

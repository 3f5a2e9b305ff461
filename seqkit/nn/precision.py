"""Which floating-point type each kind of work runs in."""

from functools import cache

import torch
from torch import Tensor


def at_least_float32(x: Tensor) -> Tensor:
    return x if x.dtype == torch.float64 else x.float()


def product_dtype(operand: Tensor) -> torch.dtype:
    """The type in which matrix products with this tensor are computed."""
    device = operand.device.type
    is_mixed = device != "meta" and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if is_mixed else operand.dtype


@cache
def has_fast_products(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether the hardware multiplies this type itself. Emulation crawls, and some kernels fail."""
    if dtype == torch.float32:
        return True
    if device.type == "cuda":
        return dtype != torch.bfloat16 or torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type != "cpu" or dtype != torch.bfloat16 or not torch.backends.mkldnn.is_available():
        return False
    capabilities = torch.cpu.get_capabilities()
    in_processor = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return in_processor and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    return precision == "bfloat16" or (precision in ("auto", "int8") and has_fast_products(device, torch.bfloat16))

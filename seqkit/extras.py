"""Libraries that only some features need."""

import importlib
from typing import Any

from seqkit.errors import UserError

__all__ = ["import_extra"]


def import_extra(module: str, package: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"{purpose} need a library that does not import ({error}): pip install {package}") from None

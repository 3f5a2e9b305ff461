"""Fetching a model folder from the Hugging Face hub."""

import re
from pathlib import Path

from seqkit.errors import UserError
from seqkit.extras import import_extra

PREFIX = "hf://"

_MODEL_FILES = ("settings.json", "weights.safetensors", "assets/*", "search.*/*")


def download(address: str) -> Path:
    """hf://owner/name, then optionally @revision. Only a model's own files are fetched, and they are cached."""
    if not (match := re.fullmatch(rf"{PREFIX}([\w.-]+/[\w.-]+)(?:@(\S+))?", address)):
        raise UserError(f"{address} should be hf://owner/name, then optionally @revision.")
    hub = import_extra("huggingface_hub", "huggingface_hub", "Models on the hub")
    patterns = [f"{folder}{name}" for folder in ("", "model/") for name in _MODEL_FILES]
    try:
        return Path(hub.snapshot_download(match[1], revision=match[2], allow_patterns=patterns))
    except Exception as error:  # the hub's client raises many kinds
        raise UserError(f"Cannot fetch {address}: {error}") from error

"""Storing what a task learnt from its training data: tokenisers and JSON values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqkit.data.tokenizers import TOKENIZERS, Tokenizer
from seqkit.errors import UserError
from seqkit.files import read_json, write_json

_BY_SUFFIX = {cls.suffix: cls for cls in TOKENIZERS.values()}


def save_assets(assets: Mapping[str, Any], folder: Path) -> None:
    folder.mkdir()
    for name, asset in assets.items():
        if isinstance(asset, Tokenizer):
            (folder / f"{name}{asset.suffix}").write_bytes(asset.to_bytes())
        else:
            write_json(folder / f"{name}.json", asset)


def load_assets(folder: Path) -> dict[str, Any]:
    assets = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix == ".json":
            assets[path.stem] = read_json(path)
        elif path.suffix in _BY_SUFFIX:
            try:
                assets[path.stem] = _BY_SUFFIX[path.suffix].from_bytes(path.read_bytes())
            except (OSError, RuntimeError, ValueError) as error:
                raise UserError(f"{path} is damaged: {error}") from error
    return assets

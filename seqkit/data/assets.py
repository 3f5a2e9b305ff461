"""Storing what a task learnt from its training data: tokenisers and JSON values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqkit.data.tokenizers import TOKENIZERS, Tokenizer
from seqkit.errors import UserError
from seqkit.files import read_json, write_json

_INDEX = "index.json"
_BY_SUFFIX = {cls.suffix: cls for cls in TOKENIZERS.values()}


def save_assets(assets: Mapping[str, Any], folder: Path) -> None:
    """A tokeniser gets a file of its own; the index names these and holds the JSON values."""
    folder.mkdir()
    files = {name: f"{name}{asset.suffix}" for name, asset in assets.items() if isinstance(asset, Tokenizer)}
    for name, file in files.items():
        (folder / file).write_bytes(assets[name].to_bytes())
    values = {name: asset for name, asset in assets.items() if name not in files}
    write_json(folder / _INDEX, {"files": files, "values": values})


def load_assets(folder: Path) -> dict[str, Any]:
    index = read_json(folder / _INDEX)
    try:
        paths = {name: folder / Path(file).name for name, file in index["files"].items()}
        tokenizers = {name: _BY_SUFFIX[path.suffix].from_bytes(path.read_bytes()) for name, path in paths.items()}
        return {**index["values"], **tokenizers}
    except (KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"{folder} is incomplete or damaged: {error}") from error

"""What a task learns from its training data: tokenisers, frozen backbones and JSON values."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from seqkit.data.backbone import Backbone
from seqkit.data.subwords import SentencePieces
from seqkit.data.tokenizers import Tokenizer, TokenizerSettings
from seqkit.data.vocabulary import Characters, SpacedWords, Words
from seqkit.errors import UserError
from seqkit.files import read_json, write_json

_INDEX = "index.json"
_BY_SUFFIX: dict[str, type[Tokenizer | Backbone]] = {
    cls.suffix: cls for cls in (SentencePieces, Words, SpacedWords, Characters, Backbone)
}


def learn_tokenizer(texts: Iterable[str], settings: TokenizerSettings) -> Tokenizer:
    """The tokeniser that the settings ask for: learnt from the texts, or the given model."""
    if settings.type == "characters":
        return Characters.learn(texts, settings)
    if settings.type == "words":
        return (SpacedWords if settings.split == "spaces" else Words).learn(texts, settings)
    if settings.model is None:
        return SentencePieces.learn(texts, settings)
    try:
        return SentencePieces.load(settings.model)
    except (OSError, RuntimeError, ValueError) as error:
        raise UserError(f"Cannot open {settings.model} as a SentencePiece model: {error}") from error


def save_assets(assets: Mapping[str, Any], folder: Path) -> None:
    """The index holds the JSON values, and names the files of the others."""
    folder.mkdir()
    files = {name: name + asset.suffix for name, asset in assets.items() if isinstance(asset, Tokenizer | Backbone)}
    for name, file in files.items():
        assets[name].save(folder / file)
    values = {name: asset for name, asset in assets.items() if name not in files}
    write_json(folder / _INDEX, {"files": files, "values": values})


def load_assets(folder: Path) -> dict[str, Any]:
    index = read_json(folder / _INDEX)
    try:
        paths = {name: folder / Path(file).name for name, file in index["files"].items()}
        return {**index["values"], **{name: _BY_SUFFIX[path.suffix].load(path) for name, path in paths.items()}}
    except (KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"{folder} is incomplete or damaged: {error}") from error

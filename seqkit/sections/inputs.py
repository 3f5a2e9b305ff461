"""A sequence of tokens, feature vectors or pictures on its way into an encoder."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from seqkit.console import say
from seqkit.data import END, PAD, START, UNKNOWN, FeatureSettings, Record, TokenizerSettings, learn_tokenizer
from seqkit.data.backbone import Backbone, Extraction
from seqkit.data.frames import frame_paths, read_vectors
from seqkit.data.images import open_image
from seqkit.data.vocabulary import Characters, SpacedWords, Vocabulary
from seqkit.errors import UserError
from seqkit.nn.frontends import ImageFrontEnd, TokenFrontEnd, VectorFrontEnd
from seqkit.nn.precision import default_device, uses_bfloat16
from seqkit.recipe import Recipe
from seqkit.sections.embeddings import build_embedding

_SPELLING_LENGTH = 14  # with the marks at both ends
_SCALER_RECORDS = 2000


class SequenceInput(ABC):
    """Reads some fields of the records, all in one way."""

    @abstractmethod
    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]: ...

    @abstractmethod
    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        """[time, ...] for each record."""

    @abstractmethod
    def front_end(self, assets: dict[str, Any], size: int, spelling_size: int, dropout: float) -> nn.Module:
        """From those arrays to [batch, time, its `size` attribute]."""


class TokenInput(SequenceInput):
    """A field is running text, or a list of words of which each is one step."""

    def __init__(self, settings: TokenizerSettings) -> None:
        self.settings = settings

    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]:
        def values() -> Iterable[Any]:
            return (record[field] for record in train for field in fields)

        if isinstance(next(iter(values())), str):
            tokenizer = learn_tokenizer(values(), self.settings)
        else:
            tokenizer = SpacedWords.of_tokens((word for value in values() for word in value), self.settings)
        if self.settings.type != "words":
            return {"tokenizer": tokenizer}
        alphabet = Characters.learn(map("".join, values()), TokenizerSettings(type="characters", min_count=2))
        return {"tokenizer": tokenizer, "alphabet": alphabet}

    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        values, tokenizer = [record[field] for record in records], assets["tokenizer"]
        if "alphabet" not in assets:
            return [np.array(ids or [UNKNOWN])[:, None] for ids in tokenizer.encode(values)]
        rows = [(tokenizer.split(value) if isinstance(value, str) else value) or [""] for value in values]
        distinct = {word: at for at, word in enumerate({word for row in rows for word in row})}
        table = np.array([[*tokenizer.look_up([word]), *_spell(word, assets["alphabet"])] for word in distinct])
        return [table[[distinct[word] for word in row]] for row in rows]

    def front_end(self, assets: dict[str, Any], size: int, spelling_size: int, dropout: float) -> nn.Module:
        # Embeddings start small, so that a word seen once or twice adds little noise.
        embedding = build_embedding(assets["tokenizer"], self.settings, size, noise=0.1)
        alphabet = len(assets.get("alphabet", ()))
        return TokenFrontEnd(embedding, alphabet, spelling_size if alphabet else 0, UNKNOWN, dropout)


def _spell(word: str, alphabet: Vocabulary) -> list[int]:
    """Of a long word, its start and its end."""
    half = _SPELLING_LENGTH // 2
    ids = [START, *alphabet.look_up(word), END]
    return ids[:half] + ids[-half:] if len(ids) > _SPELLING_LENGTH else ids + [PAD] * (_SPELLING_LENGTH - len(ids))


class VectorInput(SequenceInput):
    """A field is a list of vectors, or the path of a .npy file."""

    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]:
        return self._scaler(train, fields, {})

    def _scaler(self, train: Iterable[Record], fields: Sequence[str], assets: dict[str, Any]) -> dict[str, Any]:
        records = list(islice(train, 0, None, max(1, sum(1 for _ in train) // _SCALER_RECORDS)))
        steps = np.concatenate([array for field in fields for array in self.encode(records, field, assets)])
        deviation = steps.std(0, dtype=np.float64)
        return {
            "mean": steps.mean(0, dtype=np.float64).tolist(),
            "deviation": np.where(deviation, deviation, 1).tolist(),
        }

    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        arrays = [read_vectors(record, field) for record in records]
        size = len(assets.get("mean", arrays[0][0]))
        for record, array in zip(records, arrays, strict=True):
            if array.shape[1] != size:
                raise UserError(f"{record.where}: these vectors have {array.shape[1]} numbers, but others have {size}.")
        return arrays

    def front_end(self, assets: dict[str, Any], size: int, spelling_size: int, dropout: float) -> nn.Module:
        return VectorFrontEnd(assets["mean"], assets["deviation"], size, dropout)


class FrozenInput(VectorInput):
    """The vectors come from a pretrained model that reads the field's text or pictures."""

    def __init__(self, recipe: Recipe, settings: FeatureSettings, is_images: bool = False) -> None:
        self.settings, self.is_images, device = settings, is_images, default_device()
        usual_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "seqkit").expanduser()
        is_training = recipe.data.train is not None or recipe.data.sample  # what `predict` reads is never stored
        cache = (recipe.data.cache or usual_cache) if is_training else None
        self.how = Extraction(settings.layers, device, uses_bfloat16(recipe.precision, device), cache)

    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]:
        say(f"loading the frozen model {self.settings.model}")
        assets = {"backbone": Backbone.load(self.settings.model)}
        if assets["backbone"].reads_images != self.is_images:
            raise UserError(
                f"features.model: {self.settings.model} does not read {'images' if self.is_images else 'text'}."
            )
        return assets | self._scaler(train, fields, assets)

    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        backbone: Backbone = assets["backbone"]
        if not self.is_images:
            return backbone.text_features([record[field] for record in records], self.how)
        clips = [frame_paths(record, field) for record in records]
        features = iter(backbone.image_features([path for clip in clips for path in clip], self.how))
        return [np.stack(list(islice(features, len(clip)))) for clip in clips]


class PixelInput(SequenceInput):
    """A field names pictures, which a small network learns to read."""

    def __init__(self, side: int) -> None:
        self.side = side

    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]:
        return {}

    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        clips = (
            [open_image(path).resize((self.side, self.side)) for path in frame_paths(each, field)] for each in records
        )
        return [(np.stack(clip) / 255).astype(np.float16) for clip in clips]

    def front_end(self, assets: dict[str, Any], size: int, spelling_size: int, dropout: float) -> nn.Module:
        return ImageFrontEnd(self.side, size)

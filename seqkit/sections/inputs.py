"""A sequence on its way into an encoder: feature vectors, frozen features or pictures."""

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
from seqkit.data import FeatureSettings, Record
from seqkit.data.backbone import Backbone, Extraction
from seqkit.data.clips import frame_paths, read_vectors
from seqkit.data.images import open_image
from seqkit.errors import UserError
from seqkit.nn.frontends import ImageFrontEnd, VectorFrontEnd
from seqkit.nn.precision import default_device, uses_bfloat16
from seqkit.recipe import Recipe

_SCALER_RECORDS = 2000


class SequenceInput(ABC):
    """Reads some fields of the records, all in one way."""

    @abstractmethod
    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]: ...

    @abstractmethod
    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        """[time, ...] for each record."""

    @abstractmethod
    def front_end(self, assets: dict[str, Any], size: int, dropout: float) -> nn.Module:
        """From those arrays to [batch, time, its `size` attribute]."""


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

    def front_end(self, assets: dict[str, Any], size: int, dropout: float) -> nn.Module:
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
        assets = {"backbone": Backbone.load(str(self.settings.model))}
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

    def front_end(self, assets: dict[str, Any], size: int, dropout: float) -> nn.Module:
        return ImageFrontEnd(self.side, size)

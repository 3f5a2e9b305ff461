"""A sequence on its way into an encoder: feature vectors, frozen features or pictures."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from seqkit.console import say
from seqkit.data import FeatureSettings, Record
from seqkit.data.backbone import Backbone, Extraction
from seqkit.data.clips import frame_files, read_vectors
from seqkit.data.images import read_pixels
from seqkit.errors import UserError
from seqkit.graphs import ragged
from seqkit.nn import Padded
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

    @abstractmethod
    def random_steps(self, assets: dict[str, Any], rows: int, steps: int) -> Padded:
        """A batch of such arrays, for export."""

    def step_names(self, record: Record, field: str, assets: dict[str, Any]) -> list[str]:
        return [str(at + 1) for at in range(len(self.encode([record], field, assets)[0]))]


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

    def random_steps(self, assets: dict[str, Any], rows: int, steps: int) -> Padded:
        return ragged(torch.randn(rows, steps, len(assets["mean"])))


def load_backbone(model: str | Path, is_images: bool) -> Backbone:
    say(f"loading the frozen model {model}")
    backbone = Backbone.load(str(model))
    if backbone.reads_images != is_images:
        raise UserError(f"features.model: {model} does not read {'images' if is_images else 'text'}.")
    return backbone


def extraction(recipe: Recipe, layers: Sequence[int] = ()) -> Extraction:
    device = default_device()
    return Extraction(layers, device, uses_bfloat16(recipe.precision, device), recipe.feature_cache)


class FrozenInput(VectorInput):
    """The vectors come from a pretrained model that reads the field's text or pictures."""

    def __init__(self, recipe: Recipe, settings: FeatureSettings, is_images: bool = False) -> None:
        self.settings, self.is_images, self.how = settings, is_images, extraction(recipe, settings.layers)

    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]:
        assets = {"backbone": load_backbone(self.settings.model, self.is_images)}
        return assets | self._scaler(train, fields, assets)

    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        backbone: Backbone = assets["backbone"]
        if not self.is_images:
            return backbone.text_features([record[field] for record in records], self.how)
        clips = [frame_files(record, field) for record in records]
        features = iter(backbone.image_features([path for clip in clips for path in clip], self.how))
        return [np.concatenate(list(islice(features, len(clip)))) for clip in clips]

    def step_names(self, record: Record, field: str, assets: dict[str, Any]) -> list[str]:
        if self.is_images:
            return super().step_names(record, field, assets)
        backbone: Backbone = assets["backbone"]
        return backbone.step_names(record[field])


class PixelInput(SequenceInput):
    """A field names pictures, which a small network learns to read."""

    def __init__(self, side: int) -> None:
        self.side = side

    def learn(self, train: Iterable[Record], fields: Sequence[str]) -> dict[str, Any]:
        return {}

    def encode(self, records: Sequence[Record], field: str, assets: dict[str, Any]) -> list[NDArray[Any]]:
        return [np.stack([read_pixels(file, self.side) for file in frame_files(each, field)]) for each in records]

    def front_end(self, assets: dict[str, Any], size: int, dropout: float) -> nn.Module:
        return ImageFrontEnd(self.side, size)

    def random_steps(self, assets: dict[str, Any], rows: int, steps: int) -> Padded:
        return ragged(torch.rand(rows, steps, self.side, self.side, 3))

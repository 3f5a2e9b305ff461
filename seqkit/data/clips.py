"""Sequences of feature vectors or of pictures, as a table names them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqkit.data.images import IMAGE_ENDINGS, measure_image
from seqkit.data.media import FileField, Media, natural_order
from seqkit.data.records import Record
from seqkit.data.sources import find_files
from seqkit.errors import UserError

_LARGEST = 1e17  # its square still fits float32


class _Frames(FileField):
    """The parser of a field that holds a list, the same as JSON text, or a path."""

    def __call__(self, value: Any) -> str | list[Any]:
        if isinstance(value, np.ndarray | list | tuple):
            return list(value.tolist() if isinstance(value, np.ndarray) else value)
        string = super().__call__(value)
        try:
            return list(json.loads(string)) if string.startswith("[") else str(string)
        except (ValueError, RecursionError):
            raise ValueError("starts like a JSON list, but is none") from None

    def files(self, record: Record, field: str) -> list[Media]:
        value = record[field]
        if not value or (isinstance(value, list) and not isinstance(value[0], str)):
            return []
        return [Media.of(record, field)] if str(value).endswith(".npy") else frame_files(record, field)


frames = _Frames(measure=lambda file: {} if file.path.suffix == ".npy" else measure_image(file))


def read_vectors(record: Record, field: str) -> NDArray[np.float32]:
    """[time, size]. A flat list is one number a step."""
    value = record[field]
    try:
        array = np.asarray(np.load(Path(record.folder, value)) if isinstance(value, str) else value, float)
    except (OSError, EOFError, OverflowError, TypeError, ValueError) as error:
        raise UserError(
            f"{record.where}: {field} should be equally long lists of numbers, or a .npy file: {error}"
        ) from None
    if array.ndim not in (1, 2) or not array.size or not (abs(array) < _LARGEST).all():
        raise UserError(
            f"{record.where}: {field} should be finite numbers below {_LARGEST:g}, in the shape [time, size]."
        )
    return array.reshape(len(array), -1).astype(np.float32)


def frame_files(record: Record, field: str) -> list[Media]:
    """Those listed, or those in a folder or glob by their numbers: 2.png comes before 10.png."""
    value, folder = record[field], Path(record.folder).absolute()
    try:
        if isinstance(value, list):
            return [Media(path, where=record.where) for name in value for path in find_files(str(folder / str(name)))]
        found = (folder / value).iterdir() if (folder / value).is_dir() else find_files(str(folder / value))
    except UserError as error:
        raise UserError(f"{record.where}: {error}") from None
    pictures = [path for path in found if path.suffix.lower() in IMAGE_ENDINGS and not path.name.startswith(".")]
    if not pictures:
        raise UserError(f"{record.where}: {folder / value} holds no pictures.")
    return [Media(path, where=record.where) for path in sorted(pictures, key=natural_order)]

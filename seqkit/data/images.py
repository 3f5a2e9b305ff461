"""Opening pictures in one way for training and prediction."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from seqkit.data.media import FileField, Media

IMAGE_ENDINGS = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")  # some of the others would start a program


@contextmanager
def _opened(media: Media) -> Iterator[Any]:
    try:
        with media.open() as stream, Image.open(cast(IO[bytes], stream), formats=_FORMATS) as file:
            yield file
    except UnidentifiedImageError:
        raise media.unreadable("it is no image of a known format") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise media.unreadable(error) from error


def measure_image(media: Media) -> dict[str, float]:
    with _opened(media) as file:
        return {"megapixels": file.width * file.height / 1e6}


image_file = FileField(IMAGE_ENDINGS, measure_image)


def open_image(media: Media) -> Any:
    """An upright RGB picture, with white behind whatever is transparent."""
    with _opened(media) as file:
        image = file.copy()
    with suppress(Exception):  # damaged metadata fails in many ways, and the picture itself is fine
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # converting would clip it, not scale it
        image = image.convert("I").point(lambda value: value / 257)
    if image.mode == "RGB" and "transparency" not in image.info:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def read_pixels(media: Media, side: int) -> NDArray[np.float16]:
    """[side, side, 3], from 0 to 1."""
    return np.asarray(np.asarray(open_image(media).resize((side, side))) / 255, np.float16)

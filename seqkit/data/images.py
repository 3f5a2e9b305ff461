"""Opening pictures in one way for training and prediction."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqkit.data.media import FileField, Media
from seqkit.extras import import_extra

IMAGE_ENDINGS = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")

image_file = FileField(IMAGE_ENDINGS)


def open_image(media: Media) -> Any:
    """An upright RGB picture, with white behind whatever is transparent."""
    images, operations = (import_extra(f"PIL.{name}", "pillow", "Images") for name in ("Image", "ImageOps"))
    try:
        with media.open() as stream, images.open(stream) as file:
            image = file.copy()
    except images.UnidentifiedImageError:
        raise media.unreadable("it is no image of a known format") from None
    except (OSError, ValueError, SyntaxError, images.DecompressionBombError) as error:
        raise media.unreadable(error) from error
    with suppress(Exception):  # damaged metadata fails in many ways, and the picture itself is fine
        image = operations.exif_transpose(image)
    if image.mode.startswith("I;16"):  # converting would clip it, not scale it
        image = image.convert("I").point(lambda value: value / 257)
    if image.mode == "RGB" and "transparency" not in image.info:
        return image
    return images.alpha_composite(images.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def read_pixels(media: Media, side: int) -> NDArray[np.float16]:
    """[side, side, 3], from 0 to 1."""
    return np.asarray(np.asarray(open_image(media).resize((side, side))) / 255, np.float16)

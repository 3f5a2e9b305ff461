"""Opening pictures in one way for training and prediction."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from seqkit.errors import UserError
from seqkit.extras import import_extra

IMAGE_ENDINGS = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


def open_image(path: Path) -> Any:
    """An upright RGB picture, with white behind whatever is transparent."""
    images, operations = (import_extra(f"PIL.{name}", "pillow", "Images") for name in ("Image", "ImageOps"))
    try:
        with images.open(path) as file:
            image = file.copy()
    except (OSError, ValueError, SyntaxError, images.DecompressionBombError) as error:
        raise UserError(f"Cannot read the image {path}: {error}") from error
    with suppress(Exception):  # damaged metadata fails in many ways, and the picture itself is fine
        image = operations.exif_transpose(image)
    if image.mode.startswith("I;16"):  # converting would clip it, not scale it
        image = image.convert("I").point(lambda value: value / 257)
    return images.alpha_composite(images.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")

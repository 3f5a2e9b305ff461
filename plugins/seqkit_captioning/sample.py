"""Synthetic pictures of two coloured shapes, each with two captions."""

import io
import random

from PIL import Image, ImageDraw

from seqkit.data import EmbeddedFile

_SIDE = 96
_COLOURS = "red green blue yellow white".split()
_CORNERS = {"circle": 24, "square": 4, "triangle": 3}
_RELATIONS = ("to the left of", "to the right of"), ("above", "below")


def sample_pictures(count: int) -> list[tuple[EmbeddedFile, list[str]]]:
    rng = random.Random(0)
    return [_picture(rng) for _ in range(count)]


def _picture(rng: random.Random) -> tuple[EmbeddedFile, list[str]]:
    image, axis, names = Image.new("RGB", (_SIDE, _SIDE), (rng.randrange(50),) * 3), rng.randrange(2), []
    for along in (0.27, 0.73):
        colour, shape = rng.choice(_COLOURS), rng.choice(list(_CORNERS))
        x, y = (_SIDE * (share + rng.uniform(-0.04, 0.04)) for share in ((along, 0.5), (0.5, along))[axis])
        ImageDraw.Draw(image).regular_polygon((x, y, rng.uniform(15, 20)), _CORNERS[shape], fill=colour)
        names.append(f"{colour} {shape}")
    image.save(file := io.BytesIO(), "PNG")
    (first, second), (before, after) = names, _RELATIONS[axis]
    return EmbeddedFile(file.getvalue(), ".png"), [f"A {first} {before} a {second}.", f"A {second} {after} a {first}."]

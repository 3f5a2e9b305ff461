"""Captions in the layout of COCO's annotation files."""

import re
from collections.abc import Iterable

from seqkit import UserError
from seqkit.data import DataFile, Placed


def read_coco(file: DataFile) -> Iterable[Placed] | None:
    """None for a .json file that holds rows, as a list or on a line each."""
    if re.match(r"\s*(\[|\{.*\}\s*\n\s*\{|$)", file.text()):
        return None
    if not isinstance(whole := file.json(), dict) or "images" not in whole:
        return None
    try:
        names = {image["id"]: image["file_name"] for image in whole["images"]}
        if "caption" not in file.wanted:
            return [(f"{file.path}, image {number}", {"image": name}) for number, name in names.items()]
        rows = [
            (f"{file.path}, annotation {at}", {"image": names[each["image_id"]], "caption": each["caption"]})
            for at, each in enumerate(whole["annotations"], 1)
        ]
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{file.path} is not in COCO's layout ({error!r}): `images` have an id and a file_name, "
            "and `annotations` a caption and one of those ids as image_id."
        ) from None
    file.report(f"{file.path}: COCO captions of {len(names):,} images")
    return rows

"""From rows of an image and a caption to splits that share no picture."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from seqkit import UserError
from seqkit.console import counted, say
from seqkit.data import Media, Record, content_key, open_image
from seqkit.errors import Unusable
from seqkit.parallel import in_threads
from seqkit.recipe import ValidationSettings

Pictures = dict[bytes, Record]  # by content, each with all its captions


def arrange_by_picture(rows: Mapping[str, Iterable[Record]], validation: ValidationSettings) -> dict[str, list[Record]]:
    """Held-out records are pictures with all their references. Training has a record for each caption."""
    splits: dict[str, Pictures] = {}
    for split in (name for name in ("test", "valid", "train") if name in rows):
        splits[split] = _without_held_out(_pictures(rows[split], split), split, splits)
    if "train" in splits and "valid" not in splits:
        train = splits["train"]
        if len(train) < 2:
            raise UserError("data.train has too few different images to split some off for validation. Set data.valid.")
        count = min(validation.max_examples, max(1, int(validation.share * len(train))))
        readable = (key for key in sorted(train) if _is_readable(train[key]))  # training names the others
        splits["valid"] = {key: train.pop(key) for key in islice(readable, count)}
        say(f"valid: {counted(len(splits['valid']), 'image')}, split off the training data")
    arranged = {split: list(pictures.values()) for split, pictures in splits.items()}
    if "train" in arranged:
        arranged["train"] = [
            replace(record, values={**record.values, "caption": [caption]})
            for record in arranged["train"]
            for caption in record["caption"]
        ]
    return arranged


def _is_readable(record: Record) -> bool:
    with suppress(Unusable):
        return bool(open_image(Media.of(record, "image")))
    return False


def _pictures(rows: Iterable[Record], split: str) -> Pictures:
    by_file: dict[Media, list[Record]] = {}
    incomplete = []
    for row in rows:
        if row.is_complete:
            by_file.setdefault(Media.of(row, "image"), []).append(row)
        elif not row.is_blank:
            incomplete.append(row.where)
    if incomplete:
        say(f"{split}: dropped {counted(len(incomplete), 'row')} with an empty field, the first at {incomplete[0]}")
    pictures: Pictures = {}
    for key, same in zip(in_threads(content_key, by_file), by_file.values(), strict=True):
        first = replace(same[0], values={**same[0].values, "caption": []})
        pictures.setdefault(key, first)["caption"].extend(caption for row in same for caption in row["caption"])
    return pictures


def _without_held_out(pictures: Pictures, split: str, held_out: Mapping[str, Pictures]) -> Pictures:
    for other, theirs in held_out.items():
        shared = [record for key, record in pictures.items() if key in theirs]
        if shared and len(shared) == len(pictures):
            raise UserError(f"Each image of data.{split} is in data.{other} too. No image may be in two splits.")
        if shared:
            say(f"{split}: left out {counted(len(shared), 'image')} that {other} has too, as at {shared[0].where}")
        pictures = {key: record for key, record in pictures.items() if key not in theirs}
    return pictures

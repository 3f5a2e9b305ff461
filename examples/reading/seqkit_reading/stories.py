"""Stories with questions: bAbI's files, and synthetic ones."""

import random
from collections.abc import Iterator
from typing import Any

from seqkit import UserError
from seqkit.data import DataFile, Placed


def read_babi(file: DataFile) -> Iterator[Placed]:
    """Numbered lines, where 1 starts a story. A question's line goes on with a tab and the answer."""
    story: list[str] = []
    for line_number, line in enumerate(file.lines(), 1):
        where, (number, _, rest) = f"{file.path}:{line_number}", line.strip().partition(" ")
        if number and not number.isdigit():
            raise UserError(f"{where}: a line of a bAbI file starts with its number.")
        story = [] if number == "1" else story
        if "\t" in rest:
            row = dict(zip(("passage", "question", "answer"), [" ".join(story), *rest.split("\t")], strict=False))
            yield where, {field: row[field] for field in file.wanted}
        elif rest:
            story.append(rest)


def sample_stories(count: int) -> list[dict[str, Any]]:
    rng, rows = random.Random(0), []
    for _ in range(count):
        things = rng.choices(["key", "lamp", "coin", "map"], k=rng.randint(2, 6))
        places = rng.choices(["drawer", "red box", "attic", "old chest", "cellar"], k=len(things))
        passage = " ".join(f"The {thing} went into the {place}." for thing, place in zip(things, places, strict=True))
        asked, latest = rng.choice(things), dict(zip(things, places, strict=True))
        rows.append({"passage": passage, "question": f"Where is the {asked}?", "answer": latest[asked]})
    return rows

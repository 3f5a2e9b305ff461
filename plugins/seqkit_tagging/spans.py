"""Tag schemes: which tags may follow which, and the spans that tags mark."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

OUTSIDE = "O"
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}  # BIO, BIOES, BILOU and BMES


class Span(NamedTuple):
    label: str
    start: int
    end: int  # one past its last token


def _parse(tag: str) -> tuple[str, str]:
    """A tag's role and label. One without a role, such as a part of speech, has the role ""."""
    role, dash, label = tag.partition("-")
    has_role = role in _ROLES and (dash or role in "BI")  # a bare S or M is more often a class of its own
    return (_ROLES[role], label) if has_role else ("", tag)


def marks_spans(tags: Collection[str]) -> bool:
    return all(tag == OUTSIDE or _parse(tag)[0] for tag in tags)


def find_spans(tags: Sequence[str]) -> list[Span]:
    """As conlleval reads them: an I that continues nothing starts a span. Plain tags form runs."""
    spans: list[Span] = []
    open_label = None
    for at, tag in enumerate(tags):
        role, label = _parse(tag)
        if label == open_label and role not in ("B", "S"):
            spans[-1] = spans[-1]._replace(end=at + 1)
        elif tag != OUTSIDE:
            spans.append(Span(label, at, at + 1))
        open_label = None if tag == OUTSIDE or role in ("E", "S") else label
    return spans


def allowed_moves(tags: Sequence[str], seen: Collection[tuple[str, str]]) -> list[list[bool]]:
    """[from, to] over the tags and then the edge, which is "" in `seen`.

    What the training data does is always allowed, so a scheme such as IOB1 is not ruled out.
    """
    if not marks_spans(tags):
        return [[True] * (len(tags) + 1)] * (len(tags) + 1)
    must_close = any(_parse(tag)[0] == "E" for tag in tags)

    def fits(before: str, after: str) -> bool:
        (old_role, old_label), (role, label) = _parse(before), _parse(after)
        is_open = old_role in ("B", "I")
        return is_open and label == old_label if role in ("I", "E") else not (is_open and must_close)

    return [[fits(before, after) or (before, after) in seen for after in (*tags, "")] for before in (*tags, "")]

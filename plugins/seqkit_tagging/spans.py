"""Tag schemes: which tags may follow which, and the spans that tags mark."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

OUTSIDE = "O"
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}  # BIO, BIOES, BILOU and BMES


class Span(NamedTuple):
    label: str
    start: int
    end: int  # one past its last token


class Scheme:
    """How a set of tags marks spans, if it does."""

    def __init__(self, tags: Sequence[str]) -> None:
        self.tags, marks = tags, set(tags) - {OUTSIDE}
        # Bare letters are a scheme only together, as in word segmentation: S, M and L could be sizes.
        self.is_bare = "B" in marks and len(marks) > 1 and marks <= _ROLES.keys()
        self.marks_spans = all(self._parse(tag)[0] for tag in marks)

    def _parse(self, tag: str) -> tuple[str, str]:
        """A tag's role and label. One without a role, such as a part of speech, has the role ""."""
        role, dash, label = tag.partition("-")
        return (_ROLES[role], label) if role in _ROLES and (dash or self.is_bare) else ("", tag)

    def spans(self, tags: Sequence[str]) -> list[Span]:
        """As conlleval reads them: an I that continues nothing starts a span. Plain tags form runs."""
        spans: list[Span] = []
        open_label = None
        for at, tag in enumerate(tags):
            role, label = self._parse(tag)
            if label == open_label and role not in ("B", "S"):
                spans[-1] = spans[-1]._replace(end=at + 1)
            elif tag != OUTSIDE:
                spans.append(Span(label, at, at + 1))
            open_label = None if tag == OUTSIDE or role in ("E", "S") else label
        return spans

    def allowed_moves(self, seen: Collection[tuple[str, str]]) -> list[list[bool]]:
        """[from, to] over the tags and then the edge, which is "" in `seen`.

        What the training data does is always allowed, so a scheme such as IOB1 is not ruled out.
        """
        must_close, tags = any(self._parse(tag)[0] == "E" for tag in self.tags), (*self.tags, "")

        def fits(before: str, after: str) -> bool:
            (old_role, old_label), (role, label) = self._parse(before), self._parse(after)
            is_open = old_role in ("B", "I")
            return is_open and label == old_label if role in ("I", "E") else not (is_open and must_close)

        return [[not self.marks_spans or fits(a, b) or (a, b) in seen for b in tags] for a in tags]

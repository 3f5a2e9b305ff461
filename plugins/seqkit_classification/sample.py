"""Synthetic texts to classify."""

import random

_SUBJECTS = "soup, bread, service, room, garden, music, coffee, view, bed, breakfast, plot, ending".split(", ")
_WORDS = {
    "positive": "good great lovely superb pleasant delightful excellent charming".split(),
    "negative": "bad awful dull poor dreadful tiresome nasty disappointing".split(),
    "neutral": "average ordinary standard usual".split(),
}
_OPPOSITE = {"positive": "negative", "negative": "positive"}
_DEGREES = ["", "", "really ", "quite ", "rather ", "very "]
_OPENINGS = ["", "", "honestly, ", "on our visit ", "I thought ", "this time "]


def sample_reviews(count: int) -> list[tuple[str, str]]:
    """Word order decides: `not` turns a word round, and what follows `but` wins."""
    rng = random.Random(0)

    def clause(label: str) -> str:
        is_negated = label in _OPPOSITE and rng.random() < 0.35
        word = rng.choice(_WORDS[_OPPOSITE[label] if is_negated else label])
        return f"the {rng.choice(_SUBJECTS)} was {'not ' * is_negated}{rng.choice(_DEGREES)}{word}"

    reviews: dict[str, str] = {}
    while len(reviews) < count:
        label, other = rng.sample(list(_WORDS), 2)
        forms = clause(label), f"{clause(other)}, but {clause(label)}", f"{clause(label)}, although {clause(other)}"
        review = rng.choice(_OPENINGS) + rng.choice(forms)
        reviews[f"{review[0].upper()}{review[1:]}."] = label
    return list(reviews.items())


def sample_keys(count: int, gap: int) -> list[tuple[str, str]]:
    """The label is the first word, which must be remembered across half the gap or more of random digits."""
    rng, texts = random.Random(0), dict[str, str]()
    while len(texts) < count:
        key = rng.choice(["north", "east", "south", "west"])
        texts[" ".join([key, *rng.choices("0123456789", k=rng.randint(gap // 2, gap))])] = key
    return list(texts.items())

"""CIDEr-D (Vedantam et al., 2015), on lower-cased words without punctuation."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from seqkit.metrics import plain_words

Ngram = tuple[str, ...]

_ORDERS, _LENGTH_DEVIATION = (1, 2, 3, 4), 6


def cider(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """From 0 to 10. An n-gram weighs less, the more of these images have it in a reference."""
    truths = [[plain_words(text) for text in texts] for texts in references]
    images_with = Counter(
        ngram for texts in truths for ngram in {each for text in texts for n in _ORDERS for each in _ngrams(text, n)}
    )

    def tf_idf(words: list[str], n: int) -> dict[Ngram, float]:
        counts = Counter(_ngrams(words, n))
        return {ngram: count * math.log(len(truths) / max(1, images_with[ngram])) for ngram, count in counts.items()}

    def image_score(written: list[str], texts: list[list[str]]) -> float:
        vectors = {n: tf_idf(written, n) for n in _ORDERS}
        return fmean(
            _clipped_cosine(vectors[n], tf_idf(text, n))
            * math.exp(-((len(written) - len(text)) ** 2) / (2 * _LENGTH_DEVIATION**2))
            for text in texts
            for n in _ORDERS
        )

    return 10 * fmean(map(image_score, map(plain_words, hypotheses), truths))


def _ngrams(words: list[str], n: int) -> list[Ngram]:
    return [tuple(words[at : at + n]) for at in range(len(words) - n + 1)]


def _clipped_cosine(written: dict[Ngram, float], truth: dict[Ngram, float]) -> float:
    """Repeating an n-gram more often than the reference gains nothing."""
    norms = math.hypot(*written.values()) * math.hypot(*truth.values())
    shared = sum(min(weight, truth[ngram]) * truth[ngram] for ngram, weight in written.items() if ngram in truth)
    return shared / norms if norms else 0.0

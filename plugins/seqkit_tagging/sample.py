"""Synthetic sentences with made-up names, whose kind only the words around them tell."""

import random

_SYLLABLES = "ka lo mi ran dor ve su tal ne bri zo fen gu ari mon el".split()
_TEMPLATES = [
    "PER moved to LOC last year .",
    "Yesterday PER met PER in LOC .",
    "ORG hired PER as its new cook .",
    "The train from LOC to LOC was late .",
    "PER works for ORG in LOC .",
    "Shares of ORG fell on Monday .",
    "ORG opened an office near LOC .",
    "We asked PER about the weather in LOC .",
    "It rained all week , said PER .",
    "PER founded ORG with a friend from LOC .",
]


def sample_sentences(count: int) -> list[tuple[list[str], list[str]]]:
    rng = random.Random(0)
    sentences: dict[tuple[str, ...], list[str]] = {}
    while len(sentences) < count:
        tokens, tags = [], []
        for word in rng.choice(_TEMPLATES).split():
            is_name = word in ("PER", "LOC", "ORG")
            for part in range(rng.randint(1, 3) if is_name else 1):
                tokens.append("".join(rng.choices(_SYLLABLES, k=rng.randint(2, 3))).title() if is_name else word)
                tags.append(f"{'I' if part else 'B'}-{word}" if is_name else "O")
        sentences[tuple(tokens)] = tags
    return [(list(tokens), tags) for tokens, tags in sentences.items()]

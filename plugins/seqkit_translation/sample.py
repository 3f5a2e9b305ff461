"""A synthetic German-English corpus with agreement, three cases and verb-final clauses."""

import random
from typing import NamedTuple

from seqkit_translation import lexicon

_GENDERS = "mfnp"  # p is the plural
_DEFINITE = {"nominative": "der die das die", "accusative": "den die das die", "dative": "dem der dem den"}
_INDEFINITE = {
    "nominative": "ein eine ein zwei",
    "accusative": "einen eine ein zwei",
    "dative": "einem einer einem zwei",
}
_ENDING_AFTER_DEFINITE = {"nominative": "e e e en", "accusative": "en e e en", "dative": "en en en en"}
_ENDING_AFTER_INDEFINITE = {"nominative": "er e es e", "accusative": "en e es e", "dative": "en en en en"}


class Phrase(NamedTuple):
    german: str = ""
    english: str = ""
    is_plural: bool = False


def sample_pairs(count: int) -> list[tuple[str, str]]:
    """Distinct German sentences with their English, the same at each call."""
    rng = random.Random(0)
    pairs: dict[str, str] = {}
    while len(pairs) < count:
        german, english, _ = _clause(rng, is_subordinate=False)
        if rng.random() < 0.35:
            conjunction, reason = rng.choice(lexicon.CONJUNCTIONS), _clause(rng, is_subordinate=True)
            german, english = (
                f"{german}, {conjunction[0]} {reason.german}",
                f"{english} {conjunction[1]} {reason.english}",
            )
        pairs[f"{german[0].upper()}{german[1:]}."] = f"{english[0].upper()}{english[1:]}."
    return list(pairs.items())


def _join(*words: str) -> str:
    return " ".join(word for word in words if word)


def _noun_phrase(rng: random.Random, nouns: list[lexicon.Noun], case: str) -> Phrase:
    noun, is_plural, is_definite = rng.choice(nouns), rng.random() < 0.3, rng.random() < 0.6
    column = _GENDERS.index("p" if is_plural else noun.gender)
    articles, endings = (_DEFINITE, _ENDING_AFTER_DEFINITE) if is_definite else (_INDEFINITE, _ENDING_AFTER_INDEFINITE)
    german, english = (noun.plural, noun.english_plural) if is_plural else (noun.singular, noun.english)
    if is_plural and case == "dative" and not german.endswith("n"):
        german += "n"
    if rng.random() < 0.3:
        adjective = rng.choice(lexicon.ADJECTIVES)
        german, english = f"{adjective[0]}{endings[case].split()[column]} {german}", f"{adjective[1]} {english}"
    english_article = "the" if is_definite else "two" if is_plural else "an" if english[0] in "aeiou" else "a"
    return Phrase(f"{articles[case].split()[column]} {german}", f"{english_article} {english}", is_plural)


def _clause(rng: random.Random, is_subordinate: bool) -> Phrase:
    subject, thing, receiver, place, time = _noun_phrase(rng, lexicon.BEINGS, "nominative"), *[Phrase()] * 4
    verbs = rng.choices([lexicon.INTRANSITIVE, lexicon.TRANSITIVE, lexicon.DITRANSITIVE], [3, 5, 2])[0]
    verb = rng.choice(verbs)
    if verbs is not lexicon.INTRANSITIVE:
        thing = _noun_phrase(rng, rng.choice([lexicon.THINGS, lexicon.THINGS, lexicon.BEINGS]), "accusative")
    if verbs is lexicon.DITRANSITIVE:
        receiver = _noun_phrase(rng, lexicon.BEINGS, "dative")
    elif rng.random() < 0.3:
        preposition, where = rng.choice(lexicon.PREPOSITIONS), _noun_phrase(rng, lexicon.PLACES, "dative")
        place = Phrase(
            f"{preposition[0]} {where.german}".replace("in dem ", "im "), f"{preposition[1]} {where.english}"
        )
    if rng.random() < 0.25:
        when = rng.choice(lexicon.TIMES)
        time = Phrase(when[0], when[1])

    finite, final, english_verb = _verb_group(rng, verb, subject.is_plural)
    rest = _join(receiver.german, place.german, thing.german, final)
    if is_subordinate:
        german = _join(subject.german, time.german, rest, finite)
    elif time.german and rng.random() < 0.5:  # the verb stays second, so the subject moves behind it
        german = _join(time.german, finite, subject.german, rest)
    else:
        german = _join(subject.german, finite, time.german, rest)
    to_whom = receiver.english and f"to {receiver.english}"
    return Phrase(german, _join(subject.english, english_verb, thing.english, to_whom, place.english, time.english))


def _verb_group(rng: random.Random, verb: lexicon.Verb, is_plural: bool) -> tuple[str, str, str]:
    """The German finite verb, the form that ends the clause, and the whole English group."""
    match rng.choice(["present", "present", "perfect", "modal"]):
        case "perfect":
            helper, german, english = lexicon.PERFECT, verb.participle, verb.english_participle
        case "modal":
            helper, german, english = rng.choice(lexicon.MODALS), verb.infinitive, verb.english
        case _:
            return (
                (verb.infinitive, "", verb.english) if is_plural else (verb.third_person, "", verb.english_third_person)
            )
    return helper[is_plural], german, f"{helper[2 + is_plural]} {english}"

"""Synthetic stories whose ends depend on their beginnings."""

import random

_HEROES = "fox hare badger otter crow miller baker sailor weaver queen shepherd tailor".split()
_TRAITS = "old young clever sleepy hungry proud timid merry".split()
_THINGS = "key ring lantern map coin feather flute basket ladder mirror".split()
_PLACES = "by the river, in the forest, under the bridge, behind the mill, on the hill, at the market".split(", ")
_OPENINGS = "One morning, One night, Long ago, In the spring, After the storm".split(", ")
_ENDINGS = (
    "The {friend} found the {thing} and gave it back to the {hero}.",
    "The {hero} asked the {friend} for help, and they found the {thing} {place}.",
    "The {friend} had hidden the {thing}, so the {hero} never saw it again.",
    "Years later the {thing} was still {place}, and the {hero} was still {trait}.",
)


def sample_stories(count: int) -> list[str]:
    rng = random.Random(0)
    stories: dict[str, None] = {}
    while len(stories) < count:
        (hero, friend), trait, thing, place = rng.sample(_HEROES, 2), *map(rng.choice, (_TRAITS, _THINGS, _PLACES))
        ending = rng.choice(_ENDINGS).format(hero=hero, friend=friend, trait=trait, thing=thing, place=place)
        stories[f"{rng.choice(_OPENINGS)} the {trait} {hero} lost a {thing} {place}. {ending}"] = None
    return list(stories)

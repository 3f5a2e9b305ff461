"""Messages for the user. They go to standard error, which leaves standard output to results."""

import sys
from collections.abc import Sequence


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def say_some(messages: Sequence[str], most: int = 10) -> None:
    for message in messages[:most]:
        say(message)
    if len(messages) > most:
        say(f"... and {len(messages) - most:,} more like these")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_scores(scores: dict[str, float | str]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in scores.items() if not isinstance(value, str))

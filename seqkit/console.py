"""Messages for the user. They go to standard error, which leaves standard output to results."""

import sys


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_scores(scores: dict[str, float | str]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in scores.items() if not isinstance(value, str))

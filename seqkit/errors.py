"""Mistakes that a user can mend."""

import difflib
from collections.abc import Iterable

__all__ = ["Interrupted", "Unusable", "UserError", "did_you_mean"]


class UserError(Exception):
    """Says what is wrong, where, and what to do. The command line shows it without a traceback."""


class Unusable(UserError):
    """One record cannot be used, as when its file is damaged. Training names it and goes on without it."""


class RankLost(UserError):
    """Another process of the job has ended."""


class Interrupted(BaseException):
    """A signal stopped the training."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or all of them if none is near."""
    choices = list(choices)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.6)
    return f"Did you mean {nearest[0]}?" if nearest else f"The choices are {', '.join(choices)}."

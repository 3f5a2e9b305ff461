"""Beam search, greedy search and sampling over any step function. Needs only torch."""

from seqkit.search.beam import beam_search
from seqkit.search.constraints import BannedTokens, MinimumLength
from seqkit.search.protocol import Constraint, Decoding, Hypothesis, Step
from seqkit.search.sampling import greedy_search, sample

__all__ = [
    "BannedTokens",
    "Constraint",
    "Decoding",
    "Hypothesis",
    "MinimumLength",
    "Step",
    "beam_search",
    "greedy_search",
    "sample",
]

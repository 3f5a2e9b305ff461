"""Beam search, greedy search and sampling over any step function, and CTC search. Needs only torch."""

from seqkit.search.beam import beam_search
from seqkit.search.constraints import BannedTokens, MinimumLength
from seqkit.search.ctc import PrefixScorer, ctc_align, ctc_beam_search, ctc_greedy_search
from seqkit.search.protocol import Constraint, Decoding, Hypothesis, Step, join_rows, select_rows
from seqkit.search.sampling import greedy_search, sample

__all__ = [
    "BannedTokens",
    "Constraint",
    "Decoding",
    "Hypothesis",
    "MinimumLength",
    "PrefixScorer",
    "Step",
    "beam_search",
    "ctc_align",
    "ctc_beam_search",
    "ctc_greedy_search",
    "greedy_search",
    "join_rows",
    "sample",
    "select_rows",
]

"""Beam search, greedy search and sampling over any step function, and CTC search. Needs only torch."""

from seqkit.search.beam import beam_search
from seqkit.search.combining import ensemble, fused, with_ending_cost
from seqkit.search.constraints import (
    BannedAfter,
    BannedTokens,
    ForcedPrefix,
    MinimumLength,
    NoRepeatedNgrams,
    RepetitionPenalty,
)
from seqkit.search.ctc import PrefixScorer, ctc_align, ctc_beam_search, ctc_greedy_search
from seqkit.search.protocol import Constraint, Decoding, Hypothesis, Step, join_rows, select_rows
from seqkit.search.sampling import greedy_search, sample

__all__ = [
    "BannedAfter",
    "BannedTokens",
    "Constraint",
    "Decoding",
    "ForcedPrefix",
    "Hypothesis",
    "MinimumLength",
    "NoRepeatedNgrams",
    "PrefixScorer",
    "RepetitionPenalty",
    "Step",
    "beam_search",
    "ctc_align",
    "ctc_beam_search",
    "ctc_greedy_search",
    "ensemble",
    "fused",
    "greedy_search",
    "join_rows",
    "sample",
    "select_rows",
    "with_ending_cost",
]

"""Readers, tokenisers and batches. This package knows no model."""

from seqkit.data.batching import Batch
from seqkit.data.examples import CorpusSize, Example
from seqkit.data.records import Fields, Record, text
from seqkit.data.tokenizers import END, PAD, START, UNKNOWN, Tokenizer, TokenizerSettings, learn_tokenizer

__all__ = [
    "END",
    "PAD",
    "START",
    "UNKNOWN",
    "Batch",
    "CorpusSize",
    "Example",
    "Fields",
    "Record",
    "Tokenizer",
    "TokenizerSettings",
    "learn_tokenizer",
    "text",
]

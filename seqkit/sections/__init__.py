"""Recipe sections that tasks share, each with the code that puts its settings to work."""

from seqkit.sections.companions import load_language_model
from seqkit.sections.embeddings import build_embedding, embedding_defaults
from seqkit.sections.inputs import FrozenInput, extraction, load_backbone
from seqkit.sections.model import (
    CellName,
    DecoderSettings,
    EncoderDecoderSettings,
    EncoderSettings,
    Probability,
    find_cell,
)
from seqkit.sections.reader import ReaderRecipe, ReaderSettings, SequenceReader
from seqkit.sections.search import SearchSettings

__all__ = [
    "CellName",
    "EncoderDecoderSettings",
    "EncoderSettings",
    "FrozenInput",
    "Probability",
    "ReaderRecipe",
    "ReaderSettings",
    "SearchSettings",
    "SequenceReader",
    "build_embedding",
    "embedding_defaults",
    "extraction",
    "find_cell",
    "load_backbone",
    "DecoderSettings",
    "load_language_model",
]

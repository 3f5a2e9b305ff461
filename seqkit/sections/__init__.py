"""Recipe sections that tasks share, each with the code that puts its settings to work."""

from seqkit.sections.companions import ensemble_members, load_language_model
from seqkit.sections.embeddings import build_embedding, embedding_defaults
from seqkit.sections.inputs import FrozenInput, extraction, load_backbone
from seqkit.sections.model import (
    CellName,
    DecoderSettings,
    EncoderDecoderSettings,
    EncoderSettings,
    Probability,
    attention_along,
    drop_recurrent_weights,
    find_cell,
    has_weight_drop,
)
from seqkit.sections.reader import ReaderRecipe, ReaderSettings, SequenceReader
from seqkit.sections.search import DecoderSearchSettings, SearchSettings

__all__ = [
    "CellName",
    "DecoderSearchSettings",
    "DecoderSettings",
    "EncoderDecoderSettings",
    "EncoderSettings",
    "FrozenInput",
    "Probability",
    "ReaderRecipe",
    "ReaderSettings",
    "SearchSettings",
    "SequenceReader",
    "attention_along",
    "build_embedding",
    "drop_recurrent_weights",
    "embedding_defaults",
    "ensemble_members",
    "extraction",
    "find_cell",
    "has_weight_drop",
    "load_backbone",
    "load_language_model",
]

"""Recipe sections that tasks share, each with the code that puts its settings to work."""

from seqkit.sections.embeddings import build_embedding, embedding_defaults
from seqkit.sections.inputs import FrozenInput
from seqkit.sections.model import CellName, EncoderDecoderSettings, EncoderSettings, Probability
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
]

"""Recipe sections that tasks share, each with the code that puts its settings to work."""

from seqkit.sections.model import EncoderDecoderSettings, EncoderSettings
from seqkit.sections.search import SearchSettings

__all__ = ["EncoderDecoderSettings", "EncoderSettings", "SearchSettings"]

"""The translation task: any text in, any text out."""

from seqkit_translation.task import Translation

__all__ = ["Translation"]

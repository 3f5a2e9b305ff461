"""The generation task: language models of characters, words, subwords and music."""

from seqkit_generation.task import Generation

__all__ = ["Generation"]

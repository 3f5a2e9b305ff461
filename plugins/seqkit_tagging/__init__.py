"""The tagging task: a label for each step of a sequence."""

from seqkit_tagging.task import Tagging

__all__ = ["Tagging"]

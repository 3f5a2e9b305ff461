"""The classification task: a sequence in, labels out."""

from seqkit_classification.task import Classification

__all__ = ["Classification"]

"""The captioning task: a picture in, text out."""

from seqkit_captioning.task import Captioning

__all__ = ["Captioning"]

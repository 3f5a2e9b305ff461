"""Readers, tokenisers and batches. This package knows no model."""

from seqkit.data.assets import learn_tokenizer
from seqkit.data.backbone import FeatureSettings
from seqkit.data.batching import Batch
from seqkit.data.clips import frames
from seqkit.data.columns import Table, fold, matching_columns
from seqkit.data.examples import CorpusSize, Example, Window
from seqkit.data.feature_cache import Store, file_features
from seqkit.data.images import image_file, open_image, read_pixels
from seqkit.data.media import EmbeddedFile, FileField, Media, content_key
from seqkit.data.objects import Placed
from seqkit.data.records import Fields, Record, items, text, verbatim, words
from seqkit.data.sources import DataFile, is_table
from seqkit.data.tokenizers import END, PAD, START, UNKNOWN, Tokenizer, TokenizerSettings

__all__ = [
    "END",
    "PAD",
    "START",
    "UNKNOWN",
    "Batch",
    "CorpusSize",
    "DataFile",
    "EmbeddedFile",
    "Example",
    "FeatureSettings",
    "Fields",
    "FileField",
    "Media",
    "Placed",
    "Record",
    "Store",
    "Table",
    "Tokenizer",
    "TokenizerSettings",
    "Window",
    "content_key",
    "file_features",
    "fold",
    "frames",
    "image_file",
    "is_table",
    "items",
    "learn_tokenizer",
    "matching_columns",
    "open_image",
    "read_pixels",
    "text",
    "verbatim",
    "words",
]

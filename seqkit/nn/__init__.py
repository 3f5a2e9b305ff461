"""Cells, the time loop, encoders, attention and decoders. Needs only torch."""

from seqkit.nn.attention import Attention, GlobalAttention, MonotonicAttention, MultiHeadAttention, PredictiveAttention
from seqkit.nn.cells import Cell, ElmanCell, GRUCell, LSTMCell
from seqkit.nn.decoders import BahdanauDecoder, Decoder, LuongDecoder, PlainDecoder
from seqkit.nn.embeddings import Embedding
from seqkit.nn.encoder import Encoded, Encoder
from seqkit.nn.frontends import SmallCNN
from seqkit.nn.linear import StepLinear
from seqkit.nn.loop import fixed_weights, scan
from seqkit.nn.norms import NORMS
from seqkit.nn.output import OutputLayer
from seqkit.nn.padding import Padded
from seqkit.nn.pointwise import Dropout, LockedDropout
from seqkit.nn.scores import AdditiveScore, DotScore, GeneralScore, MLPScore, Score
from seqkit.nn.stack import CellStack, StackState
from seqkit.nn.writer import TokenWriter

__all__ = [
    "NORMS",
    "AdditiveScore",
    "Attention",
    "BahdanauDecoder",
    "Cell",
    "CellStack",
    "Decoder",
    "DotScore",
    "Dropout",
    "ElmanCell",
    "Embedding",
    "Encoded",
    "Encoder",
    "GRUCell",
    "GeneralScore",
    "GlobalAttention",
    "LSTMCell",
    "LockedDropout",
    "LuongDecoder",
    "MLPScore",
    "MonotonicAttention",
    "MultiHeadAttention",
    "OutputLayer",
    "Padded",
    "PlainDecoder",
    "PredictiveAttention",
    "Score",
    "SmallCNN",
    "StackState",
    "StepLinear",
    "TokenWriter",
    "fixed_weights",
    "scan",
]

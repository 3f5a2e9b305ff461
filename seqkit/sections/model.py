"""The `model` section: from settings to encoders and decoders."""

from contextlib import suppress
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator
from torch import Tensor

from seqkit import nn
from seqkit.data import END, START, Tokenizer
from seqkit.errors import UserError
from seqkit.registry import ATTENTIONS, CELLS
from seqkit.settings import Only, Registered, Settings, refusal

CellName = Annotated[str, Registered(CELLS)]
Probability = Annotated[float, Field(ge=0, lt=1)]


def find_cell(name: str) -> nn.cells.CellFactory:
    """What makes a cell of this name from an input size and a hidden size."""
    factory: nn.cells.CellFactory = CELLS.load(name)
    return factory


def has_weight_drop(cell: str) -> bool:
    with torch.random.fork_rng([]), suppress(NotImplementedError):
        find_cell(cell)(2, 2).drop_recurrent_weights(0.0)
        return True
    return False


def drop_recurrent_weights(model: torch.nn.Module, p: float) -> None:
    """For `model.weight_drop`, in all of a model's cells."""
    try:
        for cell in model.modules() if p else ():
            if isinstance(cell, nn.Cell):
                cell.drop_recurrent_weights(p)
    except NotImplementedError as error:
        raise UserError(f"model.weight_drop must be 0 with this cell: {error}.") from None


class LayerSettings(Settings):
    """What encoders and decoders share."""

    cell: CellName = "lstm"
    """The recurrent cell."""
    embedding_size: PositiveInt = 256
    """The size of a token's vector."""
    hidden_size: Annotated[int, Field(ge=2)] = 512
    """The size of a layer's output; two directions have half each. The default follows the corpus size."""
    residual: bool = True
    """Add each upper layer's input to its output, and the encoder's input to the encoder's output."""
    norm: Literal["layer", "batch", "none"] = "layer"
    """Normalisation after each layer. batch is for the encoder; a decoder then uses layer."""
    dropout: Probability = 0.2
    """On embeddings, between layers and before the output. The default follows the corpus size."""


class EncoderSettings(LayerSettings):
    encoder_layers: PositiveInt = 2
    """The encoder's depth."""
    bidirectional: bool = True
    """Whether the encoder also reads backwards."""

    def encoder(self, input_size: int) -> nn.Encoder:
        return nn.Encoder(
            input_size,
            self.hidden_size,
            cell=find_cell(self.cell),
            layers=self.encoder_layers,
            bidirectional=self.bidirectional,
            residual=self.residual,
            norm=self.norm,
            dropout=self.dropout,
        )


class DecoderSettings(LayerSettings):
    decoder_layers: PositiveInt = 2
    """The decoder's depth."""
    attention: Literal["luong", "bahdanau", "none"] = "luong"
    """luong attends after the cell and bahdanau before it; none reads one context vector."""
    score: Annotated[str | None, Registered(ATTENTIONS), Only("attention", "luong", "bahdanau")] = None
    """How source positions are scored. By default general for luong and additive for bahdanau."""
    alignment: Annotated[Literal["global", "local_m", "local_p"], Only("attention", "luong", "bahdanau")] = "global"
    """Attend everywhere, near the current step (local_m), or near a predicted position (local_p)."""
    window: Annotated[PositiveInt, Only("alignment", "local_m", "local_p")] = 10
    """How many positions local attention sees on each side."""
    heads: Annotated[PositiveInt, Only("attention", "luong", "bahdanau")] = 1
    """Attention heads, each with an equal part of hidden_size."""
    coverage: Annotated[NonNegativeFloat, Only("attention", "luong", "bahdanau")] = 0.0
    """Above 0, attention sees where it has been, and this weighs a loss on attending there again."""
    r_drop: NonNegativeFloat = 0.0
    """Above 0, each example runs twice, and this weighs the disagreement that dropout causes. Try 5."""
    input_feeding: Annotated[bool, Only("attention", "luong")] = True
    """Give each step the attentional vector of the one before."""
    tie_embeddings: bool = True
    """One matrix for the output layer and for all embeddings of the same vocabulary."""
    label_smoothing: Probability = 0.1
    """The share of the target's probability that is spread over all tokens."""

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.hidden_size % self.heads:
            raise refusal("heads", f"({self.heads}) must divide model.hidden_size ({self.hidden_size})")
        return self

    def writer(self, embedding: nn.Embedding, copies: bool = False) -> nn.TokenWriter:
        norm = "none" if self.norm == "none" else "layer"
        stack = nn.CellStack(
            self.embedding_size,
            self.hidden_size,
            cell=find_cell(self.cell),
            layers=self.decoder_layers,
            residual=self.residual,
            norm=norm,
            dropout=self.dropout,
        )
        decoder = self._decoder(stack)
        if self.coverage:
            decoder.use_coverage()
        return nn.TokenWriter(
            embedding,
            decoder,
            START,
            tied=self.tie_embeddings,
            norm=norm,
            dropout=self.dropout,
            label_smoothing=self.label_smoothing,
            copies=copies,
            coverage_weight=self.coverage,
            r_drop=self.r_drop,
        )

    def _decoder(self, stack: nn.CellStack) -> nn.Decoder:
        output_size = self.embedding_size if self.tie_embeddings else self.hidden_size
        match self.attention:
            case "none":
                return nn.PlainDecoder(stack, output_size, self.dropout)
            case "bahdanau":
                return nn.BahdanauDecoder(stack, self._attention("additive"), output_size, self.dropout)
            case "luong":
                return nn.LuongDecoder(stack, self._attention("general"), output_size, self.dropout, self.input_feeding)

    def _attention(self, usual_score: str) -> nn.Attention:
        head = self._head(self.score or usual_score, self.hidden_size // self.heads)
        return head if self.heads == 1 else nn.MultiHeadAttention(head, self.hidden_size, self.heads)

    def _head(self, score_name: str, size: int) -> nn.GlobalAttention:
        score = ATTENTIONS.load(score_name)(size)
        match self.alignment:
            case "global":
                return nn.GlobalAttention(score)
            case "local_m":
                return nn.MonotonicAttention(score, self.window)
            case "local_p":
                return nn.PredictiveAttention(score, self.window, size)


class EncoderDecoderSettings(DecoderSettings, EncoderSettings):
    pass


def attention_along(
    text: str, tokenizer: Tokenizer, writer: nn.TokenWriter, encoded: nn.Encoded
) -> tuple[list[str], Tensor]:
    """For plots of one source: the tokens of a text and its end, and their attention [token, source]."""
    (tokens,) = tokenizer.encode([text])
    _, weights = writer.read(encoded, nn.Padded(torch.tensor([[*tokens, END]]), torch.tensor([len(tokens) + 1])))
    return [*tokenizer.spell_out(tokens), "</s>"], weights[0]

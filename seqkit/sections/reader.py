"""The settings and network of a task that reads one sequence: a front end, then an encoder."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import nn

from seqkit.data import FeatureSettings, TokenizerSettings
from seqkit.nn import Dropout, Padded
from seqkit.recipe import Recipe
from seqkit.sections.embeddings import embedding_defaults
from seqkit.sections.inputs import FrozenInput, PixelInput, SequenceInput, VectorInput
from seqkit.sections.model import EncoderSettings, Probability
from seqkit.sections.tokens import TokenInput
from seqkit.settings import Only, refusal
from seqkit.task import Loss


class WordSettings(TokenizerSettings):
    type: Literal["sentencepiece", "words", "characters"] = "words"
    """What a step of the sequence is."""
    lowercase: Annotated[bool, Only("type", "words")] = True
    """Make one word of all its letter cases. The spelling encoder still sees the case."""
    vector_words: Annotated[NonNegativeInt, Only("vectors")] = 20_000
    """Add this many of the first words in `vectors` to the vocabulary, to know words that training lacks."""


class ReaderSettings(EncoderSettings):
    """An encoder, and what stands before it."""

    embedding_size: PositiveInt = 128
    """The size of a token's vector, or of a projected frame."""
    hidden_size: Annotated[int, Field(ge=2)] = 256
    """The size of a layer's output; two directions have half each."""
    encoder_layers: PositiveInt = 1
    """The encoder's depth."""
    dropout: Probability = 0.4
    """On the encoder's input, between its layers and on its output."""
    spelling_size: NonNegativeInt = 128
    """The size of what is read from each word's characters; 0 reads none. Only words have it."""
    ngrams: bool = False
    """Add to each word's embedding those of its character n-grams and of the word n-grams that it ends."""
    token_dropout: Probability = 0.1
    """In training, the share of tokens that become <unk>, or of feature values that are dropped."""
    adversarial: Annotated[float, Field(ge=0, le=1)] = 0.03
    """Also train on input vectors moved the worst way by this share of their norm. 0 is twice as fast."""


class ReaderRecipe(Recipe):
    model_only_settings: ClassVar[tuple[str, ...]] = tuple(
        f"model.{name}" for name in ReaderSettings.model_fields if name != "ngrams"
    )

    input: Literal["text", "vectors", "images"] = "text"
    """What the sequences are made of. For vectors and images the field is `frames`."""
    tokenizer: Annotated[WordSettings, Only("input", "text")] = WordSettings()
    features: Annotated[FeatureSettings | None, Only("input", "text", "images")] = None
    image_size: Annotated[PositiveInt, Only("input", "images")] = 32
    """Without `features`, pictures are scaled to this many pixels a side."""
    model: ReaderSettings = ReaderSettings()

    @model_validator(mode="after")
    def _one_kind_of_input(self) -> Self:
        if self.features and self.tokenizer != type(self.tokenizer)():
            raise refusal("tokenizer", "has no effect beside features, whose model has its own")
        reads_words = self.input == "text" and not self.features and self.tokenizer.type == "words"
        for name in () if reads_words else ("spelling_size", "ngrams"):
            if getattr(self.model, name) not in (0, type(self.model).model_fields[name].default):
                raise refusal(f"model.{name}", "applies only when the input is read as words")
        return self

    def sequence_input(self) -> SequenceInput:
        if self.features is not None:
            return FrozenInput(self, self.features, self.input == "images")
        if self.input == "text":
            return TokenInput(self.tokenizer, self.model.spelling_size, self.model.ngrams)
        return VectorInput() if self.input == "vectors" else PixelInput(self.image_size)

    def reader_defaults(self) -> dict[str, Any]:
        return {"model.embedding_size": 256} if self.features else embedding_defaults(self.tokenizer)


class SequenceReader(nn.Module):
    """From the arrays of `SequenceInput.encode` to vectors, and an encoder for those."""

    def __init__(self, recipe: ReaderRecipe, assets: dict[str, Any]) -> None:
        super().__init__()
        settings = recipe.model
        self.front_end = recipe.sequence_input().front_end(assets, settings.embedding_size, settings.token_dropout)
        self.dropout, self.adversarial = Dropout(settings.dropout), settings.adversarial
        self.encoder = settings.encoder(cast(int, self.front_end.size))

    def embed(self, steps: Padded) -> Padded:
        """[batch, time, size], with zeros as padding."""
        vectors = self.dropout(self.front_end(steps.values)).float() * steps.mask[..., None]
        return Padded(vectors.requires_grad_() if self.training else vectors, steps.lengths)  # even if frozen

    def loss(self, loss_of: Callable[..., Loss], *sequences: Padded) -> Loss:
        """`loss_of` the embedded sequences; in training, half of it of adversarial ones (Miyato et al., 2017)."""
        embedded = [self.embed(steps) for steps in sequences]
        clean = loss_of(*embedded)
        if not (self.training and self.adversarial):
            return clean
        gradients = torch.autograd.grad(clean.total, [each.values for each in embedded], retain_graph=True)
        moved = []
        for (vectors, lengths), gradient in zip(embedded, gradients, strict=True):
            size, steepness = (each.detach().norm(dim=(1, 2), keepdim=True) for each in (vectors, gradient))
            moved.append(Padded(vectors + self.adversarial * size * (gradient / steepness.clamp(min=1e-20)), lengths))
        return Loss((clean.total + loss_of(*moved).total) / 2, clean.count)

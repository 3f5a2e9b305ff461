from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from seqkit.data import TokenizerSettings
from seqkit.recipe import Recipe
from seqkit.sections import CellName, Probability, SearchSettings
from seqkit.settings import Only, Settings, refusal


class LanguageModelSettings(Settings):
    cell: CellName = "lstm"
    """The recurrent cell."""
    embedding_size: PositiveInt = 256
    """The size of a token's vector."""
    hidden_size: PositiveInt = 512
    """The size of a layer's output. The default follows the corpus size."""
    layers: PositiveInt = 1
    """The depth."""
    tie_embeddings: bool = True
    """One matrix for the embedding and the output layer."""
    projection: Annotated[bool, Only("tie_embeddings", True)] = True
    """Reach the embeddings' size by a linear layer; false makes the top cell that size, as in AWD-LSTM."""
    residual: bool = True
    """Add each layer's input to its output, from the second layer on."""
    norm: Literal["layer", "none"] = "layer"
    """Normalisation after each layer."""
    dropout: Probability = 0.2
    """Locked dropout on the input, between layers and on the output."""
    embedding_dropout: Probability = 0.0
    """Drops whole tokens from the input."""
    weight_drop: Probability = 0.2
    """Drops recurrent weights."""
    activation_penalty: NonNegativeFloat = 0.0
    """Adds this times the top layer's mean square to the loss per token."""
    change_penalty: NonNegativeFloat = 0.0
    """The same for its change from step to step."""


class GenerationSearch(SearchSettings):
    method: Literal["beam", "greedy", "sample"] = "sample"
    """How the output is chosen."""
    max_length: PositiveInt = 200
    """The most tokens to add to a prompt."""

    @model_validator(mode="after")
    def _no_prefix(self) -> Self:
        if self.prefix:
            raise refusal("prefix", "is not for language models, whose prompt does the same")
        return self


class GenerationRecipe(Recipe):
    inference_settings: ClassVar[tuple[str, ...]] = (
        *Recipe.inference_settings,
        *("mode", "prompt", "stop_at_line_end", "midi"),
    )
    model_only_settings: ClassVar[tuple[str, ...]] = ("model",)

    content: Literal["text", "music"] = "text"
    """music reads JSON in which a piece is a list of steps, and a step a list of MIDI pitches."""
    running_text: Annotated[bool | None, Only("content", "text")] = None
    """Whether each line goes on from the one before. By default so in a text file, and not in a table."""
    bptt: Annotated[PositiveInt, Only("content", "text")] = 48
    """In running text, how many steps the gradient flows back. The state itself is carried on."""
    tokenizer: Annotated[TokenizerSettings, Only("content", "text")] = TokenizerSettings()
    model: LanguageModelSettings = LanguageModelSettings()
    search: GenerationSearch = GenerationSearch()
    mode: Literal["generate", "score"] = "generate"
    """Whether predict continues each line, or writes its log-probability."""
    prompt: Annotated[str, Only("mode", "generate")] = ""
    """For a model with labels, whose input lines are labels: how each text starts."""
    stop_at_line_end: Annotated[bool, Only("mode", "generate")] = True
    """false lets running text go on over several lines, up to search.max_length."""
    midi: Annotated[Path | None, Only("mode", "generate"), Only("content", "music")] = None
    """Also write the first input's music to this file, the second's to NAME-2.mid, and so on."""

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        if self.running_text and "label" in self.data.columns:
            raise refusal("running_text", "cannot be true for texts with labels")
        return self

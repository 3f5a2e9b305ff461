from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt

from seqkit.data import TokenizerSettings
from seqkit.metrics import BleuTokenizer
from seqkit.recipe import Recipe
from seqkit.sections import DecoderSearchSettings, DecoderSettings, Probability
from seqkit.settings import Only, Settings


class GridSettings(Settings):
    model: str | Path = "facebook/dinov2-small"
    """A Hugging Face image model's name or folder. `features: null` trains a small CNN in its place."""
    grid: Annotated[int, Field(ge=1, le=32)] = 7
    """Its last feature map is averaged down to this many cells a side."""


class CaptionerSettings(DecoderSettings):
    decoder_layers: PositiveInt = 1
    """The decoder's depth."""
    dropout: Probability = 0.3
    """On the grid, on embeddings, between layers and before the output."""


class CaptioningRecipe(Recipe):
    inference_settings: ClassVar[tuple[str, ...]] = (*Recipe.inference_settings, "bleu_tokenizer")
    model_only_settings: ClassVar[tuple[str, ...]] = ("model",)

    features: GridSettings | None = GridSettings()
    image_size: Annotated[int, Field(ge=16, le=512), Only("features", None)] = 48
    """For the small CNN, pictures are scaled to this many pixels a side."""
    tokenizer: TokenizerSettings = TokenizerSettings()
    model: CaptionerSettings = CaptionerSettings()
    search: DecoderSearchSettings = DecoderSearchSettings()
    bleu_tokenizer: BleuTokenizer = "auto"
    """sacreBLEU's tokeniser. auto is zh for Chinese, char for other scripts without spaces, else 13a."""

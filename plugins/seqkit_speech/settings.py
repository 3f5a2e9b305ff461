import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from seqkit.data import TokenizerSettings
from seqkit.recipe import Recipe
from seqkit.sections import EncoderSettings, Probability
from seqkit.settings import Only, Settings


class AudioSettings(Settings):
    sample_rate: Annotated[int, Field(ge=4000, le=96_000)] = 16_000
    """All audio is mixed down to one channel and resampled to this rate."""
    mels: Annotated[int, Field(ge=8, le=128)] = 40
    """The mel bands of a frame. A frame stands for 10 ms."""


class AugmentSettings(Settings):
    speed: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    """Each clip is played up to this much faster or slower, which moves its frequencies too."""
    tempo: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    """Its pace changes by up to this much more, at the same frequencies."""
    frequency_masks: NonNegativeInt = 2
    """SpecAugment's masks over bands."""
    frequency_mask_share: Probability = 0.2
    """The most that one of them hides."""
    time_masks_per_second: NonNegativeFloat = 1.0
    """SpecAugment's masks over frames."""
    time_mask_frames: NonNegativeInt = 10
    """The most that one of them hides."""


class CharacterSettings(TokenizerSettings):
    type: Literal["sentencepiece", "words", "characters"] = "characters"
    """What the model writes at a time. Words suit a small, closed vocabulary."""


class ListenerSettings(EncoderSettings):
    subsampling: Literal[2, 3, 4, 6, 8] = 3
    """The frames that make one step of the encoder. A clip needs a step for each token."""
    channels: PositiveInt = 32
    """Of the two convolutions that subsample."""
    embedding_size: PositiveInt = 256
    """The size of a step's vector before the encoder."""
    encoder_layers: PositiveInt = 3
    """The encoder's depth."""
    weight_drop: Probability = 0.0
    """Drops recurrent weights."""


class CTCSearchSettings(Settings):
    method: Literal["beam", "greedy"] = "beam"
    """Prefix beam search, or the best token of each step."""
    beam_size: Annotated[int, Field(ge=1, le=1000), Only("method", "beam")] = 8
    """The prefixes kept at each step."""
    unknown_word_penalty: Annotated[NonNegativeFloat, Only("method", "beam")] = 0.0
    """Taken from the log-probability for each word that no training transcript has. For a closed vocabulary, 10."""
    lm: Annotated[Path | None, Only("method", "beam")] = None
    """A model of the generation task, with any tokeniser, that scores each word as it ends."""
    lm_weight: Annotated[NonNegativeFloat, Only("lm")] = 0.5
    """The weight of its log-probability."""
    word_bonus: Annotated[float, Only("lm")] = 1.0
    """Added for each word, since the language model would rather have none."""


class SpeechRecipe(Recipe):
    model_only_settings: ClassVar[tuple[str, ...]] = (
        "augment",
        *(f"model.{name}" for name in ListenerSettings.model_fields if name != "subsampling"),
    )

    speaker_pattern: str | None = None
    """A regular expression that finds the speaker in a clip's path. Split-off validation then has its own speakers."""
    audio: AudioSettings = AudioSettings()
    augment: AugmentSettings = AugmentSettings()
    tokenizer: CharacterSettings = CharacterSettings()
    model: ListenerSettings = ListenerSettings()
    search: CTCSearchSettings = CTCSearchSettings()

    @field_validator("speaker_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"it is no regular expression ({error})") from None
        return pattern

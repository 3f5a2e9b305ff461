from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from seqkit.data import FeatureSettings, TokenizerSettings
from seqkit.metrics import BleuTokenizer
from seqkit.recipe import Recipe
from seqkit.sections import DecoderSearchSettings, EncoderDecoderSettings
from seqkit.settings import Only, Settings, refusal


class TranslatorSettings(EncoderDecoderSettings):
    copy_attention: Annotated[bool, Only("attention", "luong", "bahdanau")] = False
    """Let each step copy the source's subword that it attends to, as names and numbers need."""


class FilterSettings(Settings):
    """Training pairs outside these limits, in tokens, are counted and left out. data.max_length is one more."""

    min_length: PositiveInt = 1
    """The fewest on either side."""
    max_ratio: Annotated[float, Field(ge=1)] | None = None
    """The most times that one side may be as long as the other."""


class TranslationRecipe(Recipe):
    inference_settings: ClassVar[tuple[str, ...]] = (
        *Recipe.inference_settings,
        "mode",
        "alignments",
        "metrics",
        "bleu_tokenizer",
    )
    model_only_settings: ClassVar[tuple[str, ...]] = ("model", "subword_sampling", "tight_batches")

    tokenizer: TokenizerSettings = TokenizerSettings()
    target_tokenizer: TokenizerSettings | None = None
    """Gives the target a vocabulary of its own. By default both sides share `tokenizer`."""
    features: FeatureSettings | None = None
    subword_sampling: PositiveFloat | None = None
    """In training, draw each text's subwords from its best spellings; the lower, the more varied. Try 0.2."""
    tight_batches: bool = False
    """Sort batches by both sides' lengths. It saves about 6% of the time, but varies the batches less."""
    filter: FilterSettings = FilterSettings()
    model: TranslatorSettings = TranslatorSettings()
    search: DecoderSearchSettings = DecoderSearchSettings()
    mode: Literal["translate", "score"] = "translate"
    """score makes predict read pairs, and write the target's mean log-probability for each token."""
    alignments: Annotated[bool, Only("mode", "translate")] = False
    """Add to --json, for each written word, the source word that it attended to most."""
    metrics: Annotated[
        list[Literal["bleu", "chrf", "rouge_1", "rouge_2", "rouge_l", "exact_match"]], Field(min_length=1)
    ] = ["bleu", "chrf"]
    """The scores to compute."""
    bleu_tokenizer: BleuTokenizer = "auto"
    """sacreBLEU's tokeniser. auto is zh for Chinese, char for other scripts without spaces, else 13a."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.features and self.target_tokenizer:
            raise refusal("target_tokenizer", "has no use beside features: tokenizer is then the target's")
        if self.model.copy_attention and (self.features or self.target_tokenizer or self.tokenizer.type == "words"):
            raise refusal("model.copy_attention", "needs one vocabulary for both sides, of subwords or characters")
        if self.mode == "score" and self.search.lm:
            raise refusal("search.lm", "has no part in mode=score, so set it to null")
        if self.alignments and (self.features or self.model.attention == "none"):
            raise refusal("alignments", "need attention over the source's own tokens")
        tokenizers = self.tokenizer, self.target_tokenizer or self.tokenizer
        if self.subword_sampling and any(
            (each.type, each.algorithm) != ("sentencepiece", "unigram") for each in tokenizers
        ):
            raise refusal("subword_sampling", "needs SentencePiece's unigram subwords")
        return self

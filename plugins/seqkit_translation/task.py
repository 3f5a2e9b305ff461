from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from torch import Tensor

from seqkit.data import (
    END,
    Batch,
    CorpusSize,
    Example,
    FeatureSettings,
    Record,
    Tokenizer,
    TokenizerSettings,
    learn_tokenizer,
    text,
)
from seqkit.metrics import BleuTokenizer, bleu, chrf, exact_match, rouge_l
from seqkit.recipe import Recipe
from seqkit.sections import EncoderDecoderSettings, FrozenInput, SearchSettings, build_embedding, embedding_defaults
from seqkit.settings import refusal
from seqkit.task import Loss, Prediction, Scores, Task
from seqkit_translation.model import Translator
from seqkit_translation.sample import sample_pairs


class TranslationRecipe(Recipe):
    inference_settings: ClassVar[tuple[str, ...]] = (*Recipe.inference_settings, "metrics", "bleu_tokenizer")
    model_only_settings: ClassVar[tuple[str, ...]] = ("model",)

    tokenizer: TokenizerSettings = TokenizerSettings()
    target_tokenizer: TokenizerSettings | None = None
    """Gives the target a vocabulary of its own. By default both sides share `tokenizer`."""
    features: FeatureSettings | None = None
    model: EncoderDecoderSettings = EncoderDecoderSettings()
    search: SearchSettings = SearchSettings()
    metrics: Annotated[list[Literal["bleu", "chrf", "rouge_l", "exact_match"]], Field(min_length=1)] = ["bleu", "chrf"]
    """The scores to compute."""
    bleu_tokenizer: BleuTokenizer = "auto"
    """sacreBLEU's tokeniser. auto is zh for Chinese, char for other scripts without spaces, else 13a."""

    @model_validator(mode="after")
    def _one_target_tokenizer(self) -> Self:
        if self.features and self.target_tokenizer:
            raise refusal("target_tokenizer", "has no use beside features: tokenizer is then the target's")
        return self


class Translation(Task[TranslationRecipe]):
    """Text to text of any length, with an encoder, a decoder and attention."""

    recipe_class = TranslationRecipe
    fields = {"source": text, "target": text}
    inputs = ("source",)
    usual_max_length = 256

    def sample(self, count: int) -> list[dict[str, Any]]:
        return [{"source": german, "target": english} for german, english in sample_pairs(count)]

    @property
    def frozen(self) -> FrozenInput | None:
        return FrozenInput(self.recipe, self.recipe.features) if self.recipe.features else None

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        def texts(*fields: str) -> Iterable[str]:
            return (record[field] for record in train for field in fields)

        recipe = self.recipe
        if self.frozen:
            self.assets = self.frozen.learn(train, ["source"])
            self.assets["tokenizer"] = learn_tokenizer(texts("target"), recipe.tokenizer)
        elif recipe.target_tokenizer:
            self.assets["tokenizer"] = learn_tokenizer(texts("source"), recipe.tokenizer)
            self.assets["target_tokenizer"] = learn_tokenizer(texts("target"), recipe.target_tokenizer)
        else:
            self.assets["tokenizer"] = learn_tokenizer(texts("source", "target"), recipe.tokenizer)
        return self.assets | {"length_ratio": self._length_ratio(list(islice(train, 20_000)))}

    def _length_ratio(self, records: Sequence[Record]) -> float:
        """Target tokens to allow for each source token: 2, or what 99% of these pairs need."""
        ratios = [np.size(example["target"]) / np.shape(example["source"])[0] for example in self.encode(records)]
        return max(2.0, float(np.quantile(ratios, 0.99)))

    def tokenizer(self, field: str) -> Tokenizer:
        is_separate = field == "target" and self.recipe.target_tokenizer is not None
        tokenizer: Tokenizer = self.assets["target_tokenizer" if is_separate else "tokenizer"]
        return tokenizer

    def encode(self, records: Sequence[Record]) -> list[Example]:
        columns = {field: self._encode_field(records, field) for field in records[0].values}
        return [{field: rows[at] for field, rows in columns.items()} for at in range(len(records))]

    def _encode_field(self, records: Sequence[Record], field: str) -> Sequence[Any]:
        if field == "source" and self.frozen:
            return self.frozen.encode(records, field, self.assets)
        return [[*ids, END] for ids in self.tokenizer(field).encode([record[field] for record in records])]

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        return {
            "model.hidden_size": 256 if corpus.tokens < 1_000_000 else 512,
            "model.dropout": 0.2 if corpus.tokens < 5_000_000 else 0.1,
            **embedding_defaults(self.recipe.target_tokenizer or self.recipe.tokenizer),
            **embedding_defaults(self.recipe.tokenizer),
        }

    def build_model(self) -> Translator:
        recipe, size = self.recipe, self.recipe.model.embedding_size
        target = build_embedding(self.tokenizer("target"), recipe.target_tokenizer or recipe.tokenizer, size)
        if self.frozen:
            return Translator(recipe.model, self.frozen.front_end(self.assets, size, 0.0), target)
        if recipe.model.tie_embeddings and recipe.target_tokenizer is None:
            return Translator(recipe.model, target, target)
        return Translator(recipe.model, build_embedding(self.tokenizer("source"), recipe.tokenizer, size), target)

    def batch_order(self, lengths: Mapping[str, Any]) -> Any:
        return lengths["target"] - lengths["source"]

    def count_tokens(self, batch: Batch) -> Tensor:
        return batch["target"].lengths.sum()

    def loss(self, model: Translator, batch: Batch) -> Loss:
        return Loss(model(batch["source"], batch["target"]), batch["target"].lengths.sum())

    def predict(self, model: Translator, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        source = batch["source"]
        state, memory = model.writer.decoder.start(model.encode(source))
        limits = (source.lengths * self.assets["length_ratio"]).long() + 10
        return self.recipe.search.write(model.writer.step, state, memory, limits, self.tokenizer("target"), records)

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        return dict.fromkeys(self.recipe.metrics, "max")

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        texts = [prediction.line for prediction in predictions], [record["target"] for record in records]
        scores = bleu(*texts, self.recipe.bleu_tokenizer) if "bleu" in self.recipe.metrics else {}
        others = {"chrf": chrf, "rouge_l": rouge_l, "exact_match": exact_match}
        return scores | {name: others[name](*texts) for name in self.recipe.metrics if name in others}

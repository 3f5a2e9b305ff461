from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from seqkit.data import END, Batch, CorpusSize, Example, Record, Tokenizer, TokenizerSettings, learn_tokenizer, text
from seqkit.metrics import BleuTokenizer, bleu, chrf, exact_match, rouge_l
from seqkit.recipe import Recipe
from seqkit.sections import EncoderDecoderSettings, SearchSettings
from seqkit.task import Loss, Prediction, Scores, Task
from seqkit_translation.model import Translator
from seqkit_translation.sample import sample_pairs


class TranslationRecipe(Recipe):
    inference_settings: ClassVar[tuple[str, ...]] = (*Recipe.inference_settings, "search", "metrics", "bleu_tokenizer")

    tokenizer: TokenizerSettings = TokenizerSettings()
    target_tokenizer: TokenizerSettings | None = None
    """Gives the target a vocabulary of its own. By default both sides share `tokenizer`."""
    model: EncoderDecoderSettings = EncoderDecoderSettings()
    search: SearchSettings = SearchSettings()
    metrics: Annotated[list[Literal["bleu", "chrf", "rouge_l", "exact_match"]], Field(min_length=1)] = ["bleu", "chrf"]
    """The scores to compute."""
    bleu_tokenizer: BleuTokenizer = "auto"
    """sacreBLEU's tokeniser. auto is zh for Chinese, char for other scripts without spaces, else 13a."""


class Translation(Task[TranslationRecipe]):
    """Text to text of any length, with an encoder, a decoder and attention."""

    recipe_class = TranslationRecipe
    fields = {"source": text, "target": text}
    inputs = ("source",)

    def sample(self, count: int) -> list[dict[str, Any]]:
        return [{"source": german, "target": english} for german, english in sample_pairs(count)]

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        def texts(*fields: str) -> Iterable[str]:
            return (record[field] for record in train for field in fields)

        if self.recipe.target_tokenizer is None:
            self.assets = {"tokenizer": learn_tokenizer(texts("source", "target"), self.recipe.tokenizer)}
        else:
            self.assets = {
                "tokenizer": learn_tokenizer(texts("source"), self.recipe.tokenizer),
                "target_tokenizer": learn_tokenizer(texts("target"), self.recipe.target_tokenizer),
            }
        return self.assets | {"length_ratio": self._length_ratio(list(islice(train, 20_000)))}

    def _length_ratio(self, records: Sequence[Record]) -> float:
        """Target tokens to allow for each source token: 2, or what 99% of these pairs need."""
        ratios = [np.size(example["target"]) / np.size(example["source"]) for example in self.encode(records)]
        return max(2.0, float(np.quantile(ratios, 0.99)))

    def tokenizer(self, field: str) -> Tokenizer:
        is_separate = field == "target" and self.recipe.target_tokenizer is not None
        tokenizer: Tokenizer = self.assets["target_tokenizer" if is_separate else "tokenizer"]
        return tokenizer

    def encode(self, records: Sequence[Record]) -> list[Example]:
        ids = {
            field: self.tokenizer(field).encode([record[field] for record in records]) for field in records[0].values
        }
        return [{field: [*rows[at], END] for field, rows in ids.items()} for at in range(len(records))]

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        return {
            "model.hidden_size": 256 if corpus.tokens < 1_000_000 else 512,
            "model.dropout": 0.2 if corpus.tokens < 5_000_000 else 0.1,
        }

    def build_model(self) -> Translator:
        target_size = len(self.tokenizer("target")) if self.recipe.target_tokenizer else None
        return Translator(self.recipe.model, len(self.tokenizer("source")), target_size)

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

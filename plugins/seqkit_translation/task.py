from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from seqkit import UserError
from seqkit.data import (
    END,
    Batch,
    CorpusSize,
    Example,
    Record,
    Tokenizer,
    learn_tokenizer,
    text,
)
from seqkit.graphs import Graph, ragged, writer_graphs
from seqkit.metrics import bleu, chrf, exact_match, rouge, rouge_l
from seqkit.nn import Encoded, Padded, TokenWriter
from seqkit.sections import (
    FrozenInput,
    attention_along,
    build_embedding,
    embedding_defaults,
    ensemble_members,
)
from seqkit.task import Loss, Prediction, Scores, Task
from seqkit.views import Explanation, Heatmap
from seqkit_translation.alignment import align_words
from seqkit_translation.model import Translator
from seqkit_translation.sample import sample_pairs
from seqkit_translation.settings import TranslationRecipe

_ONLY_FOR_PREDICT = "mode=score is for `seqkit predict`."


class Translation(Task[TranslationRecipe]):
    """Text to text of any length, with an encoder, a decoder and attention."""

    recipe_class = TranslationRecipe
    fields = {"source": text, "target": text}
    inputs: tuple[str, ...] = ("source",)
    usual_max_length = 256

    def __init__(self, recipe: TranslationRecipe) -> None:
        super().__init__(recipe)
        if recipe.mode == "score":
            if recipe.data.train or recipe.data.sample:
                raise UserError(_ONLY_FOR_PREDICT)
            self.inputs = ("source", "target")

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

    def objection(self, example: Mapping[str, Any]) -> str | None:
        limits, (shorter, longer) = self.recipe.filter, sorted(len(side) - 1 for side in example.values())
        if shorter < limits.min_length > 1:
            return f"a side has {shorter} tokens, below filter.min_length."
        if limits.max_ratio and longer > limits.max_ratio * shorter:
            return f"its sides have {shorter} and {longer} tokens, past filter.max_ratio."
        return None

    @property
    def augments(self) -> bool:
        return self.recipe.subword_sampling is not None

    def augment(self, example: Mapping[str, Any], rng: np.random.Generator) -> Example:
        def resample(field: str) -> list[int]:
            subwords: Any = self.tokenizer(field)
            return [*subwords.resample(example[field][:-1].tolist(), self.recipe.subword_sampling, rng.random()), END]

        return {
            field: rows if field == "source" and self.frozen else resample(field) for field, rows in example.items()
        }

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
        return lengths["target"] - lengths["source"] if self.recipe.tight_batches else None

    def count_tokens(self, batch: Batch) -> Tensor:
        return batch["target"].lengths.sum()

    def loss(self, model: Translator, batch: Batch) -> Loss:
        return Loss(model(batch["source"], batch["target"]), batch["target"].lengths.sum())

    def predict(self, model: Translator, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        source, search, tokenizer = batch["source"], self.recipe.search, self.tokenizer("target")
        members = [(each.writer, each.encode(source)) for each in (model, *ensemble_members(self, search.ensemble))]
        if self.recipe.mode == "score":
            return _scores(members, batch["target"])
        found = search.search_with(
            members, (source.lengths * self.assets["length_ratio"]).long() + 10, tokenizer, records
        )
        predictions = search.predictions(found, tokenizer)
        if self.recipe.alignments:
            written = [each[0].tokens if each else [] for each in found]
            for prediction, pairs in zip(predictions, self._align(*members[0], records, written), strict=True):
                prediction.details["alignments"] = pairs
        return predictions

    def _align(
        self, writer: TokenWriter, encoded: Encoded, records: Sequence[Record], written: list[list[int]]
    ) -> Iterator[list[list[int]]]:
        tensor, tokenizers = encoded.outputs.lengths.new_tensor, (self.tokenizer("source"), self.tokenizer("target"))
        rows = pad_sequence([tensor([*tokens, END]) for tokens in written], batch_first=True)
        _, weights = writer.read(encoded, Padded(rows, tensor(list(map(len, written)))))
        for own, record, tokens in zip(weights.float().cpu(), records, written, strict=True):
            yield align_words(own, record["source"], tokens, tokenizers)

    def explain(self, model: Translator, batch: Batch, record: Record, prediction: Prediction) -> Explanation:
        source, text = batch["source"], record["target"] if "target" in self.inputs else prediction.text
        if self.frozen:
            read = self.frozen.step_names(record, "source", self.assets)
        else:
            read = [*self.tokenizer("source").spell_out(source.values[0, :-1].tolist()), "</s>"]
        written, weights = attention_along(text, self.tokenizer("target"), model.writer, model.encode(source))
        view = Heatmap(weights, written, read, "target", "source")
        return Explanation(read, {"attention": view} if weights.numel() else {})

    def export_graphs(self, model: Translator, rows: int, steps: int) -> dict[str, Graph]:
        if self.frozen:
            source = self.frozen.random_steps(self.assets, rows, steps)
        else:
            source = ragged(torch.randint(len(self.tokenizer("source")), (rows, steps)))
        return writer_graphs(model.writer, model.encode, "source", source)

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        return dict.fromkeys(self.recipe.metrics, "max")

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        if self.recipe.mode == "score":
            raise UserError(_ONLY_FOR_PREDICT)
        texts = [prediction.line for prediction in predictions], [record["target"] for record in records]
        scores = bleu(*texts, self.recipe.bleu_tokenizer) if "bleu" in self.recipe.metrics else {}
        others: dict[str, Callable[..., float]] = {"chrf": chrf, "rouge_l": rouge_l, "exact_match": exact_match}
        others |= {"rouge_1": partial(rouge, kind="1"), "rouge_2": partial(rouge, kind="2")}
        return scores | {name: others[name](*texts) for name in self.recipe.metrics if name in others}


def _scores(members: Sequence[tuple[TokenWriter, Encoded]], target: Padded) -> list[Prediction]:
    """Of given pairs, with the end token."""
    each = [writer.read(encoded, target)[0].gather(2, target.values[..., None])[..., 0] for writer, encoded in members]
    totals = (torch.stack(each).logsumexp(0) - np.log(len(each))).where(target.mask, 0).sum(1).tolist()
    return [
        Prediction(f"{total / count:.4f}", {"log_probability": total, "tokens": count})
        for total, count in zip(totals, target.lengths.tolist(), strict=True)
    ]

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqkit.console import say
from seqkit.data import (
    END,
    Batch,
    CorpusSize,
    DataFile,
    Example,
    Fields,
    Media,
    Placed,
    Record,
    Window,
    image_file,
    learn_tokenizer,
    open_image,
    read_pixels,
    text,
)
from seqkit.graphs import Graph, writer_graphs
from seqkit.metrics import bleu
from seqkit.nn import Padded
from seqkit.parallel import in_threads
from seqkit.sections import (
    attention_along,
    build_embedding,
    embedding_defaults,
    ensemble_members,
    extraction,
    load_backbone,
)
from seqkit.task import Loss, Prediction, Scores, Task
from seqkit.views import Explanation, Overlay
from seqkit_captioning.cider import cider
from seqkit_captioning.coco import read_coco
from seqkit_captioning.model import Captioner
from seqkit_captioning.sample import sample_pictures
from seqkit_captioning.settings import CaptioningRecipe
from seqkit_captioning.splits import arrange_by_picture
from seqkit_captioning.words import attention_by_word


def captions(value: Any) -> list[str]:
    """One text, or a list of them."""
    return [caption for caption in map(text, value if isinstance(value, list) else [value]) if caption]


class Captioning(Task[CaptioningRecipe]):
    """Pictures to text, with a decoder that attends over a grid of features."""

    recipe_class = CaptioningRecipe
    fields: Fields = {"image": image_file, "caption": captions}
    inputs = ("image",)
    sample_held_out = 100
    steps_per_token = 2

    def sample(self, count: int) -> list[dict[str, Any]]:
        return [{"image": image, "caption": texts} for image, texts in sample_pictures(count)]

    def read_file(self, file: DataFile) -> Iterable[Placed] | None:
        return read_coco(file) if file.ending == ".json" else None

    def arrange(self, rows: Mapping[str, Iterable[Record]]) -> Mapping[str, Sequence[Record]]:
        return arrange_by_picture(rows, self.recipe.validation)

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        texts = [record["caption"][0] for record in train]
        tokenizer = learn_tokenizer(texts, self.recipe.tokenizer)
        lengths = [len(row) for row in tokenizer.encode(texts[:: 1 + len(texts) // 20_000])]
        assets = {"tokenizer": tokenizer, "usual_limit": int(1.5 * np.quantile(lengths, 0.99)) + 5}
        if self.recipe.features is None:
            if self.recipe.data.train is not None:
                say(
                    "a small CNN learns the images; for photographs, features.model=facebook/dinov2-small is far better"
                )
            return assets
        backbone = load_backbone(self.recipe.features.model, is_images=True)
        return assets | {"backbone": backbone, "feature_size": backbone.image_feature_size()}

    def encode(self, records: Sequence[Record]) -> list[Example]:
        """The loss is that of a record's first caption."""
        files = [Media.of(record, "image") for record in records]
        distinct = list(dict.fromkeys(files))
        images = {file: Window(each, 0, len(each)) for file, each in zip(distinct, self._read(distinct), strict=True)}
        if "caption" not in records[0].values:
            return [{"image": images[file]} for file in files]
        rows = self.assets["tokenizer"].encode([record["caption"][0] for record in records])
        return [{"image": images[file], "caption": [*row, END]} for file, row in zip(files, rows, strict=True)]

    def _read(self, files: list[Media]) -> Iterable[NDArray[Any]]:
        if self.recipe.features is None:
            return in_threads(lambda file: read_pixels(file, self.recipe.image_size), files)
        return list(self.assets["backbone"].image_features(files, extraction(self.recipe), self.recipe.features.grid))

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        rows = int(np.clip(corpus.examples**0.5 / 2, 16, 512))
        return {
            "data.batch_tokens": rows * -(-corpus.tokens // corpus.examples),
            "trainer.max_epochs": int(np.clip(round(8 * (10_000 / corpus.examples) ** 0.2), 5, 30)),
            "model.hidden_size": 256 if corpus.examples < 50_000 else 512,
            "optimizer.lr": 0.003,
            "optimizer.weight_decay": 0.1,
            "optimizer.average": 0.998,
            **embedding_defaults(self.recipe.tokenizer),
        }

    def build_model(self) -> Captioner:
        embedding = build_embedding(self.assets["tokenizer"], self.recipe.tokenizer, self.recipe.model.embedding_size)
        return Captioner(self.recipe, self.assets.get("feature_size"), embedding)

    def batch_order(self, lengths: Mapping[str, Any]) -> Any:
        return lengths["caption"]

    def count_tokens(self, batch: Batch) -> Tensor:
        return batch["caption"].lengths.sum()

    def loss(self, model: Captioner, batch: Batch) -> Loss:
        return Loss(model(batch["image"], batch["caption"]), batch["caption"].lengths.sum())

    def predict(self, model: Captioner, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        search, tokenizer = self.recipe.search, self.assets["tokenizer"]
        members = [
            (each.writer, each.encode(batch["image"])) for each in (model, *ensemble_members(self, search.ensemble))
        ]
        limits = torch.full_like(batch["image"].lengths, self.assets["usual_limit"])
        written = search.predictions(search.search_with(members, limits, tokenizer, records), tokenizer)
        for prediction, record in zip(written, records, strict=True):
            prediction.details["file"] = record["image"]
        return written

    def explain(self, model: Captioner, batch: Batch, record: Record, prediction: Prediction) -> Explanation:
        encoded = model.encode(batch["image"])
        pieces, weights = attention_along(prediction.text, self.assets["tokenizer"], model.writer, encoded)
        if not weights.numel():
            return Explanation(pieces)
        words, weights = attention_by_word(pieces[:-1], weights[:-1])
        (picture := open_image(Media.of(record, "image"))).thumbnail((400, 400))
        return Explanation(pieces, {"attention": Overlay(picture, words, weights.unflatten(1, (model.side, -1)))})

    def export_graphs(self, model: Captioner, rows: int, steps: int) -> dict[str, Graph]:
        shape = (self.assets["feature_size"],) if self.recipe.features else (self.recipe.image_size, 3)
        image = Padded(torch.rand(rows, model.steps, *shape), torch.full((rows,), model.steps))
        return writer_graphs(model.writer, model.encode, "image", image)

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        return {"bleu": "max", "cider": "max"}

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        texts = [prediction.line for prediction in predictions], [record["caption"] for record in records]
        return bleu(*texts, self.recipe.bleu_tokenizer) | {"cider": cider(*texts)}

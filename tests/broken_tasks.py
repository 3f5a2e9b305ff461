"""A small, sound task, and one fault of each kind that the contract suite must find."""

import os
import random

import torch
from torch import nn

from seqkit.data import text
from seqkit.recipe import Recipe
from seqkit.task import Loss, Prediction, Task


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights, self.offset = nn.Embedding(128, 1), nn.Parameter(torch.zeros(()))

    def forward(self, letters):
        return (self.weights(letters.values)[..., 0] * letters.mask).sum(1) + self.offset


class Sound(Task):
    """Counts the letter a."""

    recipe_class, fields, inputs = Recipe, {"text": text, "count": text}, ("text",)

    def sample(self, count):
        words = ("".join(rng.choices("abc", k=rng.randint(1, 12))) for rng in map(random.Random, range(count)))
        return [{"text": word, "count": word.count("a")} for word in words]

    def learn(self, train):
        return {}

    def encode(self, records):
        return [
            {"text": list(map(ord, each["text"])), "count": [float(each.values.get("count", 0))]} for each in records
        ]

    def build_model(self):
        return Counter()

    def errors(self, model, batch):
        return (model(batch["text"]) - batch["count"].values[:, 0]).abs()

    def loss(self, model, batch):
        is_real = batch["text"].lengths > 0
        return Loss(self.errors(model, batch).where(is_real, 0).sum(), is_real.sum())

    def predict(self, model, batch, records):
        return [Prediction(f"{value:.2f}") for value in model(batch["text"]).tolist()]

    def metrics(self):
        return {"loss": "min"}


class LearnsNothing(Sound):
    def errors(self, model, batch):
        return super().errors(model, batch).detach() + 0 * model.offset


class SpareLayer(Sound):
    def build_model(self):
        model = Counter()
        model.spare = nn.Linear(1, 1)
        return model


class ReadsPadding(Sound):
    def errors(self, model, batch):
        return (model.weights(batch["text"].values).sum((1, 2)) + model.offset - batch["count"].values[:, 0]).abs()


class CountsFiller(Sound):
    def loss(self, model, batch):
        return Loss(self.errors(model, batch).sum(), torch.ones_like(batch["text"].lengths).sum())


class PredictsFromNeighbours(Sound):
    def predict(self, model, batch, records):
        return [Prediction(f"{model(batch['text']).mean():.2f}")] * len(records)


class Averages(Sound):
    def loss(self, model, batch):
        total, count = super().loss(model, batch)
        return Loss(total / count.clamp(min=1), torch.ones_like(count))


class KeepsAnAttribute(Sound):
    def learn(self, train):
        self.scale = 1.0
        return {}

    def errors(self, model, batch):
        return self.scale * super().errors(model, batch)


class DrawsAPlainTensor(Sound):
    def build_model(self):
        model = Counter()
        model.noise = torch.randn(())
        return model

    def errors(self, model, batch):
        return super().errors(model, batch) + model.noise


class CountsItsSteps(Sound):
    steps = 0

    def errors(self, model, batch):
        self.steps += 1
        return super().errors(model, batch) * (1 + self.steps % 5)


class NeedsItsProcess(Sound):
    def learn(self, train):
        return {"process": os.getpid()}

    def build_model(self):
        assert self.assets["process"] == os.getpid()
        return Counter()


class ReadsOnTheHost(Sound):
    def errors(self, model, batch):
        return super().errors(model, batch) / batch["text"].lengths.max().item()


class SelectsRows(Sound):
    def loss(self, model, batch):
        is_real = batch["text"].lengths > 0
        return Loss(self.errors(model, batch)[is_real].sum(), is_real.sum())


class ForgetsTheDevice(Sound):
    def errors(self, model, batch):
        return super().errors(model, batch) * torch.ones(len(batch["text"].lengths))


class CopiesFromTheHost(Sound):
    def errors(self, model, batch):
        return super().errors(model, batch) * torch.tensor([1.0], device=model.offset.device)

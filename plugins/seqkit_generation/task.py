import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from seqkit import UserError
from seqkit.data import (
    END,
    Batch,
    CorpusSize,
    DataFile,
    Example,
    Fields,
    Placed,
    Record,
    Tokenizer,
    TokenizerSettings,
    is_table,
    learn_tokenizer,
    text,
    verbatim,
)
from seqkit.errors import did_you_mean
from seqkit.graphs import Graph
from seqkit.nn import Padded, StackState
from seqkit.sections import build_embedding, embedding_defaults, has_weight_drop
from seqkit.task import Carried, Fusable, Loss, Prediction, Scores, Task
from seqkit.views import Explanation
from seqkit_generation import music
from seqkit_generation.model import LanguageModel
from seqkit_generation.sample import sample_stories
from seqkit_generation.settings import GenerationRecipe
from seqkit_generation.writing import continue_prompts

_FOR_LITTLE_TEXT = {  # which a model soon knows by heart
    "model.dropout": 0.5,
    "model.embedding_dropout": 0.15,
    "optimizer.average": 0.99,
    "validation.patience": 4,
}


class Generation(Task[GenerationRecipe]):
    """Language models: continue a prompt, write from a label, score lines, compose music.

    The end token closes each line, and is also what a line's first token follows.
    """

    recipe_class = GenerationRecipe
    fields: Fields = {"text": verbatim, "label": text}
    inputs: tuple[str, ...] = ("text", "label")
    optional_fields = ("label",)

    def __init__(self, recipe: GenerationRecipe) -> None:
        super().__init__(recipe)
        self.is_music, self.has_labels = recipe.content == "music", "label" in self.fields
        if self.is_music:
            self.fields = {**self.fields, "text": music.notes}
        if recipe.mode == "generate":
            self.inputs, self.predicts_blanks = ("label",) if self.has_labels else ("text",), not self.has_labels
        train = recipe.data.train
        is_text_file = isinstance(train, str) and not is_table(train) and not self.is_music
        if is_text_file if recipe.running_text is None else recipe.running_text:
            self.stream_window = recipe.bptt
        elif not recipe.stop_at_line_end:
            raise UserError("stop_at_line_end can be false only for a model of running text.")
        if recipe.prompt and not self.has_labels:
            raise UserError("prompt is for models with labels. This model takes each line of input as a prompt.")

    @property
    def tokenizer(self) -> Tokenizer:
        tokenizer: Tokenizer = self.assets["tokenizer"]
        return tokenizer

    def sample(self, count: int) -> list[dict[str, Any]]:
        return [{"text": story} for story in sample_stories(count)]

    def read_file(self, file: DataFile) -> Iterable[Placed] | None:
        return music.read_pieces(file) if self.is_music and file.ending == ".json" else None

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        if self.is_music:
            tokenizer = learn_tokenizer(music.TOKENS, TokenizerSettings(type="words", split="spaces"))
        else:
            tokenizer = learn_tokenizer((record["text"] for record in train), self.recipe.tokenizer)
        return {"tokenizer": tokenizer, "labels": sorted({each["label"] for each in train}) if self.has_labels else []}

    def encode(self, records: Sequence[Record]) -> list[Example]:
        rows = self.tokenizer.encode([self._text(record) for record in records])
        examples = [{"tokens": [*ids, END]} for ids in rows]
        for record, example in zip(records, examples, strict=True) if self.has_labels else ():
            label, known = record["label"], self.assets["labels"]
            if label not in known:
                raise UserError(
                    f"{record.where}: the label {label!r} is not in the training data. {did_you_mean(label, known)}"
                )
            example["label"] = [known.index(label)]
        return list(examples)

    def _text(self, record: Record) -> str:
        return str(record.values.get("text", self.recipe.prompt))

    def defaults(self, corpus: CorpusSize) -> Mapping[str, Any]:
        return {
            "running_text": self.stream_window is not None,
            "model.hidden_size": 256 if corpus.tokens < 200_000 else 512,
            "optimizer.weight_decay": 0.1,
            **(_FOR_LITTLE_TEXT if corpus.tokens < 100_000 and not self.is_music else {}),
            **({} if has_weight_drop(self.recipe.model.cell) else {"model.weight_drop": 0.0}),
            **embedding_defaults(self.recipe.tokenizer),
        }

    def build_model(self) -> LanguageModel:
        settings = self.recipe.model
        embedding = build_embedding(
            self.tokenizer, self.recipe.tokenizer, settings.embedding_size, settings.embedding_dropout
        )
        return LanguageModel(settings, embedding, len(self.assets["labels"]))

    def loss(self, model: LanguageModel, batch: Batch) -> Loss:
        tokens = batch["tokens"]
        total, _ = model(_previous(tokens), tokens, model.zero_state(len(tokens.lengths)), _labels(batch))
        return Loss(total, tokens.lengths.sum())

    def initial_state(self, model: LanguageModel, rows: int) -> Carried:
        """Each row's latest token, then the cells' states."""
        cells = [part for cell in model.zero_state(rows) for part in cell]
        return torch.full((rows, 1), END, device=cells[0].device), *cells

    def stream_loss(self, model: LanguageModel, batch: Batch, state: Carried) -> tuple[Loss, Carried]:
        tokens, (latest, *parts) = batch["tokens"], state
        remaining = iter(parts)
        cells = tuple(tuple(islice(remaining, len(parts) // model.settings.layers)) for _ in model.stack.layers)
        total, cells = model(torch.cat([latest, tokens.values[:, :-1]], 1), tokens, cells, None)
        carried = tokens.values[:, -1:].clone(), *(part.float() for cell in cells for part in cell)
        return Loss(total, tokens.lengths.sum()), carried

    def predict(self, model: LanguageModel, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        tokens, labels = batch["tokens"], _labels(batch)
        if self.recipe.mode == "score":
            totals = model.log_probabilities(_previous(tokens), tokens, labels).tolist()
            return [
                Prediction(f"{total:.4f}", {"log_probability": total, "tokens": n, "perplexity": _exp(-total / n)})
                for total, n in zip(totals, tokens.lengths.tolist(), strict=True)
            ]
        prompts = Padded(_previous(tokens), tokens.lengths)
        texts = [self._text(record) for record in records]
        predictions = continue_prompts(self.recipe, model, self.tokenizer, prompts, labels, texts, records, self.echo)
        if path := self.recipe.midi:
            for record, prediction in zip(records, predictions, strict=True):
                music.write_midi(
                    prediction.text, path.with_stem(f"{path.stem}-{record.number}") if record.number > 1 else path
                )
        return predictions

    def explain(self, model: LanguageModel, batch: Batch, record: Record, prediction: Prediction) -> Explanation:
        """Along the given text, or else along what the model wrote."""
        (tokens,) = self.tokenizer.encode([record.values.get("text") or prediction.text])
        model.read(torch.tensor([[END, *tokens]]), _labels(batch))
        return Explanation(["</s>", *self.tokenizer.spell_out(tokens)])

    def export_graphs(self, model: LanguageModel, rows: int, steps: int) -> dict[str, Graph]:
        def read(tokens: Tensor, label: Tensor | None) -> dict[str, Any]:
            return dict(zip(("log_probs", "state"), model.read(tokens, label), strict=True))

        def step(tokens: Tensor, state: StackState, label: Tensor | None) -> dict[str, Any]:
            return dict(zip(("log_probs", "next_state"), model.step(tokens, state, label), strict=True))

        tokens = torch.randint(len(self.tokenizer), (rows, steps))
        label = torch.randint(len(self.assets["labels"]), (rows,)) if self.has_labels else None
        return {
            "read": Graph(read, {"tokens": tokens, "label": label}),
            "step": Graph(step, {"tokens": tokens[:, 0], "state": model.read(tokens, label)[1], "label": label}),
        }

    def language_model(self, model: LanguageModel) -> Fusable | None:
        if self.has_labels or self.is_music:
            return None
        return Fusable(model.step, model.zero_state(1), END, self.tokenizer, model.output.bias.device)

    def to_show(self, records: list[Record]) -> list[Record]:
        """Prompts from the start of each text."""
        if self.has_labels or self.recipe.mode == "score":
            return [replace(each, values={field: each[field] for field in self.inputs}) for each in records]
        cut = (each["text"][: min(80, len(each["text"]) // 4)] for each in records)
        prompts = (start.rpartition(" ")[0] or start for start in cut)
        return [replace(each, values={"text": prompt}) for each, prompt in zip(records, prompts, strict=True)]

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        return {"perplexity": "min", "nll_per_step" if self.is_music else "bits_per_character": "min"}

    def score_loss(self, total: float, count: float, records: Sequence[Record]) -> Scores:
        scores: Scores = {"perplexity": _exp(total / count)}
        if self.is_music:
            return scores | {"nll_per_step": total / sum(each["text"].count(music.STEP_END) for each in records)}
        characters = sum(len(each["text"]) + 1 for each in records)  # with the line ends
        return scores | {"bits_per_character": total / characters / math.log(2)}


def _previous(tokens: Padded) -> Tensor:
    return F.pad(tokens.values[:, :-1], (1, 0), value=END)


def _labels(batch: Batch) -> Tensor | None:
    return batch["label"].values[:, 0] if "label" in batch else None


def _exp(nats: float) -> float:
    return math.exp(min(nats, 700))  # a diverged model must not overflow a float

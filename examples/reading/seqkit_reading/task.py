import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import PositiveInt

from seqkit.data import Batch, DataFile, Example, Placed, Record, TokenizerSettings, learn_tokenizer, text
from seqkit.metrics import exact_match
from seqkit.recipe import Recipe
from seqkit.sections import EncoderSettings
from seqkit.task import Loss, Prediction, Scores, Task
from seqkit_reading.model import HIDDEN, Reader
from seqkit_reading.stories import read_babi, sample_stories

WORD = re.compile(r"\w+|\S")


def split(string: str) -> list[str]:
    return [word.lower() for word in WORD.findall(string)]


class ReadingRecipe(Recipe):
    inference_settings = (*Recipe.inference_settings, "longest_answer")

    model: EncoderSettings = EncoderSettings(embedding_size=32, hidden_size=64, dropout=0.1)
    longest_answer: PositiveInt = 10
    """The most words in an answer."""


class ReadingTask(Task[ReadingRecipe]):
    """Answers a question with a span of its passage."""

    contract = 1
    recipe_class = ReadingRecipe
    fields = {"passage": text, "question": text, "answer": text}
    inputs = ("passage", "question")

    def learn(self, train: Iterable[Record]) -> dict[str, Any]:
        texts = (" ".join(split(record[field])) for record in train for field in self.inputs)
        return {"words": learn_tokenizer(texts, TokenizerSettings(type="words", split="spaces"))}

    def encode(self, records: Sequence[Record]) -> list[Example]:
        examples = []
        for record in records:
            passage, question = split(record["passage"]) or ["?"], split(record["question"]) or ["?"]
            ids, question_ids = self.assets["words"].encode([" ".join(passage), " ".join(question)])
            example = {"passage": [(at, word in question) for at, word in zip(ids, passage, strict=True)]}
            if answer := split(record.values.get("answer", "")):
                # For each word: whether the answer starts there, and whether it ends there.
                starts = [passage[at : at + len(answer)] == answer for at in range(len(passage))]
                example["answer"] = list(zip(starts, [False] * (len(answer) - 1) + starts, strict=False))
            examples.append({**example, "question": question_ids})
        return list(examples)

    def objection(self, example: Mapping[str, Any]) -> str | None:
        return None if any(start for start, _ in example["answer"]) else "the answer is not in the passage."

    def build_model(self) -> Reader:
        return Reader(self.recipe.model, len(self.assets["words"]))

    def loss(self, model: Reader, batch: Batch) -> Loss:
        is_right = batch["answer"].values > 0  # [batch, time, 2]; any place of the answer will do
        likelihood = model(batch["passage"], batch["question"]).where(is_right, HIDDEN).logsumexp(1).sum(1)
        counts = is_right.flatten(1).any(1)
        return Loss(-likelihood.where(counts, 0).sum(), counts.sum())

    def predict(self, model: Reader, batch: Batch, records: Sequence[Record]) -> list[Prediction]:
        firsts, lasts = model(batch["passage"], batch["question"]).unbind(-1)
        spans = (firsts[:, :, None] + lasts[:, None]).exp().triu().tril(self.recipe.longest_answer - 1)
        predictions = []
        for record, best in zip(records, spans.flatten(1).argmax(1).tolist(), strict=True):
            words, (first, last) = list(WORD.finditer(record["passage"] or " ?")), divmod(best, spans.shape[1])
            start, end = words[first].start(), words[last].end()
            predictions.append(Prediction(record["passage"][start:end], {"start": start, "end": end}))
        return predictions

    def metrics(self) -> dict[str, Literal["max", "min"]]:
        return {"exact_match": "max"}

    def score(self, predictions: Sequence[Prediction], records: Sequence[Record]) -> Scores:
        answers = [each.text.lower() for each in predictions], [each["answer"].lower() for each in records]
        return {"exact_match": exact_match(*answers)}

    def read_file(self, file: DataFile) -> Iterable[Placed] | None:
        return read_babi(file) if file.ending == ".txt" else None

    def sample(self, count: int) -> list[dict[str, Any]]:
        return sample_stories(count)

"""The `search` section: from settings and a step function to predicted text."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from seqkit import search
from seqkit.data import END, START, Record, Tokenizer
from seqkit.settings import Only, Settings, refusal
from seqkit.task import Prediction


class SearchSettings(Settings):
    method: Literal["beam", "greedy", "sample"] = "beam"
    """How the output is chosen."""
    beam_size: Annotated[int, Field(ge=1, le=1000), Only("method", "beam")] = 5
    """The hypotheses kept at each step."""
    n_best: Annotated[PositiveInt, Only("method", "beam")] = 1
    """The hypotheses that --json shows, with their scores."""
    length_penalty: Annotated[NonNegativeFloat, Field(le=5)] = 1.0
    """A score is the log-probability divided by length ** length_penalty."""
    min_length: NonNegativeInt = 1
    """The fewest tokens."""
    max_length: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The most tokens, counting the end token. By default it follows each input's length."""
    temperature: Annotated[PositiveFloat, Only("method", "sample")] = 1.0
    """Below 1 samples are safer, above 1 wilder."""
    top_k: Annotated[PositiveInt | None, Only("method", "sample")] = None
    """Draw from only so many of the most probable tokens."""
    top_p: Annotated[float, Field(gt=0, le=1), Only("method", "sample")] = 1.0
    """Draw from only the fewest tokens that have this much probability together."""
    seed: Annotated[int, Only("method", "sample")] = 1
    """With an input's place in its file, it decides the sample."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.n_best > self.beam_size:
            raise refusal("n_best", f"({self.n_best}) cannot be more than search.beam_size ({self.beam_size})")
        if self.max_length and self.min_length > self.max_length:
            raise refusal(
                "min_length", f"({self.min_length}) cannot be more than search.max_length ({self.max_length})"
            )
        return self

    def write(
        self,
        step: search.Step,
        state: Any,
        memory: Any,
        usual_limits: Tensor,
        tokenizer: Tokenizer,
        records: Sequence[Record],
    ) -> list[Prediction]:
        """Search for each record's text. usual_limits [batch] apply unless `max_length` is set."""
        found = self.find(self.decoding(step, state, memory, usual_limits, tokenizer), records)
        texts = (tokenizer.decode([hypothesis.tokens for hypothesis in hypotheses]) for hypotheses in found)
        return [
            self.prediction(hypotheses, [text.strip() for text in each])
            for hypotheses, each in zip(found, texts, strict=True)
        ]

    def decoding(
        self, step: search.Step, state: Any, memory: Any, usual_limits: Tensor, tokenizer: Tokenizer
    ) -> search.Decoding:
        limits = torch.full_like(usual_limits, self.max_length) if self.max_length else usual_limits + self.min_length
        constraints = (
            search.BannedTokens(limits.new_tensor(tokenizer.unwritable())),
            search.MinimumLength(self.min_length, END),
        )
        return search.Decoding(step, state, memory, torch.full_like(limits, START), END, limits, constraints)

    def find(self, decoding: search.Decoding, records: Sequence[Record]) -> list[list[search.Hypothesis]]:
        match self.method:
            case "beam":
                return search.beam_search(decoding, self.beam_size, self.n_best, self.length_penalty)
            case "greedy":
                found = search.greedy_search(decoding, self.length_penalty)
            case "sample":
                seeds = [f"{self.seed} {record.number}" for record in records]
                found = search.sample(decoding, seeds, self.temperature, self.top_k, self.top_p, self.length_penalty)
        return [[hypothesis] for hypothesis in found]

    def prediction(self, hypotheses: list[search.Hypothesis], texts: list[str]) -> Prediction:
        if not hypotheses:
            return Prediction(warning="the model gave no token a finite probability")
        best = hypotheses[0]
        prediction = Prediction(texts[0], {"score": best.score, "finished": best.finished})
        if self.n_best > 1:
            prediction.alternatives = [
                {"text": text, "score": hypothesis.score, "finished": hypothesis.finished}
                for text, hypothesis in zip(texts, hypotheses, strict=True)
            ]
        if not best.finished:
            prediction.warning = f"the output was cut at {len(best.tokens)} tokens; search.max_length sets the limit"
        return prediction

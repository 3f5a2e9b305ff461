"""The `search` section: from settings and a step function to predicted text."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import regex
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor

from seqkit import search
from seqkit.data import END, START, UNKNOWN, Record, Tokenizer
from seqkit.errors import UserError
from seqkit.nn import Encoded, TokenWriter
from seqkit.nn.loop import once
from seqkit.sections.companions import load_language_model
from seqkit.settings import Only, Settings, refusal
from seqkit.task import Prediction

_SPACED_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"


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
    prefix: str = ""
    """Text that each output must start with."""
    no_repeat_ngram: PositiveInt | None = None
    """No run of this many tokens is written twice."""
    repetition_penalty: Annotated[float, Field(ge=1)] = 1.0
    """Multiplies the log-probability of each token that has been written."""
    banned: list[str] = []
    """Words or phrases that are never written in the tokeniser's own spelling of them. Letter case counts."""
    temperature: Annotated[float, Field(ge=1e-6), Only("method", "sample")] = 1.0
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
        return self.predictions(
            self.find(self.decoding(step, state, memory, usual_limits, tokenizer), records), tokenizer
        )

    def decoding(
        self, step: search.Step, state: Any, memory: Any, usual_limits: Tensor, tokenizer: Tokenizer
    ) -> search.Decoding:
        prefix, tensor = _spell(tokenizer, "prefix", self.prefix) if self.prefix else [], usual_limits.new_tensor
        banned = (tokens for text in self.banned for tokens in _spellings(tokenizer, text.strip()))
        limits = usual_limits + self.min_length + len(prefix)
        constraints: list[search.Constraint] = [
            search.BannedTokens(tensor(tokenizer.unwritable())),
            search.MinimumLength(self.min_length, END),
            *(search.BannedAfter(tensor(start), tensor([last])) for *start, last in banned),
            *([search.NoRepeatedNgrams(self.no_repeat_ngram)] if self.no_repeat_ngram else []),
            *([search.RepetitionPenalty(self.repetition_penalty)] if self.repetition_penalty > 1 else []),
            *([search.ForcedPrefix(prefix)] if prefix else []),
        ]
        if self.max_length:
            limits = torch.full_like(limits, self.max_length)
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
        return [[hypothesis] if hypothesis.score > -torch.inf else [] for hypothesis in found]

    def predictions(self, found: list[list[search.Hypothesis]], tokenizer: Tokenizer) -> list[Prediction]:
        texts = (tokenizer.decode([hypothesis.tokens for hypothesis in hypotheses]) for hypotheses in found)
        return [
            self.prediction(hypotheses, [text.strip() for text in each])
            for hypotheses, each in zip(found, texts, strict=True)
        ]

    def prediction(
        self, hypotheses: list[search.Hypothesis], texts: list[str], warns_of_cut: bool = True
    ) -> Prediction:
        if not hypotheses:
            return Prediction(warning="the model and the search's rules left no token to write")
        best = hypotheses[0]
        prediction = Prediction(texts[0], {"score": best.score, "finished": best.finished})
        if self.n_best > 1:
            prediction.alternatives = [
                {"text": text, "score": hypothesis.score, "finished": hypothesis.finished}
                for text, hypothesis in zip(texts, hypotheses, strict=True)
            ]
        found = (word for word in self.banned if _holds(texts[0], word.strip()))
        warnings = [f"the output has the banned {word!r}, from a prompt or spelt in other tokens" for word in found]
        if not best.finished and warns_of_cut:
            warnings.append(f"the output was cut at {len(best.tokens)} tokens; search.max_length sets the limit")
        prediction.warning = "; ".join(warnings) or None
        return prediction


def _spell(tokenizer: Tokenizer, setting: str, text: str) -> list[int]:
    (tokens,) = tokenizer.encode([text.strip()])
    if not tokens or UNKNOWN in tokens:
        raise UserError(f"search.{setting}: the model's vocabulary cannot spell {text!r}.")
    return tokens


def _spellings(tokenizer: Tokenizer, banned: str) -> list[list[int]]:
    """After a space; and without one, for punctuation and for scripts that have no spaces."""
    spellings = [_spell(tokenizer, "banned", banned)]
    if not regex.match(_SPACED_LETTER, banned, regex.V1):
        line_end, joined, spaced = tokenizer.encode(["\n", f"\n{banned}", f"{banned} "])
        spellings += [joined[len(line_end) :], spaced[: len(spellings[0])]]
    return [tokens for tokens in spellings if tokens and UNKNOWN not in tokens]


def _holds(text: str, phrase: str) -> bool:
    """Whole, and not as part of a longer word."""
    edge = f"(?!(?<={_SPACED_LETTER}){_SPACED_LETTER})"
    return bool(regex.search(edge + regex.escape(phrase) + edge, text, regex.V1))


class DecoderSearchSettings(SearchSettings):
    """For a `TokenWriter`, whose attention and whose like the search can use too."""

    coverage_penalty: NonNegativeFloat = 0.0
    """On ending, this times the log of each source position's summed attention, up to 1, joins the score."""
    ensemble: list[Path] = []
    """Further models, trained on the same data, whose probabilities are averaged with this one's."""
    lm: Path | None = None
    """A model of the generation task, with the target's tokeniser, whose log-probabilities are added."""
    lm_weight: Annotated[NonNegativeFloat, Only("lm")] = 0.2
    """Their weight."""

    def search_with(
        self,
        members: Sequence[tuple[TokenWriter, Encoded]],
        usual_limits: Tensor,
        tokenizer: Tokenizer,
        records: Sequence[Record],
    ) -> list[list[search.Hypothesis]]:
        """`members` are the model's writer and encoded source, then those of `ensemble`."""
        first, *others = (self._member(*member, usual_limits, tokenizer) for member in members)
        decoding = search.ensemble([first, *others]) if others else first
        if lm := load_language_model(self.lm):
            if not once(("same tokens", self.lm), lambda: tokenizer.is_like(lm.tokenizer)):
                raise UserError(f"search.lm: {self.lm} needs this model's tokeniser. Give it as its tokenizer.model.")
            state = search.select_rows(lm.state, torch.zeros_like(decoding.start))
            decoding = search.fused(decoding, lm.step, state, lm.start, self.lm_weight)
        return self.find(decoding, records)

    def _member(self, writer: TokenWriter, encoded: Encoded, limits: Tensor, tokenizer: Tokenizer) -> search.Decoding:
        state, memory = writer.decoder.start(encoded)
        decoding = self.decoding(writer.step, state, memory, limits, tokenizer)
        if not self.coverage_penalty:
            return decoding
        if memory is None:
            raise UserError("search.coverage_penalty needs a model with attention.")

        def cost(state: Any, memory: Any) -> Tensor:
            """Wu et al. (2016), equation 14."""
            coverage: Tensor = state.coverage.unflatten(0, (len(memory.mask), -1)).clamp(1e-4, 1)
            return -self.coverage_penalty * coverage.log().where(memory.mask, 0).sum(-1).flatten()

        return search.with_ending_cost(replace(decoding, state=state.tracking(memory)), cost)

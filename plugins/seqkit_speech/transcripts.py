"""From a clip's log-probabilities to its words and their times."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from seqkit.data import END, UNKNOWN, Tokenizer
from seqkit.search import PrefixScorer, ctc_align, ctc_beam_search, ctc_greedy_search
from seqkit.task import Fusable
from seqkit_speech.fusion import WORD, KnownWords, WordScorer
from seqkit_speech.model import BLANK
from seqkit_speech.settings import SpeechRecipe


@dataclass(frozen=True)
class Transcript:
    text: str
    score: float
    words: list[dict[str, Any]]


@dataclass(frozen=True)
class Transcriber:
    recipe: SpeechRecipe
    tokenizer: Tokenizer
    words: list[str]
    lm: Fusable | None

    def _scorers(self) -> list[PrefixScorer]:
        search, scorers = self.recipe.search, list[PrefixScorer]()
        if search.unknown_word_penalty:
            scorers.append(KnownWords(self.words, self.tokenizer, search.unknown_word_penalty))
        if self.lm:
            scorers.append(WordScorer(self.lm, self.tokenizer, search, self.recipe.tokenizer.type == "words"))
        return scorers

    def __call__(self, log_probs: Tensor, start: float = 0.0) -> Transcript:
        """log_probs [step, vocabulary] on the CPU, of audio that begins `start` seconds into its recording."""
        search, banned = self.recipe.search, {*self.tokenizer.unwritable(), UNKNOWN, END} - {BLANK}
        log_probs = log_probs.index_fill(1, torch.tensor(sorted(banned)), -torch.inf)
        found = [ctc_greedy_search(log_probs, BLANK)]
        if search.method == "beam":
            found = ctc_beam_search(log_probs, BLANK, search.beam_size, self._scorers()) or found
        tokens, score, _ = found[0]

        pieces = self.tokenizer.spell_out(tokens)
        text, ends = "".join(pieces), list(accumulate(map(len, pieces)))
        spans, step_seconds = ctc_align(log_probs, tokens, BLANK), self.recipe.model.subsampling / 100
        words = [
            {
                "word": word[0],
                "start": round(start + step_seconds * spans[bisect_right(ends, word.start())][0], 2),
                "end": round(start + step_seconds * spans[bisect_right(ends, word.end() - 1)][1], 2),
            }
            for word in WORD.finditer(text)
        ]
        return Transcript(" ".join(text.split()), score, words)

"""Scores of predicted text against references, each over a whole corpus."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, Literal

import regex

from seqkit.task import Scores

__all__ = ["BleuTokenizer", "bleu", "chrf", "exact_match", "plain_words", "rouge", "rouge_l"]

BleuTokenizer = Literal["auto", "13a", "intl", "zh", "char", "none"]

_HAN = regex.compile(r"\p{Han}")
_OTHER_UNSPACED = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_LETTER = regex.compile(r"\p{L}")
_WORD = regex.compile(rf"(?V1){_HAN.pattern}|{_OTHER_UNSPACED.pattern}|[\w--\p{{Han}}--{_OTHER_UNSPACED.pattern}]+")


def bleu_tokenizer_for(references: Sequence[str]) -> BleuTokenizer:
    """sacreBLEU's usual tokeniser splits at spaces, which would make a Chinese sentence one word."""
    text = "".join(references)
    han, other, letters = (len(pattern.findall(text)) for pattern in (_HAN, _OTHER_UNSPACED, _LETTER))
    if other > 0.2 * letters:
        return "char"
    return "zh" if han > 0.2 * letters else "13a"


def plain_words(text: str) -> list[str]:
    """In lower case and without punctuation. In scripts without spaces, each character is one."""
    words: list[str] = _WORD.findall(text.lower())
    return words


def bleu(hypotheses: Sequence[str], references: Sequence[str | list[str]], tokenizer: BleuTokenizer = "auto") -> Scores:
    """Cased sacreBLEU from 0 to 100, and its signature. A hypothesis may have a list of references."""
    import sacrebleu  # slow to import, and `predict` never needs it

    streams: list[Any] = list(zip_longest(*([each] if isinstance(each, str) else each for each in references)))
    metric = sacrebleu.BLEU(tokenize=bleu_tokenizer_for(streams[0]) if tokenizer == "auto" else tokenizer, force=True)
    return {"bleu": metric.corpus_score(hypotheses, streams).score, "bleu_signature": str(metric.get_signature())}


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """From 0 to 100."""
    import sacrebleu

    return float(sacrebleu.CHRF().corpus_score(hypotheses, [references]).score)


def rouge(hypotheses: Sequence[str], references: Sequence[str], kind: Literal["1", "2", "L"]) -> float:
    """The mean F1, from 0 to 1, of lower-cased words, their pairs, or their longest common subsequence."""
    from torchmetrics.functional.text import rouge_score  # slow to import, and `predict` never needs it

    # The library's own normaliser would delete everything but ASCII.
    key = f"rouge{kind}"
    scores = rouge_score(hypotheses, references, normalizer=str.lower, tokenizer=_WORD.findall, rouge_keys=key)
    return float(scores[f"{key}_fmeasure"])


def rouge_l(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    return rouge(hypotheses, references, "L")


def exact_match(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    return sum(pair[0] == pair[1] for pair in zip(hypotheses, references, strict=True)) / len(references)

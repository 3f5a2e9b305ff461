"""Searches over the output of a CTC model (Graves et al., 2006), one sequence at a time.

They run on the host: nearly all of a trained model's steps have only one or two likely tokens.
"""

import heapq
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from seqkit.search.protocol import Hypothesis

Prefix = tuple[int, ...]
PrefixScorer = Callable[[Sequence[Prefix], bool], Sequence[float]]  # (prefixes, whether they are whole) -> bonuses


def ctc_greedy_search(log_probs: Tensor, blank: int) -> Hypothesis:
    """log_probs [time, vocabulary] -> the best token of each step, without repeats and blanks."""
    best, tokens = log_probs.max(-1)
    tokens = tokens.unique_consecutive()
    return Hypothesis(tokens[tokens != blank].tolist(), float(best.sum()), True)


def ctc_beam_search(
    log_probs: Tensor, blank: int, beam_size: int, scorers: Sequence[PrefixScorer] = (), margin: float = 10.0
) -> list[Hypothesis]:
    """Prefix beam search (Hannun et al., 2014) over log_probs [time, vocabulary]; best first.

    A prefix is extended only by tokens within `margin` of the step's best, and by no more than `beam_size`.
    """
    values, tokens = log_probs.topk(min(beam_size + 1, log_probs.shape[1]))
    counts = (values >= values[:, :1] - margin).sum(1).tolist()
    # For each prefix, the probability of its paths that end in a blank, and of those that end in its last token.
    beam: dict[Prefix, list[float]] = {(): [1.0, 0.0]}
    bonuses: list[dict[Prefix, float]] = [{} for _ in scorers]
    log_scale = 0.0  # taken out at each step, so that plain probabilities do not underflow

    def scores(is_whole: bool) -> dict[Prefix, float]:
        totals = {prefix: math.log(sum(ends)) for prefix, ends in beam.items() if sum(ends)}
        for scorer, known in zip(scorers, bonuses, strict=True):
            new = [prefix for prefix in totals if is_whole or prefix not in known]
            known.update(zip(new, scorer(new, is_whole), strict=True))
            totals = {prefix: total + known[prefix] for prefix, total in totals.items()}
        return totals

    for probabilities, candidates, count in zip(values.double().exp().tolist(), tokens.tolist(), counts, strict=True):
        grown: dict[Prefix, list[float]] = {}
        for token, probability in zip(candidates[:count], probabilities, strict=False):
            for prefix, (after_blank, after_token) in beam.items():
                if token == blank:
                    grown.setdefault(prefix, [0.0, 0.0])[0] += (after_blank + after_token) * probability
                    continue
                if prefix and prefix[-1] == token:  # only a blank makes a repeat count twice
                    grown.setdefault(prefix, [0.0, 0.0])[1] += after_token * probability
                    after_token = 0.0
                grown.setdefault((*prefix, token), [0.0, 0.0])[1] += (after_blank + after_token) * probability
        beam = grown
        if not beam:  # the model's output is not a number
            return []
        if len(beam) > beam_size:
            ranked = scores(False)
            beam = {prefix: beam[prefix] for prefix in heapq.nlargest(beam_size, ranked, key=ranked.__getitem__)}
        if (scale := max(map(sum, beam.values()))) < 1e-30:
            beam = {prefix: [end / scale for end in ends] for prefix, ends in beam.items()}
            log_scale += math.log(scale)
    found = (Hypothesis(list(prefix), score + log_scale, True) for prefix, score in scores(True).items())
    return sorted(found, key=lambda hypothesis: -hypothesis.score)


def ctc_align(log_probs: Tensor, tokens: Sequence[int], blank: int) -> list[tuple[int, int]]:
    """Each token's first step and the step after its last, on the best path that writes these tokens."""
    labels = torch.full((2 * len(tokens) + 1,), blank)
    labels[1::2] = torch.tensor(tokens, dtype=torch.long)
    no_skip = torch.zeros(len(labels)).masked_fill(labels == labels.roll(2), -torch.inf)
    penalties = torch.stack([no_skip, *torch.zeros(2, len(labels))], 1)  # for coming from 2, 1 and 0 places back
    best = torch.full((len(labels) + 2,), -torch.inf)
    best[2] = 0.0
    sources, current, choices = best.unfold(0, 3, 1), best[2:], []
    for emitted in log_probs[:, labels]:
        totals, choice = (sources + penalties).max(1)
        torch.add(totals, emitted, out=current)
        choices.append(choice)

    place, spans = len(labels) - 1 - int(best[-2] > best[-1]), [(0, 0)] * len(tokens)
    for step, chosen in reversed(list(enumerate(torch.stack(choices).tolist()))):
        if place % 2:
            spans[place // 2] = step, spans[place // 2][1] or step + 1
        place -= 2 - chosen[place]
    return spans

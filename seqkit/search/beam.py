"""Batched beam search."""

import torch
from torch import Tensor

from seqkit.search.protocol import Decoding, Hypothesis, select_rows, time_to_prune

_BLOCK = 64


@torch.no_grad()
def beam_search(
    decoding: Decoding, beam_size: int = 5, n_best: int = 1, length_penalty: float = 1.0
) -> list[list[Hypothesis]]:
    """The `n_best` hypotheses for each sentence: finished ones by score, then any that the limit cut.

    A hypothesis finishes when its end token scores well enough to be in the beam. A sentence
    stops at its own limit; or when no live hypothesis can enter its n best any more; or when
    `beam_size` have finished and no live one has a better score so far than the best of them.
    """
    if n_best > beam_size:
        raise ValueError(f"n_best ({n_best}) cannot be more than beam_size ({beam_size})")
    state, memory, limits = decoding.state, decoding.memory, decoding.limits
    shortest, longest = int(limits.min()), int(limits.max())
    finished, cut = (_Best(len(limits), n_best, longest, limits.device) for _ in range(2))
    live = torch.arange(len(limits), device=limits.device)  # the sentences still in the batch
    finished_count = torch.zeros_like(live)
    history = decoding.start[:, None, None]  # [live, beam, time]
    totals = torch.zeros(len(live), 1, device=live.device)  # [live, beam]: log-probabilities

    for step in range(1, longest + 1):
        log_probs, state = decoding.advance(history.flatten(0, 1), state, memory)
        endings = totals + log_probs[:, decoding.end].view_as(totals)
        log_probs[:, decoding.end] = -torch.inf
        width = totals.shape[1]
        totals, parents, tokens = _extend(totals, log_probs, beam_size)

        divisor = step**length_penalty
        in_beam = endings.isfinite() & ((endings >= totals[:, -1:]) | (totals.shape[1] < beam_size))
        finished.offer(live, endings.where(in_beam, -torch.inf) / divisor, history[..., 1:])
        finished_count += in_beam.sum(1)

        history = torch.cat([history.take_along_dim(parents[..., None], 1), tokens[..., None]], -1)
        at_limit = limits == step
        if step >= shortest:
            cut.offer(live, totals.where(at_limit[:, None], -torch.inf) / divisor, history[..., 1:])

        leader, best = totals[:, 0], finished.scores[live]
        hopeless = leader / limits**length_penalty <= best[:, -1]
        spent = (finished_count >= beam_size) & (leader / divisor <= best[:, 0])
        done = at_limit | hopeless | spent
        totals = totals.masked_fill(done[:, None], -torch.inf)

        rows = parents + width * torch.arange(len(live), device=live.device)[:, None]
        if time_to_prune(totals, step) and done.any():
            keep = (~done).nonzero()[:, 0]
            if not len(keep):
                break
            live, limits, finished_count, totals, history, rows, memory = select_rows(
                (live, limits, finished_count, totals, history, rows, memory), keep
            )
        state = select_rows(state, rows.flatten())

    pairs = zip(finished.hypotheses(finished=True), cut.hypotheses(finished=False), strict=True)
    return [(whole + partial)[:n_best] for whole, partial in pairs]


def _extend(totals: Tensor, log_probs: Tensor, beam_size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's best continuations, best first: totals, parents and tokens, each [live, beam]."""
    each = min(beam_size, log_probs.shape[1])
    values, tokens = top_k(log_probs, each)
    candidates = (totals.view(-1, 1) + values).view(len(totals), -1)
    totals, chosen = candidates.topk(min(beam_size, candidates.shape[1]))
    return totals, chosen // each, tokens.view(len(totals), -1).gather(1, chosen)


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, unsorted and faster: the best k lie in the k blocks with the highest maxima."""
    whole = scores.shape[1] // _BLOCK * _BLOCK
    if whole < 2 * k * _BLOCK:
        return scores.topk(k, sorted=False)
    maxima = scores[:, :whole].unflatten(1, (-1, _BLOCK)).amax(-1)
    blocks = maxima.topk(k, sorted=False).indices
    inside = (blocks[..., None] * _BLOCK + torch.arange(_BLOCK, device=scores.device)).flatten(1)
    remainder = torch.arange(whole, scores.shape[1], device=scores.device).expand(len(scores), -1)
    columns = torch.cat([inside, remainder], 1)
    values, chosen = scores.gather(1, columns).topk(k, sorted=False)
    return values, columns.gather(1, chosen)


class _Best:
    """The n best hypotheses offered so far for each sentence."""

    def __init__(self, batch: int, n: int, longest: int, device: torch.device) -> None:
        self.scores = torch.full((batch, n), -torch.inf, device=device)
        self.tokens = torch.full((batch, n, longest), -1, device=device)  # -1 pads

    def offer(self, sentences: Tensor, scores: Tensor, tokens: Tensor) -> None:
        """scores [live, beam] and tokens [live, beam, time], never shorter than those offered before."""
        n, time = self.scores.shape[1], tokens.shape[-1]
        scores, order = torch.cat([self.scores[sentences], scores], 1).sort(descending=True, stable=True)
        tokens = torch.cat([self.tokens[sentences, :, :time], tokens], 1)
        self.scores[sentences] = scores[:, :n].to(self.scores.dtype)
        self.tokens[sentences, :, :time] = tokens.take_along_dim(order[:, :n, None], 1)

    def hypotheses(self, finished: bool) -> list[list[Hypothesis]]:
        lengths = (self.tokens >= 0).sum(-1)
        return [
            [
                Hypothesis(row[:length], score, finished)
                for row, length, score in zip(*each, strict=True)
                if score > -torch.inf
            ]
            for each in zip(self.tokens.tolist(), lengths.tolist(), self.scores.tolist(), strict=True)
        ]

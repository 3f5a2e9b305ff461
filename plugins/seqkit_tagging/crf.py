"""The linear-chain conditional random field (Lafferty et al., 2001), and Viterbi decoding."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqkit.nn import Padded, scan


class CRF(nn.Module):
    """`transitions[i, j]` scores tag j after tag i. The last row and column stand for a sequence's edges."""

    def __init__(self, tags: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(tags + 1, tags + 1))

    def forward(self, emissions: Tensor, tags: Padded) -> Tensor:
        """The negative log-likelihood [batch] of tags [batch, time], given emissions [batch, time, tag]."""
        with torch.autocast(emissions.device.type, enabled=False):
            return (self._log_partition(emissions, tags) - self._score(emissions, tags)).where(tags.lengths > 0, 0)

    def _score(self, emissions: Tensor, tags: Padded) -> Tensor:
        edge, mask = len(self.transitions) - 1, tags.mask
        emitted = emissions.gather(2, tags.values[..., None])[..., 0].where(mask, 0).sum(1)
        path = F.pad(tags.values.where(mask, edge), (1, 1), value=edge)
        moves = F.embedding(path[:, :-1], self.transitions).gather(2, path[:, 1:, None])[..., 0]
        return emitted + moves.where(F.pad(mask, (1, 0), value=True), 0).sum(1)

    def _log_partition(self, emissions: Tensor, tags: Padded) -> Tensor:
        """The forward algorithm on probabilities, rescaled at each step: a product in place of a log-sum-exp."""
        emissions = emissions.transpose(0, 1)
        peaks = emissions.detach().amax(-1, keepdim=True)
        factors, moves = (emissions - peaks).exp(), self.transitions.exp()

        def step(factor: Tensor, arriving: Tensor) -> tuple[Tensor, Tensor]:
            alpha = arriving * factor
            return alpha, (alpha / alpha.sum(-1, keepdim=True)) @ moves[:-1, :-1]

        alphas, _ = scan(step, factors, moves[-1, :-1])  # [time, batch, tag]
        time = torch.arange(len(alphas), device=alphas.device)[:, None]
        scales = torch.where(time == tags.lengths - 1, alphas @ moves[:-1, -1], alphas.sum(-1))
        return (scales.log() + peaks[..., 0]).where(tags.mask.T, 0).sum(0)


def viterbi(emissions: Padded, transitions: Tensor) -> Tensor:
    """The best tags [batch, time] for emissions [batch, time, tag], with transitions as in `CRF`."""
    steps, mask = emissions.values.unbind(1), emissions.mask
    best, pointers = transitions[-1, :-1] + steps[0], []
    staying = torch.arange(best.shape[1], device=best.device)
    for time in range(1, len(steps)):
        scores, previous = (best[:, :, None] + transitions[:-1, :-1]).max(1)
        real = mask[:, time, None]
        best = torch.where(real, scores + steps[time], best)
        pointers.append(torch.where(real, previous, staying))
    path = [(best + transitions[:-1, -1]).argmax(1, keepdim=True)]
    for previous in reversed(pointers):
        path.append(previous.gather(1, path[-1]))
    return torch.cat(path[::-1], 1)

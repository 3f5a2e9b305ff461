from collections import Counter
from itertools import pairwise, product
from math import exp, log

import pytest
import torch

from seqkit import search
from seqkit.search import BannedTokens, Decoding, MinimumLength, beam, beam_search, greedy_search, sample, sampling

END, START = 0, 1


class Toy:
    """A random recurrent model, with a bias of its own for each sentence."""

    def __init__(self, seed, vocabulary=6, sentences=7):
        generator = torch.Generator().manual_seed(seed)
        self.embedding, self.output, self.memory = (
            torch.randn(shape, generator=generator) for shape in ((vocabulary, 4), (4, vocabulary), (sentences, 4))
        )
        self.limits = torch.randint(1, 12, (sentences,), generator=generator)

    def step(self, tokens, state, memory):
        state = torch.tanh(
            state.roll(1, 1) + self.embedding[tokens] + memory.repeat_interleave(len(state) // len(memory), 0)
        )
        return (state @ self.output).log_softmax(-1), state

    def decoding(self, rows=slice(None), constraints=()):
        memory, limits = self.memory[rows], self.limits[rows]
        start = torch.full_like(limits, START)
        return Decoding(self.step, torch.zeros_like(memory), memory, start, END, limits, constraints)

    def log_probability(self, row, tokens):
        state, total = torch.zeros(1, 4), 0.0
        for previous, token in zip([START, *tokens], tokens, strict=False):
            log_probs, state = self.step(torch.tensor([previous]), state, self.memory[[row]])
            total += log_probs[0, token].item()
        return total


def assert_same(found, expected):
    assert [(one.tokens, one.finished) for one in found] == [(one.tokens, one.finished) for one in expected]
    assert [one.score for one in found] == pytest.approx([one.score for one in expected], abs=1e-4)


SEARCHES = {
    "beam": lambda decoding, seeds: beam_search(decoding, 4, n_best=3),
    "greedy": lambda decoding, seeds: [[one] for one in greedy_search(decoding)],
    "sample": lambda decoding, seeds: [[one] for one in sample(decoding, seeds, top_p=0.9)],
}


@pytest.mark.parametrize(("seed", "penalty"), list(product(range(4), [0.0, 0.6, 1.0])))
def test_a_wide_beam_equals_exhaustive_enumeration(seed, penalty):
    toy = Toy(seed, vocabulary=3, sentences=2)
    toy.limits = torch.tensor([5, 3])
    for row, found in enumerate(beam_search(toy.decoding(), beam_size=64, n_best=4, length_penalty=penalty)):
        every = [list(tokens) for length in range(toy.limits[row]) for tokens in product([1, 2], repeat=length)]
        scored = sorted((-toy.log_probability(row, [*t, END]) / (len(t) + 1) ** penalty, t) for t in every)[:4]
        assert [one.tokens for one in found] == [tokens for _, tokens in scored]
        assert [one.score for one in found] == pytest.approx([-score for score, _ in scored], abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_beam_one_and_the_narrowest_sampling_equal_greedy_search(seed):
    decoding = Toy(seed).decoding()
    greedy = greedy_search(decoding)
    assert_same([found[0] for found in beam_search(decoding, 1)], greedy)
    for options in ({"top_k": 1}, {"top_p": 1e-6}, {"temperature": 1e-5}):
        assert_same(sample(decoding, range(7), **options), greedy)


@pytest.mark.parametrize(("name", "seed"), list(product(SEARCHES, range(5))))
def test_results_depend_neither_on_the_batch_nor_on_how_often_the_host_looks(name, seed, monkeypatch):
    toy, search = Toy(seed), SEARCHES[name]
    together = search(toy.decoding(), range(7))
    for module in (beam, sampling):
        monkeypatch.setattr(module, "time_to_prune", lambda scores, step: step % 4 == 0)
    for row, lazily in enumerate(search(toy.decoding(), range(7))):
        assert_same(lazily, together[row])
        assert_same(search(toy.decoding([row]), [row])[0], together[row])


@pytest.mark.parametrize(("name", "seed"), list(product(SEARCHES, range(3))))
def test_scores_are_the_models_and_constraints_hold(name, seed):
    toy = Toy(seed)
    constraints = BannedTokens(torch.tensor([START, 4])), MinimumLength(2, END)
    for row, found in enumerate(SEARCHES[name](toy.decoding(constraints=constraints), range(7))):
        assert len({tuple(one.tokens) for one in found}) == (3 if name == "beam" else 1)
        for one in found:
            steps = one.tokens + [END] * one.finished
            assert one.score == pytest.approx(toy.log_probability(row, steps) / len(steps), abs=1e-4)
            assert not {START, 4, END} & set(one.tokens)
            assert 2 < len(steps) <= toy.limits[row] if one.finished else len(steps) == toy.limits[row]


@pytest.mark.parametrize("name", SEARCHES)
def test_pitfall_17_without_an_end_token_the_best_cut_hypothesis_is_returned(name):
    toy = Toy(0)
    found = SEARCHES[name](toy.decoding(constraints=[BannedTokens(torch.tensor([END]))]), range(7))
    assert [(len(each[0].tokens), each[0].finished) for each in found] == [(limit, False) for limit in toy.limits]
    assert all(each[0].score == max(one.score for one in each) for each in found)


def test_pitfall_18_more_results_than_the_beam_holds_are_refused():
    with pytest.raises(ValueError, match=r"n_best \(3\).*beam_size \(2\)"):
        beam_search(Toy(0).decoding(), beam_size=2, n_best=3)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.1, 0.5, 0.0, 0.15, 0.25]),
        ({"top_k": 2}, [0, 2 / 3, 0, 0, 1 / 3]),
        ({"top_k": 99, "top_p": 0.8}, [0, 0.5 / 0.9, 0, 0.15 / 0.9, 0.25 / 0.9]),
        ({"temperature": 0.5}, [p**2 / 0.345 for p in (0.1, 0.5, 0, 0.15, 0.25)]),
    ],
)
def test_sampling_follows_the_distribution(options, expected):
    log_probs, ones = torch.tensor([0.1, 0.5, 0.0, 0.15, 0.25]).log(), torch.ones(5000, dtype=torch.long)
    decoding = Decoding(lambda tokens, *_: (log_probs.repeat(len(tokens), 1), None), None, None, ones, 2, ones)
    counts = Counter(one.tokens[0] for one in sample(decoding, range(5000), **options))
    assert [counts[token] / 5000 for token in range(5)] == pytest.approx(expected, abs=0.02)
    assert all(expected[token] for token in counts)


@pytest.mark.parametrize(("size", "k"), [(7, 7), (640, 5), (1001, 5), (8000, 12)])
def test_top_k_by_blocks_is_exact(size, k):
    scores = torch.randn(50, size)
    scores[:10, -1] = 9
    values, columns = beam.top_k(scores, k)
    assert values.sort(descending=True).values.equal(scores.topk(k).values)
    assert scores.gather(1, columns).equal(values)


def has_twice(tokens, n):
    ngrams = [tuple(tokens[at : at + n]) for at in range(len(tokens) - n + 1)]
    return len(set(ngrams)) < len(ngrams)


def plain_steps(toy, tokens):
    totals = [toy.log_probability(0, tokens[:count]) for count in range(len(tokens) + 1)]
    return [after - before for before, after in pairwise(totals)]


# For each: the decoding, and each step's score of a whole hypothesis, or None if that is ruled out.
OTHER = Toy(9, vocabulary=4, sentences=1)
RULES = {
    "prefix": (
        lambda toy: toy.decoding(constraints=[search.ForcedPrefix([2, 3])]),
        lambda toy, tokens: plain_steps(toy, tokens)[2:] if tokens[:2] == [2, 3] else None,
    ),
    **{
        f"{n}-grams": (
            lambda toy, n=n: toy.decoding(constraints=[search.NoRepeatedNgrams(n)]),
            lambda toy, tokens, n=n: None if has_twice(tokens, n) else plain_steps(toy, tokens),
        )
        for n in (1, 2)
    },
    "phrase": (
        lambda toy: toy.decoding(constraints=[search.BannedAfter(torch.tensor([2]), torch.tensor([1]))]),
        lambda toy, tokens: None if (2, 1) in pairwise(tokens) else plain_steps(toy, tokens),
    ),
    "repetition": (
        lambda toy: toy.decoding(constraints=[search.RepetitionPenalty(2.0)]),
        lambda toy, tokens: [
            each * (1 + (tokens[at] in tokens[:at])) for at, each in enumerate(plain_steps(toy, tokens))
        ],
    ),
    "ending": (
        lambda toy: search.with_ending_cost(toy.decoding(), lambda state, memory: torch.full((len(state),), 0.7)),
        lambda toy, tokens: [*plain_steps(toy, tokens), -0.7],
    ),
    "ensemble": (
        lambda toy: search.ensemble([toy.decoding(), OTHER.decoding()]),
        lambda toy, tokens: [
            log((exp(a) + exp(b)) / 2)
            for a, b in zip(plain_steps(toy, tokens), plain_steps(OTHER, tokens), strict=True)
        ],
    ),
    "fusion": (
        lambda toy: search.fused(
            toy.decoding(), lambda t, s, _: OTHER.step(t, s, OTHER.memory), torch.zeros(1, 4), START, 0.5
        ),
        lambda toy, tokens: [*plain_steps(toy, tokens), 0.5 * OTHER.log_probability(0, tokens)],
    ),
}


@pytest.mark.parametrize(("decoding_of", "steps_of"), RULES.values(), ids=RULES)
def test_each_rule_equals_exhaustive_enumeration_and_holds_in_all_searches(decoding_of, steps_of):
    toy = Toy(3, vocabulary=4, sentences=1)
    toy.limits = torch.tensor([5])
    every = (list(tokens) for length in range(5) for tokens in product([1, 2, 3], repeat=length))
    scores = {tuple(t): sum(steps) / (len(t) + 1) for t in every if (steps := steps_of(toy, [*t, END])) is not None}
    (found,) = beam_search(decoding_of(toy), beam_size=256, n_best=8)
    assert [tuple(one.tokens) for one in found] == sorted(scores, key=scores.get, reverse=True)[:8]
    drawn = [one for seed in range(30) for one in sample(decoding_of(toy), [seed])]
    assert any(one.finished for one in drawn)
    for one in (*found, *greedy_search(decoding_of(toy)), *drawn):
        assert not one.finished or one.score == pytest.approx(scores[tuple(one.tokens)], abs=1e-4)

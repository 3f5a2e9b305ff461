import numpy as np
import pytest

from seqkit.data.batching import collate, plan_batches, round_up
from seqkit.data.examples import Examples


@pytest.mark.parametrize("seed", range(5))
def test_batches_hold_each_example_once_within_the_budget(seed):
    sizes = np.random.default_rng(seed).integers(1, 120, 5000)
    batches, next_epoch = plan_batches(sizes, 1000, (seed, 0)), plan_batches(sizes, 1000, (seed, 1))
    assert sorted(np.concatenate(batches)) == list(range(5000))
    padded = [len(batch) * sizes[batch].max() for batch in batches]
    assert max(padded) <= 1000
    assert sum(padded) < 1.02 * sizes.sum()
    assert len(next_epoch) == len(batches)
    assert {frozenset(batch) for batch in next_epoch} != {frozenset(batch) for batch in batches}


def test_an_example_past_the_budget_is_a_batch_of_its_own():
    assert [batch.tolist() for batch in plan_batches(np.array([2, 50, 2]), 10)] == [[1], [0, 2]]


def test_rounding_makes_few_sizes_and_little_padding():
    assert all(size <= round_up(size) <= size * 1.125 for size in range(1, 257))
    assert len({round_up(size) for size in range(1, 257)}) == 48


def test_stored_examples_collate_as_they_were(tmp_path):
    examples = [{"ids": list(range(1, n + 1)), "frames": np.full((4 - n, 2), n / 2)} for n in (1, 3, 0, 2)]
    Examples.write([Examples.of(examples[:3]), Examples.of(examples[3:])], tmp_path / "stored")
    batch = collate(Examples.open(tmp_path / "stored"), np.array([3, 2, 1]), fixed_rows=4)
    assert batch["ids"].values.tolist() == [[1, 2, 0], [0, 0, 0], [1, 2, 3], [0, 0, 0]]
    assert batch["frames"].lengths.tolist() == [2, 4, 1, 0]
    assert batch["frames"].values[2].tolist() == [[1.5, 1.5], [0, 0], [0, 0], [0, 0]]

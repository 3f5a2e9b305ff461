"""Prediction's own fast paths, against the plain ones."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import seqkit
from helpers import tiny_recipe
from seqkit.data.batching import plan_batches
from seqkit.data.examples import Examples, Window
from seqkit.infer import predictor
from seqkit.nn import StepLinear, fixed_weights, packed
from seqkit.nn.initialisation import WithoutFirstWeights
from seqkit.nn.precision import has_fast_products

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(not packed.has_int8(CPU), reason="needs VNNI")
needs_bfloat16 = pytest.mark.skipif(not has_fast_products(CPU, torch.bfloat16), reason="needs bfloat16")


@pytest.mark.parametrize("int8", [pytest.param(False, marks=needs_bfloat16), pytest.param(True, marks=needs_int8)])
@pytest.mark.parametrize(("bias", "adds"), [(True, True), (True, False), (False, True), (False, False)])
def test_a_packed_product_is_the_plain_one_within_rounding_whatever_its_neighbours(int8, bias, adds):
    layer, rows = StepLinear(200, 300, bias), torch.randn(6, 200) * torch.tensor([[1], [1e3], [1e-3], [0], [1], [1]])
    if bias:
        torch.nn.init.normal_(layer.bias)
    add = torch.randn(6, 300) if adds else None
    expected = F.linear(rows, layer.weight, layer.bias) + (add if adds else 0)
    with torch.no_grad(), torch.autocast("cpu", enabled=not int8), packed.int8_products(int8), fixed_weights():
        found, alone = layer(rows, add).float(), layer(rows[:1], add[:1] if adds else None).float()
    errors = (found - expected).norm(dim=1)
    assert errors.any() and (errors <= 0.02 * expected.norm(dim=1)).all()
    assert_close(found[:1], alone, **({} if int8 else {"atol": 0.04, "rtol": 0.01}))


@needs_int8
def test_int8_translates_as_float32_does(trained, corpus, monkeypatch):
    monkeypatch.setattr(packed, "_SMALLEST", 0)
    sources = [line.split("\t")[0] for line in (corpus / "test.tsv").read_text().splitlines()[1:]]
    plain, int8 = (
        seqkit.load(trained.folder, {"precision": each}).predict_detailed(sources) for each in ("float32", "int8")
    )
    assert sum(first.text == second.text for first, second in zip(plain, int8, strict=True)) >= len(sources) - 1
    assert plain[0].details["score"] != int8[0].details["score"]


def test_int8_is_refused_before_training_where_it_would_be_wrong(corpus, monkeypatch, tmp_path):
    monkeypatch.setattr(predictor, "has_int8", lambda device: False)
    with pytest.raises(seqkit.UserError, match="needs an x86 CPU with VNNI"):
        seqkit.fit(tiny_recipe(corpus), {"precision": "int8"})
    assert not (tmp_path / "runs").exists()


def test_loading_draws_no_first_weights_but_still_fills_buffers(trained):
    before = torch.get_rng_state()
    trained.load()
    assert torch.equal(torch.get_rng_state(), before)
    with WithoutFirstWeights():
        assert torch.nn.init.uniform_(torch.zeros(3), 1, 2).min() >= 1


def test_a_second_length_orders_equal_examples_and_saves_padding():
    sizes, second = np.random.default_rng(0).integers(1, 20, (2, 5000))
    plain, ordered = (plan_batches(sizes, 200, [1], ties) for ties in (None, second))
    assert sorted(np.concatenate(ordered)) == list(range(5000)) and sorted(map(len, plain)) == sorted(map(len, ordered))
    assert sum(len(rows) * second[rows].max() for rows in ordered) < 1.2 * second.sum()


def test_overlapping_windows_are_stored_once_and_read_back_the_same(tmp_path):
    rng = np.random.default_rng(0)
    wholes = [rng.normal(size=(300, 2)).astype(np.float32) for _ in range(3)]
    windows = [
        Window(wholes[rng.integers(3)], start, start + rng.integers(30)) for start in rng.integers(270, size=200)
    ]
    Examples.write(
        (Examples.of([{"x": each} for each in some]) for some in (windows[:150], windows[150:])), tmp_path / "e"
    )
    stored = Examples.open(tmp_path / "e")
    assert all(np.array_equal(stored[at]["x"], window) for at, window in enumerate(windows))
    assert len(stored.arrays["x"].values) < 0.6 * sum(map(len, windows))

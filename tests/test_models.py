"""Every kind of model on the fast path, against the plain reference."""

from itertools import product

import pytest
import torch
from torch.testing import assert_close

import reference
from helpers import CELLS, SCORES, gradients, pad, random_rows, tiny_model
from seqkit.data import START
from seqkit.nn import fixed_weights
from seqkit.sections import EncoderDecoderSettings

ALIGNMENTS = [{}, {"alignment": "local_m", "window": 1}, {"alignment": "local_p", "window": 2}]
VARIANTS = [
    *({"cell": cell, "attention": kind} for cell, kind in product(CELLS, ["none", "bahdanau", "luong"])),
    *(
        {"attention": kind, "score": score, **where}
        for kind, score, where in product(["bahdanau", "luong"], SCORES, ALIGNMENTS)
    ),
    *({"norm": norm, "residual": residual} for norm, residual in product(["none", "layer", "batch"], [True, False])),
    {"input_feeding": False},
    {"tie_embeddings": False},
    {"bidirectional": False},
    {"hidden_size": 5},
    {"label_smoothing": 0.0},
    {"encoder_layers": 1, "decoder_layers": 3},
    {"encoder_layers": 3, "decoder_layers": 1},
]
every_variant = pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: "-".join(map(str, variant.values())))


def sentences():
    return random_rows([5, 1, 3, 7]), random_rows([2, 4, 9, 1])


@every_variant
def test_loss_and_gradients_equal_the_reference_despite_padding_and_filler(variant):
    model, (sources, targets), filler = tiny_model(**variant).double(), sentences(), random_rows([0, 0])
    fast = model(pad(sources + filler, width=9), pad(targets + filler, width=10))
    plain = reference.loss(EncoderDecoderSettings(**variant), model, sources, targets)
    assert_close(fast, plain)
    assert_close(gradients(fast, model), gradients(plain, model))


@every_variant
def test_the_search_step_gives_the_training_probabilities(variant):
    model, (sources, targets) = tiny_model(**variant).eval(), sentences()
    source, target = pad(sources), pad(targets)
    with torch.no_grad(), fixed_weights():
        state, memory = model.writer.decoder.start(model.encode(source))
        previous, total = torch.full((4,), START), 0
        for tokens, real in zip(target.values.T, target.mask.T, strict=True):
            log_probs, state = model.writer.step(previous, state, memory)
            previous, total = tokens, total - log_probs[torch.arange(4), tokens][real].sum()
        assert_close(total, model(source, target))


@every_variant
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_bfloat16_stays_close_to_float32(variant, device):
    model = tiny_model(**variant).to(device)
    source, target = (type(padded)(*(part.to(device) for part in padded)) for padded in map(pad, sentences()))
    exact = model(source, target)
    with torch.autocast(device, torch.bfloat16):
        rounded = model(source, target)
    assert rounded.dtype == torch.float32
    assert_close(rounded, exact, rtol=0.03, atol=0)
    flat = [
        torch.cat([gradient.flatten() for gradient in gradients(loss, model).values()]) for loss in (exact, rounded)
    ]
    assert torch.cosine_similarity(*flat, 0) > (0.9 if variant.get("norm") == "batch" else 0.98)


@every_variant
def test_a_training_step_reads_nothing_on_the_host(variant):
    """Meta tensors have no values, so whatever would break a CUDA graph fails here."""
    model = tiny_model(**variant, dropout=0.1).to("meta")
    source, target = (type(padded)(*(part.to("meta") for part in padded)) for padded in map(pad, sentences()))
    found = gradients(model(source, target), model)
    assert {name: g.shape for name, g in found.items()} == {name: w.shape for name, w in model.named_parameters()}


def test_frozen_weights_leave_the_other_gradients_as_they_were():
    model, (sources, targets) = tiny_model(), sentences()
    whole = gradients(model(pad(sources), pad(targets)), model)
    for ending in ("weight", "bias"):
        for name, weight in model.named_parameters():
            weight.requires_grad_(not name.endswith(ending))
        found = gradients(model(pad(sources), pad(targets)), model)
        assert_close(found, {name: whole[name] for name in found})


def test_tied_embeddings_are_one_matrix():
    def matrices(model):
        return {id(part.weight) for part in (model.embedding, model.writer.embedding, model.writer.output.embedding)}

    assert len(matrices(tiny_model())) == 1
    assert len(matrices(tiny_model(tie_embeddings=False))) == 3

"""Every kind of model on the fast path, against the plain reference."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import reference
from helpers import CELLS, SCORES, gradients, pad, random_rows, tiny_model
from seqkit.data import START
from seqkit.nn import DotScore, GlobalAttention, MultiHeadAttention, Padded, fixed_weights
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

EXTENSIONS = [
    {"heads": 2},
    {"heads": 4, "attention": "bahdanau", "alignment": "local_p", "window": 2, "coverage": 1.0},
    {"copy_attention": True},
    {"copy_attention": True, "coverage": 0.5, "attention": "bahdanau", "heads": 2, "r_drop": 1.0},
    {"copy_attention": True, "alignment": "local_p", "window": 2},
    {"r_drop": 5.0, "attention": "none"},
]
every_form = pytest.mark.parametrize(
    "variant", VARIANTS + EXTENSIONS, ids=lambda each: "-".join(map(str, each.values()))
)


def sentences():
    return random_rows([5, 1, 3, 7]), random_rows([2, 4, 9, 1])


@every_variant
def test_loss_and_gradients_equal_the_reference_despite_padding_and_filler(variant):
    model, (sources, targets), filler = tiny_model(**variant).double(), sentences(), random_rows([0, 0])
    fast = model(pad(sources + filler, width=9), pad(targets + filler, width=10))
    plain = reference.loss(EncoderDecoderSettings(**variant), model, sources, targets)
    assert_close(fast, plain)
    assert_close(gradients(fast, model), gradients(plain, model))


@every_form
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


@every_form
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


@every_form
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


@pytest.mark.parametrize("variant", EXTENSIONS)
def test_extensions_ignore_padding_and_have_the_gradient_of_their_loss(variant):
    model, (sources, targets), filler = tiny_model(**variant).double(), sentences(), random_rows([0])

    def loss():
        return model(pad(sources + filler, width=9), pad(targets + filler, width=10))

    assert_close(
        loss(), sum(model(pad([source]), pad([target])) for source, target in zip(sources, targets, strict=True))
    )
    for name, gradient in gradients(loss(), model).items():
        weight, direction, ends = model.get_parameter(name), torch.randn_like(gradient), []
        for step in (1e-6, -2e-6, 1e-6):
            weight.data += step * direction
            ends.append(loss().item())
        assert (ends[0] - ends[1]) / 2e-6 == pytest.approx((gradient * direction).sum().item(), rel=1e-3, abs=1e-4), (
            name
        )


def test_several_heads_attend_as_pytorchs_do():
    ours = MultiHeadAttention(GlobalAttention(DotScore(4)), 12, heads=3)
    theirs = torch.nn.MultiheadAttention(12, 3, bias=False, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.out_proj.weight.data = torch.eye(12)
    source, queries = Padded(torch.randn(2, 5, 12), torch.tensor([5, 3])), torch.randn(2, 4, 12)
    found = ours(queries.flatten(0, 1), ours.remember(source), torch.zeros(8))
    assert_close(
        found, tuple(each.flatten(0, 1) for each in theirs(queries, source.values, source.values, ~source.mask))
    )


def test_copying_mixes_two_distributions_and_can_write_only_the_source():
    model, (sources, targets) = tiny_model(copy_attention=True).eval(), sentences()
    log_probs, _ = model.writer.read(model.encode(pad(sources)), pad(targets))
    assert_close(log_probs.exp().sum(-1), torch.ones(4, 9))
    model.writer.copy_gate.bias.data += 50
    log_probs, _ = model.writer.read(model.encode(pad(sources)), pad(targets))
    assert all(
        row[:, source.unique()].exp().sum(-1).min() > 0.999 for row, source in zip(log_probs, sources, strict=True)
    )


def test_r_drop_is_the_mean_loss_plus_its_share_of_both_divergences():
    model, (source, target) = (
        tiny_model(r_drop=5.0, dropout=0.3, label_smoothing=0.0),
        (pad(rows[:1]) for rows in sentences()),
    )
    torch.manual_seed(1)
    found = model(source, target)
    torch.manual_seed(1)
    doubled = Padded(target.values.repeat(2, 1), target.lengths.repeat(2))
    first, second = model.writer.read(model.encode(model.writer.views(source)), doubled)[0]
    losses = sum(F.nll_loss(each, target.values[0], reduction="sum") for each in (first, second))
    divergences = sum(F.kl_div(*pair, reduction="sum", log_target=True) for pair in ((first, second), (second, first)))
    assert divergences > 0.01
    assert_close(found, (losses + 5 / 2 * divergences) / 2)

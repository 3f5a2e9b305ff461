"""The graph path against the eager one: on a CPU through a stand-in, and on a GPU for real."""

import copy
from functools import partial

import pytest
import torch
from torch.testing import assert_close

import seqkit
from helpers import last_weights, pad, random_rows, tiny_model, tiny_recipe
from seqkit.data.batching import to_device
from seqkit.task import Loss
from seqkit.train import cuda_graphs, loop, module
from seqkit.train.cuda_graphs import GraphedStep


def stand_in(function, sample):
    """Like make_graphed_callables: warms up for real, has fixed shapes, and reuses all its buffers."""
    trained = [tensor for tensor in sample if tensor.requires_grad]
    warm = function(*sample)
    outputs = [output.detach().clone() for output in warm]
    buffers = torch.autograd.grad(warm[0].sum(), trained, allow_unused=True)
    buffers = [None if buffer is None else buffer.contiguous().clone() for buffer in buffers]

    class Replay(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            for static, new in zip(sample, inputs, strict=True):
                assert static.shape == new.shape
                if static.data_ptr() != new.data_ptr():
                    static.copy_(new)
            with torch.enable_grad():
                ctx.results = function(*sample)
            return tuple(output.copy_(result).detach() for output, result in zip(outputs, ctx.results, strict=True))

        @staticmethod
        def backward(ctx, gradient, *_):
            found = torch.autograd.grad(ctx.results[0], trained, gradient, allow_unused=True)
            reused = [
                None if new is None else buffer.copy_(new).detach() for buffer, new in zip(buffers, found, strict=True)
            ]
            return *[None] * (len(sample) - len(trained)), *reused

    return Replay.apply


class Step(torch.nn.Module):
    def __init__(self, **settings):
        super().__init__()
        self.model, self.unused = tiny_model(**settings), torch.nn.Linear(1, 1)
        self.model.writer.decoder.combine.requires_grad_(False)

    def forward(self, batch):
        return Loss(self.model(batch["source"], batch["target"]), batch["target"].lengths.sum())


def batches(device):
    for width in (4, 4, 6, 4, 6, 6, 4, 9):
        rows = {name: pad(random_rows([width, int(torch.randint(1, width, ())), 0])) for name in ("source", "target")}
        yield to_device(rows, device)


@pytest.mark.parametrize(
    ("device", "capture", "dropout"),
    [("cpu", stand_in, 0.3), pytest.param("cuda", None, 0.0, marks=pytest.mark.gpu)],
)
@pytest.mark.parametrize("bfloat16", [False, True])
def test_accumulated_gradients_kept_losses_and_statistics_equal_the_eager_ones(device, capture, dropout, bfloat16):
    eager = Step(norm="batch", dropout=dropout).to(device)
    twin, data = copy.deepcopy(eager), list(batches(device))
    graphed, results = GraphedStep(twin, capture), []
    for step, model in ((eager, eager), (graphed, twin)):
        torch.manual_seed(1)
        losses = []
        for at, batch in enumerate(data):
            if at == 3:
                model.zero_grad()  # so that the next gradient, which comes from a graph, is adopted
            with torch.autocast(device, torch.bfloat16, bfloat16):
                losses.append(Loss(*step(batch)))
            losses[-1].total.backward()
        results.append((losses, [weight.grad for weight in model.parameters()], list(model.buffers())))
    assert len(graphed.graphs) == 2
    assert_close(*results, **({"rtol": 0.02, "atol": 0.02} if device == "cuda" else {}))


def test_shapes_past_the_cap_run_eagerly(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "MAX_SHAPES", 1)
    step = Step()
    graphed = GraphedStep(step, stand_in)
    for batch in batches("cpu"):
        assert_close(graphed(batch), tuple(step(batch)))
    assert len(graphed.graphs) == 1


def test_a_whole_run_on_fixed_shapes_equals_the_eager_run(corpus, monkeypatch):
    overrides = {"model.dropout": 0, "trainer.max_steps": 14, "trainer.accumulate_grad_batches": 2}
    overrides |= {"validation.every_steps": 5, "optimizer.name": "sgd", "optimizer.lr": 0.5}
    eager, captured = seqkit.fit(tiny_recipe(corpus), overrides | {"out": "eager"}), []
    monkeypatch.setattr(loop, "uses_graphs", lambda *_: True)
    monkeypatch.setattr(
        module, "GraphedStep", partial(GraphedStep, capture=lambda *args: captured.append(1) or stand_in(*args))
    )
    assert_close(last_weights(seqkit.fit(tiny_recipe(corpus), overrides | {"out": "graphed"})), last_weights(eager))
    assert len(captured) > 1


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_a_gpu_learns_with_graphs(corpus, precision):
    overrides = {"trainer.accelerator": "cuda", "trainer.precision": precision, "precision": "auto"}
    run = seqkit.fit(tiny_recipe(corpus), overrides | {"trainer.max_steps": 300, "optimizer.lr": 0.02})
    assert run.metrics["test/bleu"] > 80

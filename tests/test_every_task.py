"""What must hold for each task, in each of its forms."""

from functools import partial

import numpy as np
import pytest
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing import assert_close

import seqkit
from helpers import gradients, last_weights, stopped_and_resumed
from seqkit.corpus.preparation import prepare
from seqkit.corpus.splits import Splits
from seqkit.data.batching import collate
from seqkit.loading import open_recipe
from seqkit.train import loop, module
from seqkit.train.graphs import GraphedStep
from test_graphs import stand_in

FORMS = {
    "generate": ("generate", {"model.weight_drop": 0, "model.activation_penalty": 1, "model.change_penalty": 1}),
    "stream": ("generate", {"model.weight_drop": 0, "running_text": True}),
    **{
        kind: ("classify", {"model.pooling": kind, "model.token_dropout": 0})
        for kind in ("max", "mean", "last", "attention")
    },
    "multi-label": ("classify", {"multi_label": True, "model.members": 2, "model.token_dropout": 0}),
    **{kind: ("tag", {"model.output": kind, "model.token_dropout": 0}) for kind in ("crf", "softmax")},
}
SMALL = {
    "data.sample": 60,
    "model": {"embedding_size": 8, "hidden_size": 8, "dropout": 0},
    "trainer": {"max_steps": 8, "precision": "32-true", "accelerator": "cpu"},
    "validation.max_examples": 10,
}
every_form = pytest.mark.parametrize(("recipe", "form"), FORMS.values(), ids=FORMS)


def built(recipe, form):
    task = open_recipe(recipe, SMALL | form)
    return task, prepare(Splits(task)).train, task.build_model()


@every_form
def test_padding_filler_and_neighbours_change_neither_loss_nor_gradients(recipe, form):
    task, examples, model = built(recipe, form)
    total, count = task.loss(model, collate(examples, np.arange(5), fixed_rows=8))
    alone = [task.loss(model, collate(examples, np.array([row]))) for row in range(5)]
    assert_close((total, count), tuple(map(sum, zip(*alone, strict=True))))
    assert_close(gradients(total, model), gradients(sum(loss.total for loss in alone), model), atol=1e-4, rtol=1e-3)


@every_form
def test_a_training_step_reads_nothing_on_the_host(recipe, form):
    """Fake tensors have no values, so whatever would break a CUDA graph fails here."""
    task, examples, model = built(recipe, form | {"model.dropout": 0.1, "model.cell": "gru"})
    batch = collate(examples, np.arange(5), fixed_rows=8)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        batch = {name: type(padded)(*map(mode.from_tensor, padded)) for name, padded in batch.items()}
        loss = (
            task.stream_loss(model, batch, task.initial_state(model, 8))[0]
            if task.stream_window
            else task.loss(model, batch)
        )
        assert len(gradients(loss.total, model)) == len(list(model.parameters()))


@every_form
def test_graphs_and_resuming_change_nothing(recipe, form, monkeypatch):
    overrides = SMALL | form | {"optimizer.name": "sgd", "optimizer.lr": 0.3}
    unbroken, resumed = stopped_and_resumed(recipe, overrides, stops={3})
    assert_close(last_weights(resumed), last_weights(unbroken), rtol=0, atol=0)
    monkeypatch.setattr(loop, "uses_graphs", lambda *_: True)
    monkeypatch.setattr(module, "GraphedStep", partial(GraphedStep, capture=stand_in))
    assert_close(last_weights(seqkit.fit(recipe, overrides | {"out": "graphed"})), last_weights(unbroken))


@pytest.mark.gpu
@every_form
def test_real_graphs_change_nothing(recipe, form):
    overrides = SMALL | form | {"optimizer.name": "sgd", "optimizer.lr": 0.3, "trainer.accelerator": "cuda"}
    runs = [seqkit.fit(recipe, overrides | {"cuda_graphs": graphs, "out": str(graphs)}) for graphs in (True, False)]
    assert_close(*map(last_weights, runs), atol=1e-3, rtol=1e-3)

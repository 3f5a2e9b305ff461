"""The contract suite on each task, in each of its forms, and the same through the graph code."""

from functools import partial

import pytest
from torch.testing import assert_close

import seqkit
from helpers import last_weights
from seqkit.testing import TaskContract
from seqkit.train import loop, module
from seqkit.train.cuda_graphs import GraphedStep
from test_graphs import stand_in

TEXT = {"data.sample": 200, "model": {"embedding_size": 16, "hidden_size": 16}, "optimizer.lr": 0.02}
WRITING = TEXT | {"search.max_length": 8}


class Form(TaskContract):
    """A further form of a task. Ranks start slowly, and are tried on the task's main form."""

    test_two_ranks_agree_with_one = None

    def exact(self):
        """Graphs pad to other shapes, which would draw other dropout masks."""
        callbacks = ["seqkit.train.probes.WithoutDropout"]
        return {"trainer.max_steps": 8, "trainer.callbacks": callbacks, "optimizer": {"name": "sgd", "lr": 0.1}}

    def test_graphs_change_nothing(self, monkeypatch):
        eager = self.trial.fit("eager", self.exact())
        monkeypatch.setattr(loop, "uses_graphs", lambda *_: True)
        monkeypatch.setattr(module, "GraphedStep", partial(GraphedStep, capture=stand_in))
        assert_close(last_weights(self.trial.fit("graphed", self.exact())), last_weights(eager), atol=1e-4, rtol=1e-4)

    @pytest.mark.gpu
    def test_real_graphs_train_as_the_eager_code_does(self):
        overrides = {**self.trial.overrides, "trainer.accelerator": "cuda"}
        graphed, eager = (
            seqkit.fit(self.recipe, overrides | {"cuda_graphs": on, "out": str(on)}) for on in (True, False)
        )
        assert graphed.metrics["valid/loss"] == pytest.approx(eager.metrics["valid/loss"], rel=0.1)


class Main(Form):
    test_two_ranks_agree_with_one = TaskContract.test_two_ranks_agree_with_one


class TestTranslation(Main):
    recipe, overrides = "translate", WRITING


class TestExtendedTranslation(Form):
    recipe = "translate"
    overrides = WRITING | {
        "model.copy_attention": True,
        "model.coverage": 1,
        "model.heads": 2,
        "model.r_drop": 1,
        "subword_sampling": 0.2,
    }


class TestGeneration(Main):
    recipe, overrides = "generate", WRITING | {"model.activation_penalty": 1, "model.change_penalty": 1}


class TestRunningText(Form):
    recipe, overrides = "generate", WRITING | {"running_text": True}


class TestClassification(Main):
    recipe, overrides = "classify", TEXT | {"optimizer.average": 0.5}


class TestAttentionPooling(Form):
    recipe, overrides = "classify", TestClassification.overrides | {"model.pooling": "attention"}


class TestLastPooling(Form):
    recipe, overrides = "classify", TestClassification.overrides | {"model.pooling": "last"}


class TestMultiLabel(Form):
    recipe, overrides = "classify", TEXT | {"multi_label": True, "model.members": 2, "model.pooling": "mean"}


class TestTagging(Main):
    recipe, overrides = "tag", TEXT | {"model.output": "crf"}


class TestSoftmaxTagging(Form):
    recipe, overrides = "tag", TEXT | {"model.output": "softmax"}


class TestSpeech(Main):
    recipe = "transcribe"
    overrides = TEXT | {"data.sample": 30, "model.channels": 4, "model.encoder_layers": 1, "search.beam_size": 2}


class TestCaptioning(Main):
    recipe, overrides = "caption", WRITING | {"data.sample": 50, "image_size": 20}


class TestForecasting(Main):
    recipe, overrides = "forecast", {"data.sample": 600, "horizon": 10, "optimizer.lr": 0.02}


class TestIteratedForecasting(Form):
    recipe, overrides = "forecast", TestForecasting.overrides | {"model.method": "iterated"}

"""The checks, as a class that pytest collects once a task's tests derive from it."""

from contextlib import suppress
from math import isclose
from typing import Any, ClassVar

import numpy as np
import torch

from seqkit.data.batching import collate
from seqkit.errors import Interrupted, RankLost
from seqkit.infer.evaluation import Evaluation
from seqkit.loading import Overrides, RecipeLike
from seqkit.testing.capture import check_capture
from seqkit.testing.trial import ContractError, Trial, first_difference, gradients, is_same_text, last_weights

_SHORT = {"trainer.max_steps": 6, "validation.max_examples": 20}


class TaskContract:
    recipe: ClassVar[RecipeLike]
    """A recipe with a little data, on which the task learns quickly."""
    overrides: ClassVar[Overrides] = {}
    steps: ClassVar[int] = 40
    """The updates in which the loss must fall."""
    trial: ClassVar[Trial]

    @classmethod
    def setup_class(cls) -> None:
        cls.trial = Trial(cls.recipe, cls.overrides, cls.steps)

    @classmethod
    def teardown_class(cls) -> None:
        cls.trial.scratch.cleanup()

    def test_the_loss_falls(self) -> None:
        predictor, examples = self.trial.trained(), self.trial.corpus.train
        batch = collate(examples, np.arange(0, len(examples), 1 + len(examples) // 64))
        torch.manual_seed(predictor.task.recipe.seed)
        with torch.no_grad():
            losses = [
                predictor.task.loss(model.eval(), batch) for model in (predictor.task.build_model(), predictor.model)
            ]
        before, after = (float(total / count) for total, count in losses)
        if not after < before - 0.02 * abs(before):
            raise ContractError(
                f"In {self.steps} updates the loss went from {before:.4g} to {after:.4g}. Check that `loss` compares "
                "the model's output with the answer and is not detached; or give the test more `steps`."
            )

    def test_every_parameter_gets_a_gradient(self) -> None:
        predictor = self.trial.trained()
        model = predictor.model.train()
        rows = (collate(self.trial.corpus.train, np.array([row])) for row in self.trial.indices())
        found = [gradients(predictor.task.loss(model, batch).total, model) for batch in rows]
        if idle := [name for name in found[0] if not any(each[name].any() for each in found)]:
            raise ContractError(
                f"The loss gives no gradient to {', '.join(idle)}. Use them in `loss`, remove them, "
                "or freeze them with `requires_grad_(False)`."
            )

    def test_padding_and_neighbours_change_nothing(self) -> None:
        predictor, examples = self.trial.trained(), self.trial.corpus.train
        task, model = predictor.task, predictor.model
        alone = [task.loss(model, collate(examples, np.array([row]))) for row in self.trial.indices()]
        total, count = (torch.stack(parts).sum() for parts in zip(*alone, strict=True))
        expected = gradients(total, model)
        remedies = {
            False: "Return a sum over the rows, not a mean, and keep padding out with `Padded.mask`.",
            True: "Rows of length 0 are filler and must add nothing, not even NaN, and no batch is sure to be tight.",
        }
        for with_filler, remedy in remedies.items():
            loss = task.loss(model, self.trial.batch(with_filler))
            found, single = (tuple(float(part.detach()) for part in each) for each in (loss, (total, count)))
            if not np.allclose(found, single, 1e-3, 1e-4):
                raise ContractError(f"A batch's loss and count are {found}, but its rows' add up to {single}. {remedy}")
            if name := first_difference(expected, gradients(loss.total, model), 1e-3):
                raise ContractError(f"A batch's gradient of {name} is not the sum of its rows'. {remedy}")

        records = self.trial.corpus.valid
        together, singly = (each.predict_records(records) for each in (predictor, self.trial.trained(batch_size=1)))
        for record, first, second in zip(records, together, singly, strict=True):
            if not is_same_text(first.text, second.text):
                raise ContractError(
                    f"{record.where} gets {second.text!r} alone, but {first.text!r} in a batch. "
                    "In `predict`, keep padding out with `Padded.mask`, and let no row see another."
                )

    def test_a_saved_model_predicts_the_same(self) -> None:
        in_memory, remedy = (
            self.trial.run.metrics,
            (
                "Return all that `learn` finds, and read it from `self.assets`. Keep what the model learns or draws "
                "at random in parameters or buffers."
            ),
        )
        torch.manual_seed(1234)
        try:
            loaded = Evaluation(self.trial.trained(), self.trial.corpus.valid).scores("valid")
        except (AttributeError, KeyError) as error:
            raise ContractError(f"The saved model fails with {error!r}. {remedy}") from error
        for name, value in loaded.items():
            if isinstance(value, float) and not isclose(value, float(in_memory[name]), rel_tol=1e-5):
                raise ContractError(f"{name} was {in_memory[name]} in training, but is {value} after loading. {remedy}")

    def test_resuming_is_exact(self) -> None:
        stopping: dict[str, Any] = {
            "trainer.callbacks": ["seqkit.train.probes.StopHalfway"],
            "checkpoint.every_steps": 1,
        }
        unbroken = self.trial.fit("unbroken", _SHORT)
        with suppress(Interrupted):
            self.trial.fit("resumed", _SHORT | stopping)
        resumed = self.trial.fit("resumed", _SHORT | stopping)
        if name := first_difference(last_weights(unbroken), last_weights(resumed), 0):
            raise ContractError(
                f"A stopped and resumed run ends with another {name} than an unbroken one. Draw random numbers from "
                "torch in `loss` and from `rng` in `augment`, and keep counters in the model's buffers."
            )

    def test_two_ranks_agree_with_one(self) -> None:
        # Without dropout, and with plain steps, which do not blow rounding up as Adam's first ones do.
        plain: dict[str, Any] = {
            "trainer.callbacks": ["seqkit.train.probes.WithoutDropout"],
            "optimizer": {"name": "sgd", "lr": 0.1, "args": {}},
        }
        one = self.trial.fit("one", _SHORT | plain)
        try:
            two = self.trial.fit("two", _SHORT | plain | {"trainer.devices": 2})
        except RankLost as error:
            raise ContractError(
                "The second rank failed, as its output shows. It must be able to import the task, and gets nothing "
                "from `learn` but `self.assets`."
            ) from error
        if name := first_difference(last_weights(one), last_weights(two), 1e-4):
            raise ContractError(
                f"Two ranks end with another {name} than one. `loss` must return a sum over rows and the count of "
                "what it sums, use no statistic of the whole batch, and not depend on its process."
            )

    def test_the_step_is_safe_to_capture(self) -> None:
        predictor = self.trial.trained()
        if predictor.task.capturable:
            check_capture(predictor.task, predictor.model, self.trial.batch(with_filler=True))

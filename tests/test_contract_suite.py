import pytest

from seqkit.testing import ContractError, TaskContract

RECIPE = {"data.sample": 100, "data.batch_tokens": 64, "optimizer.lr": 0.05, "trainer.gradient_clip_val": 0}


class TestSoundTask(TaskContract):
    recipe = RECIPE | {"task": "broken_tasks:Sound"}


@pytest.mark.parametrize(
    ("task", "check", "advice"),
    [
        ("LearnsNothing", "the_loss_falls", "not detached"),
        ("SpareLayer", "every_parameter_gets_a_gradient", "spare.weight, spare.bias"),
        ("ReadsPadding", "padding_and_neighbours_change_nothing", "Padded.mask"),
        ("CountsFiller", "padding_and_neighbours_change_nothing", "filler"),
        ("PredictsFromNeighbours", "padding_and_neighbours_change_nothing", "In `predict`"),
        ("Averages", "padding_and_neighbours_change_nothing", "not a mean"),
        ("KeepsAnAttribute", "a_saved_model_predicts_the_same", "self.assets"),
        ("DrawsAPlainTensor", "a_saved_model_predicts_the_same", "buffers"),
        ("CountsItsSteps", "resuming_is_exact", "counters"),
        ("Averages", "two_ranks_agree_with_one", "sum over rows"),
        ("NeedsItsProcess", "two_ranks_agree_with_one", "second rank failed"),
        ("ReadsOnTheHost", "the_step_is_safe_to_capture", r"broken_tasks.py:\d+: .*\.item\(\)"),
        ("SelectsRows", "the_step_is_safe_to_capture", r"\[is_real\]"),
        ("ForgetsTheDevice", "the_step_is_safe_to_capture", "torch.ones"),
        ("CopiesFromTheHost", "the_step_is_safe_to_capture", "from the host"),
        ("CountsItsSteps", "the_step_is_safe_to_capture", "Python state"),
    ],
)
def test_each_check_finds_its_fault_and_says_what_to_change(task, check, advice):
    suite = type("Suite", (TaskContract,), {"recipe": RECIPE | {"task": f"broken_tasks:{task}"}})
    suite.setup_class()
    with pytest.raises(ContractError, match=advice):
        getattr(suite(), f"test_{check}")()
    suite.teardown_class()

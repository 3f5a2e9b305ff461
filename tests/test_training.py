import csv
import json
import os
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import seqkit
from helpers import StopAt, last_weights, model_weights, stopped_and_resumed, tiny_recipe
from seqkit.errors import Interrupted
from seqkit.run_folder import RunFolder
from seqkit.task import Loss
from seqkit.train.schedule import Schedule
from seqkit_translation import Translation

ONE_SGD_STEP = {"optimizer.name": "sgd", "optimizer.lr": 1.0, "trainer.max_steps": 1, "model.dropout": 0}


@pytest.fixture
def fit(corpus):
    return lambda overrides: seqkit.fit(tiny_recipe(corpus), overrides)


def flat(run):
    return torch.cat([weight.flatten() for weight in model_weights(run).values()])


def logged(run, column):
    rows = (row for path in sorted(run.folder.glob("logs/*/metrics.csv")) for row in csv.DictReader(path.open()))
    return {int(row["step"]): float(row[column]) for row in rows if row.get(column)}


def script_bleu(monkeypatch, values):
    scores = iter(values)
    monkeypatch.setattr(Translation, "score", lambda *_: {"bleu": next(scores, 0.0)})


def test_a_run_learns_and_leaves_its_files(trained):
    assert trained.metrics["test/bleu"] > 80
    assert json.loads((trained.folder / "metrics.json").read_text()) == trained.metrics
    assert trained.metrics["train/tokens_per_second"] > 0
    assert {"recipe.yaml", "versions.json", "best.ckpt", "last.ckpt", "predictions.txt"} <= set(
        os.listdir(trained.folder)
    )
    assert list(logged(trained, "valid/bleu")) == [150, 300]


@pytest.mark.parametrize("parts", [3, 70])  # 70 leaves some parts without a row
def test_pitfall_10_accumulation_makes_the_update_of_one_batch(fit, parts):
    base = ONE_SGD_STEP | {"trainer.max_steps": 2, "trainer.gradient_clip_val": None}
    assert_close(flat(fit(base | {"trainer.accumulate_grad_batches": parts})), flat(fit(base)))


def test_the_update_is_the_gradient_per_token_with_penalties_and_clipping(fit, monkeypatch):
    def loss(task, model, batch):
        count = batch["target"].lengths.sum()
        return Loss(0.5 * count * model.embedding.weight.sum(), count)

    def embedding(overrides):
        return last_weights(fit(ONE_SGD_STEP | {"trainer.gradient_clip_val": 0} | overrides))["model.embedding.weight"]

    monkeypatch.setattr(Translation, "loss", loss)
    start = embedding({"optimizer.lr": 1e-30})
    assert_close(embedding({}), start - 0.5)
    assert_close(embedding({"optimizer.l1": 0.1, "optimizer.l2": 0.2}), start - 0.5 - 0.1 * start.sign() - 0.4 * start)
    assert_close(embedding({"trainer.gradient_clip_val": 2}), start - 2 / start.numel() ** 0.5)
    assert_close(embedding({"trainer.gradient_clip_val": 0.1, "trainer.gradient_clip_algorithm": "value"}), start - 0.1)


def test_half_precision_with_a_loss_scaler_makes_the_float32_update(fit):
    base = {"model.dropout": 0, "trainer.max_steps": 12, "optimizer.schedule": "constant", "optimizer.args.eps": 0.01}
    half = fit(base | {"trainer.precision": "16-mixed"})
    start, full = flat(fit(base | {"optimizer.lr": 1e-30})), flat(fit(base))
    assert half.metrics["train/skipped_steps"] == 0
    assert (flat(half) - full).norm() < 0.05 * (full - start).norm()


@pytest.mark.parametrize("parts", [1, 2])
def test_pitfall_7_a_run_stopped_at_any_step_ends_as_an_unbroken_one(corpus, parts):
    overrides = {"trainer.max_steps": 12, "data.batch_tokens": 600, "validation.every_steps": 5}  # 4 steps an epoch
    overrides["trainer.accumulate_grad_batches"] = parts
    unbroken, resumed = stopped_and_resumed(tiny_recipe(corpus), overrides, stops={1, 3, 4, 5, 8, 11})
    assert_close(last_weights(resumed), last_weights(unbroken), rtol=0, atol=0)
    assert logged(resumed, "valid/loss") == logged(unbroken, "valid/loss")
    assert list(logged(resumed, "valid/loss")) == [5, 10, 12]
    assert (resumed.metrics["train/steps"], resumed.metrics["train/resumed_from_step"]) == (12, 11)


def test_pitfall_8_the_best_model_and_the_patience_carry_over(fit, monkeypatch):
    overrides = {"validation.every_steps": 1, "validation.patience": 3, "trainer.callbacks": ["helpers.StopAt"]}
    overrides |= {"optimizer.schedule": "constant", "trainer.max_steps": 9}
    at_best = flat(fit(overrides | {"trainer.max_steps": 2, "validation.metric": "loss"}))
    script_bleu(monkeypatch, [1.0, 5.0, 2.0, 3.0, 4.0])
    StopAt.pending = {3}
    with pytest.raises(Interrupted):
        fit(overrides)
    run = fit(overrides)
    assert [run.metrics[key] for key in ("valid/bleu", "train/best_step", "train/steps")] == [5.0, 2, 5]
    assert flat(run).equal(at_best)


def test_pitfall_9_a_failed_save_is_an_error_and_keeps_the_last_checkpoint(fit, monkeypatch):
    before = last_weights(run := fit({}))

    def full_disk(checkpoint, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(torch, "save", full_disk)
    with pytest.raises(seqkit.UserError, match="No space left"):
        fit({"trainer.max_steps": 9, "checkpoint.every_steps": 1})
    assert_close(last_weights(run), before)


def test_a_finished_run_is_reused_extended_and_never_overwritten(fit, corpus):
    first = fit({})
    written = (first.folder / "metrics.json").stat().st_mtime_ns
    assert fit({}).metrics == first.metrics
    assert (first.folder / "metrics.json").stat().st_mtime_ns == written

    other = fit({"model.cell": "gru"})
    assert (first.folder, other.folder) == (Path("runs/translation"), Path("runs/translation-2"))
    longer = fit({"model.cell": "gru", "trainer.max_steps": 15, "search.beam_size": 2})
    assert (longer.folder, longer.metrics["train/resumed_from_step"], longer.metrics["train/steps"]) == (
        other.folder,
        6,
        15,
    )
    assert (
        seqkit.fit(first.folder / "recipe.yaml", {"out": first.folder}).metrics["test/loss"]
        == first.metrics["test/loss"]
    )

    with pytest.raises(seqkit.UserError, match=r"optimizer.lr \(was 0.004, now 0.1\)"):
        fit({"out": first.folder, "optimizer.lr": 0.1})
    Path("changed.tsv").write_text((corpus / "train.tsv").read_text() + "ant\tANT\n")
    with pytest.raises(seqkit.UserError, match="the content of data.train"):
        fit({"out": first.folder, "data.train": "changed.tsv"})
    with pytest.raises(seqkit.UserError, match="something other than a run"):
        fit({"out": "."})


def test_leaving_a_setting_to_the_corpus_makes_another_run_unless_it_comes_out_the_same(fit):
    static_default = fit({"data.batch_tokens": 2048})
    by_corpus = fit({})
    assert by_corpus.folder != static_default.folder
    assert fit({"data.batch_tokens": 256}).folder == by_corpus.folder


def test_a_second_process_in_the_run_folder_is_refused(fit):
    with RunFolder(Path("run")).claimed(), pytest.raises(seqkit.UserError, match="Another process"):
        fit({"out": "run"})


def test_a_time_limit_leaves_a_model_and_a_run_that_goes_on(fit):
    limited = {"trainer.max_time": {"microseconds": 1}, "trainer.max_steps": 3}
    steps = [fit(limited).metrics["train/steps"] for _ in range(4)]
    assert steps == [1, 2, 3, 3]


@pytest.mark.parametrize("name", ["adamw", "sgd"])
def test_a_gradient_that_is_not_finite_is_skipped_and_divergence_stops_the_run(fit, monkeypatch, name):
    real, factors = Translation.loss, iter([1, float("nan"), 1, float("inf")])

    def loss(task, model, batch):
        total, count = real(task, model, batch)
        return Loss(total * next(factors, 1), count)

    monkeypatch.setattr(Translation, "loss", loss)
    run = fit({"optimizer.name": name})
    assert run.metrics["train/skipped_steps"] == 2
    assert flat(run).isfinite().all()
    factors = iter([float("nan")] * 99)
    with pytest.raises(seqkit.UserError, match="diverged.*optimizer.lr"):
        fit({"optimizer.name": name, "trainer.max_steps": 90, "validation.every_steps": 90, "seed": 2})


def test_lightnings_arguments_callbacks_and_loggers(fit, monkeypatch):
    pytest.importorskip("tensorboard")
    script_bleu(monkeypatch, [3.0, 2.0, 1.0])
    stopping = {"class_path": "EarlyStopping", "init_args": {"monitor": "valid/bleu", "mode": "max", "patience": 2}}
    trainer = {"max_steps": 50, "limit_train_batches": 4, "val_check_interval": 0.5, "logger": "tensorboard"}
    run = fit({"trainer": trainer | {"callbacks": [stopping, "ModelCheckpoint"], "num_sanity_val_steps": 0}})
    assert logged(run, "valid/bleu") == {2: 3.0, 4: 2.0, 6: 1.0}
    assert list(run.folder.rglob("events.out.tfevents*"))
    assert list(run.folder.rglob("epoch=*.ckpt"))


def test_without_validation_the_last_weights_are_the_model(fit):
    run = fit({"trainer.limit_val_batches": 0})
    assert run.load().model.embedding.weight.equal(last_weights(run)["model.embedding.weight"])


@pytest.mark.parametrize("kind", ["linear", "cosine"])
def test_a_raised_limit_stretches_the_schedule_without_a_jump(kind):
    for stop in (4, 50, 100):
        schedule = Schedule(kind, warmup_steps=10, total_steps=100)
        rates = [schedule.factor(step) for step in range(stop)]
        schedule.stretch(stop, 300, warmup_steps=30)
        rates += [schedule.factor(step) for step in range(stop, 301)]
        assert max(abs(after - before) for before, after in zip(rates, rates[1:], strict=False)) <= 0.1001
        assert rates[9] == 1
        assert rates[120] > 0.25
        assert min(rates[:300]) > 0
        assert rates[300] == 0


def test_a_trial_too_short_to_warm_up_does_not_rob_the_real_run_of_it(fit):
    fit({"trainer.max_steps": 3})
    rates = logged(run := fit({"trainer.max_steps": 40, "trainer.log_every_n_steps": 1}), "train/lr")
    assert rates[4] < rates[5] < rates[6] < rates[7] > rates[9]
    fit({"trainer.max_steps": 5})
    assert "max_steps: 40" in (run.folder / "recipe.yaml").read_text()


def test_the_schedules_without_an_end():
    assert [Schedule("inverse_sqrt", 4, 9).factor(step) for step in (1, 3, 15)] == [0.5, 1, 0.5]
    assert [Schedule("constant", 4, 9).factor(step) for step in (1, 3, 15)] == [0.5, 1, 1]

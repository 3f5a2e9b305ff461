import json
import random
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import seqkit
from helpers import SMALL_READER, WORDS, command, write_rows
from seqkit.nn import Padded
from seqkit.task import Loss

TINY = SMALL_READER | {"task": "classification"}


def texts(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(1, 7))) for _ in range(count)]


def fit(label, overrides=(), **more):
    for split, seed in (("train", 0), ("test", 1)):
        rows = zip(texts(300, seed), texts(300, seed + 5), strict=True)
        write_rows(f"{split}.jsonl", [{"text": a, "label": label(a, b)} | dict.fromkeys(more, b) for a, b in rows])
    return seqkit.fit(TINY | {"data": {"train": "train.jsonl", "test": "test.jsonl"}}, dict(overrides))


def pets(text, _):
    return "007" if "cat" in text else "None" if "dog" in text else "没有 pet"


@pytest.mark.parametrize("pooling", ["max", "mean", "last", "attention"])
def test_each_pooling_learns_and_does_not_depend_on_the_batch(pooling):
    run = fit(pets, {"model.pooling": pooling})
    assert run.metrics["test/accuracy"] > 0.95
    alone, together = (seqkit.load(run.folder, {"batch_size": n}).predict_detailed(texts(20)) for n in (1, 64))
    for one, other in zip(alone, together, strict=True):
        assert one.details["probabilities"] == pytest.approx(other.details["probabilities"], abs=1e-5)
        assert sum(one.details["probabilities"].values()) == pytest.approx(1)
    assert run.load().predict(["ant cat", "", "dog", "eel"]) == ["007", "", "None", "没有 pet"]


def test_scores_and_tables_agree_with_scikit_learn():
    metrics = pytest.importorskip("sklearn.metrics")
    run = fit(pets, {"trainer.max_steps": 8})
    true, predicted = (
        [pets(text, "") for text in texts(300, 1)],
        (run.folder / "predictions.txt").read_text().splitlines(),
    )
    assert 0.3 < run.metrics["test/accuracy"] == metrics.accuracy_score(true, predicted) < 1
    assert run.metrics["test/macro_f1"] == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    report = json.loads((run.folder / "report.json").read_text())
    assert [row[1:] for row in report["Confusion matrix"][1:]] == metrics.confusion_matrix(true, predicted).tolist()
    expected = zip(*metrics.precision_recall_fscore_support(true, predicted, zero_division=0), strict=True)
    assert [row[1:] for row in report["By class"][1:]] == [pytest.approx(list(row)) for row in expected]
    assert "Confusion matrix\ntrue \\ predicted  007" in command("test", run.folder)[1]


@pytest.mark.parametrize("spell", [list, ", ".join, json.dumps, str])
def test_several_labels_or_none(spell):
    run = fit(lambda text, _: spell([word for word in ("dog", "cat") if word in text]), {"multi_label": True})
    assert run.metrics["test/accuracy"] > 0.95
    assert run.load().predict(["dog eel cat", "eel", "dog"]) == ["cat,dog", "", "dog"]


def test_a_second_text_makes_pairs():
    run = fit(lambda a, b: str(("cat" in a) != ("dog" in b)), {"trainer.max_steps": 200}, text2=True)
    assert run.metrics["test/accuracy"] > 0.95
    assert run.load().predict([{"text": "cat", "text2": "eel"}, {"text": "cat", "text2": "dog"}]) == ["True", "False"]


@pytest.mark.parametrize(("weights", "expected"), [({}, 0.2), ("balanced", 0.5), ({1: 16}, 0.8)])
def test_class_weights_move_the_probabilities_as_theory_says(weights, expected):
    write_rows("a.jsonl", [{"text": "same", "label": label} for label in [1] * 10 + [0] * 40])
    run = seqkit.fit(
        TINY, {"data": {"train": "a.jsonl", "valid": "a.jsonl"}, "class_weights": weights, "model.dropout": 0}
    )
    assert run.load().predict_detailed(["same"])[0].details["probabilities"]["1"] == pytest.approx(expected, abs=0.05)


def test_pitfall_6_a_label_unseen_in_training_is_named_and_scored_as_wrong(capsys):
    Path("train.csv").write_text("text,label\n" + "good,yes\nbad,no\n" * 20)
    Path("test.csv").write_text("text,label\ngood,yes\nbad,no\ngood,maybe\nbad,no\ngood,\n")
    run = seqkit.fit(TINY, {"data": {"train": "train.csv", "valid": "test.csv", "test": "test.csv"}})
    messages = capsys.readouterr().err
    assert messages.index("test.csv:4: the label 'maybe' is not in the training data") < messages.index("updates of")
    assert "test.csv:6: a row with an empty field is not scored" in messages
    assert run.metrics["test/accuracy"] == run.metrics["valid/accuracy"] == 0.75


@pytest.mark.parametrize(
    ("rows", "overrides", "message"),
    [
        ([{"text": f"t{n}", "label": "x"} for n in range(30)], {}, "at least two different labels"),
        ([{"text": f"t{n}", "label": f"words {n}"} for n in range(30)], {}, "a label of its own"),
        ([{"text": "t", "label": ["x"]}], {}, "a.jsonl:1: label is a list.*multi_label=true"),
        ([{"text": f"t{n}", "label": "xy"[n % 2]} for n in range(9)], {"class_weights.z": 2}, "class_weights.z is not"),
    ],
)
def test_labels_that_cannot_be_meant_are_refused(rows, overrides, message):
    with pytest.raises(seqkit.UserError, match=message):
        seqkit.check(TINY, {"data.train": write_rows("a.jsonl", rows)} | overrides)


def test_adversarial_vectors_move_uphill_by_their_share_and_only_in_training():
    reader = (
        fit(pets, {"trainer.max_steps": 1, "model": {"adversarial": 0.2, "dropout": 0, "token_dropout": 0}})
        .load()
        .model[0]
        .reader
    )
    steps, seen = Padded(torch.randint(4, 9, (2, 3, 15)), torch.tensor([3, 1])), []

    def loss_of(embedded):
        seen.append(embedded.values)
        return Loss(embedded.values[:, 0, 0].sum(), torch.tensor(1))

    clean, moved = reader.eval().loss(loss_of, steps), reader.train().loss(loss_of, steps)
    assert_close(moved.total - clean.total, 0.2 / 2 * seen[0].norm(dim=(1, 2)).sum())
    assert (seen[-1] != seen[0]).sum() == 2


def test_members_differ_and_their_probabilities_are_averaged():
    predictor = fit(pets, {"model.members": 2, "trainer.max_steps": 9}).load()
    members, found = predictor.model, []
    for predictor.model in (members[:1], members[1:], members):
        found.append(predictor.predict_detailed(["cat dog"])[0].details["probabilities"]["007"])
    assert found[0] != found[1]
    assert found[2] == pytest.approx((found[0] + found[1]) / 2)

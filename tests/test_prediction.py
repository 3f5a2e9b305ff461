import json
import os
import shutil
from pathlib import Path

import pytest
import sacrebleu
import torch

import seqkit
from helpers import tiny_recipe
from seqkit import metrics


def column(corpus, at):
    return [line.split("\t")[at] for line in (corpus / "test.tsv").read_text().splitlines()[1:]]


def test_pitfall_11_scores_are_sacrebleus_on_the_written_output(corpus):
    run = seqkit.fit(tiny_recipe(corpus), {"trainer.max_steps": 60, "optimizer.lr": 0.02, "batch_size": 7})
    written, references = (run.folder / "predictions.txt").read_text().splitlines(), [column(corpus, 1)]
    assert 1 < run.metrics["test/bleu"] < 99
    assert run.metrics["test/bleu"] == sacrebleu.corpus_bleu(written, references).score
    assert run.metrics["test/chrf"] == sacrebleu.corpus_chrf(written, references).score
    assert seqkit.test(run.folder / "model") == {key: value for key, value in run.metrics.items() if "test/" in key}


@pytest.mark.parametrize("search", [{"n_best": 3}, {"method": "greedy"}, {"method": "sample", "temperature": 2}])
def test_pitfall_16_the_batch_size_changes_nothing(trained, corpus, search):
    alone, together = (
        seqkit.load(trained.folder, {"batch_size": size, "search": search}).predict_detailed(column(corpus, 0))
        for size in (1, 64)
    )
    for one, other in zip(alone, together, strict=True):
        found, expected = (each.alternatives or [each.as_json()] for each in (one, other))
        assert len(found) == search.get("n_best", 1)
        assert found == [entry | {"score": pytest.approx(entry["score"], abs=1e-4)} for entry in expected]


def test_pitfall_17_a_cut_output_is_reported(trained, capsys):
    assert seqkit.load(trained.folder, {"search.max_length": 2}).predict(["ant bee cat dog eel"]) == ["EEL DOG"]
    assert "input 1: the output was cut at 2 tokens" in capsys.readouterr().err


def test_a_long_input_is_read_whole_or_refused(trained):
    model = seqkit.load(trained.folder, {"max_input_length": 400})
    assert "has 301 tokens and was read whole" in model.predict_detailed(["ant " * 300])[0].warning
    with pytest.raises(seqkit.UserError, match="input 2: 501 tokens are past the limit of 400"):
        model.predict(["ant", "ant " * 500])


def test_pitfall_29_a_copied_model_needs_nothing_else(trained, corpus):
    shutil.copytree(corpus, "corpus")
    pieces = seqkit.fit(tiny_recipe("corpus"), {"tokenizer.type": "sentencepiece", "out": "first"}).folder
    given = {"tokenizer.type": "sentencepiece", "tokenizer.model": pieces / "model/assets/tokenizer.sentencepiece"}
    run = seqkit.fit(tiny_recipe("corpus"), given | {"target_tokenizer.type": "characters", "out": "second"})
    expected = run.load().predict_detailed(column(corpus, 0))
    shutil.copytree("second/model", "别 处")
    for folder in ("corpus", "first", "second"):
        shutil.rmtree(folder)
    assert seqkit.load("别 处").predict_detailed(column(corpus, 0)) == expected
    assert os.getcwd() not in Path("别 处/settings.json").read_text()


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_pitfall_28_checkpoints_hold_no_pickled_objects_and_one_that_does_is_refused(corpus):
    run = seqkit.fit(tiny_recipe(corpus))
    assert "state_dict" in torch.load(run.folder / "best.ckpt", weights_only=True)
    checkpoint = torch.load(run.folder / "last.ckpt", weights_only=True)
    torch.save(checkpoint | {"extra": Trap()}, run.folder / "last.ckpt")
    with pytest.raises(seqkit.UserError, match="pickled objects"):
        seqkit.fit(tiny_recipe(corpus), {"trainer.max_steps": 9})
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    "name", ["settings.json", "weights.safetensors", "assets/tokenizer.words", "assets/index.json"]
)
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("[1")])
def test_a_damaged_model_folder_is_refused(trained, name, damage):
    damage(shutil.copytree(trained.folder / "model", Path("copy")) / name)
    with pytest.raises(seqkit.UserError, match="copy"):
        seqkit.load("copy")


def test_a_newer_format_and_a_changed_architecture_are_refused(trained):
    settings = shutil.copytree(trained.folder / "model", Path("copy")) / "settings.json"
    with pytest.raises(seqkit.UserError, match="model.residual cannot change after training"):
        seqkit.load("copy", {"model.residual": False})
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"format_version": 99}))
    with pytest.raises(seqkit.UserError, match="format version 99"):
        seqkit.load("copy")


def test_chinese_is_scored_by_characters():
    hypotheses, references = ["我们明天去北京看朋友。"], ["我们明天去上海看Tom。"]
    scores = metrics.bleu(hypotheses, references)
    assert scores["bleu"] == sacrebleu.corpus_bleu(hypotheses, [references], tokenize="zh").score > 0
    assert [metrics.bleu_tokenizer_for([text]) for text in ("A sign that says 中 here.", "これは本です。")] == [
        "13a",
        "char",
    ]


def test_rouge_and_exact_match():
    assert metrics.rouge_l(["Über a b c", "我爱你"], ["über b, x c", "我你"]) == pytest.approx((0.75 + 0.8) / 2)
    assert metrics.exact_match(["a", "b"], ["a", "B"]) == 0.5

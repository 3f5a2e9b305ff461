"""Search options, mixed corpora, fine-tuning and significance, as a user meets them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import seqkit
from helpers import command, model_weights, tiny_recipe, write_rows
from seqkit.corpus.preparation import prepare
from seqkit.corpus.splits import Splits
from seqkit.data import START, TokenizerSettings, learn_tokenizer
from seqkit.loading import open_recipe
from seqkit.search import Hypothesis
from seqkit.sections import SearchSettings

every_method = pytest.mark.parametrize("method", ["beam", "greedy", "sample"])


def predict(run, inputs, **overrides):
    return seqkit.load(run.folder, overrides).predict_detailed(inputs)


@pytest.fixture(scope="module")
def weak(corpus, tmp_path_factory):
    overrides = {"seed": 2, "model.hidden_size": 16, "trainer.max_steps": 30, "optimizer.lr": 0.02}
    return seqkit.fit(tiny_recipe(corpus), overrides | {"out": tmp_path_factory.mktemp("weak") / "run"})


@every_method
def test_rules_hold_in_each_search(trained, method):
    def words(**rules):
        return predict(trained, ["cat cat cat dog"], search={"method": method, **rules})[0].text.split()

    assert words().count("CAT") > 1 and "DOG" in words()
    assert words(prefix="HEN ANT")[:2] == ["HEN", "ANT"]
    assert words(no_repeat_ngram=1).count("CAT") == words(repetition_penalty=1e6).count("CAT") == 1
    assert "DOG" not in words(banned=["DOG"]) and "DOG CAT" not in " ".join(words(banned=["DOG CAT"]))


def test_what_cannot_work_is_refused_by_name(trained):
    status, _, said = command("predict", trained.folder, "search.banned=zebra", stdin=b"ant\n")
    assert status == 2 and "search.banned: the model's vocabulary cannot spell 'zebra'" in said
    for recipe, overrides, message in (
        ("generate", {"search.prefix": "Once"}, "search.prefix is not for language models"),
        ("generate", {"search.coverage_penalty": 1}, "search.coverage_penalty is not a setting"),
        ("translate", {"model.copy_attention": True, "tokenizer.type": "words"}, "needs one vocabulary"),
        ("translate", {"mode": "score", "search.lm": "lm"}, "has no part in mode=score"),
        ("translate", {"model.heads": 3}, "must divide"),
        ("translate", {"data.mix": [{"train": "a.tsv", "wieght": 2}]}, "data.mix has a bad wieght in entry 1"),
    ):
        with pytest.raises(seqkit.UserError, match=message):
            open_recipe(recipe, overrides)


def test_a_given_pair_scores_as_the_search_scored_it_alone_and_in_an_ensemble(trained, weak):
    sources = ["ant bee cat", "dog eel"]
    for members in ([], [weak.folder]):
        found = predict(trained, sources, search={"ensemble": members})
        pairs = [{"source": source, "target": each.text} for source, each in zip(sources, found, strict=True)]
        scored = predict(trained, pairs, mode="score", search={"ensemble": members})
        assert [float(each.text) for each in scored] == pytest.approx(
            [each.details["score"] for each in found], abs=1e-3
        )
    assert found[0].details["score"] < predict(trained, sources)[0].details["score"] - 0.1


def test_alignments_of_reversed_words_run_backwards(trained):
    (found,) = predict(trained, ["ant bee cat dog"], alignments=True)
    sources, targets = zip(*found.details["alignments"], strict=True)
    assert targets == (0, 1, 2, 3) and list(sources) == sorted(sources, reverse=True) and sources[0] > sources[-1]


def test_the_coverage_penalty_is_that_of_the_attention_along_the_output(trained):
    from seqkit.data.batching import collate
    from seqkit.data.examples import Examples
    from seqkit.data.records import Record

    plain, penalised = (
        predict(trained, ["ant bee cat"], search={"method": "greedy", "coverage_penalty": each})[0]
        for each in (0, 0.01)
    )
    predictor = trained.load()
    batch = collate(
        Examples.of(predictor.task.encode([Record({"source": "ant bee cat", "target": plain.text}, "")])), np.arange(1)
    )
    weights = predictor.model.writer.read(predictor.model.encode(batch["source"]), batch["target"])[1]
    expected = 0.01 * weights[0].sum(0).clamp(1e-4, 1).log().sum().item() / 4
    assert expected < -1e-4 and penalised.details["score"] - plain.details["score"] == pytest.approx(expected, abs=1e-5)


def test_fusion_and_ensembles_need_the_same_tokens_and_travel_with_the_model(corpus, trained, weak):
    recipe = tiny_recipe(corpus) | {"tokenizer": {"type": "sentencepiece"}, "search.max_length": 4}
    subwords = seqkit.fit(recipe, {"out": "subwords"})
    lines = {
        "data.train": write_rows("lm.jsonl", [{"text": f"HEN HEN HEN HEN {n}"} for n in range(40)]),
        "optimizer.lr": 0.03,
    }
    model = subwords.folder / "model/assets/tokenizer.sentencepiece"
    lm = seqkit.fit(
        {"task": "generation", "tokenizer.model": model, "model.hidden_size": 16, "trainer.max_steps": 40}, lines
    )
    assert predict(subwords, ["ant"], search={"lm": lm.folder, "lm_weight": 5})[0].text.startswith("HEN")
    assert not predict(subwords, ["ant"])[0].text.startswith("HEN")
    for search in ({"lm": lm.folder}, {"ensemble": [subwords.folder]}):
        with pytest.raises(seqkit.UserError, match=f"search.{next(iter(search))}: "):
            predict(trained, ["ant"], search=search)
    member = shutil.copytree(trained.folder, "member")
    both = seqkit.fit(tiny_recipe(corpus), {"search.ensemble": [member], "out": "both"})
    shutil.rmtree(member)
    assert seqkit.test(both.folder)["test/bleu"] == both.metrics["test/bleu"] > 50


def test_sampled_subwords_spell_the_same_text_and_follow_the_seed():
    task = open_recipe("translate", {"data.sample": 300, "subword_sampling": 0.2})
    example = prepare(Splits(task)).train[0]
    variants = [task.augment(example, np.random.default_rng(seed))["target"] for seed in (0, 0, *range(20))]
    assert variants[0] == variants[1] and len(set(map(tuple, variants))) > 2
    assert set(task.tokenizer("target").decode(variants)) == set(
        task.tokenizer("target").decode([example["target"].tolist()])
    )


def test_mixed_corpora_come_by_weight_with_their_tags_and_filters_report(corpus, capsys):
    write_rows("news.jsonl", [{"source": "elk", "target": "ELK"}] * 9 + [{"source": "yak", "target": "Y " * 9}])
    write_rows("web.jsonl", [{"source": "owl", "target": "OWL"}] * 40)
    mix = [{"train": "news.jsonl", "weight": 3, "tag": "news"}, {"train": "web.jsonl", "weight": 0.25}]
    task = open_recipe(tiny_recipe(corpus), {"data.mix": mix, "filter.max_ratio": 3})
    examples = prepare(Splits(task)).train
    sources = task.tokenizer("source").decode([examples[at]["source"][:-1].tolist() for at in range(len(examples))])
    assert (len(sources), sources.count("news elk"), sources.count("owl")) == (437, 27, 10)
    assert "news.jsonl:10: its sides have 2 and 9 tokens, past filter.max_ratio" in capsys.readouterr().err


def test_fine_tuning_starts_from_the_model_and_leaves_frozen_parts_alone(trained, corpus):
    recipe = {
        "task": "translation",
        "data.train": corpus / "test.tsv",
        "start_from": trained.folder,
        "trainer.max_steps": 3,
    }
    tuned = seqkit.fit(recipe, {"freeze": ["encoder", "embedding"]})
    before, after = model_weights(trained), model_weights(tuned)
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert (
        changed
        and all(name.startswith("writer.") for name in changed)
        and tuned.load().predict(["ant bee"]) == ["BEE ANT"]
    )
    assert "start_from" not in json.dumps(json.loads((tuned.folder / "model/settings.json").read_text())).replace(
        '"start_from": null', ""
    )
    for overrides, message in (
        ({"freeze": ["decoder"]}, "Its parts are .*writer.decoder"),
        ({"tokenizer.type": "characters"}, "tokenizer.type must stay words"),
        ({"model.hidden_size": 8}, "other `model` settings"),
    ):
        with pytest.raises(seqkit.UserError, match=message):
            seqkit.check(recipe, overrides)


def test_fine_tuning_refuses_labels_that_the_model_lacks():
    base = seqkit.fit("classify", {"data.sample": 40, "trainer.max_steps": 1, "model.hidden_size": 8})
    rows = write_rows("a.jsonl", [{"text": f"text {n}", "label": "new"} for n in range(30)])
    with pytest.raises(seqkit.UserError, match="start_from.*the label 'new'"):
        seqkit.check("classify", {"start_from": base.folder, "data.train": rows})


def test_check_reports_unknown_tokens_duplicates_and_overlap():
    Path("a.tsv").write_text("a b.\tA\na b.\tA\nc d.\tC\n")
    Path("b.tsv").write_text("a b.\tA\nc d.\tX\nc e.\tC\nf f.\tF\n")
    report = seqkit.check("translate", {"data": {"train": "a.tsv", "valid": "b.tsv"}, "tokenizer.type": "words"})
    assert "source: 25.00% of the validation" in report and "duplicates: 1 rows" in report
    assert "overlap: 2 of 4 valid inputs are in data.train, 1 with the same answer" in report


def test_the_bootstrap_tells_a_real_difference_from_none(trained, weak):
    real, none = (seqkit.test(weak.folder, {"against": each.folder, "bootstrap": 50}) for each in (trained, weak))
    assert (
        real["test/chrf_low"]
        < real["test/chrf"]
        < real["test/chrf_high"]
        < real["against/chrf"]
        == trained.metrics["test/chrf"]
    )
    assert real["against/chrf_p_value"] < 0.05 and none["against/chrf_p_value"] == 1


def test_check_finds_overlap_with_a_mixed_corpus(corpus):
    report = seqkit.check(tiny_recipe(corpus), {"data.mix": [{"train": corpus / "test.tsv", "tag": "x", "weight": 3}]})
    assert "overlap: 30 of 30 test inputs are in data.train or data.mix" in report


def test_fine_tuning_refuses_a_tag_that_the_model_cannot_spell(trained, corpus):
    mix = [{"train": corpus / "test.tsv", "tag": "<med>"}]
    with pytest.raises(seqkit.UserError, match="cannot spell the tag <med>"):
        seqkit.check(tiny_recipe(corpus), {"start_from": trained.folder, "data.mix": mix})


def test_a_frozen_batch_norm_keeps_its_statistics(corpus):
    weights = model_weights(seqkit.fit(tiny_recipe(corpus), {"model.norm": "batch", "freeze": ["encoder"]}))
    assert not weights["encoder.norms.0.running_mean"].any()


def test_alignments_count_the_sources_own_words(trained):
    for source in ("ant, bee; cat", "ant,bee,cat,dog"):
        pairs = predict(trained, [source], alignments=True)[0].details["alignments"]
        assert pairs and {word for word, _ in pairs} <= set(range(len(source.split())))


@pytest.mark.parametrize("kind", ["sentencepiece", "words", "characters"])
@pytest.mark.parametrize(("text", "banned"), [("床前明月光", "明月"), ("a man, a dog", ","), ("a man.", ".")])
def test_what_follows_no_space_is_banned_too(kind, text, banned):
    tokenizer = learn_tokenizer([text, banned, f"b{banned}c", f"{banned} d"] * 5, TokenizerSettings(type=kind))
    settings, (tokens,) = SearchSettings(banned=[banned]), tokenizer.encode([text])
    decoding = settings.decoding(
        lambda *_: (torch.zeros(1, len(tokenizer)), None), None, None, torch.tensor([9]), tokenizer
    )
    history = torch.tensor([[START, *tokens]])
    assert any(
        decoding.advance(history[:, : at + 1], None, None)[0][0, token].isinf() for at, token in enumerate(tokens)
    )
    assert "banned" in settings.prediction([Hypothesis(tokens, 0.0, False)], [text]).warning

from pathlib import Path

import pytest

import seqkit
from helpers import tiny_recipe
from seqkit.corpus.splits import Splits
from seqkit.loading import open_recipe
from seqkit.registry import TASKS, shipped_recipes
from seqkit.settings import describe
from seqkit.task_import import load_task


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.hiden_size": 8}, "model.hiden_size is not a setting. Did you mean model.hidden_size?"),
        ({"modle.cell": "gru"}, "Did you mean model?"),
        ({"model.beam_size": 3}, "Did you mean search.beam_size?"),
        ({"lr": 0.1}, "Did you mean optimizer.lr?"),
        ({"model.cell": "ltsm"}, "model.cell cannot be ltsm: no such cell is installed. Did you mean lstm?"),
        ({"model.dropout": 2}, "model.dropout cannot be 2: it should be less than 1"),
        ({"model": "lstm"}, "model is a section"),
        ({"task": "translaton"}, "Did you mean translation?"),
        (
            {"model.attention": "bahdanau", "model.input_feeding": True},
            "input_feeding applies only when attention is luong",
        ),
        ({"model.attention": "none", "model.score": "dot"}, "model.score applies only when"),
        ({"model.window": 3}, "model.window applies only when alignment is local_m or local_p"),
        ({"search.top_p": 0.9}, "search.top_p applies only when method is sample"),
        ({"tokenizer.algorithm": "bpe"}, "tokenizer.algorithm applies only when type is sentencepiece"),
        ({"search.n_best": 6}, "search.n_best (6) cannot be more than search.beam_size (5)"),
        ({"data.columns.sorce": "de"}, "Did you mean source?"),
        ({"data.columns.source": 0}, "the first column is 1"),
        ({"data.encoding": "klingon"}, "no such encoding"),
        ({"data.train": None}, "Set data.train"),
        ({"data.train": {"source": "train.tsv"}}, "no file for target"),
        ({"validation.metric": "blue"}, "Did you mean bleu?"),
        ({"trainer.max_epoch": 3}, "trainer.max_epoch is not a setting. Did you mean max_epochs?"),
        ({"trainer.default_root_dir": "x"}, "Set out"),
        ({"trainer.max_time": "soon"}, "trainer: "),
        ({"trainer.num_nodes": 2}, "need a launcher"),
        ({"trainer.val_check_interval": "often"}, "should be a count"),
        ({"trainer.callbacks": ["EarlyStoping"]}, "Did you mean earlystopping?"),
        ({"trainer.logger": "nowhere.Logger"}, "cannot import nowhere.Logger"),
        ({"trainer.callbacks": [{"class_path": "EarlyStopping", "init_args": {"monitor": "val_loss"}}]}, "valid/loss?"),
        ({"trainer.limit_val_batches": 0.5}, "Set validation.max_examples"),
        ({"optimizer.name": "sparseadam"}, "cannot train"),
        ({"tokenizer.freeze_vectors": True}, "applies only when vectors is set"),
        ({"optimizer.name": "adamww"}, "Did you mean adamw?"),
        ({"optimizer.args.beta": [0.9, 0.9]}, "Did you mean betas?"),
    ],
)
def test_a_bad_setting_is_refused_by_name_before_any_work(corpus, overrides, message):
    with pytest.raises(seqkit.UserError) as refusal:
        seqkit.fit(tiny_recipe(corpus), overrides)
    assert message in str(refusal.value)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: translation\nmodel:\n  cel: gru\n", "r.yaml:3: model.cel is not a setting"),
        ("task: translation\nseed: 1\nseed: 2\n", "r.yaml:3: not valid YAML: found duplicate key"),
        ("task: translation\ndata: {train: [\n", "r.yaml:2: not valid YAML"),
        ("task: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("just words", "is not a recipe"),
        ("seed: 1", "task: NAME"),
        ("a: " + "[" * 5000, "past the limit"),
        ("a: &a [1]\nb: [" + "*a," * 99 + "]", "past the limit"),
        ("task: translation\ndata: &d {train: *d}", "past the limit"),
        ("#" * 500_000, "too large"),
    ],
    ids=range(10),
)
def test_a_bad_recipe_file(text, message):
    Path("r.yaml").write_text(text)
    with pytest.raises(seqkit.UserError, match=message):
        open_recipe("r.yaml")


def test_yaml_as_people_write_it():
    text = "\ufefftask: translation\r\nmodel:\r\ndata: {columns: {source: no}}\r\noptimizer: {args: {eps: 1e-6}}"
    Path("r.yaml").write_bytes(text.encode())
    recipe = open_recipe("r.yaml").recipe
    assert (recipe.data.columns, recipe.optimizer.args) == ({"source": "no"}, {"eps": 1e-6})


@pytest.mark.parametrize(
    ("overrides", "train", "valid"),
    [
        ({}, "sub/corpus/a.tsv", "sub/corpus/b.tsv"),
        ({"data.dir": "other"}, "other/a.tsv", "other/b.tsv"),
        ({"data.train": "c.tsv"}, "c.tsv", "sub/corpus/b.tsv"),
        ({"data.train": Path("c.tsv"), "data.dir": "other"}, "other/c.tsv", "other/b.tsv"),
    ],
)
def test_where_relative_paths_start(overrides, train, valid):
    Path("sub").mkdir()
    Path("sub/r.yaml").write_text(
        "task: translation\ndata: {dir: corpus, train: a.tsv, valid: b.tsv}\ntokenizer: {model: m}"
    )
    recipe = open_recipe("sub/r.yaml", overrides).recipe
    found = [Path(path) for path in (recipe.data.train, recipe.data.valid, recipe.tokenizer.model)]
    assert found == [Path(path).absolute() for path in (train, valid, "sub/m")]


def test_an_override_that_switches_a_setting_off_drops_it():
    recipe = {"task": "translation", "search": {"beam_size": 3}, "model": {"alignment": "local_p", "window": 2}}
    given = open_recipe(recipe, {"search.method": "greedy", "model.attention": "none"}).recipe.given()
    assert (given["search"], given["model"]) == ({"method": "greedy"}, {"attention": "none"})


def test_own_training_data_leaves_none_of_the_sample_in_use(corpus):
    splits = Splits(open_recipe("translate", {"data.train": corpus / "train.tsv"}))
    assert [splits.has(split) for split in ("train", "valid", "test")] == [True, False, False]


def test_the_samples_test_sentences_are_unseen_in_training():
    splits = Splits(open_recipe("translate"))
    train, test = ({record["source"] for record in splits.read(split)} for split in ("train", "test"))
    assert len(test) == 500
    assert not train & test
    assert len({word for sentence in train for word in sentence.lower().strip(".").split()}) > 300


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_are_valid(name):
    data = open_recipe(name).recipe.data
    assert data.train or data.sample


@pytest.mark.parametrize("name", TASKS.entries())
def test_every_setting_is_described(name):
    assert [setting for setting, field in describe(load_task(name).recipe_class) if not field.description] == []

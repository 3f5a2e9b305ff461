"""Word vectors, frozen features, and sequences of vectors and pictures."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import seqkit
from helpers import SMALL_READER, WORDS, tiny_recipe, write_rows
from seqkit.data.backbone import Backbone, Extraction
from seqkit.data.clips import read_vectors
from seqkit.data.images import open_image
from seqkit.data.media import Media
from seqkit.data.records import Record
from seqkit.data.vectors import find_vectors
from seqkit.nn import Embedding

GLOVE = "Cat 9 9 9\ncat 1 0 0\nDog 0 2 0\n. . . 5 5 5\nlynx 1 0.1 0\nwolf 0.1 2 0\n"
ON_CPU = Extraction([-2, -1], torch.device("cpu"), bfloat16=False, cache=None)


@pytest.mark.parametrize("content", [GLOVE, "6 3\n" + GLOVE.replace("\n", " \r\n")], ids=["glove", "word2vec"])
def test_vector_files(content):
    Path("v.txt").write_bytes(content.encode())
    found = find_vectors(Path("v.txt"), ["cat", "eel", "dog", ". . ."])
    assert {at: list(vector) for at, vector in found.items()} == {0: [1, 0, 0], 2: [0, 2, 0], 3: [5, 5, 5]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\ncat 1\n", "v.txt:2: expected"),
        (b"cat 1 x\n", "v.txt:1: the vector"),
        (b"1 2\ncat \x80\0", "binary"),
        (b"", "no word"),
    ],
)
def test_bad_vector_files(content, message):
    Path("v.txt").write_bytes(content)
    with pytest.raises(seqkit.UserError, match=message):
        find_vectors(Path("v.txt"), ["cat"])


@pytest.mark.parametrize("task", ["translation", "generation", "classification", "tagging"])
def test_every_task_starts_from_word_vectors_and_can_freeze_them(task):
    Path("v.txt").write_text(GLOVE)
    answers = [{"target": word, "label": word, "tags": [word] * 2} for word in ("cat", "dog")]
    rows = write_rows(
        "a.jsonl", [{"source": x["label"], "text": x["label"], "tokens": x["tags"]} | x for x in answers] * 9
    )
    tokenizer = {"type": "words", "vectors": "v.txt", "freeze_vectors": True}
    run = seqkit.fit(
        {"task": task, "data": {"train": rows, "valid": rows}, "tokenizer": tokenizer, "trainer.max_steps": 2}
    )
    Path("v.txt").unlink()
    predictor = run.load()
    weight = next(part.weight for part in predictor.model.modules() if isinstance(part, Embedding))
    cat, dog = weight[predictor.task.assets["tokenizer"].look_up(["cat", "dog"])]
    assert_close(torch.stack([cat, dog]) / cat[0], torch.tensor([[1.0, 0, 0], [0, 2, 0]]))


def test_vectors_carry_over_to_words_that_training_lacks():
    Path("v.txt").write_text(GLOVE)
    rows = write_rows("a.jsonl", [{"text": "cat", "label": "feline"}, {"text": "dog", "label": "canine"}] * 9)
    overrides = {
        "tokenizer": {"vectors": "v.txt", "freeze_vectors": True},
        "model": {"spelling_size": 0, "embedding_size": 3},
    }
    run = seqkit.fit(SMALL_READER | {"task": "classification", "data": {"train": rows, "valid": rows}}, overrides)
    assert run.load().predict(["lynx", "Wolf"]) == ["feline", "canine"]
    Path("v.txt").write_text(GLOVE.replace("0.1", "0.2"))
    with pytest.raises(seqkit.UserError, match="the content of tokenizer.vectors"):
        seqkit.fit(run.folder / "recipe.yaml", {"out": run.folder})


@pytest.fixture
def text_model(monkeypatch):
    """A tiny BERT with random weights, which reads 12 positions at most."""
    transformers = pytest.importorskip("transformers")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", *WORDS]
    transformers.BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}).save_pretrained("bert")
    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(
        transformers.BertConfig(vocab_size=len(pieces), max_position_embeddings=12, **sizes)
    ).save_pretrained("bert")
    return "bert"


def test_frozen_features_are_the_models_own_by_word_and_for_any_length(text_model):
    backbone = Backbone.load(text_model)
    layers = backbone.model(torch.tensor([[2, 8, 5, 9, 3]]), output_hidden_states=True).hidden_states  # cat ##s dog
    pieces = (layers[-2][0] + layers[-1][0]) / 2
    short, long = backbone.text_features(["cats dog", "eel " * 25], ON_CPU)
    by_word, long_by_word = backbone.text_features([["cats", "\u200b", "dog"], ["eels"] * 25], ON_CPU)
    expected = torch.stack([pieces[1:3].mean(0), torch.zeros(16), pieces[3]])
    assert_close([torch.tensor(short).float(), torch.tensor(by_word).float()], [pieces, expected], atol=2e-3, rtol=2e-3)
    assert len(long) == 25 + 3 * 2
    assert np.abs(long_by_word).sum(1).astype(bool).tolist() == [True] * 25


@pytest.mark.parametrize("task", ["classification", "tagging", "translation"])
def test_features_are_computed_once_and_the_backbone_travels_with_the_model(task, text_model, monkeypatch):
    rows = [dict.fromkeys(["text", "tokens", "source"], f"{word} ant") for word in WORDS[1:]] * 3
    rows = [row | {"label": row["text"][:3], "tags": row["text"].upper(), "target": row["text"]} for row in rows]
    base = (
        tiny_recipe(".") | {"optimizer.lr": 0.02, "trainer.max_steps": 100} if task == "translation" else SMALL_READER
    )
    data = dict.fromkeys(["train", "valid", "test"], write_rows("a.jsonl", rows))
    base = base | {"model": base["model"] | ({} if task == "translation" else {"spelling_size": 0})}
    recipe = base | {"task": task, "data": data, "features.model": text_model}
    run = seqkit.fit(recipe)
    with monkeypatch.context() as patch:
        patch.setattr(Backbone, "_run", lambda *_, **__: pytest.fail("computed again"))
        seqkit.fit(recipe, {"seed": 2, "trainer.max_steps": 1})
    shutil.copytree(run.folder / "model", "copy")
    for folder in ("runs", "bert", "cache"):
        shutil.rmtree(folder)
    expected = {"classification": "cat", "tagging": "cat/CAT ant/ANT", "translation": "cat ant"}[task]
    assert seqkit.load("copy").predict(["cat ant"]) == [expected]
    assert not Path("cache").exists()


def levels(rng):
    return rng.integers(0, 2, rng.integers(3, 12))


def answers(levels):
    """Each frame's tag needs the frame before it, and the label needs the order."""
    tags = ["same" if now == before else "new" for now, before in zip(levels, [0, *levels], strict=False)]
    return {"tags": tags, "label": f"starts {levels[0]}"}


@pytest.mark.parametrize("task", ["classification", "tagging"])
def test_sequences_of_vectors_inline_or_in_files(task):
    rng, rows = np.random.default_rng(0), []
    Path("set").mkdir()
    for number in range(200):
        steps = levels(rng)
        vectors = np.stack([5000 + 40 * steps + rng.normal(size=len(steps)), np.ones(len(steps))], 1)
        np.save(f"set/{number}.npy", vectors)
        rows.append({"frames": f"{number}.npy" if number % 2 else vectors.tolist()} | answers(steps))
    data = {"train": write_rows("set/train.jsonl", rows[40:]), "test": write_rows("set/test.jsonl", rows[:40])}
    run = seqkit.fit(SMALL_READER, {"task": task, "input": "vectors", "model.spelling_size": 0, "data": data})
    assert run.metrics["test/accuracy"] > 0.95
    assert run.load().predict([np.array([[5040, 1], [5040, 1], [5000, 1]])]) in (["starts 1"], ["new same new"])
    with pytest.raises(seqkit.UserError, match="input 1: these vectors have 3 numbers, but others have 2"):
        run.load().predict([[[1, 2, 3]]])
    with pytest.raises(seqkit.UserError, match="input 1: frames should be finite"):
        run.load().predict([[[1, float("nan")]]])


@pytest.mark.parametrize(("task", "frozen"), [("classification", False), ("tagging", False), ("tagging", True)])
def test_sequences_of_pictures(task, frozen):
    images, rng, rows = pytest.importorskip("PIL.Image"), np.random.default_rng(0), []
    for number in range(100):
        Path(f"clips/{number}").mkdir(parents=True)
        for at, level in enumerate(steps := levels(rng)):
            images.new("RGB", (20, 14), ("navy", "orange")[level]).save(f"clips/{number}/{at + 5}.png")
        rows.append({"frames": f"clips/{number}"} | answers(steps))
    data = {
        "train": write_rows("train.jsonl", rows[20:]),
        "test": write_rows("test.jsonl", rows[:20]),
        "cache": "cache",
    }
    overrides = {"task": task, "input": "images", "model.spelling_size": 0, "data": data}
    if frozen:
        transformers = pytest.importorskip("transformers")
        transformers.ResNetModel(
            transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
        ).save_pretrained("net")
        transformers.ConvNextImageProcessor(size={"shortest_edge": 16}).save_pretrained("net")
    run = seqkit.fit(SMALL_READER, overrides | ({"features.model": "net"} if frozen else {"image_size": 8}))
    assert run.metrics["test/accuracy"] > 0.95
    Path("clips/0/5.png").write_text("no picture")
    with pytest.raises(seqkit.UserError, match="input 1: cannot read .*5.png"):
        run.load().predict(["clips/0"])


def test_pictures_become_upright_rgb():
    images = pytest.importorskip("PIL.Image")
    for name, mode, colour in (
        ("a.png", "RGBA", (0, 0, 0, 0)),
        ("b.png", "L", 255),
        ("c.tif", "CMYK", 0),
        ("d.png", "I;16", 65535),
    ):
        images.new(mode, (2, 2), colour).save(name)
        assert open_image(Media(Path(name))).getpixel((0, 0)) == (255, 255, 255)
    turned = images.Exif()
    turned[0x0112] = 6
    images.new("RGB", (4, 2)).save("turned.jpg", exif=turned)
    assert open_image(Media(Path("turned.jpg"))).size == (2, 4)


@pytest.mark.parametrize("number", [3e38, 10**400, 1e300, float("nan")], ids=["large", "huge", "past float32", "nan"])
def test_a_vector_that_would_overflow_is_refused(number):
    with pytest.raises(seqkit.UserError, match="here: frames should be"):
        read_vectors(Record({"frames": [[number, 1]]}, "here"), "frames")

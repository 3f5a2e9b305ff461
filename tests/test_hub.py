"""The hub's real client, on a cache that holds a model, and offline."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import pytest

import seqkit
from helpers import command, tiny_recipe

COMMIT = "0" * 40


@pytest.fixture
def uploaded(trained, monkeypatch):
    repository = Path("hub/models--someone--reverser").absolute()
    shutil.copytree(trained.folder / "model", repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)
    monkeypatch.setenv("HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(repository.parent))
    return "hf://someone/reverser"


def test_an_address_stands_wherever_a_model_does(uploaded, trained, corpus):
    assert command("predict", uploaded, stdin=b"ant bee\n")[:2] == (0, "BEE ANT\n")
    assert seqkit.load(f"{uploaded}@{COMMIT}", {"search.ensemble": [uploaded]}).predict(["ant bee"]) == ["BEE ANT"]
    scores = seqkit.test(uploaded, {"data.test": corpus / "test.tsv", "against": uploaded, "bootstrap": 20})
    assert scores["test/bleu"] == scores["against/bleu"] == trained.metrics["test/bleu"]
    assert seqkit.fit(tiny_recipe(corpus), {"start_from": uploaded}).metrics["test/bleu"] > 50


@pytest.mark.parametrize(
    ("address", "message"), [("hf://nobody", "should be hf://owner/name"), ("hf://a/b", "Cannot fetch")]
)
def test_a_bad_address(uploaded, address, message):
    with pytest.raises(seqkit.UserError, match=message):
        seqkit.load(address)


def test_the_card_is_one_that_the_hub_reads_and_tells_no_path(trained, corpus):
    card = huggingface_hub.ModelCard.load(trained.folder / "model/README.md")
    assert (card.data.library_name, card.data.metrics) == ("seqkit", ["bleu", "chrf"])
    assert f"| test/bleu | {trained.metrics['test/bleu']:.4g} |" in card.text
    assert str(corpus.parent) not in card.content


def test_a_strangers_settings_name_no_file_and_no_class(trained, corpus):
    def with_settings(run, name, **settings):
        path = Path(shutil.copytree(run / "model", name), "settings.json")
        stored = json.loads(path.read_text())
        path.write_text(json.dumps(stored | {"recipe": stored["recipe"] | settings}))
        return name

    Path("a.json").write_text(json.dumps([[[pitch]] for pitch in range(20)]))
    brief = {"trainer.max_steps": 1, "search.max_length": 2, "report": False, "out": "music"}
    music = seqkit.fit({"task": "generation", "content": "music", "data.train": "a.json"}, brief).folder
    for at, target in enumerate([str(Path("notes.txt").absolute()), "../notes.txt", "weights.safetensors"]):
        with pytest.raises(seqkit.UserError, match="no part of it"):
            seqkit.load(with_settings(music, f"music{at}", midi=target))
    folder = with_settings(trained.folder, "base", out="elsewhere", trainer={"callbacks": ["no_such.Class"]})
    assert seqkit.fit(tiny_recipe(corpus), {"start_from": folder}).folder == Path("runs/translation")

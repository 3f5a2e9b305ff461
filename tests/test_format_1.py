"""What was stored in format version 1 opens, and predicts what it did."""

import json
import shutil
from pathlib import Path

import pytest

import seqkit
from helpers import STARTERS
from seqkit.files import json_line
from seqkit_translation import Translation

STORED = Path(__file__).parent / "format_1"


def assert_predicts_as_stored(model, name):
    stored = json.loads(
        (STORED / f"{name}.json").read_text("utf-8"), parse_float=lambda text: pytest.approx(float(text), abs=1e-4)
    )
    found = [json.loads(json_line(each.as_json())) for each in model.predict_detailed(stored["inputs"])]
    if name == "forecast":  # its text spells the same numbers, to more digits than processors agree on
        del found[0]["text"], stored["predictions"][0]["text"]
    assert found == stored["predictions"]


@pytest.mark.parametrize("name", STARTERS)
def test_a_model_folder(name, monkeypatch):
    monkeypatch.chdir(STORED)
    assert_predicts_as_stored(seqkit.load(name), name)


def test_a_checkpoint_gives_its_model_and_trains_on_even_if_the_defaults_have_changed(monkeypatch):
    monkeypatch.setattr(Translation, "defaults", lambda *_: {"model.decoder_layers": 3, "optimizer.average": 0.9})
    shutil.copytree(STORED / "run", "run")
    recipe = json.loads(Path("run/seqkit_run.json").read_text())["given"] | {"out": "run"}
    assert_predicts_as_stored(seqkit.fit(recipe).load(), "translate")
    longer = seqkit.fit(recipe, {"trainer.max_steps": 33, "report": False}).metrics
    assert (longer["train/resumed_from_step"], longer["train/steps"]) == (30, 33)

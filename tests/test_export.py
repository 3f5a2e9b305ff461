"""Export checks each graph against PyTorch by itself. These tests hold the graphs against `predict`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import seqkit
from helpers import small_starter, tiny_recipe
from seqkit.data import END, START
from seqkit.infer import onnx_graphs
from seqkit.infer.scoring import held_out_records
from seqkit.nn import Padded
from seqkit_tagging.crf import viterbi


def run(graph, inputs):
    session = onnxruntime.InferenceSession(graph)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def exported(folder, count=9, **overrides):
    """The graphs' folder, the model, and some inputs with their predictions."""
    model = seqkit.load(folder, overrides)
    records = held_out_records(model, folder, {})[:count]
    inputs = [model.inputs_of(record).values for record in records]
    return seqkit.export(folder, {"out": "new/onnx"}), model, inputs, model.predict_detailed(inputs)


def greedy(step, carried, tokens, steps, banned):
    written = []
    for _ in range(steps):
        outputs = run(step, carried | {"tokens": tokens})
        outputs["log_probs"][:, banned + [END] * (not written)] = -np.inf
        written.append(tokens := outputs.pop("log_probs").argmax(1))
        carried |= {name.removeprefix("next_"): value for name, value in outputs.items()}
    return [row[: row.index(END)] if END in row else row for row in np.array(written).T.tolist()]


def assert_writes_the_same(folder):
    graphs, model, inputs, expected = exported(folder)
    tokenizer, carried = model.task.assets["tokenizer"], run(graphs / "encoder.onnx", model.arrays(inputs))
    rows = greedy(graphs / "step.onnx", carried, np.full(len(inputs), START), 6, tokenizer.unwritable())
    assert [text.strip() for text in tokenizer.decode(rows)] == [each.text for each in expected]


def test_captioning(starter):
    assert_writes_the_same(starter("caption"))


@pytest.mark.parametrize(
    "settings",
    [
        {"cell": "gru", "attention": "bahdanau", "heads": 2, "coverage": 1.0, "copy_attention": True},
        {"cell": "elman_relu", "alignment": "local_p", "window": 2, "norm": "batch", "bidirectional": False},
        {"attention": "none", "bidirectional": False},
    ],
)
def test_translation(corpus, settings):
    overrides = {"model": settings, "tokenizer.type": "characters", "search": {"method": "greedy", "max_length": 6}}
    assert_writes_the_same(seqkit.fit(tiny_recipe(corpus), overrides | {"trainer.max_steps": 20}).folder)


def test_the_example_translates_without_torch(corpus):
    overrides = {"tokenizer.type": "sentencepiece", "trainer.max_steps": 150, "optimizer.lr": 0.02}
    trained = seqkit.fit(tiny_recipe(corpus), overrides | {"validation.every_steps": 150})
    assert (graphs := seqkit.export(trained.folder)) == trained.folder.resolve() / "onnx"
    example = Path(__file__).parents[1] / "examples/translate_with_onnx.py"
    without_torch = f"import sys, runpy; sys.modules['torch'] = None; runpy.run_path({str(example)!r})"
    written = subprocess.check_output([sys.executable, "-c", without_torch, graphs, "ant bee cat"], text=True)
    assert [written.strip()] == trained.load({"search.method": "greedy"}).predict(["ant bee cat"]) != [""]
    assert all(str(example.parents[1]).encode() not in graph.read_bytes() for graph in graphs.glob("*.onnx"))


def test_generation(starter):
    graphs, model, inputs, expected = exported(starter("generate"), 1, mode="score")
    tokens = np.hstack([[[END]], model.arrays(inputs)["tokens.values"]])
    read = run(graphs / "read.onnx", {"tokens": tokens[:, :-2]})
    first = np.take_along_axis(read.pop("log_probs"), tokens[:, 1:-1, None], 2).sum()
    last = run(graphs / "step.onnx", read | {"tokens": tokens[:, -2]})["log_probs"][0, END]
    assert first + last == pytest.approx(expected[0].details["log_probability"], rel=1e-4)


def test_classification(starter):
    graphs, model, inputs, expected = exported(starter("classify"))
    (graphs / "assets/mine.txt").touch()
    with pytest.raises(seqkit.UserError, match="holds something other than an export"):
        seqkit.export(starter("classify"), {"out": graphs})
    wanted = [[each.details["probabilities"][label] for label in model.task.assets["labels"]] for each in expected]
    assert run(graphs / "model.onnx", model.arrays(inputs))["probabilities"] == pytest.approx(
        np.array(wanted), abs=1e-5
    )


def test_tagging(starter):
    graphs, model, inputs, expected = exported(starter("tag"))
    outputs = run(graphs / "model.onnx", arrays := model.arrays(inputs))
    emissions, transitions, lengths = map(torch.tensor, (*outputs.values(), arrays["steps.lengths"]))
    for row, length, each in zip(viterbi(Padded(emissions, lengths), transitions), lengths, expected, strict=True):
        assert [model.task.assets["tags"][tag] for tag in row[:length]] == each.details["tags"]


def test_speech(starter):
    graphs, model, inputs, _ = exported(starter("transcribe"))
    arrays = model.arrays(inputs)
    outputs = run(graphs / "model.onnx", arrays)
    with torch.no_grad():
        expected = model.model(Padded(*map(torch.tensor, arrays.values())))
    assert outputs["log_probs.lengths"].tolist() == expected.lengths.tolist()
    assert outputs["log_probs.values"][expected.mask] == pytest.approx(expected.values[expected.mask].numpy(), abs=1e-4)


@pytest.mark.parametrize("method", ["direct", "iterated"])
def test_forecasting_in_the_original_units(method):
    trained = seqkit.fit("forecast", small_starter("forecast") | {"model.method": method, "report": False})
    model, graphs = trained.load(), seqkit.export(trained.folder)
    values = 100 + np.random.default_rng(0).normal(size=(150, len(model.task.layout.variables))).cumsum(0)
    times = np.datetime64("2020-01-01") + np.arange(150)
    (expected,) = model.predict_detailed([{"time": times, "values": values}])
    raw = {"past.values": values[None].astype("f4"), "past.lengths": np.array([150])}
    for arrays in (raw, model.arrays([{"time": times, "values": values}])):
        found = run(graphs / "model.onnx", arrays)
        assert values[-1] + found["change"][0] == pytest.approx(expected.details["forecast"], abs=1e-4)
        assert values[-1] + found["band_changes"][0, :, :, 1, 0] == pytest.approx(expected.details["high_80"], abs=1e-3)


def test_a_graph_that_differs_is_refused_and_other_files_are_never_replaced(starter, monkeypatch):
    Path("mine").mkdir()
    Path("mine/model.onnx").write_text("mine")
    with pytest.raises(seqkit.UserError, match="holds something other than an export"):
        seqkit.export(starter("classify"), {"out": "mine"})

    def wrong(cell, number, inputs):
        return placeholder(cell, number, 2 * inputs)

    placeholder = onnx_graphs._placeholder
    monkeypatch.setattr(onnx_graphs, "_placeholder", wrong)
    with pytest.raises(seqkit.UserError, match="differs from the model's"):
        seqkit.export(starter("classify"), {"out": "onnx"})
    assert [path.name for path in Path().iterdir()] == ["mine"]

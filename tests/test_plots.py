import io
import shutil
import warnings
import xml.etree.ElementTree
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.text import Text

import seqkit
from helpers import CELLS, SMALL_READER, STARTERS, command, small_starter, write_rows
from seqkit.cli.scaffold import write_package
from seqkit.data import TokenizerSettings, learn_tokenizer
from seqkit.nn import Encoder, Padded
from seqkit.plots import recurrence
from seqkit.plots.curves import read_curves
from seqkit_captioning.words import attention_by_word

OWN_KINDS = {
    "translate": ["attention"],
    "classify": ["attention", "confusion"],
    "tag": ["confusion"],
    "transcribe": ["ctc"],
    "caption": ["attention"],
    "forecast": ["forecast"],
}
HOSTILE = ["<script>document.title=1</script>", "$\\nosuch{x}$", "好吃极了"]


def drawn(figure):
    """Its texts. A character that no font has would be a warning."""
    with warnings.catch_warnings(action="error"):
        figure.savefig(io.BytesIO(), format="png", dpi=40)
    return [text.get_text() for text in figure.findobj(Text)]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    rows = [{"text": f"{label} \x0b and {at}", "label": label} for at in range(30) for label in HOSTILE]
    data = {"data.train": write_rows(folder / "rows.jsonl", rows), "data.test": folder / "rows.jsonl"}
    settings = {"trainer.max_steps": 5, "tokenizer.split": "spaces", "report": True, "out": folder / "<b>$x$ 运行"}
    return seqkit.fit("classify", SMALL_READER | data | settings).folder


@pytest.mark.parametrize("name", STARTERS)
def test_each_task_has_the_general_plots_and_its_own(starter, name):
    for kind in ["gates", "gradients", *OWN_KINDS.get(name, ())]:
        assert any(drawn(seqkit.plot(kind, starter(name))))
    assert "Worst examples" in (starter(name) / "report.html").read_text()


def test_a_strangers_task_gets_the_general_plots(monkeypatch):
    monkeypatch.syspath_prepend(write_package("plotted"))
    task = {"task": "seqkit_plotted:PlottedTask"}
    folder = seqkit.fit("plotted/recipe.yaml", task | {"trainer.max_steps": 2}).folder
    for kind, text in (("curves", "mae"), ("gates", "forget"), ("gradients", "norm of the gradient")):
        assert text in drawn(seqkit.plot(kind, folder, overrides=task))
    with pytest.raises(seqkit.UserError, match="has no plot attention"):
        seqkit.plot("attention", folder, overrides=task)
    with pytest.raises(seqkit.UserError, match="does not define `export_graphs`"):
        seqkit.export(folder, task)


def test_attention_shows_that_the_model_reverses_words(trained):
    axes = seqkit.plot("attention", trained.folder, "ant bee cat dog").axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["ant", "bee", "cat", "dog", "</s>"]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["DOG", "CAT", "BEE", "ANT", "</s>"]
    weights = axes.images[0].get_array()
    assert weights.sum(1).tolist() == pytest.approx([1] * 5)
    assert (np.diff(weights[:4] @ np.arange(5)) < 0).all()


@pytest.mark.parametrize("kind", ["sentencepiece", "words", "characters"])
def test_spelt_out_tokens_join_to_the_text(kind):
    tokenizer = learn_tokenizer(["a cat, a hat"] * 9, TokenizerSettings(type=kind))
    (tokens,) = tokenizer.encode(["a hat, 猫 a cat"])
    pieces = tokenizer.spell_out(tokens)
    assert (len(pieces), ["".join(pieces)]) == (len(tokens), tokenizer.decode([tokens]))


def test_the_gates_are_those_that_made_the_state():
    for name in ("lstm", "gru"):
        encoder = Encoder(3, 4, cell=CELLS[name], bidirectional=False)
        with recurrence.tracing(encoder) as trace:
            encoder(Padded(torch.randn(1, 5, 3), torch.tensor([5])))
        ((cell, steps),) = trace.items()
        gates = recurrence.gates_along(cell, steps)
        before, after = (torch.cat([step[at][-1] for step in steps]).detach().numpy() for at in (1, 2))
        if name == "lstm":
            outputs = torch.cat([step.after[0] for step in steps]).detach().numpy()
            assert outputs == pytest.approx(gates["output"] * np.tanh(after), abs=1e-6)
            assert (abs(after - gates["forget"] * before) <= gates["input"]).all()
        else:
            assert (abs(after - gates["update"] * before) <= 1 - gates["update"]).all()


def test_gradient_norms_of_a_cell_that_halves_its_state():
    encoder = Encoder(2, 2, cell=CELLS["elman_relu"], bidirectional=False)
    cell = encoder.cells[0]
    cell.from_hidden.weight.data, cell.from_input.bias.data = torch.eye(2) / 2, torch.ones(2)
    with recurrence.tracing(encoder) as trace:
        encoder(Padded(torch.zeros(1, 6, 2), torch.tensor([6])))
    assert recurrence.gradient_norms([trace[cell]], torch.Generator())[0] == pytest.approx(0.5 ** np.arange(6))


def test_curves_drop_what_a_killed_start_logged_after_its_checkpoint():
    logs = {9: "10,5\n20,4\n30,3\n40", 10: "20,2\n"}
    for version, rows in logs.items():
        Path(f"logs/version_{version}").mkdir(parents=True)
        Path(f"logs/version_{version}/metrics.csv").write_text("step,train/loss\n" + rows)
    assert read_curves(Path()) == {"train/loss": {10: 5, 20: 2}}


def test_users_text_stays_text_in_plots(hostile, trained):
    assert {"$\\nosuch{x}$", "好吃极了"} <= set(drawn(seqkit.plot("confusion", hostile)))
    assert {"<b>$x$ 运行", "run"} <= set(drawn(seqkit.plot("curves", [hostile, trained.folder])))
    for kind in ("attention", "gates"):
        assert {"$\\nosuch{x}$", "好吃极了"} <= set(drawn(seqkit.plot(kind, hostile, " ".join(HOSTILE))))


def test_the_command_writes_svg(hostile):
    assert command("plot", "gates", hostile, "a\x01 --> <b>", "out=g.svg")[:2] == (0, "g.svg\n")
    assert xml.etree.ElementTree.parse("g.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("kind", "input", "overrides", "message"),
    [
        ("atention", None, {}, "Did you mean attention?"),
        ("confusion", None, {}, "no confusion matrix"),
        ("attention", " ", {}, "is blank"),
        ("attention", None, {"example": 99}, "no example 99"),
        ("gates", None, {"layer": 2}, "the model has 1"),
        ("gradients", "ant", {}, "not of one input"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(trained, kind, input, overrides, message):
    with pytest.raises(seqkit.UserError, match=message):
        seqkit.plot(kind, trained.folder, input, overrides)


def test_the_report_stands_alone_in_a_browser(hostile, browser):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(shutil.copy(hostile / "report.html", ".")).absolute().as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert (page.inner_text("h1"), page.locator("script, b").count()) == ("<b>$x$ 运行", 0)
    assert all(part in page.inner_text("body") for part in (*HOSTILE, "test/accuracy", "train: ", "pooling: max"))
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert page.evaluate("document.fonts.load('15px \"Embedded CJK\"', '好').then(fonts => fonts.length)") == 1
    losses = [float(text.split()[1].rstrip(",")) for text in page.locator("caption").all_inner_texts()]
    assert losses[:5] + losses[:4:-1] == sorted(losses)


def test_a_captions_subwords_join_to_words():
    words, weights = attention_by_word(["", "A", " b", "lue", " 红", "球", "."], torch.eye(7))
    assert (words, weights.nonzero().tolist()) == (["A", "blue", "红", "球"], [[0, 1], [1, 2], [1, 3], [2, 4], [3, 5]])


def test_a_line_of_running_text_past_the_input_limit_stops_no_report():
    Path("a.txt").write_text("ab ab\nb a\n" * 50 + "ab " * 40)
    settings = {"data": {"train": "a.txt", "test": "a.txt"}, "max_input_length": 35, "tokenizer.type": "characters"}
    run = seqkit.fit("generate", small_starter("generate") | settings)
    assert "Worst examples" in (run.folder / "report.html").read_text()

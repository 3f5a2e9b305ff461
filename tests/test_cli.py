import json
import subprocess
import sys
from pathlib import Path

import pytest

import seqkit
from helpers import command
from seqkit.cli.commands import _overrides
from seqkit.loading import open_recipe


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "seqkit", *arguments], input=b"", capture_output=True
    )
    assert done.returncode == 0
    return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}


def test_help_imports_no_torch_and_predict_no_lightning(trained):
    assert not imported_by("--help") & {"torch", "pydantic", "numpy"}
    assert imported_by("predict", trained.folder) & {"torch", "lightning", "torchmetrics", "datasets"} == {"torch"}


def test_pitfall_3_predict_writes_one_line_for_each_line_in_order(trained):
    lines = "\ufeffant bee cat dog\r\n\n  \nfox hen\n\nbee\u2028bee".encode()
    Path("a=b.txt").write_bytes(lines)
    status, output, _ = command("predict", trained.folder, stdin=lines)
    assert (status, output.split("\n")[:5], output.count("\n")) == (0, ["DOG CAT BEE ANT", "", "", "HEN FOX", ""], 6)
    assert command("predict", trained.folder, "a=b.txt")[1] == output


def test_predict_answers_a_pipe_line_by_line_in_json(trained):
    arguments = [sys.executable, "-m", "seqkit", "predict", trained.folder, "--json", "search.n_best=2"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for line, expected in ((b"ant bee\n", "BEE ANT"), (b"cat dog\n", "DOG CAT")):
            process.stdin.write(line)
            answer = json.loads(process.stdout.readline())
            assert (answer["text"], answer["n_best"][0]["text"], len(answer["n_best"])) == (expected, expected, 2)
    assert process.returncode == 0


def test_predict_and_test_read_tables(trained, corpus):
    assert (
        command("predict", trained.folder, corpus / "test.tsv")[1] == (trained.folder / "predictions.txt").read_text()
    )
    _, output, _ = command(
        "test", trained.folder, f"data.test={corpus / 'valid.tsv'}", "metrics=[bleu, rouge_l]", "--json"
    )
    assert json.loads(output)["test/bleu"] == trained.metrics["valid/bleu"]
    assert 0.8 < json.loads(output)["test/rouge_l"] <= 1


def test_fit_ends_with_scores_samples_and_the_next_command_and_no_stray_warning(corpus):
    settings = [
        f"data.train={corpus / 'train.tsv'}",
        "trainer.max_steps=3",
        "model.hidden_size=8",
        "search.max_length=3",
    ]
    status, output, messages = command("fit", "translate", *settings)
    assert status == 0
    assert "valid/bleu" in output
    assert output.count("\npredicted ") == 3
    assert output.endswith("seqkit predict runs/translate\n")
    assert "Warning" not in messages
    assert "\x1b" not in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "translat"], "Did you mean translate?"),
        (["fit", "translate", "seed"], "should be KEY=VALUE"),
        (["predict", "nowhere"], "neither a run folder"),
    ],
)
def test_a_mistake_is_a_short_message_and_status_2(arguments, message):
    status, output, messages = command(*arguments)
    assert (status, output) == (2, "")
    assert message in messages
    assert len(messages.splitlines()) == 1


def test_check_tasks_and_recipes(corpus):
    Path("mine.yaml").write_text(command("recipes", "translate")[1])
    assert (
        "train: 400 examples; valid: 20"
        in command("check", "mine.yaml", f"data.dir={corpus}", "data.train=train.tsv", "data.valid=valid.tsv")[1]
    )
    assert not Path("runs").exists()
    assert "datasets/multi30k" in command("recipes")[1]
    assert f"translation seqkit {seqkit.__version__} Text to text" in " ".join(command("tasks")[1].split())
    assert "search.beam_size: 5" in command("tasks", "translation")[1]


def test_values_are_yaml_except_for_settings_that_hold_text():
    text = ["out=2024", "data.train=*.tsv", "data.valid.text=1", "data.separator=|", "prompt=Room #5", "data.test=null"]
    others = ["optimizer.args.eps=1e-3", "data.columns={label: no}", "trainer.logger=false", "optimizer.name='sgd'"]
    recipe = open_recipe("generate", _overrides(text + others)).recipe
    data = recipe.data
    assert (recipe.out, data.separator, recipe.prompt, data.test) == ("2024", "|", "Room #5", None)
    assert (Path(data.train).name, Path(data.valid["text"]).name, data.columns) == ("*.tsv", "1", {"label": "no"})
    assert (recipe.optimizer.args, recipe.trainer.logger, recipe.optimizer.name) == ({"eps": 0.001}, False, "sgd")


def test_a_headerless_csv_whose_commas_may_be_text_is_not_cut(trained):
    Path("in.csv").write_text("ant bee, cat.\ndog, eel fox.\n")
    status, output, messages = command("predict", trained.folder, "in.csv")
    assert (status, output) == (2, "")
    assert "could divide columns or be text" in messages

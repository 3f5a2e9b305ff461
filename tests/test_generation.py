import json
import math
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import seqkit
from helpers import CELLS, gradients, last_weights, pad, random_rows, stopped_and_resumed
from seqkit.data import END
from seqkit.data.batching import Stream
from seqkit.data.examples import Examples
from seqkit.nn import Cell, Embedding, LockedDropout
from seqkit_generation import music
from seqkit_generation.model import LanguageModel
from seqkit_generation.settings import LanguageModelSettings

TINY = {
    "task": "generation",
    "precision": "float32",
    "model": {"embedding_size": 16, "hidden_size": 32, "dropout": 0.05, "weight_drop": 0.05},
    "optimizer.lr": 0.03,
    "trainer": {"max_steps": 120, "precision": "32-true", "accelerator": "cpu"},
    "validation.every_steps": 1000,
}
VERSE = "one two three\n  four five\n\nsix\n"


@pytest.fixture(scope="module")
def verse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verse")
    (folder / "train.txt").write_text(VERSE * 60)
    (folder / "test.txt").write_text(VERSE * 12)
    data = {"dir": folder, "train": "train.txt", "test": "test.txt"}
    return TINY | {"data": data, "tokenizer.type": "characters", "bptt": 16}


@pytest.fixture(scope="module")
def running(verse, tmp_path_factory):
    return seqkit.fit(verse, {"out": tmp_path_factory.mktemp("running") / "run"})


@pytest.mark.parametrize(("rows", "window", "shift"), [(1, 5, 0), (3, 4, 0), (4, 7, 29), (50, 2, 3)])
def test_a_stream_gives_each_step_once_and_each_row_goes_on_where_it_stopped(rows, window, shift):
    stream = Stream(Examples.of([{"n": part} for part in np.split(np.arange(37), [5, 6, 20])]), rows, window, shift)
    batches = [stream.batch(number)["n"] for number in range(len(stream))]
    read = [value for row in range(rows) for batch in batches for value in batch.values[row, : batch.lengths[row]]]
    assert read == list(np.roll(np.arange(37), -shift))


def test_perplexity_is_that_of_one_unbroken_pass_over_every_token(running):
    predictor = running.load()
    model, tokenizer = predictor.model, predictor.task.tokenizer
    tokens = [token for row in tokenizer.encode((VERSE * 12).splitlines()) for token in (*row, END)]
    state, total = model.zero_state(1), 0.0
    for previous, token in zip([END, *tokens], tokens, strict=False):
        log_probs, state = model.step(torch.tensor([previous]), state, None)
        total -= log_probs[0, token].item()
    assert len(tokens) == len(VERSE * 12) > 256  # more than one window
    assert running.metrics["test/perplexity"] == pytest.approx(math.exp(total / len(tokens)), rel=1e-5)
    assert running.metrics["test/bits_per_character"] == pytest.approx(total / len(tokens) / math.log(2), rel=1e-3)
    assert running.metrics["test/perplexity"] < 1.2


@pytest.mark.parametrize("method", ["greedy", "beam"])
def test_a_prompt_goes_on_to_the_line_end_or_the_limit(running, method):
    assert (
        seqkit.load(running.folder, {"search.method": method}).predict(["one t", "one two thr"])
        == ["one two three"] * 2
    )
    options = {"search": {"method": method, "max_length": 25}, "stop_at_line_end": False}
    assert seqkit.load(running.folder, options).predict(["one t"]) == [VERSE[:30]]


def test_samples_follow_the_seed_and_the_line_but_not_the_batch(running):
    def samples(**options):
        return seqkit.load(running.folder, {"search.temperature": 4} | options).predict(["", "one", "one", "四"])

    assert samples() == samples(batch_size=1) != samples(search={"seed": 2})
    assert samples()[1] != samples()[2]
    assert samples()[3].startswith("四")


def test_scoring_lines_agrees_with_the_loss_and_not_with_the_batch(running):
    lines = ["one two three", "three two", "six"]
    alone, together = (
        seqkit.load(running.folder, {"mode": "score", "batch_size": n}).predict_detailed(lines) for n in (1, 9)
    )
    assert [one.details for one in alone] == [pytest.approx(one.details, rel=1e-4) for one in together]
    Path("line.txt").write_text(lines[1])
    assert alone[1].details["perplexity"] == pytest.approx(
        seqkit.test(running.folder, {"data.test": "line.txt"})["test/perplexity"], rel=1e-4
    )


def test_text_is_shown_as_it_grows_and_a_terminal_gets_it_once(running):
    predictor, shown = seqkit.load(running.folder, {"search.method": "greedy"}), []
    predictor.task.echo = shown.append
    predictor.predict(["one two t"])
    assert shown == ["one two t", "one two th", "one two thr", "one two thre", "one two three"]

    screen, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "seqkit", "predict", running.folder, "search.method=greedy"]
    subprocess.run(arguments, input=b"one t\n", stdout=terminal, check=True)
    assert os.read(screen, 100) == b"one two three\r\n"


@pytest.mark.parametrize("parts", [1, 2])
def test_resuming_restores_the_carried_state_and_the_average(verse, parts):
    overrides = {"trainer.max_steps": 12, "trainer.accumulate_grad_batches": parts, "optimizer.average": 0.9}
    unbroken, resumed = stopped_and_resumed(verse, overrides, stops={2, 7, 9})
    assert_close(last_weights(resumed), last_weights(unbroken), rtol=0, atol=0)


def test_accumulation_leaves_a_streams_update_as_it_is(verse):
    base = {"trainer.max_steps": 3, "optimizer.name": "sgd", "model": {"dropout": 0, "weight_drop": 0}}
    assert_close(*(last_weights(seqkit.fit(verse, base | {"trainer.accumulate_grad_batches": n})) for n in (1, 3)))


def test_the_kept_model_is_the_moving_average(verse):
    base = {"optimizer": {"average": 0.1, "schedule": "constant", "warmup_steps": 0}, "trainer.limit_val_batches": 0}
    first = last_weights(seqkit.fit(verse, base | {"trainer.max_steps": 1}))
    run = seqkit.fit(verse, base | {"trainer.max_steps": 2})
    expected = 0.1 * first["averaged.output.bias"] + 0.9 * last_weights(run)["model.output.bias"]
    assert_close(run.load().model.output.bias, expected)


def test_a_label_alone_decides_what_is_written():
    rows = [{"label": "short", "text": "a b"}, {"label": "long", "text": "a b a b a b"}] * 40
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    run = seqkit.fit(TINY, {"data": {"train": "rows.jsonl", "valid": "rows.jsonl"}, "tokenizer.type": "words"})
    for method in ("greedy", "beam"):
        assert seqkit.load(run.folder, {"search.method": method}).predict(["long", "", "short"]) == [
            "a b a b a b",
            "",
            "a b",
        ]
    assert seqkit.load(run.folder, {"search.method": "greedy", "prompt": "a b a"}).predict(["long"]) == ["a b a b a b"]
    with pytest.raises(
        seqkit.UserError, match="input 1: the label 'lung' is not in the training data. Did you mean long"
    ):
        run.load().predict(["lung"])


def test_music_is_learnt_from_json_and_written_as_midi():
    mido = pytest.importorskip("mido")
    piece = [[60, 64], [60, 67.0], [], [62]]
    Path("songs.json").write_text(json.dumps({"train": [piece] * 40, "valid": [piece], "test": [piece] * 2}))
    data = dict.fromkeys(["train", "valid", "test"], "songs.json")
    run = seqkit.fit(TINY, {"content": "music", "data": data})
    assert run.metrics["test/nll_per_step"] == pytest.approx(run.metrics["test/loss"] * 10 / 4)
    written = seqkit.load(run.folder, {"midi": "song.mid", "search.method": "greedy"}).predict(["", "60 64"])
    assert written == ["64 60 | 67 60 | | 62 |"] * 2
    notes = [(note.type, note.note, note.time) for note in mido.MidiFile("song-2.mid").tracks[0] if not note.is_meta]
    assert notes == [
        *[("note_on", 60, 0), ("note_on", 64, 0), ("note_off", 64, 480), ("note_on", 67, 0)],
        *[("note_off", 60, 480), ("note_off", 67, 0), ("note_on", 62, 480), ("note_off", 62, 480)],
    ]
    with pytest.raises(ValueError, match="MIDI pitches"):
        music.notes([[128]])


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("shape", [{}, {"layers": 3, "projection": False}, {"layers": 2, "tie_embeddings": False}])
def test_whole_layers_equal_single_steps(cell, shape):
    settings = LanguageModelSettings(cell=cell, embedding_size=4, hidden_size=6, **shape)
    model, labels = LanguageModel(settings, Embedding(11, 4), labels=2).eval(), torch.tensor([1, 0, 0])
    previous, gold = pad(random_rows([5, 2, 0])), pad(random_rows([5, 2, 0]))
    state, stepwise = model.zero_state(3), 0
    for tokens, targets, real in zip(previous.values.T, gold.values.T, gold.mask.T, strict=True):
        log_probs, state = model.step(tokens, state, labels)
        stepwise = stepwise - log_probs[torch.arange(3), targets][real].sum()
    whole, _ = model(previous.values, gold, model.zero_state(3), labels)
    assert_close(whole, stepwise)
    assert_close(gradients(whole, model), gradients(stepwise, model), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", CELLS)
def test_weight_drop_uses_one_mask_for_a_whole_pass_on_both_paths(name):
    cell, inputs, results = CELLS[name](3, 16), torch.randn(5, 2, 3), []
    cell.drop_recurrent_weights(0.5)
    for run in (lambda: Cell.run(cell, inputs), lambda: cell.run_library(inputs)):
        torch.manual_seed(1)
        results.append(gradients(run()[0].sum(), cell))
    assert_close(*results, atol=1e-4, rtol=1e-3)
    assert (results[0]["from_hidden.weight"] == 0).float().mean() > 0.4


def test_locked_dropout_is_the_same_at_each_step_and_embedding_dropout_for_each_token():
    dropped = LockedDropout(0.5)(torch.ones(7, 4, 50))
    assert (dropped == dropped[0]).all()
    assert set(dropped.unique().tolist()) == {0, 2}
    embedding, tokens = Embedding(200, 3, dropout=0.5), torch.arange(200).repeat(2, 1)
    scale = embedding(tokens) / embedding.eval()(tokens)
    assert_close(scale, scale[:1, :, :1].expand_as(scale))
    assert set(scale.round().unique().tolist()) == {0, 2}

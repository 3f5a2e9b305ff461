from pathlib import Path

import pytest

import seqkit
from seqkit.corpus.preparation import prepare
from seqkit.corpus.splits import Splits
from seqkit.loading import open_recipe


def prepared(rows, **overrides):
    Path("a.tsv").write_text("source\ttarget\n" + "".join(f"{source}\t{target}\n" for source, target in rows))
    task = open_recipe({"task": "translation", "data.train": "a.tsv", "tokenizer.type": "words"}, overrides)
    return task, prepare(Splits(task))


def test_pitfall_3_incomplete_and_long_pairs_are_dropped_and_counted(capsys):
    rows = [("a", "b"), ("", "c"), ("d", ""), ("", ""), ("e " * 9, "f"), ("g", "h")]
    _, corpus = prepared(rows, data={"valid": "a.tsv", "max_length": 5})
    assert len(corpus.train) == 2
    messages = capsys.readouterr().err
    assert f"dropped 3 with an empty field, the first at {Path('a.tsv').absolute()}:3" in messages
    assert "dropped 1 longer than data.max_length" in messages
    assert "separated by tabs, a header on line 1; source from column source" in messages


def test_no_split_off_source_is_trained_on_or_in_the_vocabulary():
    task, corpus = prepared([(f"s{n % 100}", f"t{n}") for n in range(400)])
    held_out = {record["source"] for record in corpus.valid}
    assert (len(held_out), len(corpus.valid), len(corpus.train)) == (5, 20, 380)
    assert not held_out & set(task.assets["tokenizer"].tokens)


def test_capped_validation_data_is_spread_over_the_file():
    _, corpus = prepared([(f"s{n}", "t") for n in range(100)], data={"valid": "a.tsv"}, validation={"max_examples": 4})
    assert [record["source"] for record in corpus.valid] == ["s0", "s25", "s50", "s75"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "is empty"), ("source\ttarget\n", "is empty"), ("a.\t\n\tb.\n", "is empty"), ("a.\tb.\n", "too few")],
)
def test_a_corpus_that_cannot_train_leaves_no_run_folder(content, message):
    Path("a.tsv").write_text(content)
    with pytest.raises(seqkit.UserError, match=message):
        seqkit.fit("translate", {"data.train": "a.tsv", "out": "run"})
    assert not Path("run").exists()


def test_losing_much_of_the_corpus_to_the_default_length_limit_is_refused():
    with pytest.raises(seqkit.UserError, match="10 of 20 training examples are longer than 256"):
        prepared([("a", "b"), ("a " * 300, "b")] * 10, data={"valid": "a.tsv"})


def test_a_split_off_row_that_is_too_long_stops_nothing(capsys):
    _, corpus = prepared([(f"s{n % 50}", "t " * (1 + 9 * (n < 50))) for n in range(300)], max_input_length=5)
    assert (len(corpus.train), len(corpus.valid)) == (282, 15)
    assert capsys.readouterr().err.count("left out of validation") == 3


def test_repeats_that_validation_has_no_room_for_are_counted(capsys):
    _, corpus = prepared([(f"s{n % 50}", "t") for n in range(300)], validation={"max_examples": 4})
    assert (len(corpus.train), len(corpus.valid)) == (294, 4)
    assert "2 more stay out of training" in capsys.readouterr().err

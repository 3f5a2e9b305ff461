import json
import random
from itertools import product
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import seqkit
from helpers import SMALL_READER, command, gradients, write_rows
from seqkit.corpus.splits import Splits
from seqkit.infer.stream import read_inputs
from seqkit.loading import open_recipe
from seqkit.nn import Padded
from seqkit_tagging.crf import CRF, viterbi
from seqkit_tagging.spans import Scheme

TINY = SMALL_READER | {"task": "tagging"}
SENTENCES = [(["我", "1/2", "#"], ["n", "m", "x"]), (['"', "null"], ["x", "NA"])]


def conllu(number, token, tag):
    return f"{number}\t{token}\t_\t{tag}\tX{tag}\t_\t_\t_\t_\t_\n"


FILES = {
    "tabs.conll": '我\tn\n1/2\tm\n#\tx\n\t\n\n"\tx\nnull\tNA',
    "spaces.txt": '-DOCSTART- -X- O\n\n# id = 1\n我 a n\n1/2 a m\n# a x\n\n" a x\nnull a NA\n\n',
    "column.tsv": '我\tn\n1/2\tm\n#\tx\n\n"\tx\nnull\tNA\n',
    "header.tsv": 'Token\tTag\n我\tn\n1/2\tm\n#\tx\n\n"\tx\nnull\tNA\n',
    "words.conllu": "# text = a b\n"
    + conllu("1-2", "我1/2", "_")
    + "".join(map(conllu, (1, 2, 3), *SENTENCES[0]))
    + conllu("3.1", "empty", "v")
    + "\n"
    + "".join(map(conllu, (1, 2), *SENTENCES[1])),
    "slashes.txt": '我/n  1/2/m #/x\n"/x null/NA\n',
    "wide.conll": '我 a b c n\n1/2 a b c m\n# a b c x\n\n" a b c x\nnull a b c NA\n',
    "rows.csv": 'tokens,tags\n我 1/2 #,"[""n"", ""m"", ""x""]"\n"[\'""\', \'null\']",x NA\n',
    "rows.tsv": 'tokens\ttags\n我 1/2 #\tn m x\n" null\tx NA\n',
    "rows.jsonl": "".join(json.dumps({"tokens": tokens, "tags": tags}) + "\n" for tokens, tags in SENTENCES),
}


def read(name, content, **overrides):
    Path(name).write_bytes(content.encode())
    records = Splits(open_recipe({"task": "tagging", "data.train": name}, overrides)).read("train")
    return [(record["tokens"], record["tags"]) for record in records if not record.is_blank]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_sentences(name):
    assert read(name, FILES[name]) == read(name, "\ufeff" + FILES[name].replace("\n", "\r\n")) == SENTENCES


@pytest.mark.parametrize(
    "content", [*(FILES[name] for name in FILES if not name.startswith("rows")), '我 1/2 #\n" null']
)
def test_predict_finds_the_tokens_in_any_format_whatever_the_files_name(content):
    Path("a.txt").write_text(content.replace("\tNA", "\tx").replace(" NA", " x"))
    (records,) = read_inputs(open_recipe({"task": "tagging"}), [Path("a.txt")])
    assert [record["tokens"] for record in records] == [tokens for tokens, _ in SENTENCES]


def test_a_table_with_an_empty_row_after_each_token_is_refused():
    Path("a.csv").write_text("tokens,tags\n" + "a,x\n\nb,y\n\n" * 20)
    with pytest.raises(seqkit.UserError, match="only one tag"):
        seqkit.check(TINY, {"data.train": "a.csv"})


def test_other_columns():
    assert read("a.conllu", FILES["words.conllu"], data={"columns": {"tags": "XPOS"}})[1][1] == ["Xx", "XNA"]
    assert read("a.conll", FILES["spaces.txt"], data={"columns": {"tags": 2}})[1][1] == ["a", "a"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.conll", "a\tO\nb\n", "a.conll:2: the line has 1 columns"),
        ("a.conllu", conllu(1, "a", "X") + "2 b\n", "a.conllu:2: CoNLL-U has 10 columns"),
        ("a.txt", "a/n b/v\nc/n\nd/n e\n", "a.txt:3: e should be token/tag"),
    ],
)
def test_a_bad_line_is_named(name, content, message):
    with pytest.raises(seqkit.UserError, match=message):
        read(name, content)


@pytest.mark.parametrize("name", ["a.conll", "a.conllu", "a.txt", "a.tsv"])
def test_any_input_ends_in_records_or_a_clear_error(name):
    rng, pieces, refused = random.Random(name), [*"\t\t\n\n\n  /#ab1", "a/b", conllu(1, "a", "X")], 0
    for _ in range(300):
        try:
            read(name, "".join(rng.choices(pieces, k=rng.randrange(9))))
        except seqkit.UserError as error:
            refused += name in str(error)
    assert 0 < refused < 300


def test_the_crf_and_viterbi_equal_enumeration():
    crf, lengths = CRF(3).double(), [4, 1, 3, 0]
    crf.transitions.data.normal_()
    emissions = (5 * torch.randn(4, 5, 3)).double().requires_grad_()
    tags = Padded(torch.randint(3, (4, 5)), torch.tensor(lengths))

    def score(row, path):
        moves = sum(crf.transitions[a, b] for a, b in zip((3, *path), (*path, 3), strict=True))
        return moves + sum(emissions[row, at, tag] for at, tag in enumerate(path))

    expected, best = 0, viterbi(Padded(emissions, tags.lengths), crf.transitions)
    for row, length in enumerate(lengths[:3]):
        paths = list(product(range(3), repeat=length))
        scores = torch.stack([score(row, path) for path in paths])
        expected = expected + scores.logsumexp(0) - score(row, tags.values[row, :length].tolist())
        assert tuple(best[row, :length].tolist()) == paths[scores.argmax()]
    found = crf(emissions, tags).sum()
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(loss, emissions, retain_graph=True) for loss in (found, expected)))
    assert_close(gradients(found, crf), gradients(expected, crf))


def test_the_crf_stays_finite_on_long_confident_sequences():
    emissions = (200 * torch.randn(2, 2000, 4)).requires_grad_()
    loss = CRF(4)(emissions, Padded(emissions.argmax(-1), torch.tensor([2000, 7]))).sum()
    assert loss.isfinite()
    assert torch.autograd.grad(loss, emissions)[0].isfinite().all()


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        ("B-a I-a O B-a B-a I-b", [("a", 0, 2), ("a", 3, 4), ("a", 4, 5), ("b", 5, 6)]),
        ("I-a I-a B-a O I-a-b", [("a", 0, 2), ("a", 2, 3), ("a-b", 4, 5)]),
        ("S-a S-a B-a M-a E-a E-a", [("a", 0, 1), ("a", 1, 2), ("a", 2, 5), ("a", 5, 6)]),
        ("B I B O", [("", 0, 2), ("", 2, 3)]),
        ("B M E S S", [("", 0, 3), ("", 3, 4), ("", 4, 5)]),
        ("S S M L", [("S", 0, 2), ("M", 2, 3), ("L", 3, 4)]),
        ("walk walk O run", [("walk", 0, 2), ("run", 3, 4)]),
    ],
)
def test_spans(tags, spans):
    assert Scheme(tags.split()).spans(tags.split()) == spans


def test_what_the_scheme_forbids_is_allowed_only_if_training_does_it():
    def forbidden(tags, seen=()):
        names, allowed = [*tags, ""], Scheme(tags).allowed_moves(seen)
        return {
            (a, b) for a, row in zip(names, allowed, strict=True) for b, ok in zip(names, row, strict=True) if not ok
        }

    assert forbidden(["B-a", "I-a", "B-b", "O"]) == {("B-b", "I-a"), ("O", "I-a"), ("", "I-a")}
    assert forbidden(["I-a", "O"], seen={("O", "I-a"), ("", "I-a")}) == set()
    assert forbidden(["B-a", "E-a"]) == {("B-a", "B-a"), ("B-a", ""), ("E-a", "E-a"), ("", "E-a")}
    assert forbidden(["NOUN", "VERB"]) == set()


@pytest.mark.parametrize("output", ["crf", "softmax"])
def test_a_tagger_learns_unseen_names_and_tags_every_token_whatever_its_batch(output):
    run = seqkit.fit(TINY, {"data.sample": 400, "model.output": output, "trainer.max_steps": 150})
    assert run.metrics["test/span_f1"] > 0.9
    lines = ["Zofen Kalo moved to Mira last year .", "", "\u200b 我 a/b " + "x" * 99, "Dor " * 300]
    alone, together = (seqkit.load(run.folder, {"batch_size": n}).predict_detailed(lines) for n in (1, 64))
    assert alone == together
    assert [len(one.details.get("tags", [])) for one in alone] == [8, 0, 4, 300]
    assert alone[0].details["spans"] == [{"label": "PER", "start": 0, "end": 2}, {"label": "LOC", "start": 4, "end": 5}]
    assert "/O" not in seqkit.load(run.folder, {"outside_penalty": 99}).predict(lines[:1])[0]
    Path("in.conll").write_text("\n".join(lines[0].split()))
    assert command("predict", run.folder, "in.conll")[1].startswith("Zofen/B-PER Kalo/I-PER moved/O")


@pytest.mark.parametrize("output", ["crf", "softmax"])
def test_even_an_untrained_tagger_keeps_to_bio(output):
    run = seqkit.fit(TINY, {"data.sample": 100, "model.output": output, "trainer.max_steps": 1, "optimizer.lr": 1e-9})
    predictor = run.load()
    predictor.model.output.bias.data += torch.tensor(
        [5.0 * tag.startswith("I-") for tag in predictor.task.assets["tags"]]
    )
    rows = [one.details["tags"] for one in predictor.predict_detailed(["a", "We met Kalo in Mira ."])]
    insides = [(before, tag) for tags in rows for before, tag in zip(["O", *tags], tags, strict=False) if tag[0] == "I"]
    assert insides
    assert all(before[2:] == tag[2:] for before, tag in insides)


def test_pitfall_6_an_unseen_tag_is_named_and_unequal_lengths_are_refused(capsys):
    Path("train.txt").write_text("a/x b/y\n" * 9)
    Path("test.txt").write_text("a/x b/y\na/x b/new\n")
    run = seqkit.fit(TINY, {"data": {"train": "train.txt", "valid": "train.txt", "test": "test.txt"}})
    assert "test.txt:2: the label 'new'" in capsys.readouterr().err
    assert run.metrics["test/accuracy"] == 0.75
    with pytest.raises(seqkit.UserError, match="a.jsonl:1: 2 tokens have 1 tags"):
        seqkit.test(run.folder, {"data.test": write_rows("a.jsonl", [{"tokens": ["a", "b"], "tags": ["x"]}])})

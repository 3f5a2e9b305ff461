"""Each task's formats, as people and spreadsheets save them; and each parser on damaged input."""

import csv
import io
import json
import random
from pathlib import Path

import pytest

import seqkit
from helpers import SMALL_READER, write_rows
from seqkit import UserError
from seqkit.cli.commands import _overrides
from seqkit.corpus.splits import task_reader
from seqkit.data import Media, Record
from seqkit.data.vectors import find_vectors
from seqkit.loading import open_recipe
from seqkit_forecasting.dates import BadCell, parse_dates
from seqkit_forecasting.series import Series

TABLES = {
    "translation": [["source", "target"], ["Größe, gut", "Size; good"], ['Er: "ja"', "He\nagrees"], ["null", "007"]],
    "generation": [["text", "label"], ["Größe, gut", "a"], ["two\nlines", "b"], ["NA", "a"]],
    "classification": [["text", "label"], ["Größe, gut", "1"], ['"so"; so', "0"], ["two\nlines", "NA"]],
    "tagging": [["tokens", "tags"], ["Größe , gut", "N P A"], ['" ;', "P P"], ["null", "N"]],
    "tagging by token": [["word", "tag"], ["Größe", "N"], [",", "P"], ["", ""], ['"', "P"], ["null", "N"]],
    "speech_ctc": [["audio", "text"], ["a b/ö.wav", "größe, gut"], ["2.wav", "two\nlines"], ["3.wav", "none"]],
    "captioning": [["image", "caption"], ["ö.png", "Größe; gut"], ["2.png", 'A "b"'], ["3.png", "NA"]],
    "forecasting": [
        ["date", "größe", "sales"],
        *([f"2021-01-{day}", f"{day}.25", f"1{day}0"] for day in range(10, 20)),
    ],
}


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


FORMS = {
    "byte-order mark": lambda rows: "\ufeff" + as_csv(rows),
    "crlf": lambda rows: as_csv(rows).replace("\n", "\r\n"),
    "no last newline": lambda rows: as_csv(rows).rstrip("\n"),
    "semicolons": lambda rows: as_csv([[cell.replace(".25", ",25") for cell in row] for row in rows], delimiter=";"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "shouting header": lambda rows: as_csv([[f" {name.upper()} " for name in rows[0]], *rows[1:]]),
    "empty rows": lambda rows: as_csv([[], rows[0], [""] * len(rows[0]), *rows[1:], [], []]),
    "title": lambda rows: as_csv([["My data", *[""] * (len(rows[0]) - 1)], [], *rows]),
    "groups above the header": lambda rows: as_csv(
        [["In", *[""] * (len(rows[0]) - 1), "Out"], *(row + ["x" * any(row)] for row in rows)]
    ),
    "trailing separators": lambda rows: as_csv(row + ["", ""] for row in rows),
    "row numbers": lambda rows: as_csv([at or "", *row] if any(row) else row for at, row in enumerate(rows)),
}


def read(task, content, name="a.csv", /, **settings):
    (path := Path("我的 数据", name).absolute()).parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    task = open_recipe({"task": task.split()[0], "data.train": str(path), **settings})
    records = [record for record in task_reader(task, str(path), "train") if not record.is_blank]
    if task.recipe.task == "forecasting":
        return [(each.name, each.times.tolist(), each.values.tolist()) for each in map(Series.of, records)]
    return [record.values for record in records]


@pytest.mark.parametrize("task", TABLES)
def test_each_form_of_a_table_gives_the_clean_ones_records(task):
    rows = TABLES[task]
    clean = read(task, as_csv(rows))
    assert len(clean) == {"tagging by token": 2, "forecasting": 1}.get(task, 3)
    assert {name: read(task, form(rows)) for name, form in FORMS.items()} == dict.fromkeys(FORMS, clean)
    for encoding in ("cp1252", "utf-16", "gb18030"):
        with pytest.raises(UserError, match="data.encoding"):
            read(task, as_csv(rows).encode(encoding))
        assert read(task, as_csv(rows).encode(encoding), **{"data.encoding": encoding}) == clean
    if task != "tagging by token":
        objects = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
        assert read(task, "\ufeff" + json.dumps(objects, indent=1), "a.json") == clean
        assert read(task, "\r\n\r\n".join(map(json.dumps, objects)), "a.json") == clean


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'Tag\tWord\tRemark\nX\ta\tchecked\nY\tb\n\t\t\nX\t""""\n'),
        ("a.tsv", '"a"\t"X"\n"b"\t"Y"\n\n""""\t"X"\n'),
        ("a.conll", 'My corpus\n\ntoken tag\na X\nb Y\n\n" X\n'),
        ("a.csv", 'Sentence #,Word,POS,Tag\nSentence: 1,a,n,X\n,b,n,Y\nSentence: 2,"""",n,X\n'),
        ("a.csv", 'sentence_id;words;labels\n7;a;X\n7;b;Y\n8;"""";X\n'),
    ],
)
def test_a_token_in_each_row(name, content):
    assert read("tagging", content, name) == [
        {"tokens": ["a", "b"], "tags": ["X", "Y"]},
        {"tokens": ['"'], "tags": ["X"]},
    ]


def test_tags_before_their_tokens_are_noticed():
    Path("a.conll").write_text("".join(f"O\tword{at}\n" * (1 + at % 9) + f"B-X\tname{at}\n\n" for at in range(30)))
    with pytest.raises(UserError, match="data.columns.tags=1"):
        seqkit.check({"task": "tagging", "data.train": "a.conll"})


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("Month", lambda year, month: f"{'Jan Feb Mar Apr'.split()[month - 1]}-{year % 100}"),
        ("Year,Month", lambda year, month: f"{year},{month}"),
        ("day,month,year", lambda year, month: f"1,{month},{year}"),
    ],
)
def test_months_as_spreadsheets_write_them(header, spell):
    clean = read("forecasting", "date,sales\n" + "".join(f"2015-0{month}-01,{month}000\n" for month in (1, 2, 3, 4)))
    newest_first = "".join(f'{spell(2015, month)},"{month},000.0"\n' for month in (4, 3, 2, 1))
    assert read("forecasting", f"{header},sales\n{newest_first}") == clean


def test_the_end_of_a_day_and_days_without_a_year():
    assert str(parse_dates(["2021-01-31 23:00", "2021-01-31 24:00"], None)[1]) == "2021-02-01T00:00:00"
    with pytest.raises(BadCell):
        parse_dates(["Jan-30", "Jan-31", "Feb-01", "Feb-02"], None)


def test_a_path_from_windows():
    Path("clips").mkdir()
    Path("clips/a.wav").touch()
    assert Media.of(Record({"audio": "clips\\a.wav"}, ""), "audio").exists()


def test_labels_in_two_spellings_are_refused_merged_or_kept():
    rows = [{"text": f"{label} {at}", "label": label} for at in range(20) for label in ("yes", "1")]
    test = [{"text": "yes 1", "label": "YES"}, {"text": "1 1", "label": "1.0"}]
    data = {
        "train": write_rows("训 练.jsonl", [*rows, *test] * 2),
        "valid": write_rows("test.jsonl", test),
        "cache": "缓 存",
    }
    recipe = SMALL_READER | {"task": "classification", "data": data, "out": "运 行"}
    with pytest.raises(UserError, match="jsonl:41 has the label 'YES', and .*jsonl:1 has 'yes'"):
        seqkit.fit(recipe)
    merged = seqkit.fit(recipe, {"label_variants": "merge"})
    assert (merged.load().task.assets["labels"], merged.metrics["valid/accuracy"]) == (["1", "yes"], 1)
    kept = seqkit.fit(recipe, {"label_variants": "keep", "out": "kept", "trainer.max_steps": 1})
    assert kept.load().task.assets["labels"] == ["1", "1.0", "YES", "yes"]


def test_another_separator_between_labels_is_noticed():
    train = write_rows("a.jsonl", [{"text": str(at), "label": "a; b" if at % 2 else "a"} for at in range(30)])
    with pytest.raises(UserError, match="label_separator=;"):
        seqkit.check({"task": "classification", "multi_label": True, "data.train": train})


def damaged(text, rng):
    pieces = [*"\t\n,;:|\"'[]{}#&*!-./\\ 0\r\0", "1e999", "null", "[]", "{}", "9" * 30, "\ufeff", "猫", "²", "<<", "? "]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = (
            text[:at] + rng.choice([*pieces, text[rng.randrange(at + 1) : at], ""]) + text[at + rng.choice([0, 1, 6]) :]
        )
    return text


def read_recipe(text):
    Path("a.yaml").write_text(text)
    return open_recipe("a.yaml")


def read_vectors(text):
    Path("a.vec").write_text(text)
    return find_vectors(Path("a.vec"), ["cat", "dog"])


COCO = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "caption": "A cat."}]}
PARSERS = {
    **{task: (as_csv(rows), lambda text, task=task: read(task, text)) for task, rows in TABLES.items()},
    "json": ('[{"source": "a", "target": {"target": 1}}]', lambda text: read("translation", text, "a.json")),
    "coco": (json.dumps(COCO), lambda text: read("captioning", text, "a.json")),
    "music": ('{"train": [[[60, 64.0], []]]}', lambda text: read("generation", text, "a.json", content="music")),
    "notes": ("60 64 | 62 |\n", lambda text: read("generation", text, "a.txt", content="music")),
    "frames": ('frames\ttags\n[[1, 2]]\t["a"]\n', lambda text: read("tagging", text, "a.tsv", input="vectors")),
    "vectors": ("2 2\ncat 0.5 1\ndog 1e-3 2\n", read_vectors),
    "recipe": (
        "task: translation\ndata: {train: {source: a}, mix: [{train: b}], dir: c}\nsearch:\n  ensemble: [d]\nseed: 1\n",
        read_recipe,
    ),
    "overrides": (
        "data.columns={source: 1}\nsearch.banned=[a]\nseed=1\ndata.train.source=a\nstart_from=~",
        lambda text: open_recipe({"task": "translation"}, _overrides(text.split("\n"))),
    ),
}


def test_a_key_that_is_no_name_and_a_size_that_is_no_size():
    with pytest.raises(UserError, match="not valid YAML"):
        read_recipe("? [{a: b}]\n")
    assert list(read_vectors(f"2 {'9' * 30}\ncat 1")) == [0]


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_ends_in_a_result_or_a_clear_error(name):
    (sample, parse), rng, refused = PARSERS[name], random.Random(name), 0
    assert parse(sample)
    for _ in range(200):
        try:
            parse(damaged(sample, rng))
        except UserError:
            refused += 1
    assert 0 < refused < 200


def test_the_time_of_day_in_a_column_of_its_own():
    apart = read("forecasting", "Datum;Uhrzeit;Last\n" + "".join(f"13.01.2021;0{hour}:00;1,5\n" for hour in range(4)))
    assert apart == read("forecasting", "date,load\n" + "".join(f"2021-01-13 0{hour}:00,1.5\n" for hour in range(4)))


def test_check_does_not_read_tags_as_words():
    report = seqkit.check("tag", {"data.sample": 20})
    assert ("tokens: " in report, "tags: 0" in report, report.count("unknown")) == (True, False, 1)

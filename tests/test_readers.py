"""Files as people save them give the clean file's records, or a message that names the cause."""

import gzip
import json
import random
from pathlib import Path

import pytest

from seqkit import UserError
from seqkit.data import lines, objects, text
from seqkit.data.sources import Reader
from seqkit.recipe import DataSettings

PAIRS = [("Ein Hund läuft.", "A dog runs."), ("Ja, gern.", "Yes; gladly."), ("null", "NA"), ("007", "None")]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
CSV = 'Ein Hund läuft.,A dog runs.\n"Ja, gern.",Yes; gladly.\nnull,NA\n007,None\n'
SEMICOLONS = 'Ein Hund läuft.;A dog runs.\nJa, gern.;"Yes; gladly."\nnull;NA\n007;None\n'


def json_lines(shape=lambda source, target: {"source": source, "target": target}):
    return "".join(json.dumps(shape(*pair)) + "\n" for pair in PAIRS)


def write(name, content):
    data = content if isinstance(content, bytes) else content.encode()
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return str(Path(name).absolute())


def read(source, keep_empty=False, **settings):
    records = Reader(source, "train", DataSettings(**settings), {"source": text, "target": text}, ["source", "target"])
    return [(one["source"], one["target"]) for one in records if keep_empty or not one.is_blank]


def aligned(source, target):
    return {"source": write("a.de", source), "target": write("a.en", target)}


TABLES = {
    "headerless.tsv": TSV,
    "headerless.txt": TSV,
    "headerless.csv": CSV,
    "headerless semicolons.csv": SEMICOLONS,
    "header.tsv": "source\ttarget\n" + TSV,
    "header.csv": "source,target\n" + CSV,
    "letter case 表.CSV": " Source , TARGET \n" + CSV,
    "semicolons.csv": "source;target\n" + SEMICOLONS,
    "excel hint.csv": "sep=;\nsource;target\n" + SEMICOLONS,
    "tabs.csv": "source\ttarget\n" + TSV,
    "commas.tsv": "source,target\n" + CSV,
    "title.csv": "My corpus,\nexported today\n,\nsource,target\n" + CSV,
    "title.tsv": "My corpus, version 2\n\nsource\ttarget\n" + TSV,
    "empty rows.tsv": "\nsource\ttarget\n\t\n" + TSV.replace("\n", "\n\n"),
    "trailing separators.tsv": ("source\ttarget\n" + TSV).replace("\n", "\t\t\n"),
    "joined.tsv": "source\ttarget\n" + TSV.replace("null", "\ufeffsource\ttarget\nnull"),
    "other order.tsv": "id\ttarget\tsource\n" + "".join(f"1\t{target}\t{source}\n" for source, target in PAIRS),
    "all quoted.tsv": "".join(f'"{a}"\t"{b}"\n' for a, b in [("source", "target"), *PAIRS]),
    "all quoted, no header.tsv": "".join(f'"{a}"\t"{b}"\n' for a, b in PAIRS),
    "one name known.tsv": "id\tgerman\ttarget\n" + "".join(f"1\t{a}\t{b}\n" for a, b in PAIRS),
    "plain.jsonl": json_lines(),
    "nested.jsonl": json_lines(lambda source, target: {"id": 1, "pair": {"Target": target, "Source": source}}),
}
SAVED_AS = {
    "clean": lambda content: content,
    "bom": lambda content: "\ufeff" + content,
    "crlf": lambda content: content.replace("\n", "\r\n"),
    "no last newline": lambda content: content.rstrip("\n"),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("zipped", ["", ".gz"])
def test_pitfalls_2_and_5_every_form_of_a_table_gives_the_same_records(name, saved_as, zipped):
    assert read(write(name + zipped, SAVED_AS[saved_as](TABLES[name]))) == PAIRS


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_line_aligned_files(saved_as):
    sources, targets = ("".join(f"{line}\n" for line in side) for side in zip(*PAIRS, strict=True))
    assert read(aligned(SAVED_AS[saved_as](sources), targets + "\n\n")) == PAIRS


@pytest.mark.parametrize("mark", ["\r", "\u2028", "\u2029", "\x85", "\x0c"])
def test_pitfall_1_only_lf_and_crlf_end_a_record(mark):
    expected = [(f"a{mark}b.", "x."), ("c.", "y.")]
    assert read(aligned(f"a{mark}b.\nc.\n", "x.\ny.\n")) == expected
    assert read(write("a.tsv", f"a{mark}b.\tx.\nc.\ty.\n")) == expected
    assert read(write("a.csv", f"a{mark}b.,x.\nc.,y.\n")) == expected


def test_pitfall_1_unequal_files_are_refused_with_both_counts():
    with pytest.raises(UserError, match="a.de has 4 lines and .*a.en has 2 lines"):
        read(aligned("a\nb\nc\nd\n", "x\ny\n"))


def test_pitfall_3_empty_rows_keep_their_place():
    assert read(aligned("a\n\n\nd\n", "x\ny\n\nz\n"), keep_empty=True) == [("a", "x"), ("", "y"), ("", ""), ("d", "z")]


def test_pitfall_4_a_quote_in_a_tsv_is_text():
    rows = [('"Stop, he said.', '"Halt'), ('"Yes."', '"a" and "b"'), ("Next.", 'end"')]
    assert read(write("a.tsv", "".join(f"{a}\t{b}\n" for a, b in rows))) == rows


def test_a_spreadsheets_quoting_is_undone():
    assert read(write("a.tsv", '"Say ""hi""."\tx.\n')) == [('Say "hi".', "x.")]
    assert read(write("a.csv", 'source,target\n"two\r\nlines","Say ""hi""."\n')) == [("two\nlines", 'Say "hi".')]


def test_json_numbers_stay_as_written_and_null_is_empty():
    assert read(write("a.jsonl", '{"source": 1.10, "target": null}\n')) == [("1.10", "")]
    assert read(write("b.jsonl", '{"source": 1, "target": true}\n')) == [("1", "true")]


def test_a_json_row_that_lacks_a_field_takes_no_other_key_for_it():
    rows = '{"source": "a", "target": "b"}\n{"source": "c", "origin": "web"}\n{"origin": "web", "target": "d"}'
    assert read(write("a.jsonl", rows)) == [("a", "b"), ("c", ""), ("", "d")]


def test_columns_by_name_or_position():
    swapped = [(target, source) for source, target in PAIRS]
    assert read(write("a.tsv", "DE\tEN\n" + TSV), columns={"source": "en", "target": "de"}) == swapped
    assert read(write("b.tsv", TSV.replace("\n", "\tCC-BY\n")), columns={"source": 2, "target": 1}) == swapped
    assert read(write("c.tsv", TSV), columns={"source": "target", "target": "source"}) == swapped
    assert read(write("d.tsv", "de\ten\n" + TSV), columns={"source": 2, "target": 1}, header=True) == swapped


def test_a_word_list_keeps_its_first_row():
    assert read(write("a.tsv", "Hund\tdog\nKatze\tcat\nMaus\tmouse\n"))[0] == ("Hund", "dog")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "gb18030"])
def test_another_encoding_is_refused_until_it_is_named(encoding):
    path = write("a.tsv", TSV.encode(encoding))
    with pytest.raises(UserError, match=r"a.tsv:1: this is not utf-8 text.*data\.encoding"):
        read(path)
    assert read(path, encoding=encoding) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "de\ten\n" + TSV, "a.tsv:1 looks like a header.*\n.*data.columns.source=de data.columns.target=en"),
        ("a.tsv", "Satz\tÜbersetzung\n" + "Ja.\tYes.\n" * 3, "looks like a header"),
        ("a.tsv", "source\ta\tb\n", "has no column target; its columns are source, a, b"),
        ("a.tsv", "id\tsource\tin English\n", "holds target, as in 'data.columns.target=in English'$"),
        ("a.tsv", "nr\tsource\ten\n", "holds target, as in data.columns.target=COLUMN$"),
        ("a.ogg", "OggS", "is no table.*write a table"),
        ("a.tsv", "source\ttarget\ttarget\n", "has 2 columns named target"),
        ("a.tsv", TSV.replace("\n", "\tCC-BY\n"), "has 3 columns and no header"),
        ("a.tsv", TSV + "a\tb\tc\n", "a.tsv:5: the row has 3 cells"),
        ("a.tsv", TSV + "a\n", "a.tsv:5: the row has 1 cells"),
        ("a.txt", "One, two.\nThree, four.\n", "has 1 column.*line-aligned"),
        ("a.csv", "source,target\nJa, gern.,Yes.\n", "a.csv:2: the row has 3 cells"),
        ("a.csv", 'source,target\na,b\n"open,c\nd,e\n', "a.csv:3: broken quoting"),
        ("a.csv", "a b.,c;d.\ne f.,g;h.\n", "could be separated by commas or semicolons"),
        ("a.tsv", TSV.replace("\n", "\r"), "end in CR alone"),
        ("a.tsv", TSV.encode() + b"\xe4\tx\n", "a.tsv:5: this is not utf-8"),
        ("a.jsonl", json_lines() + '{"source": "a"', "a.jsonl:5: each line"),
        ("a.jsonl", '{"source": "a", "origin": "web"}', "a.jsonl:1 has no column target"),
        ("a.jsonl", '{"source": ["a"], "target": "b"}', "a.jsonl:1: source should be text"),
        ("a.jsonl", '{"source": "\\ud800", "target": "b"}', "a.jsonl:1: source holds half"),
        ("a.jsonl", "[" * 100_000, "a.jsonl:1: each line"),
        ("a.jsonl", '{"a":' * 600 + "1" + "}" * 600, "a.jsonl:1"),
        ("a.tsv", "a" * (lines.MAX_LINE + 1), "a.tsv:1: the line is past the limit"),
        ("a.xlsx", "PK", "cannot be read"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_gets_a_message_that_names_the_cause(name, content, message):
    with pytest.raises(UserError, match=message):
        read(write(name, content))


def test_missing_and_damaged_files():
    write("train.tsv", TSV)
    with pytest.raises(UserError, match="There is no file .*trian.tsv. Did you mean train.tsv"):
        read(str(Path("trian.tsv").absolute()))
    Path("cut.tsv.gz").write_bytes(gzip.compress(TSV.encode())[:-9])
    with pytest.raises(UserError, match="Cannot read .*cut.tsv.gz"):
        read(str(Path("cut.tsv.gz").absolute()))


def test_a_glob_reads_its_files_in_order_even_in_a_folder_with_brackets():
    Path("[v1]").mkdir()
    write("[v1]/2.tsv", "source\ttarget\nlast\tone\n")
    write("[v1]/1.tsv", TSV)
    assert read(str(Path("[v1]/*.tsv").absolute())) == [*PAIRS, ("last", "one")]


def test_parquet_and_hub_sets(monkeypatch):
    datasets = pytest.importorskip("datasets")
    table = datasets.Dataset.from_list([{"translation": {"de": source, "en": target}} for source, target in PAIRS])
    table.to_parquet("a.parquet")
    columns, asked = {"source": "de", "target": "translation.en"}, []
    assert read(str(Path("a.parquet").absolute()), columns=columns) == PAIRS
    with pytest.raises(UserError, match="as Parquet"):
        read(write("b.parquet", "text"))

    monkeypatch.setattr(datasets, "load_dataset", lambda *names, split: asked.append((*names, split)) or table)
    assert read("hf://owner/name/de-en", columns=columns) == read("hf://owner/name:dev", columns=columns) == PAIRS
    list(objects.hub_rows("hf://owner/name", "valid"))
    assert asked == [("owner/name", "de-en", "train"), ("owner/name", "dev"), ("owner/name", "validation")]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl"])
def test_any_input_ends_in_records_or_a_clear_error(name):
    rng, outcomes = random.Random(name), set()
    pieces = [*'\t\t\n\n\n,,;|"\r {}[]:', "a.", "b", "source", "target", "\ufeff", '{"source":1,"target":2}\n', "{}"]
    for _ in range(1500):
        try:
            outcomes.add(bool(read(write(name, "".join(rng.choices(pieces, k=rng.randrange(14)))))))
        except UserError as error:
            outcomes.add("refused")
            assert name in str(error)
    assert outcomes == {True, False, "refused"}

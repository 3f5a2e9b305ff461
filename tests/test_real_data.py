"""The shipped recipes read the public sets whole."""

import pytest

from seqkit.corpus.splits import Splits
from seqkit.loading import open_recipe

EXAMPLES = {
    "multi30k": (29_000, 1_014, 1_000),
    "tatoeba_cmn": (26_109, 1_514, 1_532),
    "ptb": (42_068, 3_370, 3_761),
    "tang_poems": (4_200, 400, 400),
    "jsb_chorales": (229, 76, 77),
    "sst2": (6_920, 872, 1_821),
    "airline_tweets": (11_689, 1_474, 1_477),
    "waimai_10k": (9_540, 1_230, 1_217),
    "ud_english_partut": (1_781, 156, 153),
    "wnut17": (3_394, 1_009, 1_287),
}


def splits(real_data, name):
    found = Splits(open_recipe(name, {"data.dir": real_data / name}))
    return [[record for record in found.read(split) if record.is_complete] for split in ("train", "valid", "test")]


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(real_data, name):
    assert tuple(map(len, splits(real_data, name))) == EXAMPLES[name]


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [
        ("ptb", lambda record: len(record["text"].split()) + 1, [929_589, 73_760, 82_430]),
        ("jsb_chorales", lambda record: record["text"].count("|"), [13_807, 4_602, 4_725]),
        ("ud_english_partut", lambda record: len(record["tokens"]), [43_504, 2_722, 3_408]),
        ("wnut17", lambda record: len(record["tokens"]), [62_730, 15_733, 23_394]),
    ],
)
def test_tokens(real_data, name, size, expected):
    assert [sum(map(size, records)) for records in splits(real_data, name)] == expected

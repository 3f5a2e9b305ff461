"""Telling which format a tagged file has, and reading lines of `token/tag`."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from seqkit import UserError
from seqkit.data import DataFile, Placed
from seqkit_tagging.conll import COMMENT, has_a_token_in_each_row, read_conll, read_conllu, sentence_row

_CONLL_ENDINGS = (".conll", ".conllu", ".iob", ".iob2", ".bio", ".bmes")
_OTHERS_ENDINGS = (".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls")
_PREVIEW_LINES = 2000


def read_tagged(file: DataFile) -> Iterable[Placed] | None:
    """None for a table with a sentence in each row, and for text without tags."""
    if file.ending in _OTHERS_ENDINGS:
        return None
    if file.ending in (".csv", ".tsv") and has_a_token_in_each_row(file):
        return read_conll(file)
    if file.ending == ".csv":
        return None
    top = [line for line in islice(file.lines(), _PREVIEW_LINES) if not COMMENT.fullmatch(line)]
    filled = [line for line in top if line.strip()]
    if file.ending == ".conllu" or any(re.match(r"1(\t[^\t]+){9}$", line) for line in filled[:5]):
        return read_conllu(file)
    if file.ending in _CONLL_ENDINGS:
        return read_conll(file)
    needs_tags = "tags" in file.wanted
    is_mostly_slashed = 2 * sum(all("/" in pair for pair in line.split()) for line in filled) > len(filled)
    if is_mostly_slashed and (needs_tags or len(filled) > 1):
        return _read_slashed(file)
    first_cells = [line.partition("\t")[0].strip() for line in filled if "\t" in line]
    if 2 * sum(" " in cell for cell in first_cells) >= len(filled):
        return None
    return read_conll(file) if needs_tags or len(first_cells) == len(filled) or _has_columns(top) else None


def _has_columns(lines: list[str]) -> bool:
    """Sentences vary in length, and do not keep ending in the same few words."""
    rows = [line.split() for line in lines if line.strip() and not line.startswith("-DOCSTART-")]
    is_even = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_even and "" in map(str.strip, lines) and len({row[-1] for row in rows}) < len({row[0] for row in rows})


def _read_slashed(file: DataFile) -> Iterator[Placed]:
    file.report(f"{file.path}: a sentence of token/tag pairs on each line")
    for number, line in enumerate(file.lines(), 1):
        pairs = [pair.rpartition("/") for pair in line.split()]
        for token, slash, tag in pairs:
            if not (token and tag):
                raise UserError(f"{file.path}:{number}: {token}{slash}{tag} should be token/tag.")
        yield sentence_row(file, number, ((token, tag) for token, _, tag in pairs))

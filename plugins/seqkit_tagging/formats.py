"""CoNLL, CoNLL-U, and lines of `token/tag`."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from seqkit import UserError
from seqkit.data import DataFile, Placed

Line = tuple[int, str]

_CONLLU_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_CONLL_ENDINGS = (".conll", ".conllu", ".iob", ".iob2", ".bio", ".bmes")
_OTHERS_ENDINGS = (".jsonl", ".ndjson", ".json", ".csv", ".parquet", ".xlsx", ".xls")
_COMMENT = re.compile(r"#( \S+ ?=.*| newdoc.*| newpar.*|( \S+){4,})")
_TOKEN_NAMES, _TAG_NAMES = ("token", "tokens", "word", "form"), ("tag", "tags", "label", "ner", "pos", "upos")
_PREVIEW_LINES = 2000


def read_tagged(file: DataFile) -> Iterable[Placed] | None:
    """None for a table with a sentence in each row, and for text without tags."""
    if file.ending in _OTHERS_ENDINGS:
        return None
    top = [line for line in islice(file.lines(), _PREVIEW_LINES) if not _COMMENT.fullmatch(line)]
    filled = [line for line in top if line.strip()]
    if file.ending == ".conllu" or any(re.match(r"1(\t[^\t]+){9}$", line) for line in filled[:5]):
        return _read_conllu(file)
    if file.ending in _CONLL_ENDINGS:
        return _read_conll(file)
    needs_tags = "tags" in file.wanted
    is_mostly_slashed = 2 * sum(all("/" in pair for pair in line.split()) for line in filled) > len(filled)
    if is_mostly_slashed and (needs_tags or len(filled) > 1):
        return _read_slashed(file)
    first_cells = [line.partition("\t")[0].strip() for line in filled if "\t" in line]
    if 2 * sum(" " in cell for cell in first_cells) >= len(filled):
        return None
    return _read_conll(file) if needs_tags or len(first_cells) == len(filled) or _has_columns(top) else None


def _has_columns(lines: list[str]) -> bool:
    """Sentences vary in length, and do not keep ending in the same few words."""
    rows = [line.split() for line in lines if line.strip() and not line.startswith("-DOCSTART-")]
    is_even = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_even and "" in map(str.strip, lines) and len({row[-1] for row in rows}) < len({row[0] for row in rows})


def _sentences(file: DataFile) -> Iterator[list[Line]]:
    for is_blank, lines in groupby(enumerate(file.lines(), 1), lambda line: not line[1].strip()):
        if not is_blank:
            yield list(lines)


def _row(file: DataFile, number: int, pairs: Iterable[tuple[str, str]]) -> Placed:
    columns = dict(zip(("tokens", "tags"), map(list, zip(*pairs, strict=True)), strict=False))
    return f"{file.path}:{number}", {field: columns.get(field, []) for field in file.wanted}


def _read_conllu(file: DataFile) -> Iterator[Placed]:
    """Multiword ranges (1-2) and empty nodes (1.1) are not syntactic words, and get no tag."""
    chosen = [file.settings.columns.get(field, usual) for field, usual in (("tokens", "form"), ("tags", "upos"))]
    names = [
        _CONLLU_COLUMNS[each - 1] if isinstance(each, int) and each <= 10 else str(each).lower() for each in chosen
    ]
    for name in set(names) - set(_CONLLU_COLUMNS):
        raise UserError(f"{file.path}: CoNLL-U has no column {name}; its columns are {', '.join(_CONLLU_COLUMNS)}.")
    file.report(f"{file.path}: CoNLL-U; tokens from {names[0].upper()}, tags from {names[1].upper()}")
    token_at, tag_at = map(_CONLLU_COLUMNS.index, names)
    for sentence in _sentences(file):
        rows = [(number, line.split("\t")) for number, line in sentence if not line.startswith("#")]
        for number, cells in rows:
            if len(cells) != len(_CONLLU_COLUMNS):
                raise UserError(
                    f"{file.path}:{number}: CoNLL-U has 10 columns with tabs between them, not {len(cells)}."
                )
        if found := [(cells[token_at], cells[tag_at]) for _, cells in rows if cells[0].isdigit()]:
            yield _row(file, rows[0][0], found)


def _read_conll(file: DataFile) -> Iterator[Placed]:
    """A token on each line, first by default, with its tag last."""
    chosen = [file.settings.columns.get(field, usual) for field, usual in (("tokens", 1), ("tags", 0))]
    positions = [each - 1 for each in chosen if isinstance(each, int)]
    if len(positions) < 2:
        raise UserError(f"{file.path} is CoNLL, whose columns have no names. Give data.columns as positions from 1.")
    if "tags" not in file.wanted:
        positions[1] = positions[0]  # the file need not have a column of tags
    tag_column = f"column {chosen[1]}" if chosen[1] else "the last column"
    file.report(f"{file.path}: CoNLL; tokens from column {chosen[0]}, tags from {tag_column}")
    width, needed = 0, max(*positions, len(file.wanted) - 1) + 1
    for sentence in _sentences(file):
        usual = width or next((len(line.split()) for _, line in sentence if not _is_remark(line, 0)), 0)
        lines = [(at, line) for at, line in sentence if not _is_remark(line, usual)]
        rows = [(at, line.rstrip("\t ").split("\t") if "\t" in line else line.split()) for at, line in lines]
        if not width and rows and rows[0][1][0].lower() in _TOKEN_NAMES and rows[0][1][-1].lower() in _TAG_NAMES:
            del rows[0]  # a header
        for number, cells in rows:
            width = width or len(cells)
            if len(cells) != width or width < needed:
                raise UserError(
                    f"{file.path}:{number}: the line has {len(cells)} columns where {max(width, needed)} are expected. "
                    "CoNLL has a token and its tag on each line, and an empty line after each sentence."
                )
        if rows:
            yield _row(file, rows[0][0], ((cells[positions[0]], cells[positions[1]]) for _, cells in rows))


def _is_remark(line: str, width: int) -> bool:
    """A line that starts with # but has the table's width is the token #."""
    return line.startswith("-DOCSTART-") or bool(
        _COMMENT.fullmatch(line) and (len(line.split()) != width or "=" in line)
    )


def _read_slashed(file: DataFile) -> Iterator[Placed]:
    file.report(f"{file.path}: a sentence of token/tag pairs on each line")
    for number, line in enumerate(file.lines(), 1):
        pairs = [pair.rpartition("/") for pair in line.split()]
        for token, slash, tag in pairs:
            if not (token and tag):
                raise UserError(f"{file.path}:{number}: {token}{slash}{tag} should be token/tag.")
        yield _row(file, number, ((token, tag) for token, _, tag in pairs))

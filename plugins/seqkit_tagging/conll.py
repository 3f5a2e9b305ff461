"""Files with a token on each line: CoNLL, CoNLL-U, and the same as a spreadsheet saves it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, groupby, islice
from typing import NamedTuple

from seqkit import UserError
from seqkit.data import DataFile, Placed, fold, matching_columns

Row = tuple[int, list[str]]  # a line's number and cells

COMMENT = re.compile(r"#( \S+ ?=.*| newdoc.*| newpar.*|( \S+){4,})")

_CONLLU_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_USUAL_NAMES = {
    "tokens": ("token", "tokens", "word", "words", "form"),
    "tags": ("tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "upos", "pos"),
    "sentence": ("sentence", "sentence_#", "sentence_id", "sent_id"),
}
_TITLE_ROWS, _PREVIEW_ROWS = 10, 200


class _Header(NamedTuple):
    line: int
    names: list[str]
    positions: dict[str, int]


def sentence_row(file: DataFile, number: int, pairs: Iterable[tuple[str, str]]) -> Placed:
    columns = dict(zip(("tokens", "tags"), map(list, zip(*pairs, strict=True)), strict=False))
    return f"{file.path}:{number}", {field: columns.get(field, []) for field in file.wanted}


def _blocks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    return (list(block) for is_filled, block in groupby(rows, lambda row: bool(row[1])) if is_filled)


def read_conllu(file: DataFile) -> Iterator[Placed]:
    """Multiword ranges (1-2) and empty nodes (1.1) are not syntactic words, and get no tag."""
    chosen = [file.settings.columns.get(field, usual) for field, usual in (("tokens", "form"), ("tags", "upos"))]
    names = [_CONLLU_COLUMNS[each - 1] if isinstance(each, int) and each <= 10 else fold(each) for each in chosen]
    for name in set(names) - set(_CONLLU_COLUMNS):
        raise UserError(f"{file.path}: CoNLL-U has no column {name}; its columns are {', '.join(_CONLLU_COLUMNS)}.")
    file.report(f"{file.path}: CoNLL-U; tokens from {names[0].upper()}, tags from {names[1].upper()}")
    token_at, tag_at = map(_CONLLU_COLUMNS.index, names)
    for block in _blocks((at, line.split("\t") if line.strip() else []) for at, line in enumerate(file.lines(), 1)):
        rows = [(number, cells) for number, cells in block if not cells[0].startswith("#")]
        for number, cells in (row for row in rows if len(row[1]) != len(_CONLLU_COLUMNS)):
            raise UserError(f"{file.path}:{number}: CoNLL-U has 10 columns with tabs between them, not {len(cells)}.")
        if found := [(cells[token_at], cells[tag_at]) for _, cells in rows if cells[0].isdigit()]:
            yield sentence_row(file, rows[0][0], found)


def _rows(file: DataFile) -> Iterator[Row]:
    """Without empty cells at the end. Spaces divide a line that no separator does."""
    for number, cells in file.rows():
        cells = cells[0].split() if len(cells) == 1 else [cell.strip() for cell in cells]
        yield number, list(dropwhile(lambda cell: not cell, reversed(cells)))[::-1]


def _find_header(file: DataFile) -> _Header | None:
    for number, cells in islice(_rows(file), 0 if file.settings.header is False else _TITLE_ROWS):
        positions = {}
        for field, usual in _USUAL_NAMES.items():
            names = [given] if isinstance(given := file.settings.columns.get(field), str) else usual
            if found := [at for name in names for at in matching_columns(name, cells)]:
                positions[field] = found[0]
        if "tokens" in positions and "tags" in positions and not _is_remark(cells, 0):
            return _Header(number, cells, positions)
    return None


def has_a_token_in_each_row(file: DataFile) -> bool:
    """Whether a header heads single tokens and tags, and not whole sentences."""
    if not (header := _find_header(file)):
        return False
    below = (cells for number, cells in islice(_rows(file), _PREVIEW_ROWS) if number > header.line)
    tags = [cells[at] for cells in below if (at := header.positions["tags"]) < len(cells)]
    return bool(tags) and not any(" " in tag or tag.startswith("[") for tag in tags)


def read_conll(file: DataFile) -> Iterator[Placed]:
    """Without a header, the token is first and its tag last."""
    header = _find_header(file)
    token_at, tag_at = _positions(file, header)
    rows = (row for row in _rows(file) if not header or (row[0] > header.line and row[1] != header.names))
    width, needed = 0, max(token_at, tag_at, len(file.wanted) - 1) + 1
    for block in _blocks(rows):
        usual = width or next((len(cells) for _, cells in block if not _is_remark(cells, 0)), 0)
        block = [(number, cells) for number, cells in block if not _is_remark(cells, usual)]
        for number, cells in block:
            width = width or (len(header.names) if header else len(cells))
            if not (needed if header else max(width, needed)) <= len(cells) <= width or not cells[token_at]:
                raise UserError(
                    f"{file.path}:{number}: the line has {sum(map(bool, cells))} columns where {max(width, needed)} "
                    "are expected. CoNLL has a token and its tag on each line, and an empty line after each sentence."
                )
        for sentence in _by_sentence(block, header.positions.get("sentence") if header else None):
            yield sentence_row(file, sentence[0][0], ((cells[token_at], cells[tag_at]) for _, cells in sentence))


def _positions(file: DataFile, header: _Header | None) -> tuple[int, int]:
    """Of the token and the tag, which is the token's again if none is wanted."""
    positions, told = [], []
    for field, usual in (("tokens", 0), ("tags", -1)):
        given = file.settings.columns.get(field)
        if not (header or isinstance(given, int | None)):
            raise UserError(f"{file.path} has no header with {given}. Give data.columns as positions from 1.")
        positions.append(at := given - 1 if isinstance(given, int) else header.positions[field] if header else usual)
        told.append(f"{field} from " + (f"column {at + 1}" if at >= 0 else "the last column"))
    file.report(f"{file.path}: CoNLL{f', with a header on line {header.line}' if header else ''}; {', '.join(told)}")
    return positions[0], positions["tags" in file.wanted]


def _by_sentence(rows: Sequence[Row], column: int | None) -> list[list[Row]]:
    """A column may name each row's sentence, or only the first row's."""
    sentences, current = list[list[Row]](), ""
    for number, cells in rows:
        name = (column is not None and column < len(cells) and cells[column]) or current
        if name != current or not sentences:
            sentences.append([])
        sentences[-1].append((number, cells))
        current = name
    return sentences


def _is_remark(cells: list[str], width: int) -> bool:
    """A line that starts with # but has the table's width is the token #."""
    line = " ".join(cells)
    return line.startswith("-DOCSTART-") or bool(COMMENT.fullmatch(line) and (len(cells) != width or "=" in line))

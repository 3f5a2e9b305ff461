"""CSV and TSV files, as people and spreadsheets save them.

The standard `csv` module does the parsing, because it reports line numbers and takes any encoding.
"""

import csv
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import Any

from seqkit.data.columns import Columns, Table, fold
from seqkit.data.lines import MAX_LINE
from seqkit.errors import UserError
from seqkit.recipe import DataSettings

Row = tuple[int, list[str]]  # its first line's number, and its cells

SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
_PREVIEW_LINES = 200
_TITLE_ROWS = 10
_LONE_CR = "\ud800"  # stands in while `csv`, which would end a row at it, reads; no text holds it
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_NAME = re.compile(r"[^\W\d][\w-]*( [\w-]+)?")
_NUMBER = re.compile(r"\W*\d[\d\W]*(e.?\d+)?", re.IGNORECASE)
_USUAL_NAMES = """
    id src tgt trg source target input output text sentence translation label original question answer
    en de fr es it pt nl ru zh ja ko ar english german french spanish italian chinese japanese russian
""".split()


def read_delimited(
    lines: Iterator[str], name: str, is_csv: bool, columns: Columns, report: Callable[[str], None]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's place, and its cells by field."""
    preview = list(islice(lines, _PREVIEW_LINES))
    if not any(line.strip() for line in preview):
        return
    separator = columns.settings.separator or _choose_separator(preview, name, is_csv, columns)
    quoted = is_csv or separator != "\t" or _quotes_every_cell(preview)
    top = _preview_rows(preview, name, separator, quoted)
    header = _find_header(top, name, columns)
    width = len(header[1]) if header else _usual_width(top, len(columns.fields))
    names = [cell.strip() for cell in header[1]] if header else _positional_names(width, name, columns)
    if not header and separator != "\t" and width > len(columns.wanted) and not columns.by_position():
        raise UserError(
            f"{name} has no header, so its {SEPARATORS.get(separator, separator)} could divide columns or be text. "
            f"{columns.remedy(list(map(str, range(1, width + 1))))}\nIf each line is one text, name the file .txt."
        )
    positions = columns.find(names, name)

    layout = ", ".join(f"{field} from column {names[at] if header else at + 1}" for field, at in positions.items())
    heading = f"a header on line {header[0]}" if header else "no header"
    report(f"{name}: separated by {SEPARATORS.get(separator, separator)}, {heading}; {layout}")

    for number, cells in _split_rows(chain(preview, lines), name, separator, quoted):
        if header and (number <= header[0] or cells == header[1]):
            continue
        if len(cells) != width:
            cells = _fitted(cells, names, quoted, f"{name}:{number}")
        yield f"{name}:{number}", {field: cells[at] for field, at in positions.items()}


def read_rows(lines: Iterator[str], name: str, is_csv: bool, settings: DataSettings) -> Iterator[Row]:
    """All rows, with their quoting undone. Outside a CSV, only tabs separate unless the user says otherwise."""
    preview = list(islice(lines, _PREVIEW_LINES))
    separator = settings.separator or (
        _choose_separator(preview, name, True, Columns(settings, (), ())) if is_csv else "\t"
    )
    quoted = is_csv or (any(map(str.strip, preview)) and _quotes_every_cell(preview))
    return _split_rows(chain(preview, lines), name, separator, quoted)


def read_table(lines: Iterator[str], name: str, settings: DataSettings) -> Table:
    """A table that is mostly numbers, whatever its columns are called. Its header is its first full row of names."""
    preview = list(islice(lines, _PREVIEW_LINES))
    separator = settings.separator or _choose_separator(preview, name, True, Columns(settings, (), ()))
    top = _preview_rows(preview, name, separator, True)
    if not top:
        return Table([], [])
    full = top[_first_full_row(top) :]
    # A row that names groups of columns has gaps, and the columns' own names stand below it.
    wordy = takewhile(lambda row: not any(_NUMBER.fullmatch(cell.strip()) for cell in row[1][1:]), full)
    header = next((row for row in wordy if all(map(str.strip, row[1][1 : _width(row[1])]))), None)
    has_header = header is not None if settings.header is None else settings.header
    first, cells = header if header and has_header else full[0]
    names = [cell.strip() for cell in cells] if has_header else [str(at + 1) for at in range(len(cells))]
    rows = [
        (f"{name}:{number}", [cell.strip() for cell in _fitted(row, names, True, f"{name}:{number}")])
        for number, row in _split_rows(chain(preview, lines), name, separator, True)
        if number >= first and _width(row) and not (has_header and row == cells)
    ]
    return Table(names, rows, separator)


def _fitted(cells: list[str], names: list[str], quoted: bool, where: str) -> list[str]:
    """A cell for each name. Only empty cells and nameless columns may be spare."""
    if _width(cells) > len(names) or (len(cells) < _width(names) and _width(cells)):
        cause = "Quote a cell that holds the separator." if quoted else "A cell cannot hold a tab or a line break."
        raise UserError(f"{where}: the row has {len(cells)} cells, but the table has {len(names)}. {cause}")
    return (cells + [""] * len(names))[: len(names)]


def _split_rows(lines: Iterable[str], name: str, separator: str, quoted: bool) -> Iterator[Row]:
    if not quoted:
        for number, line in enumerate(lines, 1):
            yield number, [_unescape(cell) for cell in line.split(separator)]
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    protected = (line.replace("\r", _LONE_CR) + "\n" for line in lines)
    reader = csv.reader(protected, delimiter=separator, strict=True, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            yield number, [cell.replace(_LONE_CR, "\r") for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}:{number}: broken quoting ({error}). A quoted cell ends with a quote, and doubles those inside."
        ) from None


def _unescape(cell: str) -> str:
    """In a TSV a quote is text, unless a spreadsheet has wrapped the cell and doubled the quotes in it."""
    match = _QUOTED_CELL.fullmatch(cell) if '""' in cell else None
    return match[1].replace('""', '"') if match and '""' in match[1] else cell


def _width(cells: list[str]) -> int:
    """The number of cells, without empty ones at the end."""
    return max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _usual_width(top: list[Row], fields: int) -> int:
    """Of a table without a header. Empty cells at the end count only where a field may stand."""
    return statistics.mode([max(_width(cells), min(fields, len(cells))) for _, cells in top] or [fields])


def _preview_rows(preview: list[str], name: str, separator: str, quoted: bool) -> list[Row]:
    rows = []
    with suppress(UserError):  # the preview may end inside a quoted cell; a real fault shows again later
        for row in _split_rows(preview, name, separator, quoted):
            if _width(row[1]):
                rows.append(row)
    return rows


def _names_columns(cells: list[str], columns: Columns) -> int:
    return len({fold(cell) for cell in cells} & columns.expected_names())


def _quotes_every_cell(preview: list[str]) -> bool:
    """Some programs write a TSV so. The first row stands for the rest only if it is all names."""
    rows = [[_QUOTED_CELL.fullmatch(cell) for cell in line.split("\t") if cell] for line in preview if line.strip()]
    has_quoted_header = all(cell and _NAME.fullmatch(cell[1]) for cell in rows[0])
    return has_quoted_header or (len(rows) > 1 and all(map(all, rows)))


def _choose_separator(preview: list[str], name: str, is_csv: bool, columns: Columns) -> str:
    """The one that reveals the expected header; else the one that splits the rows most evenly."""

    def fit(separator: str) -> tuple[int, float]:
        rows = [cells for _, cells in _preview_rows(preview, name, separator, is_csv or separator != "\t")]
        named = max((_names_columns(cells, columns) for cells in rows[:_TITLE_ROWS] if len(cells) > 1), default=0)
        widths = [len(cells) for cells in rows] or [1]
        usual = statistics.mode(widths)
        return named, widths.count(usual) / len(widths) if usual > 1 else 0

    fits = {separator: fit(separator) for separator in SEPARATORS}
    named, evenness = max(fits.values())
    best = [separator for separator in fits if fits[separator] == (named, evenness)]
    # Sentences hold commas of their own, so outside a .csv only a header can speak for them.
    if not named and (fits["\t"][1] > 0.5 or not is_csv):
        return "\t"
    if not named and (evenness <= 0.5 or len(columns.wanted) == 1 and evenness < 1):
        return ","
    if len(best) > 1:
        kinds = " or ".join(SEPARATORS[separator] for separator in best)
        raise UserError(f"{name} could be separated by {kinds}. Say which, as in \"data.separator='{best[-1]}'\".")
    return best[0]


def _first_full_row(top: list[Row]) -> int:
    """Where the table starts: a title above it has fewer cells."""
    usual_width = statistics.mode(_width(cells) for _, cells in top)
    return next(at for at, (_, cells) in enumerate(top) if _width(cells) >= usual_width)


def _find_header(top: list[Row], name: str, columns: Columns) -> Row | None:
    if columns.settings.header is False or not top:
        return None
    first = _first_full_row(top)
    for at, row in enumerate(top[:_TITLE_ROWS]):
        named = _names_columns(row[1], columns)
        if named > 1 or (named and at == first):
            return row
    if columns.settings.header:
        return top[first]
    number, cells = top[first]
    if _looks_like_header(cells, [cells for _, cells in top[first + 1 :]]):
        remedy = "Set data.header=true" if columns.by_position() else columns.remedy([cell.strip() for cell in cells])
        raise UserError(
            f"{name}:{number} looks like a header ({', '.join(cells)}), but names none of the expected columns.\n"
            f"{remedy}\nIf the row is data, set data.header=false."
        )
    return None


def _looks_like_header(cells: list[str], below: list[list[str]]) -> bool:
    def all_names(cells: list[str]) -> bool:
        return all(_NAME.fullmatch(cell.strip()) for cell in cells if cell.strip())

    usual_names = all(fold(cell) in _USUAL_NAMES for cell in cells if cell.strip())
    return usual_names or (all_names(cells) and 2 * sum(map(all_names, below)) < len(below))


def _positional_names(width: int, name: str, columns: Columns) -> list[str]:
    """Without a header the columns are named after the task's fields, in their order."""
    numbers = [str(number) for number in range(1, width + 1)]
    if width < len(columns.wanted):
        raise UserError(
            f"{name} has {width} column, but needs {', '.join(columns.wanted)}. "
            "Put a tab between them, set data.separator, or give a line-aligned file for each field."
        )
    if width > len(columns.fields) and not columns.by_position():
        raise UserError(f"{name} has {width} columns and no header. {columns.remedy(numbers)}")
    return [*columns.fields, *numbers[len(columns.fields) :]][:width]

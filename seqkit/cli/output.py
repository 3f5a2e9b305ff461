"""What the commands print."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size

from seqkit.console import show_value

if TYPE_CHECKING:
    from seqkit.task import Scores, Table
    from seqkit.train.results import Run


_MOST_ROWS, _MOST_COLUMNS, _LONGEST_SAMPLE = 40, 20, 400


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[show_value(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = ("  ".join(set_cell_size(*pair) for pair in zip(row, widths, strict=True)) for row in cells)
    return "\n".join(line.rstrip() for line in padded)


def results(scores: Scores, tables: dict[str, Table]) -> str:
    """Tables too large for a screen are left to report.json."""
    small = {title: rows for title, rows in tables.items() if len(rows) <= _MOST_ROWS and len(rows[0]) <= _MOST_COLUMNS}
    return "\n\n".join([*(f"{title}\n{table(rows)}" for title, rows in small.items()), table(scores.items())])


def print_run(run: Run) -> None:
    from seqkit.registry import is_import_path

    print(results(run.metrics, run.tables))
    for record, prediction in run.samples:
        values = [*record.values.items(), ("predicted", prediction.text)]
        print("\n" + table((name, " ".join(show_value(value)[:_LONGEST_SAMPLE].split())) for name, value in values))
    task = [f"task={run.task}"] if is_import_path(run.task) else []
    print(f"\nTry next: {shlex.join(['seqkit', 'predict', str(run.folder), *task])}")


def task_list() -> str:
    from seqkit.errors import UserError
    from seqkit.registry import TASKS, package_of
    from seqkit.task_import import load_task

    def summary(name: str) -> str:
        try:
            return (load_task(name).__doc__ or "").partition("\n")[0]
        except UserError as error:
            return " ".join(str(error).split())

    return table((name, ", ".join(map(package_of, each)), summary(name)) for name, each in TASKS.entries().items())


def recipe_list() -> str:
    from seqkit.registry import shipped_recipes

    first_lines = {name: path.read_text("utf-8").partition("\n")[0] for name, path in shipped_recipes().items()}
    return table((name, line.removeprefix("# ")) for name, line in first_lines.items())

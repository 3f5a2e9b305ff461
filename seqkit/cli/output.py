"""What the commands print."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seqkit.task import Scores
    from seqkit.train.fit import Run


def table(rows: Iterable[tuple[str, object]]) -> str:
    rows = list(rows)
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:{width}}  {value}" for name, value in rows)


def score_table(scores: Scores) -> str:
    def show(value: float | str) -> object:
        return value if not isinstance(value, float) else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"

    return table((name, show(value)) for name, value in scores.items())


def print_run(run: Run) -> None:
    print(score_table(run.metrics))
    for record, prediction in run.samples:
        print()
        print(
            table(
                [
                    *((field, " ".join(str(value).split())) for field, value in record.values.items()),
                    ("predicted", prediction.line),
                ]
            )
        )
    print(f"\nTry next: seqkit predict {shlex.quote(str(run.folder))}")


def task_list() -> str:
    from seqkit.errors import UserError
    from seqkit.registry import load_task, task_entries

    def summary(name: str) -> str:
        try:
            return (load_task(name).__doc__ or "").partition("\n")[0]
        except UserError as error:
            return str(error)

    return table((name, summary(name)) for name in task_entries())


def task_settings(name: str) -> str:
    from seqkit.registry import load_task
    from seqkit.settings import choices, conditions, describe, show

    task = load_task(name)
    lines = [f"{name}: {task.__doc__}", f"Fields: {', '.join(task.fields)}", ""]
    for setting, field in describe(task.recipe_class):
        notes = [field.description or "", *(f"Only when {only}." for only in conditions(field))]
        if options := choices(field.annotation):
            notes.append(f"Choices: {', '.join(options)}.")
        lines.append(f"{setting}: {name if field.is_required() else show(field.default)}")
        lines += textwrap.wrap(" ".join(notes), 100, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)


def recipe_list() -> str:
    from seqkit.registry import shipped_recipes

    first_lines = {name: path.read_text("utf-8").partition("\n")[0] for name, path in shipped_recipes().items()}
    return table((name, line.removeprefix("# ")) for name, line in first_lines.items())

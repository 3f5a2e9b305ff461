"""report.html: one page that needs no other file, no network and no script."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from seqkit.console import counting, show_value
from seqkit.data.records import Record
from seqkit.files import write_text
from seqkit.infer.predictor import Predictor
from seqkit.labels import is_confusion_matrix
from seqkit.parallel import evenly
from seqkit.plots.canvas import CJK_FONT, SIMPLIFIED_CHINESE, literal, rendered
from seqkit.plots.curves import draw_curves, read_curves
from seqkit.plots.drawing import draw_confusion
from seqkit.task import Scores, Table
from seqkit.yamlio import to_yaml

_RANKED, _SHOWN, _LONGEST_VALUE, _MOST_ROWS = 100, 5, 600, 200
_MAY_HOLD_KEYS = {"trainer": {"logger", "callbacks"}}
_FIRST_CJK = "\u2e80"


class RankedExample(NamedTuple):
    loss: float
    where: str
    values: dict[str, str]


def write_report(
    run: Path,
    predictor: Predictor,
    scores: Scores,
    tables: Mapping[str, Table],
    data_summary: Sequence[str],
    split: str,
    records: Sequence[Record],
) -> None:
    """`records` are those of the held-out `split`."""
    curves, complete = read_curves(run), evenly([record for record in records if record.is_complete], _RANKED)
    figures = {"Learning curves": draw_curves({run.name: curves})} if curves else {}
    figures |= {title: draw_confusion(table) for title, table in tables.items() if is_confusion_matrix(table)}
    best, worst = best_and_worst(predictor, complete)
    parts = {
        "name": run.resolve().name,
        "task": predictor.task.recipe.task,
        "scores": scores,
        "pictures": {title: _base64(rendered(literal(figure), "svg")) for title, figure in figures.items()},
        "tables": {title: table for title, table in tables.items() if title not in figures},
        "most_rows": _MOST_ROWS,
        "examples": {"Best": best, "Worst": worst},
        "ranked": len(complete),
        "split": split,
        "data_summary": data_summary,
        "settings": to_yaml(predictor.task.recipe.model_dump(mode="json", exclude=_MAY_HOLD_KEYS)),
    }
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    environment.filters["show"] = show_value
    template = environment.get_template("report.html")
    write_text(run / "report.html", template.render(parts, font=_font_for(template.render(parts))))


def best_and_worst(predictor: Predictor, records: Sequence[Record]) -> tuple[list[RankedExample], list[RankedExample]]:
    """By each example's own loss, which every task has."""
    ranked = []
    with counting("ranking examples for the report", len(records)) as advance, predictor.running():
        for record, batch in predictor.one_by_one(records):
            total, count = predictor.task.loss(predictor.model, batch)
            ranked += [(float(total / count), record)] if count else []
            advance(1)
    ranked.sort(key=lambda pair: pair[0])
    shown = min(_SHOWN, len(ranked) // 2)
    best, worst = (
        [_example(predictor, record, loss) for loss, record in end[:shown]] for end in (ranked, ranked[::-1])
    )
    return best, worst


def _example(predictor: Predictor, record: Record, loss: float) -> RankedExample:
    values: dict[str, Any] = dict(record.values)
    if predictor.task.defines("score"):
        values["predicted"] = predictor.predict_records([record])[0].text
    texts = {name: show_value(value) for name, value in values.items()}
    cut = {name: text[:_LONGEST_VALUE] + "…" * (len(text) > _LONGEST_VALUE) for name, text in texts.items()}
    return RankedExample(loss, record.where, cut)


def _font_for(page: str) -> str | None:
    """The page's own Chinese, Japanese and Korean characters, for a machine that has no font for them."""
    if not (characters := {each for each in page if each >= _FIRST_CJK}):
        return None
    from fontTools import subset, ttLib  # slow to import

    with ttLib.TTFont(CJK_FONT, fontNumber=SIMPLIFIED_CHINESE, lazy=True) as font:
        cutter = subset.Subsetter(
            subset.Options(layout_features=[], hinting=False, drop_tables=["GSUB", "GPOS", "BASE"])
        )
        cutter.populate(text="".join(characters))
        cutter.subset(font)
        font.save(content := io.BytesIO())
    return _base64(content.getvalue())


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

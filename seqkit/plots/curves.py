"""Learning curves, from the CSV logs of one run or several."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from seqkit.data.media import natural_order
from seqkit.plots.canvas import new_figure, shortened

Curves = dict[str, dict[int, float]]  # by name and step

_COLUMNS = 3
_STYLES: dict[str, dict[str, Any]] = {"train": {"lw": 1, "alpha": 0.6}, "valid": {"marker": "."}}


def read_curves(run: Path) -> Curves:
    """Each start has a log. It replaces what earlier ones logged after the checkpoint that it resumed from."""
    rows: list[dict[str, str]] = []
    for path in sorted(run.glob("logs/version_*/metrics.csv"), key=natural_order):
        with path.open(newline="", encoding="utf-8") as file:
            new = [row for row in csv.DictReader(file) if row.get("step") and None not in row.values()]
        rows = [row for row in rows if not new or int(row["step"]) < int(new[0]["step"])] + new
    curves: Curves = {}
    for row in rows:
        for name, value in row.items():
            if value and name.startswith(("train/", "valid/")):
                curves.setdefault(name, {})[int(row["step"])] = float(value)
    return curves


def draw_curves(runs: Mapping[str, Curves]) -> Figure:
    """A colour for each run, and a panel for each figure."""
    scores = (name for curves in runs.values() for name in curves if name.startswith("valid/"))
    panels = list(dict.fromkeys(["loss", *(name.partition("/")[2] for name in scores), "gradient_norm", "lr"]))
    rows = -(-len(panels) // _COLUMNS)
    figure = new_figure(11, 0.5 + 2.6 * rows)
    for at, panel in enumerate(panels):
        axes = figure.add_subplot(
            rows, _COLUMNS, at + 1, title=panel, xlabel="update", sharex=figure.axes[0] if at else None
        )
        axes.grid(alpha=0.3)
        axes.locator_params(nbins=5)
        for number, curves in enumerate(runs.values()):
            for split, style in _STYLES.items():
                if curve := curves.get(f"{split}/{panel}"):
                    axes.plot(list(curve), list(curve.values()), c=f"C{number}", **style)
    keys = [Line2D([], [], c="grey", **style) for style in _STYLES.values()]
    keys += [Line2D([], [], c=f"C{number}", lw=5) for number in range(len(runs))]
    names = ["training", "validation", *(shortened(name, 40) for name in runs)]
    figure.legend(keys, names, loc="outside lower center", ncols=5, frameon=False)
    return figure

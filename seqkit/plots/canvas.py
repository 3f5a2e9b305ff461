"""Figures on which users' text stays text, in whatever script."""

import io
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.text import Text
from noto_cjk_sans_otc import FONT_PATH

from seqkit.errors import UserError
from seqkit.files import replacing_file

CJK_FONT, SIMPLIFIED_CHINESE = Path(str(FONT_PATH)), 2  # a collection, and that font's place in it

_MOST_LABELS, _LONGEST_LABEL = 90, 24
_INCHES_A_LABEL = 0.22


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=130, layout="constrained")


def inches_for(labels: int) -> float:
    return _INCHES_A_LABEL * min(labels, _MOST_LABELS)


def shortened(text: str, most: int = _LONGEST_LABEL) -> str:
    """On one line, without characters that SVG forbids, and with a sign for a lone space."""
    shown = "".join(each if each.isprintable() else " " for each in text).strip() or ("␣" if text else "")
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def name_ticks(axis: Axis, labels: Sequence[str]) -> None:
    """Of too many to read, an even choice."""
    places = range(0, len(labels), max(1, math.ceil(len(labels) / _MOST_LABELS)))
    shown = [shortened(labels[at]) for at in places]
    axis.set_ticks(places, shown, fontsize=9)
    is_mostly_short = 2 * sum(len(each) <= 2 for each in shown) > len(shown)
    for label in axis.get_ticklabels() if isinstance(axis, XAxis) else ():
        label.set_rotation(0 if is_mostly_short and len(label.get_text()) <= 2 else 90)


def literal(figure: Figure) -> Figure:
    """Turn off mathematics in all that has been written, and give it a font for Chinese."""
    for text in figure.findobj(Text):
        if text.get_text():
            text.set(parse_math=False, usetex=False, fontfamily=fonts_for(text.get_text()))
    return figure


def fonts_for(text: str) -> list[str]:
    return ["DejaVu Sans"] if text.isascii() else ["DejaVu Sans", _cjk_family()]


@cache
def _cjk_family() -> str:
    font_manager.fontManager.addfont(CJK_FONT)
    return "Noto Sans CJK SC"


def rendered(figure: Figure, kind: str) -> bytes:
    figure.savefig(content := io.BytesIO(), format=kind, metadata={"Date": None} if kind == "svg" else None)
    return content.getvalue()


def picture_kind(path: Path) -> str:
    if (kind := path.suffix.lower()[1:]) not in ("png", "svg"):
        raise UserError(f"out should end in .png or .svg, unlike {path}.")
    return kind


def save(figure: Figure, path: Path) -> None:
    with replacing_file(path) as file:
        file.write(rendered(figure, picture_kind(path)))

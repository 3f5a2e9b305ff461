"""What a task can show of one input. These hold data only; `seqkit.plots` draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike, NDArray

__all__ = ["Explanation", "Forecast", "Heatmap", "Highlights", "Overlay", "Posteriors", "View"]


@dataclass(frozen=True)
class Heatmap:
    values: ArrayLike  # [row, column], from 0 to 1
    rows: Sequence[str]
    columns: Sequence[str]
    row_title: str = ""
    column_title: str = ""


@dataclass(frozen=True)
class Highlights:
    """Running text, with each word shaded by its weight."""

    texts: Sequence[Sequence[tuple[str, float]]]
    title: str = ""


@dataclass(frozen=True)
class Overlay:
    """A picture, lit where each word looks."""

    picture: ArrayLike  # [height, width, 3]
    words: Sequence[str]
    weights: ArrayLike  # [word, row, column]


@dataclass(frozen=True)
class Posteriors:
    spectrogram: ArrayLike  # [frame, band]
    frame_seconds: float
    probabilities: ArrayLike  # [step, token]
    step_seconds: float
    tokens: Sequence[str]
    blank: int
    title: str = ""


@dataclass(frozen=True)
class Forecast:
    """Values are [time, variable], with NaN for what is not known."""

    variables: Sequence[str]
    past_times: NDArray[Any]
    past: NDArray[Any]
    times: NDArray[Any]
    lines: Mapping[str, NDArray[Any]]  # the forecast first
    bands: Mapping[str, tuple[NDArray[Any], NDArray[Any]]]
    title: str = ""


View = Heatmap | Highlights | Overlay | Posteriors | Forecast


@dataclass(frozen=True)
class Explanation:
    steps: Sequence[str] = ()  # a name for each step of the first recurrent layer that ran
    views: Mapping[str, View] = field(default_factory=dict)  # by the KIND of `seqkit plot`

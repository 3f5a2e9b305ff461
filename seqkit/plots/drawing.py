"""A figure for each kind of view."""

import math
from collections.abc import Sequence
from functools import singledispatch
from itertools import groupby

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from seqkit.plots.canvas import fonts_for, inches_for, name_ticks, new_figure, shortened
from seqkit.task import Table
from seqkit.views import Forecast, Heatmap, Highlights, Overlay, Posteriors, View

_LONGEST_TITLE, _MOST_PANELS, _MOST_WORDS, _MOST_COUNTED = 100, 8, 36, 25
_POINTS = 72  # an inch


@singledispatch
def draw(view: View) -> Figure:
    raise TypeError(f"{type(view).__name__} is not one of the views in seqkit.views")


@draw.register
def _heatmap(view: Heatmap, least_inches: float = 3.0) -> Figure:
    width, height = (max(least_inches, inches_for(len(labels))) for labels in (view.columns, view.rows))
    figure = new_figure(width + 2.2, height + 1.4)
    axes = figure.subplots()
    image = axes.imshow(np.asarray(view.values), "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    name_ticks(axes.xaxis, view.columns)
    name_ticks(axes.yaxis, view.rows)
    axes.set(xlabel=view.column_title, ylabel=view.row_title)
    figure.colorbar(image, shrink=0.7)
    return figure


def draw_confusion(table: Table) -> Figure:
    """Shaded by each true label's share, so that rare labels show too."""
    (_, *labels), *rows = table
    counts, names = np.array([row[1:] for row in rows], float), list(map(str, labels))
    shares, is_counted = counts / counts.sum(1, keepdims=True).clip(min=1), len(names) <= _MOST_COUNTED
    figure = _heatmap(Heatmap(shares, names, names, "true", "predicted"), max(3, 0.42 * len(names) * is_counted))
    for row, column in np.argwhere(counts * is_counted):
        colour = "white" if shares[row, column] > 0.55 else "black"
        figure.axes[0].text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", c=colour, size=8)
    figure.axes[1].set_ylabel("share of the true label")
    return figure


@draw.register
def _highlights(view: Highlights) -> Figure:
    width, size, line_height, gap = 8 * _POINTS, 12, 26, 9  # in points
    placed, line = [], -1.5
    for words in view.texts:
        line, x = line + 1.5, 0.0
        for word, weight in ((shortened(word, 40), weight) for word, weight in words):
            font = FontProperties(family=fonts_for(word), size=size)
            length = text_to_path.get_text_width_height_descent(word, font, ismath=False)[0] + gap
            line, x = (line + 1, 0.0) if x + length > width else (line, x)
            placed.append((x, line, word, weight))
            x += length

    height, margin, legend = line_height * (line + 1), 30, 55
    figure = new_figure((width + 2 * margin) / _POINTS, (height + margin + legend) / _POINTS)
    figure.set_layout_engine("none")  # the words were measured for this size
    whole_width, whole_height = figure.get_size_inches() * _POINTS
    axes = figure.add_axes((margin / whole_width, legend / whole_height, width / whole_width, height / whole_height))
    axes.set(xlim=(0, width), ylim=(line + 0.4, -0.6), title=shortened(view.title, _LONGEST_TITLE // 4 * 3))
    axes.set_axis_off()
    shades = ScalarMappable(Normalize(0, max((each[-1] for each in placed), default=1)), "Oranges")
    for x, line, word, weight in placed:
        box = {"facecolor": shades.to_rgba(np.array(weight)), "edgecolor": "none", "pad": 3}
        axes.text(x, line, word, size=size, bbox=box, c="white" if weight > 0.7 * shades.get_clim()[1] else "black")
    bar = figure.add_axes((0.35, 28 / whole_height, 0.3, 8 / whole_height))
    figure.colorbar(shades, bar, orientation="horizontal")
    return figure


@draw.register
def _overlay(view: Overlay) -> Figure:
    picture, words = np.asarray(view.picture), view.words[:_MOST_WORDS]
    height, width = picture.shape[:2]
    columns = min(6, len(words) + 1)
    rows = math.ceil((len(words) + 1) / columns)
    figure = new_figure(1.8 * columns, (1.8 * min(2, height / width) + 0.35) * rows)
    for at, word in enumerate(["", *words]):
        axes = figure.add_subplot(rows, columns, at + 1, title=shortened(word))
        axes.set_axis_off()
        axes.imshow(picture, extent=(0, width, height, 0))
        if at:
            weights = np.asarray(view.weights)[at - 1]
            axes.imshow(weights, "inferno", vmin=0, alpha=0.6, extent=(0, width, height, 0), interpolation="bicubic")
    return figure


@draw.register
def _posteriors(view: Posteriors) -> Figure:
    spectrogram, probabilities = np.asarray(view.spectrogram), np.asarray(view.probabilities)
    seconds, times = len(spectrogram) * view.frame_seconds, (np.arange(len(probabilities)) + 0.5) * view.step_seconds
    figure = new_figure(float(np.clip(3 * seconds, 9, 40)), 5)
    above, below = figure.subplots(2, sharex=True)
    extent = (0, seconds, 0, spectrogram.shape[1])
    above.imshow(spectrogram.T, "magma", origin="lower", aspect="auto", extent=extent)
    above.set(ylabel="mel band", title=shortened(view.title, _LONGEST_TITLE))
    below.plot(times, probabilities[:, view.blank], ":", c="grey", label="blank")
    colours = colormaps["tab10"]
    for token in np.flatnonzero(probabilities.max(0) > 0.05).tolist():
        if token != view.blank:
            below.plot(times, probabilities[:, token], c=colours(token % 10))
    for token, steps in groupby(range(len(times)), key=lambda step: int(probabilities[step].argmax())):
        peak = max(steps, key=probabilities[:, token].__getitem__)
        if token != view.blank:
            below.text(times[peak], 1.05, shortened(view.tokens[token]), ha="center", c=colours(token % 10))
    below.set(xlabel="seconds", ylabel="probability", xlim=(0, seconds), ylim=(0, 1.18))
    figure.legend(loc="outside lower right", frameon=False)
    return figure


@draw.register
def _forecast(view: Forecast) -> Figure:
    variables: Sequence[str] = view.variables[:_MOST_PANELS]
    figure = new_figure(9, 1.6 + 2 * len(variables))
    panels = figure.subplots(len(variables), sharex=True, squeeze=False)[:, 0]
    for at, (variable, axes) in enumerate(zip(variables, panels, strict=True)):
        axes.plot(view.past_times, view.past[:, at], c="black", lw=1, label="past")
        for number, (name, values) in enumerate(view.lines.items()):
            axes.plot(view.times, values[:, at], "--" if number == 1 else "-", lw=1.5, label=name, marker=".", ms=2)
        for number, (name, (low, high)) in enumerate(view.bands.items()):
            axes.fill_between(view.times, low[:, at], high[:, at], fc="C0", alpha=0.25 / (1 + number), label=name)
        axes.set_ylabel(shortened(variable))
    panels[-1].xaxis.set(major_locator=(locator := AutoDateLocator()), major_formatter=ConciseDateFormatter(locator))
    left_out = f" (the first {len(variables)} of {len(view.variables)} variables)" * (variables != view.variables)
    panels[0].set_title(shortened(view.title, _LONGEST_TITLE) + left_out)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    return figure

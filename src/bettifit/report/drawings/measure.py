"""Drawings of the measures. Each takes a table of just what it draws, and plain labels."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bettifit._utils.arrays import Floats
from bettifit.report.page import columns, drawing
from bettifit.report.style import (
    DARK_GREY,
    FIGURE_WIDTH,
    GREY,
    GROUP_COLOURS,
    INK,
    MARKERS,
    axes_on,
    axes_within,
    plain_log_ticks,
    shortened,
)

SMALL_WIDTH, SMALL_HEIGHT = 3.3, 2.6  # inches
LINE_HEIGHT = 0.16  # inches, of a label or of a legend
MAX_SHAPES = 2000  # with more points, they are drawn as an image
MAX_LEGEND_ENTRIES = 10
LEGEND_WIDTH = 40  # in letters
MAX_BANDS = 4  # more would hide each other
FAR_OUT = 3  # interquartile ranges beyond the quartiles, past which cells lie off a SuperPlot


@drawing("measure.tracks", labels=["colours", "limits", "title"])
def tracks(
    table: pd.DataFrame,
    colours: Mapping[str, str],
    limits: Sequence[float],
    title: str,
    *,
    sheet: SubFigure | None = None,
) -> Figure:
    """Draw a table of kind, track, x and y. `limits` are the lowest x and y, then the highest."""
    left, top, right, bottom = limits
    shape = float(np.clip((bottom - top) / (right - left), 0.4, 1.2))
    figure, axes = axes_on(sheet, SMALL_WIDTH, 0.6 + 2.6 * shape)
    plot_tracks(axes, table.iloc[:, 1:], table.iloc[:, 0].map(colours).tolist())
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_title(shortened(title))
    if left == -right and top == -bottom:
        axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
        axes.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    if len(colours) > 1:
        _legend_above(axes, {kind: Line2D([], [], color=tint) for kind, tint in colours.items()})
    return figure


def plot_tracks(axes: Axes, table: pd.DataFrame, colours: Sequence[str]) -> None:
    """Draw a table of track, x and y as lines that end in dots. Each row has a colour."""
    numbers, x, y = columns(table)
    starts = np.flatnonzero(np.diff(numbers, prepend=-1))
    paths = np.split(np.column_stack([x, y]), starts[1:])
    tints = [colours[start] for start in starts.tolist()]
    width, is_image = float(np.clip(6 / len(paths) ** 0.5, 0.35, 0.9)), len(table) > MAX_SHAPES
    axes.add_collection(
        LineCollection(paths, colors=tints, linewidths=width, alpha=0.6, rasterized=is_image)
    )
    end_x, end_y = np.array([path[-1] for path in paths]).T
    axes.scatter(end_x, end_y, s=7 * width, c=tints, linewidths=0, zorder=3, rasterized=is_image)
    axes.set(aspect="equal", xlabel=x.name, ylabel=y.name)


@drawing("measure.curves", labels=["colours", "dashed", "reference", "logarithmic"])
def curves(
    table: pd.DataFrame,
    colours: Mapping[str, str],
    dashed: Sequence[str] = (),
    reference: float | None = None,
    is_logarithmic: bool = False,
    *,
    sheet: SubFigure | None = None,
) -> Figure:
    """Draw a table of source, x, value, low and high, over a level line at any `reference`."""
    sources, label = list(map(str, table.iloc[:, 0].unique())), _wrapped(table.columns[2])
    # A dashed line beside each condition's needs no entry of its own.
    named = [name for name in sources if name not in dashed or len(dashed) == 1]
    named = named[:MAX_LEGEND_ENTRIES] if len(sources) > 1 else []
    left = 0.85 + LINE_HEIGHT * label.count("\n")
    top = 0.1 + LINE_HEIGHT * (math.ceil(len(named) / _legend_columns(named)) if named else 0)
    figure, axes = axes_within(sheet, (SMALL_WIDTH - left - 0.2, 1.85), (left, 0.48, 0.2, top))
    if is_logarithmic:
        axes.set(xscale="log", yscale="log")
    if reference is not None:
        axes.axhline(reference, color=GREY, linewidth=1, zorder=0)
    lines, bands = {}, []
    for source, rows in table.groupby(table.columns[0], sort=False):
        _, x, values, low, high = columns(rows)
        name, is_dashed = str(source), source in dashed
        marker = "o" if len(rows) < 15 and not is_dashed else ""
        style = marker + ("--" if is_dashed else "-")
        (lines[name],) = axes.plot(
            x, values, style, color=colours[name], linewidth=1.2, markersize=2.5
        )
        bands.append((x, low, high, colours[name]))
    unbanded = axes.get_ylim()
    bands = bands if len(set(colours.values())) <= MAX_BANDS else []
    for x, low, high, colour in bands:
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
    # The band of two wells may be a dozen times as wide as all the curves' range.
    if is_logarithmic:
        axes.set_ylim(unbanded[0] / 1.5, unbanded[1] * 1.5)
        plain_log_ticks(axes.xaxis, *axes.get_xlim())
        plain_log_ticks(axes.yaxis, *axes.get_ylim())
    else:
        room = 3 * (unbanded[1] - unbanded[0])
        axes.set_ylim(np.clip(axes.get_ylim(), unbanded[0] - room, unbanded[1] + room).tolist())
    for band in bands:
        _mark_cut_ends(axes, *band)
    axes.set(xlabel=table.columns[1], ylabel=label)
    if named:
        _legend_above(axes, {name: lines[name] for name in named})
    return figure


def _mark_cut_ends(axes: Axes, x: Any, low: Any, high: Any, colour: str) -> None:
    """Put an arrowhead where a band goes furthest beyond the top, and beyond the bottom."""
    bottom, top = axes.get_ylim()
    for edge, marker, beyond in ((bottom, "v", bottom - low), (top, "^", high - top)):
        if (beyond > 0).any():
            axes.plot(x[beyond.idxmax()], edge, marker, color=colour, markersize=4, clip_on=False)


@drawing("measure.rose", labels=["colour", "highest", "title"])
def rose(
    table: pd.DataFrame, colour: str, highest: float, title: str, *, sheet: SubFigure | None = None
) -> Figure:
    """Draw a table of angles and shares as sectors whose areas are those shares."""
    figure, axes = axes_on(sheet, SMALL_WIDTH, 2.9, projection="polar", theta_direction=-1)
    angles, shares = columns(table)
    width = 2 * np.pi / len(table)
    axes.bar(np.radians(angles), np.sqrt(shares), width, color=colour, alpha=0.7, edgecolor="white")
    circle = np.linspace(0, 2 * np.pi, 100)
    axes.plot(circle, np.full(100, len(table) ** -0.5), "--", color=INK, linewidth=0.8)
    rings = np.array(MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, highest)[1:-1])
    axes.set_yticks(np.sqrt(rings), [f"{ring:.0%}" for ring in rings], size="small")
    axes.set_xticks(np.radians([0, 90, 180, 270]), ["+x", "+y", "−x", "−y"])
    axes.tick_params(axis="x", pad=1)
    axes.grid(color=GREY, linewidth=0.5)
    axes.set(
        ylim=(0, 1.05 * highest**0.5), title=shortened(title), axisbelow=False, rlabel_position=60
    )
    return figure


@drawing("measure.histogram", labels=["colours"])
def histogram(
    table: pd.DataFrame, colours: Mapping[str, str], *, sheet: SubFigure | None = None
) -> Figure:
    """Draw a table of each track's kind and value, with the kinds stacked."""
    figure, axes = axes_on(sheet, SMALL_WIDTH, SMALL_HEIGHT)
    kinds, values = columns(table)
    edges = np.histogram_bin_edges(values, int(np.clip(2 * len(table) ** 0.5, 5, 40)))
    below, bars = np.zeros(len(edges) - 1), {}
    for kind, colour in colours.items():
        above = below + np.histogram(values[kinds == kind], edges)[0] / len(table)
        bars[kind] = axes.stairs(above, edges, baseline=below, fill=True, color=colour, alpha=0.75)
        below = above
    axes.set(xlabel=values.name, ylabel="share of tracks")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if len(bars) > 1:
        _legend_above(axes, bars)
    return figure


@drawing("measure.superplot", labels=["conditions", "tests", "test", "paired"])
def superplot(
    table: pd.DataFrame,
    conditions: Sequence[tuple[str, float | None, str]],
    tests: Sequence[tuple[int, int, str]],
    test: str,
    is_paired: bool,
    *,
    sheet: SubFigure | None = None,
) -> Figure:
    """Draw cells behind their wells (Lord et al. 2020), from a table of either kind of row.

    Its columns are `level`, condition, replicate and value. `conditions` gives each one's name,
    mean and label, and `tests` the places of two conditions and the label of their bracket.
    """
    figure, axes = axes_on(sheet, max(SMALL_WIDTH, 0.8 + 0.6 * len(conditions)), 3.4)
    levels, names, replicates, values = columns(table)
    place = names.map({name: k for k, (name, _, _) in enumerate(conditions)}).to_numpy(float)
    is_well, y = (levels == "well").to_numpy(), values.to_numpy()
    replicate = pd.factorize(replicates)[0]
    tints = np.array(GROUP_COLOURS)[replicate % len(GROUP_COLOURS)]
    rng = np.random.default_rng(0)
    cells = rng.permutation(np.flatnonzero(~is_well))  # so that no replicate covers the others
    low, high = y[is_well].min(), y[is_well].max()
    if len(cells):
        for k in np.unique(place[cells]):
            of_condition = y[cells][place[cells] == k]
            first, third = np.percentile(of_condition, [25, 75])
            reach = FAR_OUT * (third - first) or np.inf
            near = of_condition[(of_condition >= first - reach) & (of_condition <= third + reach)]
            low, high = min(low, near.min()), max(high, near.max())
        cells = cells[(y[cells] >= low) & (y[cells] <= high)]
        x = place[cells] + rng.uniform(-0.36, 0.36, len(cells)) * _density(y[cells], place[cells])
        size = float(np.clip(6000 / len(cells), 2, 9))
        axes.scatter(x, y[cells], size, tints[cells], alpha=0.4, linewidths=0, rasterized=True)
    symbols = {}
    offsets = np.linspace(-0.2, 0.2, replicate.max() + 3)[1:-1]
    for k in np.unique(replicate[is_well]):
        rows = np.flatnonzero(is_well & (replicate == k))
        rows = rows[np.argsort(place[rows], kind="stable")]
        x, tint = place[rows] + offsets[k], tints[rows[0]]
        if is_paired:
            axes.plot(x, y[rows], color=tint, linewidth=0.6, alpha=0.8)
        marker = MARKERS[k % len(MARKERS)]
        (symbols[str(replicates.iloc[rows[0]])],) = axes.plot(
            x, y[rows], marker, color=tint, markersize=5, mec=INK, mew=0.5, zorder=4
        )
    for k, (_, mean, _) in enumerate(conditions):
        if mean is not None:
            axes.hlines(mean, k - 0.36, k + 0.36, INK, linewidth=1.3, zorder=3)
    step = (0.09 + 0.015 * len(tests)) * ((high - low) or 1)
    for level, (first, second, label) in enumerate(tests, start=1):
        top = high + level * step
        xs, ys = [first, first, second, second], [top - step / 6, top, top, top - step / 6]
        axes.plot(xs, ys, color=INK, linewidth=0.6)
        axes.text((first + second) / 2, top, label, ha="center", va="bottom", size="small")
    axes.set_xticks(range(len(conditions)), [label for _, _, label in conditions], size="small")
    axes.set(xlim=(-0.55, len(conditions) - 0.45), ylabel=_wrapped(str(values.name)))
    axes.set_ylim(low - step / 2, high + (len(tests) + 0.8) * step)
    axes.set_xlabel(textwrap.fill(test, 42), size="x-small", color=DARK_GREY)
    if is_paired and len(symbols) <= MAX_LEGEND_ENTRIES:
        _legend_above(axes, symbols)
    return figure


def _density(values: Floats, place: Floats) -> Floats:
    """Return how crowded each cell's value is within its condition, from 0 to 1."""
    edges = np.linspace(values.min(), values.max(), 20)
    bins = pd.DataFrame({"place": place, "bin": np.digitize(values, edges)})
    counts = bins.groupby(["place", "bin"])["bin"].transform("size")
    return (counts / counts.groupby(bins["place"]).transform("max")).to_numpy()


@drawing("measure.crocker")
def crocker(table: pd.DataFrame) -> Figure:
    """Draw a table of time, scale and two counts, as two maps on one scale of colour."""
    figure = Figure(figsize=(FIGURE_WIDTH + 0.6, 2.5))
    time, scale, *counts = table.columns
    panels, highest = figure.subplots(1, 2, sharey=True), max(table[counts].max().max(), 1)
    for axes, count in zip(panels, counts, strict=True):
        grid = table.pivot_table(count, scale, time)
        mesh = axes.pcolormesh(
            grid.columns, grid.index, grid, vmin=0, vmax=highest, rasterized=True
        )
        axes.set_title(count, size="medium")
        axes.set_xlabel(time)
    panels[0].set_ylabel(scale)
    figure.colorbar(mesh, ax=panels)
    return figure


def _wrapped(label: str) -> str:
    return textwrap.fill(label, 34)


def _legend_columns(names: Sequence[str]) -> int:
    widths = [len(shortened(name)) + 4 for name in names]
    return len(names) if sum(widths) <= LEGEND_WIDTH else max(LEGEND_WIDTH // max(widths), 1)


def _legend_above(axes: Axes, entries: Mapping[str, Any]) -> None:
    names = [shortened(name) for name in entries][:MAX_LEGEND_ENTRIES]
    axes.legend(
        list(entries.values())[: len(names)],
        names,
        loc="lower center",
        bbox_to_anchor=(0.5, 1.1 if axes.get_title() else 1),
        ncols=_legend_columns(names),
        fontsize="small",
        handlelength=1.4,
        handletextpad=0.4,
        columnspacing=0.9,
        borderaxespad=0,
    )

"""Drawings of a fit's cells, crockers and posteriors."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator, NullLocator

from bettifit.report.drawings.measure import plot_tracks
from bettifit.report.page import columns, drawing
from bettifit.report.style import (
    GREY,
    GROUP_COLOURS,
    INK,
    MID_GREY,
    RED,
    axes_within,
    cell_type_colours,
    placed_by_hand,
    plain_log_ticks,
)

POSTERIOR_LAYOUT = (1.6, 1.12), (0.63, 0.45, 0.17, 0.08)


@drawing("fit.tracks", labels=["colour", "limits", "title", "arrows", "source"])
def draw_tracks(
    table: pd.DataFrame,
    colour: str,
    limits: Sequence[float],
    title: str,
    arrows: Sequence[tuple[float, float, float, float, str]],
    source: tuple[float, float, float] | None,
    *,
    sheet: SubFigure | None = None,
) -> Figure:
    """Draw a table of track, x and y, and mark any cues on it.

    `limits` are the lowest x and y, then the highest. An arrow is the x and y of its tail and of
    its head, and a label. A source is its x, its y and its reach.
    """
    left, top, right, bottom = limits
    shape = float(np.clip((bottom - top) / (right - left), 0.4, 1.2))
    figure, axes = axes_within(sheet, (3.4, 3.4 * shape), (0.7, 0.5, 0.1, 0.3))
    plot_tracks(axes, table, [colour] * len(table))
    halo = {"boxstyle": "round,pad=0.2", "color": "white", "alpha": 0.85}
    for x, y, to_x, to_y, label in arrows:
        style = {"arrowstyle": "-|>", "color": RED, "linewidth": 2.2, "mutation_scale": 14}
        axes.annotate("", (to_x, to_y), (x, y), arrowprops=style, annotation_clip=False, zorder=5)
        if label:
            below = (x + to_x) / 2, max(y, to_y)
            place: Any = {"xytext": (0, -7), "textcoords": "offset points", "va": "top"}
            axes.annotate(label, below, ha="center", color=RED, bbox=halo, zorder=4, **place)
    if source:
        x, y, reach = source
        axes.plot(x, y, "*", color=RED, markersize=15, mec="white", mew=0.8, zorder=5)
        axes.add_artist(Circle((x, y), reach, fill=False, color=RED, linestyle="--", zorder=5))
    axes.set(xlim=(left, right), ylim=(bottom, top), title=title)
    axes.locator_params(nbins=5)
    axes.spines[:].set_visible(True)
    return figure


@drawing("figures.still", labels=["panels", "field", "type_colours"])
def draw_still(
    table: pd.DataFrame,
    panels: Sequence[tuple[str, str]],
    field: Sequence[float],
    type_colours: Mapping[str, str] | None = None,
) -> Figure:
    """Draw one frame of each movie, with a tail behind each cell."""
    panel, _, kind, x, y, earlier_x, earlier_y = columns(table)
    across, height = min(len(panels), 3), 2.4 * float(np.clip(field[1] / field[0], 0.3, 1.6))
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(2.85 * across, (height + 0.7) * down))
    # Older results stored no colours for their types.
    tints = type_colours or cell_type_colours(sorted(kind.dropna().unique()))
    for number, (name, colour) in enumerate(panels, start=1):
        axes, here = figure.add_subplot(down, across, number, aspect="equal"), panel == number
        size = float(np.clip(50 / math.sqrt(here.sum() + 1), 0.8, 3))
        for label, cells in table[here].groupby(kind[here].fillna("")):
            tint, rows = tints.get(label, GREY) if tints else colour, cells.index
            gaps = np.full(len(rows), np.nan)
            tails = (
                np.ravel([a[rows], b[rows], gaps], "F") for a, b in [(earlier_x, x), (earlier_y, y)]
            )
            axes.plot(*tails, color=tint, lw=size / 4, alpha=0.5)
            axes.plot(x[rows], y[rows], "o", color=tint, ms=size, mew=0)
        axes.set(title=name, xlabel=x.name, ylabel=y.name, xlim=(0, field[0]), ylim=(field[1], 0))
        axes.spines[:].set_visible(True)
    if tints:
        keys = [Line2D([], [], marker="o", ls="", color=tint) for tint in tints.values()]
        figure.legend(keys, list(tints), loc="outside lower center", ncols=min(len(keys), 6))
    return figure


@drawing("figures.crocker", labels=["most"])
def draw_crocker(table: pd.DataFrame, max_counts: Sequence[int]) -> Figure:
    """Draw the clusters over the loops, by frame and scale."""
    figure, (frame, scale, *counts) = placed_by_hand(3.3, 4.4), columns(table)
    frames = frame.unique()
    scales = scale.to_numpy()[: len(table) // len(frames)]
    for bottom, count, top in zip((0.57, 0.1), counts, max_counts, strict=True):
        axes: Axes = figure.add_axes((0.21, bottom, 0.54, 0.41))
        image = count.to_numpy().reshape(len(frames), -1).T
        mesh = axes.pcolormesh(frames, scales, image, vmin=0, vmax=top, rasterized=True)
        bar, ticks = figure.add_axes((0.78, bottom, 0.03, 0.41)), MaxNLocator(4, integer=True)
        figure.colorbar(mesh, bar, label=str(count.name), ticks=ticks)
        axes.set(yscale="log", ylabel=scale.name)
        plain_log_ticks(axes.yaxis, scales[0], scales[-1])
        axes.yaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("frame")
    return figure


@drawing("figures.levels", labels=["label", "colour", "labels"])
def draw_levels(
    table: pd.DataFrame,
    label: str,
    colour: str,
    labels: Sequence[str],
    *,
    sheet: SubFigure | None = None,
) -> Figure:
    """Draw the prior and the posterior of a parameter that has a few values."""
    figure, axes = axes_within(sheet, *POSTERIOR_LAYOUT)
    starts, _, prior, shares, _ = columns(table)
    axes.bar(starts + 0.5, prior, 0.9, color=GREY)
    axes.bar(starts + 0.5, shares, 0.6, color=colour, alpha=0.7)
    axes.locator_params(axis="x", nbins=6, integer=True)
    if labels:
        axes.set_xticks(starts + 0.5, labels)
    axes.set(xlabel=label, ylabel="probability")
    return figure


@drawing("figures.posterior", labels=["label", "colour", "logarithmic"])
def draw_posterior(
    table: pd.DataFrame,
    label: str,
    colour: str,
    logarithmic: bool,
    *,
    sheet: SubFigure | None = None,
) -> Figure:
    """Draw a parameter's posterior over its prior."""
    figure, axes = axes_within(sheet, *POSTERIOR_LAYOUT)
    starts, ends, prior, shares, median = columns(table)
    edges = [*starts, ends.iloc[-1]]
    axes.stairs(prior, edges, fill=True, color=GREY)
    axes.stairs(shares, edges, fill=True, color=colour, alpha=0.7)
    axes.axvline(median.iloc[0], color=INK, linewidth=1)
    if logarithmic:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, edges[0], edges[-1])
    else:
        axes.locator_params(axis="x", nbins=3)
    axes.set(xlim=(edges[0], edges[-1]), xlabel=label, ylabel="probability")
    return figure


@drawing("figures.across_movies", labels=["colour"])
def draw_across_movies(table: pd.DataFrame, colour: str) -> Figure:
    """Draw an estimate and its interval for each movie."""
    figure = Figure(figsize=(2.4, 0.9 + 0.2 * len(table)))
    axes, (movie, median, low, high) = figure.subplots(), columns(table)
    axes.plot([low, high], [movie, movie], color=colour)
    axes.plot(median, movie, "o", color=colour)
    axes.set(yticks=movie, ylim=(len(table) + 0.5, 0.5), xlabel=median.name, ylabel=movie.name)
    axes.locator_params(axis="x", nbins=3)
    return figure


@drawing("mixing.sorting", labels=["colours"])
def draw_sorting(table: pd.DataFrame, colours: Sequence[str]) -> Figure:
    """Draw a curve of the sorting index for the data, and one for each model."""
    figure = Figure(figsize=(9, 3))
    axes, (frames, *curves) = figure.subplots(), columns(table)
    axes.axhline(0, color=GREY, linewidth=1)
    lines = [
        axes.plot(frames, curve, color=colour, linewidth=1.2 if k else 2.2, zorder=2 if k else 3)[0]
        for k, (curve, colour) in enumerate(zip(curves, colours, strict=True))
    ]
    axes.set(xlabel=str(frames.name), ylabel="sorting index", ylim=(None, 1))
    figure.legend(lines, [str(curve.name) for curve in curves], loc="outside right upper")
    return figure


@drawing("mixing.crockers", labels=["highest"])
def draw_crockers_by_type(table: pd.DataFrame, highest: Sequence[int]) -> Figure:
    """Draw a crocker for each type of cell."""
    kind, frame, scale, *counted = columns(table)
    kinds, frames, scales = (column.unique() for column in (kind, frame, scale))
    figure = Figure(figsize=(1.3 + 1.5 * len(kinds), 3.6))
    grid = figure.subplots(2, len(kinds), sharex=True, sharey=True)
    for row, counts, top in zip(grid, counted, highest, strict=True):
        for axes, image in zip(
            row, counts.to_numpy().reshape(len(kinds), len(frames), -1), strict=True
        ):
            mesh = axes.pcolormesh(frames, scales, image.T, vmin=0, vmax=top, rasterized=True)
        figure.colorbar(mesh, label=str(counts.name))
        row[0].set(yscale="log", ylabel=scale.name)
        plain_log_ticks(row[0].yaxis, scales[0], scales[-1])
    for upper, lower, name in zip(*grid, kinds, strict=True):
        upper.set_title(textwrap.fill(name, 18, max_lines=2, placeholder="…"))
        lower.set_xlabel(frame.name)
    return figure


@drawing("figures.telling_shapes", labels=["titles"])
def draw_shapes(table: pd.DataFrame, titles: Sequence[tuple[str, str]]) -> Figure:
    """Draw images whose cells are coloured by cluster, with their loops outlined."""
    image, loop, cluster, x, y = columns(table)
    down, shape = math.ceil(len(titles) / 2), np.clip(np.ptp(y) / (np.ptp(x) or 1), 0.3, 1.5)
    figure = Figure(figsize=(8, down * (3.5 * shape + 0.7)))
    palette = np.array(GROUP_COLOURS)
    for place, (name, colour) in enumerate(titles, start=1):
        axes, here = figure.add_subplot(down, 2, place, aspect="equal"), image == name
        cells = here & (loop == 0)
        tints = np.where(cluster[cells], palette[cluster[cells] % len(palette)], MID_GREY)
        size = float(np.clip(3000 / (cells.sum() + 1), 1, 14))
        for _, rows in table[here & (loop > 0)].groupby(loop[here & (loop > 0)]):
            axes.fill(x[rows.index], y[rows.index], fc=f"{INK}14", ec=INK, lw=0.7)
        axes.scatter(x[cells], y[cells], s=size, c=list(tints), linewidths=0, zorder=3)
        axes.set(xlabel=x.name, ylabel=y.name, xlim=(0, x.max()), ylim=(y.max(), 0))
        axes.set_title(name, color=colour)
    return figure

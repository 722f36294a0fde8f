"""Drawings of the checks that come with a fit's verdict."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from bettifit.report.page import columns, drawing
from bettifit.report.style import (
    BIVARIATE_CORNERS,
    BLUE,
    COLOURS,
    GREY,
    plain_log_ticks,
)

_CORNERS = to_rgba_array(BIVARIATE_CORNERS).reshape(2, 2, 4)


@drawing("check_figures.reliability")
def draw_reliability(table: pd.DataFrame) -> Figure:
    """Draw how often models were true, against the probability that they were given."""
    figure = Figure(figsize=(3.4, 2.6))
    axes, (stated, happened, errors, _) = figure.subplots(), columns(table)
    axes.plot([0, 1], [0, 1], color=GREY)
    axes.errorbar(stated, happened, errors, fmt="o", color=BLUE, markersize=4)
    axes.set(xlabel=stated.name, ylabel=happened.name, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return figure


@drawing("check_figures.convergence", labels=["settled"])
def draw_convergence(table: pd.DataFrame, settled: float) -> Figure:
    """Draw each parameter's movement against the count of draws."""
    figure = Figure(figsize=(3.4, 2.6))
    axes, (drawn, *movements) = figure.subplots(), columns(table)
    axes.set_prop_cycle(color=COLOURS * 2, linestyle=["-"] * len(COLOURS) + [":"] * len(COLOURS))
    for movement in movements:
        axes.plot(drawn, movement, label=movement.name)
    axes.axhline(settled, color=GREY, linestyle="--")
    axes.set(xlabel=drawn.name, ylabel="movement (share of the prior)")
    axes.legend(fontsize="small", ncols=2)
    return figure


@drawing("check_figures.identifiability", labels=["names", "logarithmic"])
def draw_identifiability(
    table: pd.DataFrame, names: Sequence[str], logarithmic: Sequence[tuple[float, float] | None]
) -> Figure:
    """Draw runs by their parameters, with a panel for each level of a third."""
    panel, nearest, hue, lightness, bulk, x, y, *third = columns(table)
    weights = np.array([1 - hue, hue]), np.array([1 - lightness, lightness])
    colours, levels = np.einsum("hn,ln,hlc->nc", *weights, _CORNERS).clip(0, 1), int(panel.max())
    panels = levels + len(third)
    across, down = min(panels, 4), math.ceil(panels / 4)
    figure = Figure(figsize=(2.6 * across, 2.5 * down))
    for number in np.unique(panel):
        axes, here = figure.add_subplot(down, across, number), (panel == number).to_numpy()
        size = min(70, 16_000 / here.sum()) * (0.3 + 0.7 * bulk[here])
        axes.scatter(x[here], y[here], size, colours[here], marker="s", lw=0, rasterized=True)
        axes.set(xlabel=x.name, ylabel=y.name)
        for span, axis, rescale in zip(
            logarithmic, (axes.xaxis, axes.yaxis), (axes.set_xscale, axes.set_yscale), strict=False
        ):
            if span:
                rescale("log")
                plain_log_ticks(axis, *span)
        for values in third:
            ends = dict.fromkeys(f"{f(values[here]):.2g}" for f in (min, max))
            axes.set_title(f"{number}: {values.name}\n{' to '.join(ends)}", size="medium")
    if third:
        axes, numbers = figure.add_subplot(down, across, panels), np.arange(1, levels + 1)
        counts = np.histogram2d(panel, nearest, np.arange(levels + 1) + 0.5)[0]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        mesh = axes.pcolormesh(numbers, numbers, shares, vmin=0, vmax=1, cmap="Blues")
        figure.colorbar(mesh, label="share of runs")
        axes.set(
            xlabel=nearest.name, ylabel="panel of a run", xticks=numbers[::2], yticks=numbers[::2]
        )
        axes.set_title(f"Neighbours across {names[2]}", size="medium")
    return figure

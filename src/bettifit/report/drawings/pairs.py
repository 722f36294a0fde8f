"""The drawing of a joint posterior: each pair of parameters, and each alone."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bettifit._utils.arrays import Floats
from bettifit.report.page import columns, drawing
from bettifit.report.style import placed_by_hand, plain_log_ticks

MAX_PARAMETERS, MAX_DRAWS = 6, 1000
PANEL, GAP, MARGIN = 1.15, 0.08, 0.75  # inches
BINS = 25


@drawing("figures.pairs", labels=["colour", "scales", "labels"])
def draw_pairs(
    table: pd.DataFrame, colour: str, scales: Sequence[str], labels: Sequence[Sequence[str]]
) -> Figure:
    """Draw a column of draws for each parameter, whose scale is linear, log or levels."""
    names, count = list(table.columns), table.shape[1]
    draws = [column.to_numpy(float) for column in columns(table)]
    spread = np.random.default_rng(0).uniform(-0.3, 0.3, (count, len(table)))
    dots = [x + (scale == "levels") * s for x, scale, s in zip(draws, scales, spread, strict=True)]
    edges = list(map(_edges, draws, scales))
    side = MARGIN + count * (PANEL + GAP)
    figure = placed_by_hand(side, side)
    for column, row in combinations_with_replacement(range(count), 2):
        left, bottom = ((MARGIN + k * (PANEL + GAP)) / side for k in (column, count - 1 - row))
        axes: Axes = figure.add_axes((left, bottom, PANEL / side, PANEL / side))
        if row == column:
            axes.stairs(
                np.histogram(draws[row], edges[row])[0], edges[row], fill=True, color=colour
            )
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
        else:
            style: Any = {"ms": 2, "mew": 0, "alpha": 0.4, "rasterized": True}
            axes.plot(dots[column], dots[row], "o", color=colour, **style)
            axes.set(yscale=_scale(scales[row]), ylim=edges[row][[0, -1]])
            _label(
                axes.yaxis, names[row] if column == 0 else "", edges[row], scales[row], labels[row]
            )
        axes.set(xscale=_scale(scales[column]), xlim=edges[column][[0, -1]])
        name = names[column] if row == count - 1 else ""
        _label(axes.xaxis, name, edges[column], scales[column], labels[column])
    return figure


def _scale(scale: str) -> str:
    return "log" if scale == "log" else "linear"


def _edges(draws: Floats, scale: str) -> Floats:
    low, high = draws.min(), draws.max()
    if scale == "levels":
        return np.arange(low - 0.5, high + 1)
    if scale == "log":
        return np.geomspace(low / 1.001, high * 1.001, BINS + 1)
    return np.histogram_bin_edges(draws, BINS)


def _label(axis: Axis, name: str, edges: Floats, scale: str, labels: Sequence[str]) -> None:
    """Only the outer panels, which have a `name`, have ticks."""
    if not name:
        axis.set_ticks([])
        axis.set_ticks([], minor=True)
    elif scale == "levels":
        levels = (edges[1:] - 0.5).astype(int)[:: 1 + len(edges) // 8]
        axis.set_ticks(levels, [labels[k] if labels else str(k) for k in levels])
    elif scale == "log":
        plain_log_ticks(axis, edges[0], edges[-1])
    else:
        # Labels with many decimals would overlap.
        axis.set_major_locator(MaxNLocator(3 if np.ptp(edges) > 0.03 else 2, min_n_ticks=1))
    axis.set_label_text(name)

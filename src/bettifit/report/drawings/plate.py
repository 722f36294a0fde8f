"""Drawings of a plate's changes and wells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from bettifit.report.page import columns, drawing
from bettifit.report.style import GREY, INK, MARKERS, MID_GREY, shortened


@drawing("plate_figures.ratios", labels=["colour"])
def draw_ratios(table: pd.DataFrame, colour: str) -> Figure:
    """Draw each measure's ratio to the control, with its intervals."""
    names, kinds, ratio, low, high, joint_low, joint_high = columns(table)
    figure = Figure(figsize=(4.8, 1 + 0.26 * len(table)))
    axes = figure.subplots()
    rows = np.arange(len(table)) + 0.6 * (kinds != kinds.iloc[0]).to_numpy()
    colours = np.where((joint_low > 1) | (joint_high < 1), colour, MID_GREY).tolist()
    axes.axvline(1, color=GREY, linewidth=1, zorder=0)
    axes.hlines(rows, joint_low, joint_high, colours, linewidth=0.8)
    axes.hlines(rows, low, high, colours, linewidth=3)
    axes.scatter(ratio, rows, 22, "white", edgecolors=colours, zorder=3)
    # A very wide interval ends in an arrow at the edge, or it would squeeze the rest.
    ends = (
        min(max(joint_low.min(), ratio.min() / 4), 1),
        max(min(joint_high.max(), ratio.max() * 4), 1),
    )
    axes.set(xscale="log", xlim=(ends[0] / 1.1, ends[1] * 1.1), xlabel=str(ratio.name))
    for end, marker, is_cut in zip(
        axes.get_xlim(), "<>", (joint_low < ends[0] / 1.1, joint_high > ends[1] * 1.1), strict=True
    ):
        for row, tint in zip(rows[is_cut], np.array(colours)[is_cut], strict=True):
            axes.plot(end, row, marker, color=tint, markersize=6, clip_on=False)
    axes.set_yticks(rows, names)
    axes.set_ylim(rows.max() + 0.6, -0.6)
    _ratio_ticks(axes.xaxis)
    return figure


@drawing("plate_figures.wells", labels=["colours", "logarithmic"])
def draw_wells(
    table: pd.DataFrame, colours: Sequence[tuple[str, str]], logarithmic: bool
) -> Figure:
    """Draw a point for each well, by condition."""
    conditions, days, _, values = columns(table)
    names = [shortened(name) for name, _ in colours]
    slanted: Any = {"rotation": 40, "ha": "right"} if sum(map(len, names)) > 22 else {}
    height = 2.3 + (0.05 * max(map(len, names)) if slanted else 0)
    figure = Figure(figsize=(max(2.4, 0.9 + 0.25 * len(colours)), height))
    axes, day = figure.subplots(), pd.factorize(days)[0]
    for place, (name, colour) in enumerate(colours):
        rows = np.flatnonzero((conditions == name) & values.notna())
        rows = rows[np.argsort(day[rows], kind="stable")]
        shown, places = values.to_numpy()[rows], place + np.linspace(-0.3, 0.3, len(rows) + 2)[1:-1]
        for k in np.unique(day[rows]):
            on = day[rows] == k
            axes.plot(places[on], shown[on], MARKERS[k % len(MARKERS)], color=colour, markersize=4)
        if len(shown):
            mean = np.exp(np.log(shown).mean()) if logarithmic else shown.mean()
            axes.hlines(mean, place - 0.32, place + 0.32, INK, linewidth=1)
    axes.set_xticks(range(len(names)), names, **slanted)
    axes.set(xlim=(-0.6, len(names) - 0.4), ylabel=str(values.name))
    if logarithmic:
        axes.set_yscale("log")
        _ratio_ticks(axes.yaxis)
    return figure


def _ratio_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    steps = (1, 2, 5) if high / low < 200 else (1,)
    axis.set_major_locator(MaxNLocator(5) if high / low < 6 else LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())

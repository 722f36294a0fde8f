"""Figures of the checks that come with a verdict."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.figure import Figure

from bettifit.inference.aabc import SETTLED, Convergence
from bettifit.inference.checks import ChoiceCheck
from bettifit.report.figures import plain_log_ticks
from bettifit.report.page import COLOURS, GREY, embedded
from bettifit.studies.fit.identifiability import IdentifiabilityMap


@embedded
def reliability(check: ChoiceCheck) -> Figure:
    figure = Figure(figsize=(3.4, 2.6))
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=GREY)
    # The error that honest probabilities would show, given how many fall in the bin.
    errors = np.sqrt(check.stated * (1 - check.stated) / check.counts)
    axes.errorbar(check.stated, check.happened, errors, fmt="o", color=COLOURS[0], markersize=4)
    axes.set(xlabel="probability given to a model", ylabel="how often it was the true one")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return figure


@embedded
def convergence(course: Convergence, names: Iterable[str]) -> Figure:
    figure = Figure(figsize=(3.4, 2.6))
    axes = figure.subplots()
    axes.set_prop_cycle(color=COLOURS * 2, linestyle=["-"] * len(COLOURS) + [":"] * len(COLOURS))
    axes.plot(course.drawn, course.movement, label=list(names))
    axes.axhline(SETTLED, color=GREY, linestyle="--")
    axes.set(xlabel="draws", ylabel="movement (share of the prior)")
    axes.legend(fontsize=7, ncols=2)
    return figure


@embedded
def identifiability(chart: IdentifiabilityMap) -> Figure:
    across, up, *third = chart.priors
    levels = int(chart.level.max()) + 1
    panels = levels + len(third)
    columns, rows = min(panels, 4), math.ceil(panels / 4)
    figure = Figure(figsize=(2.6 * columns, 2.5 * rows))
    for level in np.unique(chart.level):
        axes, here = figure.add_subplot(rows, columns, level + 1), chart.level == level
        x, y = (chart.values[name][here] for name in (across, up))
        size = min(60, 16_000 / here.sum())
        axes.scatter(x, y, size, chart.colours[here], marker="s", linewidths=0, rasterized=True)
        axes.set(xlabel=across, ylabel=up)
        for name, axis, rescale in [
            (across, axes.xaxis, axes.set_xscale),
            (up, axes.yaxis, axes.set_yscale),
        ]:
            if chart.priors[name].family == "loguniform":
                rescale("log")
                plain_log_ticks(axis, *chart.priors[name].support)
        for name in third:
            ends = dict.fromkeys(f"{f(chart.values[name][here]):.2g}" for f in (min, max))
            axes.set_title(f"{level + 1}: {name} = {' to '.join(ends)}")
    for name in third:
        axes = figure.add_subplot(rows, columns, panels)
        numbers = np.arange(1, levels + 1)
        mesh = axes.pcolormesh(numbers, numbers, chart.neighbours, vmin=0, vmax=1, cmap="Blues")
        figure.colorbar(mesh, label="share of runs")
        axes.set(xlabel="panel of the most similar run", ylabel="panel of a run")
        axes.set(title=f"Neighbours across {name}", xticks=numbers[::2], yticks=numbers[::2])
    return figure

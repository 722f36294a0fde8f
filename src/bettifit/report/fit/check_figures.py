"""Figures of the checks that come with a verdict."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from bettifit.inference.abc import SETTLED, Convergence
from bettifit.inference.checks import ChoiceCheck
from bettifit.report.page import Chart, columns, drawing, rounded, tidy, with_unit
from bettifit.report.style import (
    BIVARIATE_CORNERS,
    BLUE,
    COLOURS,
    GREY,
    plain_log_ticks,
)

if TYPE_CHECKING:
    from bettifit.studies.fit.estimate import Estimate
    from bettifit.studies.fit.identifiability import IdentifiabilityMap

EMBEDDING_NAMES = {"tsne": "t-SNE", "pca": "PCA"}
_PLACES = ("embedding 1 (hue)", "embedding 2 (lightness)", "embedding 3 (size)")
_CORNERS = to_rgba_array(BIVARIATE_CORNERS).reshape(2, 2, 4)


def reliability(check: ChoiceCheck) -> Chart:
    """Chart how often a model was the true one, against the probability that it was given."""
    table = tidy(
        ("probability given to a model", check.stated),
        ("how often it was the true one", check.happened),
        ("standard error", np.sqrt(check.stated * (1 - check.stated) / check.counts)),
        ("cases", check.counts),
    )
    caption = (
        "Reliability of the models’ probabilities, on held-out simulations. Honest ones lie on the "
        "diagonal, and a bar is the standard error that they would show."
    )
    return _reliability("reliability", caption, table)


@drawing("check_figures.reliability")
def _reliability(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(3.4, 2.6))
    axes, (stated, happened, errors, _) = figure.subplots(), columns(table)
    axes.plot([0, 1], [0, 1], color=GREY)
    axes.errorbar(stated, happened, errors, fmt="o", color=BLUE, markersize=4)
    axes.set(xlabel=stated.name, ylabel=happened.name, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return figure


def convergence(history: Convergence, names: Iterable[str], model: str) -> Chart:
    """Chart how far each parameter's posterior moved with each batch of draws."""
    movements = zip(names, np.transpose(history.movement), strict=False)
    caption = (
        f"Convergence of AABC for {model}: how far each parameter’s posterior moved with each "
        "batch of draws, as a share of its prior. Below the dashed line it counts as settled."
    )
    table = tidy(("draws", history.drawn), *movements)
    return _convergence(f"convergence {model}", caption, table, SETTLED)


@drawing("check_figures.convergence", labels=["settled"])
def _convergence(table: pd.DataFrame, settled: float) -> Figure:
    figure = Figure(figsize=(3.4, 2.6))
    axes, (drawn, *movements) = figure.subplots(), columns(table)
    axes.set_prop_cycle(color=COLOURS * 2, linestyle=["-"] * len(COLOURS) + [":"] * len(COLOURS))
    for movement in movements:
        axes.plot(drawn, movement, label=movement.name)
    axes.axhline(settled, color=GREY, linestyle="--")
    axes.set(xlabel=drawn.name, ylabel="movement (share of the prior)")
    axes.legend(fontsize="small", ncols=2)
    return figure


def identifiability(chart: "IdentifiabilityMap", estimates: Mapping[str, "Estimate"]) -> Chart:
    """Chart a model's runs by their parameters, coloured by an embedding of their crockers."""
    table = tidy(
        ("panel", chart.level + 1),
        ("panel of the most similar run", chart.nearest_level + 1),
        *zip(_PLACES, rounded(chart.colours).T, strict=True),
        *((with_unit(name, estimates[name].unit), chart.values[name]) for name in chart.priors),
    )
    caption = (
        f"Identifiability map of {chart.model}. Each point is a simulation, whose colour and size "
        "are an embedding of its crocker, so topology cannot tell apart points that look alike."
    )
    spans = [
        prior.support if prior.family == "loguniform" else None for prior in chart.priors.values()
    ]
    return _identifiability("identifiability", caption, table, [*chart.priors], spans)


@drawing("check_figures.identifiability", labels=["names", "logarithmic"])
def _identifiability(
    table: pd.DataFrame, names: Sequence[str], logarithmic: Sequence[tuple[float, float] | None]
) -> Figure:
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

"""Figures of a fit's movies, crockers and posteriors."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bettifit.data.cell_types import type_codes
from bettifit.report.page import Chart, columns, drawing, rounded, tidy, with_unit
from bettifit.report.player import TAIL_FRAMES
from bettifit.report.style import GREY, INK, cell_type_colours, placed_by_hand, plain_log_ticks
from bettifit.summaries import steps

if TYPE_CHECKING:
    import xarray as xr

    from bettifit.studies.fit.estimate import Estimate
    from bettifit.studies.fit.result import FitResult

DATA = "data"
_COUNTED = ("clusters (Betti-0)", "loops (Betti-1)")


def still(result: "FitResult", colours: Mapping[str, str]) -> Chart:
    """Chart the last frame of the data and of each model's best run."""
    prepared, length = result.movie.prepared, result.movie.prepared.units[0]
    movies = [(DATA, INK, result.movie.data)]
    movies += [
        (name, colours[name], fit.best.movie) for name, fit in result.models.items() if fit.best
    ]
    type_colours = cell_type_colours(prepared.setup.cell_types or ())
    type_names = np.array([*type_colours, None])  # a cell without a type has the code -1
    last, parts = result.movie.data.tracks.frame[-1:], []
    for number, (name, _, movie) in enumerate(movies, start=1):
        tracks = movie.tracks
        rows, previous = steps.rows_of(tracks, last), steps.predecessors(tracks)
        earlier = np.array([steps.ancestors(previous, k)[rows] for k in range(TAIL_FRAMES + 1)])
        tails = earlier[(earlier != steps.NONE).sum(axis=0) - 1, np.arange(len(rows))]
        places = rounded(np.hstack([tracks.positions[rows, :2], tracks.positions[tails, :2]]))
        headings = (with_unit(axis, length) for axis in ("x", "y", "earlier x", "earlier y"))
        kinds = type_names[type_codes(tracks, type_colours)[rows]]
        named = zip(headings, places.T, strict=True)
        parts.append(tidy(("panel", number), ("movie", name), ("cell type", kinds), *named))
    caption = (
        f"Frame {prepared.file_frames(last).item()} of the data, beside the simulation of each "
        "model that is most like them in speed, spacing and layout."
    )
    if prepared.tracked:
        caption += f" A tail shows where a cell was up to {TAIL_FRAMES} frames before."
    if len(prepared.setup.field) == 3:
        caption += " The cells are projected along z."
    table, field = pd.concat(parts), prepared.setup.field[:2]
    panels = [(name, colour) for name, colour, _ in movies]
    if type_colours:
        return _still("cells", caption, table, panels, field, type_colours)
    return _still("cells", caption, table, panels, field)


@drawing("figures.still", labels=["panels", "field", "type_colours"])
def _still(
    table: pd.DataFrame,
    panels: Sequence[tuple[str, str]],
    field: Sequence[float],
    type_colours: Mapping[str, str] | None = None,
) -> Figure:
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


def crocker(betti: "xr.DataArray", data: "xr.DataArray", unit: str, model: str | None) -> Chart:
    """Chart both Betti numbers of one movie, on the colour scales of the data's."""
    changing = np.flatnonzero((data != data.isel(scale=-1)).any(["frame", "dim"]))
    shown = slice(0, changing[-1] + data.sizes["scale"] // 20 + 2 if changing.size else None)
    scales = betti["scale"].to_numpy()[shown] * betti.attrs["length_of_scale_1"]
    frames, scales = np.meshgrid(betti["frame"], scales, indexing="ij")
    table = tidy(
        ("frame", frames.ravel()),
        (f"scale ({unit})", scales.ravel()),
        *zip(_COUNTED, betti.to_numpy()[:, shown].reshape(-1, 2).T, strict=True),
    )
    whose = f"the best simulation of {model}, on the data’s colour scales" if model else "the data"
    caption = f"Crocker of {whose}: the clusters and loops in each frame, at each scale."
    max_counts = [max(int(data[..., dim].max()), 1) for dim in range(2)]
    return _crocker(f"crocker {model or DATA}", caption, table, max_counts)


@drawing("figures.crocker", labels=["most"])
def _crocker(table: pd.DataFrame, max_counts: Sequence[int]) -> Figure:
    figure, (frame, scale, *counts) = Figure(figsize=(3.3, 4.4)), columns(table)
    frames = frame.unique()
    scales = scale.to_numpy()[: len(table) // len(frames)]
    for axes, count, top in zip(figure.subplots(2, sharex=True), counts, max_counts, strict=True):
        image = count.to_numpy().reshape(len(frames), -1).T
        mesh = axes.pcolormesh(frames, scales, image, vmin=0, vmax=top, rasterized=True)
        figure.colorbar(mesh, label=str(count.name))
        axes.set(yscale="log", ylabel=scale.name)
        plain_log_ticks(axes.yaxis, scales[0], scales[-1])
    axes.set_xlabel("frame")
    return figure


def posterior(estimate: "Estimate", name: str, colour: str, model: str) -> Chart:
    """Chart the share of a parameter's draws in each bin, over that of its prior."""
    prior, label = estimate.prior, with_unit(name, estimate.unit)
    assert prior, "Only a model that is fitted by simulation has its posteriors drawn."
    low, high = np.where(np.isfinite(prior.support), prior.support, prior.quantile([1e-3, 0.999]))
    low, high = min(low, estimate.draws.min()), max(high, estimate.draws.max())
    bins = 12 if len(estimate.draws) < 200 else 30
    logarithmic = prior.family == "loguniform"
    edges = (np.geomspace if logarithmic else np.linspace)(low, high, bins + 1)
    if estimate.is_discrete:
        edges = np.arange(low - 0.5, high + 1)
    table = tidy(
        (f"from {label}", edges[:-1]),
        (f"to {label}", edges[1:]),
        ("prior probability", np.diff(estimate.prior_below(edges))),
        ("posterior probability", np.histogram(estimate.draws, edges)[0] / len(estimate.draws)),
        (f"median {label}", estimate.median),
    )
    caption = (
        f"Posterior of {with_unit(name, estimate.meaning)} under {model}, in colour, over its "
        "prior, in grey. "
        + (
            f"The likeliest value is {estimate.shown}, with {estimate.certainty}."
            if estimate.is_discrete
            else f"The line is the median, {estimate.shown}, with a {estimate.certainty}."
        )
    )
    drawn = _levels if estimate.is_discrete else _posterior
    scale: Any = estimate.labels if estimate.is_discrete else logarithmic
    return drawn(f"posterior {model} {name}", caption, table, label, colour, scale)


@drawing("figures.levels", labels=["label", "colour", "labels"])
def _levels(table: pd.DataFrame, label: str, colour: str, labels: Sequence[str]) -> Figure:
    figure = placed_by_hand(2.4, 1.65)
    axes: Axes = figure.add_axes((0.26, 0.27, 0.67, 0.68))
    starts, _, prior, shares, _ = columns(table)
    axes.bar(starts + 0.5, prior, 0.9, color=GREY)
    axes.bar(starts + 0.5, shares, 0.6, color=colour, alpha=0.7)
    axes.locator_params(axis="x", nbins=6, integer=True)
    if labels:
        axes.set_xticks(starts + 0.5, labels)
    axes.set(xlabel=label, ylabel="probability")
    return figure


@drawing("figures.posterior", labels=["label", "colour", "logarithmic"])
def _posterior(table: pd.DataFrame, label: str, colour: str, logarithmic: bool) -> Figure:
    figure = placed_by_hand(2.4, 1.65)
    axes: Axes = figure.add_axes((0.26, 0.27, 0.67, 0.68))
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


def across_movies(estimates: Sequence["Estimate | None"], name: str, colour: str) -> Chart:
    """Chart one parameter's estimate and interval in each movie."""
    label = with_unit(name, next((estimate.unit for estimate in estimates if estimate), ""))
    rows = np.array([(e.median, e.low, e.high) if e else [np.nan] * 3 for e in estimates])
    named = zip((label, f"low {label}", f"high {label}"), rows.T, strict=True)
    table = tidy(("movie", np.arange(len(rows)) + 1), *named)
    caption = f"Each movie’s posterior median of {name}, with its central 90% interval."
    return _across_movies(f"movies {name}", caption, table, colour)


@drawing("figures.across_movies", labels=["colour"])
def _across_movies(table: pd.DataFrame, colour: str) -> Figure:
    figure = Figure(figsize=(2.4, 0.9 + 0.2 * len(table)))
    axes, (movie, median, low, high) = figure.subplots(), columns(table)
    axes.plot([low, high], [movie, movie], color=colour)
    axes.plot(median, movie, "o", color=colour)
    axes.set(yticks=movie, ylim=(len(table) + 0.5, 0.5), xlabel=median.name, ylabel=movie.name)
    axes.locator_params(axis="x", nbins=3)
    return figure

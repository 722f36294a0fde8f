"""Figures of a fit's movies, crockers and posteriors."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bettifit.data.cell_types import type_codes
from bettifit.report.drawings.fit import (
    draw_across_movies,
    draw_crocker,
    draw_levels,
    draw_posterior,
    draw_still,
)
from bettifit.report.page import Chart, rounded, tidy, with_unit
from bettifit.report.player import TAIL_FRAMES
from bettifit.report.style import INK, cell_type_colours
from bettifit.summaries import steps

if TYPE_CHECKING:
    import xarray as xr

    from bettifit.studies.fit.estimate import Estimate
    from bettifit.studies.fit.problem import ShownMovie
    from bettifit.studies.fit.result import FitResult

DATA = "data"
_COUNTED = ("clusters (Betti-0)", "loops (Betti-1)")


def still(
    result: "FitResult", best: Mapping[str, "ShownMovie"], colours: Mapping[str, str]
) -> Chart:
    """Chart the last frame of the data and of some models' best runs."""
    prepared, length = result.movie.prepared, result.movie.prepared.units[0]
    movies = [(DATA, INK, result.movie.data)]
    movies += [(name, colours[name], movie) for name, movie in best.items()]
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
        return draw_still("cells", caption, table, panels, field, type_colours)
    return draw_still("cells", caption, table, panels, field)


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
    return draw_crocker(f"crocker {model or DATA}", caption, table, max_counts)


def posterior_name(model: str, parameter: str) -> str:
    """Return the name of the chart of a parameter's posterior."""
    return f"posterior {model} {parameter}"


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
    drawn = draw_levels if estimate.is_discrete else draw_posterior
    scale: Any = estimate.labels if estimate.is_discrete else logarithmic
    return drawn(posterior_name(model, name), caption, table, label, colour, scale)


def across_movies(estimates: Sequence["Estimate | None"], name: str, colour: str) -> Chart:
    """Chart one parameter's estimate and interval in each movie."""
    label = with_unit(name, next((estimate.unit for estimate in estimates if estimate), ""))
    rows = np.array([(e.median, e.low, e.high) if e else [np.nan] * 3 for e in estimates])
    named = zip((label, f"low {label}", f"high {label}"), rows.T, strict=True)
    table = tidy(("movie", np.arange(len(rows)) + 1), *named)
    caption = f"Each movie’s posterior median of {name}, with its central 90% interval."
    return draw_across_movies(f"movies {name}", caption, table, colour)

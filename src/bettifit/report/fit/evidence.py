"""The picture that opens a fit's report: the tracks with their cues marked, and a simulation."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats
from bettifit.data.tracks import Tracks
from bettifit.migration.cue_findings import FLOW, SOURCE, TAXIS
from bettifit.migration.findings import Finding, Mechanism
from bettifit.observation.prepare import PreparedMovie
from bettifit.report.drawings.fit import draw_tracks
from bettifit.report.page import Chart, rounded, tidy, with_unit
from bettifit.report.style import INK, shortened
from bettifit.studies.fit.result import FitResult
from bettifit.summaries.crocker import spread_over

MAX_TRACKS, MAX_POINTS = 300, 8_000
MARGIN = 0.02  # of the field, so that no cell lies on the frame
DRIFT_LENGTH, FLOW_LENGTH = 0.28, 0.16  # of an arrow, as a share of the field's shorter side

_MARKS = {
    TAXIS: "A red arrow is the direction of the drift.",
    SOURCE: "The red star is the place that they head for, and any circle is its reach.",
    FLOW: "The grid of red arrows is the flow that they share.",
}


def tracks(result: FitResult, colours: Mapping[str, str]) -> list[Chart]:
    """Chart the tracks of the data, and those of the leading model's best run."""
    prepared, best = result.movie.prepared, result.models[result.leader].best
    if not (prepared.is_movie and prepared.tracked):
        return []
    cues, source = _cues_of(result), source_of(result)
    corner, field = prepared.setup.corner[:2], np.array(prepared.setup.field[:2])
    table, sample = _paths(result.movie.data.tracks, prepared)
    simulated, its_sample = _paths(best.movie.tracks, prepared) if best else (table[:0], "")
    # Simulated cells may leave the field, and a source may lie beyond it.
    marked = [corner, corner + field, source[:2] if source else corner]
    shown = np.vstack([*marked, simulated.iloc[:, 1:]]).clip(corner - field, corner + 2 * field)
    limits = [*(shown.min(axis=0) - MARGIN * field), *(shown.max(axis=0) + MARGIN * field)]
    caption = f"The tracks of the cells, each with a dot at its end.{sample}"
    if len(prepared.setup.field) == 3:
        caption += " They are seen along z."
    caption = " ".join([caption, *(_MARKS[cue] for cue in cues)])
    arrows = list(_arrows(cues, corner, field))
    charts = [draw_tracks("tracks", caption, table, INK, limits, "data", arrows, source)]
    if len(simulated):
        caption = f"The simulation of {result.leader} that is most like them.{its_sample}"
        labels = colours[result.leader], limits, f"simulated by {shortened(result.leader)}"
        charts.append(draw_tracks("simulated tracks", caption, simulated, *labels, [], source))
    return charts


def source_of(result: FitResult) -> tuple[float, float, float] | None:
    """Return the x, the y and the reach of the place that the cells head for, if there is one."""
    if not (finding := _cues_of(result).get(SOURCE)):
        return None
    sizes = (finding.further[f"source_{name}"] for name in ("x", "y", "reach"))
    x, y, reach = (float(np.median(size.draws)) for size in sizes)
    return x, y, reach


def _cues_of(result: FitResult) -> dict[Mechanism, Finding]:
    """Return the cues that the answer tells of."""
    told = result.of_migration.values() if result.established else ()
    findings = (each.finding for each in told if each.finding and each.is_needed)
    return {finding.mechanism: finding for finding in findings if finding.mechanism in _MARKS}


def _arrows(
    cues: Mapping[Mechanism, Finding], corner: Floats, field: Floats
) -> Iterator[tuple[float, float, float, float, str]]:
    """Yield the tail, the head and the label of each arrow. Drifts lie in a row, by time."""
    for finding in cues.values():
        for number, (way, place, frames) in enumerate(finding.arrows):
            in_a_row = corner + field * ((number + 0.5) / len(finding.arrows), 0.5)
            middle, length = (in_a_row, DRIFT_LENGTH) if place is None else (place, FLOW_LENGTH)
            half = way * length * field.min() / 2
            (x, y), (to_x, to_y) = middle - half, middle + half
            yield x, y, to_x, to_y, "frames {}–{}".format(*frames) if frames else ""


def _paths(movie: Tracks, prepared: PreparedMovie) -> tuple[pd.DataFrame, str]:
    """Return an even sample of the tracks in the file's coordinates, and a sentence on it."""
    codes, lengths = np.unique(movie.track[movie.track >= 0], return_counts=True)
    count = int(np.clip(MAX_POINTS * len(codes) / max(lengths.sum(), 1), 1, MAX_TRACKS))
    chosen = spread_over(codes, count)
    rows = np.flatnonzero(np.isin(movie.track, chosen))
    rows = rows[np.argsort(movie.track[rows], kind="stable")]
    places, field = movie.positions[rows, :2], np.array(prepared.setup.field[:2])
    # A cell that comes back on the far side of the field would draw a line across it.
    wraps = (np.abs(np.diff(places, axis=0, prepend=places[:1])) > field / 2).any(axis=1)
    numbers = np.cumsum(wraps | (np.diff(movie.track[rows], prepend=-1) != 0))
    headings = (with_unit(axis, prepared.units[0]) for axis in "xy")
    named = zip(headings, rounded(places + prepared.setup.corner[:2]).T, strict=True)
    sample = f" An even sample shows {len(chosen):,} of {len(codes):,}."
    return tidy(("track", numbers), *named), sample if len(chosen) < len(codes) else ""

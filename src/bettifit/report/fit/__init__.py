"""The report of a fit."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bettifit.inference.checks import SURE
from bettifit.inference.misfit import LEVEL
from bettifit.inference.posterior import MIN_RUNS
from bettifit.migration.findings import Layer
from bettifit.report.export_store import keep_for_export
from bettifit.report.facts import facts_of
from bettifit.report.fit import check_figures, evidence, figures, images, likeness, mixing, pairs
from bettifit.report.fit.methods_text import fit_methods
from bettifit.report.fit.tables import fit_tables
from bettifit.report.page import Chart, write_page
from bettifit.report.player import side_by_side
from bettifit.report.style import (
    colours_of,
)
from bettifit.report.wound import wound_panels
from bettifit.studies.fit.forecast import MIN_PAIRS
from bettifit.studies.fit.mechanism_selection import InclusionProbability, asking_model
from bettifit.studies.fit.result import FitResult
from bettifit.studies.fit.sensitivity import PRIOR_FACTOR, RIM
from bettifit.studies.fit.verdict import stated

MAX_FAULTS_SHOWN = 3  # of a model that is in the running
MAX_POSTERIOR_PANELS = 3
_LAYER_HEADINGS = {
    Layer.ALONE: "What a cell does alone",
    Layer.CUES: "What steers it",
    Layer.EACH_OTHER: "How cells act on each other",
}


def write_report(result: FitResult, folder: Path) -> None:
    """Write `report.html`, and for replicates another in each movie's folder."""
    colours = colours_of(result.models)
    values: dict[str, Any] = model_values(result) | {
        "figures": figures,
        "pairs": pairs,
        "paired": [k for k in result.contenders if pairs.shown_parameters(result.models[k])],
        "layers": _by_layer(result.of_migration),
        "tilt": PRIOR_FACTOR,
        "rim": RIM,
        "overturning": [
            trial for trial in result.sensitivity.trials if trial.verdict != result.verdict
        ],
    }
    if result.has_several:
        for label, movie in result.movies.items():
            write_report(movie, folder / label)
        charts = write_page("replicates.html", folder / "report.html", **values)
    else:
        values |= _one_movie(result, colours)
        shown = write_page("fit.html", folder / "report.html", **values)
        charts = _for_a_paper(result, shown, [*values["tracks"], *values["curves"]])
        if result.movie.prepared.is_movie:
            charts.append(figures.still(result, values["best"], colours))
    parts = list(result.fits) if result.has_several else []
    keep_for_export(folder, charts, fit_tables(result), fit_methods(result), parts)


def model_values(result: FitResult) -> dict[str, Any]:
    """Return what any page needs to print the result's models and mechanisms."""
    asking = asking_model(result.asked)
    return {
        "result": result,
        "colours": colours_of(result.models),
        "asking": result.models[asking] if asking else None,
        "stated": stated,
        "sure": SURE,
        "level": LEVEL,
        "by_bic": any(fit.chooses_by_bic for fit in result.fits.values()),
        "passes_on": any(fit.migration and fit.candidates for fit in result.fits.values()),
        "max_faults": MAX_FAULTS_SHOWN,
        "has_failures": any(fit.failed for fit in result.models.values()),
    }


def _for_a_paper(result: FitResult, shown: Sequence[Chart], main: Sequence[Chart]) -> list[Chart]:
    """Return the main charts and the leader's first posteriors as panels, and then the rest."""
    leader = result.models[result.leader]
    keys = [] if leader.is_unreliable else [*leader.parameters][:MAX_POSTERIOR_PANELS]
    names = [figures.posterior_name(result.leader, key) for key in keys]
    panels = {chart.name: chart for chart in [*main, *(c for c in shown if c.name in names)]}
    rest = (chart for chart in shown if chart.name not in panels)
    return [*(chart.as_panel() for chart in panels.values()), *rest]


def _by_layer(
    mechanisms: Mapping[str, InclusionProbability],
) -> dict[str, dict[str, InclusionProbability]]:
    layers: dict[str, dict[str, InclusionProbability]] = {}
    for name, need in mechanisms.items():
        assert need.finding
        layers.setdefault(_LAYER_HEADINGS[need.finding.mechanism.layer], {})[name] = need
    return layers


def _about_topology(result: FitResult) -> str:
    """Say what the shape of the cells added to the test of `migration`."""
    goodness = result.movie.migration and result.movie.migration.model.goodness
    if not goodness:
        return ""
    if goodness.misses_shape:
        return (
            "Topology added to the test of migration: its clusters and loops differ from your "
            "cells’ by enough to reject it."
        )
    return "Topology found no fault in migration: its clusters and loops are like your cells’."


def _one_movie(result: FitResult, colours: dict[str, str]) -> dict[str, Any]:
    """Return the further values that the page of a single movie prints."""
    # A model that was stopped is not worth the time that drawing it takes.
    best = {k: m.best.movie for k, m in result.ranked.items() if m.best and not m.was_stopped}
    movie, wound = result.movie, result.movie.prepared.wound
    candidates = {k: m for k, m in result.ranked.items() if k in movie.candidates}
    drawn = {name: colours[name] for name in result.contenders if name in best}
    source = evidence.source_of(result)
    return side_by_side(movie.prepared, movie.data, best, colours, source) | {
        "best": best,
        "tracks": evidence.tracks(result, colours),
        "curves": likeness.charts(movie.migration, drawn) if movie.migration else [],
        "running": {k: m for k, m in candidates.items() if k in result.contenders},
        "ruled_out": {k: m for k, m in candidates.items() if k not in result.contenders},
        "simulated_in_full": {k: m for k, m in candidates.items() if not m.was_stopped},
        "checks": check_figures,
        "likeness": likeness,
        "images": images,
        "classical": "motion statistics"
        if result.movie.prepared.is_movie
        else "classical spatial statistics",
        "about_topology": _about_topology(result),
        "embedding": check_figures.EMBEDDING_NAMES[result.settings.embedding],
        "mixing": mixing,
        "forecast_needs": {"runs": MIN_RUNS, "predictive_runs": 2 * MIN_PAIRS},
        "wound_panels": wound_panels,
        "healings": [
            (name, colours[name], wound.measure(movie.tracks))
            for name, movie in best.items()
            if wound
        ],
        "facts": facts_of(result.movie.reading, is_movie=result.movie.prepared.is_movie),
    }

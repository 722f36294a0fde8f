"""The report of a fit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bettifit.inference.checks import SURE
from bettifit.inference.posterior import MIN_RUNS
from bettifit.migration.findings import Layer
from bettifit.report.export_store import keep_for_export
from bettifit.report.facts import FIT_IN_WORDS, facts_of
from bettifit.report.fit import check_figures, figures, images, likeness, mixing, pairs
from bettifit.report.fit.methods_text import fit_methods
from bettifit.report.fit.tables import fit_tables
from bettifit.report.page import write_page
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

_LAYER_HEADINGS = {
    Layer.ALONE: "What a cell does alone",
    Layer.CUES: "What steers it",
    Layer.EACH_OTHER: "How cells act on each other",
}


def write_report(result: FitResult, folder: Path) -> None:
    """Write `report.html`, and for replicates another in each movie's folder."""
    colours = colours_of(result.models)
    values = model_values(result) | {
        "figures": figures,
        "pairs": pairs,
        "paired": [k for k in result.contenders if pairs.shown_parameters(result.models[k])],
        "layers": _by_layer(result.of_migration),
        "fit_in_words": FIT_IN_WORDS,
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
        charts = write_page("fit.html", folder / "report.html", **values)
        if result.movie.prepared.is_movie:
            charts.insert(0, figures.still(result, colours))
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
    }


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
    best = {name: fit.best.movie for name, fit in result.models.items() if fit.best}
    wound = result.movie.prepared.wound
    return side_by_side(result.movie.prepared, result.movie.data, best, colours) | {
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

"""The identifiability map of TOPAZ colours parameters by the crocker that they produce."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sklearn  # which loads each of its parts when first used

from bettifit._utils.arrays import Floats, Ints, Singles
from bettifit.data.priors import Prior
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Runs
from bettifit.summaries.crocker import coarse

MAX_FROM_BANK = 300  # runs, which t-SNE places in about two seconds
MIN_RUNS_MAPPED = 12
LEVELS_FROM_BANK = 3
Embedding = Literal["tsne", "pca"]


@dataclass(frozen=True, kw_only=True, eq=False)
class IdentifiabilityMap:
    """A map has a plane of the model's first two parameters at each level of its third."""

    model: str
    priors: Mapping[str, Prior]
    values: Mapping[str, Floats]
    colours: Floats  # (runs, 3), from 0 to 1: drawn as hue, lightness and size
    level: Ints
    nearest_level: Ints  # that of the run with the most similar crocker


def embed(summaries: Singles, embedding: Embedding, seed: int) -> tuple[Floats, Ints]:
    """Return three coordinates from 0 to 1 for each row, and the other row most like it."""
    places = components = sklearn.decomposition.PCA(
        min(30, *summaries.shape), random_state=seed
    ).fit_transform(summaries)
    if embedding == "tsne":
        runs = len(summaries)
        places = sklearn.manifold.TSNE(
            3,
            perplexity=min(30, (runs - 1) / 3),
            learning_rate=max(runs / 48, 10),  # the default's floor of 50 scatters a small map
            max_iter=500,
            random_state=seed,
        ).fit_transform(places)
    places = places[:, :3] - places[:, :3].min(axis=0)
    search = sklearn.neighbors.NearestNeighbors(n_neighbors=1).fit(components)
    nearest = search.kneighbors()[1][:, 0]
    return places / np.maximum(places.max(axis=0), 1e-12), nearest


def identifiability_map(problem: FitProblem, runs: Runs) -> IdentifiabilityMap | None:
    """Map the model that made `runs`, from those runs or from a grid."""
    settings, model = problem.settings, runs.stage.model
    candidate = problem.candidates[model]
    if settings.map == "off" or len(candidate.priors) < 2:
        return None
    levels, max_runs = LEVELS_FROM_BANK, MAX_FROM_BANK
    if settings.map == "grid":
        sides = [np.linspace(0, 1, side) for side in settings.map_grid[: len(candidate.priors)]]
        rest = [[0.5]] * (len(candidate.priors) - len(sides))
        grid = np.array(list(itertools.product(*sides, *rest)))
        (runs,) = problem.simulate([problem.stage_at(model, "grid", grid)])
        levels, max_runs = settings.map_grid[2], len(grid)
    if len(runs) < MIN_RUNS_MAPPED:
        return None
    crockers = itertools.islice(problem.crockers(runs), max_runs)
    rows = np.array([coarse(c, epochs=10, band=2).ravel() for c in crockers], np.float32)
    colours, nearest = embed(rows, settings.embedding, settings.seed % 2**32)
    quantiles = runs.quantiles[:max_runs]
    third = quantiles[:, 2] if quantiles.shape[1] > 2 else np.zeros(len(quantiles))
    level = np.minimum(third * levels, levels - 1).astype(np.int64)
    return IdentifiabilityMap(
        model=model,
        priors=dict(itertools.islice(candidate.priors.items(), 3)),
        values=candidate.values_at(quantiles),
        colours=colours,
        level=level,
        nearest_level=level[nearest],
    )

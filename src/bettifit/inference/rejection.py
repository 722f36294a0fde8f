"""Rejection ABC: keep the runs nearest the data. A NaN distance marks a failed run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bettifit.data.arrays import Floats, Ints

KEPT_SHARE = 0.01
FEWEST_KEPT = 30


@dataclass(frozen=True, eq=False)
class Acceptance:
    runs: Ints  # those kept
    tolerance: float
    failures: int


@dataclass(frozen=True)
class ModelChoice:
    probability: Mapping[str, float]
    accepted: Mapping[str, int]
    failures: Mapping[str, int]


def tolerance_for(distances: Floats, keep: int | None = None) -> float:
    """The distance that keeps `keep` runs: by default the nearest 1%, and at least 30."""
    keep = keep or max(FEWEST_KEPT, math.ceil(KEPT_SHARE * len(distances)))
    nearest = np.sort(distances[~np.isnan(distances)])[:keep]
    return float(nearest[-1]) if nearest.size else math.nan


def accept(distances: Floats, tolerance: float) -> Acceptance:
    """Keep every run within the tolerance, ties included."""
    kept = np.flatnonzero(distances <= tolerance)
    return Acceptance(kept, tolerance, int(np.isnan(distances).sum()))


def choose_model(distances: Mapping[str, Floats], tolerance: float | None = None) -> ModelChoice:
    """Probabilities of equally likely models, from their acceptance rates at one tolerance.

    A failed run counts as rejected: leaving it out would change the model's prior.
    """
    if tolerance is None:
        tolerance = tolerance_for(np.concatenate(list(distances.values())))
    outcomes = {name: accept(values, tolerance) for name, values in distances.items()}
    rates = {name: len(outcomes[name].runs) / len(distances[name]) for name in distances}
    overall = sum(rates.values())
    return ModelChoice(
        probability={name: rate / overall if overall else math.nan for name, rate in rates.items()},
        accepted={name: len(outcome.runs) for name, outcome in outcomes.items()},
        failures={name: outcome.failures for name, outcome in outcomes.items()},
    )

"""This module has linear splines, and a kernel regression that learns which summaries matter."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from bettifit._utils.arrays import Floats, Ints, Singles
from bettifit._utils.records import Record
from bettifit.inference.folds import FOLDS

WEIGHING_ROUNDS = 3
MAX_WEIGHED, MAX_FITTED = 800, 4000  # runs; a fit costs their number cubed
RUNS_PER_SUMMARY = 50  # beyond these, few summaries gain next to nothing
RIDGES = (3e-4, 3e-3, 3e-2, 0.3)
MAX_KNOTS, ROWS_PER_KNOT = 10, 8  # of a spline


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Puts summaries on one scale and tames their tails, yet keeps an outlier far outside."""

    columns: Ints  # those that vary from run to run
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, summaries: Floats) -> "Standardiser":
        """Take a robust centre and spread from these runs, for the summaries that vary."""
        low, first, centre, third, high = np.quantile(
            summaries, [0.1, 0.25, 0.5, 0.75, 0.9], axis=0
        )
        spread = np.maximum(third - first, (high - low) / 5)
        columns = np.flatnonzero(spread)
        if not columns.size:  # the runs are all alike, and any difference from them is large
            columns, spread = np.arange(len(spread)), spread + 1e-6
        return cls(columns, centre[columns], spread[columns])

    def __call__(self, summaries: Floats) -> Floats:
        return np.arcsinh((summaries[:, self.columns] - self.centre) / self.spread)

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {"columns": self.columns, "centre": self.centre, "spread": self.spread}


def euclidean_distances(points: Any, others: Any = None) -> Any:
    """Return the distances between rows, in their precision, by one product of matrices.

    scikit-learn's checks and conversions take longer than this does for a pilot's runs.
    """
    rows, columns = points, points if others is None else others
    squares = rows @ (-2 * columns.T)
    squares += np.einsum("ra,ra->r", rows, rows)[:, None]
    squares += np.einsum("ra,ra->r", columns, columns)
    if others is None:
        np.fill_diagonal(squares, 0)
    return np.sqrt(squares.clip(0, out=squares), out=squares)


def matern(distances: Any) -> Any:
    """Return the Matérn kernel of smoothness 3/2."""
    return (1 + distances) * np.exp(-distances)


class Regressor(NamedTuple):
    """A fitted Matérn kernel regression, which predicts one value from each row of summaries."""

    runs: Singles  # the summaries that it was trained on
    weights: Floats  # of the summaries
    coefficients: Floats
    mean: float

    def __call__(self, summaries: Floats) -> Floats:
        points = (summaries * self.weights).astype(np.float32)
        kernel = matern(euclidean_distances(points, self.runs * self.weights))
        return np.asarray(kernel @ self.coefficients + self.mean, np.float64)


def fit_regressor(summaries: Singles, target: Floats) -> Regressor:
    """Fit, weigh each summary by how much the fit leans on it, and fit again.

    This is the recursive feature machine of Radhakrishnan et al. (2024), with a diagonal metric.
    """
    used = np.clip(RUNS_PER_SUMMARY * summaries.shape[1], MAX_WEIGHED, MAX_FITTED)
    summaries, mean = summaries[:used], float(target.mean())
    target = (target[:used] - mean).astype(np.float32)
    weights = _normalised(np.ones(summaries.shape[1], np.float32), summaries)
    ridges: tuple[float, ...] = RIDGES
    for _ in range(WEIGHING_ROUNDS):
        points = summaries[:MAX_WEIGHED] * weights
        distances = euclidean_distances(points)
        coefficients, ridge = _solve(matern(distances), target[:MAX_WEIGHED], ridges)
        pulls = np.exp(-distances) * coefficients
        gradients = (pulls @ points - points * pulls.sum(axis=1, keepdims=True)) * weights
        weights, ridges = _normalised(np.linalg.norm(gradients, axis=0), summaries), (ridge,)
    kernel = euclidean_distances(summaries * weights)
    for rows in np.array_split(kernel, 64):  # in place, as the folds' kernels set a fit's memory
        rows[:] = matern(rows)
    coefficients, _ = _solve(kernel, target, RIDGES)
    return Regressor(summaries, weights, coefficients, mean)


def _normalised(weights: Any, summaries: Any) -> Any:
    """Scaled so that two runs are typically 1 apart, the kernel's width."""
    return weights / (np.sqrt(2 * weights**2 @ summaries.var(axis=0)) + np.float32(1e-20))


def _solve(kernel: Any, target: Any, ridges: tuple[float, ...]) -> tuple[Any, float]:
    """Return the coefficients at the ridge that makes the target likeliest."""
    fits, ridged = [], np.empty(kernel.shape, kernel.dtype)
    for ridge in ridges:
        ridged[:] = kernel
        ridged.flat[:: len(kernel) + 1] += ridge
        try:
            factor = cho_factor(ridged.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:  # where many runs are nearly alike, rounding outweighs a small ridge
            continue
        coefficients = cho_solve(factor, target, check_finite=False)
        surprise = np.log(target @ coefficients + 1e-20) + 2 * np.log(factor[0].diagonal()).mean()
        fits.append((surprise, coefficients, ridge))
    if not fits:
        return _solve(kernel, target, (10 * max(ridges),))
    return min(fits, key=lambda fit: fit[0])[1:]


def linear_spline_basis(values: Floats) -> Floats:
    """Return a basis, as (rows, knots), of the curves that are straight between quantiles."""
    count = np.clip(len(values) // ROWS_PER_KNOT, 2, MAX_KNOTS)
    knots = np.unique(np.quantile(values, np.linspace(0, 1, count)))
    return np.column_stack([np.interp(values, knots, hat) for hat in np.eye(len(knots))])


def cross_validated_fit(basis: Floats, targets: Floats, fold: Ints) -> Floats:
    """Predict each fold's targets by least squares on the others, within the targets' range."""
    predicted = np.empty_like(targets)
    for held in fold == np.arange(FOLDS)[:, None]:
        predicted[held] = basis[held] @ np.linalg.lstsq(basis[~held], targets[~held])[0]
    return predicted.clip(targets.min(axis=0), targets.max(axis=0))

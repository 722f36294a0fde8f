"""The test of fit ranks a data set's summaries among those of runs with like estimates."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.records import Record
from bettifit.inference.checks import floored
from bettifit.inference.folds import folds_of, for_each_fold
from bettifit.inference.regression import euclidean_distances, matern

WIDTH = 0.4  # of the kernel, as a share of a prior
RIDGES = np.geomspace(3e-3, 300, 6)
LEAST_SPREAD = 0.3  # of a quantity's typical spread


class Scatter(NamedTuple):
    """Kernel ridge regression of each column, and of the size of its leave-one-out residuals."""

    places: Floats
    centres: Floats  # the coefficients, and then the mean
    log_spreads: Floats

    @classmethod
    def fit(cls, places: Floats, targets: Floats) -> Self:
        """Learn how the targets vary from place to place."""
        values, vectors = np.linalg.eigh(_kernel(places, places))
        centres, residuals = _ridge_fit(values, vectors, targets)
        # The floor keeps a residual that is nearly 0 by chance from dragging the logarithm down.
        floor = LEAST_SPREAD * np.median(np.abs(residuals), axis=0) + 1e-9
        log_spreads, _ = _ridge_fit(values, vectors, np.log(np.abs(residuals) + floor))
        return cls(places, centres, log_spreads)

    def residuals(self, places: Floats, targets: Floats) -> Floats:
        """Return how many spreads each target lies from the centre at its place."""
        basis = np.pad(_kernel(places, self.places), [(0, 0), (0, 1)], constant_values=1)
        return (targets - basis @ self.centres) / np.exp(basis @ self.log_spreads)


def _kernel(*places: Floats) -> Floats:
    """A constant column gives places to a model without parameters too."""
    padded = (np.pad(each, [(0, 0), (0, 1)]) for each in places)
    return np.asarray(matern(euclidean_distances(*padded) / WIDTH))


def _ridge_fit(values: Floats, vectors: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and the mean at each column's best ridge, and the residuals."""
    mean = targets.mean(axis=0)
    rotated, squares = vectors.T @ (targets - mean), vectors**2
    coefficients, residuals = np.zeros_like(targets), np.full_like(targets, np.inf)
    for ridge in RIDGES:
        inverse = 1 / (values + ridge)
        solved = vectors @ (inverse[:, None] * rotated)
        left_out = solved / (squares @ inverse)[:, None]
        better = (left_out**2).sum(axis=0) < (residuals**2).sum(axis=0)
        coefficients[:, better], residuals[:, better] = solved[:, better], left_out[:, better]
    return np.vstack([coefficients, mean]), residuals


LEVEL = 0.01
_USUAL = 0.95  # the quantile by which residuals, some of them heavy-tailed, are made comparable
_NORMAL_GAP = 1.96  # that quantile of a standard normal residual


@dataclass(frozen=True, eq=False)
class Misfit:
    """A misfit says how each of several data sets departs from runs with like estimates."""

    p_value: Floats  # (data sets,)
    excess: Floats  # (data sets, groups): above 1, that group alone rejects the model
    gaps: Floats  # (data sets, summaries): signed, on the same footing for all summaries


class FitTest(NamedTuple):
    """The statistic is the group of summaries whose residuals are largest for their kind."""

    members: Bools  # (summaries, groups)
    usual_gap: Floats
    usual_size: Floats
    of_runs: Floats  # their statistics, sorted

    @classmethod
    def of(cls, residuals: Floats, groups: Ints, *, has_unit_noise: bool = False) -> Self:
        """`residuals` are those of held-out runs, and `groups` sorts their columns by topic.

        A count that nearly all runs share has a usual gap of 0, and the few other runs would then
        look worse than any data. With `has_unit_noise`, no usual gap is less than a normal one.
        """
        least_gap, least_size = (_NORMAL_GAP, 1.0) if has_unit_noise else (0.0, 0.0)
        members = groups[:, None] == np.arange(groups.max() + 1)
        usual_gap = np.quantile(np.abs(residuals), _USUAL, axis=0).clip(least_gap) + 1e-9
        sizes = np.sqrt((residuals / usual_gap) ** 2 @ members)
        usual_size = np.quantile(sizes, _USUAL, axis=0).clip(least_size) + 1e-9
        return cls(members, usual_gap, usual_size, np.sort((sizes / usual_size).max(axis=1)))

    def __call__(self, residuals: Floats) -> Misfit:
        gaps, runs = residuals / self.usual_gap, len(self.of_runs)
        excess = np.sqrt(gaps**2 @ self.members) / self.usual_size
        as_large = runs - np.searchsorted(self.of_runs, excess.max(axis=1))
        limit = np.quantile(self.of_runs, 1 - LEVEL) + 1e-9
        return Misfit((as_large + 1) / (runs + 1), excess / limit, gaps)


def predictive_misfit(summaries: Floats, observed: Floats, groups: Ints) -> Misfit:
    """Rank the data among runs from their posterior, each set against the mean of the others."""
    runs, mean = len(summaries), summaries.mean(axis=0)
    variance = floored(summaries.var(axis=0), groups)
    noise = np.sqrt(np.where(variance > 1e-18, variance, np.inf))
    test = FitTest.of((summaries - mean) * runs / (runs - 1) / noise, groups, has_unit_noise=True)
    return test((observed - mean)[None] / noise)


@dataclass(frozen=True, eq=False)
class LearnedTest:
    """New data are treated exactly as the runs of fold 0 are, so the test keeps its level."""

    scatter: Scatter
    test: FitTest
    columns: Ints  # the summaries that vary

    @classmethod
    def learn(cls, estimates: Floats, scaled: Floats, columns: Ints, groups: Ints) -> Self:
        """Learn from each run's held-out estimates, and its standardised summaries."""
        fold, residuals = folds_of(scaled), np.zeros((len(scaled), len(groups)))
        scatters = for_each_fold(Scatter.fit, fold, estimates, scaled)
        for k, scatter in enumerate(scatters):
            held = fold == k
            residuals[np.ix_(held, columns)] = scatter.residuals(estimates[held], scaled[held])
        return cls(scatters[0], FitTest.of(residuals, groups), columns)

    def __call__(self, estimates: Floats, scaled: Floats) -> Misfit:
        residuals = np.zeros((len(scaled), len(self.test.members)))
        residuals[:, self.columns] = self.scatter.residuals(estimates, scaled)
        return self.test(residuals)

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {"scatter": self.scatter, "test": self.test, "columns": self.columns}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the test that `to_record` stored."""
        return cls(Scatter(*record["scatter"]), FitTest(*record["test"]), record["columns"])

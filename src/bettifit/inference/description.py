"""A data set's hundreds of summaries are reduced to a few numbers that bear on the parameters.

The first are estimates of the parameters. An estimate says nothing where the posterior has two
modes, and little along a ridge. So the summaries that still respond to the parameters are added,
each with an estimate of the function of the parameters that it follows.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit.inference.folds import for_each_fold
from bettifit.inference.regression import Regressor, Standardiser, fit_regressor

MAX_KEPT_WHOLE = 16  # summaries; so few need no choosing
MAX_ADDED = 3
MAX_SCREENED = 2000  # runs
DEGREE, RIDGE = 4, 1.0
MIN_EXPLAINED = 0.15  # of what the description leaves of a summary, for that to be added
MIN_CLARITY = 5.0  # standard errors


@dataclass(frozen=True, kw_only=True, eq=False)
class Describer:
    """This turns rows of summaries into descriptions, which begin with the estimates."""

    standardise: Standardiser
    regressors: list[list[Regressor]]  # for each fold, those that never saw it
    kept: Ints  # among the standardised summaries

    @classmethod
    def learn(cls, summaries: Floats, shares: Floats, fold: Ints) -> tuple[Self, Floats]:
        """Return the describer, and each run's description as it is without that run's fold."""
        standardise = Standardiser.of(summaries)
        scaled = standardise(summaries)
        regressors, estimates = cross_fitted(scaled, shares, fold)
        if scaled.shape[1] <= MAX_KEPT_WHOLE:
            kept = np.arange(scaled.shape[1])
        else:
            kept, followed = _still_responding(scaled, shares, estimates)
            further, values = cross_fitted(scaled, followed, fold)
            regressors = [a + b for a, b in zip(regressors, further, strict=True)]
            estimates = np.hstack([estimates, values])
        describer = cls(standardise=standardise, regressors=regressors, kept=kept)
        return describer, np.hstack([estimates, scaled[:, kept]])

    def __call__(self, summaries: Floats) -> Floats:
        """New data get the mean estimates of all folds, which are a little sharper than a run's."""
        scaled = self.standardise(summaries)
        estimates = np.mean([estimates_by(each, scaled) for each in self.regressors], axis=0)
        return np.hstack([estimates, scaled[:, self.kept]])

    def as_a_run(self, summaries: Floats) -> Floats:
        """Return the estimates that these data would have as runs of fold 0."""
        return estimates_by(self.regressors[0], self.standardise(summaries))

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "standardise": self.standardise,
            "runs": [each[0].runs if each else None for each in self.regressors],
            "regressors": [[r[1:] for r in each] for each in self.regressors],
            "kept": self.kept,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the describer that `to_record` stored."""
        return cls(
            standardise=Standardiser(**record["standardise"]),
            regressors=[
                [Regressor(runs, *r) for r in each]
                for runs, each in zip(record["runs"], record["regressors"], strict=True)
            ],
            kept=record["kept"],
        )


def regressors_for(scaled: Floats, targets: Floats) -> list[Regressor]:
    """Return a regressor for each column of `targets`."""
    runs = scaled.astype(np.float32)
    return [fit_regressor(runs, column) for column in targets.T]


def estimates_by(regressors: list[Regressor], scaled: Floats) -> Floats:
    """Return a column for each regressor, and a row for each of `scaled`."""
    columns = [regressor(scaled) for regressor in regressors]
    return np.reshape(columns, (len(columns), len(scaled))).T


def cross_fitted(
    scaled: Floats, targets: Floats, fold: Ints
) -> tuple[list[list[Regressor]], Floats]:
    """Return the regressors that never saw each fold, and their estimates for its runs."""
    by_fold, estimates = (
        for_each_fold(regressors_for, fold, scaled, targets),
        np.empty_like(targets),
    )
    for k, regressors in enumerate(by_fold):
        estimates[fold == k] = estimates_by(regressors, scaled[fold == k])
    return by_fold, estimates


def polynomials(shares: Floats) -> Floats:
    """Return a constant, the low powers of each parameter, and the product of each pair."""
    centred = 2 * shares.clip(0, 1) - 1
    powers = legvander(centred, DEGREE)[..., 1:].reshape(len(shares), -1)
    products = [a * b for a, b in combinations(centred.T, 2)]
    return np.column_stack([np.ones(len(shares)), powers, *products])


def _still_responding(scaled: Floats, shares: Floats, estimates: Floats) -> tuple[Ints, Floats]:
    """Return the summaries that say most beyond the estimates, and what each follows in each run.

    Such a summary departs from what the estimates foretell, just as the truth would have it.
    """
    rows = np.s_[:MAX_SCREENED]
    basis, values = polynomials(shares[rows]), scaled[rows]
    solve = np.linalg.solve(basis.T @ basis + RIDGE * np.eye(basis.shape[1]), basis.T)
    slopes, leverage = solve @ values, np.einsum("rb,br->r", basis, solve)[:, None]
    foretold = (basis @ slopes - leverage * values) / (1 - leverage)  # each without its own run
    by_estimates = polynomials(estimates[rows]) @ slopes
    known, kept = np.c_[np.ones(len(values)), estimates[rows], estimates[rows] ** 2], list[int]()
    least = max(MIN_EXPLAINED**0.5, MIN_CLARITY / len(values) ** 0.5)
    for _ in range(MAX_ADDED if shares.shape[1] else 0):
        left = [x - known @ np.linalg.lstsq(known, x)[0] for x in (values, foretold, by_estimates)]
        seen, meant, usual = (x / (np.linalg.norm(x, axis=0) + 1e-6) for x in left)
        seen, meant = (x - usual * (usual * x).sum(axis=0) for x in (seen, meant))
        sizes = np.linalg.norm(seen, axis=0) * np.linalg.norm(meant, axis=0)
        correlations = (seen * meant).sum(axis=0) / (sizes + 1e-3)
        if correlations[best := int(correlations.argmax())] < least:
            break
        kept.append(best)
        known = np.c_[known, values[:, best], values[:, best] ** 2, foretold[:, best]]
    return np.array(kept, np.int64), polynomials(shares) @ slopes[:, kept]

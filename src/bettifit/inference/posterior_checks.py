"""A learned posterior is checked on runs that it never saw, and against those most like the data.

A run's rank is the share of its posterior that is denser than it is at the run's true parameters.
If the posteriors are right, ranks are even, and the joint 90% region holds the truth in 90% of the
runs (Hermans et al. 2022). The prior itself would pass that test. So it is also asked whether any
summary still knows where in its posterior the truth lies.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import binom

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.records import Record
from bettifit.inference.checks import INTERVAL, INTERVAL_LEVEL
from bettifit.inference.folds import FOLDS, folds_of
from bettifit.inference.joint import Posterior, Sampler

MAX_CHECKED = 2000  # runs; the test of fit costs their number cubed
RANKED_AMONG = 19  # draws
MAX_NEAREST, MIN_NEAREST, NEAREST_SHARE = 100, 20, 0.1
# A run is judged by one fold alone, which covers about five points less than all folds together.
LEAST_COVERAGE, DOUBT = 0.8, 0.05
MIN_CLARITY, MIN_CORRELATION = 4.5, 0.2  # of a summary with the truth's place in the posterior
NARROW = 0.7  # of the prior


@dataclass(frozen=True, kw_only=True, eq=False)
class PosteriorCheck:
    """This says how often the joint 90% region held the truth of held-out runs."""

    runs: int
    coverage: float
    nearest_runs: int  # to the data
    nearest_coverage: float
    overlooked: Bools  # the parameters of which the summaries say more than was learned

    @property
    def passes(self) -> bool:
        """Tell whether neither coverage is clearly too low."""
        trials = (self.runs, self.coverage), (self.nearest_runs, self.nearest_coverage)
        return all(binom.cdf(round(n * share), n, LEAST_COVERAGE) > DOUBT for n, share in trials)

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "passes": self.passes,
            "level": INTERVAL_LEVEL,
            "runs": self.runs,
            "coverage": self.coverage,
            "nearest_runs": self.nearest_runs,
            "nearest_coverage": self.nearest_coverage,
            "overlooked": self.overlooked,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class HeldOut:
    """The first runs, each as it is judged by the learners that never saw it."""

    truth: Floats
    descriptions: Floats
    ranks: Floats
    places: Floats  # (runs, parameters): the share of each parameter's posterior below the truth
    overlooked: Bools

    @classmethod
    def of(cls, sampler: Sampler, descriptions: Floats, truth: Floats, scaled: Floats) -> Self:
        """Judge the runs, whose standardised summaries are `scaled`."""
        descriptions, truth, scaled = (each[:MAX_CHECKED] for each in (descriptions, truth, scaled))
        fold, log_density = folds_of(truth), sampler.density.log_density
        repeated = descriptions.repeat(RANKED_AMONG, axis=0), fold.repeat(RANKED_AMONG)
        draws = sampler.draw(*repeated, np.random.default_rng(0))
        by_run = draws.reshape(len(truth), RANKED_AMONG, truth.shape[1])
        places = _share_below(truth, by_run)
        return cls(
            truth=truth,
            descriptions=descriptions,
            ranks=_ranks(log_density(descriptions, fold, truth), log_density(*repeated, draws)),
            places=places,
            overlooked=_are_foretold(places, scaled),
        )

    @property
    def estimates(self) -> Floats:
        """Return each run's estimates."""
        return self.descriptions[:, : self.truth.shape[1]]

    @property
    def error(self) -> Floats:
        """Return the root mean square error of each parameter's estimates."""
        return np.sqrt(((self.estimates - self.truth) ** 2).mean(axis=0))

    @property
    def is_covered(self) -> Bools:
        """Tell, for each run and parameter, whether the central 90% interval holds the truth."""
        return (INTERVAL[0] < self.places) & (self.places < INTERVAL[1])

    def nearest(self, description: Floats, count: int) -> Ints:
        """Return the rows of the runs whose descriptions are nearest to this one."""
        scale = self.descriptions.std(axis=0) + 1e-9
        scale[: self.truth.shape[1]] = 12**-0.5  # so a parameter that is barely known counts less
        distances = np.linalg.norm((self.descriptions - description) / scale, axis=1)
        return np.argsort(distances, kind="stable")[:count]

    def check(self, description: Floats) -> PosteriorCheck:
        """Check the posterior of the data set that has this description."""
        runs = len(self.truth)
        rows = self.nearest(
            description, np.clip(int(NEAREST_SHARE * runs), MIN_NEAREST, MAX_NEAREST)
        )
        # Plain rejection: where the nearest runs lie among all runs.
        among_all = self.truth.argsort(axis=0).argsort(axis=0)[rows] / runs
        spans = np.ptp(np.quantile(among_all, INTERVAL, axis=0, method="weibull"), axis=0)
        return PosteriorCheck(
            runs=runs,
            coverage=float(np.mean(self.ranks < INTERVAL_LEVEL)),
            nearest_runs=len(rows),
            nearest_coverage=float(np.mean(self.ranks[rows] < INTERVAL_LEVEL)),
            overlooked=self.overlooked | (spans < NARROW - 0.1),
        )

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "truth": self.truth,
            "descriptions": self.descriptions,
            "ranks": self.ranks,
            "places": self.places,
            "overlooked": self.overlooked,
        }


def joint_coverage(posterior: Posterior, summaries: Floats, truth: Floats) -> float:
    """Return how often the joint 90% region holds the truth of new data sets."""
    descriptions, rng = posterior.describe(summaries), np.random.default_rng(0)
    rows = descriptions.repeat(RANKED_AMONG, axis=0)
    draws = posterior.sampler.draw(rows, rng.integers(FOLDS, size=len(rows)), rng)
    log_density = posterior.sampler.density.mixed_log_density
    return float(
        np.mean(_ranks(log_density(descriptions, truth), log_density(rows, draws)) < INTERVAL_LEVEL)
    )


def _ranks(at_truth: Floats, at_draws: Floats) -> Floats:
    return 1 - _share_below(at_truth, at_draws.reshape(len(at_truth), RANKED_AMONG))


def _share_below(values: Floats, draws: Floats) -> Floats:
    """Ties are broken at random, so that the shares are even if a value is like its draws."""
    gaps = (values[:, None] - draws).round(9)
    ties = np.random.default_rng(0).random(values.shape) * (1 + (gaps == 0).sum(axis=1))
    return np.asarray(((gaps > 0).sum(axis=1) + ties) / (RANKED_AMONG + 1))


def _are_foretold(places: Floats, scaled: Floats) -> Bools:
    """Tell whether a summary foretells on which side of a posterior the truth is, or how far."""
    runs, summaries = len(places), scaled - scaled.mean(axis=0)
    summaries /= np.linalg.norm(summaries, axis=0) + 1e-9
    waves = np.cos(np.pi * places.T[:, None] * np.c_[[1, 2]]) * (2 / runs) ** 0.5
    strongest = np.abs(waves @ summaries).max(axis=(1, 2))
    return np.asarray(strongest > max(MIN_CORRELATION, MIN_CLARITY / runs**0.5))

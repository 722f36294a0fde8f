"""What one model's runs teach: its posterior, the checks of that, and its test of fit.

Parameters are shares of the prior, from 0 to 1.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit.inference.description import estimates_by, regressors_for
from bettifit.inference.folds import FOLDS, folds_of
from bettifit.inference.joint import DRAWS, Posterior, Support
from bettifit.inference.misfit import LearnedTest, Misfit
from bettifit.inference.posterior_checks import HeldOut, PosteriorCheck
from bettifit.inference.regression import MAX_FITTED, MAX_WEIGHED, Standardiser

MIN_RUNS = 2 * FOLDS
MAX_USED = MAX_FITTED * FOLDS // (FOLDS - 1)  # runs; any more would sharpen no estimate
EDGE = 0.005  # no estimate is taken to be nearer an end of the prior


@dataclass(frozen=True, eq=False)
class LearnedModel:
    """This answers for any data set that has the summaries of the runs."""

    posterior: Posterior
    held_out: HeldOut
    test: LearnedTest

    @classmethod
    def learn(
        cls,
        summaries: Floats,
        shares: Floats,
        groups: Ints,
        support: Support | None = None,
        *,
        is_rough: bool = False,
    ) -> Self:
        """`summaries` and `shares` have a row for each run; `groups` sorts summaries by topic."""
        posterior, descriptions = Posterior.learn(summaries, shares, support, is_rough=is_rough)
        standardise = posterior.describe.standardise
        held_out = HeldOut.of(posterior.sampler, descriptions, shares, standardise(summaries))
        scaled = standardise(summaries[: len(held_out.truth)])
        test = LearnedTest.learn(held_out.estimates, scaled, standardise.columns, groups)
        return cls(posterior, held_out, test)

    def draws(self, summaries: Floats, count: int = DRAWS) -> Floats:
        """Joint posterior draws for each row of summaries: (rows, draws, parameters)."""
        return self.posterior.draws(summaries, count)

    def estimates(self, summaries: Floats) -> Floats:
        """(rows, parameters). They shrink towards the middle, and may lie outside the prior."""
        return self.posterior.describe.as_a_run(summaries)[:, : self.held_out.truth.shape[1]]

    def runs_like(self, summaries: Floats, count: int) -> Ints:
        """Return the rows of the runs that are most like one data set."""
        return self.held_out.nearest(self.posterior.describe(summaries[None])[0], count)

    def check(self, summaries: Floats) -> PosteriorCheck:
        """Check the posterior on all held-out runs, and on those most like one data set."""
        return self.held_out.check(self.posterior.describe(summaries[None])[0])

    def misfit(self, summaries: Floats) -> Misfit:
        """Measure how each data set departs from the runs that have similar estimates."""
        return self.test(self.estimates(summaries), self.posterior.describe.standardise(summaries))

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {"posterior": self.posterior, "held_out": self.held_out, "test": self.test}

    @classmethod
    def from_record(cls, record: Record, support: Support) -> Self:
        """Return what `to_record` stored."""
        return cls(
            Posterior.from_record(record["posterior"], support),
            HeldOut(**record["held_out"]),
            LearnedTest.from_record(record["test"]),
        )


def quick_draws(summaries: Floats, shares: Floats, observed: Floats) -> Floats:
    """Draw a rough posterior cheaply, from one estimate and the errors of similar runs.

    This follows Blum and François (2010).
    """
    standardise, held = Standardiser.of(summaries), folds_of(shares) == 0
    taught = standardise(summaries[~held][:MAX_WEIGHED]), shares[~held][:MAX_WEIGHED]
    estimates = estimates_by(
        regressors_for(*taught), standardise(np.r_[[observed], summaries[held]])
    )
    ours, theirs = estimates[:1], estimates[1:]
    alike = np.argsort(np.linalg.norm(theirs - ours, axis=1))[: max(len(theirs) // 4, 2)]
    errors = _angles(shares[held][alike]) - _angles(theirs[alike], EDGE)
    return (1 - np.cos(_angles(ours, EDGE) + errors)) / 2


def _angles(shares: Floats, margin: float = 0) -> Floats:
    """Errors are less skewed on this scale, and no angle maps back to outside the prior."""
    return np.arccos(1 - 2 * np.clip(shares, margin, 1 - margin))

"""This module holds what a fit found about one model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bettifit.inference.abc import Convergence
from bettifit.inference.combinations import Combination, constrained_combinations
from bettifit.inference.joint import DRAWS
from bettifit.inference.posterior_checks import PosteriorCheck
from bettifit.studies.fit.estimate import DATA_ARE_THE_LIMIT, Estimate
from bettifit.studies.fit.goodness_of_fit import (
    MIN_TO_JUDGE,
    GoodnessOfFit,
    is_contradicted,
    objection_to,
)
from bettifit.studies.fit.methods import InferenceResult
from bettifit.studies.fit.problem import FitProblem, ShownMovie
from bettifit.studies.fit.runs import Runs
from bettifit.studies.fit.sampling import MoviePosterior, sample_of


@dataclass(frozen=True, kw_only=True, eq=False)
class BestRun:
    """The best run is the model's simulation that looks most like the data."""

    stage: str
    index: int
    parameters: Mapping[str, float]
    movie: ShownMovie

    def to_dict(self) -> dict[str, Any]:
        """Return the run as result.json holds it."""
        appearance = {"speed": self.movie.speed, "spacing": self.movie.spacing}
        return {
            "stage": self.stage,
            "run": self.index,
            "parameters": dict(self.parameters),
            **appearance,
        }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelFit:
    """A model's fit is its part of the result. If all its runs failed, it has no estimates.

    Attributes
    ----------
    probability : float
        It is the model's probability among the candidates.
    fits : bool or None
        It tells whether the model passes its test of fit, and is None with too few runs.
    misses : tuple of str
        They say in what the model differs from the data, the worst first.
    parameters : dict
        It holds an `Estimate` for each parameter that was not `fixed`.
    combinations : tuple
        They are functions of the parameters, such as a product, that are known better than those.
    """

    story: str
    is_custom: bool = False
    is_from_steps: bool = False  # so that its sizes stand even if it fails its test of fit
    mechanisms: Sequence[str]  # those that were fitted, if it is made of any
    probability: float
    runs: int
    goodness: GoodnessOfFit | None  # None with too few successful runs to judge
    failures: Mapping[str, int]  # reason -> runs
    failure_details: Mapping[str, str]  # reason -> one such run's error, or the end of its log
    fixed: Mapping[str, float]
    parameters: Mapping[str, Estimate]
    constraints: Sequence[str] = ()
    combinations: Sequence[Combination] = ()
    check: PosteriorCheck | None = None  # of the joint posterior
    posteriors: Sequence[MoviePosterior] = ()  # of each movie, where they can make new draws
    vanishing: Sequence[str]  # essential parameters that may be 0, which keeps it from being named
    objection: str  # what the movie shows against its story, which also keeps it from being named
    is_contradicted: bool = False  # whether that objection rules it out
    was_stopped: bool = False  # after its first runs, as it was decisively out
    bic: float = math.nan
    aic: float = math.nan
    best: BestRun | None = None
    convergence: Convergence | None  # of AABC

    @property
    def fits(self) -> bool | None:
        """Tell whether the model passes its test of fit. If not, its estimates are unreliable."""
        return self.goodness.passes if self.goodness else None

    @property
    def is_ruled_out(self) -> bool:
        """Tell whether the model fails its test of fit, or lacks something that the cells do."""
        return self.fits is False or self.is_contradicted or self.is_hopeless

    @property
    def is_unreliable(self) -> bool:
        """Tell whether its parameters rest on a model that fails its test of fit."""
        return self.fits is False and not self.is_from_steps

    @property
    def is_hopeless(self) -> bool:
        """Tell whether next to no run reaches the end, so that it cannot have made the movie."""
        return self.fits is None and self.runs >= MIN_TO_JUDGE and self.failed > 0.99 * self.runs

    @property
    def misses(self) -> tuple[str, ...]:
        """Return sentences on what the model misses in the data, the worst first."""
        return self.goodness.misses if self.goodness else ()

    @property
    def standing(self) -> str:
        """Say in a few words whether the model is still in the running."""
        if self.was_stopped:
            return f"ruled out after {self.runs:,} runs"
        if self.is_ruled_out:
            return "fails its test of fit" if self.fits is False else "ruled out"
        return "passes its test of fit" if self.fits else "too few runs to test its fit"

    @property
    def faults(self) -> tuple[str, ...]:
        """Return sentences on all that speaks against the model, the weightiest first."""
        if self.is_hopeless:
            return (f"Of its {self.runs:,} runs, {self.failed:,} did not reach the end.",)
        if not self.objection:
            return self.misses
        if self.is_ruled_out:
            # A model that has failed its test need not also answer for an unseen interaction.
            objection = f"{self.objection[0].upper()}{self.objection[1:]}."
            return (objection, *self.misses) if self.is_contradicted else self.misses
        return (f"It cannot be named, since {self.objection}.",)

    @property
    def failed(self) -> int:
        """Return the number of runs that failed."""
        return sum(self.failures.values())

    def sample(self, n: int, seed: int = 0) -> pd.DataFrame:
        """Draw from the joint posterior.

        Parameters
        ----------
        n : int
            The number of draws. They are new, except where the fit has no learned density, as
            under the methods `abc` and `ensemble`. They are then taken from the fit's own.
        seed : int
            The same seed gives the same draws.

        Returns
        -------
        DataFrame
            A row for each draw, and a column for each parameter.
        """
        draws = {key: each.draws for key, each in self.parameters.items()}
        priors = {key: each.prior for key, each in self.parameters.items()}
        return sample_of(draws, priors, self.posteriors, n, seed)

    def __repr__(self) -> str:
        parameters = ", ".join(self.parameters) or "no parameters"
        return f"<ModelFit: probability {self.probability:.2f}, {self.standing}; {parameters}>"

    def to_dict(self) -> dict[str, Any]:
        """Return the fit as result.json holds it.

        Returns
        -------
        dict
            The model's probability, test of fit, counts of runs and parameters.
        """
        return {
            "probability": self.probability,
            "fits": self.fits,
            "ruled_out": self.is_ruled_out,
            "fit_p_value": self.goodness and self.goodness.p_value,
            "misses": self.misses,
            "mechanisms": self.mechanisms,
            "vanishing": self.vanishing,
            "objection": self.objection or None,
            "bic": self.bic,
            "aic": self.aic,
            "runs": self.runs,
            "stopped_early": self.was_stopped,
            "failed": self.failed,
            "failures": dict(self.failures),
            "failure_details": dict(self.failure_details),
            "parameters": {name: value.to_dict() for name, value in self.parameters.items()},
            "constraints": self.constraints,
            "combinations": self.combinations,
            "posterior_check": self.check,
            "fixed": dict(self.fixed),
            "best": self.best and self.best.to_dict(),
            "aabc_converged": self.convergence and self.convergence.converged,
        }


def model_fit(
    problem: FitProblem, runs: Runs, inference: InferenceResult, goodness: GoodnessOfFit | None
) -> ModelFit:
    """Return what was found about the model of `runs`, short of what takes further runs."""
    name = runs.stage.model
    candidate, draws = problem.candidates[name], inference.draws.get(name)
    estimates, combinations = ({}, []) if draws is None else _estimates(problem, name, inference)
    posteriors = []
    if learner := inference.learners.get(name):
        (description,) = learner.posterior.describe(problem.observed_row[None])
        posteriors.append(MoviePosterior(learner.posterior.sampler, description, candidate.prior))
    neighbours, stopped = problem.prepared.seen.neighbours, problem.pilot.stopped.get(name)
    fit = ModelFit(
        story=candidate.claimed.story,
        is_custom=candidate.model.is_custom,
        objection=objection_to(candidate.claimed, neighbours, goodness),
        is_contradicted=is_contradicted(candidate.claimed, neighbours, goodness),
        was_stopped=stopped is not None,
        mechanisms=candidate.model.mechanisms,
        probability=inference.probability[name],
        goodness=goodness,
        runs=runs.attempts,
        failures=runs.failures,
        failure_details=runs.failure_details,
        fixed=candidate.simulator.fixed,
        parameters=estimates,
        constraints=[constraint.text for constraint in candidate.prior.constraints],
        combinations=combinations,
        check=inference.checks.get(name) if estimates else None,
        posteriors=posteriors,
        vanishing=[] if draws is None else candidate.vanishing(draws),
        convergence=inference.convergence.get(name),
    )
    if stopped and stopped.objection:
        return replace(fit, is_contradicted=True, objection=stopped.objection)
    return fit


def _estimates(
    problem: FitProblem, name: str, inference: InferenceResult
) -> tuple[dict[str, Estimate], list[Combination]]:
    candidate, (length, time) = problem.candidates[name], problem.prepared.units
    draws = candidate.values_at(inference.draws[name])
    beforehand = None if candidate.prior.is_independent else candidate.prior.sample(DRAWS)
    units = {k: candidate.parameters[k].unit.format(length=length, time=time) for k in draws}
    measured = {parameter.name for parameter in problem.prepared.observation.parameters}
    own = {k: x for k, x in draws.items() if k not in measured and not candidate.priors[k].labels}
    combinations = []
    if name not in problem.pilot.stopped:
        stated = replace(candidate.prior, earlier={}).sample(DRAWS)
        combinations = constrained_combinations(own, stated, units)
    coverage = inference.coverage.get(name, np.full(len(draws), np.nan))
    check = inference.checks.get(name)

    def if_unconstrained(k: int, key: str) -> str:
        if formulas := [each.formula for each in combinations if key in each.parameters]:
            return f"constrained only as {formulas[0]}"
        if key in candidate.prior.earlier:
            return "known little better than from the earlier fit"
        if check and check.passes and not check.overlooked[k]:
            return DATA_ARE_THE_LIMIT
        return "not determined by this fit, though the data may hold more"

    estimates = {
        key: Estimate(
            meaning=candidate.parameters[key].meaning,
            unit=units[key],
            prior=prior,
            draws=draws[key],
            beforehand=np.sort(beforehand[key]) if beforehand else None,
            coverage=float(coverage[k]),
            negligible=candidate.negligible.get(key, -np.inf),
            if_unconstrained=if_unconstrained(k, key),
        )
        for k, (key, prior) in enumerate(candidate.priors.items())
    }
    return estimates, combinations

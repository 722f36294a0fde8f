"""This module says what a method of inference is, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.inference.abc import Convergence
from bettifit.inference.checks import ChoiceCheck
from bettifit.inference.posterior import LearnedModel
from bettifit.inference.posterior_checks import PosteriorCheck
from bettifit.inference.simulated_moments import Match
from bettifit.models import Model
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.training import Training


@dataclass(frozen=True, kw_only=True, eq=False)
class InferenceResult:
    """The probabilities and posteriors of one movie, with the checks that came with them."""

    probability: Mapping[str, float]
    draws: Mapping[str, Floats]  # as quantiles of the prior, for each model with a successful run
    coverage: Mapping[str, Floats] = field(default_factory=dict)  # of intervals, on held-out runs
    learners: Mapping[str, LearnedModel] = field(default_factory=dict)  # that made `draws`
    checks: Mapping[str, PosteriorCheck] = field(default_factory=dict)
    steps: Sequence[Step] = ()
    accepted: Mapping[str, int] = field(default_factory=dict)  # behind rejection's probabilities
    checked: tuple[str, ...] = ()  # the models of `check`
    check: ChoiceCheck | None = None
    matches: Mapping[str, Match] = field(default_factory=dict)  # which hold their own tests of fit
    convergence: Mapping[str, Convergence] = field(default_factory=dict)

    def with_learned(self, learners: Mapping[str, LearnedModel], observed: Floats) -> Self:
        """Return a copy in which these learners give their models' draws and checks."""
        draws, coverage, checks = dict(self.draws), dict(self.coverage), dict(self.checks)
        for name, learner in learners.items():
            draws[name], checks[name] = learner.draws(observed[None])[0], learner.check(observed)
            coverage[name] = learner.held_out.is_covered.mean(axis=0)
        learners = {**self.learners, **learners}
        return replace(self, draws=draws, coverage=coverage, learners=learners, checks=checks)

    def with_draws(self, draws: Mapping[str, Floats], *, are_checked: bool) -> Self:
        """Return a copy with other draws for some models, to which the checks may still apply."""

        def kept(by_model: Mapping[str, Any]) -> dict[str, Any]:
            return {name: each for name, each in by_model.items() if name not in draws}

        changed = replace(self, draws={**self.draws, **draws}, learners=kept(self.learners))
        if are_checked:
            return changed
        return replace(changed, coverage=kept(self.coverage), checks=kept(self.checks))


class Method(ABC):
    """A way from a movie and its runs to probabilities and posteriors.

    A subclass needs a `name` and `infer`, and an entry in `METHODS`. The pipeline adds the test of
    fit, the verdict and the report.
    """

    name: ClassVar[str]
    chooses_by_bic: ClassVar[bool] = False  # and otherwise by probability
    needs_new_runs: ClassVar[bool] = False  # so that it cannot fit imported runs
    selects_mechanisms: ClassVar[bool] = False
    classifies: ClassVar[bool] = False  # whether its probabilities come from `Training.choice`
    serves_plates: ClassVar[bool] = False
    stops_early: ClassVar[bool] = False  # whether it can compare models with unequal runs

    @abstractmethod
    def infer(self, problem: FitProblem, training: Training) -> InferenceResult:
        """Return the result for one of the training's movies, with the steps that led to it."""

    def extra_runs(self, problem: FitProblem, model: str) -> int:
        """Return the most runs of a model that `infer` makes beyond those from the prior."""
        return 0

    def check(self, models: Sequence[Model]) -> None:
        """Refuse models that this method cannot fit."""
        for model in models:
            if model.optional_mechanisms and not self.selects_mechanisms:
                raise InputError(
                    f"The method {self.name} cannot ask about mechanisms. Use learned or smc, or "
                    "switch each on or off."
                )
            if self.needs_new_runs and not model.can_simulate:
                raise InputError(
                    f"The method {self.name} needs new runs, and {model.name} has only old ones. "
                    "Leave it out."
                )

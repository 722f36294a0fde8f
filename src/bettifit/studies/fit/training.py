"""Training learns from the prior's runs, once for all the movies that share them."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit.inference.classification import Choice, LearnedChoice
from bettifit.inference.posterior import MIN_RUNS, LearnedModel
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Pilot, Runs, without_copied
from bettifit.studies.fit.sampling import support_of


class Learners(NamedTuple):
    """The posterior of each model, and the choice among them."""

    posteriors: dict[str, LearnedModel]
    choice: Choice | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Training:
    """Each model's runs from the prior, and the movies whose features they can be compared with."""

    problems: Sequence[FitProblem]
    runs: Mapping[str, Runs]
    # For each model, the bank that made each run, where several are pooled.
    bank_of_run: Mapping[str, Ints] = field(default_factory=dict)
    # Mechanisms are chosen to suit the data, so models are compared by the runs from before that.
    before_selection: "Training | None" = None
    teacher: "Training | Learners | None" = None  # what the same runs have taught already
    refines: bool = True  # whether a model that needs it is matched to each movie by more runs
    is_rough: bool = False  # whether its posteriors need only serve a test of fit

    def require_runs(self, fewest: int = 1) -> None:
        """Refuse to go on if no model has that many successful runs."""
        if self.runs and all(len(runs) < fewest for runs in self.runs.values()):
            failures = sum((runs.failures for runs in self.runs.values()), Counter[str]())
            amount = "Nearly every" if any(self.runs.values()) else "Every"
            raise InputError(
                f"{amount} run failed, most often because {failures.most_common(1)[0][0]}. "
                "Try other priors, in a new folder."
            )

    @property
    def observed_rows(self) -> Floats:
        """Return a row of features for each movie."""
        return np.array([problem.observed_row for problem in self.problems])

    @property
    def for_choice(self) -> "Training":
        """Return the training by which the models are compared with each other."""
        return self.before_selection or self

    @cached_property
    def posteriors(self) -> dict[str, LearnedModel]:
        """Return a learner for each model that has enough successful runs."""
        return {
            name: self.posterior_of(name)
            for name, runs in self.runs.items()
            if len(runs) >= MIN_RUNS
        }

    def posterior_of(self, model: str) -> LearnedModel:
        """Return the learner of one model."""
        if self.teacher:
            return self.teacher.posteriors[model]
        if stopped := self.pilot.stopped.get(model):
            return stopped.learner
        if model not in self._learned:
            runs = self.runs[model]
            self._learned[model] = self.learn(model, runs.features, runs.held.quantiles)
        return self._learned[model]

    @cached_property
    def _learned(self) -> dict[str, LearnedModel]:
        return {}

    @property
    def pilot(self) -> Pilot:
        """Return what the first runs decided."""
        return self.problems[0].pilot

    def learn(self, model: str, features: Floats, quantiles: Floats) -> LearnedModel:
        """Learn from some of a model's runs."""
        problem = self.problems[0]
        support, groups = support_of(problem.candidates[model].prior), problem.table.groups
        return LearnedModel.learn(features, quantiles, groups, support, is_rough=self.is_rough)

    def shares_runs_with(self, other: "Training") -> bool:
        """Tell whether both have the same runs, as replicates do in a set-up that they share."""
        stages = (
            [(runs.stage.name, runs.attempts) for runs in each.runs.values()]
            for each in (self, other)
        )
        return self.problems[0].bank == other.problems[0].bank and operator.eq(*stages)

    @cached_property
    def rivals(self) -> dict[str, Runs]:
        """Return the runs of the models that have enough to be compared.

        They come from equally many attempts, so that each model is equally likely beforehand.
        Those that were stopped are left out, unless only the pilot can compare a lone survivor.
        """
        usable = {name: runs for name, runs in self.runs.items() if len(runs) >= MIN_RUNS}
        if len(going := usable.keys() - self.pilot.stopped) != 1:
            usable = {name: runs for name, runs in usable.items() if name in going}
        attempts = min((runs.held.attempts for runs in usable.values()), default=0)
        firsts = {name: runs.first(attempts) for name, runs in usable.items()}
        return {name: runs for name, runs in firsts.items() if len(runs) >= MIN_RUNS}

    @cached_property
    def choice(self) -> Choice | None:
        """Return the classifier of the `rivals`, if there are two or more."""
        if self.teacher:
            return self.teacher.choice
        if len(self.rivals) < 2:
            return None
        if self.rivals.keys() & self.pilot.stopped:
            return self.pilot.choice
        rows = [runs.features for runs in self.rivals.values()]
        model = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        return LearnedChoice(without_copied(np.concatenate(rows), self.rivals.values()), model)

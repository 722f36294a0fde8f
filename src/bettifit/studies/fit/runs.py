"""This module asks for a movie's simulations, and holds what a fit keeps of them in memory."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.random import Generator, SeedSequence
from numpy.typing import NDArray

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.seeds import substream
from bettifit.bank import Bank, Run, Stage, digest, given_stage, imported_stage, prior_stage
from bettifit.bank.stages import Kind
from bettifit.execution.executor import Executor
from bettifit.inference.classification import Choice
from bettifit.inference.posterior import LearnedModel
from bettifit.models import Model
from bettifit.studies.fit.candidates import Candidate
from bettifit.studies.settings import MAX_RUNS
from bettifit.studies.simulator import Simulator

MAX_HELD = 10_000  # runs with their features, at about 3 kB each
SELECTION_FACTOR = 4  # times the runs, for a model that stands for all its sets of mechanisms


@dataclass
class Failures:
    """The runs of a stage that failed, by reason."""

    counts: Counter[str] = field(default_factory=Counter)
    details: dict[str, str] = field(default_factory=dict)  # of the first run that has any

    def add(self, run: Run) -> None:
        """Count a failed run under its reason."""
        reason, _, detail = run.failure.partition("\n")
        self.counts[reason] += 1
        if detail:
            self.details.setdefault(reason, detail)


@dataclass(frozen=True, kw_only=True, eq=False)
class Runs:
    """The successful runs among the first `attempts` of a stage, with a row for each."""

    stage: Stage
    attempts: int
    index: Ints
    quantiles: Floats  # of each parameter, in its prior
    features: Floats  # of the first MAX_HELD only
    distance: Floats  # from the data's crocker
    visual_distance: Floats  # from the data's speed, spacing and layout
    # The rest describe the whole stage.
    extremes: Floats  # each feature's lowest and highest value
    copied: Bools  # the features that only repeat the data's, and so cannot favour the model
    failures: Counter[str]
    failure_details: Mapping[str, str]

    def __len__(self) -> int:
        return len(self.index)

    @property
    def is_large(self) -> bool:
        """Tell whether there are more runs than are held in memory."""
        return len(self.features) < len(self)

    @property
    def held(self) -> "Runs":
        """Return the runs whose features are in memory, which are a fair sample of them all."""
        return self.first(int(self.index[len(self.features)])) if self.is_large else self

    def first(self, attempts: int) -> "Runs":
        """Return the successes among the first so many attempts."""
        rows = np.searchsorted(self.index, attempts)
        return replace(
            self,
            attempts=min(attempts, self.attempts),
            index=self.index[:rows],
            quantiles=self.quantiles[:rows],
            features=self.features[:rows],
            distance=self.distance[:rows],
            visual_distance=self.visual_distance[:rows],
        )

    def with_failures(self, values: Floats) -> Floats:
        """Return the `values` of the successful runs, followed by a NaN for each failed one."""
        return np.append(values, np.full(self.attempts - len(self), np.nan))


@dataclass(frozen=True, kw_only=True, eq=False)
class Stopped:
    """A model that its first runs showed to be decisively out."""

    attempts: int
    learner: LearnedModel
    # What `migration` held against it. Its own test of fit finds any other reason again.
    objection: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Pilot:
    """What the first runs of all the models decided."""

    runs: int = 0  # that were made
    stopped: Mapping[str, Stopped] = field(default_factory=dict)
    # These compare all the models, if some stop and others go on.
    probability: Mapping[str, float] | None = None
    choice: Choice | None = None


def without_copied(features: Floats, rivals: Iterable[Runs]) -> Floats:
    """Blank out what any of the rivals copies from the data, so that no classifier learns it."""
    return np.where(np.any([runs.copied for runs in rivals], axis=0), 0, features)


@dataclass(frozen=True, kw_only=True, eq=False)
class RunSource:
    """The candidates of one movie, with the bank that holds their runs and the means to fill it."""

    candidates: Mapping[str, Candidate]
    bank: Bank
    executor: Executor
    runs_per_model: int  # from the prior
    selection_factor: int = SELECTION_FACTOR
    pilot: Pilot = field(default_factory=Pilot)

    def may_stop(self, model: str) -> bool:
        """Tell whether a model's first runs can show that it is out, and so save any others."""
        definition = self.candidates[model].model
        return definition.can_simulate and not (
            definition.optional_mechanisms or definition.needs_refinement
        )

    def rng(self, *purpose: str) -> Generator:
        """Return a stream of random numbers that depends on the bank's seed and the purpose."""
        return np.random.default_rng(substream(SeedSequence(self.bank.plan.seed), *purpose))

    def with_mechanisms(
        self, model: str, present: Collection[str], established: Model | None = None
    ) -> Self:
        """Return a copy in which those of the model's optional mechanisms are on, and no others."""
        candidate = self.candidates[model].with_mechanisms(present, established)
        return replace(self, candidates={**self.candidates, model: candidate})

    def first_stage(self, model: str, runs: int | None = None) -> Stage:
        """Return a model's draws from the prior or, if it was imported, all its existing runs."""
        candidate, seed = self.candidates[model], self.bank.plan.seed
        if existing := candidate.model.existing_runs:
            drawn = prior_stage(model, candidate.prior, root_seed=seed, runs=existing.size)
            return imported_stage(drawn, existing.parameters)  # errors of measurement are drawn
        if stopped := self.pilot.stopped.get(model):
            runs = stopped.attempts
        factor = self.selection_factor if candidate.optional_mechanisms else 1
        runs = runs or min(self.runs_per_model * factor, MAX_RUNS)
        name = "prior" + candidate.variant
        return prior_stage(model, candidate.prior, root_seed=seed, runs=runs, name=name)

    def stage_at(
        self, model: str, kind: Kind, quantiles: Floats, density: Floats | float = np.nan
    ) -> Stage:
        """Return runs at these quantiles of the prior, drawn with `density` times the prior's.

        Any that break a constraint are left out.
        """
        candidate = self.candidates[model]
        allowed = candidate.prior.allows(quantiles)
        log_density = np.log(np.broadcast_to(density, len(quantiles))[allowed])
        quantiles = quantiles[allowed]
        values = candidate.values_at(quantiles)
        for name, prior in candidate.priors.items():
            log_density += prior.log_density(values[name])
        seed = self.bank.plan.seed
        stage = given_stage(model, kind, values, root_seed=seed, log_density=log_density)
        # Named after the quantiles, which unlike the values do not depend on the data's units.
        return replace(stage, name=f"{kind}-{digest(quantiles)}{candidate.variant}")

    def simulator(self, model: str) -> Simulator:
        """Return the model as a worker runs it, with a place in the bank for any tracks."""
        return self.candidates[model].simulator.keeping_in(self.bank.folder_of(model))

    def fill(self, stages: Sequence[Stage], made: int = 0) -> None:
        """Make whatever runs of these stages the bank lacks. Those just `made` are no progress."""

        def progress(done: int, wanted: int) -> None:
            self.executor.progress(done - made, wanted - made)

        simulators = {name: self.simulator(name) for name in self.candidates}
        self.executor.reporting_to(progress).fill(self.bank, stages, simulators)

    def successes(self, stage: Stage, failures: Failures | None = None) -> Iterator[Run]:
        """Yield the stored runs that succeeded, and add the others to any `failures`."""
        for run in self.bank.runs(stage):
            if not run.failure:
                yield run
            elif failures:
                failures.add(run)

    def crockers(self, runs: Runs) -> Iterator[NDArray[Any]]:
        """Yield the runs' crockers one at a time, since a large bank's would not fit in memory."""
        return (run.summaries["crocker"] for run in islice(self.successes(runs.stage), len(runs)))

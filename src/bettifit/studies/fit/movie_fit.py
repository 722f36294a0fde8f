"""This module holds what a fit found in one movie."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit.data.priors import Prior
from bettifit.inference.contrasts import PermutationTest
from bettifit.migration.cue_findings import DIRECTED
from bettifit.observation.prepare import PreparedMovie
from bettifit.studies.fit.estimates import ModelFit, model_fit
from bettifit.studies.fit.forecast import Forecast
from bettifit.studies.fit.goodness_of_fit import goodness_of
from bettifit.studies.fit.identifiability import IdentifiabilityMap
from bettifit.studies.fit.mechanism_selection import InclusionProbability
from bettifit.studies.fit.methods import InferenceResult
from bettifit.studies.fit.methods.learned import prior_draws
from bettifit.studies.fit.migration import MigrationResult, with_migration
from bettifit.studies.fit.posterior_runs import PosteriorRuns
from bettifit.studies.fit.problem import FitProblem, ShownMovie
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.telling import TellingScales
from bettifit.studies.fit.training import Training
from bettifit.studies.fit.verdict import Verdict, lowest_bic, verdict_on
from bettifit.studies.simulator import Simulator
from bettifit.summaries.crocker import spread_over
from bettifit.summaries.mixing import MixingSummary
from bettifit.summaries.wound.detection import Wound

MIN_GAIN = 0.01  # in the share of held-out runs that are told apart, for topology to add something
MAX_SORTING_FRAMES = 60  # in which the sorting index is measured


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """This is the evidence on which the learned probabilities rest."""

    carried_by: Mapping[str, float]  # each group of features' part of the leader's log odds
    wrong_with: Mapping[str, float]  # share of held-out runs given the wrong model, by summaries
    more_runs_help: bool

    @property
    def topology_helps(self) -> bool:
        """Tell whether topology adds to what motion shows."""
        return self.wrong_with["both"] < self.wrong_with["motion"] - MIN_GAIN

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "carried_by": self.carried_by,
            "wrong_with": self.wrong_with,
            "more_runs_help": self.more_runs_help,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class Sorting:
    """The sorting index is 0 for types mixed at random, near 1 if apart, NaN for one type."""

    shares: Mapping[str, float]  # of each type, among the data's detections
    frames: Ints  # as the file numbers them
    data: Floats
    models: Mapping[str, Floats]

    @classmethod
    def of(cls, prepared: PreparedMovie, models: Mapping[str, ModelFit]) -> "Sorting | None":
        """Measure the data and each model's best run, or return None if cells have no types."""
        if not (mixing := prepared.summaries.find(MixingSummary)):
            return None
        frames = spread_over(np.arange(len(prepared.setup.population)), MAX_SORTING_FRAMES)
        best = {name: fit.best.movie.tracks for name, fit in models.items() if fit.best}
        return cls(
            shares=prepared.setup.cell_types or {},
            frames=prepared.file_frames(frames),
            data=mixing.sorting(prepared.tracks, frames),
            models={name: mixing.sorting(tracks, frames) for name, tracks in best.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the indices as result.json holds them."""
        index = {"data": self.data, "models": self.models}
        return {"shares": self.shares, "frames": self.frames, "sorting_index": index}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MovieFit:
    """One movie's models and mechanisms, with the record of how they were found."""

    reading: Mapping[str, Any]  # as `inspect` gives it
    prepared: PreparedMovie
    data: ShownMovie
    # By model and parameter, with the unit. Those of mechanisms that were left out count too.
    priors: Mapping[tuple[str, str], tuple[Prior | float, str]]
    candidates: Mapping[str, ModelFit]  # the models that are fitted by simulation
    simulators: Mapping[str, Simulator]  # of those
    # The mechanisms that one of those asked about.
    asked: Mapping[str, InclusionProbability] = field(default_factory=dict)
    inference: InferenceResult
    chooses_by_bic: bool = False
    steps: Sequence[Step] = ()
    # The rest are diagnostics, which the wells of a plate lack.
    migration: MigrationResult | None = None
    evidence: Evidence | None = None
    forecast: Forecast | None = None
    separation: Mapping[tuple[str, str], Mapping[str, PermutationTest]] = field(
        default_factory=dict
    )
    identifiability: IdentifiabilityMap | None = None
    telling: TellingScales | None = None  # of fixed images

    @classmethod
    def of(cls, problem: FitProblem, training: Training, inference: InferenceResult) -> Self:
        """Test each model, and put that beside what was inferred."""
        inference, models = _within_constraints(problem, inference), {}
        for name, runs in training.runs.items():
            learner, match = training.posteriors.get(name), inference.matches.get(name)
            goodness = goodness_of(problem, runs, learner, match)
            models[name] = model_fit(problem, runs, inference, goodness)
        return cls(
            reading=problem.tracks.describe(),
            prepared=problem.prepared,
            data=problem.shown(problem.prepared.tracks, problem.observed),
            priors=dict(_priors(training.for_choice.problems[training.problems.index(problem)])),
            candidates=models,
            simulators={name: each.simulator for name, each in problem.candidates.items()},
            inference=inference,
        )

    @cached_property
    def models(self) -> Mapping[str, ModelFit]:
        """Return the fit of each model, with `migration` last."""
        if not self.migration:
            return self.candidates
        return with_migration(self.candidates, self.migration.model)

    @property
    def mechanisms(self) -> Mapping[str, InclusionProbability]:
        """Return all the mechanisms. One that was asked about takes the place of its namesake."""
        return {**(self.migration.mechanisms if self.migration else {}), **self.asked}

    @property
    def posterior_runs(self) -> PosteriorRuns:
        """Return the means to simulate each model that can make new runs."""
        simulators, draws = {}, {}
        for name, fit in self.candidates.items():
            if name in self.inference.draws and self.simulators[name].model.can_simulate:
                simulators[name] = self.simulators[name]
                draws[name] = {key: estimate.draws for key, estimate in fit.parameters.items()}
        if self.migration:
            name = self.migration.name
            simulators[name], draws[name] = self.migration.simulator, {}
        return PosteriorRuns(
            simulators=simulators,
            draws=draws,
            first_frame=self.prepared.first_frame,
            frame_step=self.prepared.frame_step,
            shift=self.prepared.shift,
            has_interval=self.prepared.tracks.interval is not None,
        )

    @cached_property
    def verdict(self) -> Verdict:
        """Return the verdict on this movie alone."""
        more_runs_help = self.evidence is None or self.evidence.more_runs_help
        instead = "" if more_runs_help else self.prepared.better_data
        return verdict_on(self.models, by_bic=self.chooses_by_bic, instead_of_runs=instead)

    @property
    def seen(self) -> list[str]:
        """Return what the movie shows without any model, in sentences."""
        cues = [] if self.verdict.name in self.candidates else self.mechanisms.values()
        is_told = any(m.is_needed and m.finding and m.finding.mechanism in DIRECTED for m in cues)
        is_told |= bool(self.migration and self.migration.measures.quality.nothing_moves)
        explained = self.verdict.name in self.models
        return self.prepared.seen.sentences(explained=explained, with_bias=not is_told)

    @property
    def wound(self) -> Wound | None:
        """Return the movie's wound, with frames as the file numbers them."""
        wound = self.prepared.wound
        return wound and replace(wound, frames=self.prepared.file_frames(wound.frames))

    @cached_property
    def cell_types(self) -> Sorting | None:
        """Return how far the types of cell are sorted, if the movie has types."""
        return Sorting.of(self.prepared, self.models)

    def details(self) -> Record:
        """Return what the result of this movie alone stores, beyond what any result does."""
        inference, check = self.inference, self.inference.check
        separation = [
            {"models": pair} | {test: outcome.to_record() for test, outcome in tests.items()}
            for pair, tests in self.separation.items()
        ]
        return {
            "seen": self.prepared.seen.to_dict(),
            **({"migration": self.migration.to_dict()} if self.migration else {}),
            "lowest_bic": lowest_bic(self.models),
            "accepted": inference.accepted,
            "wound": self.wound and self.wound.to_dict(),
            "cell_types": self.cell_types and self.cell_types.to_dict(),
            "forecast": self.forecast,
            "check": check and {"models": inference.checked, **check.to_record()},
            "evidence": self.evidence,
            "separation": separation,
            "data": {**self.reading, "speed": self.data.speed, "spacing": self.data.spacing},
            "choices": self.prepared.choices,
        }


def _within_constraints(problem: FitProblem, inference: InferenceResult) -> InferenceResult:
    """Drop any draws that break a constraint, which only a learner is sure to meet."""
    draws = {}
    for name, drawn in inference.draws.items():
        allowed = drawn[problem.candidates[name].prior.allows(drawn)]
        draws[name] = allowed if len(allowed) else prior_draws(problem, name)
    return replace(inference, draws=draws)


def _priors(problem: FitProblem) -> Iterator[tuple[tuple[str, str], tuple[Prior | float, str]]]:
    """Yield each model's priors and fixed values, with their units."""
    length, time = problem.prepared.units
    for name, candidate in problem.candidates.items():
        switches = {switch.name for switch in candidate.model.switches}
        values: dict[str, Prior | float] = {**candidate.priors, **candidate.simulator.fixed}
        for key, value in values.items():
            if key not in switches:
                unit = candidate.parameters[key].unit.format(length=length, time=time)
                yield (name, key), (value, unit)

"""The part of a fit that `migration` gives: its mechanisms, its test of fit and its likeness.

It is fitted by likelihood, so its only runs are from the posterior. It is the model that remains
when the simpler ones are ruled out.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bettifit._utils.records import Record
from bettifit._utils.wording import counted
from bettifit.bank import digest, fingerprint
from bettifit.data.joint_prior import JointPrior
from bettifit.data.tracks import Tracks
from bettifit.inference.evidence import Effect
from bettifit.measures import cells
from bettifit.measures.base import t_quantile
from bettifit.measures.movie import MovieMeasures
from bettifit.migration.alone import habits_lacking
from bettifit.migration.cue_findings import DIRECTED
from bettifit.migration.cues import Stated
from bettifit.migration.findings import Finding, Layer, Size
from bettifit.migration.fit import MigrationFit, fit_migration
from bettifit.models.migration.model import Migration
from bettifit.observation.cleaning import refuse
from bettifit.observation.prepare import PreparedMovie
from bettifit.studies.fit.candidates import Candidate
from bettifit.studies.fit.estimate import Estimate
from bettifit.studies.fit.estimates import BestRun, ModelFit
from bettifit.studies.fit.goodness_of_fit import MIN_TO_JUDGE, GoodnessOfFit, predictive_goodness
from bettifit.studies.fit.mechanism_selection import NEEDED, InclusionProbability, with_verdict
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Runs
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.traits import Likeness
from bettifit.studies.measure.answer import in_a_list
from bettifit.studies.simulator import Simulator, edition_of

MAX_RUNS = 200  # from the posterior, for the test of fit
MEASURED_RUNS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class MigrationResult:
    """What `migration` found in one movie."""

    fit: MigrationFit
    measures: MovieMeasures  # of the data
    simulator: Simulator
    model: ModelFit  # its probability is set beside the other models
    likeness: Mapping[str, Likeness]  # of each model that has a run to show

    @cached_property
    def mechanisms(self) -> dict[str, InclusionProbability]:
        """Return the probability and the size of each mechanism."""
        return mechanisms_of(self.fit)

    @property
    def name(self) -> str:
        """Return the model's key among a result's models."""
        return self.fit.model.name

    def to_dict(self) -> Record:
        """Return what result.json holds of this beside its model."""
        return {
            "steps": self.fit.steps,
            "states": len(self.fit.model.gait.noise),
            "traits": {name: each.to_dict() for name, each in self.likeness.items()},
        }


def mechanisms_of(fit: MigrationFit) -> dict[str, InclusionProbability]:
    """Return the probability and the size of each mechanism of a fit."""
    return {
        name: InclusionProbability(
            model=Migration.name,
            probability=finding.probability,
            check=None,
            shown=finding.is_distinct,
            finding=finding,
        )
        for name, finding in fit.findings.items()
    }


def check_cues(problem: FitProblem) -> None:
    """Refuse a stated cue that the movie cannot have."""
    prepared, settings = problem.prepared, problem.settings
    for name, vector in (("axis", settings.axis), ("towards", settings.towards)):
        if vector and len(vector) > len(prepared.setup.field):
            refuse(problem.tracks, f"it is fitted in 2D, but the setting {name} has a z. Give x,y.")
    first, last = prepared.file_frames(prepared.tracks.frame[[0, -1]])
    if not all(first < frame < last for frame in settings.cue_changes or ()):
        refuse(
            problem.tracks,
            f"the frames that are fitted run from {first} to {last}. Give cue_changes within.",
        )


def fitted(prepared: PreparedMovie, settings: FitSettings) -> MigrationFit | None:
    """Fit the model to a movie, with whatever the settings state of its cues."""
    axis, point = (None if v is None else np.array(v) for v in (settings.axis, settings.towards))
    return fit_migration(prepared, Stated(axis, point, settings.cue_changes))


def needed_by(fit: MigrationFit) -> list[Finding]:
    """Return the findings on the mechanisms that the cells need."""
    return [fit.findings[name] for name in with_verdict(mechanisms_of(fit), NEEDED)]


def migration_of(
    problem: FitProblem, fit: MigrationFit, rivals: Mapping[str, ModelFit]
) -> MigrationResult:
    """Test the fitted model, and measure how like the data it and its rivals are."""
    measures, problem = problem.measures, _with_only(problem, fit)
    runs, goodness = _tested(problem)
    stage, simulator = runs.stage, problem.simulator(Migration.name)
    best = None
    if runs:
        index = int(runs.index[runs.visual_distance.argmin()])
        movie = problem.shown(simulator.tracks({}, stage.seed(index)))
        best = BestRun(stage=stage.name, index=index, parameters={}, movie=movie)
    # The best of a pilot's few runs would not do its model justice.
    shown = {k: [m.best.movie.tracks] for k, m in rivals.items() if m.best and not m.was_stopped}
    shown[Migration.name] = [simulator.tracks({}, stage.seed(run)) for run in range(MEASURED_RUNS)]
    needed = needed_by(fit)
    model = ModelFit(
        story=story_of(needed),
        is_from_steps=True,
        mechanisms=tuple(finding.mechanism.name for finding in needed),
        probability=0.0,
        runs=runs.attempts,
        goodness=goodness,
        failures=runs.failures,
        failure_details=runs.failure_details,
        fixed={},
        parameters=_estimates(fit, measures, problem),
        vanishing=[],
        objection="",
        best=best,
        convergence=None,
    )
    likeness = {name: Likeness.of(measures, tracks) for name, tracks in shown.items()}
    return MigrationResult(
        fit=fit, measures=measures, simulator=simulator, model=model, likeness=likeness
    )


def _tested(problem: FitProblem) -> tuple[Runs, GoodnessOfFit | None]:
    """Test the model. By default, a second half of the runs is made only if the first is close."""
    most, made = min(problem.runs_per_model, MAX_RUNS), 0
    for count in (most,) if problem.settings.runs else (MIN_TO_JUDGE, most):
        (runs,) = problem.simulate([problem.first_stage(Migration.name, count)], made)
        if (goodness := predictive_goodness(problem, runs)) and goodness.is_decisive:
            break
        made = count
    return runs, goodness


def _with_only(problem: FitProblem, fit: MigrationFit) -> FitProblem:
    """Return the problem whose one candidate is the fitted model.

    Movies may share a bank, so what was fitted names the runs and is no part of its plan. The last
    digits of the fitted values depend on the processor, so the tracks stand for them.
    """
    prepared, bank = problem.prepared, problem.bank
    simulator = Simulator(
        model=fit.model, fixed={}, setup=prepared.setup, summaries=prepared.summaries
    )
    candidate = Candidate(parameters={}, prior=JointPrior({}), negligible={}, simulator=simulator)
    definition = fingerprint({"definition": {"name": Migration.name}, "priors": {}})
    plan = bank.plan.model_copy(update={"models": {**bank.plan.models, Migration.name: definition}})
    tracks, settings = prepared.tracks, problem.settings
    data = [tracks.frame, tracks.track, tracks.positions, tracks.reading.overlaid]
    cues = [settings.axis, settings.towards, settings.cue_changes]
    summaries = edition_of(fit.model, prepared.summaries.optional)
    edition = digest([fit.model.revision, data, cues, summaries])
    bank = replace(bank, plan=plan, editions={**bank.editions, Migration.name: edition})
    return replace(problem, candidates={Migration.name: candidate}, bank=bank)


def story_of(needed: list[Finding]) -> str:
    """Say what the cells do, in words that follow "cells that"."""
    return in_a_list([finding.story for finding in needed] or ["move at random"])


def _estimates(
    fit: MigrationFit, measures: MovieMeasures, problem: FitProblem
) -> dict[str, Estimate]:
    """Return the measured speed, and the sizes of the mechanisms that are needed."""
    speed, dof = measures.measurements[cells.SPEED], max(measures.num_tracks - 1, 1)
    error = max(float((speed.high - speed.value) / t_quantile(dof)), 1e-9 * speed.value)
    unit, draws = fit.units.fill(cells.SPEED.unit), Effect(speed.value, error, dof).draws(0)
    sizes = {"speed": Size("mean length of a cell's steps over their duration", unit, draws)}
    for finding in needed_by(fit):
        sizes |= finding.sizes
    return {
        name: Estimate(meaning=size.meaning, unit=size.unit, prior=None, draws=size.draws)
        for name, size in _shuffled(sizes, problem).items()
        if np.isfinite(size.draws).all()
    }


def _shuffled(sizes: Mapping[str, Size], problem: FitProblem) -> dict[str, Size]:
    """Put sorted draws in random order, or they would seem to go together. Others are joint."""
    return {
        name: size._replace(draws=problem.rng(Migration.name, name).permutation(size.draws))
        if (np.diff(size.draws) >= 0).all()
        else size
        for name, size in sizes.items()
    }


def against(rivals: Mapping[str, ModelFit], result: MigrationResult) -> dict[str, ModelFit]:
    """Return the other models, with those ruled out that lack something which the cells need."""
    return {name: _judged_by(result.fit, fit) for name, fit in rivals.items()}


def _judged_by(of_steps: MigrationFit, fit: ModelFit) -> ModelFit:
    if not (fit.best and fit.fits) or fit.is_ruled_out:
        return fit
    if reason := reason_against(of_steps, fit.objection, [fit.best.movie.tracks]):
        return replace(fit, objection=reason, is_contradicted=True)
    return fit


def reason_against(of_steps: MigrationFit, objection: str, runs: Iterable[Tracks]) -> str:
    """Say why the findings rule out a model, given any objection to it and its best runs."""
    needed = needed_by(of_steps)
    if of_steps.nothing_moves:
        return "its cells move, and yours do not"
    # Such a model can only mimic a cue, by an interaction that the cells do not show.
    if objection and any(finding.mechanism in DIRECTED for finding in needed):
        return objection
    habits = [finding for finding in needed if finding.mechanism.layer is Layer.ALONE]
    lacking = habits_lacking(runs, habits)
    return f"its cells do not {lacking[0].mechanism.story} as yours do" if lacking else ""


def with_migration(rivals: Mapping[str, ModelFit], model: ModelFit) -> dict[str, ModelFit]:
    """Return all the models. Each that is ruled out passes its probability on to `migration`."""
    kept = {k: replace(m, probability=0.0) if m.is_ruled_out else m for k, m in rivals.items()}
    left = max(1 - sum(fit.probability for fit in kept.values()), 0.0)
    return {**kept, Migration.name: replace(model, probability=left)}


def steps_of(result: MigrationResult) -> Iterator[Step]:
    """Yield how the model was fitted and tested."""
    yield Step(
        "migration",
        "The model migration was not simulated from a prior. It was fitted by maximum likelihood "
        "to {steps} steps, after the stage’s motion had been taken out. Each cell had "
        "{states} "
        "({hamilton1989}), in each of which a step was linear in the cell’s earlier steps.",
        {
            "steps": result.fit.steps,
            "states": counted(len(result.fit.model.gait.noise), "hidden state"),
        },
        of_several={"steps": "each movie’s", "states": "a few hidden states"},
    )
    yield Step(
        "migration",
        "What that left unexplained was regressed on a direction, a place, a flow and the cell’s "
        "neighbours (after {frishman2020}). Each mechanism had even prior odds, and its Bayes "
        "factor came from an estimate whose error counted tracks. It was claimed at a probability "
        "of 0.9 or more if it also stood out from a control made of the same tracks.",
    )
    if result.model.goodness:
        yield Step(
            "migration",
            "Its fit was tested by ranking the data’s summaries among those of {runs} posterior "
            "simulations, in which each track began where and when a real one did. It was given "
            "the probability of the other models that were rejected.",
            {"runs": result.model.runs},
        )

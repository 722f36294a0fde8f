"""A pilot of a few runs shows which models are decisively out, so that they get no more.

The decision rests on each model's first runs alone. So it is the same whatever the number of
workers, and whatever else the bank holds.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from bettifit._utils.errors import SimulationError
from bettifit.data.tracks import Tracks
from bettifit.inference.posterior import LearnedModel
from bettifit.migration.fit import MigrationFit
from bettifit.studies.fit import migration
from bettifit.studies.fit.goodness_of_fit import (
    DECISIVE_EXCESS,
    MIN_TO_JUDGE,
    is_surely_contradicted,
    objection_to,
)
from bettifit.studies.fit.methods.learned import probabilities_from
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Pilot, Runs, Stopped
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.training import Training

ATTEMPTS_AT_ONCE = 10  # a model whose runs often fail gets more, in multiples of this
MAX_ATTEMPTS = 3 * MIN_TO_JUDGE
RUNS_LACKING = 5  # so many runs like the data must all lack one of the cells' habits
MAX_PROBABILITY = 0.02  # of a model that stops while others go on


def with_pilot(problem: FitProblem, of_steps: MigrationFit | None) -> FitProblem:
    """Return the problem in which the models that are decisively out keep to their first runs.

    `of_steps` is the fit of `migration`, if that is among the models.
    """
    if not any(map(problem.may_stop, problem.candidates)):
        return problem
    training = pilot_training(problem)
    return replace(problem, pilot=judged(problem, training, of_steps))


def pilot_training(problem: FitProblem) -> Training:
    """Simulate each model until enough of its runs have succeeded for a test of fit."""
    runs: dict[str, Runs] = {}
    wanted = dict.fromkeys(problem.candidates, MIN_TO_JUDGE)
    while wanted:
        stages = [problem.first_stage(name, attempts) for name, attempts in wanted.items()]
        made = sum(runs[name].attempts for name in wanted if name in runs)
        runs |= zip(wanted, problem.simulate(stages, made), strict=True)
        wanted = {
            name: runs[name].attempts + ATTEMPTS_AT_ONCE * (1 + lacking // (ATTEMPTS_AT_ONCE - 2))
            for name in filter(problem.may_stop, wanted)
            if (lacking := MIN_TO_JUDGE - len(runs[name])) > 0
            and runs[name].attempts < MAX_ATTEMPTS
        }
    return Training(problems=[problem], runs=runs, is_rough=True)


def judged(problem: FitProblem, training: Training, of_steps: MigrationFit | None) -> Pilot:
    """Decide which models stop, given the pilot's runs."""
    out = {
        name: stopped
        for name, runs in training.runs.items()
        if problem.may_stop(name) and len(runs) >= MIN_TO_JUDGE
        if (stopped := _if_out(problem, runs, training.posterior_of(name), of_steps))
    }
    made = sum(runs.attempts for runs in training.runs.values())
    # If all are out, their probability passes to `migration`, however it is shared among them.
    if not out or (of_steps and len(out) == len(problem.candidates)):
        return Pilot(runs=made, stopped=out)
    # Otherwise a rival would gain whatever more runs took from a model that has stopped.
    probability = probabilities_from(training, problem.observed_row)
    stopped_models = {name: out[name] for name in out if probability[name] < MAX_PROBABILITY}
    if not stopped_models:
        return Pilot(runs=made)
    return Pilot(runs=made, stopped=stopped_models, probability=probability, choice=training.choice)


def _if_out(
    problem: FitProblem, runs: Runs, learner: LearnedModel, of_steps: MigrationFit | None
) -> Stopped | None:
    """Return the record of a model that more runs could not save, or else None."""
    stopped, name = Stopped(attempts=runs.attempts, learner=learner), runs.stage.model
    if is_surely_contradicted(problem, name):
        return stopped
    if learner.misfit(problem.observed_row[None]).excess.max() > DECISIVE_EXCESS:
        return stopped
    if not of_steps:
        return None
    objection = objection_to(
        problem.candidates[name].claimed, problem.prepared.seen.neighbours, None
    )
    like_the_data = _runs_like_the_data(problem, runs, learner)
    reason = migration.reason_against(of_steps, objection, like_the_data)
    return replace(stopped, objection=reason) if reason else None


def _runs_like_the_data(problem: FitProblem, runs: Runs, learner: LearnedModel) -> Iterator[Tracks]:
    """Make again the runs that are nearest by the learner's estimates, and the nearest by eye."""
    rows = [runs.visual_distance.argmin(), *learner.runs_like(problem.observed_row, RUNS_LACKING)]
    stage, simulator = runs.stage, problem.simulator(runs.stage.model)
    for index in list(dict.fromkeys(runs.index[rows].tolist()))[:RUNS_LACKING]:
        with suppress(SimulationError):  # a user's model need not repeat itself
            yield simulator.tracks(stage.parameters_of(index), stage.seed(index))


def steps_of(pilot: Pilot) -> Iterator[Step]:
    """Yield how models were stopped, if any were."""
    if pilot.stopped:
        yield Step(
            "simulation",
            "A model got no more simulations after its first {runs} successful ones if the data’s "
            "misfit was over {excess} times the limit of its test of fit, or if its cells lacked "
            "something that the data’s did. That stopped {models}.",
            {"runs": MIN_TO_JUDGE, "excess": DECISIVE_EXCESS, "models": list(pilot.stopped)},
            of_several={"models": "some models in some movies"},
        )

"""In a large bank, the posterior is learned again from the runs most like the data."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from bettifit.inference.classification import probabilities_among
from bettifit.inference.nearest_runs import NearestRuns
from bettifit.inference.posterior import MAX_USED
from bettifit.studies.fit.methods.base import InferenceResult
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Runs, without_copied
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.training import Training

CONTENDING, WORTH_REFINING = 0.01, 0.05  # a model's probability
PILOT_ONE_IN = 5  # so many of the first runs show what is near, and are then left out

Collector = tuple[NearestRuns, NDArray[Any]]  # with a label for each run
_REFITTED = Step(
    "inference",
    "Of a large bank, the simulations nearest the data were chosen by linear estimates "
    "({fearnhead2012}).",
)


def refitted(
    problem: FitProblem, training: Training, result: InferenceResult
) -> tuple[InferenceResult, dict[str, NearestRuns]]:
    """Learn again from the nearest runs, found in one pass over each large model that contends."""
    likely = {k: runs for k, runs in training.runs.items() if result.probability[k] >= CONTENDING}
    rivals = {name: runs for name, runs in likely.items() if name in result.checked}
    is_fair = all(
        runs.stage.name == training.for_choice.runs[k].stage.name for k, runs in rivals.items()
    )
    choice = _nearest_for_choice(problem, list(rivals.values())) if is_fair else None
    posteriors = {
        name: nearest_for_posterior(problem, runs)
        for name, runs in likely.items()
        if runs.is_large and runs.quantiles.shape[1]
    }
    if not choice and not posteriors:
        return result, {}
    for name, runs in likely.items():
        collectors: list[Collector] = []
        if name in posteriors:
            collectors.append((posteriors[name], runs.quantiles))
        if choice and name in rivals:
            collectors.append((choice, np.full(len(runs), list(rivals).index(name))))
        if collectors:
            offer_runs(problem, runs, collectors)

    probability = dict(result.probability)
    if choice:
        share = sum(probability[name] for name in rivals)
        features, labels = choice.runs()
        features = without_copied(features, rivals.values())
        among = probabilities_among(features, labels, problem.observed_row, models=len(rivals))
        probability |= zip(rivals, (share * among).tolist(), strict=True)
    learners = {
        name: training.learn(name, *nearest.runs())
        for name, nearest in posteriors.items()
        if probability[name] >= WORTH_REFINING
    }
    result = replace(result, probability=probability, steps=(*result.steps, _REFITTED))
    result = result.with_learned(learners, problem.observed_row)
    return result, posteriors


def nearest_for_posterior(problem: FitProblem, runs: Runs) -> NearestRuns:
    """Return an empty collection of the runs whose estimates are nearest the data's."""
    pilot = max(len(runs.features) // PILOT_ONE_IN, 2)
    return NearestRuns(
        runs.features[:pilot],
        runs.quantiles[:pilot],
        problem.observed_row,
        size=MAX_USED,
        among=range(runs.index[pilot], sys.maxsize),
    )


def _nearest_for_choice(problem: FitProblem, rivals: Sequence[Runs]) -> NearestRuns | None:
    """Use one region for all models, over equally many attempts, so that none is favoured."""
    if len(rivals) < 2:
        return None
    held = min(runs.held.attempts for runs in rivals)
    among = range(held // PILOT_ONE_IN, min(runs.attempts for runs in rivals))
    if len(among) <= held:
        return None
    pilots = [runs.first(among.start) for runs in rivals]
    # Which model a run is of, and its parameters. Those of other models stay at their middle.
    targets = block_diag(*(np.c_[np.ones(len(runs)), runs.quantiles - 0.5] for runs in pilots))
    return NearestRuns(
        without_copied(np.concatenate([runs.features for runs in pilots]), rivals),
        targets,
        problem.observed_row,
        size=sum(len(runs.first(held)) for runs in rivals),
        among=among,
    )


def offer_runs(
    problem: FitProblem, runs: Runs, collectors: Sequence[Collector], first_number: int = 0
) -> None:
    """Read the runs' features once, and offer them to every collector."""
    end = 0
    for features in problem.features(runs):
        rows, end = slice(end, end + len(features)), end + len(features)
        for nearest, labels in collectors:
            nearest.offer(features, labels[rows], first_number + runs.index[rows])

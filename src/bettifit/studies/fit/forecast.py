"""A forecast shows how well each model predicts frames that its fit did not see."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.records import Record
from bettifit.bank import digest
from bettifit.inference.checks import Score, scores_of
from bettifit.inference.posterior import MIN_RUNS, quick_draws
from bettifit.observation.cleaning import MIN_FRAMES
from bettifit.observation.prepare import PreparedMovie, prepare_movie
from bettifit.studies.fit.misses import MAX_MISSES, Miss
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Runs
from bettifit.summaries.feature_table import FeatureTable

MIN_PAIRS = 3
CLEAR_MISS = 3  # times the noise between runs


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """A prediction says how far one model misses the last frames, and in what."""

    misfit: float
    covered: float
    by_trait: Mapping[str, float]
    misses: tuple[str, ...]  # the worst first

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "misfit": self.misfit,
            "covered": self.covered,
            "by_trait": self.by_trait,
            "misses": self.misses,
        }


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """A forecast holds each model's prediction of the movie's last frames."""

    frames: tuple[int, int]  # the first and the last predicted, as the file numbers them
    models: Mapping[str, Prediction]

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {"frames": self.frames, "models": self.models}


def forecast_of(
    problem: FitProblem, runs: Mapping[str, Runs], posteriors: Mapping[str, Floats]
) -> Forecast | None:
    """Predict the last frames with each model, or return None if that cannot be done.

    Under a `holdout`, the `posteriors` predict. Otherwise they have seen every frame, so others
    are learned from the early summaries of the same runs.
    """
    if not (late := _frames_to_predict(problem)):
        return None
    settings, pairs, draws = problem.settings, problem.settings.predictive_runs // 2, {}
    names = [
        name
        for name in runs
        if len(runs[name]) >= MIN_RUNS and problem.candidates[name].model.can_simulate
    ]
    for name in names:
        held, early = runs[name].held, problem.table.early
        pool = (
            posteriors[name]
            if settings.holdout
            else quick_draws(held.features[:, early], held.quantiles, problem.observed_row[early])
        )
        draws[name] = problem.rng("forecast", name).choice(pool, pairs)
    table, observed, predicted = predictions(problem, late, draws)
    if not predicted:
        return None
    start, end = late.file_frames(np.array([late.sampling.first, late.sampling.last])).tolist()
    scores = scores_of(observed, predicted, table.groups)
    return Forecast(
        frames=(start, end),
        models={name: _prediction_of(score, table) for name, score in scores.items()},
    )


def forecast_runs(problem: FitProblem) -> int:
    """Return the number of runs of each model that the forecast takes."""
    return problem.settings.predictive_runs // 2 * 2 if _frames_to_predict(problem) else 0


def _frames_to_predict(problem: FitProblem) -> PreparedMovie | None:
    """Return the end of the movie, or None if its frames or the runs are too few."""
    settings, seen = problem.settings, problem.prepared
    if not seen.is_movie:
        return None
    if settings.holdout:
        whole = prepare_movie(problem.tracks, replace(seen.options, holdout=0, scales=seen.scales))
        first = int(seen.tracks.frame[-1]) + 1
    else:
        whole, first = seen, problem.table.early_end
    if settings.predictive_runs < 2 * MIN_PAIRS or whole.sampling.last - first + 1 < MIN_FRAMES:
        return None
    return whole.from_frame(first)


def predictions(
    problem: FitProblem, late: PreparedMovie, draws: Mapping[str, Floats]
) -> tuple[FeatureTable, Floats, dict[str, Floats]]:
    """Return the features of `late` in the data, and in each successful pair of runs."""
    table, summaries = late.summaries.table(), late.summaries
    # The plan does not know these frames and summaries, so the stage's name must.
    label = digest([late.setup, late.observation, summaries])
    stages, simulators = [], {}
    for name, quantiles in draws.items():
        stage = problem.stage_at(name, "predictive", quantiles.repeat(2, axis=0))
        stages.append(replace(stage, name=f"{stage.name}-{label}"))
        seen: dict[str, Any] = {"setup": late.setup, "observation": late.observation}
        simulators[name] = replace(problem.simulator(name), summaries=summaries, **seen)
    problem.executor.fill(problem.bank, stages, simulators)
    predicted = {}
    for stage in stages:
        runs = list(problem.bank.runs(stage))
        pairs = [
            [table.row(run.summaries) for run in pair]
            for pair in zip(runs[::2], runs[1::2], strict=True)
            if not any(run.failure for run in pair)
        ]
        if len(pairs) >= MIN_PAIRS:
            predicted[stage.model] = np.array(pairs)
    observed = table.row(summaries.measure(late.tracks))
    return table, observed, predicted


def _prediction_of(score: Score, table: FeatureTable) -> Prediction:
    misses = []
    for group in np.argsort(-score.by_group)[:MAX_MISSES]:
        if score.by_group[group] > CLEAR_MISS:
            column = table.worst_of(group, score.gaps)
            gap = float(score.gaps[column])
            size = f"The gap is {abs(gap):,.1f} times the noise between runs."
            misses.append(str(Miss(table.features[column], gap > 0, "predicted", size)))
    by_trait = zip(table.feature_groups, score.by_group.tolist(), strict=True)
    return Prediction(
        misfit=score.misfit,
        covered=score.covered,
        by_trait={group.name: misfit for group, misfit in by_trait},
        misses=tuple(misses),
    )

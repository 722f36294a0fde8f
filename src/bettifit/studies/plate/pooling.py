"""This module pools the wells' runs to learn from, and measures each well's parameters."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bettifit._utils.arrays import Floats, Ints
from bettifit.bank import Stage, digest
from bettifit.data.priors import Parameter, Prior
from bettifit.execution.executor import Progress, ignore_progress
from bettifit.inference.pooling import offsets_of, sharpened, unshrunk, varying
from bettifit.inference.posterior import MIN_RUNS, LearnedModel
from bettifit.inference.regression import Standardiser
from bettifit.measures.base import Quantity
from bettifit.studies.conditions.measure import PARAMETER, Measure
from bettifit.studies.fit.problem import FitProblem, one_for_each_bank
from bettifit.studies.fit.runs import Runs
from bettifit.studies.fit.training import Training
from bettifit.studies.plate.readouts import scarce_types
from bettifit.summaries.pace import PaceSummary

MIN_SCATTER = 0.08  # share of the prior over which fresh runs scatter, so that slopes show


def pooled_training(problems: Sequence[FitProblem], rng: Generator) -> Training:
    """Return the wells' runs shuffled together, less what each set-up adds to the features."""
    banks = [replace(problem, adjust=np.asarray) for problem in one_for_each_bank(problems)]
    models = list(problems[0].candidates)
    simulated = list(
        _simulated([(bank, bank.first_stage(name)) for name in models for bank in banks])
    )
    runs, bank_of_run = {}, {}
    for k, name in enumerate(models):
        runs[name], bank_of_run[name] = _joined(simulated[k * len(banks) :][: len(banks)], rng)
    successful = [name for name in models if runs[name]]
    kept = np.zeros(len(problems[0].observed_row))  # 1 for each feature that is learned from
    for name in successful:
        kept[varying(runs[name].features, bank_of_run[name])] = 1
    by_model = [
        offsets_of(runs[name].features, runs[name].quantiles, bank_of_run[name], len(banks))
        for name in successful
    ]
    offsets = np.mean(by_model or [np.zeros((len(banks), len(kept)))], axis=0)
    for name in models:
        features = (runs[name].features - offsets[bank_of_run[name]]) * kept
        ends = [features.min(axis=0, initial=np.inf), features.max(axis=0, initial=-np.inf)]
        runs[name] = replace(runs[name], features=features, extremes=np.array(ends))

    def adjusted(problem: FitProblem, offset: Floats) -> FitProblem:
        return replace(problem, adjust=lambda rows: (rows - offset) * kept)

    return Training(
        problems=list(map(adjusted, problems, offsets[_bank_of_movie(problems)])),
        runs=runs,
        bank_of_run=bank_of_run,
    )


def coverage_by_movie(training: Training, model: str) -> Floats:
    """Return how often the model's intervals hold the truth of each movie's own held-out runs."""
    is_covered = training.posteriors[model].held_out.is_covered
    banks = training.bank_of_run[model][: len(is_covered)]
    return np.array(
        [
            is_covered[rows].mean() if is_covered[rows].size else np.nan
            for rows in banks == _bank_of_movie(training.problems)[:, None]
        ]
    )


def fresh_runs_each(problems: Sequence[FitProblem]) -> int:
    """Return the number of runs that each movie gets around its own estimates."""
    return max(-(-problems[0].settings.fresh_runs // len(problems)), MIN_RUNS)


def measured_parameters(training: Training, model: str) -> Iterator[Measure]:
    """Yield each parameter's value in every movie, without its shrinkage towards the prior."""
    problems, learner = training.problems, training.posteriors[model]
    candidate, observed = problems[0].candidates[model], training.observed_rows
    if not candidate.priors:
        return
    widths, jobs = np.maximum(learner.held_out.error, MIN_SCATTER), []
    for problem, centre in zip(problems, learner.estimates(observed), strict=True):
        order = np.argsort(problem.tracks.positions[:, 0], kind="stable")
        rng = problem.rng("fresh", digest(order))
        quantiles = _scattered_around(centre, widths, fresh_runs_each(problems), rng)
        jobs.append((problem, problem.stage_at(model, "proposal", quantiles)))
    fresh = list(_simulated(jobs))
    movie = np.repeat(np.arange(len(problems)), list(map(len, fresh)))
    if not len(movie):
        return
    features = np.concatenate([runs.features for runs in fresh])
    is_ratio = [_is_ratio(candidate.parameters[k], prior) for k, prior in candidate.priors.items()]

    def compared_scale(quantiles: Floats) -> Floats:
        values = zip(candidate.values_at(quantiles).values(), is_ratio, strict=True)
        return np.column_stack([np.log(column) if logged else column for column, logged in values])

    evenly = np.linspace(0.005, 0.995, 100)[:, None].repeat(len(is_ratio), 1)
    units = compared_scale(evenly).std(axis=0)
    truths = compared_scale(np.concatenate([runs.quantiles for runs in fresh])) / units
    inputs = _regression_inputs(problems[0], learner, features)
    corrected = unshrunk(
        *sharpened(inputs(observed), inputs(features), truths, movie), truths, movie
    )
    length, time = problems[0].prepared.units
    # A movie that lacks a type would give the prior's estimates for that type's parameters.
    unseen = [candidate.model.parameters_of_types(scarce_types(p.prepared)) for p in problems]
    for k, name in enumerate(candidate.priors):
        if (parameter := candidate.parameters[name]) in problems[0].prepared.observation.parameters:
            continue
        is_unseen = [name in names for names in unseen]
        quantity = Quantity(
            name=name,
            label=name,
            meaning=parameter.meaning,
            unit=parameter.unit.format(length=length, time=time),
            is_ratio=is_ratio[k],
            is_speed=parameter.is_speed,
        )
        yield Measure(
            quantity=quantity,
            kind=PARAMETER,
            values=np.where(is_unseen, np.nan, corrected.values[:, k] * units[k]),
            error=float(corrected.error[k] * units[k]),
        )


def _bank_of_movie(problems: Sequence[FitProblem]) -> Ints:
    folders = [problem.bank.folder for problem in one_for_each_bank(problems)]
    return np.array([folders.index(problem.bank.folder) for problem in problems])


def _simulated(jobs: Sequence[tuple[FitProblem, Stage]]) -> Iterator[Runs]:
    """Yield the held runs of each stage, simulated under one progress bar."""
    lacking = [sum(map(len, problem.bank.missing(stage))) for problem, stage in jobs]
    total = sum(len(stage) for _, stage in jobs)

    def reporter(progress: Progress, later: int) -> Progress:
        return lambda done, wanted: progress(total - later - wanted + done, total)

    for k, (problem, stage) in enumerate(jobs):
        # Once all is done, a further report would begin another bar.
        report = reporter(problem.executor.progress, sum(lacking[k + 1 :]))
        executor = problem.executor.reporting_to(report if lacking[k] else ignore_progress)
        yield replace(problem, executor=executor).simulate([stage])[0].held


def _joined(parts: Sequence[Runs], rng: Generator) -> tuple[Runs, Ints]:
    """Join runs in random order, as learners take the first, and return each one's part too."""
    attempts = sum(part.attempts for part in parts)
    starts = np.cumsum([0, *(part.attempts for part in parts[:-1])])
    numbers = [start + part.index for start, part in zip(starts, parts, strict=True)]
    index = rng.permutation(attempts)[np.concatenate(numbers)]
    order = index.argsort()
    runs = replace(
        parts[0],
        attempts=attempts,
        index=index[order],
        quantiles=np.concatenate([part.quantiles for part in parts])[order],
        features=np.concatenate([part.features for part in parts])[order],
        distance=np.concatenate([part.distance for part in parts])[order],
        visual_distance=np.concatenate([part.visual_distance for part in parts])[order],
        copied=np.any([part.copied for part in parts], axis=0),
        failures=sum((part.failures for part in parts), Counter[str]()),
        failure_details={k: text for part in parts for k, text in part.failure_details.items()},
    )
    return runs, np.repeat(np.arange(len(parts)), list(map(len, parts)))[order]


def _regression_inputs(
    problem: FitProblem, learner: LearnedModel, fresh: Floats
) -> Callable[[Floats], Floats]:
    """Return the features for the regression on fresh runs, scaled by how far each is trusted."""
    standardise, table = Standardiser.of(fresh), problem.table
    pace = np.flatnonzero(table.columns_from(PaceSummary))
    pace = np.intersect1d(pace, standardise.columns)
    return lambda rows: np.hstack(
        [
            10 * learner.estimates(rows),
            rows[:, pace] / fresh[:, pace].std(axis=0),
            0.05 * standardise(rows),
        ]
    )


def _scattered_around(centre: Floats, widths: Floats, runs: int, rng: Generator) -> Floats:
    """Return normal draws, folded back into the prior.

    The centre is rounded, or the last bits of a sum could rename the stage on another machine.
    """
    drawn = rng.normal(centre.clip(0, 1).round(2), widths.round(2), (runs, len(centre)))
    return 1 - np.abs(drawn % 2 - 1)


def _is_ratio(parameter: Parameter, prior: Prior) -> bool:
    """Tell whether to compare by a ratio. Shares, and whatever may be 0, go by their difference."""
    may_be_zero = prior.support[0] <= 0 and (prior.family == "uniform" or prior.quantile(1e-9) <= 0)
    return parameter.maximum > 1 and not may_be_zero

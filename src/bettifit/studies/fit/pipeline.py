"""One pipeline fits a movie, replicates or a plate.

It prepares the movies, fits `migration`, stops the models that a pilot rules out, simulates the
rest, selects mechanisms, infers, tests each model, and runs the diagnostics. Where a plate differs,
it overrides a policy of `MovieSet`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bettifit._utils.errors import InputError
from bettifit.execution.executor import Executor
from bettifit.inference.checks import INTERVAL_LEVEL
from bettifit.inference.folds import learning_threads
from bettifit.migration.fit import MigrationFit
from bettifit.migration.steps import MIN_STEPS
from bettifit.observation.cleaning import refuse
from bettifit.studies.fit import diagnostics, mechanism_selection, migration, pilot
from bettifit.studies.fit.dry_run import DryRun, check_custom_models, dry_run
from bettifit.studies.fit.goodness_of_fit import steps_of_tests
from bettifit.studies.fit.mechanism_selection import InclusionProbability
from bettifit.studies.fit.methods import InferenceResult
from bettifit.studies.fit.movie_fit import MovieFit
from bettifit.studies.fit.movie_set import MovieSet
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.result import FitResult
from bettifit.studies.fit.runs import SELECTION_FACTOR
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.training import Training
from bettifit.studies.measure.result import MeasureResult

Mechanisms = Mapping[str, InclusionProbability]


def run_fit(
    movies: MovieSet,
    folder: Path,
    executor: Executor,
    show: Callable[[MeasureResult], None] | None = None,
    tell: Callable[[str], None] | None = None,
) -> FitResult:
    """Check everything, `show` or `tell` what needs no model, and then fit.

    Banks go in `folder`, unless the settings name another.
    """
    problems = movies.problems(folder, executor)
    for problem in problems:
        migration.check_cues(problem)
    manifest = movies.checked_manifest(problems, folder)
    check_custom_models(problems[0])
    manifest.stake(folder)
    if show and (readouts := movies.readouts(problems)):
        show(readouts)
    if tell:
        for finding in movies.first_findings(problems):
            tell(finding)
    return fit_problems(movies, problems)


def fit_problems(movies: MovieSet, problems: Sequence[FitProblem]) -> FitResult:
    """Fit movies that have been prepared and checked."""
    fits: list[MovieFit] = []
    first: Training | None = None
    with learning_threads(movies.settings.workers):
        by_steps = migration_fits(problems) if movies.tests_migration else {}
        for group in movies.groups(problems):
            of_steps = by_steps.get(group[0])
            piloted = movies.after_pilot(group, of_steps) if movies.stops_early else group
            training, mechanisms = select_mechanisms(movies, movies.train(piloted))
            if first and training.shares_runs_with(first):
                training = replace(training, teacher=first)
            first = first or training
            of_group = movies.fit_each(training, partial(fit_movie, movies, mechanisms))
            if of_steps:
                of_group = [with_migration(of_group[0], group[0], of_steps)]
            fits += of_group
        return movies.result(fits, training)


def try_fit(movies: MovieSet, folder: Path, executor: Executor) -> DryRun:
    """Make a few runs of each model, and estimate what `run_fit` would cost."""
    problems = movies.problems(folder, executor)
    if not problems[0].candidates:
        raise InputError("The model migration alone takes seconds, and has no dry run. Fit it.")
    for problem in problems:
        problem.bank.check()
    later = {
        model: movies.extra_runs(problems)
        + sum(movies.method.extra_runs(problem, model) for problem in problems)
        + (sum(map(diagnostics.runs_of, problems)) if movies.has_diagnostics else 0)
        for model in problems[0].candidates
    }
    return replace(dry_run(problems, later, movies.notes), stops_early=movies.stops_early)


def select_mechanisms(
    movies: MovieSet, training: Training
) -> tuple[Training, Sequence[Mechanisms]]:
    """Return each movie's probabilities of the mechanisms, and runs of those worth fitting."""
    problems = training.problems
    candidates = problems[0].candidates
    asking = next((name for name in candidates if candidates[name].optional_mechanisms), None)
    if not asking:
        return training, [{} for _ in problems]
    by_movie = mechanism_selection.inclusion_probabilities(training, asking)
    if problems[0].selection_factor < SELECTION_FACTOR and not movies.are_settled(by_movie):
        more = [replace(problem, selection_factor=SELECTION_FACTOR) for problem in problems]
        return select_mechanisms(movies, movies.train(more))
    pooled = mechanism_selection.pooled(by_movie, [problem.prepared for problem in problems])
    present = [
        name
        for name in pooled
        if movies.is_worth_fitting(name, np.array([movie[name].probability for movie in by_movie]))
    ]
    established = mechanism_selection.established(candidates[asking].model, pooled)
    selected = [problem.with_mechanisms(asking, present, established) for problem in problems]
    return movies.train(selected, before_selection=training), by_movie


def fit_movie(
    movies: MovieSet, by_movie: Sequence[Mechanisms], training: Training, place: int
) -> MovieFit:
    """Infer the probabilities and parameters for one of a group's movies, and test each model."""
    problem, mechanisms = training.problems[place], by_movie[place]
    inference = InferenceResult(probability={}, draws={})
    if problem.candidates:
        inference = movies.method.infer(problem, training)
    fit = MovieFit.of(problem, training, inference)
    fit = replace(
        fit,
        asked=mechanisms,
        chooses_by_bic=movies.method.chooses_by_bic,
        steps=(
            *_steps_of_simulation(problem, training),
            *mechanism_selection.steps_of(mechanisms, training),
            *inference.steps,
            Step(
                "intervals",
                "Intervals hold the central {level:.0%} of the posterior.",
                {"level": INTERVAL_LEVEL},
            ),
            *steps_of_tests(
                [model.goodness for model in fit.candidates.values()],
                of_movie=problem.prepared.is_movie,
            ),
        ),
    )
    if not problem.candidates:
        return replace(fit, steps=())
    if not movies.has_diagnostics:
        return fit
    evidence = diagnostics.evidence_of(problem, training) if movies.method.classifies else None
    return diagnostics.with_diagnostics(replace(fit, evidence=evidence), problem, training)


def migration_fits(problems: Sequence[FitProblem]) -> dict[FitProblem, MigrationFit]:
    """Fit `migration` to every movie, or to none if one lacks the steps for it.

    Replicates must have the same models.
    """
    fits = {}
    for problem in problems:
        if fit := migration.fitted(problem.prepared, problem.settings):
            fits[problem] = fit
        elif problem.candidates:
            return {}
        else:
            refuse(
                problem.tracks,
                f"migration needs track ids, and {MIN_STEPS} steps that follow another. Give "
                "longer tracks, or fit other models.",
            )
    return fits


def with_migration(fit: MovieFit, problem: FitProblem, of_steps: MigrationFit) -> MovieFit:
    """Test `migration` too, and set it against the other models."""
    result = migration.migration_of(problem, of_steps, fit.candidates)
    candidates, steps = migration.against(fit.candidates, result), migration.steps_of(result)
    return replace(fit, migration=result, candidates=candidates, steps=(*fit.steps, *steps))


def _steps_of_simulation(problem: FitProblem, training: Training) -> Iterator[Step]:
    """Yield how the runs from the prior were made, observed and summarised."""
    settings, prepared = problem.settings, problem.prepared
    imported = ", ".join(k for k, c in problem.candidates.items() if not c.model.can_simulate)
    yield Step(
        "simulation",
        "Each model {but}was simulated {most}{runs} times{each} from its priors (below).",
        {
            "but": imported and f"but {imported}, whose runs were imported, ",
            "most": "up to " if problem.pilot.runs else "",
            "runs": problem.runs_per_model,
            "each": "",
        },
        of_several={"each": " for each movie"},
    )
    yield from pilot.steps_of(problem.pilot)
    if constraints := dict.fromkeys(
        each.text for c in problem.candidates.values() for each in c.prior.constraints
    ):
        yield Step("simulation", "Priors were constrained by {all}.", {"all": list(constraints)})
    if informed := [name for name, c in problem.candidates.items() if c.prior.earlier]:
        sentence = "The prior of {models} was the posterior of an earlier fit."
        yield Step("simulation", sentence, {"models": informed})
    if not prepared.is_movie:
        yield from _steps_of_images(problem)
        return
    if settings.preset:
        yield Step("simulation", "The set-up was that of {wenzel2026:authors}.")
    elif settings.setup:
        sentence = (
            "Simulations started at random in a declared field, with {cells} cells. They and the "
            "data were thinned to the same counts of cells."
        )
        yield Step("simulation", sentence, {"cells": settings.setup.cells})
    else:
        yield Step(
            "simulation",
            "Simulations were observed as the data were, with the same field and counts of cells.",
        )
    if settings.detected < 1:
        sentence = "The data were taken to hold {share:.0%} of the cells."
        yield Step("simulation", sentence, {"share": settings.detected})
    if any(runs.failures for runs in training.runs.values()):
        yield Step("simulation", "Simulations that failed or were given up counted as rejected.")
    yield Step(
        "summaries",
        "Data and simulations were summarised by crockers ({topaz2015}), the Betti numbers 0 and 1 "
        "of the Vietoris–Rips complex of the cells’ positions{headings} by frame and scale, and by "
        "statistics of motion, which include a regression of each cell’s acceleration on its "
        "neighbours (after {frishman2020}), and by the cells’ direction{count} over time.",
        {
            "headings": " and headings" if prepared.tracked else "",
            "count": "" if settings.preset else " and count",
        },
    )
    if not prepared.tracked:
        yield Step(
            "summaries",
            "Detections without track ids were compared by position alone, with their motion taken "
            "from nearest neighbours in consecutive frames.",
        )
    features = (f for summary in prepared.summaries.optional.values() for f in summary.features)
    if groups := dict.fromkeys(feature.group.name for feature in features):
        yield Step("summaries", "Further summaries were: {groups}.", {"groups": "; ".join(groups)})
    if prepared.setup.cell_types:
        yield Step(
            "summaries",
            "The sorting index compares the number of edges of each frame’s minimum spanning tree "
            "that join unlike cells ({friedman1979}) with its mean under shuffled types.",
        )


def _steps_of_images(problem: FitProblem) -> Iterator[Step]:
    yield Step(
        "simulation",
        "A simulation ran every well from its start to the times of its images. Failed ones "
        "counted as rejected.",
    )
    yield Step(
        "summaries",
        "Each image was summarised by its count of cells, its pair correlation and "
        "nearest-neighbour distances with corrections for the border, and the Betti curves and "
        "longest bars of its Vietoris–Rips diagrams in dimensions 0 and 1{types}.",
        {"types": ", for all cells and for each type" if problem.prepared.setup.cell_types else ""},
    )

"""A set of movies has the policies that say how they are fitted together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import ClassVar, Self

from scipy.stats import gmean

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.data.identity import identity_of, require_distinct
from bettifit.data.setup import Scales
from bettifit.data.tracks import Tracks
from bettifit.execution.executor import Executor
from bettifit.inference.checks import SURE
from bettifit.migration.fit import MigrationFit
from bettifit.models import migration
from bettifit.models.crawling import MECHANISMS
from bettifit.observation.prepare import PreparedMovie
from bettifit.studies.fit import pilot, posterior_runs, sampling
from bettifit.studies.fit.mechanism_selection import InclusionProbability
from bettifit.studies.fit.methods import Method, method_named
from bettifit.studies.fit.migration_answer import about_motion
from bettifit.studies.fit.movie_fit import MovieFit
from bettifit.studies.fit.predictor import Predictor
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.replicates import condition_of
from bettifit.studies.fit.request import FitRequest, with_cell_types
from bettifit.studies.fit.result import FitResult, labelled
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.sparse import are_too_sparse, overlaid
from bettifit.studies.fit.training import Training
from bettifit.studies.manifest import OutputManifest
from bettifit.studies.measure.result import MeasureResult

OUTPUTS = ("report.html", "result.json", "posterior.nc", posterior_runs.FILE, sampling.FILE)
WORTH_FITTING = 1 / 3  # a mechanism that is in doubt is fitted too, so the others allow for it
SETTLED = (1 - SURE) / 2  # the doubt about a mechanism at which it needs no more runs
MAX_SCALE_RATIO = 5  # between replicates; pixels, µm and mm differ by more, as do minutes and hours
MAX_SPEED_RATIO = 30  # between conditions; a drug may do tenfold, and hours for minutes make 60


@dataclass(frozen=True, kw_only=True, eq=False)
class MovieSet:
    """One movie, or replicates. The movie is the unit of evidence, so each is fitted alone.

    Each method here is a policy that `run_fit` asks for, and that a plate may override.
    """

    has_diagnostics: ClassVar[bool] = True

    movies: Sequence[Tracks]
    request: FitRequest

    def __post_init__(self) -> None:
        self.method.check(self.request.models)

    @classmethod
    def of(cls, movies: Sequence[Tracks], settings: FitSettings) -> Self:
        """Write out the defaults that the movies decide, and load the models."""
        movies = list(map(settings.select, movies))
        others = migration.others_than_migration(settings.models or (), ())
        if are_too_sparse(movies) and not (
            others or settings.mechanisms or settings.preset or settings.setup
        ):
            movies = [overlaid(movies)]
            settings = settings.model_copy(update={"models": (migration.NAME,), "wound": False})
        return cls(movies=movies, request=request_for(movies, settings))

    @property
    def settings(self) -> FitSettings:
        """Return the settings of the fit."""
        return self.request.settings

    @property
    def method(self) -> Method:
        """Return the method of inference that the settings name."""
        return method_named(self.settings.method)

    @property
    def tests_migration(self) -> bool:
        """Tell whether `migration` is fitted to each movie, and tested beside the other models."""
        return self.request.has_migration

    @property
    def stops_early(self) -> bool:
        """Tell whether the fit leaves out runs that could not change its answer.

        It does not if the runs must serve other movies, or if every model is to be shown at work.
        """
        settings = self.settings
        is_for_more = settings.setup or settings.holdout or settings.map == "grid"
        return self.method.stops_early and not (settings.runs or settings.duration or is_for_more)

    @property
    def contents(self) -> object:
        """Return all that was read from the files of data."""
        return [{f.name: getattr(self, f.name)} for f in fields(self) if f.name != "request"]

    @property
    def control(self) -> str | None:
        """Return the condition that the others are compared with, if they are."""
        return None

    @property
    def notes(self) -> Sequence[str]:
        """Return what a dry run says of the movies as a whole."""
        return ()

    def problems(self, folder: Path, executor: Executor | None = None) -> list[FitProblem]:
        """Prepare each movie. Those of one condition share priors. Nothing is written."""
        bank, scales = self.settings.bank_of(folder), {}
        if len(self.movies) > 1:
            scales = _scales_by_condition([self.request.prepare(m) for m in self.movies])
        problems = [
            FitProblem.prepare(movie, self.request, bank, scales.get(condition_of(movie)), executor)
            for movie in self.movies
        ]
        if all(problem.bank == problems[0].bank for problem in problems):
            return problems
        return [
            replace(problem, bank=replace(problem.bank, folder=bank / label))
            for label, problem in labelled(problems).items()
        ]

    def checked_manifest(
        self, problems: Sequence[FitProblem], folder: Path, *further: str
    ) -> OutputManifest:
        """Refuse a movie that is given twice, and a folder or bank of another study."""
        require_distinct(self.movies)
        identities = list(map(identity_of, self.movies))
        outputs = [*OUTPUTS, *further]
        if len(problems) > 1:
            outputs += [f"{label}/{name}" for label in labelled(problems) for name in OUTPUTS]
        manifest = OutputManifest(kind="fit", data=identities, plan=problems[0].bank.plan)
        manifest = manifest.check(folder, outputs)
        for problem in problems:
            problem.bank.check()
        return manifest

    def readouts(self, problems: Sequence[FitProblem]) -> MeasureResult | None:
        """Return the measures that are shown before anything is simulated, if there are any."""
        return None

    def first_findings(self, problems: Sequence[FitProblem]) -> list[str]:
        """Return a sentence on each movie that can be given before anything is simulated."""
        if not self.tests_migration:
            return []
        return [
            f"{p.tracks.reading.source}: {about_motion(p.measures)}"
            for p in problems
            if p.prepared.tracked
        ]

    def after_pilot(
        self, group: Sequence[FitProblem], of_steps: MigrationFit | None
    ) -> Sequence[FitProblem]:
        """Return a group in which no model has more runs than a first look at the answer takes."""
        return [pilot.with_pilot(replace(each, selection_factor=1), of_steps) for each in group]

    def are_settled(self, by_movie: Sequence[Mapping[str, InclusionProbability]]) -> bool:
        """Tell whether the mechanisms are so clear that more runs would not change a verdict."""
        probabilities = (each.probability for movie in by_movie for each in movie.values())
        return all(min(probability, 1 - probability) < SETTLED for probability in probabilities)

    def groups(self, problems: Sequence[FitProblem]) -> list[Sequence[FitProblem]]:
        """Return, in order, the groups of movies that share their learners."""
        return [[problem] for problem in problems]

    def train(
        self, group: Sequence[FitProblem], before_selection: Training | None = None
    ) -> Training:
        """Return a group's runs from the priors, simulating those that the banks lack."""
        (problem,) = group
        if before_selection:
            selected = (name for name, candidate in problem.candidates.items() if candidate.variant)
            runs = {**before_selection.runs, **problem.prior_runs(*selected)}
        else:
            runs = problem.prior_runs()
        training = Training(problems=group, runs=runs, before_selection=before_selection)
        training.for_choice.require_runs()
        return training

    def fit_each(
        self, training: Training, fit: Callable[[Training, int], MovieFit]
    ) -> list[MovieFit]:
        """Return the fits of a group's movies, given a function of a movie's place in it."""
        return [fit(training, place) for place in range(len(training.problems))]

    def is_worth_fitting(self, mechanism: str, probabilities: Floats) -> bool:
        """Tell whether to switch a mechanism on, given its probability in each movie of a group."""
        # One that sets the count of cells would fail the model if it were wrong.
        enough = SURE if MECHANISMS[mechanism].sets_count else WORTH_FITTING
        return bool(probabilities.mean() >= enough)

    def extra_runs(self, problems: Sequence[FitProblem]) -> int:
        """Return the runs that `result` makes, on average for a model."""
        return 0

    def result(self, fits: Sequence[MovieFit], training: Training) -> FitResult:
        """Put the movies' fits together. `training` is that of the last group."""
        declared = self.request.declared
        predictor = Predictor.of(declared, training) if declared else None
        return FitResult(fits=labelled(fits), settings=self.settings, predictor=predictor)


def request_for(movies: Sequence[Tracks], settings: FitSettings) -> FitRequest:
    """Return the request, with the types of cell that these movies share."""
    method = method_named(settings.method)
    # The published set-up and methods give what they gave, and so do mechanisms that are named.
    is_default = not (
        settings.preset or settings.setup or settings.mechanisms or method.chooses_by_bic
    )
    if settings.prior_from and method.needs_new_runs:
        raise InputError(f"The method {method.name} cannot use prior_from. Use the method learned.")
    settings = with_cell_types(movies, settings, can_ask=method.selects_mechanisms)
    return FitRequest.of(settings, migration_by_default=is_default).starting_from(movies[0])


def require_same_units(movies: Sequence[PreparedMovie], max_speed_ratio: float) -> None:
    """Refuse movies whose stated units differ, or whose scales suggest that they do."""
    first = movies[0]
    for number, other in enumerate(movies, start=1):
        if not (first.scales and other.scales):
            continue
        files = (
            f"Movie 1 ({first.tracks.reading.source}) and {number} ({other.tracks.reading.source})"
        )
        fix = "Convert them to the same units, or fit each alone."
        for ours, theirs in zip(_units(first), _units(other), strict=True):
            if ours != theirs:
                raise InputError(f"{files} are in different units, {ours} and {theirs}. {fix}")
        for what, ratio, limit in [
            ("spacing", other.scales.length / first.scales.length, MAX_SCALE_RATIO),
            ("speed", other.scales.speed / first.scales.speed, max_speed_ratio),
        ]:
            if (fold := max(ratio, 1 / ratio)) > limit:
                raise InputError(
                    f"{files} seem to be in different units or at different frame rates: the "
                    f"cells' {what} differs {fold:.0f}-fold. {fix}"
                )


def _units(movie: PreparedMovie) -> list[str]:
    return [unit or "not stated" for unit in (movie.tracks.length_unit, movie.tracks.time_unit)]


def _scales_by_condition(movies: Sequence[PreparedMovie]) -> dict[str, Scales]:
    """Return the geometric means of the scales, for each condition that has several movies."""
    groups: dict[str, list[PreparedMovie]] = {}
    for movie in movies:
        groups.setdefault(condition_of(movie.tracks), []).append(movie)
    if len(groups) > 1:
        require_same_units(movies, MAX_SPEED_RATIO)
    shared = {}
    for condition, group in groups.items():
        require_same_units(group, MAX_SCALE_RATIO)
        if len(scales := [vars(movie.scales) for movie in group if movie.scales]) > 1:
            means = {name: float(gmean([each[name] for each in scales])) for name in scales[0]}
            shared[condition] = Scales(**means)
    return shared

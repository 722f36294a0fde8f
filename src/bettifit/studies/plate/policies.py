"""These policies say how the wells of a plate are fitted together.

Nothing here looks at the conditions, so the fit cannot favour one. Only `studies/conditions` does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.file_names import FileNames
from bettifit._utils.seeds import substream
from bettifit.bank import Plan, fingerprint
from bettifit.data.identity import identity_of
from bettifit.execution.executor import Executor
from bettifit.inference.checks import SURE
from bettifit.inference.misfit import LEVEL
from bettifit.inference.posterior import MIN_RUNS
from bettifit.io.tables.plausibility import require_true_positions
from bettifit.migration.fit import MigrationFit
from bettifit.models import migration
from bettifit.models.crawling import MECHANISMS
from bettifit.studies.conditions.design import Design
from bettifit.studies.conditions.experiment import Experiment, names_sheet, read_experiment
from bettifit.studies.fit.methods import method_named
from bettifit.studies.fit.movie_fit import MovieFit
from bettifit.studies.fit.movie_set import OUTPUTS, MovieSet, request_for
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.result import labelled
from bettifit.studies.fit.runs import MAX_HELD
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.training import Training
from bettifit.studies.manifest import OutputManifest
from bettifit.studies.measure.result import MeasureResult
from bettifit.studies.plate import pooling
from bettifit.studies.plate.mechanism_sizes import mechanism_sizes
from bettifit.studies.plate.readouts import Readouts, measure_plate
from bettifit.studies.plate.result import TABLES, PlateResult, chance_of_failing
from bettifit.studies.plate.wells import problems_of

DEFAULT_MODELS = ("mechanisms",)
_SETTINGS_OF_THE_SETUP = ("preset", "start", "walls", "detected", "wound", "priors")


def is_plate(data: Sequence[object], settings: FitSettings) -> bool:
    """Tell whether the data are a sample sheet, or the settings ask to compare their conditions."""
    return names_sheet(data, settings.options) or settings.asks_for_comparison


def _with_plate_defaults(settings: FitSettings) -> FitSettings:
    """Write out a plate's defaults, and refuse what a plate cannot do."""
    if unsupported := _unsupported_setting(settings):
        raise InputError(f"A plate cannot use {unsupported}. Leave that setting out.")
    models = (*DEFAULT_MODELS, *settings.programs) if settings.models is None else settings.models
    if settings.models is None and not (settings.preset or settings.mechanisms):
        models = tuple(dict.fromkeys([*models, migration.NAME]))
    return settings.model_copy(update={"models": models})


def _unsupported_setting(settings: FitSettings) -> str | None:
    if not method_named(settings.method).serves_plates:
        return f"the method {settings.method}"
    others = migration.others_than_migration(settings.models or (), settings.programs)
    if settings.models and not (others or settings.mechanisms):
        return "migration as its only model"
    if settings.holdout:
        return "a holdout"
    if settings.setup:
        return "a declared set-up"
    if settings.prior_from:
        return "prior_from"
    if settings.imports:
        return "imported runs, which belong to no well"
    if settings.max_runs > MAX_HELD:
        return f"over {MAX_HELD:,} runs, as it would not learn from them"
    return None


@dataclass(frozen=True, kw_only=True, eq=False)
class Plate(MovieSet):
    """A plate has movies whose conditions are compared. They share priors and learners."""

    has_diagnostics = False  # which would cost each well further runs, for pages that it lacks

    design: Design

    @classmethod
    def read(cls, data: Sequence[object], settings: FitSettings) -> Self:
        """Read the movies, and refuse a design that cannot make every comparison."""
        settings = _with_plate_defaults(settings)
        movies, design = read_experiment(data, settings.options, settings)
        assert design, "Only data for which `is_plate` holds are read as a plate."
        design.require_all_pairs()
        movies = [settings.select(require_true_positions(movie)) for movie in movies]
        return cls(design=design, movies=movies, request=request_for(movies, settings))

    @property
    def control(self) -> str:
        """Return the condition with which the others are compared."""
        return self.design.control

    @property
    def tests_migration(self) -> bool:
        """Say no, since a plate only compares the sizes of its mechanisms."""
        return False

    @property
    def notes(self) -> Sequence[str]:
        """Describe the plate, and what was decided without the user."""
        return [f"The plate has {self.design}.", *self.design.notes]

    def problems(self, folder: Path, executor: Executor | None = None) -> list[FitProblem]:
        """Prepare each movie with a bank of its own, under priors and scales that all share."""
        return problems_of(self.movies, self.request, self.settings.bank_of(folder), executor)

    def checked_manifest(
        self, problems: Sequence[FitProblem], folder: Path, *further: str
    ) -> OutputManifest:
        """Check the folder and the banks. The plan leaves out whatever further wells may change."""
        given = self.settings.repeatable()
        plan = Plan(
            seed=self.settings.seed,
            setup={name: fingerprint(given.get(name)) for name in _SETTINGS_OF_THE_SETUP},
            summaries=None,
            models={
                model.name: {"definition": fingerprint(model)} for model in self.request.models
            },
        )
        wells = list(map(identity_of, self.movies))
        manifest = OutputManifest(kind="plate", data={"wells": wells}, plan=plan)
        manifest.check(folder, [*OUTPUTS, *TABLES])
        for problem in problems:
            problem.bank.check()
        return manifest

    def readouts(self, problems: Sequence[FitProblem]) -> Readouts:
        """Return what needs no model, with its comparison between the conditions."""
        return Readouts.of(self._measured, [problem.prepared for problem in problems])

    @cached_property
    def _measured(self) -> MeasureResult:
        return measure_plate(Experiment(list(self.movies), self.design), self.settings)

    def groups(self, problems: Sequence[FitProblem]) -> list[Sequence[FitProblem]]:
        """Return one group, so that all wells teach one learner and have one model."""
        return [problems]

    def train(
        self, group: Sequence[FitProblem], before_selection: Training | None = None
    ) -> Training:
        """Pool the wells' runs, less what each well's set-up adds to its features."""
        purpose = "settled" if before_selection else "pool"
        seed = substream(np.random.SeedSequence(self.settings.seed), purpose)
        training = pooling.pooled_training(group, np.random.default_rng(seed))
        training.require_runs(MIN_RUNS)
        return replace(training, before_selection=before_selection)

    def after_pilot(
        self, group: Sequence[FitProblem], of_steps: MigrationFit | None
    ) -> Sequence[FitProblem]:
        """Stop no model, since one that suits only some of the wells may still be the best."""
        return group

    def fit_each(
        self, training: Training, fit: Callable[[Training, int], MovieFit]
    ) -> list[MovieFit]:
        """Match the worst wells first, and no more once enough fail to reject every model."""
        if not (self.stops_early and training.posteriors):
            return super().fit_each(training, fit)
        rows, fits = training.observed_rows, dict[int, MovieFit]()
        misfits = [each.misfit(rows).excess.max(axis=1) for each in training.posteriors.values()]
        for place in np.argsort(-np.min(misfits, axis=0)).tolist():
            fits[place] = fit(training, place)
            failing = min(
                sum(each.candidates[name].fits is False for each in fits.values())
                for name in training.posteriors
            )
            if training.refines and chance_of_failing(failing, len(rows)) <= LEVEL:
                training = replace(training, teacher=training, refines=False)
        return [fits[place] for place in range(len(rows))]

    def is_worth_fitting(self, mechanism: str, probabilities: Floats) -> bool:
        """Take a quarter of the wells as enough, since a drug may switch it off in the rest."""
        sure = (probabilities >= SURE).sum()
        enough = SURE if MECHANISMS[mechanism].sets_count else 0.5
        return bool(probabilities.mean() >= enough or sure >= max(len(probabilities) / 4, 2))

    def extra_runs(self, problems: Sequence[FitProblem]) -> int:
        """Spread the fresh runs over the models, of which only one will get them."""
        return pooling.fresh_runs_each(problems) * len(problems) // len(problems[0].candidates)

    def result(self, fits: Sequence[MovieFit], training: Training) -> PlateResult:
        """Measure each well's parameters under the likeliest model, and its readouts."""
        compared = max(
            training.posteriors, key=lambda name: sum(fit.models[name].probability for fit in fits)
        )
        sizes = mechanism_sizes(training.problems) if self.request.has_migration else []
        names = FileNames.of({"settings": self.settings}, [fit.reading for fit in fits])
        return PlateResult(
            fits=labelled([replace(fit, reading=names.in_values(fit.reading)) for fit in fits]),
            settings=self.settings,
            design=self.design,
            claimed={name: c.claimed for name, c in training.problems[0].candidates.items()},
            compared_model=compared,
            coverage=pooling.coverage_by_movie(training, compared),
            compared_parameters=[*pooling.measured_parameters(training, compared), *sizes],
            readouts=self.readouts(training.problems),
        )

"""A request holds a fit's settings, with the models and summaries that they name loaded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Self, cast

from bettifit._utils.errors import InputError
from bettifit.custom.imported import ImportSettings
from bettifit.custom.loading import Code, is_reference
from bettifit.custom.program import ProgramSettings
from bettifit.custom.resolve import resolve_models
from bettifit.custom.summary import CustomSummary
from bettifit.data.setup import Scales, Start
from bettifit.data.tracks import Tracks
from bettifit.models import Model, is_built_in, migration
from bettifit.models.crawling import with_mechanisms_model
from bettifit.observation.cell_types import check_present, types_in
from bettifit.observation.cleaning import MIN_CELLS
from bettifit.observation.declared import DeclaredSetup
from bettifit.observation.prepare import MovieOptions, PreparedMovie, prepare_movie
from bettifit.studies.fit.earlier import EarlierModel, earlier_models
from bettifit.studies.fit.settings import DEFAULT_MODELS, FitSettings

# Real cells stop and go, and a model without that might put uneven speeds down to the types.
MECHANISMS_FOR_TYPES = {
    "repulsion": True,
    "attraction": "ask",
    "stop-and-go": "ask",
    "differential-adhesion": "ask",
    "differential-motility": "ask",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class FitRequest:
    """Settings in which every model is written out, and the code that they refer to."""

    settings: FitSettings
    models: tuple[Model, ...]
    summaries: tuple[Code, ...]  # the user's
    earlier: Mapping[str, EarlierModel] = field(default_factory=dict)  # of `prior_from`
    declared: DeclaredSetup | None = None
    preparer: Callable[[Tracks, MovieOptions], PreparedMovie] = prepare_movie
    has_migration: bool = False  # which is not among `models`, as it has no prior to simulate

    @classmethod
    def of(cls, settings: FitSettings, *, migration_by_default: bool = False) -> Self:
        """Load the user's code, and check the files that it needs."""
        sections: dict[str, ProgramSettings | ImportSettings]
        sections = {**settings.programs, **settings.imports}
        for name in sections:
            is_twice = name in settings.programs and name in settings.imports
            if is_twice or is_built_in(name):
                raise InputError(f"Two models are called {name}. Rename yours.")
        given = (*DEFAULT_MODELS, *sections) if settings.models is None else settings.models
        others = migration.others_than_migration(given, sections)
        is_named, given = len(others) < len(given), others
        wanted = with_mechanisms_model(given, settings.mechanisms)
        earlier = earlier_models(settings.prior_from)
        stated = [*settings.priors, *(f"{k}.{key}" for k, m in earlier.items() for key in m.priors)]
        models = () if is_named and not wanted else resolve_models(wanted, stated, sections)
        written_out = tuple(
            model.name if isinstance(item, str | None) and not is_reference(item) else item
            for item, model in zip_longest(given, models)  # the mechanisms may have joined them
        )
        has_migration = is_named or (migration_by_default and settings.models is None)
        has_migration &= not migration.is_taken(model.name for model in models)
        if has_migration and (settings.preset or settings.setup):
            other = "a preset" if settings.preset else "a declared set-up"
            raise InputError(f"The model migration cannot use {other}. Leave out one of the two.")
        if has_migration:
            written_out = (*written_out, migration.NAME)
        return cls(
            has_migration=has_migration,
            settings=settings.model_copy(update={"models": written_out}),
            models=models,
            earlier=earlier,
            summaries=tuple(map(Code.of, settings.summaries)),
        )

    def starting_from(self, first: Tracks) -> Self:
        """Return the request with any declared set-up completed from the first movie."""
        if not (stated := self.settings.setup):
            return self
        declared = DeclaredSetup.of(stated, first, self._options(None))
        return replace(self, declared=declared, preparer=declared.prepare)

    def _options(self, scales: Scales | None) -> MovieOptions:
        settings = self.settings
        return MovieOptions(
            published=settings.preset is not None,
            start=None if settings.duration else cast(Start | None, settings.start),
            walls=settings.walls,
            detected=settings.detected,
            wound=settings.wound,
            cell_types=settings.cell_types,
            holdout=settings.holdout,
            min_cells=MIN_CELLS if self.models else 1,  # `migration` alone needs no shape
            seed=settings.seed,
            scales=scales,
            self_staged_models=tuple(
                model.name for model in self.models if not model.follows_setup
            ),
        )

    def prepare(self, tracks: Tracks, scales: Scales | None = None) -> PreparedMovie:
        """Return a movie's set-up and summaries. Any `scales` replace its own in default priors."""
        prepared = self.preparer(tracks, self._options(scales))
        for model in self.models:
            model.check_dimensions(len(prepared.setup.field))
        numbered = enumerate(self.summaries, start=1)
        summaries = tuple(CustomSummary.of(code, number, prepared) for number, code in numbered)
        return replace(prepared, users_summaries=summaries)


def with_cell_types(
    movies: Sequence[Tracks], settings: FitSettings, *, can_ask: bool
) -> FitSettings:
    """Return the settings with the types that all movies share, and a default model for those."""
    if settings.cell_types:
        check_present(settings.cell_types, movies)
    if settings.setup or not (names := types_in(movies, settings.cell_types).names):
        return settings
    changes: dict[str, object] = {"cell_types": names}
    if settings.models is None and not settings.mechanisms and can_ask:
        changes["mechanisms"] = MECHANISMS_FOR_TYPES
    return settings.model_copy(update=changes)

"""The wells of each condition are fitted together, and the conditions are then compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bettifit._utils.errors import InputError
from bettifit._utils.records import Record
from bettifit._utils.wording import number
from bettifit.custom.base import MEASURED
from bettifit.data.tracks import Tracks
from bettifit.inference.checks import INTERVAL, INTERVAL_LEVEL
from bettifit.io.tables.plausibility import require_true_positions
from bettifit.io.write import write_csv
from bettifit.models import migration
from bettifit.observation.prepare import MovieOptions, PreparedMovie
from bettifit.studies.conditions.design import Design
from bettifit.studies.conditions.experiment import read_experiment
from bettifit.studies.end_points.assay import Series, series_of
from bettifit.studies.end_points.prepare import have_grown, images_of, prepare_images, scales_of
from bettifit.studies.end_points.scratches import refuse_unstated_scratch
from bettifit.studies.fit.movie_fit import MovieFit
from bettifit.studies.fit.movie_set import MovieSet
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.request import FitRequest, with_cell_types
from bettifit.studies.fit.result import FitResult, labelled
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.training import Training
from bettifit.studies.manifest import OutputManifest

CHANGES = "changes.csv"
RISK = 0.05  # of any false claim of a change
MIN_WELLS = 2  # of each condition, for a claim
_ONLY_FOR_MOVIES = (
    *("preset", "setup", "holdout", "wound", "imports", "min_track_length"),
    *("axis", "towards", "cue_changes", "block", "compare"),
)


class Change(NamedTuple):
    """A parameter under a condition, over its value under the control, or less that value."""

    condition: str
    parameter: str
    is_ratio: bool
    median: float
    low: float
    high: float
    level: float
    is_claimed: bool

    def __str__(self) -> str:
        size = f"{number(self.median)} {'times' if self.is_ratio else 'more than'} the control’s"
        return (
            f"Under {self.condition}, {self.parameter} is {size} ({self.level:.0%} interval "
            f"{number(self.low)} to {number(self.high)})."
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConditionsResult(FitResult):
    """The fits of several conditions' images, with the `changes` of the leader's parameters."""

    control: str
    has_fields: bool  # several in one well, which are no replicates

    @cached_property
    def changes(self) -> list[Change]:
        """Return each parameter's change. The posteriors already allow for differences of wells."""
        fits = dict(zip(self.conditions, self.fits.values(), strict=False))
        changes = _changes(fits, self.control, self.leader) if self.conditions else ()
        return [c._replace(is_claimed=False) if self.has_fields else c for c in changes]

    @property
    def headline(self) -> str:
        if not self.conditions:
            return super().headline
        if not all(fit.fits for fit in self.fits_of(self.leader)):
            return (
                f"The likeliest model, {self.leader}, does not pass its test of fit under every "
                "condition, so no change of its parameters is claimed."
            )
        if (
            self.has_fields
            or min(len(f.prepared.observation.wells) for f in self.fits.values()) < MIN_WELLS
        ):
            return (
                f"No change is claimed, since that takes {MIN_WELLS} or more wells of each "
                "condition, with one field of view each."
            )
        claimed = " ".join(str(change) for change in self.changes if change.is_claimed)
        return claimed or (
            f"No parameter of {self.leader} clearly differs from the control, {self.control}."
        )

    def _details(self) -> Record:
        changes = [change._asdict() for change in self.changes]
        return super()._details() | {"control": self.control, "changes": changes}

    def _save_data(self, folder: Path) -> None:
        super()._save_data(folder)
        write_csv(pd.DataFrame(self.changes, columns=pd.Index(Change._fields)), folder / CHANGES)


def _changes(fits: dict[str, MovieFit], control: str, model: str) -> Iterator[Change]:
    base = fits[control].models[model]
    keys = [key for key, each in base.parameters.items() if key not in MEASURED and not each.labels]
    risk = RISK / max(len(keys) * (len(fits) - 1), 1)
    for number_, (condition, fit) in enumerate(fits.items()):
        own = fit.models[model]
        if condition == control or not set(keys) <= own.parameters.keys():
            continue
        wells = (len(each.prepared.observation.wells) for each in (fit, fits[control]))
        may_claim = bool(own.fits and base.fits) and min(wells) >= MIN_WELLS
        ours, theirs = own.sample(20_000, seed=1 + number_), base.sample(20_000)
        for key in keys:
            prior = base.parameters[key].prior
            is_ratio = bool(prior and prior.support[0] > 0)
            draws = ours[key] / theirs[key] if is_ratio else ours[key] - theirs[key]
            quantiles = [0.5, *INTERVAL, risk / 2, 1 - risk / 2]
            median, low, high, lowest, highest = np.quantile(draws, quantiles).tolist()
            is_claimed = may_claim and not lowest <= is_ratio <= highest
            yield Change(condition, key, is_ratio, median, low, high, INTERVAL_LEVEL, is_claimed)


@dataclass(frozen=True, kw_only=True, eq=False)
class EndPoints(MovieSet):
    """Its `movies` hold the images of one condition each."""

    design: Design | None  # if there are conditions to compare

    def checked_manifest(
        self, problems: Sequence[FitProblem], folder: Path, *further: str
    ) -> OutputManifest:
        return super().checked_manifest(problems, folder, *([CHANGES] if self.design else []))

    def result(self, fits: Sequence[MovieFit], training: Training) -> FitResult:
        if not self.design:
            return super().result(fits, training)
        return ConditionsResult(
            fits=labelled(fits),
            settings=self.settings,
            control=self.design.control,
            has_fields=any(len(well.rows) > 1 for well in self.design.wells),
        )


def read_end_points(data: Sequence[Any], settings: FitSettings) -> EndPoints:
    """Read images, or a sample sheet of them, and write out the defaults that they decide."""
    _check_settings(settings)
    movies, design = read_experiment(data, settings.options, settings)
    of_row = {row: well.condition for well in (design.wells if design else ()) for row in well.rows}
    conditions = [of_row.get(row, "") for row in range(len(movies))]
    wells = series_of(list(map(require_true_positions, movies)), conditions, settings)
    if not settings.start:
        refuse_unstated_scratch(wells)
    by_condition: dict[str, list[Series]] = {}
    for well in wells:
        by_condition.setdefault(well.condition, []).append(well)
    stacks, scales = list(map(images_of, by_condition.values())), scales_of(wells)
    settings = _with_models(with_cell_types(stacks, settings, can_ask=False), wells)

    def prepare(tracks: Tracks, options: MovieOptions) -> PreparedMovie:
        own = by_condition[tracks.reading.condition or ""]
        return prepare_images(own, scales, settings, options)

    return EndPoints(
        movies=stacks,
        request=replace(FitRequest.of(settings), preparer=prepare),
        design=design if len(stacks) > 1 else None,
    )


def _check_settings(settings: FitSettings) -> None:
    given = [
        name
        for name in _ONLY_FOR_MOVIES
        if name in settings.model_fields_set and getattr(settings, name)
    ]
    given += ["detected"] if settings.detected < 1 else []
    given += ["the start shared"] if settings.start == "shared" else []
    models = settings.models or ()
    if len(migration.others_than_migration(models, settings.programs)) < len(models):
        given.append("the model migration")
    if given:
        raise InputError(f"Fixed images cannot be fitted with {given[0]}. Leave that out.")


def _with_models(settings: FitSettings, wells: Sequence[Series]) -> FitSettings:
    """By default, crawling cells ignore each other, repel, stick together, or stick by type."""
    if settings.models is not None:
        return settings
    models = [[], ["repulsion"], ["repulsion", "attraction"]]
    if settings.cell_types:
        models.append(["repulsion", "differential-adhesion"])
    grown = ["division"] if have_grown(wells, settings) else []
    # A table of mechanisms describes a model of its own, which joins the others later.
    names = [] if settings.mechanisms else ["+".join(m + grown) or "crawling" for m in models]
    return settings.model_copy(update={"models": (*names, *settings.programs)})

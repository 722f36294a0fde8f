"""What the measures of one movie, of replicates or of conditions found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats
from bettifit._utils.records import Record
from bettifit._utils.wording import counted
from bettifit.io.write import write_csv
from bettifit.measures.base import Curve, Measurement, Measurements, Quantity, Units
from bettifit.measures.movie import MovieMeasures, record_of_measurements
from bettifit.studies.conditions import headline
from bettifit.studies.conditions.changes import Change, changes_of
from bettifit.studies.conditions.curves import curves_by_condition
from bettifit.studies.conditions.design import Design
from bettifit.studies.conditions.measure import Measure, by_well, measures_of
from bettifit.studies.conditions.samples import Well
from bettifit.studies.measure import answer
from bettifit.studies.measure.settings import MeasureSettings
from bettifit.studies.results import Result, stamped

TABLES = ("per_track.csv", "per_movie.csv", "links_to_check.csv", "changes.csv")
ALL_MOVIES = "your cells"  # the one condition of movies that state none


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MeasureResult(Result):
    """The measures of one movie, of replicates, or of conditions with their comparison.

    Attributes
    ----------
    measures : dict
        Each measure's `value`, `low` and `high`, by name. For replicates it is the mean over
        movies, which is geometric for a speed, a time and the like. It is empty for several
        conditions, which are never averaged.
    conditions : dict
        The same for each condition, as the mean over its wells.
    movies : dict
        Everything that was measured in each movie, by name.
    per_track, per_movie, links_to_check, changes : pandas.DataFrame
        The tables of the files of the same names.
    comparisons : dict
        The changes, by condition and then by measure.

    Examples
    --------
    >>> import bettifit as bf
    >>> steady = bf.Tracks.from_positions([[[3 * k, 0], [0, 9 + 3 * k]] for k in range(9)], dt=2)
    >>> result = bf.measure(steady, progress=False)
    >>> result.measures["speed"].value, result.per_track["fmi_x"].tolist()
    (1.5, [1.0, 0.0])
    """

    REPORT = "measure"

    settings: MeasureSettings
    movies: Mapping[str, MovieMeasures]
    design: Design | None

    @property
    def first(self) -> MovieMeasures:
        """The first movie, whose units and scales all the others share."""
        return next(iter(self.movies.values()))

    @property
    def units(self) -> Units:
        """The units of length and of time of every measure."""
        return self.first.units

    @cached_property
    def quantities(self) -> list[Quantity]:
        """The quantities that at least one movie gives."""
        known = (q for m in self.movies.values() for q, x in m.measurements.items() if x.is_known)
        return sorted(set(known), key=list(self._every_quantity).index)

    @property
    def _every_quantity(self) -> dict[Quantity, None]:
        return dict.fromkeys(q for movie in self.movies.values() for q in movie.measurements)

    def values_of(self, quantity: Quantity) -> Floats:
        """Return a quantity's value in each movie, or NaN."""
        unknown = Measurement()
        return np.array([m.measurements.get(quantity, unknown).value for m in self.movies.values()])

    @cached_property
    def grouping(self) -> Design:
        """The design, or else one condition in which each movie is a well."""
        if self.design:
            return self.design
        wells = [
            Well(name=name, condition=ALL_MOVIES, block="", rows=(row,))
            for row, name in enumerate(self.movies)
        ]
        return Design(wells=wells, conditions=[ALL_MOVIES])

    def mean_curves(
        self, curve_of: Callable[[MovieMeasures], Curve | None], *, is_geometric: bool = False
    ) -> dict[str, Curve]:
        """Return a curve for each condition. Its band counts wells, or a lone movie's tracks."""
        curves = [curve_of(movie) for movie in self.movies.values()]
        if len(curves) == 1:
            return {self.grouping.control: curves[0]} if curves[0] else {}
        if not is_geometric:
            return curves_by_condition(curves, self.grouping)
        logs = [curve and _mapped(curve, _logarithm) for curve in curves]
        means = curves_by_condition(logs, self.grouping)
        return {name: _mapped(mean, np.exp) for name, mean in means.items()}

    @cached_property
    def means(self) -> dict[str, Measurements]:
        """The measurements of a lone movie, or the means over the wells of each condition."""
        design = self.grouping
        if len(self.movies) == 1:
            return {design.control: self.first.measurements}
        tracks = np.maximum([movie.num_tracks for movie in self.movies.values()], 1.0)
        of_quantity = {
            q: _means_by_condition(q, self.values_of(q), design, tracks)
            for q in self._every_quantity
        }
        return {
            name: {q: means[k] for q, means in of_quantity.items()}
            for k, name in enumerate(design.conditions)
        }

    @property
    def overall(self) -> Measurements:
        """The measurements of the one movie, or the means of replicates; none for conditions."""
        return self.means[self.grouping.control] if len(self.means) == 1 else {}

    @property
    def by_condition(self) -> dict[str, Measurements]:
        """The means over the wells of each condition, if the movies state any."""
        return self.means if self.design else {}

    @property
    def measures(self) -> dict[str, Measurement]:
        """The `overall` measurements, by name."""
        return _by_name(self.overall)

    @property
    def conditions(self) -> dict[str, dict[str, Measurement]]:
        """Each condition's means, by name."""
        return {name: _by_name(means) for name, means in self.by_condition.items()}

    def movies_of(self, condition: str) -> dict[str, MovieMeasures]:
        """Return the movies of one condition, by name."""
        pairs = zip(self.movies.items(), self.grouping.well_of_movie, strict=True)
        return dict(movie for movie, well in pairs if well.condition == condition)

    @cached_property
    def compared(self) -> list[Measure]:
        """The measures that are compared between conditions."""
        movies = self.movies.values()
        tracks = [movie.num_tracks for movie in movies]
        return [
            *measures_of([movie.cells.measurements for movie in movies], self.units, cells=tracks),
            *measures_of(
                [movie.wound.measurements if movie.wound else {} for movie in movies],
                self.units,
                is_of_assay=True,
            ),
            *measures_of(
                [movie.collective.measurements if movie.collective else {} for movie in movies],
                self.units,
            ),
            *measures_of([movie.quality.measurements for movie in movies], self.units),
        ]

    @property
    def shapes(self) -> list[Floats | None]:
        """The shape of each movie, on common scales."""
        return [m.collective.shape if m.collective else None for m in self.movies.values()]

    @cached_property
    def all_changes(self) -> Sequence[Change]:
        """The change in each measure, for each pair of conditions."""
        return changes_of(self.compared, self.design, self.shapes) if self.design else []

    @property
    def comparisons(self) -> dict[str, dict[str, Change]]:
        """The changes, by condition and then by measure."""
        return headline.comparisons_of(self.all_changes, self.design) if self.design else {}

    @property
    def changes(self) -> pd.DataFrame:
        """A row for each pair of conditions and each measure."""
        return pd.DataFrame([change.to_row() for change in self.all_changes])

    @cached_property
    def findings(self) -> list[str]:
        """The sentences of the answer, with the most important first."""
        if len(self.movies) == 1:
            return list(answer.about_movie(self.first))
        movies, design = list(self.movies.values()), self.design
        sentences = list(answer.about_doubtful_wounds(movies))
        if self.overall:
            count, noun = (len(design.wells), "well") if design else (len(movies), "movie")
            sentences += answer.about_wounds(self.overall, self.units)
            sentences += answer.about_motion(self.first, self.overall, counted(count, noun))
            sentences += answer.about_direction(movies, self.overall, count)
        elif design:
            sentences += [*headline.findings_of(self.all_changes), *design.omissions]
            for name, means in self.by_condition.items():
                of_condition = list(self.movies_of(name).values())
                sentences += answer.about_direction(of_condition, means, design.counts[name], name)
            if tested := headline.what_was_tested(self.all_changes, design):
                sentences.append(" ".join(tested))
        return [*sentences, *self.about_the_stage]

    @property
    def about_the_stage(self) -> list[str]:
        """Sentences on the artefacts that change the measures, and what was done about them."""
        if len(self.movies) == 1:
            return self.first.quality.stage.sentences(self.units, self.first.file_frame)
        return list(answer.about_artefacts(self.movies))

    @property
    def title(self) -> str:
        """What was measured, in a few words."""
        if self.design and len(self.design.conditions) > 1:
            conditions = counted(len(self.design.conditions), "condition")
            return f"How the cells move in {conditions}"
        first, *others = self.movies
        return f"How the cells move in {counted(len(self.movies), 'movie') if others else first}"

    @property
    def answer(self) -> str:
        """The findings in plain words."""
        return " ".join(self.findings)

    @property
    def notes(self) -> list[str]:
        """Sentences on the lesser artefacts of one movie, and on what was decided unasked."""
        notes = list(self.design.notes) if self.design else []
        if len(self.movies) == 1:
            about_quality = self.first.quality.sentences(self.units, self.first.file_frame)
            notes += [sentence for sentence in about_quality if sentence not in self.findings]
        elif not self.design:
            notes.append(
                "The movies are taken for replicates. To compare conditions, give a sample sheet, "
                "or a column called condition."
            )
        notes += answer.about_units(self.first.read)
        if 0 < (wounds := sum(bool(m.wound) for m in self.movies.values())) < len(self.movies):
            notes.append(
                f"A wound was found in only {wounds} of {len(self.movies)} movies, and the others "
                "have no readouts of one. If all are wounds, set wound to true."
            )
        if not all(movie.collective for movie in self.movies.values()):
            notes.append(
                "The tracks have been shifted to one origin, so nothing is measured that needs the "
                "cells' true positions."
            )
        return notes

    @cached_property
    def _labels(self) -> pd.DataFrame:
        """A row for each movie, which says where it belongs."""
        labels: dict[str, list[str]] = {}
        if design := self.design:
            labels["condition"] = [well.condition for well in design.well_of_movie]
            if design.has_blocks:
                labels["block"] = [well.block for well in design.well_of_movie]
            labels["well"] = [well.name for well in design.well_of_movie]
        return pd.DataFrame(labels | {"movie": list(self.movies)})

    def _stacked(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """Join a table for each movie under its labels, with each condition's rows together."""
        rows = np.repeat(np.arange(len(tables)), list(map(len, tables)))
        labels = self._labels.take(rows).reset_index(drop=True)
        table = pd.concat([labels, pd.concat(tables, ignore_index=True)], axis=1)
        table = table.assign(length_unit=self.units.length, time_unit=self.units.time)
        if self.design:
            order = table["condition"].map(self.design.conditions.index)
            table = table.take(np.argsort(order.to_numpy(), kind="stable")).reset_index(drop=True)
        return table

    @cached_property
    def per_track(self) -> pd.DataFrame:
        """A row for each track that has a step."""
        table = self._stacked([movie.per_track() for movie in self.movies.values()])
        unknown = [q.name for q in self._every_quantity if q not in self.quantities]
        return table.drop(columns=unknown, errors="ignore")

    @cached_property
    def per_movie(self) -> pd.DataFrame:
        """A row for each movie, with each measure and the ends of its 95% interval."""
        rows = []
        for movie in self.movies.values():
            row: dict[str, float] = {"tracks": movie.num_tracks}
            for quantity in self.quantities:
                x, name = movie.measurements.get(quantity, Measurement()), quantity.name
                row |= {name: x.value, f"{name}_low": x.low, f"{name}_high": x.high}
            rows.append(pd.DataFrame([row]))
        return self._stacked(rows)

    @cached_property
    def links_to_check(self) -> pd.DataFrame:
        """A row for each step that may join two different cells."""
        return self._stacked([movie.links_to_check() for movie in self.movies.values()])

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`.

        Returns
        -------
        dict
            Plain JSON values. What the data cannot give is None.
        """
        labels = self._labels.to_dict("records")
        content: Record = {
            "answer": self.answer,
            "notes": self.notes,
            "units": self.units._asdict(),
            "measures": record_of_measurements(self.overall, self.units),
            "conditions": {
                name: record_of_measurements(means, self.units)
                for name, means in self.by_condition.items()
            },
            "control": self.design and self.design.control,
            "comparisons": {
                pair: {name: change.to_row() for name, change in changes.items()}
                for pair, changes in self.comparisons.items()
            },
            "movies": [
                {**label, **movie.to_record()}
                for label, movie in zip(labels, self.movies.values(), strict=True)
            ],
            "settings": self.settings.repeatable(),
        }
        return stamped(content)

    def _save_data(self, folder: Path) -> None:
        tables = (self.per_track, self.per_movie, self.links_to_check, self.changes)
        for table, name in zip(tables, TABLES, strict=True):
            if len(table.columns):  # without conditions, there are no changes
                write_csv(table, folder / name)

    def _overview(self) -> pd.DataFrame:
        if self.all_changes:
            return headline.overview_of(self.all_changes)
        if not self.overall:
            return self.per_movie
        stored = record_of_measurements(self.overall, self.units)
        return pd.DataFrame([{"measure": q.name, **stored[q.name]} for q in self.quantities])


def _means_by_condition(
    quantity: Quantity, values: Floats, design: Design, tracks: Floats
) -> list[Measurement]:
    """Return each condition's mean over its wells, which is geometric for a positive quantity."""
    is_geometric = quantity.is_ratio and not (values <= 0).any()
    wells, means = by_well(np.log(values) if is_geometric else values, design, tracks), []
    for number in range(len(design.conditions)):
        mean = Measurement.mean_of(of_condition := wells[design.condition == number])
        # To leave out the wells that ended too soon would bias the mean.
        if quantity.may_be_censored and np.isnan(of_condition).any():
            mean = Measurement()
        means.append(Measurement(*np.exp(astuple(mean)).tolist()) if is_geometric else mean)
    return means


def _logarithm(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


def _mapped(curve: Curve, function: Callable[[Floats], Floats]) -> Curve:
    values, low, high = map(function, (curve.values, curve.low, curve.high))
    return Curve(x=curve.x, values=values, low=low, high=high)


def _by_name(measurements: Measurements) -> dict[str, Measurement]:
    return {quantity.name: measurement for quantity, measurement in measurements.items()}

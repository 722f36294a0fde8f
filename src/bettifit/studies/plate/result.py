"""This module holds the result of a plate's fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from bettifit._utils.arrays import Floats
from bettifit._utils.records import Record
from bettifit.inference.misfit import LEVEL
from bettifit.io import write_csv
from bettifit.measures.movie import record_of_measurements
from bettifit.models import Model
from bettifit.observation.seen import LARGE_BIAS_LEVEL, NeighbourEvidence
from bettifit.studies.conditions.changes import Change, changes_of
from bettifit.studies.conditions.design import Design
from bettifit.studies.conditions.headline import (
    comparisons_of,
    findings_of,
    overview_of,
    what_was_tested,
)
from bettifit.studies.conditions.measure import Measure, by_well
from bettifit.studies.fit import replicates
from bettifit.studies.fit.estimates import ModelFit
from bettifit.studies.fit.goodness_of_fit import GoodnessOfFit, objection_to
from bettifit.studies.fit.misses import MAX_MISSES, Miss
from bettifit.studies.fit.result import FitResult
from bettifit.studies.fit.verdict import stated, verdict_on
from bettifit.studies.plate.readouts import (
    PARAMETERS_RISK,
    Readouts,
    label_in_a_plate,
    name_in_a_plate,
)

TABLES = ("changes.csv", "wells.csv")


def chance_of_failing(failing: int, movies: int) -> float:
    """Return the chance that a true model fails its test in so many of the movies, or more."""
    return float(stats.binom.sf(failing - 1, movies, LEVEL))


def goodness_of_many(tests: Sequence[GoodnessOfFit]) -> GoodnessOfFit | None:
    """Test whether more movies fail than chance explains, since among many one is apt to."""
    if not tests:
        return None
    p_value = chance_of_failing(sum(not test.passes for test in tests), len(tests))
    biased = stats.binom.sf(sum(t.lacks_bias for t in tests) - 1, len(tests), LARGE_BIAS_LEVEL)
    return GoodnessOfFit(
        p_value=p_value,
        missed=_commonest_misses(tests) if p_value <= LEVEL else (),
        lacks_bias=bool(biased <= LARGE_BIAS_LEVEL),
    )


def _commonest_misses(tests: Sequence[GoodnessOfFit]) -> tuple[Miss, ...]:
    """Return what is missed in the most movies, each with its size in the one that fits worst."""
    alike: dict[str, list[Miss]] = {}
    for test in sorted(tests, key=lambda test: -test.excess):
        for miss in test.missed:
            alike.setdefault(miss.how, []).append(miss)
    commonest = []
    for misses in sorted(alike.values(), key=len, reverse=True)[:MAX_MISSES]:
        size, count = misses[0].size, f"That holds in {len(misses)} of {len(tests)} movies."
        example = size and f" In the worst of them, {size[0].lower()}{size[1:]}"
        commonest.append(misses[0]._replace(size=count + example))
    return tuple(commonest)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PlateResult(FitResult):
    """The result of a plate is that of a fit, with each condition compared with the control.

    `bettifit.fit` returns one for a sample sheet. Its `models` and `mechanisms` are those of all
    wells together, whatever their conditions.

    Attributes
    ----------
    changes : pandas.DataFrame
        It has a row for each condition and measure, as `changes.csv` does.
    comparisons : dict
        It holds the same changes, by condition and then by measure.
    wells : pandas.DataFrame
        It has a row for each well, with the values that are compared.
    readouts : MeasureResult
        It holds what needs no model, as `bettifit.measure` gives it.
    """

    REPORT = "plate"

    design: Design
    claimed: Mapping[str, Model]  # what a verdict for each candidate would assert
    compared_model: str
    compared_parameters: Sequence[Measure]
    readouts: Readouts
    coverage: Floats  # of the compared model's intervals, on each movie's own held-out runs

    @cached_property
    def conditions(self) -> dict[str, FitResult]:
        """Return none, since the conditions of a plate share one fit."""
        return {}

    @cached_property
    def models(self) -> dict[str, ModelFit]:
        """Return each model's fit to all the movies, which share its runs."""
        neighbours = NeighbourEvidence.pooled(
            [f.prepared.seen.neighbours for f in self.fits.values()]
        )
        models = {}
        for name, claimed in self.claimed.items():
            fits = self.fits_of(name)
            pooled = replicates.pooled_model(fits)
            goodness = goodness_of_many([fit.goodness for fit in fits if fit.goodness])
            models[name] = replace(
                pooled,
                runs=fits[0].runs,
                failures=fits[0].failures,
                goodness=goodness,
                objection=objection_to(claimed, neighbours, goodness),
                vanishing=[k for k, x in pooled.parameters.items() if x.low < x.negligible],
            )
        return models

    @property
    def verdict(self) -> str:
        """Return the model that the wells name together, or "cannot tell" or "none fits"."""
        return verdict_on(self.models, by_bic=False).name

    @property
    def leader(self) -> str:
        """Return the model whose parameters are compared."""
        return self.compared_model

    @property
    def control(self) -> str:
        """Return the condition with which the others are compared."""
        return self.design.control

    @property
    def tests(self) -> list[GoodnessOfFit | None]:
        """Return the compared model's test of fit in each movie."""
        return [fit.goodness for fit in self.fits_of(self.leader)]

    @property
    def sources(self) -> list[str]:
        """Return the name of each movie, in the order of the sheet."""
        return [fit.reading["source"] for fit in self.fits.values()]

    @cached_property
    def comparisons(self) -> dict[str, dict[str, Change]]:
        """Return each change by condition, or by `A:B` unless B is the control, and by measure."""
        return comparisons_of(self._changes, self.design)

    @cached_property
    def measures(self) -> list[Measure]:
        """Return the parameters and then the readouts, under their names in `changes`."""
        taken = self._parameter_names
        readouts = [
            replace(m, quantity=replace(m.quantity, name=name_in_a_plate(m.name, taken)))
            for m in self.readouts.compared
        ]
        return [*self.compared_parameters, *readouts]

    @property
    def _parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.compared_parameters]

    @cached_property
    def _changes(self) -> list[Change]:
        taken = self._parameter_names
        changes = changes_of(self.compared_parameters, self.design, risk=PARAMETERS_RISK)
        changes += [
            replace(
                change,
                measure=name_in_a_plate(change.measure, taken),
                label=label_in_a_plate(change.label, taken),
            )
            for change in self.readouts.all_changes
        ]
        return sorted(changes, key=lambda change: self.design.pairs.index(change.pair))

    @property
    def changes(self) -> pd.DataFrame:
        """Return a table with a row for each pair of conditions and measure."""
        return pd.DataFrame([change.to_row() for change in self._changes])

    @property
    def wells(self) -> pd.DataFrame:
        """Return a table with a row for each well, and the values that are compared."""
        design, tests = self.design, self.tests
        p_values = np.array([test.p_value if test else np.nan for test in tests])
        about = [
            {
                **design.columns_of(well),
                "files": "; ".join(self.sources[row] for row in well.rows),
                "movies": len(well.rows),
                "fit_p_value": p_values[list(well.rows)].min(),
            }
            for well in design.wells
        ]
        values = {m.name: m.natural(m.of_wells(design)) for m in self.measures}
        for name in self.mechanisms:
            probabilities = [fit.mechanisms[name].probability for fit in self.fits.values()]
            values[f"has {name}"] = by_well(np.array(probabilities), design)
        return pd.concat([pd.DataFrame(about), pd.DataFrame(values)], axis=1)

    @property
    def findings(self) -> list[str]:
        """Return a sentence on each pair of conditions."""
        return findings_of(self._changes)

    @property
    def failing(self) -> int:
        """Return the number of movies in which the compared model fails its test of fit."""
        return sum(not test.passes for test in self.tests if test)

    @property
    def failing_in_words(self) -> str:
        """Count those movies. Once they reject the model, the rest get only a lenient test."""
        were_matched = {self.leader in fit.inference.matches for fit in self.fits.values()}
        at_least = "at least " if len(were_matched) > 1 and self.failing else ""
        return f"{at_least}{self.failing} of {len(self.tests)} movies"

    @property
    def about_model(self) -> str:
        """Say whose parameters are compared, and whether that model fits."""
        fit, tests = self.models[self.leader], self.tests
        failing = self.failing
        sentence = f"The parameters are those of cells that {fit.story}"
        if len(self.models) > 1:
            sentence += f" ({self.leader}, probability {stated(fit.probability)})"
        if fit.fits is None:
            sentence += ". There are too few runs to test that model's fit."
        elif fit.fits:
            sentence += (
                f". That model passes its test of fit in {len(tests) - failing} of {len(tests)} "
                "movies."
            )
        else:
            sentence += (
                f". That model fails its test of fit in {self.failing_in_words}. A change "
                "in a parameter is then still a real difference between the movies, but perhaps "
                "not the one that its name suggests. The readouts need no model."
            )
        return sentence + self._on_mechanisms() + self._on_tracking()

    @property
    def notes(self) -> list[str]:
        """Return sentences on the design and the movies that bear on the comparison."""
        movies = [fit.prepared for fit in self.fits.values()]
        notes = [
            *self.readouts.observations,
            " ".join(what_was_tested(self._changes, self.design)),
            *self.readouts.notes,
        ]
        intervals = [movie.setup.interval for movie in movies]
        if max(intervals) > 1.01 * min(intervals) and self.models[self.leader].fits is False:
            notes.append(
                "The movies differ in frame rate, which a model that does not fit may take for a "
                "change in its parameters."
            )
        return [note for note in notes if note]

    @property
    def answer(self) -> str:
        """Return the changes, and what they rest on, in plain words."""
        return " ".join([*self.findings, *self.notes, self.about_model])

    def __repr__(self) -> str:
        return f"<PlateResult: {' '.join(self.findings)}>"

    def _details(self) -> Record:
        well_of = {row: k for k, well in enumerate(self.design.wells) for row in well.rows}
        measured = list(self.readouts.movies.values())
        movies = [
            {
                "well": well_of[row],
                "fits": test and test.passes,
                "fit_p_value": test and test.p_value,
                "misses": test.misses if test else (),
                "coverage": self.coverage[row],
                "seen": fit.prepared.seen.to_dict(),
                "data": fit.reading,
                "choices": fit.prepared.choices,
                "measures": record_of_measurements(measured[row].measurements, self.readouts.units),
            }
            for row, (fit, test) in enumerate(zip(self.fits.values(), self.tests, strict=True))
        ]
        return {
            "control": self.control,
            "compared_model": self.leader,
            "comparisons": self.comparisons,
            "wells": self.wells.to_dict("records"),
            "movies": movies,
        }

    def _save_data(self, folder: Path) -> None:
        for table, name in zip((self.changes, self.wells), TABLES, strict=True):
            write_csv(table, folder / name)
        self._save_draws_by_movie(folder, self.sources)

    def _overview(self) -> pd.DataFrame:
        return overview_of([c for changes in self.comparisons.values() for c in changes.values()])

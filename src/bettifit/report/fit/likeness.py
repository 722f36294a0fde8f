"""Charts and tables that lay each model over the measures of the data."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bettifit._utils.wording import number
from bettifit.measures import cells
from bettifit.measures.base import Curve, Quantity
from bettifit.measures.cells import CellMeasures
from bettifit.migration import alone
from bettifit.migration.cue_findings import TAXIS
from bettifit.report.drawings import measure as figures
from bettifit.report.page import Chart, tidy, with_unit
from bettifit.report.style import INK
from bettifit.studies.fit.migration import MigrationResult, needed_by

DATA = "data"
MAX_CURVES = 3


class _Curves(NamedTuple):
    """What one chart draws of each movie's measures."""

    name: str
    about: str  # the caption's first sentences
    axes: tuple[str, str]
    curve_of: Callable[[CellMeasures], Curve]
    is_logarithmic: bool = False


def charts(result: MigrationResult, colours: Mapping[str, str]) -> list[Chart]:
    """Chart a few curves, first those that show a finding, with a line for each model given."""
    sources = {DATA: result.measures.cells}
    sources |= {name: result.likeness[name].curves for name in colours}
    distinct = {each.name: each for each in _by_relevance(result)}.values()
    drawable = (each for each in distinct if _is_drawable(each.curve_of(sources[DATA])))
    return [_chart(each, sources, colours) for each in islice(drawable, MAX_CURVES)]


def _is_drawable(curve: Curve) -> bool:
    return bool(np.count_nonzero(np.nan_to_num(curve.values)) > 1)


def _by_relevance(result: MigrationResult) -> Iterator[_Curves]:
    units, needed = result.fit.units, {each.mechanism: each for each in needed_by(result.fit)}
    lag = with_unit("time lag", units.time)

    def over_time(quantity: Quantity, meaning: str) -> _Curves:
        axes = with_unit("time", units.time), with_unit(quantity.label, units.fill(quantity.unit))
        name = f"{quantity.name} over time"
        return _Curves(name, meaning, axes, lambda measures: measures.time_courses[quantity])

    direction = _Curves(
        "autocorrelation of direction",
        "How long a cell keeps its direction: 1 is the same direction, and 0 is no memory of it.",
        (lag, "autocorrelation of direction"),
        lambda measures: measures.direction_autocorrelation,
    )
    turns = _Curves(
        "turning angles",
        "The angle between one step and the next: 0° is straight on, and 180° is a reversal.",
        ("turning angle (°)", "share of turns"),
        lambda measures: measures.turning_angles,
    )
    spreading = _Curves(
        "mean squared displacement",
        "How far cells get, as the mean squared displacement (MSD) on logarithmic axes.",
        (lag, f"MSD ({units.length}²)"),
        lambda measures: measures.msd,
        is_logarithmic=True,
    )
    if TAXIS in needed:
        axis = int(np.abs([arrow.way for arrow in needed[TAXIS].arrows]).sum(axis=0).argmax())
        meaning = f"The drift over time: 1 is straight along +{'xy'[axis]}, and −1 straight back."
        yield over_time((cells.FMI_X, cells.FMI_Y)[axis], meaning)
    evidence = {
        alone.CHANGING_PACE: over_time(cells.SPEED, "The cells’ speed over time."),
        alone.REVERSALS: turns,
        alone.PERSISTENCE: direction,
    }
    found = (curves for mechanism, curves in evidence.items() if mechanism in needed)
    yield from chain(found, (spreading, direction, turns))


def _chart(
    curves: _Curves, sources: Mapping[str, CellMeasures], colours: Mapping[str, str]
) -> Chart:
    parts = []
    for source, measures in sources.items():
        curve = curves.curve_of(measures)
        low, high = (curve.low, curve.high) if source == DATA else (curve.values,) * 2
        values = zip((*curves.axes, "low", "high"), (curve.x, curve.values, low, high), strict=True)
        parts.append(tidy(("source", [source] * len(curve.x)), *values))
    caption = f"{curves.about} The band is the data’s 95% interval, and a model’s line is one run."
    reference = None if curves.is_logarithmic else 0
    labels = {DATA: INK, **colours}, (), reference, curves.is_logarithmic
    return figures.curves(f"fitted {curves.name}", caption, pd.concat(parts), *labels)


def trait_rows(result: MigrationResult) -> list[dict[str, Any]]:
    """Return a row for each model and trait."""
    return [
        {
            "trait": with_unit(trait.quantity.label, result.fit.units.fill(trait.quantity.unit)),
            "data": trait.data.value,
            "low": trait.data.low,
            "high": trait.data.high,
            "model": model,
            "simulated": trait.simulated,
            "matched": trait.is_matched,
        }
        for model, likeness in result.likeness.items()
        for trait in likeness.traits
    ]


def by_trait(result: MigrationResult) -> dict[tuple[str, str], list[dict[str, Any]]]:
    """Return the models' rows under each trait's label and the data's value."""
    rows: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in trait_rows(result):
        data = f"{number(row['data'])} ({number(row['low'])} to {number(row['high'])})"
        rows.setdefault((row["trait"], data), []).append(row)
    return rows

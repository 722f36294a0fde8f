"""The report of the measures, and the section on them that other reports include."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bettifit.inference.contrasts import ALPHA
from bettifit.measures import cells, collective, quality, wound
from bettifit.measures.base import Measurement, Measurements, Quantity
from bettifit.report.export_store import keep_for_export
from bettifit.report.facts import facts_of
from bettifit.report.measure.motion import INDEPENDENT, MotionCharts
from bettifit.report.measure.superplots import superplots, tables_by_well
from bettifit.report.methods import methods_of
from bettifit.report.page import ReportTable, write_page
from bettifit.studies.conditions.headline import by_importance, by_pair
from bettifit.studies.measure.result import MeasureResult

MAX_LISTED_LINKS = 10


class Row(NamedTuple):
    """One quantity, with its measurement in each column of a table."""

    quantity: Quantity
    unit: str
    measurements: list[Measurement]


class Table(NamedTuple):
    """Some quantities, for the one movie or for each condition or type of cell."""

    headings: list[str]
    rows: list[Row]


def write_report(result: MeasureResult, folder: Path) -> None:
    """Write `report.html`, and store what `export` needs."""
    charts = write_page(
        "measure.html",
        folder / "report.html",
        result=result,
        measures=section(result),
        changes={pair: by_importance(of) for pair, of in by_pair(result.all_changes).items()},
        untested=[change for change in result.all_changes if not change.known],
        alpha=ALPHA,
        facts_of=facts_of,
    )
    methods = methods_of("measure", result.settings.to_toml(), measured=result, alpha=ALPHA)
    keep_for_export(folder, charts, tables_of(result), methods, has_images=True)


def section(result: MeasureResult) -> dict[str, Any]:
    """Return what the macros of `measure_section.html` print."""
    charts, movie = MotionCharts(result), result.first
    columns = result.means
    with_types, with_chance = dict(columns), dict(columns)
    if len(result.movies) == 1:
        with_types |= {f"type {name}": of_type for name, of_type in movie.by_type.items()}
        with_chance |= {INDEPENDENT: movie.collective.independent} if movie.collective else {}
    links, by_well = result.links_to_check, list(superplots(result))
    return {
        "result": result,
        "colours": charts.colours,
        "tracks": list(charts.tracks()),
        "leading_superplots": [chart for chart in by_well if chart.is_panel],
        "other_superplots": [chart for chart in by_well if not chart.is_panel],
        "motion": [*charts.persistence(), *charts.directions()],
        "time_courses": list(charts.time_courses()),
        "wound": list(charts.wound()),
        "collective": list(charts.collective()),
        "shape": list(charts.shape()),
        "quality": list(charts.quality()),
        "cell_table": _table(result, cells.QUANTITIES, with_types),
        "wound_table": _table(result, wound.QUANTITIES, columns),
        "collective_table": _table(result, collective.QUANTITIES, with_chance),
        "quality_table": _table(result, quality.QUANTITIES, columns),
        "links": links.sort_values("times_usual", ascending=False).head(MAX_LISTED_LINKS),
        "num_links": len(links),
    }


def _table(
    result: MeasureResult, quantities: tuple[Quantity, ...], columns: Mapping[str, Measurements]
) -> Table:
    rows = [
        Row(q, result.units.fill(q.unit), [of.get(q, Measurement()) for of in columns.values()])
        for q in quantities
    ]
    return Table([*columns], [row for row in rows if any(x.is_known for x in row.measurements)])


def tables_of(result: MeasureResult) -> Iterator[ReportTable]:
    """Yield the tables that `export` writes of the measures."""
    rows = [
        (name, q.name, result.units.fill(q.unit), x.value, x.low, x.high)
        for name, measurements in result.means.items()
        for q, x in measurements.items()
        if x.is_known
    ]
    means = pd.DataFrame(rows, columns=["condition", "measure", "unit", "value", "low", "high"])
    yield ReportTable.of("measures", "Each measure, with its 95% interval.", means)
    if result.all_changes:
        caption = (
            "Each change, as a ratio or a difference, with its 95% interval. The joint interval "
            "and the adjusted p hold for all of a pair's measures at once."
        )
        yield ReportTable.of("changes", caption, result.changes)
    yield from tables_by_well(result)

"""The report of a plate."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bettifit.inference.contrasts import ALPHA
from bettifit.report.export_store import keep_for_export
from bettifit.report.facts import facts_of
from bettifit.report.fit import model_values
from bettifit.report.fit.methods_text import steps_by_section
from bettifit.report.measure import section, tables_of
from bettifit.report.methods import Methods, methods_of
from bettifit.report.page import ReportTable, write_page
from bettifit.report.plate import figures
from bettifit.report.style import (
    condition_colours,
)
from bettifit.studies.conditions.changes import Change
from bettifit.studies.conditions.measure import PARAMETER, READOUT
from bettifit.studies.fit.mechanism_selection import CANNOT_TELL, NEEDED, with_verdict
from bettifit.studies.plate.readouts import FOLDER, PARAMETERS_RISK, READOUTS_RISK
from bettifit.studies.plate.result import PlateResult

MAX_NARROW_CONDITIONS = 6  # with more, the figures of wells are shown wide
_HEADINGS = {PARAMETER: "Parameter of the model", READOUT: "Readout, with no model"}


def write_report(result: PlateResult, folder: Path) -> None:
    """Write `report.html`, and store what `export` needs."""
    design = result.design
    # The section on the measures draws the other readouts.
    drawn = [*result.compared_parameters, *result.readouts.further]
    charts = write_page(
        "plate.html",
        folder / "report.html",
        **model_values(result),
        design=design,
        movies=list(result.fits.values()),
        tints=condition_colours(design.control, design.conditions),
        meanings={measure.name: measure.meaning for measure in result.measures},
        measures=section(result.readouts),
        measures_folder=FOLDER,
        shown=[measure for measure in drawn if np.isfinite(measure.values).any()],
        has_many_conditions=len(design.conditions) > MAX_NARROW_CONDITIONS,
        alpha=ALPHA,
        confidence=1 - ALPHA,
        by_kind=_by_kind,
        figures=figures,
        facts_of=facts_of,
    )
    keep_for_export(folder, charts, _tables(result), _methods(result), has_images=True)


def _by_kind(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Return the changes in parameters and then those in readouts, under their headings."""
    groups: dict[str, list[Change]] = {}
    for change in sorted(changes, key=lambda change: list(_HEADINGS).index(change.kind)):
        groups.setdefault(_HEADINGS[change.kind], []).append(change)
    return groups


def _methods(result: PlateResult) -> Methods:
    prepared = [fit.prepared for fit in result.fits.values()]
    wounds = sum(movie.wound is not None for movie in prepared)
    return methods_of(
        "plate",
        result.settings.to_toml(),
        result=result,
        design=result.design,
        prepared=prepared,
        wounds=wounds,
        all_have_wounds=wounds == len(prepared),
        has_pooled_wells=len(prepared) > len(result.design.wells),
        steps=steps_by_section(result),
        needed=with_verdict(result.mechanisms, NEEDED),
        undecided=with_verdict(result.mechanisms, CANNOT_TELL),
        measured=result.readouts,
        readouts=[measure for measure in result.measures if measure.kind == READOUT],
        readouts_risk=READOUTS_RISK,
        parameters_risk=PARAMETERS_RISK,
        alpha=ALPHA,
        confidence=1 - ALPHA,
    )


def _tables(result: PlateResult) -> list[ReportTable]:
    changes = (
        "Each change from the control, as a ratio or a difference, with its 95% interval. "
        "The joint interval and the adjusted p hold for all of a condition’s measures at once. The "
        "spread is the standard deviation between wells, on the log scale for a ratio."
    )
    wells = "The values that were compared, and the test of fit of each well’s worst movie."
    return [
        ReportTable.of("changes", changes, result.changes),
        ReportTable.of("wells", wells, result.wells),
        *(table for table in tables_of(result.readouts) if table.name != "changes"),
    ]

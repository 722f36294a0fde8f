"""Turn a result into figures and one self-contained HTML page."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bettifit.studies.results import Result

# By a result's `REPORT`. They are named, not imported, so that a study loads no other study's code.
WRITERS = {
    "calibration": "bettifit.report.calibration:write_report",
    "fit": "bettifit.report.fit:write_report",
    "joint calibration": "bettifit.report.calibration.joint:write_report",
    "measure": "bettifit.report.measure:write_report",
    "necrosis": "bettifit.report.necrosis:write_report",
    "phases": "bettifit.report.phases:write_report",
    "plate": "bettifit.report.plate:write_report",
    "wound": "bettifit.report.wound:write_report",
}


def write_report_of(result: "Result", folder: Path) -> None:
    """Write the result's page to the folder, and beside it what `export` will need."""
    resolve_name(WRITERS[result.REPORT])(result, folder)

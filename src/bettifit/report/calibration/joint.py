"""The report of a calibration of several parameters."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bettifit.report.calibration.figures import errors_of
from bettifit.report.drawings.pairs import MAX_DRAWS, draw_pairs
from bettifit.report.export_store import keep_for_export
from bettifit.report.methods import methods_of
from bettifit.report.page import Chart, ReportTable, rounded, tidy, with_unit, write_page
from bettifit.report.style import COLOURS
from bettifit.studies.calibrate.joint_result import JointCalibrationResult
from bettifit.studies.calibrate.simulated import unit_of

MAX_LISTED = 12  # cautions or findings on the page, or names in a sentence


def write_report(result: JointCalibrationResult, folder: Path) -> None:
    """Write `report.html`, and store what `export` needs."""
    space = result.emulator.space
    facts = {
        "result": result,
        "ranges": list(zip(result.names, space.low, space.high, space.logarithmic, strict=True)),
        "runs": sum(len(group.runs) for group in result.groups),
        "observed_rows": sum(group.rows for group in result.observed),
    }
    features = _features(result)
    charts = write_page(
        "joint_calibration.html",
        folder / "report.html",
        cautions=result.cautions[:MAX_LISTED],
        findings=result.findings[:MAX_LISTED],
        pair_plots=list(_pair_plots(result)),
        recoveries=list(_recoveries(result)),
        features=features.to_numpy().tolist(),
        next_runs=result.next_runs.to_numpy().tolist(),
        **facts,
    )
    used = [result.features[response.feature] for response in result.emulator.responses]
    methods = methods_of(
        "joint_calibration",
        result.settings.to_toml(),
        used=used,
        named_features=used if len(used) <= MAX_LISTED else [],
        known=[name for name in result.names if name not in result.free],
        failed_runs=sum(result.failures.values()),
        is_space_filling=True,
        **facts,
    )
    keep_for_export(folder, charts, _tables(result, features), methods)


def _label(result: JointCalibrationResult, name: str) -> str:
    return with_unit(name, unit_of(name, result.sweep))


def _pair_plots(result: JointCalibrationResult) -> Iterator[tuple[str, Chart]]:
    logarithmic = result.emulator.space.logarithmic
    for group, posterior, colour in zip(result.observed, result.posteriors, COLOURS, strict=False):
        free, draws = np.flatnonzero(posterior.free).tolist(), posterior.draws[:MAX_DRAWS]
        table = tidy(*((_label(result, result.names[k]), rounded(draws[:, k])) for k in free))
        scales = ["log" if logarithmic[k] else "linear" for k in free]
        caption = (
            f"Joint posterior for {group.name}. Each dot is a draw, and the diagonal shows each "
            "parameter alone."
        )
        labels = [()] * len(free)
        yield group.name, draw_pairs(f"pairs {group.name}", caption, table, colour, scales, labels)


def _recoveries(result: JointCalibrationResult) -> Iterator[Chart]:
    if held := result.held_out:
        for name in result.free:
            k = result.names.index(name)
            parts = (part[:, k] for part in (held.truth, held.estimate, held.low, held.high))
            yield errors_of(f"held-out errors in {name}", _label(result, name), *parts)


def _features(result: JointCalibrationResult) -> pd.DataFrame:
    """Return each feature's treatment and simulated range, and its value in a lone observation."""
    simulated, observed = (
        pd.DataFrame([pd.DataFrame(np.concatenate(group.runs)).mean() for group in groups])
        for groups in (result.groups, result.observed)
    )
    return tidy(
        ("feature", result.features),
        ("treatment", result.emulator.treatments),
        ("lowest simulated", simulated.min()),
        ("highest simulated", simulated.max()),
        ("observed", observed.iloc[0] if len(observed) == 1 else np.nan),
    )


def _tables(result: JointCalibrationResult, features: pd.DataFrame) -> Iterator[ReportTable]:
    if result.observed:
        caption = "The estimates, with central 95% intervals."
        yield ReportTable.of("estimates", caption, result.to_dataframe())
    yield ReportTable.of("features", "How each feature was used.", features)
    if len(errors := result.errors):
        table = tidy(("parameter", errors.index), ("mean absolute error", errors))
        yield ReportTable.of("errors", "Each parameter’s error on held-out points.", table)
    if result.proposal:
        yield ReportTable.of("next", "The points to simulate next.", result.next_runs)

"""Results as text for a terminal. The studies load only once one has run, so `--help` is quick."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

from bettifit._utils.wording import number
from bettifit.report.facts import cautions_of, cost_of

if TYPE_CHECKING:
    from bettifit.measures.base import Measurements
    from bettifit.studies.calibrate.joint_result import JointCalibrationResult
    from bettifit.studies.calibrate.result import CalibrationResult
    from bettifit.studies.conditions.changes import Change
    from bettifit.studies.fit.dry_run import DryRun
    from bettifit.studies.fit.estimate import Estimate
    from bettifit.studies.fit.result import FitResult
    from bettifit.studies.measure.result import MeasureResult
    from bettifit.studies.necrosis.result import NecrosisResult
    from bettifit.studies.phases.result import PhasesResult
    from bettifit.studies.plate.result import PlateResult

MAX_LISTED = 10


def report_line(output: Path | None) -> list[str]:
    """Return the lines that point to a study's report, if it has one."""
    return ["", f"Report: {output / 'report.html'}"] if output else []


def _plate_lines(result: "PlateResult") -> list[str]:
    lines = [*result.findings, *result.notes, *_comparison_lines(result.comparisons)]
    lines += ["", result.about_model]
    return lines + [f"  {miss}" for miss in result.models[result.leader].misses[:2]]


def format_measures(result: "MeasureResult") -> str:
    """Return the findings, and a table of the measures or of their changes."""
    lines = [*result.findings, *result.notes, *_comparison_lines(result.comparisons)]
    if result.overall:
        lines += ["", *_measures_table(result, result.overall)]
    elif not result.comparisons:
        for condition, means in result.by_condition.items():
            lines += ["", f"{condition}:", *_measures_table(result, means)]
    return "\n".join(lines + report_line(result.settings.output))


def _measures_table(result: "MeasureResult", measurements: "Measurements") -> Iterator[str]:
    rows = [("", "value", "95% interval", "")]
    for quantity in result.quantities:
        if (x := measurements[quantity]).is_known:
            interval = f"{number(x.low)} to {number(x.high)}" if x.low <= x.high else ""
            rows.append(
                (quantity.name, number(x.value), interval, result.units.fill(quantity.unit))
            )
    return _aligned(rows)


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _comparison_lines(comparisons: "Mapping[str, Mapping[str, Change]]") -> Iterator[str]:
    for changes in comparisons.values():
        fullest = max(changes.values(), key=lambda change: change.wells + change.control_wells)
        wells = f"{fullest.wells} and {fullest.control_wells} wells"
        yield from ("", f"{fullest.condition} against {fullest.control} ({wells}):")
        yield from _changes_table(changes.values())


def _changes_table(changes: "Collection[Change]") -> Iterator[str]:
    rows = []
    for kind in dict.fromkeys(change.kind for change in changes):
        rows.append((f"{kind.capitalize()}s", "change", "95% interval", "adjusted p", ""))
        rows += [
            (
                f"  {change.measure}",
                change.size,
                change.interval,
                f"{change.adjusted_p:.2g}",
                change.verdict,
            )
            for change in changes
            if change.kind == kind and change.known
        ]
    yield from _aligned(rows)
    for reason in dict.fromkeys(change.verdict for change in changes if not change.known):
        names = ", ".join(change.measure for change in changes if change.verdict == reason)
        yield f"  {reason.capitalize()}: {names}"


def format_dry_run(trial: "DryRun") -> str:
    """Return each model's time and failures, and the cost of the whole fit."""
    from bettifit.report.fit.dry_run import PAGE

    lines = list(trial.notes)
    for name, sample in trial.models.items():
        failed = f"{len(sample.failures)} of {len(sample.runs)} failed"
        lines.append(f"{name}: {sample.seconds:.2g} s a run, {failed}")
        lines += [indent(f"One because {failure}", "  ") for failure in sample.failures[:1]]
    lines += ["", cost_of(trial)]
    if output := trial.problem.settings.output:
        lines.append(f"See them beside your cells: {output / PAGE}")
    return "\n".join(lines)


def format_fit(result: "FitResult") -> str:
    """Return the answer of a fit, with its models and their parameters."""
    from bettifit.studies.plate.result import PlateResult

    if isinstance(result, PlateResult):
        lines = _plate_lines(result)
    elif result.conditions:
        lines = [result.headline]
        for name, part in result.conditions.items():
            lines += ["", f"{name}:", *(indent(line, "  ") for line in _fit_lines(part))]
    else:
        lines = _fit_lines(result)
    return "\n".join(lines)


def _fit_lines(result: "FitResult") -> list[str]:
    from bettifit.studies.fit.verdict import stated

    lines = [result.answer, *result.about_units]
    if result.has_several:
        for label, movie in result.fits.items():
            lines.append(f"  {label} ({movie.reading['source']}): {movie.verdict.name}")
    for name, fit in result.ranked.items():
        lines += ["", f"{name}: probability {stated(fit.probability)}, {fit.standing}"]
        lines += [f"  {fault}" for fault in fit.faults[:2]]
        if fit.failed > fit.runs / 2 or fit.failure_details:
            reason = max(fit.failures, key=fit.failures.__getitem__)
            lines.append(f"  {fit.failed:,} of {fit.runs:,} runs failed, mostly because {reason}.")
        if name == result.leader or (not fit.is_ruled_out and fit.probability >= 0.05):
            if fit.is_unreliable:
                lines.append("  Its parameters are therefore unreliable:")
            lines += (_parameter_line(result, name, key) for key in fit.parameters)
    if result.about_stopping:
        lines += ["", result.about_stopping]
    if result.mechanisms:
        lines.append("")
    for name, need in result.mechanisms.items():
        lines.append(f"{name:<22}probability {stated(need.probability)}, {need.verdict_in_words}")
    forecast = None if result.has_several else result.movie.forecast
    if forecast and result.leader in forecast.models:
        (first, last), prediction = forecast.frames, forecast.models[result.leader]
        lines += [
            "",
            f"Fitted without frames {first} to {last}, {result.leader} predicts them with a misfit "
            f"of {prediction.misfit:.2g} (1 is perfect).",
        ]
    return lines


def _parameter_line(result: "FitResult", model: str, name: str) -> str:
    """Return a parameter's estimate, or each movie's where their mean would describe none."""
    differs = model == result.leader and name in result.differing_parameters
    if not (differs or result.disagreements):
        return _estimate_line(name, result.models[model].parameters[name])
    estimates = (fit.parameters.get(name) for fit in result.fits_of(model))
    medians = ", ".join(each.shown if each else "none" for each in estimates)
    return f"  {name:<13} {'differs between the movies' if differs else 'by movie'}: {medians}"


def _estimate_line(name: str, estimate: "Estimate") -> str:
    remark = f" ({estimate.remark})" if estimate.remark else ""
    return f"  {name:<13} {estimate.shown:<9} {estimate.certainty}{remark}"


def format_phases(result: "PhasesResult") -> str:
    """Return where the snapshots lie, and a line for each phase."""
    lines = [result.answer]
    if len(result.placements) > 1:
        lines += [
            f"  {placed.snapshot.name} {result.verdict(placed)}" for placed in result.placements
        ]
    for name, timeline in result.timelines.items():
        entries = [next(run) for _, run in groupby(timeline, lambda placement: placement.phase)]
        story = [
            f"{result.title(entry.phase)} from frame {entry.snapshot.frame}" for entry in entries
        ]
        brief = story if len(story) <= 4 else [*story[:2], "...", story[-1]]
        lines.append(f"  {name} over time: {', '.join(brief)}")
    lines.append("")
    for phase, row in result.summary.iterrows():
        lines.append(
            f"{result.title(str(phase))}: {row['points']:.0f} of the grid points, with "
            f"{row['neighbours']:.1f} neighbours a cell and {row['loops']:.0f} loops"
        )
    if result.grouping_caution:
        lines.append(result.grouping_caution)
    lines += [f"{count:,} runs failed because {why}." for why, count in result.failures.items()]
    return "\n".join(lines + report_line(result.settings.output))


def format_necrosis(result: "NecrosisResult") -> str:
    """Return the answer of a study of necrosis, with its groups and cautions."""
    lines, patients = [result.answer], result.patients["patient"]
    if not result.groupings and 1 < len(patients) <= MAX_LISTED:
        lines += [f"  {result.verdict(patient)}" for patient in patients]
    for level, grouping in result.groupings.items():
        lines += [
            "",
            f"{level.capitalize()}:" if level in ("slices", "volumes") else result.finding(level),
        ]
        for name, row in grouping.summary.iterrows():
            lines.append(
                f"  {name!s:<8}{row['members']:>7,.0f}, with disorder {row['disorder']:.2f} and "
                f"polarity {row['polarity']:z.2f}"
            )
    lines += ["", result.subtypes.answer]
    if 1 < len(patients) <= MAX_LISTED and len(result.subtypes.slices):
        lines += [f"  {result.subtypes.verdict(patient)}" for patient in patients]
    if cautions := [*result.label_notes, *cautions_of(result).values()]:
        lines += ["", *cautions]
    lines += [f"  {failure['reason']}" for failure in result.unreadable[:MAX_LISTED]]
    if len(result.unreadable) > MAX_LISTED:
        lines.append("  result.json lists the others.")
    if (output := result.settings.output) and result.settings.indices_only:
        return "\n".join([*lines, "", f"Indices: {output / 'indices.csv'}"])
    return "\n".join(lines + report_line(output))


def _format_joint_calibration(result: "JointCalibrationResult") -> str:
    lines = [result.answer]
    if len(result.observed) > 1:
        lines += [f"  {name}: {result.stated(name)}" for name in result.estimates]
    lines += ["", *result.findings, *result.cautions, *result.timing]
    lines += [*filter(None, [result.test_in_words]), result.advice]
    if result.proposal:
        lines.append(
            result.next_runs.head(MAX_LISTED).to_string(index=False, float_format="{:.12g}".format)
        )
    return "\n".join(lines + report_line(result.settings.output))


def format_calibration(result: "CalibrationResult | JointCalibrationResult") -> str:
    """Return the estimates, how far to trust them, and the value to simulate next."""
    from bettifit.inference.calibration import GROUPED
    from bettifit.studies.calibrate.joint_result import JointCalibrationResult

    if isinstance(result, JointCalibrationResult):
        return _format_joint_calibration(result)
    lines, held_out, advice = [result.answer], result.held_out, result.calibration.suggestion
    if len(result.observed) > 1:
        lines += [
            f"  {name}: {result.stated(estimate)}" for name, estimate in result.estimates.items()
        ]
    lines += ["", *result.cautions, *result.timing]
    if held_out and GROUPED not in held_out.reasons:
        lines.append(
            f"Held-out groups were estimated to within {held_out.errors[GROUPED]:.2g} on average, "
            f"and {held_out.covered} of {len(held_out.values)} intervals held the true value."
        )
    lines.append(f"Simulate {result.parameter} = {advice.value:.12g} next. {result.advice}")
    return "\n".join(lines + report_line(result.settings.output))

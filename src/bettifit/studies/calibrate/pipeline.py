"""A whole calibration: gather the groups, estimate, and test every method on held-out groups."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bettifit._utils.errors import InputError
from bettifit.execution.executor import Executor
from bettifit.inference.calibration import Limits, calibrate, held_out
from bettifit.studies.calibrate.conditions import (
    by_evident_condition,
    by_stated_condition,
    check_one_condition,
)
from bettifit.studies.calibrate.gathering import (
    check,
    check_observed,
    read_observations,
    stake,
    table_in,
)
from bettifit.studies.calibrate.joint import run_joint_calibration
from bettifit.studies.calibrate.joint_result import JointCalibrationResult
from bettifit.studies.calibrate.known_values import further_parameters
from bettifit.studies.calibrate.outputs import read_training, shared_features
from bettifit.studies.calibrate.result import CalibrationResult
from bettifit.studies.calibrate.settings import CalibrateSettings
from bettifit.studies.calibrate.simulated import TrainingDesign, refuse_joint_settings
from bettifit.studies.calibrate.time_series import aligned, share_their_times

MAX_HELD_OUT = 20  # each costs a fit


def run_calibration(
    given: Sequence[object], settings: CalibrateSettings, folder: Path, executor: Executor
) -> CalibrationResult | JointCalibrationResult:
    """Gather the groups, estimate the parameter of each observed one, and test the methods.

    `given` is the training table, unless a model makes that, and then the observations.
    """
    if len(settings.parameter) > 1 or (settings.constants and not settings.simulates):
        return run_joint_calibration(given, settings, folder, executor)
    design = TrainingDesign.of(settings, folder) if settings.simulates else None
    check(settings, design, folder)
    failures: Mapping[str, int] = {}
    if design:
        parameter = design.parameter
        design.sweep.check(executor)
        (training, failures), observations = design.outputs(executor), given
    else:
        table, (parameter,), observations = table_in(given, settings), settings.parameter, given[1:]
        training = read_training(table, parameter, settings.features)
    check_one_condition(training)

    as_read = read_observations(observations, parameter, training, design, settings)
    stated, unstated = ([], []) if design else further_parameters(training, as_read, settings)
    if stated:
        return run_joint_calibration(given, settings, folder, executor, stated)
    refuse_joint_settings(settings)
    observed = as_read and by_stated_condition(as_read, training)
    features, notes = shared_features(training, observed, settings.features)
    notes += unstated
    known, new, timing = aligned(training, observed, features, is_published=bool(settings.preset))
    # Runs that were seen at different times differ for that reason.
    if observed and new and (not timing or share_their_times(observed)):
        new, parted = by_evident_condition(new, known, features)
        notes += parted
    groups, observed_groups = (
        known.groups(features),
        new.groups(features, named=True) if new else [],
    )
    check_observed(observed_groups)
    stake(training, as_read, design, folder)

    runs, values = [group.runs for group in groups], [group.value for group in groups]
    options: dict[str, Any] = {
        "preset": settings.preset,
        "seed": settings.seed,
        "workers": settings.workers,
        "limits": design.limits if design else Limits.of(training.values),
    }
    try:
        calibration = calibrate(runs, values, [group.runs for group in observed_groups], **options)
    except InputError as error:
        raise InputError(f"{training.source}: {error}") from None
    held = (
        None
        if settings.skip_comparison
        else held_out(runs, values, max_groups=MAX_HELD_OUT, **options)
    )
    return CalibrationResult(
        settings=settings,
        parameter=parameter,
        sweep=design.sweep if design else None,
        training=training,
        features=features,
        groups=groups,
        observed=observed_groups,
        calibration=calibration,
        held_out=held,
        notes=[*training.notes, *(observed.notes if observed else ()), *notes, *timing],
        left_out=notes,
        timing=timing,
        limits=options["limits"],
        failures=failures,
    )

"""A calibration of several parameters: emulate the features, estimate, and propose more runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator, SeedSequence

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.seeds import substream
from bettifit.execution.executor import Executor
from bettifit.inference.calibration.groups import MAX_FEATURES
from bettifit.inference.emulation.emulator import Emulator, min_points
from bettifit.inference.emulation.posterior import JointPosterior, posterior_of, recovery_of
from bettifit.inference.emulation.proposals import Proposal, propose
from bettifit.inference.emulation.space import Space
from bettifit.inference.folds import learning_threads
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
from bettifit.studies.calibrate.joint_result import JointCalibrationResult
from bettifit.studies.calibrate.known_values import (
    expecting,
    further_parameters,
    known_values,
    with_stated_points,
)
from bettifit.studies.calibrate.outputs import OutputGroup, Outputs, read_design, shared_features
from bettifit.studies.calibrate.settings import DEFAULT_BATCH, MAX_POINTS, CalibrateSettings
from bettifit.studies.calibrate.simulated import SpaceFillingDesign, refuse_single_settings
from bettifit.studies.calibrate.time_series import aligned_in_windows, share_their_times

CONFOUNDED = 1e-3  # the least spread of a design in any direction, in ranges of the parameters


def run_joint_calibration(
    given: Sequence[object],
    settings: CalibrateSettings,
    folder: Path,
    executor: Executor,
    stated: Sequence[str] = (),
) -> JointCalibrationResult:
    """Estimate the parameters of each observed group together.

    `stated` are further parameters of a table, whose values the observations give.
    """
    design = SpaceFillingDesign.of(settings, folder) if settings.simulates else None
    check(settings, design, folder)
    names = list(settings.parameter)
    failures: Mapping[str, int] = {}
    if design:
        design.check(executor)
        training, failures = design.outputs(executor)
        observations = given
    else:
        refuse_single_settings(settings)
        table, observations = table_in(given, settings), given[1:]
        names = list(dict.fromkeys([*names, *settings.constants, *stated]))
        if set(settings.parameter) <= set(settings.constants):
            raise InputError("Every parameter is given a value. Leave one to be estimated.")
        training = read_design(table, names, settings.features)
    check_one_condition(training)

    as_read = read_observations(observations, None, expecting(training, names), design, settings)
    as_read = as_read and with_stated_points(as_read, training, names)
    further, cautions = ([], []) if design else further_parameters(training, as_read, settings)
    if further:
        return run_joint_calibration(given, settings, folder, executor, [*stated, *further])
    cautions += [
        f"{name} varies between the runs as a parameter does, so it is held at the observed value. "
        "If it is an outcome, name it among the features."
        for name in stated
    ]
    problem = _Problem.of(training, as_read, names, design, settings)
    stake(training, as_read, design, folder)

    emulator, posteriors, proposal = problem.solved()
    for _ in range(settings.rounds or 0):
        if design and proposal:
            design = design.extended(proposal.points)
            training, failures = design.outputs(executor)
            problem = _Problem.of(training, as_read, names, design, settings)
            emulator, posteriors, proposal = problem.solved()

    free = np.array([design is not None or name not in settings.constants for name in names])
    free = np.any([each.free for each in posteriors], axis=0) if posteriors else free
    recovery = None
    if emulator.responses and not settings.skip_comparison:
        with learning_threads(1):
            recovery = recovery_of(*problem.data, free, problem.rng("held out"))
    notes = [*training.notes, *(problem.observed.notes if problem.observed else ())]
    return JointCalibrationResult(
        settings=settings,
        names=names,
        free=[name for name, is_free in zip(names, free, strict=True) if is_free],
        sweep=design.sweep if design else None,
        training=training,
        features=problem.features,
        groups=problem.groups,
        observed=problem.observed_groups,
        emulator=emulator,
        posteriors=posteriors,
        proposal=proposal,
        held_out=recovery,
        notes=[*notes, *problem.left_out, *problem.timing],
        left_out=[*problem.left_out, *cautions],
        timing=problem.timing,
        failures=failures,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class _Problem:
    """The runs and the observations, with the same features at the same moments."""

    settings: CalibrateSettings
    features: Sequence[str]
    groups: Sequence[OutputGroup]
    points: Floats
    space: Space
    observed: Outputs | None
    observed_groups: Sequence[OutputGroup]
    known: Sequence[Floats]  # for each observed group
    left_out: Sequence[str]
    timing: Sequence[str]

    @classmethod
    def of(
        cls,
        training: Outputs,
        as_read: Outputs | None,
        names: Sequence[str],
        design: SpaceFillingDesign | None,
        settings: CalibrateSettings,
    ) -> "_Problem":
        observed = as_read and by_stated_condition(as_read, training)
        features, left_out = shared_features(training, observed, settings.features)
        simulated, new, timing = aligned_in_windows(training, observed, features)
        if len(features := simulated.names) > MAX_FEATURES:
            raise InputError(
                f"{training.source}: there are {len(features)} features. Choose at most "
                f"{MAX_FEATURES}."
            )
        if observed and new and (not timing or share_their_times(observed)):
            new, parted = by_evident_condition(new, simulated, features)
            left_out += parted
        groups = simulated.groups(features)
        points = np.array([[training.points[group.value][n] for n in names] for group in groups])
        _check_design(points, names, training.source)
        space = design.space if design else Space.around(points)
        check_observed(observed_groups := new.groups(features, named=True) if new else [])
        return cls(
            settings=settings,
            features=features,
            groups=groups,
            points=points,
            space=space,
            observed=observed,
            observed_groups=observed_groups,
            known=[known_values(g, new, names, space, settings) for g in observed_groups if new],
            left_out=left_out,
            timing=timing,
        )

    @property
    def data(self) -> tuple[list[list[Floats]], Floats, Space, Floats]:
        """Return what an emulator is fitted to."""
        runs = [run for group in (*self.groups, *self.observed_groups) for run in group.runs]
        lowest = np.fmin.reduce(np.concatenate(runs))
        return [group.runs for group in self.groups], self.points, self.space, lowest

    def rng(self, *purpose: str | int) -> Generator:
        return np.random.default_rng(substream(SeedSequence(self.settings.seed), *purpose))

    def solved(self) -> tuple[Emulator, list[JointPosterior], Proposal | None]:
        """Return the emulator, each group's posterior, and the next points if any would help."""
        with learning_threads(1):
            emulator, posteriors = Emulator.fit(*self.data), []
            for k, (group, known) in enumerate(zip(self.observed_groups, self.known, strict=True)):
                present = np.isfinite(emulator.observe(group.runs).means)
                if self.observed and emulator.responses and not present.any():
                    raise InputError(
                        f"{self.observed.source}: the group {group.name!r} has no value of any "
                        "feature that responds to the parameters. Add one, or leave the group out."
                    )
                posteriors.append(posterior_of(emulator, group.runs, known, self.rng("draws", k)))
            if not emulator.responses:
                return emulator, posteriors, None
            count, rng = self.settings.batch or DEFAULT_BATCH, self.rng("next", len(self.points))
            return emulator, posteriors, propose(emulator, posteriors, count, rng)


def _check_design(points: Floats, names: Sequence[str], source: str) -> None:
    if not min_points(len(names)) <= len(points) <= MAX_POINTS:
        fix = "Simulate more." if len(points) <= MAX_POINTS else "Keep those near the observation."
        raise InputError(
            f"{source}: it has runs at {len(points):,} points, and {len(names)} parameters take "
            f"{min_points(len(names))} to {MAX_POINTS:,}. {fix}"
        )
    for name, values in zip(names, points.T, strict=True):
        if not np.ptp(values):
            raise InputError(
                f"{source}: {name} is {values[0]:g} in every run, so nothing shows its effect. "
                "Vary it, or do not name it."
            )
    positions = Space.around(points).positions(points)
    _, spreads, directions = np.linalg.svd(positions - positions.mean(axis=0), full_matrices=False)
    if spreads[-1] < CONFOUNDED * np.sqrt(len(points)):
        tied = [name for name, part in zip(names, directions[-1], strict=True) if abs(part) > 0.05]
        raise InputError(
            f"{source}: {' and '.join(tied)} always change together, so their effects cannot be "
            "told apart. Vary them independently, or name only one."
        )

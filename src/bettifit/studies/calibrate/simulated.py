"""The training table, filled through a bank."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import SeedSequence
from scipy.stats import qmc

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.seeds import substream
from bettifit.bank import Stage
from bettifit.custom.loading import Code
from bettifit.custom.resolve import any_model
from bettifit.data.priors import Prior
from bettifit.execution.executor import Executor
from bettifit.inference.calibration import Limits
from bettifit.inference.emulation.emulator import min_points
from bettifit.inference.emulation.space import Space
from bettifit.models import Model
from bettifit.studies.calibrate.measuring import EARLY_FRAMES, Measurer
from bettifit.studies.calibrate.outputs import Outputs, keyed_points
from bettifit.studies.calibrate.settings import (
    DEFAULT_BATCH,
    MAX_GROUPS,
    MAX_POINTS,
    CalibrateSettings,
)
from bettifit.studies.simulator import check_first_runs
from bettifit.studies.sweep import Axes, Sweep, default_axes

DEFAULT_VALUES = 7
DEFAULT_REPLICATES = 4
POINTS_EACH = 20  # of a space-filling design, for each parameter
MAX_RUNS = 100_000


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingDesign:
    """A model, and the values of one parameter at which it is run."""

    sweep: Sweep
    parameter: str
    measurer: Measurer

    @classmethod
    def of(cls, settings: CalibrateSettings, folder: Path) -> "TrainingDesign":
        """Check the settings. Nothing is simulated or written yet."""
        refuse_joint_settings(settings)
        model = _model_of(settings)
        axes = default_axes(model, settings.constants, DEFAULT_VALUES)
        axes |= {name: tuple(axis) for name, axis in model.published_design.items() if name in axes}
        replicates = model.published_replicates or DEFAULT_REPLICATES
        parameter = next(iter(settings.parameter or (axes if len(axes) == 1 else ())), None)
        names = [parameter.name for parameter in model.parameters]
        if parameter not in names:
            raise InputError(f"Name the parameter of {model.name} to estimate: {', '.join(names)}.")
        values = settings.values or axes.get(parameter, ())
        if not 2 <= len(values) <= MAX_GROUPS:
            raise InputError(
                f"Give 2 to {MAX_GROUPS} values of {parameter} to simulate, as in --values 1,2,5."
            )
        settings = settings.model_copy(update={"replicates": settings.replicates or replicates})
        sweep, measurer = _sweep_of(model, {parameter: values}, settings, folder)
        _check_size(sweep.size)
        return cls(sweep=sweep, parameter=parameter, measurer=measurer)

    @property
    def identity(self) -> Sequence[object]:
        """Return what an output folder remembers of the design."""
        return self.sweep.axes[self.parameter]

    @property
    def limits(self) -> Limits:
        """The values that the parameter can take, by its model and by those simulated."""
        parameter = next(c for c in self.sweep.model.parameters if c.name == self.parameter)
        prior = parameter.published
        signed = isinstance(prior, Prior) and prior.support[0] < 0 < prior.support[1]
        values = np.array(self.sweep.axes[self.parameter])
        return Limits.of(values, signed=signed, maximum=parameter.maximum)

    @property
    def stages(self) -> list[Stage]:
        """Return a stage for each value, so that adding a value repeats no run."""
        sweep, name = self.sweep, self.parameter
        return [sweep.stage_at({name: [value]}, sweep.replicates) for value in sweep.axes[name]]

    def outputs(self, executor: Executor) -> tuple[Outputs, Mapping[str, int]]:
        """Simulate the runs. Return their features, and the number that failed by reason."""
        self.sweep.fill(stages := self.stages, executor)
        runs = [run for stage in stages for run in self.sweep.bank.runs(stage)]
        failures = Counter(run.reason for run in runs if run.failure)
        runs, name = [run for run in runs if not run.failure], self.sweep.model.name
        values = [run.parameters[self.parameter] for run in runs]
        if len(set(values)) < 2:
            raise InputError(
                f"{name} ran at fewer than two values of {self.parameter}, mostly because "
                f"{failures.most_common()[0][0]}. Choose other values."
            )
        tables = [Measurer.unpacked(run.summaries) for run in runs]
        return Outputs.of_runs(name, tables, values), dict(failures)


@dataclass(frozen=True, kw_only=True, eq=False)
class SpaceFillingDesign:
    """A model, and points that fill the ranges of several parameters evenly."""

    sweep: Sweep  # whose axes hold only the ends of the ranges
    space: Space
    points: Floats  # (point, parameter)
    measurer: Measurer

    @classmethod
    def of(cls, settings: CalibrateSettings, folder: Path) -> "SpaceFillingDesign":
        """Check the settings. Nothing is simulated or written yet."""
        refuse_single_settings(settings)
        model, names = _model_of(settings), settings.parameter
        if extra := [name for name in settings.ranges if name not in names]:
            raise InputError(
                f"{extra[0]} has a range, but is not estimated. Name it, or drop that."
            )
        lows, highs, logarithmic = zip(*(_range_of(model, n, settings) for n in names), strict=True)
        space = Space(low=np.array(lows), high=np.array(highs), logarithmic=np.array(logarithmic))
        count = settings.points or POINTS_EACH * len(names)
        total = count + (settings.rounds or 0) * (settings.batch or DEFAULT_BATCH)
        if count < min_points(len(names)) or total > MAX_POINTS:
            raise InputError(
                f"{len(names)} parameters take {min_points(len(names))} to {MAX_POINTS:,} points, "
                f"and this study has {count if total <= MAX_POINTS else total}. Set `points` so."
            )
        axes = dict(zip(names, zip(lows, highs, strict=True), strict=True))
        sweep, measurer = _sweep_of(model, axes, settings, folder)
        _check_size(total * sweep.replicates)
        # A longer Sobol sequence begins with a shorter, so more points repeat no run.
        rng = np.random.default_rng(substream(SeedSequence(settings.seed), "design"))
        even = qmc.Sobol(len(names), rng=rng).random_base2((count - 1).bit_length())[:count]
        points = space.rounded(space.values(even))
        return cls(sweep=sweep, space=space, points=points, measurer=measurer)

    @property
    def stages(self) -> list[Stage]:
        """Return a stage for each point, so that adding a point repeats no run."""
        return [self._stage_at(point[None]) for point in self.points]

    @property
    def identity(self) -> Sequence[object]:
        """Return what an output folder remembers of the design."""
        return [stage.name for stage in self.stages]

    def _stage_at(self, points: Floats) -> Stage:
        columns = dict(zip(self.sweep.axes, points.T, strict=True))
        return self.sweep.stage_at(columns, self.sweep.replicates)

    def extended(self, points: Floats) -> "SpaceFillingDesign":
        """Return the design with those of these points that it lacks."""
        joined = pd.DataFrame(np.vstack([self.points, points])).drop_duplicates()
        return replace(self, points=joined.to_numpy())

    def check(self, executor: Executor) -> None:
        """Refuse a bank of other runs, and a user's model that only fails."""
        sweep = self.sweep
        check_first_runs(sweep.simulator, self._stage_at(self.points), sweep.bank, executor)

    def outputs(self, executor: Executor) -> tuple[Outputs, Mapping[str, int]]:
        """Simulate the runs. Return their features, and the number that failed by reason."""
        self.sweep.fill(stages := self.stages, executor)
        runs = [run for stage in stages for run in self.sweep.bank.runs(stage)]
        failures = Counter(run.reason for run in runs if run.failure)
        runs, name = [run for run in runs if not run.failure], self.sweep.model.name
        inputs = pd.DataFrame([run.parameters for run in runs], columns=list(self.sweep.axes))
        if failures and (count := len(inputs.drop_duplicates())) < min_points(inputs.shape[1]):
            raise InputError(
                f"{name} ran at only {count} points, mostly because "
                f"{failures.most_common()[0][0]}. Choose other ranges."
            )
        keys, points = keyed_points(inputs)
        tables = [Measurer.unpacked(run.summaries) for run in runs]
        outputs = Outputs.of_runs(name, tables, keys.tolist())
        # A model may echo a parameter, which is no measurement.
        table, given = outputs.features, inputs.to_numpy()[outputs.runs]
        echoes = [n for n in table if (table[[n]].to_numpy() == given).all(axis=0).any()]
        return replace(outputs, features=table.drop(columns=echoes), points=points), dict(failures)


def design_of(settings: CalibrateSettings, folder: Path) -> TrainingDesign | SpaceFillingDesign:
    """Return the runs that a calibration with a model begins with."""
    kind = SpaceFillingDesign if len(settings.parameter) > 1 else TrainingDesign
    return kind.of(settings, folder)


def refuse_joint_settings(settings: CalibrateSettings) -> None:
    """Refuse the settings that mean nothing with one parameter."""
    if unused := [n for n in ("ranges", "points", "batch", "rounds") if getattr(settings, n)]:
        raise InputError(
            f"The setting {unused[0]} is for several parameters. Name another, or drop it."
        )


def refuse_single_settings(settings: CalibrateSettings) -> None:
    """Refuse the settings that mean nothing with several parameters."""
    if settings.preset:
        raise InputError("The published priors are for one parameter alone. Drop the preset.")
    if settings.values:
        raise InputError(
            "The setting values is for one parameter. Give each a range, as in --range a=1,5."
        )


def unit_of(name: str, sweep: Sweep | None) -> str:
    """Return a parameter's unit, where a model states one."""
    parameters = sweep.model.parameters if sweep else ()
    unit = next((parameter.unit for parameter in parameters if parameter.name == name), "")
    return unit.format(length="length", time="time")


def _model_of(settings: CalibrateSettings) -> Model:
    named = [*settings.parameter, *settings.constants]
    return any_model(settings.model_given, named, settings.programs).for_types(settings.cell_types)


def _range_of(model: Model, name: str, settings: CalibrateSettings) -> tuple[float, float, bool]:
    """Return the ends of a parameter's range, and whether it is filled on a logarithmic scale."""
    declared = {parameter.name: parameter for parameter in model.parameters}
    if name not in declared:
        raise InputError(f"{model.name} has no constant {name!r}. It has {', '.join(declared)}.")
    parameter, prior = declared[name], settings.ranges.get(name)
    if prior is None and (parameter.published is not None or parameter.scaled):
        default = parameter.default(None)
        prior = default if isinstance(default, Prior) else None
    if prior is None:
        raise InputError(
            f"{model.name} has no prior for {name}. Give its range, as in --range {name}=1,5."
        )
    if prior.is_discrete:
        raise InputError(
            f"{name} takes whole numbers or categories, which a space-filling design does not. "
            "Fix it with --set, or give a table of your own runs."
        )
    tail = 0 if np.isfinite(prior.support).all() else 0.025
    low, high = prior.quantile(np.array([tail, 1 - tail])).tolist()
    return low, high, prior.family in ("loguniform", "lognorm") and low > 0


def _sweep_of(
    model: Model, axes: Axes, settings: CalibrateSettings, folder: Path
) -> tuple[Sweep, Measurer]:
    early = EARLY_FRAMES if model.makes_tracks else None
    measurer = Measurer(early=early, summaries=tuple(map(Code.of, settings.summaries)))
    code_by_name = {code.name: code for code in measurer.summaries}
    sweep = Sweep.prepare(
        model, axes, {"": measurer}, settings, folder, code_by_name, needs_tracks=False
    )
    return sweep, measurer


def _check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(f"{runs:,} runs is over the limit of {MAX_RUNS:,}. Set fewer.")

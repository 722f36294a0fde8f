"""One model, run through a bank at every point of a grid, with replicates."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import FiniteFloat

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.bank import Bank, Plan, Stage, fingerprint, replicated_stage
from bettifit.custom.loading import Code, name_of
from bettifit.data.priors import Prior
from bettifit.data.settings import setting
from bettifit.execution.executor import Executor
from bettifit.models import Model
from bettifit.observation.starts import first_frames
from bettifit.studies.settings import BankSettings, code_in
from bettifit.studies.simulation import SetupSettings, checked_values, with_start
from bettifit.studies.simulator import (
    Simulator,
    SummaryFunction,
    check_first_runs,
    edition_of,
)

MAX_VALUES = 1000
_SPACED = re.compile(r"(linspace|geomspace)\s*\((.*)\)", re.IGNORECASE)


def read_grid(given: object) -> dict[str, tuple[float, ...]]:
    """Read each parameter's values from a table."""
    if not isinstance(given, Mapping):
        raise InputError('grid must be a table, such as adhesion = "linspace(0.05, 0.25, 11)".')
    return {str(name): read_axis(str(name), values) for name, values in given.items()}


def read_axis(name: str, given: object) -> tuple[float, ...]:
    """Read rising values from numbers, or from text like `1, 2, 5` or `geomspace(1, 100, 3)`."""
    try:
        values = np.ravel(np.asarray(_from_text(given) if isinstance(given, str) else given, float))
        usable = 0 < len(values) <= MAX_VALUES and np.isfinite(values).all()
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise InputError(
            f"The values of {name} cannot be {given!r:.60}. Give 1 to {MAX_VALUES:,} numbers, as "
            "in 0.1,0.2,0.5 or linspace(0.1,0.5,5) or geomspace(0.1,10,5)."
        )
    # Rounded, so that linspace's 0.07 is the 0.07 that someone else types.
    rounded = sorted(float(f"{value:.12g}") for value in values)
    if len(set(rounded)) < len(rounded):
        raise InputError(
            f"The values of {name} repeat in {given!r:.60}. Give each once, with a point as the "
            "decimal mark; replicates repeat them."
        )
    return tuple(rounded)


def _from_text(text: str) -> object:
    """Return the values that a list or a spacing in text stands for."""
    if not (spaced := _SPACED.fullmatch(text.strip())):
        return text.strip().strip("[]").split(",")
    first, last, count = spaced[2].split(",")
    if spaced[1].lower() == "geomspace" and float(first) * float(last) <= 0:
        raise ValueError(text)
    space = np.geomspace if spaced[1].lower() == "geomspace" else np.linspace
    return space(float(first), float(last), min(int(count), MAX_VALUES + 1))


Axes = Mapping[str, tuple[float, ...]]
_IN_SETUP = {"cells": "population", "frames": "population"}  # other settings keep their names


class SweepSettings(BankSettings, SetupSettings):
    """The settings of a study that runs one model at given values."""

    model: Any = setting(
        None,
        "The [model](models.md) to simulate. Name [your own](own-models.md) as "
        "`my_model.py:Chemotaxis`, or in Python pass it.",
        by_default="a study's only program; else, for phases, `run-and-tumble`",
        accepts=object,
    )
    constants: dict[str, FiniteFloat] = setting(
        {},
        "A fixed value for each of the model's other constants, or for a table's "
        "[known parameters](calibrate.md#known-values).",
        by_default="as published",
        option="--set",
        form="pairs",
        example="C=1.8",
    )
    replicates: int | None = setting(
        None,
        "The runs at each grid point or value. More make the borders of phases smoother.",
        by_default="1 for phases, for `wright-fisher` and for several parameters; else 4",
        ge=1,
    )

    @property
    def model_given(self) -> Any:
        """Return the model that was named, or else the study's only program."""
        return self.model or (next(iter(self.programs)) if len(self.programs) == 1 else None)

    def repeatable(self) -> dict[str, Any]:
        """Return the settings as a study file holds them, with a model in Python by its name."""
        named = self.model is None or isinstance(self.model, str)
        return super().repeatable() | ({} if named else {"model": name_of(self.model)})

    def _paths_from(self, folder: Path) -> dict[str, Any]:
        return super()._paths_from(folder) | {"model": code_in(folder, self.model)}

    def _overrides(self, given: Self) -> dict[str, Any]:
        types = {"cell_types": given.cell_types or self.cell_types}  # replaced, and not merged
        return super()._overrides(given) | types


def default_axes(model: Model, fixed: Collection[str], count: int) -> dict[str, tuple[float, ...]]:
    """Return `count` values across the published prior of each parameter that is not fixed."""
    axes = {}
    for parameter in model.parameters:
        if parameter.name in fixed or (parameter.published is None and not parameter.scaled):
            continue
        if isinstance(prior := parameter.default(None), Prior):
            tail = 0 if np.isfinite(prior.support).all() else 0.025
            quantiles = np.linspace(tail, 1 - tail, count)
            axes[parameter.name] = read_axis(parameter.name, prior.quantile(quantiles))
    return axes


@dataclass(frozen=True, kw_only=True, eq=False)
class Sweep:
    """A model with a grid of parameters, and the bank that holds its runs."""

    settings: SweepSettings
    axes: Axes
    simulator: Simulator
    bank: Bank

    @classmethod
    def prepare(
        cls,
        model: Model,
        axes: Axes,
        summaries: Mapping[str, SummaryFunction],
        settings: SweepSettings,
        output: Path,
        custom_summaries: Mapping[str, Code] | None = None,
        *,
        needs_tracks: bool = True,
        start: object = None,
    ) -> "Sweep":
        """Check the grid and the set-up. Nothing is simulated or written yet."""
        model = model.for_types(settings.cell_types)
        if both := axes.keys() & settings.constants.keys():
            raise InputError(f"{min(both)} is both swept and fixed. Choose one.")
        for end in (0, -1):
            corner = {name: values[end] for name, values in axes.items()}
            checked = checked_values(model, settings.constants | corner)
        fixed = {name: value for name, value in checked.items() if name not in axes}
        setup = settings.to_setup(model, fixed)
        if start is not None:
            setup = with_start(model, setup, settings, first_frames(start), settings.seed)
        plan = Plan(
            seed=settings.seed,
            setup=fingerprint(setup) if model.makes_tracks else None,
            summaries=fingerprint(summaries),
            models={model.name: fingerprint({"definition": model, "constants": fixed})},
            given=(
                *(("setup", _IN_SETUP.get(name, name)) for name in settings.given_setup),
                *(("models", model.name, "constants", name) for name in settings.constants),
            ),
        )
        editions = {model.name: edition_of(model, custom_summaries or {})}
        bank = Bank(settings.bank_of(output), plan, editions)
        simulator = Simulator(
            model=model, fixed=fixed, setup=setup, summaries=summaries, needs_tracks=needs_tracks
        )
        return cls(settings=settings, axes=axes, simulator=simulator, bank=bank)

    @property
    def model(self) -> Model:
        """The model that is swept."""
        return self.simulator.model

    @property
    def replicates(self) -> int:
        """Return the number of runs at each grid point."""
        return self.settings.replicates or 1

    @property
    def size(self) -> int:
        """Return the number of runs in the whole sweep."""
        return math.prod(map(len, self.axes.values())) * self.replicates

    @cached_property
    def points(self) -> dict[str, Floats]:
        """Return the parameters at each grid point. The last varies fastest."""
        mesh = np.meshgrid(*self.axes.values(), indexing="ij")
        return {name: values.ravel() for name, values in zip(self.axes, mesh, strict=True)}

    @cached_property
    def stage(self) -> Stage:
        """Return the stage of the bank that holds the whole grid."""
        return self.stage_at(self.points, self.replicates)

    def stage_at(self, points: Mapping[str, ArrayLike], replicates: int) -> Stage:
        """Return a stage with `replicates` runs at each of these points."""
        seed = self.settings.seed
        return replicated_stage(self.model.name, points, root_seed=seed, replicates=replicates)

    def check(self, executor: Executor) -> None:
        """Refuse a bank of other runs, and a user's model that only fails."""
        check_first_runs(self.simulator, self.stage, self.bank, executor)

    def fill(self, stages: Sequence[Stage], executor: Executor) -> None:
        """Simulate whichever runs of the stages the bank lacks."""
        simulator = self.simulator.keeping_in(self.bank.folder_of(self.model.name))
        executor.fill(self.bank, stages, {self.model.name: simulator})

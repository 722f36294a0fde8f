"""A model as a worker runs it: from free parameters and a seed to summaries."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import SeedSequence
from numpy.typing import NDArray

from bettifit._utils.errors import InputError
from bettifit._utils.seeds import substream
from bettifit.bank import Bank, Stage, digest
from bettifit.custom.archive import load_or_simulate
from bettifit.custom.output import as_tracks, assign_types
from bettifit.data.constraints import Constraint
from bettifit.data.joint_prior import as_given
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.execution.executor import Executor
from bettifit.models import Model
from bettifit.models.unitless import simulate_unitless
from bettifit.observation.observe import WELL_SPREAD, Observation
from bettifit.summaries.base import Summary

FIRST_RUNS = 10  # if that many fail, so will the rest


# A summary of one run gives one array, or several by name.
SummaryFunction = Callable[[Any], NDArray[Any] | Mapping[str, NDArray[Any]]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Simulator:
    """A model with its fixed parameters, its set-up, and the summaries to take of each run."""

    model: Model
    fixed: Mapping[str, float]
    setup: Setup
    summaries: Mapping[str, SummaryFunction]
    discrete: Mapping[str, Sequence[str]] = field(default_factory=dict)  # with any labels
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)  # within which wells differ
    constraints: Sequence[Constraint] = ()
    observation: Observation | None = None  # how the data were seen, if there are any
    archive: Path | None = None  # where the model's tracks are kept, if they are
    unitless: bool = False  # whether it runs in units of the set-up's spacing and interval
    needs_tracks: bool = True  # False if the summaries take whatever the model makes
    guard: Callable[[], AbstractContextManager[object]] = nullcontext  # around each new simulation

    @property
    def isolated(self) -> bool:
        """Tell the executor whether a run needs a worker that it can time out."""
        return self.model.isolated

    def keeping_in(self, folder: Path) -> "Simulator":
        """Return this simulator, with a program's tracks kept below `folder`."""
        return replace(self, archive=folder / "tracks" if self.model.keeps_tracks else None)

    def tracks(self, parameters: Mapping[str, float], seed: SeedSequence) -> Tracks:
        """Return one run's tracks, as the data were seen."""
        return self._run(parameters, seed)[1]

    def _simulate(self, values: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Any:
        if self.model.takes_labels:
            values = {
                **values,
                **{k: as_given(values[k], self.discrete[k]) for k in self.discrete.keys() & values},
            }
        with self.guard():
            if self.unitless:
                return simulate_unitless(self.model, values, setup, seed)
            output = self.model.simulate(values, setup, seed)
            return as_tracks(output, setup) if self.needs_tracks else output

    def _part(self, values: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        if self.archive:
            tracks = load_or_simulate(self.archive, self._simulate, values, setup, seed)
        else:
            tracks = self._simulate(values, setup, seed)
        if setup.cell_types and (self.model.is_custom or tracks.cell_type is None):
            return assign_types(tracks, setup, seed)
        return tracks

    def _varied(
        self, values: Mapping[str, float], spread: float, seed: SeedSequence
    ) -> Mapping[str, float]:
        """Return one well's parameters, which stay within their priors and constraints."""
        if not spread:
            return values
        rng, varied = np.random.default_rng(substream(seed, "well")), dict(values)
        for name in sorted(self.ranges.keys() & values):
            (low, high), step = self.ranges[name], rng.normal(0, spread)
            moved = (
                values[name] * math.exp(step)
                if low >= 0
                else values[name] + step * (high - low) / 4
            )
            varied[name] = min(max(moved, low), high)
        fitting = (each for each in self.constraints if each.names <= varied.keys())
        return varied if all(each.holds(varied) for each in fitting) else values

    def _run(self, parameters: Mapping[str, float], seed: SeedSequence) -> tuple[Tracks, Tracks]:
        """Return the tracks as the model made them, and as they are seen."""
        values = {**self.fixed, **parameters}
        measured = self.observation.parameters if self.observation else ()
        errors = {parameter.name: values.pop(parameter.name) for parameter in measured}
        parts = (
            self.observation.parts(self.setup, seed) if self.observation else [(self.setup, seed)]
        )
        spread = errors.get(WELL_SPREAD, 0)
        made = [self._part(self._varied(values, spread, own), setup, own) for setup, own in parts]
        tracks = self.observation.joined(made) if self.observation else made[0]
        if not self.observation:
            return tracks, tracks
        if not self.setup.cell_types and tracks.cell_type is not None:
            tracks = replace(tracks, cell_type=None)  # as in the data
        return tracks, self.observation(tracks, substream(seed, "observation"), **errors)

    def __call__(
        self, parameters: Mapping[str, float], seed: SeedSequence
    ) -> dict[str, NDArray[Any]]:
        """Simulate one run, and return its summaries by name."""
        simulated, observed = self._run(parameters, seed)
        summaries: dict[str, NDArray[Any]] = {}
        for name, summary in self.summaries.items():
            if isinstance(summary, Summary):
                summaries |= summary.of_run(simulated, observed, seed)
                continue
            arrays = summary(observed)
            summaries |= arrays if isinstance(arrays, Mapping) else {name: arrays}
        return summaries


def edition_of(model: Model, summaries: Mapping[str, object]) -> str:
    """Digest what changes the stored runs of a model but not its tracks, if anything does."""
    timeout = {"timeout": model.time_limit} if model.time_limit else {}
    edition = {**summaries, **timeout}
    return digest(edition) if edition else ""


def check_first_runs(simulator: Simulator, stage: Stage, bank: Bank, executor: Executor) -> None:
    """Stop if the first runs of a user's model all fail, before the bank takes them for results."""
    tried = {entry.model for entry in bank.check().stages}
    if stage.model not in tried and simulator.model.is_custom:
        first_success(simulator, [stage], executor)


def first_success(
    simulator: Simulator, stages: Sequence[Stage], executor: Executor
) -> tuple[int, int]:
    """Return the place of a stage and the number of a run that succeeds, of the few tried."""
    failures, total = [], sum(map(len, stages))
    runs = ((place, run) for place, stage in enumerate(stages) for run in range(len(stage)))
    step = max(total // FIRST_RUNS, 1)  # since one corner of a grid may fail for good reason
    for place, run in islice(runs, 0, step * FIRST_RUNS, step):
        if not (failure := executor.attempt(simulator, stages[place], run).failure):
            return place, run
        failures.append(failure)
    reason, _, detail = failures[0].partition("\n")
    raise InputError(
        f"The first {len(failures)} runs of {simulator.model.name} all failed, so the study has "
        "not begun. Mend the model, its settings or its priors. "
        f"The first failed because {reason}.\n"
        f"{detail}".rstrip()
    )

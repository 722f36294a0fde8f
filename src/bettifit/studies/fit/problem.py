"""A problem sets one movie beside its simulations, and every method works from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.random import SeedSequence
from numpy.typing import NDArray

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError, SimulationError
from bettifit.bank import Run, Stage
from bettifit.bank.batches import Summaries
from bettifit.data.setup import Scales
from bettifit.data.tracks import Tracks
from bettifit.execution.executor import Executor
from bettifit.inference.abc import by_dimension, crocker_distances
from bettifit.measures.movie import MovieMeasures, measure_movies
from bettifit.observation.prepare import PreparedMovie
from bettifit.studies.crockers import labelled
from bettifit.studies.fit.candidates import bank_for, candidates_for
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.runs import MAX_HELD, Failures, Runs, RunSource
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.settings import local_executor
from bettifit.studies.simulator import Simulator
from bettifit.summaries.feature_table import FeatureTable
from bettifit.summaries.growth import COPIES_COUNT
from bettifit.summaries.visual import VisualSummary, visual_distance

MIN_SHARE_COPYING = 0.25  # of a model's runs, for its count of cells to be no prediction
_BLOCK = 250  # runs that are worked on together


@dataclass(frozen=True, kw_only=True, eq=False)
class ShownMovie:
    """Tracks, real or simulated, with what the report shows of them."""

    tracks: Tracks
    crocker: xr.DataArray
    speed: float  # median
    spacing: float  # median distance to the nearest neighbour


def summaries_of(prepared: PreparedMovie) -> dict[str, NDArray[Any]]:
    """Return the summaries of the movie itself, and refuse one that cannot be summarised."""
    tracks = prepared.tracks
    summaries = prepared.summaries.measure(tracks)
    for name, values in summaries.items():
        if np.isnan(values).any():
            raise InputError(
                f"{tracks.reading.source}: its {name} summary is not a number, so no run can "
                "be compared with it. Check the positions and times."
            )
    return summaries


@dataclass(frozen=True, kw_only=True, eq=False)
class FitProblem(RunSource):
    """A movie, and its runs read as features that can be compared with its own."""

    tracks: Tracks  # as read
    settings: FitSettings
    prepared: PreparedMovie
    observed: Mapping[str, NDArray[Any]]  # the movie's summaries
    table: FeatureTable
    # Where movies share a learner, this takes away what the set-up adds to rows of features.
    adjust: Callable[[Floats], Floats] = np.asarray

    @classmethod
    def prepare(
        cls,
        tracks: Tracks,
        request: FitRequest,
        bank: Path,
        scales: Scales | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Check the movie against the request. Nothing is simulated or written yet."""
        settings, prepared = request.settings, request.prepare(tracks, scales)
        for earlier in request.earlier.values():
            earlier.check_against(tracks)
        candidates = candidates_for(prepared, settings, request.models, request.earlier)
        return cls(
            candidates=candidates,
            bank=bank_for(bank, prepared, candidates, settings.seed),
            executor=executor or local_executor(settings),
            runs_per_model=settings.max_runs,
            tracks=tracks,
            settings=settings,
            prepared=prepared,
            observed=summaries_of(prepared),
            table=prepared.summaries.table(),
        )

    def with_tracks(self, tracks: Tracks) -> Self:
        """Return the problem of other tracks that were seen in the same set-up."""
        prepared = replace(self.prepared, tracks=tracks)
        return replace(self, prepared=prepared, observed=summaries_of(prepared))

    @cached_property
    def observed_row(self) -> Floats:
        """Return the data's features, in the columns of the runs' features."""
        return self.adjust(self.table.row(self.observed))

    @cached_property
    def measures(self) -> MovieMeasures:
        """Return what the movie shows without any model."""
        return measure_movies([self.prepared.tracks], wound=False)[0]

    def prior_runs(self, *models: str) -> dict[str, Runs]:
        """Return the runs from the priors of these models, or else of all."""
        stages = [self.first_stage(name) for name in models or self.candidates]
        simulated = self.simulate(stages, made=0 if models else self.pilot.runs)
        return {runs.stage.model: runs for runs in simulated}

    def simulate(self, stages: Sequence[Stage], made: int = 0) -> list[Runs]:
        """Fill the stages, as far as the bank has not, and read them."""
        self.fill(stages, made)
        return [self._read(stage) for stage in stages]

    def features(self, runs: Runs) -> Iterator[Floats]:
        """Yield the features of every run, a block of rows at a time."""
        stored = islice(self.successes(runs.stage), len(runs))
        return (self.adjust(self.table.row(summaries)) for _, summaries in self._blocks(stored))

    def shown(self, tracks: Tracks, known: Mapping[str, NDArray[Any]] | None = None) -> ShownMovie:
        """Return the tracks with what a report shows, from their summaries if those are `known`."""
        prepared, summary = self.prepared, self.prepared.summaries.crocker
        known = known or {k: prepared.summaries[k](tracks) for k in (VisualSummary.name, "crocker")}
        speed, spacing = known[VisualSummary.name][:2].tolist()
        crocker = labelled(known["crocker"], summary, prepared.file_frames(summary.frames))
        return ShownMovie(tracks=tracks, crocker=crocker, speed=speed, spacing=spacing)

    def replay(
        self, simulator: Simulator, parameters: Mapping[str, float], seed: SeedSequence
    ) -> ShownMovie | None:
        """Make a run again. Return None if it fails, as a user's model need not repeat itself."""
        try:
            return self.shown(simulator.tracks(parameters, seed))
        except SimulationError:
            return None

    def visual_distance(self, run: Run) -> float:
        """Return how unlike the movie a run looks, in speed, spacing and layout."""
        return float(
            visual_distance(run.summaries[VisualSummary.name], self.observed[VisualSummary.name])
        )

    def _read(self, stage: Stage) -> Runs:
        crocker = by_dimension(self.observed["crocker"][None])
        candidate = self.candidates[stage.model]
        width, failures, end = len(self.table.features), Failures(), 0
        index, (distance, visual) = np.empty(len(stage), np.int64), np.empty((2, len(stage)))
        values = {name: np.empty(len(stage)) for name in candidate.priors}
        held, extremes, copying = [np.empty((0, width))], np.empty((0, width)), 0
        for block, summaries in self._blocks(self.successes(stage, failures)):
            rows, end = slice(end, end + len(block)), end + len(block)
            index[rows] = [run.index for run in block]
            for name, column in values.items():
                column[rows] = [run.parameters[name] for run in block]
            distance[rows] = crocker_distances(by_dimension(summaries["crocker"]), crocker)[0]
            visual[rows] = visual_distance(
                summaries[VisualSummary.name], self.observed[VisualSummary.name]
            )
            features = self.adjust(self.table.row(summaries))
            copying += sum(bool(run.summaries.get(COPIES_COUNT)) for run in block)
            if rows.start < MAX_HELD:
                held.append(features[: MAX_HELD - rows.start])
            seen = np.vstack([extremes, features])
            extremes = np.array([seen.min(axis=0), seen.max(axis=0)])
        return Runs(
            stage=stage,
            attempts=len(stage),
            index=index[:end],
            quantiles=candidate.quantiles_of({k: x[:end] for k, x in values.items()}, end),
            features=np.concatenate(held),
            distance=distance[:end],
            visual_distance=visual[:end],
            extremes=extremes,
            copied=self.table.of_count & (copying > end * MIN_SHARE_COPYING),
            failures=failures.counts,
            failure_details=failures.details,
        )

    def _blocks(self, runs: Iterator[Run]) -> Iterator[tuple[list[Run], Summaries]]:
        """Yield runs with their summaries stacked: not by batch, whose size affects rounding."""
        while block := list(islice(runs, _BLOCK)):
            stacks = {name: [run.summaries[name] for run in block] for name in self.observed}
            yield block, {name: np.array(stack) for name, stack in stacks.items()}


def one_for_each_bank(problems: Sequence[FitProblem]) -> list[FitProblem]:
    """Return a problem for each distinct bank, in the order of their seeds."""
    banks = {problem.bank.folder: problem for problem in problems}
    return sorted(banks.values(), key=lambda problem: problem.bank.plan.seed)

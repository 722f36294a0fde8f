"""One movie with its candidates and its bank: what every method of inference works from."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator, SeedSequence
from numpy.typing import NDArray

from bettifit.bank import Bank, Progress, Stage, fill, given_stage, prior_stage
from bettifit.bank.stages import Kind
from bettifit.data.arrays import Floats, Ints
from bettifit.data.errors import InputError
from bettifit.data.seeds import substream
from bettifit.data.setup import Scales
from bettifit.data.tracks import Tracks
from bettifit.inference.distances import by_dimension, crocker_distances
from bettifit.studies.fit.candidates import Candidate, candidates_for, plan_for
from bettifit.studies.fit.experiment import Experiment, design
from bettifit.studies.fit.settings import FitSettings
from bettifit.summaries.features import FeatureTable
from bettifit.summaries.looks import unlikeness


@dataclass(frozen=True, kw_only=True, eq=False)
class Runs:
    """The successful runs of a stage, a row each."""

    stage: Stage
    index: Ints
    shares: Floats
    features: Floats
    distance: Floats  # from the data's crocker
    unlikeness: Floats  # to the data's looks
    failures: Counter[str]

    def __len__(self) -> int:
        return len(self.index)

    def with_failures(self, values: Floats) -> Floats:
        """`values` of the successful runs, followed by a NaN for each failed one."""
        return np.append(values, np.full(self.failures.total(), np.nan))


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    tracks: Tracks  # as read
    settings: FitSettings
    experiment: Experiment
    candidates: Mapping[str, Candidate]
    bank: Bank
    progress: Progress = lambda done, wanted: None

    @classmethod
    def prepare(
        cls, tracks: Tracks, settings: FitSettings, bank: Path, scales: Scales | None = None
    ) -> "Study":
        """Check the movie and the settings. Nothing is simulated or written yet."""
        experiment = design(tracks, settings, scales)
        candidates = candidates_for(experiment, settings)
        return cls(
            tracks=tracks,
            settings=settings,
            experiment=experiment,
            candidates=candidates,
            bank=Bank(bank, plan_for(experiment, candidates, settings.seed)),
        )

    @cached_property
    def observed(self) -> dict[str, NDArray[Any]]:
        tracks = self.experiment.tracks
        summaries = {name: recipe(tracks) for name, recipe in self.experiment.recipes.items()}
        for name, values in summaries.items():
            if np.isnan(values).any():
                raise InputError(
                    f"{tracks.reading.source}: its {name} summary is not a number, so no run can "
                    "be compared with it. Check the positions and times."
                )
        return summaries

    @cached_property
    def table(self) -> FeatureTable:
        motion = self.experiment.motion.features(self.experiment.tracks)
        return FeatureTable(tuple(motion), self.experiment.recipe)

    @cached_property
    def observed_row(self) -> Floats:
        return self.table.row(self.observed)

    def check(self) -> None:
        """Refuse a bank of other runs, and data that cannot be summarised."""
        self.bank.check()
        _ = self.observed

    def rng(self, *purpose: str) -> Generator:
        return np.random.default_rng(substream(SeedSequence(self.settings.seed), *purpose))

    def prior_runs(self) -> dict[str, Runs]:
        seed, runs = self.settings.seed, self.settings.runs
        stages = [
            prior_stage(name, candidate.priors, root_seed=seed, runs=runs)
            for name, candidate in self.candidates.items()
        ]
        return {runs.stage.model: runs for runs in self.simulate(stages)}

    def stage_at(
        self, model: str, kind: Kind, shares: Floats, density: Floats | float = np.nan
    ) -> Stage:
        """Runs at given shares of the prior. `density` is that of their draw, over the prior's."""
        candidate = self.candidates[model]
        values = candidate.values(shares)
        log_density = np.log(np.broadcast_to(density, len(shares)))
        for name, prior in candidate.priors.items():
            log_density += prior.log_density(values[name])
        return given_stage(
            model, kind, values, root_seed=self.settings.seed, log_density=log_density
        )

    def simulate(self, stages: Sequence[Stage]) -> list[Runs]:
        """Fill the stages, as far as the bank has not, and read them."""
        samplers = {name: candidate.sampler for name, candidate in self.candidates.items()}
        fill(self.bank, stages, samplers, workers=self.settings.workers, progress=self.progress)
        return [self._read(stage) for stage in stages]

    def crockers(self, runs: Runs) -> Iterator[NDArray[Any]]:
        """One at a time, since a large bank's would not fit in memory."""
        return (run.summaries["crocker"] for run in self.bank.runs(runs.stage) if not run.failure)

    def _read(self, stage: Stage) -> Runs:
        crocker = by_dimension(self.observed["crocker"][None])
        index, features, distance, unlike, failures = [], [], [], [], Counter[str]()
        for run in self.bank.runs(stage):
            if run.failure:
                failures[run.failure] += 1
                continue
            index.append(run.index)
            features.append(self.table.row(run.summaries))
            distance.append(
                crocker_distances(by_dimension(run.summaries["crocker"][None]), crocker)
            )
            unlike.append(unlikeness(run.summaries["looks"], self.observed["looks"]))
        return Runs(
            stage=stage,
            index=np.array(index, np.int64),
            shares=self.candidates[stage.model].shares(stage.parameters, len(stage))[index],
            features=np.reshape(features, (len(index), len(self.table.features))),
            distance=np.ravel(distance),
            unlikeness=np.array(unlike),
            failures=failures,
        )

"""A dry run tries each model a few times, before a fit or in its place, and stores nothing."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from bettifit.bank import Run
from bettifit.bank.batches import encoded
from bettifit.execution.dask_workers import batch_seconds_for
from bettifit.studies.fit.problem import FitProblem, ShownMovie, one_for_each_bank
from bettifit.studies.simulator import FIRST_RUNS, Simulator, check_first_runs

DRY_RUNS = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """One model's part of a dry run."""

    runs: Sequence[Run]
    planned: int  # runs that the fit would still make
    seconds: float  # for a run, on one core
    size: float  # bytes for a run
    nearest: Run | None  # to the data, in speed, spacing and layout
    movie: ShownMovie | None

    @property
    def failures(self) -> list[str]:
        """The message of each run that failed."""
        return [run.failure for run in self.runs if run.failure]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DryRun:
    """A few runs of each model for the first movie, and what the whole fit would cost."""

    problem: FitProblem
    models: Mapping[str, Sample]
    workers: int
    notes: Sequence[str] = ()
    stops_early: bool = False  # so that the fit may make far fewer runs than are planned

    @property
    def seconds(self) -> float:
        """Return the time that the simulations of the fit would take."""
        return sum(m.planned * m.seconds for m in self.models.values()) / self.workers

    @property
    def size(self) -> float:
        """Return the bytes that the bank would gain."""
        return sum(m.planned * m.size for m in self.models.values())

    def __repr__(self) -> str:
        return f"<DryRun: about {self.seconds:,.0f} s and {self.size / 1e6:,.0f} MB>"


def check_custom_models(problem: FitProblem) -> None:
    """Refuse a user's model whose first runs all fail, before anything is written."""
    for name, candidate in problem.candidates.items():
        stage = problem.first_stage(name, FIRST_RUNS)
        check_first_runs(candidate.simulator, stage, problem.bank, problem.executor)


def dry_run(
    problems: Sequence[FitProblem], later: Mapping[str, int], notes: Sequence[str]
) -> DryRun:
    """Try each model on the first movie. `later` are its runs beyond those from the prior."""
    first, banks = problems[0], one_for_each_bank(problems)
    models = {
        name: _sample(first, name, later[name] + sum(_lacking(bank, name) for bank in banks))
        for name in first.candidates
    }
    return DryRun(problem=first, models=models, workers=first.executor.runs_at_once, notes=notes)


def _lacking(problem: FitProblem, model: str) -> int:
    """Count the runs from the prior to be made. A model is run again with its chosen mechanisms."""
    missing = sum(map(len, problem.bank.missing(problem.first_stage(model))))
    is_asking = problem.candidates[model].optional_mechanisms
    return missing + problem.runs_per_model if is_asking else missing


def _first_runs(problem: FitProblem, simulator: Simulator) -> Iterator[Run]:
    stage = problem.first_stage(simulator.model.name, FIRST_RUNS)
    return (problem.executor.attempt(simulator, stage, index) for index in range(len(stage)))


def _sample(problem: FitProblem, name: str, planned: int) -> Sample:
    candidate, stage = problem.candidates[name], problem.first_stage(name)
    with tempfile.TemporaryDirectory() as scratch:
        simulator, runs, clock = (
            candidate.simulator.keeping_in(Path(scratch)),
            [],
            [time.perf_counter()],
        )
        for run in islice(_first_runs(problem, simulator), DRY_RUNS):
            runs.append(run)
            clock.append(time.perf_counter())
        kept = sum(file.stat().st_size for file in Path(scratch).rglob("*.nc")) / len(runs)
        finished = (run for run in runs if not run.failure)
        nearest = min(finished, key=problem.visual_distance, default=None)
        movie = None
        if nearest:
            movie = problem.replay(simulator, nearest.parameters, stage.seed(nearest.index))
    seconds = float(np.diff(clock)[len(runs) > 1 :].mean())  # the first may have been compiling
    batch_seconds = batch_seconds_for(problem.executor.runs_at_once)
    return Sample(
        runs=runs,
        planned=planned,
        seconds=seconds,
        size=kept + _size_in_batch(runs, max(batch_seconds / seconds, 1)),
        nearest=nearest if movie else None,
        movie=movie,
    )


def _size_in_batch(runs: Sequence[Run], batch_runs: float) -> float:
    """Return the bytes for a run, with its share of the file's own overhead."""
    sizes = [len(encoded(part)) for part in (runs[:1], runs)]
    each = max(sizes[1] - sizes[0], 0) / max(len(runs) - 1, 1)
    return each + (sizes[0] - each) / batch_runs

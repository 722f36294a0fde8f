"""Running what a bank lacks, on any number of workers."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
from joblib.externals.loky.process_executor import TerminatedWorkerError
from numpy.random import SeedSequence
from threadpoolctl import threadpool_limits

from bettifit.bank.batches import Run, Summaries, write_batch
from bettifit.bank.stages import Stage
from bettifit.bank.store import Bank
from bettifit.data.errors import InputError, SimulationError

Simulator = Callable[[Mapping[str, float], SeedSequence], Summaries]
Progress = Callable[[int, int], None]  # runs done, runs wanted

BATCH_RUNS = 20
ATTEMPTS = 3


@dataclass(frozen=True)
class _Order:
    """One run, as a worker is told of it."""

    index: int
    parameters: Mapping[str, float]
    log_density: float
    seed: SeedSequence


def fill(
    bank: Bank,
    stages: Sequence[Stage],
    simulators: Mapping[str, Simulator],
    *,
    workers: int | None = None,
    progress: Progress = lambda done, wanted: None,
    batch_runs: Mapping[str, int] | None = None,
) -> None:
    """Simulate and store every run of `stages` that the bank does not hold yet.

    `batch_runs` gives smaller batches to models that are slow.
    """
    for stage in stages:
        bank.enrol(stage)
    workers = workers or joblib.cpu_count()
    wanted = sum(map(len, stages))
    for _ in range(ATTEMPTS):
        batches = _missing_batches(bank, stages, workers, batch_runs or {})
        done = wanted - sum(len(runs) for _, runs in batches)
        progress(done, wanted)
        jobs = (
            joblib.delayed(_run_batch)(
                bank.path_of(stage, runs), simulators[stage.model], _orders(stage, runs), Path.cwd()
            )
            for stage, runs in batches
        )
        try:
            # Starting workers takes longer than a handful of runs.
            for count in _pool(workers if wanted - done > len(stages) else 1)(jobs):
                done += count
                progress(done, wanted)
        except TerminatedWorkerError:
            continue  # a lost worker is not the run's own result
        return
    if batches := _missing_batches(bank, stages, workers, {}):
        stage, runs = batches[0]
        raise InputError(
            f"{bank.folder}: workers died {ATTEMPTS} times, and runs are still missing, from run "
            f"{runs[0]} of {stage.model} on. If memory ran out, resume with fewer workers."
        )


def _missing_batches(
    bank: Bank, stages: Sequence[Stage], workers: int, batch_runs: Mapping[str, int]
) -> list[tuple[Stage, range]]:
    gaps = [(stage, gap) for stage in stages for gap in bank.missing(stage)]
    # Several batches for each worker, or the last to finish keeps the others waiting.
    size = max(1, min(BATCH_RUNS, sum(len(gap) for _, gap in gaps) // (4 * workers)))
    batches = []
    for stage, gap in gaps:
        own = min(size, batch_runs.get(stage.model, size))
        batches += [(stage, gap[at : at + own]) for at in range(0, len(gap), own)]
    # Models take turns, so that the time left is estimated from all of them.
    return sorted(batches, key=lambda batch: batch[1].start)


def _orders(stage: Stage, runs: range) -> list[_Order]:
    return [
        _Order(run, stage.parameters_of(run), stage.log_density[run], stage.seed(run))
        for run in runs
    ]


def attempt(simulator: Simulator, stage: Stage, run: int) -> Run:
    """One run of a stage, made here and not stored."""
    with threadpool_limits(1):
        return _run(simulator, *_orders(stage, range(run, run + 1)))


def _run_batch(path: Path, simulator: Simulator, orders: Sequence[_Order], here: Path) -> int:
    os.chdir(here)  # a worker may have been started for an earlier fit, in another folder
    # One thread, here as in a worker, or sums would be rounded differently.
    with threadpool_limits(1):
        write_batch(path, [_run(simulator, order) for order in orders])
    return len(orders)


def _run(simulator: Simulator, order: _Order) -> Run:
    try:
        summaries, failure = simulator(order.parameters, order.seed), ""
        for name, values in summaries.items():
            if np.isnan(values).any():
                raise SimulationError(f"its {name} summary is not a number")
    except SimulationError as error:
        summaries, failure = {}, str(error) or "failed"
    return Run(
        index=order.index,
        parameters=order.parameters,
        log_density=order.log_density,
        summaries=summaries,
        failure=failure,
    )


def _pool(workers: int) -> Callable[..., Iterator[int]]:
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_start_worker):
        return joblib.Parallel(
            workers, return_as="generator_unordered", batch_size=1, max_nbytes=None
        )


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C and stops us
    threading.Thread(target=_leave_with_parent, args=(os.getppid(),), daemon=True).start()


def _leave_with_parent(parent: int) -> None:
    """Left alone, the workers of a killed parent would linger for minutes."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)

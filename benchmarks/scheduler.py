"""What handing out and storing runs costs, on local workers and on Dask.

python benchmarks/scheduler.py [RUNS FOR EACH WORKER]

A run takes 0.2 s of CPU. Overhead is the time beyond that: on the clock, which needs a quiet
machine, and in the CPU of all processes. They start before the timing, and that is given apart.
"""

import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import dask
import numpy as np
import psutil
from distributed import Client, LocalCluster
from machine import peak_megabytes, processor

from bettifit import Prior
from bettifit._utils.cores import available_cores
from bettifit.bank import Bank, Plan, prior_stage
from bettifit.data.joint_prior import JointPrior
from bettifit.execution.dask_jobs import LEAN
from bettifit.execution.dask_workers import DaskWorkers
from bettifit.execution.executor import Executor
from bettifit.execution.local import Processes, ThisProcess

SECONDS = 0.2
CHEAP_BATCHES = 400
ROW = "{:<16}{:>8}{:>8}{:>10}{:>7}{:>10}"


class SingleRuns(DaskWorkers):
    """A batch for each run, and enough under way that no worker waits for the next."""

    batch_seconds = 0
    capacity = 32


@dataclass(frozen=True)
class Spin:
    """A simulator that takes so many seconds of CPU."""

    seconds: float
    isolated = False

    def __call__(self, parameters, seed):
        end = time.process_time() + self.seconds
        summary = np.random.default_rng(seed).integers(0, 50, (20, 100, 2), np.int16)
        while time.process_time() < end:
            pass
        return {"crocker": summary}


def timed(workers, runs, seconds):
    stage = prior_stage("toy", JointPrior({"p": Prior.uniform(0, 1)}), root_seed=0, runs=runs)
    with tempfile.TemporaryDirectory() as folder:
        bank = Bank(Path(folder), Plan(seed=0, setup=None, summaries=None, models={"toy": None}))
        began = time.perf_counter()
        Executor(workers=workers).fill(bank, [stage], {"toy": Spin(seconds)})
        return time.perf_counter() - began, len(list(Path(folder).rglob("*.nc")))


def cpu_seconds():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in family)


def measure(name, workers, count, runs, serial=None):
    """The seconds for each run."""
    start, _ = timed(workers, 2 * count, SECONDS)
    before, total = cpu_seconds(), runs * count
    wall, files = timed(workers, total, SECONDS)
    overheads = wall / (runs * SECONDS) - 1, (cpu_seconds() - before) / (total * SECONDS) - 1
    speed_up = serial * total / wall if serial else 1
    print(
        ROW.format(
            name,
            *(f"{overhead:.1%}" for overhead in overheads),
            f"{speed_up:.2f}",
            files,
            f"{start - 2 * SECONDS:.1f}",
        )
    )
    return wall / total


@contextmanager
def dask_client(count, environment):
    changes = {
        name.removeprefix("DASK_").lower().replace("__", "."): dask.config.interpret_value(value)
        for name, value in environment.items()
    }
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(changes),
        LocalCluster(n_workers=count, threads_per_worker=1, **places) as cluster,
        Client(cluster) as client,
    ):
        yield client


def main(runs):
    count = available_cores()
    print(f"{processor()}, {count} cores; {runs} runs of {SECONDS} s for each worker")
    print(ROW.format("", "clock", "CPU", "speed-up", "files", "start, s"))
    serial = measure("serial", ThisProcess(), 1, runs // 2)
    measure("local workers", Processes(count), count, runs, serial)
    with dask_client(count, {}) as client, closing(DaskWorkers(client, print)) as workers:
        measure("Dask's defaults", workers, count, runs, serial)
    with dask_client(count, LEAN) as client:
        with closing(DaskWorkers(client, print)) as workers:
            measure("Dask, lean", workers, count, runs, serial)
        with closing(SingleRuns(client, print)) as workers:
            began = time.process_time()
            wall, files = timed(workers, CHEAP_BATCHES, 0)
            cost = (time.process_time() - began) / files
    print(f"Batches of one empty run: {files / wall:.0f} a second, with the workers on these cores")
    print(f"Scheduler and study: {cost * 1e3:.1f} ms of CPU a batch, or {1 / cost:.0f} a second")
    print(f"Their peak memory: {peak_megabytes():.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)

"""A bank of one random number a run, for the tests of storing and filling."""

import time
from functools import partial
from pathlib import Path

import numpy as np

import bettifit as bf
from bettifit.bank import Bank, Plan, fingerprint, prior_stage
from bettifit.data.joint_prior import JointPrior
from bettifit.execution.executor import Executor
from bettifit.execution.queue import Part

PRIORS = {"p": bf.Prior.uniform(0, 1)}


def plan(seed=0, **models):
    models = models or {"toy": PRIORS}
    return Plan(seed=seed, setup=None, summaries=None, models=fingerprint(models))


def stage(runs=100, model="toy"):
    return prior_stage(model, JointPrior(PRIORS), root_seed=0, runs=runs)


def uniform_draw(parameters, seed):
    return {"draw": np.random.default_rng(seed).random(1)}


def _never_run(parameters, seed):
    raise AssertionError("this run should have been in the bank")


def runnable(function, isolated=False):
    """The function as the executor takes a model. A worker needs no test to unpickle it."""
    wrapped = partial(function)
    wrapped.isolated = isolated
    return wrapped


def fill(bank, stages, function, *, workers=1, part=Part(), isolated=False, **limits):  # noqa: B008
    simulators = {stage.model: runnable(function or _never_run, isolated) for stage in stages}
    Executor(workers=workers, **limits).fill(bank, stages, simulators, part=part)


def filled(folder, runs=100, simulator=uniform_draw, workers=1):
    bank = Bank(folder, plan())
    fill(bank, [stage(runs)], simulator, workers=workers)
    return [(r.index, r.parameters, r.summaries["draw"][0]) for r in bank.runs(stage(runs))]


def batch_files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/*/[0-9]*.nc")}


def is_alive(pid):
    state = Path(f"/proc/{pid}/stat")
    for _ in range(200):
        try:
            if state.read_text().rpartition(") ")[2].startswith("Z"):
                return False
        except OSError:
            return False
        time.sleep(0.05)
    return True

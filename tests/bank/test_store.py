import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from tests.execution import toy_bank
from tests.execution.toy_bank import (
    PRIORS,
    batch_files,
    fill,
    filled,
    plan,
    stage,
    uniform_draw,
)

import bettifit as bf
from bettifit._utils.errors import DoubtfulFailure, SimulationError
from bettifit.bank import Bank, given_stage
from bettifit.bank.batches import read_batch
from bettifit.execution.executor import Executor


def test_a_larger_bank_adds_only_the_new_runs(tmp_path):
    filled(tmp_path / "grown", 33)
    seen = []

    def counting(parameters, seed):
        seen.append(seed.spawn_key[-1])
        return uniform_draw(parameters, seed)

    assert filled(tmp_path / "grown", 100, counting) == filled(tmp_path / "whole")
    assert seen == list(range(33, 100))
    assert filled(tmp_path / "grown", 10, counting) == filled(tmp_path / "whole")[:10]


def test_runs_do_not_depend_on_the_other_models(tmp_path):
    bank = Bank(tmp_path / "two", plan(rival=PRIORS, toy=PRIORS))
    fill(bank, [stage(model="rival"), stage()], uniform_draw)
    assert filled(tmp_path / "two") == filled(tmp_path / "one")
    assert next(bank.runs(stage(model="rival"))).parameters != stage().parameters_of(0)


KILLED_MID_WRITE = """
import os, runpy, signal, sys
from pathlib import Path

def fsync(file, real=os.fsync, calls=[]):
    calls.append(file)
    if len(calls) == 4:
        os.ftruncate(file, 1000)
        os.kill(os.getpid(), signal.SIGKILL)
    real(file)

import bettifit.execution.queue
bettifit.execution.queue.MAX_RUNS = 20
os.fsync = fsync
runpy.run_path(sys.argv[1])["filled"](Path(sys.argv[2]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.slow
def test_a_bank_killed_mid_write_resumes(tmp_path):
    folder = tmp_path / "killed"
    killed = subprocess.run([sys.executable, "-c", KILLED_MID_WRITE, toy_bank.__file__, folder])
    assert killed.returncode == -signal.SIGKILL
    stored = batch_files(folder)
    assert len(stored) == 2
    assert filled(folder) == filled(tmp_path / "whole")
    assert stored.items() < batch_files(folder).items()


@pytest.mark.parametrize(
    ("changed", "named"),
    [
        (plan(seed=1), "seed is 0 there and 1 here"),
        (plan(toy={"p": bf.Prior.uniform(0, 2)}), r"models.toy.p is uniform\(0, 1\) there"),
        (plan(toy=PRIORS | {"revision": 2}), "models.toy.revision is not set there and 2 here"),
    ],
)
def test_a_changed_plan_is_refused(tmp_path, changed, named):
    filled(tmp_path, 5)
    with pytest.raises(bf.InputError, match=named):
        fill(Bank(tmp_path, changed), [stage()], uniform_draw)


def test_failed_runs_and_ragged_summaries_are_stored(tmp_path):
    def simulator(parameters, seed):
        if parameters["rows"] == 9:
            raise SimulationError("blew up at 5 µm")
        return {"bars": np.full((int(parameters["rows"]), 2), parameters["value"])}

    given = {"rows": [2, 9, 0, 1, 1] * 4 + [9] * 10, "value": [1, 1, 1, np.nan, np.inf] * 6}
    grid = given_stage("toy", "grid", given, root_seed=0, log_density=np.full(30, np.nan))
    bank = Bank(tmp_path, plan())
    fill(bank, [grid], simulator)
    runs = list(bank.runs(grid))
    failures = ["", "blew up at 5 µm", "", "its bars summary is not a number", ""]
    assert [run.failure for run in runs] == failures * 4 + ["blew up at 5 µm"] * 10
    bars = [run.summaries["bars"].tolist() for run in runs[:5:2]]
    assert bars == [[[1, 1], [1, 1]], [], [[np.inf, np.inf]]]


def test_a_stage_of_chosen_runs_leaves_the_prior_stage_alone(tmp_path):
    before = filled(tmp_path, 10)
    chosen = given_stage("toy", "predictive", {"p": [0.5]}, root_seed=0, log_density=[np.nan])
    bank = Bank(tmp_path, plan())
    fill(bank, [chosen], uniform_draw)
    assert [entry.kind for entry in bank.check().stages] == ["prior", "predictive"]
    assert filled(tmp_path, 10) == before


def test_a_batch_is_plain_netcdf(tmp_path):
    _, parameters, draw = filled(tmp_path, 8)[0]
    batch = xr.load_dataset(min(batch_files(tmp_path)), engine="h5netcdf")
    assert batch.parameters.sel(run=0, parameter="p") == parameters["p"]
    assert batch.summary_draw[0] == draw


def test_a_damaged_batch_is_replaced(tmp_path):
    whole = filled(tmp_path)
    damaged = min(batch_files(tmp_path))
    damaged.write_bytes(damaged.read_bytes()[:3000])
    assert filled(tmp_path) == whole
    content = bytearray(damaged.read_bytes())
    content[3000] ^= 1
    damaged.write_bytes(content)
    with pytest.raises(bf.InputError, match=f"{damaged.name}.*checksum.*Repeat the command"):
        filled(tmp_path)
    assert filled(tmp_path) == whole


def test_a_batch_without_its_seal_is_damaged_though_it_opens(tmp_path):
    whole = filled(tmp_path, 8)
    (unsealed,) = batch_files(tmp_path)
    unsealed.write_bytes(unsealed.read_bytes()[:-16])
    assert xr.load_dataset(unsealed, engine="h5netcdf").sizes["run"] == 8
    with pytest.raises(bf.InputError, match="cut short"):
        read_batch(unsealed)
    assert bf.bank_status(tmp_path).missing == 8
    assert filled(tmp_path, 8) == whole
    assert unsealed.with_suffix(".damaged").exists()


def test_a_conflict_names_an_edited_model_whatever_its_values_say():
    def conflict(stored, wanted):
        return plan(toy=stored).conflict_with(plan(toy=wanted))

    assert conflict({"definition": {"code": 1}}, {"definition": {"code": 2}}).edited_model == "toy"
    assert conflict({"label": "has changed"}, {"label": "new"}).edited_model is None


def test_a_folder_of_other_files_is_not_taken_for_a_bank(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(bf.InputError, match="not a bank"):
        filled(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_stage_that_grows_within_a_command_has_its_later_doubts_tried_too(tmp_path):
    def flaky(parameters, seed):
        if seed.spawn_key[-1] == 7:
            raise DoubtfulFailure("the disk was full")
        return uniform_draw(parameters, seed)

    bank, executor = Bank(tmp_path, plan()), Executor(workers=1)
    fill(bank, [stage(10)], flaky)
    assert [run.index for run in bank.runs(stage(10)) if run.failure] == [7]
    for runs in (5, 10):
        executor.fill(bank, [stage(runs)], {"toy": toy_bank.runnable(uniform_draw)})
    assert not any(run.failure for run in bank.runs(stage(10)))

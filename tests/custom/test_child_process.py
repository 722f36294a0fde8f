import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from tests.execution.toy_bank import (
    is_alive,
    runnable,
)

import bettifit as bf
from bettifit.bank import prior_stage
from bettifit.custom import child_process
from bettifit.data.joint_prior import JointPrior
from bettifit.execution.executor import Executor

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


HOST = """
import sys; from pathlib import Path; from bettifit.custom.child_process import run
run(["sh", "-c", "sleep 99 & echo $$ $! > pids; sleep 0.2; kill -9 $PPID; wait"], Path(), 99)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_a_program_does_not_outlive_bettifit(folder):
    assert subprocess.run([sys.executable, "-c", HOST]).returncode == -signal.SIGKILL
    assert not any(map(is_alive, Path("pids").read_text().split()))


def test_a_program_gets_the_threads_that_were_asked_for(folder):
    def simulator(parameters, seed):
        child_process.run(["sh", "-c", "echo $OMP_NUM_THREADS > threads"], folder, 9)
        return {}

    stage = prior_stage("toy", JointPrior({}), root_seed=0, runs=1)
    Executor(threads=3).attempt(runnable(simulator), stage, 0)
    assert Path("threads").read_text() == "3\n"


def test_a_program_that_a_machine_lacks_is_no_run_s_failure(folder):
    for command in (["sh", "-c", "no-such-simulator"], ["./no-such-simulator"]):
        with pytest.raises(bf.InputError, match=r"(?s)cannot run on.*no-such-simulator"):
            child_process.run(command, folder, 9)


def test_neither_a_time_limit_nor_a_full_disk_is_a_program_s_own_failure(folder, monkeypatch):
    with pytest.raises(child_process.Interrupted):
        child_process.run(["sh", "-c", "kill $$"], folder, 9)
    full = shutil.disk_usage(folder)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: full)
    with pytest.raises(OSError, match="No space left"):
        child_process.run(["false"], folder, 9)

"""No process outlives the one that needs it. These run on every system, and under Wine."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

import bettifit as bf
from bettifit._utils.errors import DoubtfulFailure
from bettifit.custom import child_process
from bettifit.execution.local import thread_limits

# A lock of the operating system's ends with its process, so it shows whether that still lives.
SLEEPER = """
import pathlib, sys, time, filelock
with filelock.FileLock("sleeper.lock"):
    pathlib.Path("asleep").touch()
    time.sleep(99)
"""
PROGRAM = """
import pathlib, subprocess, sys, time
subprocess.Popen([sys.executable, "sleeper.py"])
while not pathlib.Path("asleep").exists():
    time.sleep(0.05)
time.sleep(float(sys.argv[1]))
"""
RUNS_A_PROGRAM = """
import pathlib, sys
from bettifit.custom.child_process import run
run([sys.executable, "program.py", "99"], pathlib.Path(), 99)
"""
HAS_A_WORKER = """
import os, pathlib, subprocess, sys, time
from bettifit.execution.local import Processes

def task():
    subprocess.run([sys.executable, "program.py", "0"])
    if pathlib.Path("crash").exists():
        os._exit(1)
    time.sleep(99)

Processes(1).submit(task)
time.sleep(99)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "sleeper.py").write_text(SLEEPER)
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def sleeper_ends(seconds=20):
    assert Path("asleep").exists()
    try:
        with FileLock("sleeper.lock", timeout=seconds):
            return True
    except Timeout:
        return False


def started(code):
    """Start a command, and return it once the sleeper below it holds its lock."""
    command = subprocess.Popen([sys.executable, "-c", code])
    while not Path("asleep").exists():
        assert command.poll() is None
        time.sleep(0.05)
    return command


def test_what_a_program_leaves_running_is_ended(folder):
    child_process.run([sys.executable, "program.py", "0"], folder, 99)
    assert sleeper_ends()


@pytest.mark.slow
def test_a_time_limit_ends_what_the_program_started(folder):
    with pytest.raises(child_process.Interrupted, match="past its timeout"):
        child_process.run([sys.executable, "program.py", "99"], folder, 10)
    assert sleeper_ends()


@pytest.mark.slow
@pytest.mark.parametrize("code", [RUNS_A_PROGRAM, HAS_A_WORKER], ids=["program", "worker"])
def test_a_killed_command_leaves_no_process(code):
    with started(code) as command:
        was_alive = not sleeper_ends(0.2)
        command.kill()
    assert (was_alive, sleeper_ends()) == (True, True)


@pytest.mark.slow
def test_a_worker_that_crashes_leaves_no_process():
    Path("crash").touch()
    with started(HAS_A_WORKER) as command:
        ended = sleeper_ends()
        command.kill()
    assert ended


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (0xC000013A, child_process.Interrupted, "kept killing it"),
        (0xC0000135, bf.InputError, "cannot run on.*0xC0000135, as a DLL that it needs is missing"),
        (0xC0000139, bf.InputError, "wrong version"),
        (9009, bf.InputError, "a command is missing"),
        (0xC0000005, DoubtfulFailure, "exited with status 0xC0000005$"),
        (3, DoubtfulFailure, "exited with status 3$"),
    ],
)
def test_the_exit_statuses_of_windows_are_told_apart(folder, status, kind, words):
    def fail():
        if sys.platform == "win32":  # elsewhere a status has only eight bits
            signed = status - 2**32 * (status >= 2**31)
            child_process.run([sys.executable, "-c", f"raise SystemExit({signed})"], folder, 99)
        (folder / child_process.LOG).touch()
        raise child_process.failure_of(status, folder)

    with pytest.raises(kind, match=words) as failure:
        fail()
    assert failure.type is kind


def test_the_threads_of_apple_s_library_are_limited_too():
    assert thread_limits(3)["VECLIB_MAXIMUM_THREADS"] == "3"

"""A real `dask scheduler` and `dask worker`s on loopback. benchmarks/slurm.py has a real queue."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client
from tests.execution.toy_bank import batch_files, fill, filled, plan, stage

import bettifit as bf
from bettifit.bank import Bank
from bettifit.bank.batches import read_batch
from bettifit.custom.late_imports import LateImports
from bettifit.custom.program import Program, ProgramSettings
from bettifit.execution import dask_jobs, dask_workers
from bettifit.execution.dask_workers import DaskWorkers
from bettifit.execution.settings import ClusterSettings
from bettifit.studies.sweep import Sweep

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
WITHOUT_BETTIFIT = "import sys; sys.modules['bettifit'] = None"  # importing it then fails
STUDY = {"parameter": "k", "values": [1, 2, 4], "skip_comparison": True, "progress": False}
MODEL = """
from early import SIZE

def grow(parameters, rng):
    from late import noise
    return {"size": parameters["k"] + noise(rng, SIZE)}
"""
FILES = {
    "model.py": MODEL,
    "early.py": "SIZE = 5",
    "late.py": "from later import SCALE\nnoise = lambda rng, size: rng.normal(0, SCALE, size)",
    "later.py": "SCALE = 0.1",
}


def until(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("this never came about")


def toy(before=lambda run: None):
    """As a closure, it reaches the workers without this module and its imports."""

    def simulator(parameters, seed):
        before(seed.spawn_key[-1])
        return {"draw": np.random.default_rng(seed).random(1)}

    return simulator


def contents(bank):
    return {
        (file.parent.name, run.index): (
            run.parameters,
            run.failure,
            {name: values.tobytes() for name, values in run.summaries.items()},
        )
        for file in batch_files(bank)
        for run in read_batch(file)
    }


class Dask:
    def __init__(self, folder, ending):
        self.folder, self.ending, file = folder, ending, folder / "scheduler.json"
        options = ["--port", "0", "--scheduler-file", file]
        self.scheduler = self.start("scheduler", *options, "--preload", WITHOUT_BETTIFIT)
        self.address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]
        self.client = ending.enter_context(Client(self.address, set_as_default=False))

    def start(self, *arguments, **variables):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ | variables)
        self.ending.callback(process.wait)
        self.ending.callback(process.kill)
        return process

    def worker(self, *further, threads=1, **variables):
        options = ["--no-nanny", "--nthreads", str(threads), "--local-directory", self.folder]
        return self.start("worker", self.address, *options, *further, **variables)

    def tasks(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with ExitStack() as ending:
        yield Dask(tmp_path_factory.mktemp("dask"), ending)


@pytest.fixture(scope="module")
def lasting(dask):
    """A worker of two threads with no nanny, so nothing may end its process."""
    worker = dask.worker(threads=2)
    until(dask.client.nthreads)
    return worker


@pytest.fixture
def workers(dask, lasting):
    with closing(DaskWorkers(dask.address, print)) as workers:
        yield workers


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return filled(tmp_path_factory.mktemp("serial"))


@pytest.mark.slow
def test_workers_are_awaited_and_may_join_and_leave(dask, request, serial, tmp_path):
    def join_when_missed(notice):
        assert notice == f"Waiting for workers to join {dask.address}."
        dask.worker(DOOMED="1") if not (tmp_path / "died").exists() else None

    def kill_the_worker(run):
        if run == 17 and "DOOMED" in os.environ:
            (tmp_path / "died").write_text(str(os.getpid()))
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(60)

    def join_afterwards(done, wanted):
        if (tmp_path / "died").exists():
            request.getfixturevalue("lasting")

    with closing(DaskWorkers(dask.address, join_when_missed)) as workers:
        bank = Bank(tmp_path / "bank", plan())
        if dask.client.nthreads():
            pytest.skip("this must be the first test of its module")
        fill(bank, [stage()], toy(kill_the_worker), workers=workers, progress=join_afterwards)
    assert filled(bank.folder, simulator=None) == serial
    assert sum(len(read_batch(file)) for file in batch_files(bank.folder)) == 100


@pytest.mark.slow
def test_runs_differ_from_each_other_and_not_from_serial_ones(workers, serial, tmp_path):
    assert filled(tmp_path, 100, toy(), workers) == serial
    assert len({draw for *_, draw in serial}) == 100


@pytest.mark.slow
def test_an_interrupted_bank_resumes_and_leaves_no_task(dask, workers, serial, tmp_path):
    def interrupt(done, wanted):
        if done and (tmp_path / "stuck").exists():
            raise KeyboardInterrupt

    def stick(run):
        if run == 99:
            (tmp_path / "stuck").write_text(str(os.getpid()))
            time.sleep(600)

    bank = Bank(tmp_path / "bank", plan())
    with pytest.raises(KeyboardInterrupt):
        fill(bank, [stage()], toy(stick), workers=workers, progress=interrupt)
    stuck, stored = int(until((tmp_path / "stuck").read_text)), batch_files(bank.folder)
    until(lambda: not psutil.pid_exists(stuck) and not dask.tasks())
    assert filled(bank.folder, 100, toy(), workers) == serial
    assert stored.items() < batch_files(bank.folder).items()
    with pytest.raises(bf.InputError, match="seed is 0 there and 1 here"):
        fill(Bank(bank.folder, plan(seed=1)), [stage()], toy(), workers=workers)


@pytest.mark.slow
def test_a_run_that_never_returns_spares_its_worker(lasting, workers, serial, tmp_path):
    def hang_once(run):
        print("a model may print")
        if run == 3 and not (tmp_path / "hung").exists():
            (tmp_path / "hung").touch()
            re.fullmatch("(a+)+b", "a" * 100)  # holds the GIL

    bank = Bank(tmp_path / "bank", plan())
    fill(bank, [stage(10)], toy(hang_once), workers=workers, isolated=True, timeout=0.3)
    assert (tmp_path / "hung").exists()
    assert (filled(bank.folder, 10, None), lasting.poll()) == (serial[:10], None)


@pytest.mark.slow
def test_a_study_is_the_same_where_its_files_are_unseen(dask, lasting, tmp_path, monkeypatch):
    (code := tmp_path / "code").mkdir()
    for name, text in FILES.items():
        (code / name).write_text(text)
    monkeypatch.setattr(sys, "path", list(sys.path))
    study = STUDY | {"model": f"{code}/model.py:grow"}
    with monkeypatch.context() as patched:  # serially, and with no process to start
        patched.setattr("bettifit.studies.simulator.Simulator.isolated", False)
        bf.calibrate(output=tmp_path / "here", workers=1, **study)
    monkeypatch.setattr(
        Sweep, "check", lambda *given, real=Sweep.check: (shutil.rmtree(code), real(*given))
    )
    bf.calibrate(output=tmp_path / "there", scheduler=dask.client, timeout=99, **study)
    runs = contents(tmp_path / "there/bank")
    assert runs == contents(tmp_path / "here/bank")
    assert [failure for _, failure, _ in runs.values()] == [""] * 12
    for file in ("study.json", "bank/plan.json"):
        assert (tmp_path / "here" / file).read_text() == (tmp_path / "there" / file).read_text()
    until(lambda: not dask.tasks())  # which also shows that the client is still open


@pytest.mark.slow
def test_a_trial_s_runs_share_one_process_and_leave_no_task(dask, lasting):
    with closing(DaskWorkers(dask.client, print, trial=True)) as workers:
        assert len({workers.submit(os.getpid).result() for _ in range(3)}) == 1
    until(lambda: not dask.tasks())


@pytest.mark.slow
def test_errors_come_back_from_the_workers(workers):
    class Unloadable:
        def __reduce__(self):
            return __import__, ("absent_library",)

    with pytest.raises(ZeroDivisionError, match="On the worker"):
        workers.submit(lambda: 1 / 0).result()
    with pytest.raises(bf.InputError, match=r"cannot load the model.*absent_library"):
        workers.submit(Unloadable()).result()


def test_what_a_worker_lacks_is_not_stored_as_the_model_s_failure(tmp_path):
    (program := tmp_path / "simulate").touch(0o755)
    model = Program.of("mine", ProgramSettings(command=["simulate"], folder=tmp_path))
    program.unlink()
    with pytest.raises(bf.InputError, match="has no such file, and mine needs it"):
        model.simulate({}, None, None)
    late = LateImports.of([("psutil", sys.path), ("json", sys.path), ("absent", sys.path)])
    assert late == LateImports((), ("psutil",))
    with pytest.raises(ModuleNotFoundError, match="absent"):
        LateImports((), ("absent",)).provide()


@pytest.mark.parametrize("installed", ["edited", "absent"])
@pytest.mark.slow
def test_a_worker_without_this_bettifit_is_named(dask, workers, installed, tmp_path):
    assert workers.submit(int).result() == 0
    if installed == "edited":
        copy, ignored = tmp_path / "other/bettifit", shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(bf.__file__).parent, copy, ignore=ignored)
        (copy / "bank/stages.py").write_text("# edited")
        other = dask.worker(PYTHONPATH=str(copy.parent))
        found = rf"bettifit {bf.__version__} \(source \w+\)"
    else:
        other, found = dask.worker("--preload", WITHOUT_BETTIFIT), "no bettifit, or another version"
    address = until(lambda: _address_of(dask, other))
    message = f"The worker {address} has {found}.*Install the same"
    with pytest.raises(bf.InputError, match=message):  # it joins in mid-study
        filled(tmp_path / "bank", 1000, toy(lambda run: time.sleep(0.1)), workers)
    with (
        pytest.raises(bf.InputError, match=message),  # it is there before the first task
        closing(DaskWorkers(dask.client, print)) as later,
    ):
        later.submit(int)
    assert _address_of(dask, other) == address  # and it comes to no harm
    other.kill()
    until(lambda: address not in dask.client.nthreads())


def _address_of(dask, worker):
    return {pid: address for address, pid in dask.client.run(os.getpid).items()}.get(worker.pid)


@pytest.mark.parametrize("fate", ["SIGSTOP", "SIGKILL"], ids=["frozen", "killed"])
@pytest.mark.slow
def test_a_scheduler_that_dies_is_reported(dask, workers, fate, tmp_path, monkeypatch):
    """The last of the tests that use it."""
    monkeypatch.setattr(dask_workers, "SILENT_SECONDS", 1)
    workers.submit(int).result()
    dask.scheduler.send_signal(signal.Signals[fate])
    with pytest.raises(bf.InputError, match="scheduler has stopped answering"):
        filled(tmp_path, 100, toy(), workers)
    dask.scheduler.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("listening", [False, True], ids=["refused", "silent"])
def test_an_unreachable_scheduler_is_named(command, listening, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 0.4)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        status, _, errors = command(
            "calibrate", "--model", "wright-fisher", "-o", tmp_path, "--scheduler", address
        )
    assert status == 2
    assert f"{address}: no Dask scheduler can be reached" in errors


def test_a_missing_extra_is_named_but_only_if_runs_are_missing(serial, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_workers, "find_spec", lambda name: None)
    workers = DaskWorkers(ClusterSettings(jobs=1), print)
    with pytest.raises(bf.InputError, match=r"bettifit\[cluster\]"):
        filled(tmp_path, workers=workers)
    assert filled(tmp_path) == filled(tmp_path, workers=workers) == serial


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """SLURM's commands, which run a job at once as a process. Gives the folder of their notes."""
    (folder := tmp_path / "the queue's folder").mkdir()
    commands = {
        "sbatch": 'cat >"$Q/script"\n'
        "sh -c 'exec bash \"$Q/script\" >log-$$ 2>&1' >/dev/null 2>&1 &\n"
        'echo $! >>"$Q/jobs"; echo "Submitted batch job $!"',
        "squeue": 'for job in $(cat "$Q/jobs"); do ps -o pid=,stat= -p $job; done | grep -v Z; :',
        "scancel": 'echo "$@" >>"$Q/cancelled"',
    }
    for name, text in commands.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("Q", str(folder))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setattr(dask_jobs, "POLL_SECONDS", (0, 0))
    return folder


def hired(folder, **settings):
    settings = {"jobs": 1, "interface": "lo", "folder": folder} | settings
    return closing(DaskWorkers(ClusterSettings(**settings), print))


def listening(*processes):
    ends = (end for process in processes for end in process.net_connections())
    return {end.laddr for end in ends if end.status == psutil.CONN_LISTEN}


@pytest.mark.slow
def test_jobs_use_tls_alone_are_replaced_and_are_cancelled(queue, serial, tmp_path):
    before = listening(psutil.Process())
    with hired(queue) as workers:
        assert filled(tmp_path / "bank", 50, toy(), workers) == serial[:50]
        (private,) = queue.glob(".bettifit-jobs-*")
        assert [path.stat().st_mode & 0o777 for path in (private, private / "key")] == [
            0o700,
            0o600,
        ]
        (worker,) = psutil.Process(int((queue / "jobs").read_text())).children()
        ports = listening(psutil.Process(), worker, *worker.children()) - before
        assert [port.ip for port in ports] == ["127.0.0.1"] * 2
        for port in ports:
            with socket.create_connection(port) as plain:
                plain.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                assert not _answer(plain).startswith(b"HTTP")
        worker.kill()
        assert filled(tmp_path / "bank", 100, toy(), workers) == serial
    _, second = (queue / "jobs").read_text().split()
    assert (queue / "cancelled").read_text().split() == [second]
    assert not private.exists()
    until(lambda: not subprocess.check_output(["squeue"]))  # a worker leaves with its scheduler
    assert listening(psutil.Process()) <= before


def _answer(connection):
    try:
        return connection.recv(4)
    except ConnectionResetError:
        return b""


def test_a_refusal_in_mid_study_spares_the_jobs_that_run(queue):
    notices = []
    with ExitStack() as ending:
        settings = ClusterSettings(jobs=2, interface="lo", folder=queue)
        jobs = dask_jobs.ClusterJobs(settings, 1, notices.append, ending)
        jobs.finished = 1
        (queue / "sbatch").write_text('#!/bin/sh\nmkdir "$Q/once" && echo 0')
        jobs.maintain(threads_present=1)
        jobs.maintain(threads_present=1)
    assert ["sbatch rejected a job" in notice for notice in notices] == [True]


@pytest.mark.slow
def test_jobs_that_all_die_are_reported_with_their_log(queue, tmp_path):
    message = r"Every job has ended.*log of job \d+ ends:\nno such module"
    with (
        pytest.raises(bf.InputError, match=message),
        hired(queue, jobs=2, prologue=["echo no such module", "exit 1"]) as workers,
    ):
        filled(tmp_path / "bank", 10, toy(), workers)
    assert len((queue / "jobs").read_text().split()) == 2


@pytest.mark.parametrize(
    ("system", "submit", "directive"),
    [
        ("slurm", "sbatch", "#SBATCH -A lab"),
        ("lsf", "bsub", '#BSUB -P "lab"'),
        ("pbs", "qsub", "#PBS -A lab"),
        ("sge", "qsub", "#$ -pe smp 4"),
    ],
)
def test_a_rejected_job_is_reported(command, queue, system, submit, directive):
    (queue / submit).write_text('#!/bin/sh\ncat >"$Q/script"; echo "no such queue" >&2; exit 1')
    (queue / submit).chmod(0o755)
    (queue / "study.toml").write_text(
        f'model = "wright-fisher"\n[cluster]\nsystem = "{system.upper()}"\njobs = 3\ncores = 4\n'
        'account = "lab"\nwalltime = 02:00:00\ninterface = "lo"'
    )
    status, _, errors = command("calibrate", queue / "study.toml")
    assert status == 2
    assert f"{submit} rejected a job. Check [cluster]. It said:\nno such queue" in errors
    assert directive in (script := (queue / "script").read_text())
    assert "02:00" in script
    assert ("-S /bin/bash" in script) == (submit == "qsub")
    assert not list(queue.glob(".bettifit-jobs-*"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"memory": 8}, "memory cannot be"),
        ({"queue": "short\nrm x"}, "would not stay one name"),
        ({"runs": 5}, "no setting 'runs'.*go above the table"),
        ({"jobs": 0}, "cluster.jobs cannot be 0"),
    ],
)
def test_mistakes_in_the_table_are_named(changes, message):
    with pytest.raises(bf.InputError, match=message):
        bf.calibrate(model="wright-fisher", cluster={"jobs": 1} | changes)

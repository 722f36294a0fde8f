"""A scheduler of our own, behind TLS, and the queue's jobs that bring it workers.

dask-jobqueue writes the job scripts. Its own clusters neither report a rejected job, nor replace
one that ends, nor outlive a killed process to cancel them; so the jobs are managed here.
"""

import logging
import pkgutil
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from distributed import Security, SpecCluster

from bettifit._utils.errors import InputError
from bettifit.execution.dask_internals import WORKER_PRELOAD, SchedulerWithoutHttp
from bettifit.execution.schedulers import system_of
from bettifit.execution.settings import ClusterSettings

COMMAND_SECONDS = 25
POLL_SECONDS = (1.0, 10.0)  # between listings of the queue: at first, and at most
RETRY_SECONDS = 600
LOG_LINES = 15

# A worker's watch on itself would take 5% of a core from the runs.
LEAN = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
}
# It waits for its input to end, which even SIGKILL brings about. The last line lists the jobs.
_CLEANUP = """trap '' HUP INT TERM USR1 USR2; folder=$1; shift; jobs=$(tail -n 1)
[ -z "$jobs" ] || "$@" $jobs; rm -rf -- "$folder"
"""


class ClusterJobs:
    """The jobs that one command keeps in the queue, and the scheduler that their workers join."""

    def __init__(
        self, cluster: ClusterSettings, slots: int, notify: Callable[[str], None], ending: ExitStack
    ) -> None:
        """Start the scheduler. A job makes `slots` runs at once. Closing `ending` undoes all."""
        self._cluster, self._slots, self._system = cluster, slots, system_of(cluster)
        self._job = pkgutil.resolve_name(self._system.DASK_JOB)
        self._notify, self._retry = notify, 0.0
        self.finished = 0  # batches
        self._live: dict[str, int] = {}  # for each job, the batches finished before it
        self._unlisted: set[str] = set()
        self._to_submit, self._pause, self._polled = cluster.jobs, POLL_SECONDS[0], time.monotonic()
        self.security = Security.temporary()
        self.address = ending.enter_context(self._scheduler()).scheduler_address
        self._folder = _private_folder(cluster.folder)
        self._cleanup: Any = subprocess.Popen(
            ["sh", "-c", _CLEANUP, "bettifit", self._folder, self._job.cancel_command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        ending.callback(self._cancel)
        self._script = self._job_script()

    def maintain(self, threads_present: int) -> None:
        """Submit any jobs that are lacking, for a second at most, and find those that ended."""
        began = time.monotonic()
        may_ask = began > self._retry or not self._live
        try:
            while self._to_submit and may_ask and time.monotonic() < began + 1:
                self._submit()
        except InputError as error:
            if not (self._live and self.finished):
                raise
            self._retry = began + RETRY_SECONDS
            self._notify(f"{error}\nThe study goes on with its other jobs, and will ask again.")
        some_are_absent = threads_present < len(self._live) * self._slots
        if some_are_absent and began > self._polled + self._pause:
            self._polled, self._pause = began, min(2 * self._pause, POLL_SECONDS[1])
            self._replace_ended()

    def _scheduler(self) -> Any:
        host, interface = self._cluster.host, self._cluster.interface
        options = {"protocol": "tls", "port": 0, "security": self.security, "dashboard": False}
        place = {"host": host} if host else {"interface": interface}
        try:
            return SpecCluster(
                scheduler={"cls": SchedulerWithoutHttp, "options": options | place},
                security=self.security,
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            raise InputError(f"{error}. Check cluster.interface and cluster.host.") from error

    def _job_script(self) -> str:
        cluster, system = self._cluster, self._system
        # One worker with no nanny is enough, since each of its threads runs a child process.
        arguments = ["--nthreads", str(self._slots), "--memory-limit", "0", "--protocol", "tls"]
        arguments += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        arguments += ["--preload", WORKER_PRELOAD]
        credentials = self.security.get_tls_config_for_role("worker")
        for name in ("ca_file", "cert", "key"):
            (path := self._folder / name).touch(0o600)
            path.write_text(credentials[name])
            arguments += [f"--tls-{name.replace('_', '-')}", str(path)]
        directives = [*system.common_options(cluster.cores), *cluster.directives]
        job = self._job(
            self.address,
            name="worker",
            job_name="bettifit",
            cores=cluster.cores,
            processes=1,
            nanny=False,
            memory=f"{cluster.megabytes}MiB",
            walltime=system.walltime,
            queue=cluster.queue,
            interface=cluster.interface and shlex.quote(cluster.interface),
            python=shlex.quote(cluster.python or sys.executable),
            log_directory=".",  # of the submission, since a directive's path cannot hold a space
            job_extra_directives=directives or None,
            job_script_prologue=[
                f"cd {shlex.quote(str(Path.cwd()))}",
                *(f"export {name}={value}" for name, value in LEAN.items()),
                *cluster.prologue,
            ],
            worker_extra_args=[shlex.join(arguments)],
            **{system.DASK_ACCOUNT: cluster.account},
        )
        return job.job_script()

    def _submit(self) -> None:
        command = self._job.submit_command
        try:
            done = self._call(command, self._script)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(
                f"No job could be submitted: {error}. Run this where {command} works, or simulate "
                "here with --scheduler local."
            ) from error
        job_id = re.search(r"^(?:Submitted batch job |Job <|Your job |)(\d+)", done.stdout, re.M)
        if done.returncode or not job_id:
            raise InputError(
                f"{command} rejected a job. Check [cluster]. It said:\n"
                f"{(done.stderr + done.stdout).strip()}"
            )
        self._live[job_id[1]] = self.finished
        self._to_submit -= 1
        self._cleanup.stdin.write(" ".join(self._live).encode() + b"\n")
        self._cleanup.stdin.flush()

    def _replace_ended(self) -> None:
        """Replace each ended job in whose time the study advanced. Others would fail again."""
        try:
            listed = self._call(self._system.list_command())
        except (OSError, subprocess.TimeoutExpired):
            return
        if listed.returncode and "No unfinished job" not in listed.stderr:  # as LSF has it
            return
        unlisted = self._live.keys() - re.findall(r"^\s*(\d+)", listed.stdout, re.M)
        # Twice, since a new job may be listed late, and a log arrive late.
        ended, self._unlisted = unlisted & self._unlisted, unlisted
        for job in ended:
            self._to_submit += self._live.pop(job) < self.finished
        if not self._live and not self._to_submit:
            raise InputError(
                "Every job has ended without finishing a run. Check the walltime, memory, "
                f"prologue and python of [cluster]. {self._log_of(max(ended, key=int))}"
            )

    def _log_of(self, job: str) -> str:
        logs = [log for log in self._folder.iterdir() if job in re.findall(r"\d+", log.name)]
        texts = [path.read_text(errors="replace").strip() for path in sorted(logs)]
        lines = [line for text in texts for line in text.splitlines()[-LOG_LINES:]]
        if not lines:
            return f"Job {job} left no log. Can the nodes write to {self._folder.parent}?"
        return "\n".join([f"The log of job {job} ends:", *lines])

    def _call(self, command: str, given: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            command.split(),
            input=given,
            cwd=self._folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_SECONDS,
        )

    def _cancel(self) -> None:
        with suppress(subprocess.TimeoutExpired):  # it then goes on without us
            self._cleanup.communicate(timeout=COMMAND_SECONDS)


def _private_folder(parent: Path) -> Path:
    try:
        return Path(tempfile.mkdtemp(prefix=".bettifit-jobs-", dir=parent.expanduser())).resolve()
    except OSError as error:
        raise InputError(
            f"{parent.resolve()}: {error.strerror}. Set cluster.folder to one that you and the "
            "nodes can write to."
        ) from error

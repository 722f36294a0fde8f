"""Workers behind a Dask scheduler: the user's own, or one that we start with its jobs."""

import asyncio
import concurrent.futures as futures
import math
import operator
import pickle
import pkgutil
import sys
import time
import uuid
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

import cloudpickle

from bettifit._utils.errors import InputError, install_command
from bettifit.execution.local import BATCH_SECONDS, thread_limits
from bettifit.execution.settings import ClusterSettings

if TYPE_CHECKING:
    from bettifit.execution.dask_jobs import ClusterJobs

T = TypeVar("T")

_ON_WINDOWS = sys.platform == "win32"
CONNECT_SECONDS = 10
SILENT_SECONDS = 60  # after which a scheduler is taken for dead
BATCHES_A_SECOND = 4  # from all workers together, as each is a file
MAX_BATCH_SECONDS = 300
NOTICE_SECONDS = 600
_SENDER = uuid.uuid4().hex


class LostWorker(Exception):
    """The process that had a task ended before the task did."""


class DaskWorkers:
    """The workers of a scheduler. Nothing is imported, connected or started until a run is due."""

    losses = (LostWorker,)

    def __init__(
        self,
        where: "str | ClusterSettings | Any",
        notify: Callable[[str], None],
        threads: int = 1,
        *,
        trial: bool = False,
    ) -> None:
        """Prepare to use `where`: a scheduler's address, a `[cluster]` or a `distributed.Client`.

        A `trial` times a few runs. They all go to one worker, so that only the first compiles.
        """
        self._planned = 0  # threads, once all of a cluster's jobs have started
        if isinstance(where, ClusterSettings):
            self._planned = where.jobs * where.slots(threads)
            where = where.model_copy(update={"jobs": 1}) if trial else where
        self._where, self._notify, self._threads = where, notify, threads
        self._client: Any = None
        self._jobs: ClusterJobs | None = None
        self._started = ExitStack()
        self._under_way: set[futures.Future[Any]] = set()
        self._counting: futures.Future[int] | None = None
        self._trial, self._anchors = trial, list[Any]()
        self._checked = self._noticed = -math.inf
        self._silence = 0.0
        self.present = 0  # threads, when they were last counted

    @property
    def capacity(self) -> int:
        """The number of tasks to have under way, which follows the workers that are present."""
        # A lone task would hold all the runs, and leave none for the workers that then join.
        return max(self.present, 2)

    @property
    def runs_at_once(self) -> int:
        """The number of runs made together by the planned workers, or else by those present."""
        return self._planned or max(self.present, 1)

    @property
    def batch_seconds(self) -> float:
        """The seconds of work in a batch, for the number of workers that are present."""
        return batch_seconds_for(self.present)

    def submit(self, task: Callable[[], T]) -> "futures.Future[T]":
        """Send a task to the scheduler, connecting first if need be, and return its future."""
        if self._client is None:
            self._start()
        self._check_connection()
        future = self._in_background(self._run(cloudpickle.dumps(task)))
        self._under_way.add(future)
        future.add_done_callback(self._under_way.discard)
        return future

    def check(self) -> None:
        """Check the connection, count the workers and keep up the cluster's jobs."""
        self._check_connection()
        if (passed := time.monotonic() - self._checked) < 0.5:
            return
        self._checked = time.monotonic()
        self._count_workers(min(passed, 2))  # any more was our own pause, not the scheduler's
        if self._jobs:
            self._jobs.maintain(self.present)
        if not self.present and self._checked > self._noticed + NOTICE_SECONDS:
            self._noticed = self._checked
            awaited = "queued jobs to start" if self._jobs else f"workers to join {self._address}"
            self._notify(f"Waiting for {awaited}.")

    def release(self) -> None:
        """Cancel the tasks that are still under way."""
        for future in self._under_way.copy():
            future.cancel()

    def close(self) -> None:
        """Stop all that we started, which never includes a user's client."""
        self.release()
        for anchor in self._anchors:
            anchor.release()
        if self._counting:
            self._counting.cancel()
        self._started.close()

    def _start(self) -> None:
        if isinstance(self._where, ClusterSettings) and _ON_WINDOWS:
            raise InputError(
                "This study has a [cluster] table, and Windows cannot submit its jobs. Run it on "
                "the cluster's login node, or simulate here with --scheduler local."
            )
        for module in ("distributed", "dask_jobqueue", "cryptography"):
            needed = module == "distributed" or isinstance(self._where, ClusterSettings)
            if needed and not find_spec(module):
                raise InputError(
                    f"A cluster needs the library {module}. Run: {install_command('cluster')}"
                )
        from distributed import Client

        connect = partial(Client, timeout=CONNECT_SECONDS, set_as_default=False, name="bettifit")
        if isinstance(self._where, ClusterSettings):
            from bettifit.execution.dask_jobs import ClusterJobs

            slots = self._where.slots(self._threads)
            self._jobs = ClusterJobs(self._where, slots, self._notify, self._started)
            client = connect(self._jobs.address, security=self._jobs.security)
        elif isinstance(self._where, str):
            _check_reachable(self._where)
            client = connect(self._where)
        elif (client := self._where).asynchronous or client.status != "running":
            raise InputError("This Dask client is closed or asynchronous. Pass a new, plain one.")
        if client is not self._where:
            self._started.callback(_disconnect, client)
        self._client, self._address = client, client.scheduler.address
        self._counting = self._begin_count()
        if futures.wait([self._counting], CONNECT_SECONDS).done:
            self._in_background(self._check_installations()).result()
        self.check()

    def _in_background(self, work: Coroutine[Any, Any, T]) -> "futures.Future[T]":
        from bettifit.execution.dask_internals import in_background

        return in_background(self._client, work)

    def _begin_count(self) -> "futures.Future[int]":
        from bettifit.execution.dask_internals import count_threads

        return self._in_background(count_threads(self._client))

    def _count_workers(self, waited: float) -> None:
        if self._counting and self._counting.done():
            with suppress(OSError):
                self.present, self._silence, waited = self._counting.result(), 0, 0
            self._counting = None
        self._silence += waited
        self._counting = self._counting or self._begin_count()

    def _check_connection(self) -> None:
        if self._client.status != "running" or self._silence > SILENT_SECONDS:
            raise InputError(
                f"{self._address}: the scheduler has stopped answering. Finished runs are kept. "
                "Start it again, and repeat the command to resume."
            )

    async def _check_installations(self) -> None:
        """Refuse a worker that has another bettifit, or none. `relay` checks any that is silent."""
        from dask.task_spec import Task

        call = Task(None, operator.call, _imported("installation"))
        asking = self._client.run(operator.call, call, on_error="return")
        with suppress(OSError):  # which includes a timeout
            for worker, installed in (await asyncio.wait_for(asking, CONNECT_SECONDS)).items():
                if isinstance(installed, ImportError | AttributeError):
                    raise _mismatch(worker, f"no bettifit, or another version ({installed})")
                if isinstance(installed, str) and installed != _our_installation():
                    raise _mismatch(worker, installed)

    async def _run(self, task: bytes) -> Any:
        from distributed import KilledWorker

        key = f"bettifit-{uuid.uuid4().hex}"
        arguments = key, task, _our_installation(), _SENDER, thread_limits(self._threads)
        self._check_connection()
        if self._trial and not self._anchors:
            # A task follows its input. One that named a worker would hang if that worker left.
            self._anchors = [self._client.submit(dict, key=f"{key}-anchor")]
        future = self._client.submit(
            operator.call, _imported("relay"), *arguments, *self._anchors, key=key
        )
        try:
            worker, outcome, details = await future
        except (KilledWorker, futures.CancelledError, OSError) as error:
            self._anchors = []
            raise LostWorker from error
        except (ImportError, AttributeError, TypeError) as error:
            # A worker that joined after the first check has no `relay` like ours.
            await self._check_installations()
            installed = f"no bettifit, or another version ({error})"
            raise _mismatch(f"of {self._address} that took a task", installed) from error
        finally:
            future.release()
        match outcome:
            case "lost":
                raise LostWorker
            case "different":
                raise _mismatch(worker, details)
            case "unloadable":
                raise InputError(
                    f"The worker {worker} cannot load the model: {details}. Install what it needs "
                    "there, or stop that worker."
                )
            case "raised":
                raise pickle.loads(details)
        if self._jobs:
            self._jobs.finished += 1
        return pickle.loads(details)


def batch_seconds_for(workers: int) -> float:
    """Choose the work in a batch, so that many workers write no more files a second than a few."""
    return min(max(workers / BATCHES_A_SECOND, BATCH_SECONDS), MAX_BATCH_SECONDS)


def _imported(function: str) -> Any:
    """Return a step of a Dask task that imports a function of dask_relay.py on the worker.

    The function itself would be imported as the task is unpickled. The scheduler would then need
    bettifit too, and a worker without it could not say so.
    """
    from dask.task_spec import Task

    return Task(None, pkgutil.resolve_name, f"bettifit.execution.dask_relay:{function}")


@cache
def _our_installation() -> str:
    from bettifit.execution.dask_relay import installation

    return installation()


def _mismatch(worker: str, installed: str) -> InputError:
    return InputError(
        f"The worker {worker} has {installed}, but this study runs on {_our_installation()}. "
        "Install the same there and restart that worker, or stop it."
    )


def _check_reachable(address: str) -> None:
    """Try the address first, as a client would wait for ever on a port that says nothing."""
    from bettifit.execution.dask_internals import greet_scheduler

    greeting = asyncio.wait_for(greet_scheduler(address, CONNECT_SECONDS / 2), CONNECT_SECONDS)
    try:
        with futures.ThreadPoolExecutor(1) as thread:  # a notebook's own thread has a loop already
            thread.submit(asyncio.run, greeting).result()
    except Exception as error:  # whatever else listens there may answer anything
        cause = str(error.__cause__ or error).rpartition(">: ")[2] or "it does not answer"
        advice = "Check the address, which is like tcp://host:8786, and that the scheduler runs."
        if address.startswith("tls:"):
            advice = (
                "Check the address, and that Dask's settings name your files: "
                "distributed.comm.tls.ca-file, .client.cert and .client.key."
            )
        raise InputError(
            f"{address}: no Dask scheduler can be reached ({cause:.200}). {advice}"
        ) from error


def _disconnect(client: Any) -> None:
    with suppress(OSError):  # which includes a timeout
        client.close(timeout=CONNECT_SECONDS / 2)

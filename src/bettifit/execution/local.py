"""The interface of all workers, and the workers of this machine.

This is the only module that uses loky, whose private names pyproject.toml caps joblib for.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any, Protocol, TypeVar

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from bettifit._utils.cores import available_cores
from bettifit.execution.parent_watchdog import exit_with_parent
from bettifit.execution.signals import STOP_SIGNALS, halt

T = TypeVar("T")

BATCH_SECONDS = 3.0
IDLE_SECONDS = 300  # for which a process waits for the next stage or study
_THREAD_VARIABLES = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",  # for Apple's Accelerate, which threadpoolctl cannot limit
)


class Workers(Protocol):
    """A place to run tasks, as the executor sees it."""

    @property
    def capacity(self) -> int:
        """The number of tasks to have under way at once. It may change."""

    @property
    def runs_at_once(self) -> int:
        """The number of runs that are made together once all workers have started."""

    @property
    def batch_seconds(self) -> float:
        """The work in a batch, which weighs what a kill may lose against the number of files."""

    @property
    def losses(self) -> tuple[type[BaseException], ...]:
        """Return the errors that a task's future raises if its worker dies."""

    def submit(self, task: Callable[[], T]) -> "Future[T]":
        """Start a task, and return its future."""

    def check(self) -> None:
        """Raise an InputError if the tasks can never finish. This is called while waiting."""

    def release(self) -> None:
        """Stop the tasks that are still under way. More may be submitted later."""


class ThisProcess:
    """The command's own process, as a single worker that runs each task as it is submitted."""

    capacity = runs_at_once = 1
    losses = ()

    def __init__(self, batch_seconds: float = BATCH_SECONDS) -> None:
        self.batch_seconds = batch_seconds

    def submit(self, task: Callable[[], T]) -> "Future[T]":
        """Run the task now, and return a future that is already done."""
        future: Future[T] = Future()
        future.set_result(task())
        return future

    def check(self) -> None:
        """Do nothing, since there is no worker to lose."""

    def release(self) -> None:
        """Do nothing, since every task has already finished."""


class Processes:
    """Worker processes. Each has a pool of its own, so that one's death costs no other its work."""

    losses = (BrokenProcessPool,)
    _idle: dict[int, list[Any]] = {}  # noqa: RUF012 (by threads; shared, as starting takes seconds)

    def __init__(self, count: int, threads: int = 1, batch_seconds: float = BATCH_SECONDS) -> None:
        self.capacity = self.runs_at_once = count
        self.threads, self.batch_seconds = threads, batch_seconds
        self._busy: dict[Future[Any], Any] = {}

    def submit(self, task: Callable[[], T]) -> "Future[T]":
        """Give a task to an idle process or to a new one, and return its future."""
        idle = self._collect()
        while True:
            pool = idle.pop() if idle else self._start()
            try:
                with _ctrl_c_blocked():
                    future: Future[T] = pool.submit(_run_task, task)
            except BrokenProcessPool:
                continue
            self._busy[future] = pool
            return future

    def check(self) -> None:
        """Stop waiting for processes that have died, and pass on any request to halt."""
        self._collect()
        for pool in self._busy.values():
            for process in list(pool._processes.values()):
                if process.exitcode:
                    # If it died while sending its batch, loky would wait for the rest for ever.
                    pool._result_queue._writer.close()
                elif halt.requested:
                    with suppress(ProcessLookupError):
                        os.kill(process.pid, halt.signal_number)

    def release(self) -> None:
        """Kill the processes that are still busy."""
        self.check()
        while self._busy:
            self._busy.popitem()[1].shutdown(kill_workers=True)

    def _collect(self) -> list[Any]:
        idle = self._idle.setdefault(self.threads, [])
        idle += [self._busy.pop(future) for future in list(self._busy) if future.done()]
        return idle

    def _start(self) -> Any:
        return ProcessPoolExecutor(
            1,
            timeout=IDLE_SECONDS,
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env=thread_limits(self.threads),
        )


def processes_for(requested: int | None, threads: int) -> int:
    """Return the number of processes that is requested, or else as many as the cores can hold."""
    return requested or max(available_cores() // threads, 1)


def thread_limits(threads: int) -> dict[str, str]:
    """Return the environment in which numerical libraries start no more threads than this."""
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Block Ctrl-C, so that a worker that starts meanwhile inherits the block.

    One that is still starting would otherwise print a traceback.
    """
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # loky would start it, which lifts the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl-C and stops us
    for number in STOP_SIGNALS:
        signal.signal(number, halt.handle)
    exit_with_parent(parent)


def _run_task(task: Callable[[], T]) -> T:
    """Run a task, forgetting the signal that ended the last. A halting parent keeps sending it."""
    halt.reset()
    return task()

"""What a Dask worker runs: it hands each task to a child process, and waits.

A task changes its process's folder and thread limits, and may crash or end it. In a child, that
harms neither the worker's other threads nor, in an in-process cluster, the user's own program.
"""

import hashlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from distributed import get_worker

from bettifit.execution.dask_internals import is_abandoned

IDLE_SECONDS = 60  # for which a child waits for the next task


# By sender and environment. Children keep the modules that a user's code imports, so each serves
# one sender only.
_IDLE: dict[tuple[str, ...], list["ChildProcess"]] = {}


def installation() -> str:
    """Describe whatever must be the same on every worker for a seed to give the same run."""
    files = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    digest = hashlib.sha256(source.encode()).hexdigest()[:8]
    numpy = ".".join(_version("numpy").split(".")[:2])
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return f"bettifit {_version('bettifit')} (source {digest}), Python {python} and NumPy {numpy}"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


def relay(
    key: str, task: bytes, wanted: str, sender: str, environment: dict[str, str], *anchors: object
) -> tuple[str, str, Any]:
    """Run a pickled task in a child process, if this worker has the `wanted` installation.

    Return the worker's address, the outcome (done, raised, unloadable, lost or different) and its
    details. `anchors` serve only to draw the task to the worker that holds them.
    """
    worker = get_worker()
    idle = _IDLE.setdefault((sender, *environment.values()), [])
    try:
        child = idle.pop()
    except IndexError:
        if (installed := installation()) != wanted:
            return worker.address, "different", installed
        child = ChildProcess(environment)
    if reply := child.run(task, lambda: is_abandoned(worker, key)):
        child.wait_in(idle)
        return worker.address, *reply
    child.stop()
    return worker.address, "lost", None


class ChildProcess:
    """A process that runs one pickled task at a time, by way of dask_child.py."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="bettifit-", ignore_cleanup_errors=True)
        script = str(Path(__file__).with_name("dask_child.py"))
        # The child is told our id, since on Windows its parent may be a launcher of Python.
        arguments = [str(os.getpid()), self._scratch.name, *map(os.path.abspath, sys.path)]
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", script, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
        )
        self._retirement = threading.Timer(0, self.stop)

    def run(self, task: bytes, abandoned: Callable[[], bool]) -> tuple[str, Any] | None:
        """Return the outcome and its details, or None if the process or the task is lost."""
        self._retirement.cancel()
        replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._exchange, args=(task, replies), daemon=True).start()
        while self._process.poll() is None and not abandoned():
            with suppress(queue.Empty):
                return replies.get(timeout=0.25)
        return None

    def wait_in(self, idle: list["ChildProcess"]) -> None:
        """Join the idle children, and stop unless a task comes soon."""

        def retire() -> None:
            with suppress(ValueError):  # a task has just taken it
                idle.remove(self)
                self.stop()

        self._retirement = threading.Timer(IDLE_SECONDS, retire)
        self._retirement.daemon = True
        self._retirement.start()
        idle.append(self)

    def stop(self) -> None:
        """Kill the process, and remove its scratch folder."""
        with suppress(OSError), self._process:  # which closes its pipes, and waits
            self._process.kill()
        self._scratch.cleanup()

    def _exchange(self, task: bytes, replies: "queue.SimpleQueue[Any]") -> None:
        try:
            pickle.dump(task, self._process.stdin)
            self._process.stdin.flush()
            replies.put(pickle.load(self._process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            replies.put(None)

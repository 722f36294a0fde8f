"""Making processes end with the one that started them, even if that is killed."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1
_WATCH = "trap '' TERM USR1 USR2; read group && { read _; kill -s KILL -- \"-$group\"; }"


class GroupWatchdog:
    """A shell that kills a process group once this process is gone, and so its pipe closes."""

    def __init__(self) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # or a kill of our own group would take it too
        )

    def watch(self, group: int) -> None:
        """Tell the shell which process group to kill."""
        if self._shell.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._shell.stdin.write(b"%d\n" % group)

    def close(self) -> None:
        """End the shell, and leave the group alone."""
        with self._shell:
            self._shell.kill()


@contextlib.contextmanager
def process_tree(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program. It and all that it starts end with the block, or with this process."""
    if sys.platform == "win32":
        from bettifit.execution import windows_jobs

        with windows_jobs.process_tree(command, **options) as process:
            yield process
    else:
        with contextlib.closing(GroupWatchdog()) as watchdog:
            process = subprocess.Popen(command, start_new_session=True, **options)
            try:
                watchdog.watch(process.pid)
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def exit_with_parent(parent: int) -> None:
    """End this process with its parent, and whatever it starts with it."""
    if sys.platform == "win32":
        from bettifit.execution import windows_jobs

        windows_jobs.end_with(parent)
    else:
        watchdog = GroupWatchdog()
        os.setpgid(0, 0)
        watchdog.watch(os.getpid())
        if sys.platform == "linux":  # the kernel needs no GIL, which a stuck run may hold
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        threading.Thread(target=_watch, args=(parent, watchdog), daemon=True).start()


def _watch(parent: int, kept_open: GroupWatchdog) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)

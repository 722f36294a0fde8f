"""Running a program once: with no shell, within a time limit, and with a log."""

import contextlib
import errno
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from bettifit._utils.errors import DoubtfulFailure
from bettifit.custom.base import machine_error
from bettifit.execution.local import thread_limits
from bettifit.execution.parent_watchdog import process_tree
from bettifit.execution.signals import STOP_SIGNALS
from bettifit.execution.task import THREADS

LOG = ".bettifit.log"
OPENED = ".bettifit.opened"  # where hook/sitecustomize.py lists the files that Python opens
TAIL_LINES, TAIL_BYTES = 12, 2000
FULL_BYTES = 2**16  # left on a disk that counts as full
_KILLS = (9, *STOP_SIGNALS)  # as when memory runs out, or a job's time
_STOPPED_FROM_OUTSIDE = {
    *(-number for number in _KILLS),
    *(128 + number for number in _KILLS),  # as a shell reports them
    0xC000013A,  # Windows' status for Ctrl-C, or for a console that was closed
}
# The statuses of a program that never began, with any cause that its log would not give.
_UNRUNNABLE = {
    **dict.fromkeys((126, 127), ""),  # a shell or the loader lacks a command or a shared library
    9009: ", as a command is missing",  # from cmd.exe; the rest are from Windows' ntstatus.h
    0xC0000135: ", as a DLL that it needs is missing",
    0xC0000142: ", as a DLL that it needs could not start",
    0xC000007B: ", as it or one of its DLLs is for another processor",
    **dict.fromkeys((0xC0000138, 0xC0000139), ", as a DLL that it needs is of the wrong version"),
}


class Interrupted(DoubtfulFailure):
    """A run that was stopped from outside, and so might finish another time."""


def run(command: Sequence[str], folder: Path, timeout: float) -> None:
    """Run a command in a folder, and raise the failure that fits how it ended, if any."""
    with _started(command, folder) as process:
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise Interrupted(
                with_log(f"it kept running past its timeout of {timeout:g} s", folder)
            ) from None
    # Whatever it then did, such as fail or write half its output, is not the run's own result.
    if (disk := shutil.disk_usage(folder)).free < min(FULL_BYTES, disk.total):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder.parent))
    if status:
        raise failure_of(status, folder)


def failure_of(status: int, folder: Path) -> Exception:
    """Return the error for an exit status other than 0, on any system."""
    if status in _STOPPED_FROM_OUTSIDE:
        return Interrupted(with_log("the system kept killing it", folder))
    if status < 0:
        return DoubtfulFailure(with_log(f"it crashed with signal {-status}", folder))
    shown = f"0x{status:X}" if status >= 2**31 else status  # as Windows' manuals list them
    reason = f"it exited with status {shown}"
    if status in _UNRUNNABLE:
        return machine_error(with_log(reason + _UNRUNNABLE[status], folder))
    return DoubtfulFailure(with_log(reason, folder))


@contextlib.contextmanager
def _started(command: Sequence[str], folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with (folder / LOG).open("wb") as log, contextlib.ExitStack() as running:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": subprocess.STDOUT}
        try:
            process = running.enter_context(
                process_tree(command, cwd=folder, env=_environment(folder), **streams)
            )
        except OSError as error:
            raise machine_error(f"it could not be started\n{error}") from error
        yield process


def _environment(folder: Path) -> dict[str, str]:
    search = filter(None, [str(Path(__file__).with_name("hook")), os.environ.get("PYTHONPATH")])
    hook = {"PYTHONPATH": os.pathsep.join(search), "BETTIFIT_OPENED": str(folder / OPENED)}
    return os.environ | hook | (thread_limits(threads) if (threads := THREADS.get()) else {})


def opened_in(folder: Path) -> Iterator[tuple[str, int]]:
    """Yield each file outside the run's folder that a program in Python opened, with its flags."""
    listing = folder / OPENED
    for entry in listing.read_bytes().split(b"\0")[:-1] if listing.exists() else ():
        flags, _, path = os.fsdecode(entry).partition(" ")
        if not Path(path).is_relative_to(folder.resolve()):
            yield path, int(flags)


def with_log(reason: str, folder: Path) -> str:
    """Return the reason, and below it the end of the log."""
    with (folder / LOG).open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - TAIL_BYTES))
        lines = log.read().decode(errors="replace").strip().splitlines()[-TAIL_LINES:]
    return "\n".join([reason, "Its log ends:", *lines] if lines else [reason])

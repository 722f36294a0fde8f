"""Windows' job objects, which end a tree of processes as a process group does elsewhere.

See learn.microsoft.com/windows/win32/procthread/job-objects.
"""

import ctypes
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import wintypes
from typing import Any

# From winnt.h and winbase.h.
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_CREATE_SUSPENDED = 0x4
_NO_ERROR_DIALOGS = 0x1 | 0x2  # SEM_FAILCRITICALERRORS and SEM_NOGPFAULTERRORBOX


class _ExtendedLimits(ctypes.Structure):
    """The layout of JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

    _fields_ = (
        ("user_times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("active_processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("priority_and_scheduling", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


if sys.platform == "win32":
    import _winapi

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateJobObjectW.restype = wintypes.HANDLE

    def end_with(parent: int) -> None:
        """End this process with `parent`, and whatever it starts with either of them."""
        this = _winapi.GetCurrentProcess()
        # The parent is left with the only handle of the first job, and we keep that of the second.
        owner = _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, parent)
        move = _winapi.DUPLICATE_SAME_ACCESS | _winapi.DUPLICATE_CLOSE_SOURCE
        _winapi.DuplicateHandle(this, _job_around(this), owner, 0, False, move)
        _winapi.CloseHandle(owner)
        _job_around(this)

    @contextmanager
    def process_tree(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        """Start a program. It and all that it starts end with the block, or with this process."""
        # The program inherits this. A missing DLL or a crash would otherwise wait for a click.
        _kernel32.SetErrorMode(_kernel32.GetErrorMode() | _NO_ERROR_DIALOGS)
        # Suspended, it starts nothing before it is in the job. Its own group gets no Ctrl-C.
        flags = _CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        with subprocess.Popen(command, creationflags=flags, **options) as process:
            handle, job = int(process._handle), None  # type: ignore[attr-defined]
            try:
                job = _job_around(handle)
                ctypes.WinDLL("ntdll").NtResumeProcess(wintypes.HANDLE(handle))  # as psutil does
                yield process
            finally:
                with suppress(PermissionError):  # it is already ending
                    process.kill()
                if job:
                    _winapi.CloseHandle(job)

    def _job_around(process: int) -> int:
        """Put a process in a new job, and return the handle whose closing kills all in that job."""
        job = wintypes.HANDLE(_kernel32.CreateJobObjectW(None, None))
        limits = _ExtendedLimits(flags=_KILL_ON_JOB_CLOSE)
        if not (
            job.value
            and _kernel32.SetInformationJobObject(
                job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
            )
            and _kernel32.AssignProcessToJobObject(job, wintypes.HANDLE(process))
        ):
            raise ctypes.WinError(ctypes.get_last_error())
        return job.value

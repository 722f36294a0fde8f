"""Stopping at a scheduler's time limit, with the runs that have finished kept."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bettifit._utils.errors import Stopped

# Before they kill a job, SLURM and PBS send the first, Grid Engine the second and LSF the third.
STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)
]
GRACE_SECONDS = 5  # for workers to hand in what they have


class Halted(BaseException):
    """The end of the run that is under way, at a signal."""


class _Halt(threading.local):
    """A request to stop. Only the main thread gets signals, so only its work is halted."""

    signal_number = 0  # of the signal that has asked to stop, if one has
    deadline = math.inf
    _in_run = False

    @property
    def requested(self) -> bool:
        """Tell whether a signal has asked the runs to stop."""
        return bool(self.signal_number)

    @property
    def overdue(self) -> bool:
        """Tell whether the deadline for stopping has passed."""
        return time.monotonic() > self.deadline

    def handle(self, number: int, frame: object) -> None:
        """Note a signal, and end the run that is under way."""
        self.signal_number, self.deadline = (
            number,
            min(self.deadline, time.monotonic() + GRACE_SECONDS),
        )
        if self._in_run:
            self._in_run = False
            raise Halted

    def reset(self) -> None:
        """Forget the request and its deadline."""
        self.signal_number, self.deadline = 0, math.inf

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Let a signal that would end the process at once end it after the block."""
        is_main = threading.current_thread() is threading.main_thread()
        unhandled = [
            number for number in STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL
        ]
        fatal = unhandled if is_main else []
        for number in fatal:
            signal.signal(number, self.handle)
        try:
            yield
        finally:
            for number in fatal:
                signal.signal(number, signal.SIG_DFL)
            if received := self.signal_number:
                self.reset()
                raise Stopped(128 + received)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let a signal end the block with `Halted`."""
        self._in_run = True
        try:
            if self.requested:
                raise Halted
            yield
        finally:
            self._in_run = False
            if self.requested:  # a model that caught the first one has no result to trust
                raise Halted


halt = _Halt()

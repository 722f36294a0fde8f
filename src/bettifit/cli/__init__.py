"""The `bettifit` command: arguments in, one call to the API, messages out."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from bettifit._utils.errors import InputError, Stopped
from bettifit._utils.wording import command_line_spelling
from bettifit.cli.interrupts import Interrupts

_STOPPED = "stopped. Any finished simulations are kept, and the same command resumes."
_NO_ROOM = {
    errno.ENOSPC: "the disk is full. Free some space",
    errno.EDQUOT: "your quota of disk is used up. Free some space",
    errno.EFBIG: "a file would pass the limit on its size (see ulimit -f). Raise the limit",
}


@command_line_spelling()
def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake exits 2, with one message and no traceback."""
    interrupts = Interrupts(until_exit=arguments is None)
    try:
        with interrupts:
            _run(arguments)
    except BaseException as error:
        if interrupts.heard or isinstance(error, KeyboardInterrupt):
            _leave(130, _STOPPED)
        _explain(error)
        raise


def _run(arguments: Sequence[str] | None) -> None:
    # Importing and compiling make millions of objects, and collecting as often as usual is slow.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # collecting them on the way out takes half a second
    _spare_bytecode()
    # These load here, so that Ctrl-C is heard meanwhile.
    from cyclopts import CycloptsError

    from bettifit.cli.commands import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal can show "µm"
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from None
    finally:
        _flush()


def _spare_bytecode() -> None:
    """Write no bytecode under a limit on the size of files.

    Python 3.11 would cache modules cut short, for good.
    """
    if sys.platform != "win32":
        import resource

        if resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
            sys.dont_write_bytecode, os.environ["PYTHONDONTWRITEBYTECODE"] = True, "1"


def _flush() -> None:
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes on exit
        raise


def _explain(error: BaseException) -> None:
    """Leave with a message, unless the error is a fault of bettifit's."""
    match error:
        case BrokenPipeError():  # the reader, such as `head`, has had enough
            sys.exit(141)
        case Stopped(code=int(status)):
            _leave(status, _STOPPED)
        case InputError():
            _leave(2, f"error: {error}")
        case OSError(errno=int(number)) if number in _NO_ROOM:
            place = f"{error.filename}: " if error.filename else ""
            _leave(
                2,
                f"error: {place}{_NO_ROOM[number]}, and repeat the command. Any earlier result and "
                "finished simulations are kept.",
            )
        case OSError():
            _leave(2, f"error: {error}. Check the path, its permissions and the free space.")


def _leave(status: int, message: str) -> NoReturn:
    print(f"bettifit: {message}", file=sys.stderr)
    sys.exit(status)

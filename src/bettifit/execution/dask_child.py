"""The script of a child process that runs a Dask worker's tasks. See dask_relay.py."""

import os
import pickle
import sys
import tempfile
import traceback
from contextlib import suppress
from typing import Any

import cloudpickle


def serve(worker: str, scratch: str, *search_path: str) -> None:
    """Run the tasks that arrive on standard input, and write their outcomes to standard output."""
    tempfile.tempdir, sys.path[:] = scratch, search_path
    # A model that reads or prints must not touch the pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    from bettifit.execution.parent_watchdog import exit_with_parent  # from the worker's search path

    exit_with_parent(int(worker))
    with suppress(EOFError):
        while True:
            pickle.dump(_outcome(pickle.load(requests)), replies)
            replies.flush()
            sys.stdout.flush()


def _outcome(pickled: bytes) -> tuple[str, Any]:
    try:
        task = pickle.loads(pickled)
    except Exception as error:
        return "unloadable", f"{type(error).__name__}: {error}"
    try:
        return "done", cloudpickle.dumps(task())
    except Exception as error:
        error.add_note(f"On the worker:\n{traceback.format_exc()}")
        return "raised", cloudpickle.dumps(error)


if __name__ == "__main__":
    serve(*sys.argv[1:])

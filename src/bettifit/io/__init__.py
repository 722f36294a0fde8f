"""Files to data. Each format is one module, registered in `FORMATS`."""

import os
from pathlib import Path
from typing import Protocol

from bettifit.data.errors import InputError
from bettifit.data.tables import Table
from bettifit.data.tabular import tracks_from_table
from bettifit.data.tracks import Tracks
from bettifit.io import delimited

__all__ = ["read_tracks"]


class Format(Protocol):
    """What a format's module provides."""

    def recognises(self, path: Path) -> bool: ...

    def read(self, path: Path) -> Table: ...


# The first to recognise a path reads it, so the plain table, which takes any file, comes last.
FORMATS: list[Format] = [delimited]


def read_tracks(
    path: str | os.PathLike[str],
    *,
    interval: float | None = None,
    length_unit: str | None = None,
    time_unit: str | None = None,
) -> Tracks:
    """Read cell tracks from a delimited table, which may be compressed.

    The table needs `x`, `y`, and frame numbers or times. `interval` is the time from one frame
    number to the next. The units label a table that states none; nothing is rescaled.
    `.describe()` on the result says what was read and what was left out.
    """
    file = Path(path).expanduser()
    try:
        reader = next((format for format in FORMATS if format.recognises(file)), None)
        if reader is None:
            cause = "this is a folder" if file.is_dir() else "there is no such file"
            raise InputError(f"{file}: {cause}. Give the path of a table of tracks.")
        table = reader.read(file)
    except OSError as error:
        raise InputError(
            f"{file}: {error.strerror}. Check the path and its permissions."
        ) from error
    return tracks_from_table(table, interval=interval, length_unit=length_unit, time_unit=time_unit)

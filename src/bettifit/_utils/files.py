"""Ways to write a file so that a crash never leaves half of one."""

import io
import itertools
import ntpath
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bettifit._utils.errors import InputError

MAX_WINDOWS_PATH = 259  # characters, unless an administrator has allowed long paths


@contextmanager
def replacing(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` once the block has finished writing it.

    Without `overwrite`, a file that has appeared at `path` stays, and the new one goes beside it.
    """
    # The name keeps only its endings, from which pandas picks the compression, to be short.
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{''.join(path.suffixes[-2:])}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if not overwrite and os.path.lexists(path):
            names = (path.with_name(f"new-{number}-{path.name}") for number in itertools.count(1))
            beside = partial.rename(next(name for name in names if not os.path.lexists(name)))
            raise InputError(
                f"{path}: this file appeared while the command ran, and was not replaced. The new "
                f"one is {beside}."
            )
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write bytes to a file, which is replaced only once they are all on disk."""
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write text as UTF-8 to a file, which is replaced only once it is all on disk."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_netcdf(path: Path, data: Any) -> None:
    """Write an xarray object through memory, since HDF5 crashes when a write to disk fails."""
    data.to_netcdf(content := io.BytesIO(), engine="h5netcdf")
    write_bytes(path, content.getvalue())


def with_room(folder: Path, characters: int) -> Path:
    """Return a spelling of a folder below which Windows allows so many more characters."""
    if sys.platform == "win32":
        return Path(windows_path_with_room(os.path.abspath(folder), characters) or folder)  # noqa: PTH100
    return folder


def windows_path_with_room(absolute: str, characters: int) -> str | None:
    """Return the extended form of a path, which has no limit, or None if it needs none."""
    if len(absolute) + characters <= MAX_WINDOWS_PATH or absolute.startswith("\\\\?\\"):
        return None
    is_on_server = ntpath.splitdrive(absolute)[0].startswith("\\\\")
    return rf"\\?\UNC{absolute[1:]}" if is_on_server else rf"\\?\{absolute}"


def check_closed(path: Path) -> None:
    """Refuse a file that could not be replaced, as on Windows while Excel has it open."""
    try:
        os.rename(path, path)  # noqa: PTH104 (it changes nothing, but needs the same access)
    except PermissionError:
        raise InputError(
            f"{path}: this file cannot be replaced. If it is open in another program, such as "
            "Excel, close it and repeat the command."
        ) from None
    except (FileNotFoundError, NotADirectoryError):
        pass


def check_folder(folder: Path) -> None:
    """Refuse a folder that could not be made or written to."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest}: this is a file, not a folder. Name a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: you may not write here. Name another folder.")

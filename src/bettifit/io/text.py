"""Open a text file, compressed or not, within a limit on its size."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Generator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import IO, Any

from bs4 import UnicodeDammit

from bettifit.data.errors import InputError

MAX_BYTES = 2 * 1024**3
_CHUNK = 1024**2
_HEAD = 16 * 1024


def open_text(path: Path) -> IO[str]:
    """The file's text, held in memory so that a reader can go over it again."""
    data = _read_bytes(path)
    if len(data) < 4:  # at most a byte-order mark
        raise InputError(f"{path}: the file is empty. Export it again.")
    decoded = _decode(data)
    if "\0" in (decoded.unicode_markup or ""):
        raise InputError(f"{path}: this is a binary or damaged file, not text. Export it as CSV.")
    return io.TextIOWrapper(io.BytesIO(data), decoded.original_encoding, errors="replace")


def head(path: Path) -> str:
    """Enough of a file's start to tell its format; nothing for a pipe, which is read only once."""
    if not path.is_file():
        return ""
    with closing(chunks(path, _HEAD)) as pieces:
        return _decode(next(pieces, b"")).unicode_markup or ""


def chunks(path: Path, size: int = _CHUNK) -> Generator[bytes, None, None]:
    """The file's unpacked bytes, a piece at a time."""
    unpack = _UNPACKERS.get(path.suffix.lower(), nullcontext)
    total = 0
    with path.open("rb") as file:
        try:
            with unpack(file) as stream:
                while chunk := stream.read(size):
                    yield chunk
                    total += len(chunk)
                    if max(total, path.stat().st_size) > MAX_BYTES:
                        raise InputError(
                            f"{path}: holds over the limit of {MAX_BYTES:,} bytes. "
                            "Export fewer columns or frames."
                        )
        except (
            OSError,
            EOFError,
            RuntimeError,
            lzma.LZMAError,
            zipfile.error,
            zlib.error,
        ) as error:
            raise InputError(
                f"{path}: cannot be unpacked ({error}). Copy or export it again."
            ) from error


def _read_bytes(path: Path) -> bytes:
    data = io.BytesIO()
    data.writelines(chunks(path))
    return data.getvalue()


def _decode(data: bytes) -> UnicodeDammit:
    # A byte-order mark decides, or else the first encoding that fits. Statistical detectors
    # have too few letters to go by in a table of numbers, and garble its "µm".
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it holds {len(names)} files, not one table")
    return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}

"""Finding the files that a user's code or program reads."""

import glob
import os
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from bettifit.bank import inputs
from bettifit.bank.inputs import ABSENT, Use
from bettifit.custom.fingerprint import is_installed
from bettifit.custom.hook.bettifit_lookups import tell_lookups
from bettifit.execution.task import note

MAX_SCANNED_BYTES = 2**25
# Compiled libraries open these by themselves, which Python's audit hook does not see.
NATIVE_SUFFIXES = (
    *(".h5", ".hdf5", ".hdf", ".h5ad", ".nc", ".mat", ".parquet", ".feather", ".arrow", ".pt"),
    *(".onnx", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".nii", ".gz", ".vtk", ".vtu", ".vti"),
)
_NEVER_INPUTS = (  # of a program that names them
    *(".log", ".out", ".err", ".lock", ".pid", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".f"),
    *(".f90", ".go", ".rs", ".o", ".a"),
)
_OF_THE_MACHINE = (
    *map(Path, ("/dev", "/proc", "/sys", "/etc", "/System", "/Library", "/private/etc")),
    *(
        Path(root, folder)
        for root in ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
        for folder in ("bin", "sbin", "lib", "lib64", "share/zoneinfo", "share/fonts", "conda-meta")
    ),
    Path("/usr/share"),
    Path(os.environ.get("SYSTEMROOT", "/dev")),
)
_CLOCK_SLACK = 0.02  # seconds by which a file's time may lag the clock
# A path in quotation marks, or one without spaces. Whatever follows `>` is an output.
_PATH = re.compile(rb""">\s*\S+|["']((?:[A-Za-z]:|/)[^"'\n\0]{2,400})["']|(/[\w./+@-]{2,400})""")
_WRITING = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL
_WATCHES: list["Watch"] = []  # not a context variable, as a model may start threads


class Watch:
    """The files that some code touches, from now until `uses` is called."""

    def __init__(self) -> None:
        self._began, self._folder = time.time(), Path.cwd()
        self._read, self._named, self._written = set[Path](), set[Path](), set[Path]()
        self._absent, self._patterns, self._scanned = set[Path](), set[Path](), set[str]()

    def open(self, name: Any, flags: int) -> None:
        """Note that a file is about to be opened."""
        if not (path := self._path_of(name)):
            return
        if flags & _WRITING:
            self._written.add(path)
        elif flags & os.O_RDWR:
            self._named.add(path)
        else:
            with suppress(ValueError):  # an import reads only the bytecode, if it has some
                path = Path(source_from_cache(str(path))) if path.suffix == ".pyc" else path
            self._read.add(path)
            if not os.path.lexists(name) and path.suffix != ".py":
                self._absent.add(path)

    def name(self, names: Iterable[Any]) -> None:
        """Note files that may be read where no hook can see it."""
        self._named.update(filter(None, map(self._path_of, names)))

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Take an audit event, as listed in docs.python.org/3/library/audit_events.html."""
        match event, arguments:
            case "open", (name, _, flags):
                self.open(name, flags)
            case "os.remove", (name, _):
                self.open(name, os.O_WRONLY)
            case "os.rename", (source, target, *_):
                self.open(source, os.O_WRONLY)
                self.open(target, os.O_WRONLY)
            case "sqlite3.connect" | "ctypes.dlopen", (name,):
                self.name([name])
            case "subprocess.Popen" | "os.system", _:
                command = arguments[event == "subprocess.Popen"]
                for text in command if isinstance(command, list) else [command]:
                    line = os.fsdecode(text).replace(os.sep, "/")  # shlex would drop backslashes
                    words = [line, *shlex.split(line.partition(">")[0])]
                    self.name(word.rpartition("=")[2] for word in words)
            case "glob.glob", (pattern, _):
                self._patterns.update(filter(None, [self._path_of(pattern)]))
            case "pathlib.Path.glob", (folder, pattern):
                self.hear("glob.glob", (Path(glob.escape(str(folder)), pattern), False))
            case "pathlib.Path.rglob", (folder, pattern):
                self.hear("pathlib.Path.glob", (folder, f"**/{pattern}"))
            case "os.listdir" | "os.scandir", (folder,):
                if event == "os.scandir":  # as a search does in every folder on its way
                    self._scanned.add(
                        str(self._path_of(Path(glob.escape(str(folder or ".")), "*")))
                    )
                self.hear("pathlib.Path.glob", (folder or ".", "*"))

    def uses(self) -> list[Use]:
        """Return what the code did with each file of the user's."""
        touched = self._read | self._named | self._written
        possible_uses = (
            self._use_of(path) for path in touched if not _is_foreign(self._folder / path)
        )
        uses = [use for use in possible_uses if use]
        read = {use.path for use in uses if use.kind == "read"}
        for pattern in (str(p) for p in self._patterns if not _is_foreign(self._folder / p)):
            matches = inputs.matches_of(pattern)
            if read.issuperset(matches) if matches else self._may_await(pattern):
                uses.append(Use("listed", pattern, inputs.digest_of_listing(pattern)))
        return uses

    def _may_await(self, pattern: str) -> bool:
        """Tell whether a pattern that matches nothing is for the user's files, and not outputs."""
        if pattern in self._scanned:
            return False
        place = self._folder / pattern
        outputs = (self._folder / path for path in self._written | self._named)
        return not (_was_scratch(place) or any(p.match(str(place)) for p in outputs))

    def _path_of(self, name: Any) -> Path | None:
        if not isinstance(name, str | bytes | os.PathLike):
            return None  # the number of a file that is open already
        path = Path(os.fsdecode(name))
        return path if path.is_absolute() or Path.cwd() == self._folder else path.absolute()

    def _use_of(self, path: Path) -> Use | None:
        file = self._folder / path
        is_file = os.path.isfile(file)  # noqa: PTH113 (which takes any text, however long)
        if path in self._written or file in self._written:
            return Use("written", str(path)) if is_file else None
        if not is_file:
            is_sought = path in self._absent and not (path.is_absolute() and _was_scratch(file))
            return Use("read", str(path), ABSENT) if is_sought else None
        facts, digest = file.stat(), inputs.digest_of_file(str(file))
        if self._began - _CLOCK_SLACK <= facts.st_mtime <= time.time() + _CLOCK_SLACK:
            return Use("fresh", str(path), digest)
        if path not in self._read and (not facts.st_size or path.suffix.lower() in _NEVER_INPUTS):
            return None
        is_near = path.is_relative_to(self._folder)
        relative = str(path.relative_to(self._folder)) if is_near else ""
        return Use("read" if path in self._read else "named", str(path), digest, relative)


@contextmanager
def watching(named: Iterable[Path] = ()) -> Iterator[None]:
    """Note the files that Python code opens or looks for in the block, and those `named`."""
    _listen()
    _WATCHES.append(watch := Watch())
    watch.name(named)
    end_lookups = tell_lookups(lambda path: _hear("open", (path, "r", os.O_RDONLY)))
    try:
        yield
    finally:
        end_lookups()
        _WATCHES.remove(watch)
        note(watch.uses())


@cache  # since a hook cannot be removed
def _listen() -> None:
    sys.addaudithook(_hear)


_EVENTS = frozenset(
    {"open", "os.remove", "os.rename", "os.listdir", "os.scandir", "os.system", "glob.glob"}
    | {"pathlib.Path.glob", "pathlib.Path.rglob", "sqlite3.connect", "ctypes.dlopen"}
    | {"subprocess.Popen"}
)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _WATCHES or event not in _EVENTS:
        return
    caller = sys._getframe(1).f_globals.get("__name__", "")
    # Tracebacks and warnings read source code to show it, and imports list folders to search them.
    if caller == "tokenize" or (event == "os.listdir" and "importlib" in caller):
        return
    with suppress(OSError, ValueError, TypeError):  # an error here would be raised in the model
        _WATCHES[-1].hear(event, arguments)


def _was_scratch(file: Path) -> bool:
    """Tell whether a file lay in a temporary folder that is gone by now."""
    remaining = next((folder for folder in file.parents if folder.is_dir()), file.parent)
    return remaining != file.parent and remaining == Path(tempfile.gettempdir())


def _is_foreign(file: Path) -> bool:
    """Tell whether a file is a library's, the machine's or our own scratch, and not the user's."""
    scratch = Path(tempfile.gettempdir())
    if file.is_relative_to(scratch) and str(file.relative_to(scratch)).startswith("bettifit-"):
        return True
    is_below_home = file.is_relative_to(Path.cwd())  # a project may itself lie in a cache
    return (
        is_installed(file)
        or any(map(file.is_relative_to, _OF_THE_MACHINE))
        or inputs.is_clutter(file.relative_to(Path.cwd()) if is_below_home else file)
        or not {".matplotlib", "Caches"}.isdisjoint(file.parts)
    )


def named_in(texts: Iterable[str], files: Iterable[Path]) -> tuple[Path, ...]:
    """Find the files whose paths stand in a program's arguments, scripts or settings.

    A path may follow a variable, as in `$HOME/gain.txt` or `$(dirname $0)/gain.txt`.
    """
    sources = [(os.fsencode(text), Path.home(), False) for text in texts]
    for file in files:
        if file.is_file() and file.stat().st_size <= MAX_SCANNED_BYTES and not _is_foreign(file):
            sources.append((file.read_bytes(), file.parent, file.suffix == ".py"))
    candidates = set[Path]()
    for content, folder, is_watched in sources:
        for text in {os.fsdecode(quoted or bare) for quoted, bare in _PATH.findall(content)}:
            if text and (not is_watched or text.lower().endswith(NATIVE_SUFFIXES)):
                candidates |= {
                    Path(text),
                    folder / text.lstrip("/"),
                    Path.home() / text.lstrip("/"),
                }
    return tuple(sorted(filter(os.path.isfile, candidates)))

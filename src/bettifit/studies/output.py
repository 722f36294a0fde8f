"""Writing to an output folder so that no work is lost. docs/output.md gives the rules.

    with OutputFolder(folder, "result").claimed() as output:
        output.check(names)  # before the slow work
        ...  # write those files in output.staging
        output.publish()

Plain files cannot be swapped all at once. So the moves are listed in a journal before the first is
made, all the old files leave before a new one arrives, and the next command finishes the list.
"""

import errno
import hashlib
import itertools
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal, Self

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout
from pydantic import AfterValidator, BaseModel, ValidationError

from bettifit._utils.errors import InputError
from bettifit._utils.files import check_closed, check_folder, write_text

CLAIM = "study.json"
EXPORT = "export"  # holds the export of the folder's result, unless the user puts it elsewhere
PREVIOUS = "previous"  # holds the files that were replaced
SET_ASIDE = "set-aside"  # holds new files that could not be put in their places
PRIVATE = ".bettifit"
_DISCARDED = f"{PRIVATE}/old"
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)  # as some network drives answer
_TOO_LONG = (errno.ENAMETOOLONG, errno.ENOENT)  # the second is Windows' answer
MAX_NAME = 80  # characters to allow for a file's path within the folder

# Each kind of output has a record of its own, so several may share a folder.
Kind = Literal["result", "dry-run", "export", "tumour", "array"]
_EXPORTABLE = ("result", "tumour")


def _check_inside(name: str) -> str:
    path = PureWindowsPath(name)  # which takes either separator
    if path.anchor or ".." in path.parts or not path.parts:
        raise ValueError(f"{name} lies outside the folder.")
    return name


_Name = Annotated[str, AfterValidator(_check_inside)]


class _FileRecord(BaseModel):
    """The files that were last written, with the SHA-256 digest of each."""

    format: Literal[1] = 1
    files: dict[_Name, str]


class _Journal(BaseModel):
    """The moves that replace one set of files with another, in order."""

    outgoing: list[_Name]  # from the folder to `kept_in`
    kept_in: _Name
    incoming: list[_Name]  # from the staging folder to the folder


@dataclass(frozen=True)
class OutputFolder:
    """A folder in which one kind of output is replaced whole or not at all."""

    path: Path
    kind: Kind

    @property
    def staging(self) -> Path:
        """The folder in which new files wait until all of them are written."""
        return self.path / PRIVATE / "new"

    @property
    def has_record(self) -> bool:
        """Tell whether the folder has a record of its files. One of format 1 has none."""
        return self._recorded_digests() is not None

    @property
    def files(self) -> list[Path]:
        """The files that were last written, whether or not they are still there."""
        return [self.path / name for name in self._recorded_digests() or ()]

    @contextmanager
    def claimed(self) -> Iterator[Self]:
        """Refuse other commands within the block. If nothing is written, no trace is left.

        A folder whose files could not be replaced is refused here, before any work.
        """
        check_folder(self.path)
        created = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            with _locked(self.path):
                try:
                    self._finish_or_discard()
                    self.staging.mkdir()
                    self._check_room()
                    for name in self._replaceable_files():
                        check_closed(self.path / name)
                    yield self
                finally:
                    self._finish_or_discard()
        except OSError as error:
            if PRIVATE in Path(str(error.filename)).parts:
                error.filename = str(self.path)
            raise
        finally:
            _remove_empty([self.path / PRIVATE, *created])

    def recover(self) -> None:
        """Finish a replacement that a killed command left half done, if there is one."""
        if self._journal.exists():
            with self.claimed():
                pass

    def check(self, names: Iterable[str]) -> None:
        """Refuse to replace a file that bettifit did not write, or that has changed since."""
        for name in (PREVIOUS, SET_ASIDE):
            check_folder(self.path / name)
        if reason := self._reason_to_refuse(names):
            raise InputError(f"{reason} Rename or move it, or choose another output folder.")

    def publish(self, *, overwrite: bool = False, retire: Collection[str] = ()) -> Path | None:
        """Put the staged files in place, and return the folder that keeps those they replaced.

        With `overwrite`, any file that is in the way is moved there. So are those named in
        `retire`. If the old files were the same as the new, they are not kept.
        """
        staged = {
            file.relative_to(self.staging).as_posix(): _digest(file)
            for file in sorted(self.staging.rglob("*"))
            if file.is_file()
        }
        (self.staging / PRIVATE).mkdir()
        write_text(
            self.staging / self._record_name, _FileRecord(files=staged).model_dump_json(indent=2)
        )
        if not overwrite and (reason := self._reason_to_refuse(staged)):
            raise self._set_aside(reason)

        recorded = self._recorded_digests() or {}
        present = {
            name: _digest(self.path / name)
            for name in (*recorded, *staged, *retire)
            if os.path.lexists(self.path / name)
        }
        # A file that was edited, and that nothing replaces, stays where it is.
        leaving = {*staged, *retire}
        old = [name for name in present if name in leaving or present[name] == recorded[name]]
        differs = any(present[name] != staged.get(name) for name in old if name != CLAIM)
        kept = _next_numbered_folder(self.path / PREVIOUS) if differs else None
        if differs and self.kind in _EXPORTABLE:
            old += self._exported_files()  # or they would pass for the new result's
        if (self.path / self._record_name).exists():
            old.append(self._record_name)
        journal = _Journal(
            outgoing=sorted(old, key=_arrival_order, reverse=True),
            kept_in=kept.relative_to(self.path).as_posix() if kept else _DISCARDED,
            incoming=sorted([self._record_name, *staged], key=_arrival_order),
        )
        write_text(self._journal, journal.model_dump_json())
        try:
            self._apply(journal)
        except OSError as error:  # Windows, for one, moves no file that a spreadsheet has open
            self._undo(journal)
            raise self._set_aside(f"{error.filename}: {error.strerror}.") from error
        return kept

    @property
    def _record_name(self) -> str:
        return f"{PRIVATE}/{self.kind}-files.json"

    @property
    def _journal(self) -> Path:
        return self.path / PRIVATE / "moves.json"

    def _recorded_digests(self) -> dict[str, str] | None:
        try:
            return _FileRecord.model_validate_json(
                (self.path / self._record_name).read_bytes()
            ).files
        except (FileNotFoundError, ValidationError):
            return None

    def _check_room(self) -> None:
        """Refuse a folder so deep that the system would not take the paths of its files."""
        probe = self.staging / ("x" * MAX_NAME)
        try:
            probe.touch()
        except OSError as error:
            if error.errno not in _TOO_LONG:
                raise
            raise InputError(
                f"{self.path}: this folder's whole path has {len(str(self.path.absolute()))} "
                "characters, which leaves too few for the names of its files. Choose an output "
                "folder with a shorter path."
            ) from None
        probe.unlink()

    def _replaceable_files(self) -> list[str]:
        """Return the files that a new output would move, without reading them."""
        names = list(self._recorded_digests() or ())
        if self.kind in _EXPORTABLE:
            exported = OutputFolder(self.path / EXPORT, "export")._recorded_digests()
            names += [f"{EXPORT}/{name}" for name in exported or ()]
        return names

    def _exported_files(self) -> list[str]:
        """Return the files of the export in this folder that nobody has edited, and its record."""
        export = OutputFolder(self.path / EXPORT, "export")
        if (recorded := export._recorded_digests()) is None:
            return []
        names = [name for name, digest in recorded.items() if _digest(export.path / name) == digest]
        return [f"{EXPORT}/{name}" for name in (*names, export._record_name)]

    def _reason_to_refuse(self, names: Iterable[str]) -> str | None:
        recorded = self._recorded_digests() or {}
        for name in names:
            file = self.path / name
            if not os.path.lexists(file):
                continue
            if name not in recorded:
                return f"{file}: bettifit did not write this file, and will not replace it."
            if _digest(file) != recorded[name]:
                return (
                    f"{file}: this file has changed since bettifit wrote it, and will not be "
                    "replaced."
                )
        return None

    def _set_aside(self, cause: str) -> InputError:
        """Keep the staged files in a numbered folder, and return the error that says so."""
        place = _next_numbered_folder(self.path / SET_ASIDE)
        _move(self.staging, place)
        return InputError(f"{cause} So nothing was replaced, and the new files are in {place}.")

    def _apply(self, journal: _Journal) -> None:
        """Make whichever moves are still to be made."""
        kept = self.path / journal.kept_in
        for name in journal.outgoing:
            if not os.path.lexists(kept / name) and os.path.lexists(self.path / name):
                _move(self.path / name, kept / name)
        for name in journal.incoming:
            if (self.staging / name).exists():
                _move(self.staging / name, self.path / name)
        _remove_empty(_parent_folders(journal.outgoing, self.path))
        self._journal.unlink()

    def _undo(self, journal: _Journal) -> None:
        kept = self.path / journal.kept_in
        for name in reversed(journal.incoming):
            if not (self.staging / name).exists():
                _move(self.path / name, self.staging / name)
        for name in reversed(journal.outgoing):
            if os.path.lexists(kept / name):
                _move(kept / name, self.path / name)
        _remove_empty([*_parent_folders(journal.outgoing, kept), kept, kept.parent])
        self._journal.unlink()

    def _finish_or_discard(self) -> None:
        """Finish a replacement that has begun, and drop the files of one that has not."""
        if self._journal.exists():
            try:
                self._apply(_Journal.model_validate_json(self._journal.read_bytes()))
            except ValidationError:
                raise InputError(f"{self._journal}: this file is damaged. Remove it.") from None
            except FileExistsError as error:
                raise InputError(
                    f"{error.filename}: a result that was being stored when its command was "
                    "stopped needs this name. Rename or move the file."
                ) from None
        for leftover in (self.staging, self.path / _DISCARDED):
            shutil.rmtree(leftover, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold a lock of the operating system's, which ends with the process however that ends."""
    file = folder / PRIVATE / "lock"
    file.parent.mkdir(parents=True, exist_ok=True)
    lock: BaseFileLock = FileLock(file)
    try:
        try:
            lock.acquire(blocking=False)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            lock = SoftFileLock(file.with_name("soft-lock"))
            lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder}: another command is working in this folder. Wait until it ends, or choose "
            "another output folder."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes no open file, so there the release does it
            if [*file.parent.iterdir()] == [file]:
                file.unlink()
        lock.release()


def _arrival_order(name: str) -> tuple[bool, bool]:
    """Order the files so that a `result.json` is never there without the rest of its result."""
    return name == "result.json", name.endswith("/result.json")


def _digest(file: Path) -> str:
    """Return the digest of a file's content, or an empty one for anything but a file."""
    if not file.is_file():
        return ""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _move(source: Path, target: Path) -> None:
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def _next_numbered_folder(parent: Path) -> Path:
    """Return the folder within `parent` whose number follows the highest there."""
    numbers = (int(path.name) for path in parent.glob("*") if path.name.isdecimal())
    return parent / str(max(numbers, default=0) + 1)


def _parent_folders(names: Iterable[str], root: Path) -> list[Path]:
    """Return the folders between `root` and these files, each before its parent."""
    folders = itertools.chain.from_iterable(Path(name).parents[:-1] for name in names)
    return [root / folder for folder in sorted(set(folders), reverse=True)]


def _remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()

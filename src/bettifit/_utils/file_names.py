"""What people share names files, and never the folders above them, which may be patients' names.

Messages in the terminal keep whole paths. A result is stripped of them where it becomes text: in
`stamped`, in the settings as TOML, and in every template, table and figure of its report.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

_STAND_IN = re.compile(r"folder-\d+")  # for the folders of files that have the same name
_WITHIN_FILE = re.compile(r", (?:movie|sheet|frame) ")  # what may follow the path in a source
_SLASH = r"[\\/]+"
_START = r"(?<![^\s\"'`(\[{=,;:“])"
_END = r"(?![\w\\/-]|\.\w)"
_LETTER = r"(?:[^\s\\/\"'`:<>|*?]|(?<=\w)'(?=\w))"
_SPACE = r"(?<!\.[a-z]{2})(?<!\.[a-z]{3}) "  # in a name, which an ending such as .csv would close
_FOLDERS = rf"(?:{_LETTER}+(?:{_SPACE}{_LETTER}+)*{_SLASH})"
_FILE = rf"(?={_LETTER}+(?: {_LETTER}+)*?\.[A-Za-z]\w*(?!\w))"
_ROOTED = rf"(?:~|\.\.|[A-Za-z]:|file:){_SLASH}{_FOLDERS}*"
_ABSOLUTE = re.compile(rf"{_START}(?:{_ROOTED}|(?:/(?!/)|(?<!:)//|\\\\+){_FOLDERS}+)")
# In other text than a log, this would take a label such as wt/ko.v2 for a path.
_RELATIVE = re.compile(
    rf"(?:(?<![^\s(\[=,])(?P<quote>[\"']){_FOLDERS}+|{_START}(?:{_LETTER}+{_SLASH})+)"
    rf"(?={_LETTER}+\.[A-Za-z])"
)


class FileNames:
    """The names by which a study's files are shown. Other absolute paths lose their folders too."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        given = {path: _absolute(path) for path in map(_with_slashes, paths)}
        given = {path: full for path, full in given.items() if not _is_stand_in(path)}
        alike = defaultdict(set)
        for full in given.values():
            alike[full.name.casefold()].add(full)
        numbers: dict[Path, int] = {}
        self._shown: dict[str, str] = {}
        for path, full in given.items():
            name = path if path in (".", "..") else full.name
            if len(alike[full.name.casefold()]) > 1:
                name = f"folder-{numbers.setdefault(full.parent, len(numbers) + 1)}/{full.name}"
            self._shown[path] = name
            self._shown.setdefault(full.as_posix(), name)
        places = [*given.values(), Path.cwd() / "file", _absolute("~/file")]
        self._folders = {folder.as_posix() for place in places for folder in place.parents[:-1]}

    @classmethod
    def of(cls, *holders: object) -> "FileNames":
        """Return the names of the files in any `settings` or `source` that the holders contain."""
        named_paths = [pair for holder in holders for pair in _files_in(holder, set())]
        # The settings come first, so that a file has the same name in every part of a result.
        return cls(path for _, path in sorted(named_paths, key=lambda pair: pair[0] != "settings"))

    @property
    def has_namesakes(self) -> bool:
        """Tell whether some files have the same name, and so are shown in numbered folders."""
        return any(map(_is_stand_in, self._shown.values()))

    def name_of(self, path: str) -> str:
        """Return the name by which one file is shown."""
        return self._shown.get(_with_slashes(path)) or (
            path if _is_stand_in(path) else PureWindowsPath(path).name or path
        )

    def in_text(self, text: str) -> str:
        """Return the text without the folders of its paths."""
        if "/" not in text and "\\" not in text:
            return text
        plain = _with_slashes(text)
        for path in _longest_first(path for path in self._shown if path in plain):
            name, start = self._shown[path], _START + _spelled(path)
            text = re.sub(rf"{start}{_SLASH}{_FOLDERS}*{_FILE}", "", text)  # a file within it
            if "/" in path:
                text = re.sub(start + _END, name.replace("\\", r"\\"), text)
        for folder in _longest_first(folder for folder in self._folders if folder in plain):
            start = r"(?<![\w./-])" + _spelled(folder)
            text = re.sub(rf"{start}{_SLASH}{_FOLDERS}*", "", text)
            text = re.sub(start + _END, "…", text)
        return _ABSOLUTE.sub("", text)

    def in_log(self, text: str) -> str:
        """Return an error or a log without folders. Any relative path loses its own too."""
        return _RELATIVE.sub(r"\g<quote>", self.in_text(text))

    def in_values(self, value: Any, *, is_log: bool = False) -> Any:
        """Return plain JSON values without folders, in their keys as in their text."""
        if isinstance(value, str):
            return self.in_log(value) if is_log else self.in_text(value)
        if isinstance(value, list | tuple):
            return [self.in_values(item, is_log=is_log) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            self.in_values(key): self.in_settings(item)
            if key == "settings" and isinstance(item, dict)
            else self.in_values(item, is_log=is_log or key == "failure_details")
            for key, item in value.items()
        }

    def in_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings as a study file would hold them that lay beside its files."""
        shown = _with_files(settings, self.name_of)
        for name, program in shown.get("programs", {}).items():
            shown["programs"][name] = self._in_program(program)
        return shown

    def _in_program(self, value: Any) -> Any:
        """Strip only the paths that leave a program's folder, whose layout the program needs."""
        if isinstance(value, dict):
            return {key: self._in_program(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._in_program, value))
        return self.in_text(value) if isinstance(value, str) else value

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Have `file_names` return these within the block."""
        token = _APPLIED.set(self)
        try:
            yield
        finally:
            _APPLIED.reset(token)


_APPLIED: ContextVar[FileNames] = ContextVar("file_names")


def file_names() -> FileNames:
    """Return the names of the files of the result that is being written."""
    return _APPLIED.get(None) or FileNames()


def _with_files(settings: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    """Return a copy of the settings, as `repeatable` gives them, with each file renamed."""

    def code(item: Any) -> Any:
        file, _, name = str(item).rpartition(":")
        return f"{rename(file)}:{name}" if file else item

    def section(given: Mapping[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in given.items() if key != "folder"}
        for key in {"table", "outputs"} & kept.keys():
            kept[key] = rename(Path(given.get("folder", ""), kept[key]).as_posix())
        return kept

    changes: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(("data", "first_image"), lambda files: list(map(rename, files))),
        **dict.fromkeys(("model", "order"), code),
        "prior_from": rename,
        "start": lambda start: rename(start) if "/" in start else start,  # a fit's is a word
        **dict.fromkeys(("models", "summaries"), lambda items: list(map(code, items))),
        **dict.fromkeys(
            ("programs", "imports"), lambda table: {k: section(v) for k, v in table.items()}
        ),
    }
    return {
        key: changes[key](value) if key in changes else value for key, value in settings.items()
    }


def _files_in(holder: Any, seen: set[int]) -> Iterator[tuple[str, str]]:
    """Yield each path below a result, or its dictionary, after the key that it was under."""
    items: Iterable[tuple[Any, Any]]
    if isinstance(holder, Mapping):
        items = holder.items()
    elif isinstance(holder, list | tuple):
        items = enumerate(holder)
    elif is_dataclass(holder) and not isinstance(holder, type):
        items = getattr(holder, "__dict__", {}).items()
    else:
        return
    if id(holder) in seen:
        return
    seen.add(id(holder))
    for key, item in items:
        if key == "settings" and hasattr(type(item), "repeatable"):
            yield from ((key, path) for path in _files_of_settings(item.repeatable()))
        elif key == "settings" and isinstance(holder, dict) and isinstance(item, dict):
            yield from ((key, path) for path in _files_of_settings(item))
        elif key == "source" and isinstance(item, str):
            yield key, _WITHIN_FILE.split(item)[0]
        elif not isinstance(item, str | int | float):
            yield from _files_in(item, seen)


def _files_of_settings(settings: Mapping[str, Any]) -> list[str]:
    files = []

    def note(file: str) -> str:
        files.append(file)
        return file

    _with_files(settings, note)
    return files


def _with_slashes(text: str) -> str:
    """Return the text with / for the separators of Windows, which a traceback may have doubled."""
    return re.sub(r"\\+", "/", text)


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111, as it drops ..


def _is_stand_in(path: str) -> bool:
    return bool(_STAND_IN.fullmatch(PurePath(path).parent.as_posix()))


def _spelled(path: str) -> str:
    """Return a pattern for the path with either separator."""
    return _SLASH.join(map(re.escape, re.split("/+", path)))


def _longest_first(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=len, reverse=True)

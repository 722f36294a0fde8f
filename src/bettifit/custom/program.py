"""A user's program as a model."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.random import SeedSequence
from pydantic import field_validator

from bettifit._utils.errors import DoubtfulFailure, InputError, SimulationError
from bettifit._utils.records import Record
from bettifit._utils.seeds import substream
from bettifit.custom import child_process
from bettifit.custom.base import CustomModel, Scene, check_visible, parameters_from
from bettifit.custom.fingerprint import digest_of_files, files_below
from bettifit.custom.opened import Watch, named_in
from bettifit.custom.output import conform_to_setup
from bettifit.data.settings import Positive, Settings, setting
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.execution.task import note
from bettifit.io import read_tracks
from bettifit.io.settings import ReadingSettings

_PLACEHOLDER = re.compile(r"\{(\{[^\W\d]\w*\})\}|\{([^\W\d]\w*)(?::(\.\d+[efg]))?\}")


def names_in(texts: Iterable[str]) -> list[str]:
    """List the names of the placeholders in some texts, each once."""
    names = (match[2] for text in texts for match in _PLACEHOLDER.finditer(text))
    return list(dict.fromkeys(filter(None, names)))


def filled(text: str, values: Mapping[str, object]) -> str:
    """Return a text with its placeholders replaced by these values."""
    return _PLACEHOLDER.sub(lambda match: match[1] or _written(values[match[2]], match[3]), text)


def _written(value: object, digits: str | None) -> str:
    if digits and isinstance(value, float | int):
        return format(value, digits)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")  # a program may insist on a whole number
    return str(value)


ATTEMPTS = 3
CELLS = "start-cells.csv"
_ANY = "cell"  # the type of all cells, in a study without types
_OF_A_RUN = (
    *("seed", "cells", "input", "output", "python", "frames", "interval", "duration", "count"),
    *(f"{axis}_{end}" for axis in "xyz" for end in ("min", "max")),
)
_OF_A_CELL = ("id", "x", "y", "z", "vx", "vy", "vz", "type", "type_number")
# A setting that is in neither list enters the plan only where it differs from its default.
_ALWAYS_RECORDED = (
    *("format", "columns", "pixel_size", "movie", "interval", "length_unit", "time_unit"),
    *("command", "output", "template", "xml", "files", "cell_header", "cell_row"),
)
_UNRECORDED = {"timeout", "story", "folder"}


class ProgramSettings(Settings, ReadingSettings):
    """A `[programs.NAME]` table of a study."""

    command: tuple[str, ...] = setting(
        ..., "The program, beside the study or on the `PATH`, and its arguments.", min_length=1
    )
    output: Path = setting(
        Path("tracks.csv"),
        "The file or folder that the program writes, in any [format](tracks.md). A name without "
        "an extension is made as a folder.",
    )
    template: Path | None = setting(
        None,
        "A text file whose [placeholders](own-models.md#a-program) are filled in for each run.",
    )
    xml: dict[str, bool | str | int | float] = setting(
        {},
        "Values to set in an XML template, by "
        "[path](https://docs.python.org/3/library/xml.etree.elementtree.html#xpath-support), as "
        'in `".//motility/speed" = "{crawl}"`. End a path in `/@name` for an attribute.',
    )
    files: tuple[Path, ...] = setting(
        (),
        "Files and folders to copy into each run's folder. So is any file that an argument names.",
    )
    cell_header: str = setting("id,x,y,z,vx,vy,vz", "The first line of the file of starting cells.")
    cell_row: str = setting(
        "{id},{x},{y},{z},{vx},{vy},{vz}",
        "The line of each cell in that file. It may also hold `{type}` or `{type_number}`.",
    )
    timeout: Positive = setting(3600.0, "The seconds that a run may take.")
    story: str = setting(CustomModel.story, 'The words that complete "Your cells …" in the answer.')
    folder: Path = setting(
        Path(), "The folder that relative paths start from.", by_default="the study's"
    )

    @field_validator("command", mode="before")
    @classmethod
    def _refuse_a_line(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise InputError('No shell runs a command, so give a list, as in ["./run", "{rate}"].')
        return given

    def to_record(self) -> Record:
        """Return the settings that decide what a run is, for a bank's plan."""
        values = self.model_dump(mode="json")
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude=_UNRECORDED)
        return {key: values[key] for key in _ALWAYS_RECORDED} | changed


@dataclass(frozen=True, kw_only=True)
class Program(CustomModel):
    """A program that is run in a fresh folder for each simulation, and writes tracks."""

    definition: Mapping[str, Any]  # all that decides what a run is, for the plan
    settings: ProgramSettings = field(compare=False)
    command: tuple[str, ...] = field(compare=False)
    template: str = field(compare=False)
    copies: Mapping[Path, Path] = field(compare=False)  # place in a run's folder -> original
    named: tuple[Path, ...] = field(compare=False)  # other files, whose paths stand in those

    keeps_tracks = takes_labels = True

    @property
    def time_limit(self) -> float:
        return self.settings.timeout

    @classmethod
    def of(cls, name: str, settings: ProgramSettings) -> "Program":
        """Make a model of the program that the settings describe, after checking them."""
        _check_inside(name, settings.output, *settings.files)
        template = _template(name, settings)
        folder = settings.folder.resolve()
        first, *arguments = settings.command
        executable = first if first == "{python}" else _executable(name, first, folder)
        copies = {path: folder / path for path in settings.files}
        if missing := [path for path in copies.values() if not path.exists()]:
            raise InputError(f"{missing[0]}: there is no such file. Check the files of {name}.")
        # A run gets its own copy of a file that an argument names, so it can overwrite nothing.
        elsewhere = []
        for place, word in enumerate(arguments):
            if os.path.isfile(folder / word) and Path(word) != settings.output:  # noqa: PTH113
                if _is_inside(Path(word)):
                    copies[Path(word)] = folder / word
                else:
                    arguments[place] = str((folder / word).resolve())
                    elsewhere.append(folder / word)
        if unknown := set(names_in([settings.cell_row])) - set(_OF_A_CELL):
            raise InputError(
                f"{name}: cell_row cannot hold {{{unknown.pop()}}}. Use {', '.join(_OF_A_CELL)}."
            )
        used = names_in([*arguments, template, str(settings.output)])
        parameters = [word for word in used if word not in _OF_A_RUN]
        sources = [Path(executable), *copies.values(), *elsewhere]
        sources += [folder / settings.template] if settings.template else []
        content = digest_of_files(
            sources, folder / settings.output if settings.output.parts else None
        )
        covered = [file for source in sources for file in files_below(source)]
        values = [repr(word.rpartition("=")[2]) for word in arguments]  # which may hold spaces
        named = named_in([*values, template], covered)
        return cls(
            name=name,
            story=settings.story,
            parameters=parameters_from(name, dict.fromkeys(parameters)),
            definition=settings.to_record() | {"content_of_files": content},
            named=named,
            settings=settings,
            command=(executable, *arguments),
            template=template,
            copies=copies,
        )

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        for _ in range(ATTEMPTS - 1):
            try:
                return self._attempt(parameters, setup, seed)
            except child_process.Interrupted:
                continue
        return self._attempt(parameters, setup, seed)

    def _attempt(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        program = [] if self.command[0] == "{python}" else [Path(self.command[0])]
        check_visible(self.name, *program, *self.copies.values())
        settings, scene = self.settings, Scene.of(setup, seed)
        values = {**parameters, **self._facts(scene, seed)}
        values["output"] = output = filled(str(settings.output), values)
        with tempfile.TemporaryDirectory(prefix="bettifit-", ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            self._prepare(folder, self._cell_lines(scene, list(setup.cell_types or [_ANY])), values)
            command = [filled(word, values) for word in self.command]
            watch = Watch()
            watch.name(self.named)
            try:
                child_process.run(command, folder, settings.timeout)
            finally:
                for path, flags in child_process.opened_in(folder):
                    watch.open(path, flags)
                note(watch.uses())
            try:
                return conform_to_setup(read_tracks(folder / output, **settings.options), setup)
            except InputError as error:
                reason = f"its output cannot be read\n{error}".replace(scratch + os.sep, "")
            except SimulationError as error:
                reason = str(error)
            raise DoubtfulFailure(child_process.with_log(reason, folder))

    def _facts(self, scene: Scene, seed: SeedSequence) -> dict[str, object]:
        low, high = _in_3d(np.array([scene.low, scene.high])).tolist()
        return {
            # Positive and within 31 bits, since many programs take 0 or less as "use the clock".
            "seed": int(np.random.default_rng(substream(seed, "motion")).integers(1, 2**31)),
            "cells": CELLS,
            "input": self.settings.template.name if self.settings.template else "",
            "python": sys.executable,
            "frames": scene.frames,
            "interval": scene.interval,
            "duration": (scene.frames - 1) * scene.interval,
            "count": len(scene.start),
            **{f"{axis}_min": value for axis, value in zip("xyz", low, strict=True)},
            **{f"{axis}_max": value for axis, value in zip("xyz", high, strict=True)},
        }

    def _prepare(self, folder: Path, cells: Iterator[str], values: Mapping[str, object]) -> None:
        for place, original in self.copies.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            if original.is_dir():
                shutil.copytree(original, folder / place, dirs_exist_ok=True)
            else:
                shutil.copy(original, folder / place)
        output = folder / str(values["output"])
        for stale in [output, *output.rglob("*")]:  # from a trial by hand, among the copied files
            if stale.is_file() and output.relative_to(folder).parts:
                stale.unlink()
        (output.parent if output.suffix else output).mkdir(parents=True, exist_ok=True)
        (folder / CELLS).write_text("".join(cells), encoding="utf-8")
        if self.settings.template:
            text = filled(self.template, values)
            (folder / self.settings.template.name).write_text(text, encoding="utf-8")

    def _cell_lines(self, scene: Scene, types: list[str]) -> Iterator[str]:
        if self.settings.cell_header:
            yield self.settings.cell_header + "\n"
        states = np.hstack([_in_3d(scene.start), _in_3d(scene.velocities)]).tolist()
        for number, state in enumerate(states):
            name = _ANY if scene.types is None else scene.types[number]
            facts = [number, *state, _quoted(name), types.index(name)]
            cell = dict(zip(_OF_A_CELL, facts, strict=True))
            yield filled(self.settings.cell_row, cell) + "\n"

    def to_record(self) -> Record:
        return super().to_record() | {"definition": self.definition}


def _quoted(name: str) -> str:
    """Return a name as one field of a CSV file."""
    return '"{}"'.format(name.replace('"', '""')) if set(name) & set(',;"') else name


def _in_3d(points: Any) -> Any:
    return np.pad(points, [(0, 0), (0, 3 - points.shape[1])])


def _is_inside(path: Path) -> bool:
    return not path.anchor and ".." not in path.parts


def _check_inside(name: str, *paths: Path) -> None:
    for path in paths:
        if not _is_inside(path):
            raise InputError(
                f"{name}: {path} would lie outside a run's own folder. Give a relative path "
                "without `..`."
            )


def _executable(name: str, word: str, folder: Path) -> str:
    executable = shutil.which(str(folder / Path(word).expanduser())) or shutil.which(word)
    if not executable:
        raise InputError(
            f"{name}: {word!r} is not a program, in {folder} or on the PATH. Give the program and "
            "each argument as separate entries of `command`, and make the file executable."
        )
    return str(Path(executable).absolute())


def _template(name: str, settings: ProgramSettings) -> str:
    """Return the template's text, with the values of `xml` put in."""
    if not settings.template:
        if settings.xml or "input" in names_in(settings.command):
            raise InputError(f'{name}: no template is named. Add template = "FILE".')
        return ""
    path = settings.folder / settings.template
    try:
        if not settings.xml:
            return path.read_text(encoding="utf-8-sig")
        root = ElementTree.parse(path).getroot()
    except (OSError, UnicodeError, ElementTree.ParseError) as error:
        raise InputError(f"{path}: {error}. Check the template of {name}.") from error
    for place, value in settings.xml.items():
        element, _, attribute = place.partition("/@")
        try:
            matches = root.findall(element)
        except (SyntaxError, TypeError):
            matches = []
        if len(matches) != 1:
            raise InputError(
                f"{path}: {len(matches)} elements match {element!r}. Give the path of exactly one, "
                f"from below <{root.tag}>."
            )
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if attribute:
            matches[0].set(attribute, text)
        else:
            matches[0].text = text
    return ElementTree.tostring(root, encoding="unicode")

"""Chaste's cell-based output: text files with a line for each time, and numbers for each cell."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bettifit.data.arrays import Floats, Ints
from bettifit.data.errors import InputError
from bettifit.data.tables import Table
from bettifit.data.timing import JITTER
from bettifit.io.guards import check_count
from bettifit.io.text import head, open_text

NAME = "chaste"
_IDS, _NODES, _TYPES = "loggedcell.dat", "results.viznodes", "results.vizcelltypes"
_LINE = re.compile(r"\d[-+.\de]*\t ?(?:-?\d[-+.\de]* ){2}[-+.\de ]*(?:\r?\n|$)")
_ADD_IDS = f"Add CellIdWriter to the population, which writes {_IDS}."
_ROUNDING = 1e-5  # Chaste writes six significant digits


class _Series(NamedTuple):
    path: Path
    times: Floats
    counts: Ints  # of numbers at each time
    numbers: Floats
    lead: int  # numbers before each position: none, or the cell's id and its node or element


def recognises(path: Path) -> bool:
    if path.is_dir():
        return bool(_result_files(path))
    # Chaste's files of ages, areas and the like have the same layout, so names must rule them out.
    other = re.search(r"\.viz(?!nodes)|(?<!loggedcell)\.dat", path.name)
    return not other and bool(_LINE.match(head(path)))


def read(path: Path) -> Table:
    file = _choose_file(path)
    cells = _read_series(file)
    if not len(cells.numbers):
        raise InputError(f"{file}: the simulation has no cells. Give it some to start from.")
    types = _read_series(file.with_name(_TYPES)) if file.with_name(_TYPES).is_file() else None
    width = cells.lead + _dimensions(cells, types)
    rows, counts = cells.numbers.reshape(-1, width), cells.counts // width
    check_count(path, len(rows))
    frames, interval = _frames(cells)
    columns = {"frame": np.repeat(frames, counts)}
    columns |= dict(zip("xyz", rows[:, cells.lead :].T, strict=False))
    if cells.lead:
        columns["track"] = rows[:, 0]
    if types is not None:
        columns["cell_type"] = types.numbers
    notes = [f"The {'cells' if cells.lead else 'nodes, taken as cells,'} are from {file.name}."]
    setup = file.with_name("results.vizsetup")
    if setup.is_file() and "Complete" not in head(setup):
        notes.append(f"{setup.name} lacks 'Complete', so the run seems not to have finished.")
    return Table.from_columns(
        columns,
        source=str(path),
        format=NAME,
        length_unit="cell diameter",
        time_unit="h",
        interval=interval,
        notes=notes,
    )


def _result_files(folder: Path) -> list[Path]:
    """The best file of positions in this folder, or in each of its stretches of results."""
    folders = [folder, *sorted(folder.glob("results_from_time_*"))]
    choices = ([file for name in (_IDS, _NODES) if (file := at / name).is_file()] for at in folders)
    return [files[0] for files in choices if files]


def _choose_file(path: Path) -> Path:
    if not path.is_dir():
        ids = path.with_name(_IDS)
        return ids if path.name == _NODES and ids.is_file() else path
    if not (files := _result_files(path)):
        raise InputError(f"{path}: it has no {_IDS} or {_NODES}. Name Chaste's results folder.")
    if len(files) > 1:
        raise InputError(
            f"{path}: it holds {len(files)} stretches of results, such as {files[-1].parent.name}. "
            "Name one of those folders."
        )
    return files[0]


def _read_series(path: Path) -> _Series:
    times, lines, total = [], [], 0
    for number, line in enumerate(open_text(path), 1):
        if not line.strip():
            continue
        if not line.endswith("\n"):
            raise InputError(f"{path}, line {number}: it is cut short. Run the simulation again.")
        try:
            numbers = np.fromstring(line, sep=" ")
        except ValueError:
            numbers = np.array([np.nan])
        if not np.isfinite(numbers).all():
            raise InputError(
                f"{path}, line {number}: not all of it is finite numbers. "
                "The file is damaged, or the simulation blew up. Run it again."
            )
        times.append(numbers[0])
        lines.append(numbers[1:])
        total += len(numbers)
        check_count(path, max(total // 5, len(lines)))  # five numbers a cell at most
    counts = np.array(list(map(len, lines)), np.int64)
    lead = 2 if re.match(r"\S+\t ", head(path)) else 0  # only CellIdWriter starts with a space
    return _Series(path, np.array(times), counts, np.concatenate([np.empty(0), *lines]), lead)


def _dimensions(cells: _Series, types: _Series | None) -> int:
    """Positions come with no count of axes, so see which agrees with them and the other files."""
    path, lead = cells.path, cells.lead
    population, stated = _population(path.with_name("results.parameters"))
    if not lead and not population.startswith(("NodeBased", "MeshBased", "Unknown")):
        raise InputError(f"{path}: the nodes of a {population} are not cells. {_ADD_IDS}")
    # In one dimension, nodes lie in order along the line. Any count of numbers would fit that.
    start = cells.numbers[: cells.counts[0]]
    in_line = not lead and types is None and len(start) > 5 and (np.diff(start) > 0).all()
    usual = [1] if in_line else [2, 3] if not lead else [1, 2, 3]
    fitting = [size for size in ([stated] if stated else usual) if _fits(cells, lead + size)]
    if not fitting:
        raise InputError(
            f"{path}: its lines are not whole lists of cells in 2D or 3D. "
            "The file is damaged, or the simulation is 1D, which is not read."
        )
    if types is not None:
        if not np.array_equal(types.times, cells.times):
            raise InputError(
                f"{path}: its {len(cells.times):,} times are not the {len(types.times):,} of "
                f"{_TYPES}. One of them is cut short, or from another run. Run it again."
            )
        fitting = [size for size in fitting if (cells.counts == types.counts * (lead + size)).all()]
        if not fitting:
            cause = "One is damaged." if lead else f"Not every node is a cell. {_ADD_IDS}"
            raise InputError(f"{path}: it and {_TYPES} list different numbers of cells. {cause}")
    if len(fitting) > 1:
        raise InputError(
            f"{path}: its numbers could be {fitting[0]}D or {fitting[1]}D positions. "
            f"Keep it beside the run's results.parameters or {_TYPES}."
        )
    if fitting == [1]:
        raise InputError(f"{path}: the simulation is 1D. Only 2D and 3D cells are read.")
    return fitting[0]


def _population(parameters: Path) -> tuple[str, int | None]:
    """The population's class and dimensions, from a tag like <NodeBasedCellPopulation-2>."""
    text = "".join(open_text(parameters)) if parameters.is_file() else ""
    found = re.search(r"<(\w{1,80}?CellPopulation\w{0,80})(?:-[123])?-([123])>", text)
    return (found[1], int(found[2])) if found else ("Unknown", None)


def _fits(cells: _Series, width: int) -> bool:
    if (cells.counts % width).any():
        return False
    if not cells.lead:
        return True
    ids = cells.numbers.reshape(-1, width)[:, :2]
    first = ids[: cells.counts[0] // width, 0]
    return bool(((ids >= 0) & (ids % 1 == 0)).all()) and len(set(first)) == len(first)


def _frames(cells: _Series) -> tuple[Ints, float | None]:
    """Lines are evenly spaced, though late times are rounded too coarsely to show it."""
    times, count = cells.times, len(cells.times)
    if count == 1:
        return np.zeros(1, np.int64), None
    steps, interval = np.diff(times), float(times[-1] - times[0]) / (count - 1)
    off = np.abs(steps - steps.min()) - _ROUNDING * 2 * np.abs(times[1:])
    if interval <= 0 or off.max() > JITTER * steps.min():
        worst = off.argmax() if steps.min() > 0 else steps.argmin()
        raise InputError(
            f"{cells.path}: its times are not evenly spaced, as from {times[worst]:g} to "
            f"{times[worst + 1]:g}. Lines are missing or repeated. Run the simulation again."
        )
    return np.arange(count) + round(times[0] / interval), float(f"{interval:.12g}")

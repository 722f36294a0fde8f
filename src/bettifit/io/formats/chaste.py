"""Chaste's cell-based output: text files with a line for each time, and numbers for each cell."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit.io.limits import check_count
from bettifit.io.tables.table import Table
from bettifit.io.tables.timing import TIME_TOLERANCE
from bettifit.io.text import head, numbered_lines

_IDS, _NODES, _TYPES = "loggedcell.dat", "results.viznodes", "results.vizcelltypes"
_PARAMETERS = "results.parameters"
_LINE = re.compile(r"\d[-+.\de]*\t ?(?:-?\d[-+.\de]* ){2}[-+.\de ]*(?:\r?\n|$)")
_ADD_IDS = f"Add CellIdWriter to the population, which writes {_IDS}."
_RUN_AGAIN = "Run the simulation again."
_ROUNDING = 1e-5  # Chaste writes six significant digits


class _Series(NamedTuple):
    path: Path
    times: Floats
    counts: Ints  # of numbers at each time
    numbers: Floats
    lead: int  # numbers before each position: none, or the cell's id and its node or element


def recognises(path: Path) -> bool:
    """Tell whether a path is a folder of Chaste's results, or one of its files of positions."""
    if path.is_dir():
        return bool(_result_files(path))
    # Chaste's files of ages, areas and the like have the same layout, so names must rule them out.
    other = re.search(r"\.viz(?!nodes)|(?<!loggedcell)\.dat", path.name)
    return path.name in (_IDS, _NODES) or (not other and bool(_LINE.match(head(path))))


def read(path: Path) -> Table:
    """Read the positions, with any ids, types and divisions that lie in files beside them."""
    file = _choose_file(path)
    cells = _read_series(file)
    if not len(cells.numbers):
        raise InputError(f"{file}: the simulation has no cells. Give it some to start from.")
    types = _read_series(file.with_name(_TYPES)) if file.with_name(_TYPES).is_file() else None
    dimensions = _dimensions(cells, types)
    width = cells.lead + dimensions
    rows, counts = cells.numbers.reshape(-1, width), cells.counts // width
    check_count(path, len(rows))
    frames, interval = _frames(cells)
    columns: dict[str, Ints | Floats] = {"frame": np.repeat(frames, counts)}
    columns |= dict(zip("xyz", rows[:, cells.lead :].T, strict=False))
    if cells.lead:
        columns["track"] = rows[:, 0]
        columns["parent_track"] = _parents(file.with_name("divisions.dat"), rows[:, 0], dimensions)
    if types is not None:
        columns["cell_type"] = types.numbers
    notes = [f"The {'cells' if cells.lead else 'nodes, taken as cells,'} are from {file.name}."]
    setup = file.with_name("results.vizsetup")
    if setup.is_file() and "Complete" not in head(setup):
        notes.append(f"{setup.name} lacks 'Complete', so the run seems not to have finished.")
    return Table.from_columns(
        columns,
        source=str(path),
        length_unit="cell diameter",
        time_unit="h",
        interval=interval,
        notes=notes,
    )


def _result_files(folder: Path) -> list[Path]:
    """Return the best file of positions in this folder, or in each of its stretches of results."""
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
    lines = list(_read_lines(path))
    # Only CellIdWriter has a space after the tab.
    has_ids = path.name == _IDS or re.match(r"\S+\t ", head(path))
    return _Series(
        path,
        times=np.array([line[0] for line in lines]),
        counts=np.array([len(line) - 1 for line in lines], np.int64),
        numbers=np.concatenate([np.empty(0), *(line[1:] for line in lines)]),
        lead=2 if has_ids else 0,
    )


def _read_lines(path: Path) -> Iterator[Floats]:
    # No cell has more than five numbers, so this refuses a vast file before any is held.
    check_count(path, sum(1 + line.count(" ") // 5 for _, line in numbered_lines(path)))
    for number, line in numbered_lines(path):
        if not line.endswith("\n"):
            raise InputError(f"{path}, line {number}: it is cut short. {_RUN_AGAIN}")
        try:
            numbers = np.array(line.split(), np.float64)  # fromstring needs NumPy 2.3 to raise
        except ValueError:
            numbers = np.array([np.nan])
        if not np.isfinite(numbers).all():
            raise InputError(
                f"{path}, line {number}: not all of it is finite numbers. "
                f"The file is damaged, or the simulation blew up. {_RUN_AGAIN}"
            )
        yield numbers


def _dimensions(cells: _Series, types: _Series | None) -> int:
    """Find the number of axes that agrees with the positions and with the other files."""
    path, lead = cells.path, cells.lead
    possible = [size for size in _stated_dimensions(cells) if _fits(cells, lead + size)]
    if not possible:
        raise InputError(f"{path}: its lines are not whole lists of cells. {_RUN_AGAIN}")
    if types is not None:
        if not np.array_equal(types.times, cells.times):
            raise InputError(
                f"{path}: its {len(cells.times):,} times are not the {len(types.times):,} of "
                f"{_TYPES}. One of them is cut short, or from another run. {_RUN_AGAIN}"
            )
        possible = [n for n in possible if (cells.counts == types.counts * (lead + n)).all()]
        if not possible:
            cause = _RUN_AGAIN if lead else f"Not every node is a cell. {_ADD_IDS}"
            raise InputError(f"{path}: it and {_TYPES} list different numbers of cells. {cause}")
    if len(possible) > 1 and possible[0] == 1:
        # Any count of numbers fits one dimension, but its nodes start in order along the line.
        start = cells.numbers[lead : cells.counts[0] : lead + 1]
        possible = [1] if len(start) > 5 and (np.diff(start) > 0).all() else possible[1:]
    if possible == [1]:
        raise InputError(f"{path}: it is damaged, or 1D. Only 2D and 3D simulations are read.")
    if len(possible) > 1:
        raise InputError(
            f"{path}: its numbers could be 2D or 3D positions. "
            f"Keep it beside the run's {_PARAMETERS} or {_TYPES}."
        )
    return possible[0]


def _stated_dimensions(cells: _Series) -> list[int]:
    """Return the numbers of axes that a tag such as <NodeBasedCellPopulation-2> allows.

    The tag also tells whether every node is a cell.
    """
    file = cells.path.with_name(_PARAMETERS)
    text = "".join(line for _, line in numbered_lines(file)) if file.is_file() else ""
    if not (
        population := re.search(r"<(\w{1,80}CellPopulation\w{0,80})(?:-[123])?-([123])>", text)
    ):
        return [1, 2, 3]
    if not cells.lead and population[1] not in (
        "NodeBasedCellPopulation",
        "MeshBasedCellPopulation",
    ):
        raise InputError(f"{cells.path}: not every node of a {population[1]} is a cell. {_ADD_IDS}")
    return [int(population[2])]


def _parents(path: Path, ids: Floats, dimensions: int) -> Floats:
    """Return each id's mother, or -1. She keeps her id, and the daughter has a new one."""
    if not path.is_file() or not head(path).strip():
        return np.full(len(ids), -1.0)
    # The time, place and age, then three ids, which older versions leave out.
    events = [line[-2:] for line in _read_lines(path) if len(line) == dimensions + 5]
    return pd.Series(ids).map({child: mother for mother, child in events}).fillna(-1).to_numpy()


def _fits(cells: _Series, width: int) -> bool:
    if (cells.counts % width).any():
        return False
    if not cells.lead:
        return True
    ids = cells.numbers.reshape(-1, width)[:, :2]
    first = ids[: cells.counts[0] // width, 0]
    return bool(((ids >= 0) & (ids % 1 == 0)).all()) and len(set(first)) == len(first)


def _frames(cells: _Series) -> tuple[Ints, float | None]:
    """Return each line's frame number, and the interval.

    Lines are evenly spaced, though late times are rounded too coarsely to show it.
    """
    times, count = cells.times, len(cells.times)
    if count == 1:
        return np.zeros(1, np.int64), None
    steps, interval = np.diff(times), float(times[-1] - times[0]) / (count - 1)
    off = np.abs(steps - steps.min()) - _ROUNDING * 2 * np.abs(times[1:])
    if interval <= 0 or off.max() > TIME_TOLERANCE * steps.min():
        worst = off.argmax() if steps.min() > 0 else steps.argmin()
        raise InputError(
            f"{cells.path}: its times are not evenly spaced, as from {times[worst]:g} to "
            f"{times[worst + 1]:g}. Lines are missing or repeated. {_RUN_AGAIN}"
        )
    return np.arange(count) + round(times[0] / interval), float(f"{interval:.12g}")

"""A table without frames or times is one snapshot, unless it shows signs of holding several."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Ints
from bettifit.data.tracks import UNTRACKED
from bettifit.data.units import SECONDS
from bettifit.io.tables.columns import bare_name, is_measurement_name, is_point_number_name, unit_in
from bettifit.io.tables.detections import PointPattern
from bettifit.io.tables.ids import id_codes
from bettifit.io.tables.overlays import ROW_BLOCKS
from bettifit.io.tables.roles import ROW_ORDER, guess_columns
from bettifit.io.tables.table import Table, as_text
from bettifit.io.tables.timing import counts_frames

_TIME_WORD = re.compile(
    r"tp|time\w*|frames?|frm|steps?|iter(ation)?|ticks?|mcs|snapshot|elapsed"
    r"|sec(ond)?s?|minutes?|h(ou)?rs?|hp[fi]|days?|zeit|temps|tiempo|tempo"
)
_LINEAGE = ("parent_track", "branch", "parent_branch", "detection", "parent_detection")


class _Sign(NamedTuple):
    """A reason to think that a table without times holds several frames or images."""

    cause: str
    column: int | None = None  # the one that may hold the frames, or tell images apart


def snapshot_columns(table: Table, columns: dict[str, int]) -> dict[str, int]:
    """Return the columns that a snapshot uses. Refuse what may be frames or images, overlaid."""
    unused = set(_LINEAGE)
    repeated = "track" in columns and _repeated_id(table, columns)
    if "frame" in table.fixed_roles:
        unused |= {"track"} if repeated else set()
    elif sign := next(_signs(table, columns), _Sign(repeated) if repeated else None):
        raise table.error(
            f"there is no 'frame' or 'time' column, but {sign.cause}, so it may hold several "
            f"frames or images. {_advice(table, columns, sign, tracked=bool(repeated))} If it is "
            f"one snapshot, give {table.advice(frame='')}."
        )
    table.notes.append("There are no frames or times, so the rows are one snapshot.")
    return {role: column for role, column in columns.items() if role not in unused}


def _advice(table: Table, columns: dict[str, int], sign: _Sign, *, tracked: bool) -> str:
    """Say which options would read the table as a movie, or as several images."""
    guessed = guess_columns(table, columns).columns
    if not guessed.keys().isdisjoint(["frame", "time"]) and "track" in guessed:
        wanted = {role: table.option_name(c) for role, c in guessed.items() if role not in columns}
        return (
            f"Their contents suggest a movie; check the roles, and give {table.advice(**wanted)}."
        )
    if table.candidates("block"):
        as_cells = table.advice(track=ROW_BLOCKS, frame=ROW_ORDER)
        return (
            f"If each block is a cell with a row for every frame, give {as_cells}. If each is an "
            f"image, give {table.advice(movie=ROW_BLOCKS)}."
        )
    if sign.column is not None and not (tracked and not _names_time(table.names[sign.column])):
        name, cells = table.option_name(sign.column), table.rows[sign.column].dropna()
        images = f"If it names separate images, give {table.advice(movie=name)}."
        if cells.dtype.kind not in "iuf" and not _names_time(name):
            return images
        counts = cells.dtype.kind in "iuf" and counts_frames(cells.to_numpy(np.float64))
        role = "frame" if counts else "time"
        return f"If it holds the {role}s, give {table.advice(**{role: name})}. {images}"
    advice = "export it again with the frame or the time of each position."
    if tracked and table.rows[columns["track"]].value_counts().nunique() == 1:
        return (
            "The table has no time, but its tracks are equally long. If each has a row for every "
            f"frame, in order, give {table.advice(frame=ROW_ORDER)}. Otherwise, {advice}"
        )
    return f"The table has no time: {advice}"


def _repeated_id(table: Table, columns: dict[str, int]) -> str | None:
    codes, ids = id_codes(table.rows[columns["track"]])
    cells = pd.DataFrame({"id": codes, **{axis: table.numbers(columns[axis]) for axis in "xy"}})
    distinct = cells[codes != UNTRACKED].drop_duplicates()["id"]
    if distinct.is_unique:
        return None
    first = str(ids[distinct[distinct.duplicated()].iloc[0]])
    return f"column {table.names[columns['track']]!r} has the id {first[:40]} in several places"


def _signs(table: Table, columns: dict[str, int]) -> Iterator[_Sign]:
    """Yield the reasons why the table may be no snapshot, the most telling first."""
    cells = PointPattern(np.column_stack([table.numbers(columns[axis]) for axis in "xy"]))
    if table.candidates("block") and not table.movie_columns:
        yield _Sign("its rows come in blocks, each under a heading")
    weaker = []
    for column, name in enumerate(table.names):
        if column in columns.values() or table.headings[column].role in ("x", "y", "z"):
            continue
        timelike = _names_time(name)
        if is_point_number_name(name) or (not timelike and is_measurement_name(name)):
            continue
        if (ranks := _ranks(table.rows[column])) is None:
            continue
        steps, values = np.diff(ranks), ranks.max() + 1
        shared, quoted = 2 * values <= len(ranks), f"column {name[:40]!r}"
        if timelike and (shared or (steps >= 0).all()):
            yield _Sign(f"{quoted} is named like one", column)
        if values > 0.9 * len(ranks) or cells.predicts(ranks):
            continue
        if shared and np.count_nonzero(steps) < values and cells.groups_overlap(ranks):
            yield _Sign(
                f"{quoted} divides the rows into {values:,} blocks that cover the same field",
                column,
            )
        if shared and table.rows[column].dtype.kind in "iuf" and cells.cells_recur(ranks):
            yield _Sign(f"the same cells recur from each value of {quoted} to the next", column)
        if np.count_nonzero(steps == 1) >= max(4, 0.7 * len(steps)):
            weaker.append(_Sign(f"{quoted} counts up and starts again", column))
        elif bare_name(name) == "label" and shared and values >= 20:  # too many to be classes
            weaker.append(_Sign(f"{quoted} has each label in several places", column))
    yield from weaker
    if table.raster_order and (scans := _scans(cells)):
        yield _Sign(f"the rows run down the same field {scans:,} times")


def _names_time(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name[:100])
    # A bare "min" is as often a minimum.
    unit = unit_in(name, "time") if name.endswith((")", "]")) else None
    return unit in SECONDS or any(_TIME_WORD.fullmatch(word.lower()) for word in words)


def _ranks(values: "pd.Series[float]") -> Ints | None:
    """Number a column's values from 0, in order. Return None unless it is filled and varies."""
    numeric = values.dtype.kind in "iuf"
    ranks, distinct = pd.factorize(values if numeric else as_text(values), sort=numeric)
    return ranks if len(distinct) > 1 and ranks.min() >= 0 else None


def _scans(cells: PointPattern) -> int:
    """Count how often the rows run from the top of one field to its bottom, if more than once."""
    y = cells.points[:, 1]
    steps = np.diff(y) / (np.ptp(y) or 1)
    scan = np.append(0, np.cumsum(steps < -0.5))
    if not 0 < scan[-1] < len(y) / 10 or np.abs(steps[steps >= -0.5]).mean() > 0.12:
        return 0
    return int(scan[-1]) + 1 if cells.groups_overlap(scan) and not cells.predicts(scan) else 0

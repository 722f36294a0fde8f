"""Tables of other shapes, brought to one row for each detection."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.io.tables.columns import Heading, axis_of, bare_name, parse_heading, words_of
from bettifit.io.tables.movies import CELL_NAME, MIN_SINGLE_CELLS
from bettifit.io.tables.table import Table, trimmed

_POOLING = ("movie", "group", "condition", "date")
_SHARED = (*_POOLING, "cell_type", "length_unit", "time_unit")
_NUMBER = r"[-+−]?[.,]?\d"


def joined_sheets(sheets: Mapping[str, Table]) -> Mapping[str, Table]:
    """Make one table of a workbook that has a sheet for each cell, with a column `sheet`."""
    first, *others = sheets.values()
    min_sheets = 2 if all(map(CELL_NAME.fullmatch, sheets)) else MIN_SINGLE_CELLS
    time_column = next(iter(first.candidates("frame") + first.candidates("time")), None)
    if (
        len(sheets) < min_sheets
        or time_column is None
        or any(o.names != first.names for o in others)
    ):
        return sheets
    if len(first.candidates("x")) > 2 or first.options.get("movie") is not None:
        return sheets
    if not all(table.rows[time_column].dropna().is_unique for table in sheets.values()):
        return sheets
    rows = pd.concat([table.rows for table in sheets.values()])
    source = first.source.removesuffix(f", sheet {next(iter(sheets))}")
    joined = replace(first, rows=rows, source=source)
    named = (role for role, name in first.given_columns.items() if name == "sheet")
    lengths = [len(table.rows) for table in sheets.values()]
    joined.add(next(named, "group"), "sheet", np.repeat(list(sheets), lengths))
    return {"": joined}


def as_long(table: Table) -> Table:
    """Stack a wide table, which has a pair of columns for each cell, or one for each frame."""
    axes = _repeated_axes(table)
    if not axes or table.fixed_roles & {"x", "y"} or table.rows.empty:
        return table
    time_columns = _time_columns(table, len(axes["x"]))
    table = table.take(np.flatnonzero(table.rows.notna().any(axis=1)))
    table, section = _sections(table, axes["x"][0], time_columns)
    if time_columns:
        movies = [column for role in _POOLING for column in table.candidates(role)]
        moment = next(iter(time_columns.values()))[0]
        moments = table.rows[[*movies, moment]].assign(section=section)
        if moments.dropna(subset=moment).duplicated().any():
            return table  # many cells a frame, each with several kinds of centre
    points = np.array([[table.coordinates(column) for column in axes[axis]] for axis in axes])
    if (rows_are_frames := bool(time_columns) or paths_run_down_rows(points)) is None:
        return table

    pair, row = np.nonzero(~np.isnan(points[:2]).any(axis=0))
    empty = pd.DataFrame(index=table.rows.index[row])
    long = replace(table, rows=empty, names=[], headings=[], groups=[])
    for values, (axis, (first, *_)) in zip(points, axes.items(), strict=True):
        long.add(axis, table.names[first], values[pair, row], table.headings[first].unit)
    for role, columns in time_columns.items():
        cells = table.rows[columns].to_numpy()[row, pair % len(columns)]
        long.add(role, table.names[columns[0]], cells, _time_heading(table, columns[0]).unit)
    for role in _SHARED:
        for column in table.candidates(role):
            long.add(role, table.names[column], table.rows[column].to_numpy()[row])
    pairs = np.array(_names_of_pairs(table, axes["x"]), object)[pair]
    if rows_are_frames:
        long.notes.append("Each cell has a pair of columns, and each row is a frame.")
        ids = (section[row] + 1).astype(str) + ":" + pairs if section.any() else pairs
        long.add("track", "pairs of columns", ids)
        if not time_columns:
            long.add("frame", "rows", row)
        return long
    long.notes.append("Each cell has a row, and each pair of columns is a frame.")
    long.add("frame", "pairs of columns", pairs)
    if (track := table.choose("track")) is None:
        long.add("track", "rows", row + 1)
    else:
        long.add("track", table.names[track], table.rows[track].to_numpy()[row])
    return long


def _repeated_axes(table: Table) -> dict[str, list[int]]:
    """Find the columns of each axis, where names differ only in what they call the cell."""
    if not table.has_positions():
        return {}
    parsed = {column: axis for column, name in enumerate(table.names) if (axis := axis_of(name))}

    def pattern(column: int) -> list[str]:
        return [word for word in parsed[column].words if not word.isdigit()]

    chosen = [column for column in table.candidates("x") if column in parsed]
    if not chosen:
        return {}
    alike = [column for column in parsed if pattern(column) == pattern(chosen[0])]
    if (
        len(alike) < 4
        and len(chosen) > 2
        and not any(parse_heading(table.names[c]).role for c in chosen)
    ):
        alike = [column for column in parsed if table.headings[column].role in ("x", "y", "z")]
        if any(len(set(words_of(name)) & set("xyz")) > 1 for name in table.names):
            raise table.error("some cells are named X, Y or Z, like the axes. Number the cells.")
    axes = {axis: [column for column in alike if parsed[column].letter == axis] for axis in "xyz"}
    count = len(axes["x"])
    if count > 2 and len(axes["y"]) != count and table.fixed_roles.isdisjoint("xy"):
        raise table.error(
            f"it has {count:,} columns for x but {len(axes['y']):,} for y. Give each cell both."
        )
    if count < 2 or len(axes["y"]) != count:
        return {}
    return {axis: columns for axis, columns in axes.items() if len(columns) == count}


def _time_heading(table: Table, column: int) -> Heading:
    if (heading := table.headings[column]).role or table.fixed_roles & {"frame", "time"}:
        return heading
    return parse_heading(re.sub(r"[ _.]*\d+", "", table.names[column]))


def _time_columns(table: Table, count: int) -> dict[str, list[int]]:
    """Find the frames and the times: one column for all the cells, or one for each."""
    roles = [_time_heading(table, column).role for column in range(len(table.names))]
    by_role = {}
    for role in ("frame", "time"):
        columns = [column for column, its_role in enumerate(roles) if its_role == role]
        if columns := columns if len(columns) == count else table.candidates(role)[:1]:
            by_role[role] = columns
    return by_role


def _sections(table: Table, x: int, time_columns: Mapping[str, list[int]]) -> tuple[Table, Ints]:
    """Number the stretches below titles such as MTrack2's "Tracks 76 to 150", less any summary."""
    first = next(iter(time_columns.values()), [x])[0]
    if table.rows[first].dtype.kind in "iuf" or not time_columns:
        return table, np.zeros(len(table.rows), np.int64)
    title = _has_words(table.rows[first])
    below = table.text(x)
    summary = title & _has_words(below) & (below != table.names[x]).to_numpy(bool, na_value=False)
    kept = np.flatnonzero(~title & ~np.maximum.accumulate(summary))
    return table.take(kept), pd.factorize(title.cumsum()[kept])[0]


def paths_run_down_rows(points: Floats) -> bool | None:
    """Tell whether paths in (axes, columns, rows) run down the rows, and not along them.

    Return None if they do neither.
    """
    if points.shape[1] < 2 or points.shape[2] < 3:
        return None
    along, down = (_typical_step(points[:2, :500, :500], axis) for axis in (1, 2))
    return True if down < along / 2 else False if along < down / 2 and points.shape[1] > 2 else None


def _typical_step(points: Floats, axis: int) -> float:
    lengths = np.hypot(*np.diff(points, axis=axis))
    lengths = lengths[~np.isnan(lengths)]
    moving = lengths[lengths > 0]  # the others may rest on a placeholder
    return float(np.median(moving)) if len(moving) else 0 if len(lengths) else np.inf


def _names_of_pairs(table: Table, columns: list[int]) -> list[str]:
    """Name each pair by the row above the header, or by its own number, or else count them."""
    words = [axis.words if (axis := axis_of(table.names[c])) else () for c in columns]
    choices = [
        [table.groups[column] if table.groups else "" for column in columns],
        [".".join(filter(str.isdigit, each)) for each in words],
        [" ".join(each) for each in words],
    ]
    distinct = (names for names in choices if all(names) and len(set(names)) == len(names))
    return next(distinct, [str(number) for number in range(1, len(columns) + 1)])


def _has_words(cells: "pd.Series[str]") -> Bools:
    if cells.dtype.kind in "iuf":
        return np.zeros(len(cells), bool)
    text = trimmed(cells)
    return (text.notna() & ~text.str.match(_NUMBER, na=False)).to_numpy(bool)


def _lacks_number(cells: "pd.Series[str]") -> Bools:
    if cells.dtype.kind in "iuf":
        return cells.isna().to_numpy(copy=True)
    return ~trimmed(cells).str.match(_NUMBER, na=False).to_numpy(bool)


def without_headings(table: Table, columns: Mapping[str, int]) -> Table:
    """Drop the titles and repeated headers between blocks of rows, and number the blocks."""
    x, y = columns["x"], columns["y"]
    if all(table.rows[c].dtype.kind in "iuf" for c in (x, y)) and not table.rows[y].hasnans:
        return table
    time_column = columns.get("frame", columns.get("time"))
    # A title may hold a number, as "Track 2" does, but not in the place of the time.
    titles = (
        _has_words(table.rows[time_column])
        if time_column is not None
        else np.zeros(len(table.rows), bool)
    )
    comments = _lacks_number(table.rows[x])
    comments[comments] = trimmed(table.rows.iloc[comments, 0]).str.fullmatch(
        r"[#%]+( .*)?", na=False
    )
    between = _lacks_number(table.rows[y])
    for column in [x] if time_column is None else [x, time_column]:
        rows = np.flatnonzero(between & ~titles)
        between[rows] = _lacks_number(table.rows[column].iloc[rows])
    between |= comments
    rows = np.flatnonzero(between)
    if not len(rows) or between.all():
        return table
    text = table.rows.iloc[rows].apply(trimmed)
    header = text[x].map(bare_name, na_action="ignore") == bare_name(table.names[x])
    beside_header = header.groupby(np.cumsum(~between)[rows]).transform("any")
    # Words in place of both coordinates, with no header beside them, are a fault to be reported.
    heading = text[y].isna() | beside_header | comments[rows]
    if "track" in columns:  # a row that names its track has only lost its position
        heading &= (
            ~text[columns["track"]].str.match(_NUMBER, na=False).astype(bool)
            | (titles | comments)[rows]
        )
    titled = np.zeros(len(between), bool)
    titled[rows] = (heading & text.notna().any(axis=1)).to_numpy(bool)
    inner = np.flatnonzero(~between)
    if not titled[: inner[-1]].any():
        return table
    empty = rows[text.isna().all(axis=1).to_numpy()]
    kept = np.setdiff1d(np.flatnonzero(~titled), empty, assume_unique=True)
    rest = table.take(kept)
    rest.add("block", "blocks of rows", titled.cumsum()[kept])
    rest.notes.append(f"Titles and headers between the rows are skipped: {titled.sum():,} lines.")
    return rest

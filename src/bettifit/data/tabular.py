"""Tracks from a table with a row for each detection."""

from dataclasses import replace

import numpy as np

from bettifit.data import identity, timing
from bettifit.data.arrays import Bools, Floats, Ints
from bettifit.data.tables import Table, trimmed
from bettifit.data.tracks import UNTRACKED, Reading, Tracks, check_interval
from bettifit.data.units import SECONDS, standard_unit

_ROLES = ("frame", "time", "track", "x", "y", "z", "angle", "length_unit", "time_unit")


def tracks_from_table(
    table: Table, *, interval: float | None, length_unit: str | None, time_unit: str | None
) -> Tracks:
    """Check a table and turn it into tracks, whatever the order of its rows."""
    check_interval(interval)
    columns = _choose_columns(table)
    positions = _read_positions(table, columns)
    identity.refuse_pooled_columns(table, columns["frame" if "frame" in columns else "time"])
    if "track" in columns:
        track, ids = identity.track_codes(table.rows[columns["track"]])
    else:
        track, ids = np.full(len(positions), UNTRACKED), np.empty(0, np.int64)
        table.notes.append("There is no track column, so no detection is linked to another.")
    frame, interval, time_unit = _read_frames(table, columns, track, interval, time_unit)
    axes = [columns[axis] for axis in "xyz"[: positions.shape[1]]]
    tracks = Tracks(
        frame=frame,
        track=track,
        positions=positions,
        interval=interval,
        length_unit=_agreed_unit(table, axes, columns.get("length_unit"), length_unit),
        time_unit=time_unit,
        angle=table.numbers(columns["angle"]).copy() if "angle" in columns else None,
        track_ids=ids,
    )
    tracks = _sort(table, tracks)
    reading = Reading(
        source=table.source,
        format=table.format,
        columns={role: table.names[column] for role, column in columns.items()},
        left_out=table.left_out,
        notes=tuple(table.notes),
    )
    return replace(tracks, reading=reading)


def _choose_columns(table: Table) -> dict[str, int]:
    columns = {role: column for role in _ROLES if (column := table.choose(role)) is not None}
    if columns.keys().isdisjoint(["frame", "time"]) and (date := table.choose("date")) is not None:
        columns["time"] = date
    for roles in (["x"], ["y"], ["frame", "time"]):
        if columns.keys().isdisjoint(roles):
            wanted = " or ".join(map(repr, roles))
            shown = ", ".join(repr(name[:40]) for name in table.names[:12])
            raise table.error(
                f"no {wanted} column among {shown}{', ...' if table.names[12:] else ''}. "
                f"Rename the matching column to {wanted}, or export again with it included."
            )
    return columns


def _read_positions(table: Table, columns: dict[str, int]) -> Floats:
    """The positions, after leaving out of the table the rows that have none."""
    axes = [table.numbers(columns[axis]) for axis in "xyz" if axis in columns]
    if len(axes) == 3 and _is_constant(axes[2]):
        table.notes.append(f"{table.names[columns['z']]!r} does not vary: the tracks are 2D.")
        axes.pop()
    blank = np.isnan(axes).any(axis=0)
    if blank.all():
        raise table.error("there is a header, but no row with a position. Export the table again.")
    if not blank.any():
        return np.column_stack(axes)
    # A wholly empty row is only layout.
    if lost := int(table.rows[blank].apply(trimmed).notna().any(axis=1).sum()):
        table.left_out["no position"] = lost
    table.rows = table.rows.take(np.flatnonzero(~blank))
    return np.column_stack(axes)[~blank]


def _is_constant(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return bool((known == known[:1]).all())


def _read_frames(
    table: Table, columns: dict[str, int], track: Ints, interval: float | None, unit: str | None
) -> tuple[Ints, float | None, str | None]:
    """Each row's frame number, the interval between frames, and its unit."""
    time, unit_column = columns.get("time"), columns.get("time_unit")
    frame = timing.frame_numbers(table, columns["frame"]) if "frame" in columns else None
    if time is None:
        assert frame is not None
        return frame, interval, _agreed_unit(table, [], unit_column, unit)
    name, stated = table.names[time], _agreed_unit(table, [time], unit_column, None)
    if frame is not None and interval is not None:
        table.notes.append(f"The given interval is used in place of column {name!r}.")
        return frame, interval, standard_unit(unit) or stated

    unit = _agreed_unit(table, [time], unit_column, unit)
    if timing.is_clock(table, time):
        unit = stated = unit if unit in SECONDS else "s"
        times = timing.clock_times(table, time) / SECONDS[unit]
    else:
        times = table.numbers(time)
    if frame is not None:
        return frame, timing.interval_from_times(table, time, times, frame), unit
    if stated is None and timing.counts_frames(times):
        table.notes.append(f"{name!r} goes up in ones and has no unit: it is read as the frame.")
        return timing.frame_numbers(table, time), interval or 1.0, unit
    return *timing.frames_from_times(table, time, times, track, interval), unit


def _agreed_unit(
    table: Table, measured: list[int], unit_column: int | None, given: str | None
) -> str | None:
    """The one unit that the column names, a column of units and the caller state."""
    claims = {table.headings[column].unit: f"column {table.names[column]!r}" for column in measured}
    if unit_column is not None:
        for word in trimmed(table.rows[unit_column].drop_duplicates()).dropna():
            claims[standard_unit(word)] = f"column {table.names[unit_column]!r}"
    claims[standard_unit(given)] = "the option"
    claims.pop(None, None)
    if len(claims) > 1:
        (one, here), (other, there), *_ = claims.items()
        raise table.error(
            f"{here} says {one!r} but {there} says {other!r}. "
            "Nothing is rescaled, so convert the values or correct the unit."
        )
    return next(iter(claims), None)


def _sort(table: Table, tracks: Tracks) -> Tracks:
    """Sort by frame and track, and settle the rows that have both in common."""
    key = (tracks.frame - tracks.frame.min()) * (tracks.track.max() + 2) + tracks.track
    if (key[1:] > key[:-1]).all():
        return tracks
    order = np.argsort(key)
    key = key[order]
    tied = _repeats(key)
    if not tied.any():
        return _take(tracks, order)

    # Break ties by position, so that the order of the table's rows leaves no trace.
    rows = order[tied]
    order[tied] = rows[np.lexsort((*tracks.positions[rows].T[::-1], key[tied]))]
    copy = np.diff(key) == 0
    copy &= ~np.diff(tracks.positions[order], axis=0).any(axis=1)
    if copy.any():
        table.left_out["duplicate row"] = int(copy.sum())
    keep = np.append(True, ~copy)
    tracks = _take(tracks, order[keep])
    repeated = _repeats(key[keep]) & (tracks.track != UNTRACKED)
    return _separate_branches(table, tracks, repeated) if repeated.any() else tracks


def _separate_branches(table: Table, tracks: Tracks, repeated: Bools) -> Tracks:
    assert tracks.track_ids is not None
    identity.refuse_pooled_ids(table, tracks.frame, tracks.track, repeated)
    first = repeated.argmax()
    table.notes.append(
        f"{repeated.sum():,} detections share a track and a frame, first in track "
        f"{tracks.track_ids[tracks.track[first]]} at frame {tracks.frame[first]}. "
        "All are kept, but their tracks are cut there: no step leads to or from them."
    )
    track, parents = identity.cut_at_splits(tracks.frame, tracks.track, repeated)
    return replace(tracks, track=track, track_ids=tracks.track_ids[parents])


def _repeats(ordered: Ints) -> Bools:
    same = ordered[1:] == ordered[:-1]
    return np.append(same, False) | np.append(False, same)


def _take(tracks: Tracks, rows: Ints) -> Tracks:
    return replace(
        tracks,
        frame=tracks.frame[rows],
        track=tracks.track[rows],
        positions=tracks.positions.take(rows, axis=0),
        angle=None if tracks.angle is None else tracks.angle[rows],
    )

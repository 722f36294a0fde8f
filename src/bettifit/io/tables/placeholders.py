"""The values that trackers write for a position that was lost, or for a cell in no track.

Any number can be a real position or id, so one counts as a placeholder only if no cell could
have moved as it implies.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.io.tables.detections import MIN_STEPS, SAMPLE_ROWS, Detections
from bettifit.io.tables.ids import column_ids

_SENTINEL = re.compile(r"-?0|-[1-9]|-10+|-?9{2,}(\.9+)?|10{4,}")
_INTEGER_LIMITS = {2**bits - less for bits in (15, 16, 31, 32, 63, 64) for less in (0, 1)}
_MAX_KINDS = 5  # of placeholder in one table
_MAX_TRACKS = 200  # of those that visit a place


def _is_sentinel(value: float) -> bool:
    """Tell whether programs write this number to mean nothing, as they do 0, -1, 9999 and 65535."""
    size = abs(value)
    return bool(_SENTINEL.fullmatch(f"{value:.12g}")) or size in _INTEGER_LIMITS or size >= 1e20


def without_lost_positions(detections: Detections) -> Detections:
    """Leave out the rows whose position is a placeholder."""
    for _ in range(_MAX_KINDS):
        suspects = _diagonal_points(detections)
        for place, rows in [*suspects.items(), *_other_places(detections)]:
            if _is_placeholder(
                detections, rows, list(suspects.values()), diagonal=place in suspects
            ):
                lost = np.zeros(len(detections.x), bool)
                lost[rows] = True
                detections = detections.without(lost, f"no position, written as {place}")
                break
        else:
            break
    return _without_lost_depths(detections) if "z" in detections.columns else detections


def _diagonal_points(detections: Detections) -> dict[str, Ints]:
    """Find the rows at each point such as (0, 0) or (-1, -1), even once it has been rescaled."""
    diagonal = np.flatnonzero(detections.x == detections.y)
    values = detections.x[diagonal]
    if not len(values):
        return {}
    round_or_large = np.unique(values[(values % 1 == 0) | (np.abs(values) > 99)])
    suspects = set(filter(_is_sentinel, round_or_large))
    if len(values) < len(detections.x) / 2:
        suspects |= {values.min()} & {detections.x.min(), detections.y.min()}
        suspects |= {values.max()} & {detections.x.max(), detections.y.max()}
    return {f"({v + 0:g}, {v + 0:g})": diagonal[values == v] for v in sorted(suspects)}


def _without_lost_depths(detections: Detections) -> Detections:
    """Leave out the rows that have a placeholder for z alone. Depth 0 is a slice like any other."""
    z, steps = detections.table.coordinates(detections.columns["z"]), detections.steps
    for value in {np.fmin.reduce(z), np.fmax.reduce(z)}:
        if not (value and _is_sentinel(value)) or len(steps.lengths) < MIN_STEPS:
            continue
        rises = np.abs(z[steps.end] - z[steps.start])
        first, second = z[steps.start] == value, z[steps.end] == value
        usual = np.maximum(rises, steps.lengths)[~first & ~second]
        if (
            len(usual)
            and (first != second).any()
            and np.median(rises[first != second]) > 5 * np.quantile(usual, 0.75)
        ):
            return detections.without(z == value, f"no position, written as z = {value:g}")
    return detections


def _other_places(detections: Detections) -> Iterator[tuple[str, Ints]]:
    """Find the rows with one such coordinate, and those at a point that many tracks visit."""
    for axis, values in (("x", detections.x), ("y", detections.y)):
        for value in {values.min(), values.max()}:
            if _is_sentinel(value):
                yield f"{axis} = {value + 0:g}", np.flatnonzero(values == value)
    rows = detections.steps.rows
    if len(rows) < MIN_STEPS:
        return
    codes, points = pd.factorize(detections.x[rows] + 1j * detections.y[rows])
    arrivals = detections.steps.first | np.append(True, np.diff(codes) != 0)
    point = points[commonest := np.bincount(codes[arrivals]).argmax()]
    if len(np.unique(detections.track[rows[codes == commonest]])) > 2:
        there = (detections.x == point.real) & (detections.y == point.imag)
        yield f"({point.real:g}, {point.imag:g})", np.flatnonzero(there)


def _is_placeholder(
    detections: Detections, rows: Ints, others: list[Ints], *, diagonal: bool
) -> bool:
    suspected = np.concatenate([rows, *others])
    rest = detections.sample_rows[~np.isin(detections.sample_rows, suspected)]
    if len(rest) < MIN_STEPS:
        return False
    points, suspects = detections.points(rest), detections.points(rows)
    low, high = points.min(axis=0), points.max(axis=0)
    beyond = np.maximum(low - suspects, suspects - high).min(axis=0)
    far_off = (beyond > high - low) & (high > low).all() & (np.abs(suspects[0]) >= 999)
    if any(map(_is_sentinel, suspects[0][far_off])):
        return True
    if (leaps := _cells_leap(detections, rows, suspected, high - low)) is not None:
        return leaps
    if not diagonal:
        return False
    # No track leads there, so go by where it lies and by how many cells it holds at once.
    piled = rows[_coincide(detections, rows)]
    # Simulated cells may all set out from one point, or share the sites of a lattice.
    is_common_start = (
        detections.time_column is not None
        and (detections.tick[piled] == np.fmin.reduce(detections.tick)).all()
    )
    if len(piled) and not is_common_start and _coincide(detections, rest).mean() < 0.01:
        return True
    is_telling = len(rows) > 2 or (bool(suspects[0, 0]) and _is_sentinel(suspects[0, 0]))
    return is_telling and _lies_outside(detections, rows, suspected)


def _cells_leap(detections: Detections, rows: Ints, suspected: Ints, extent: Floats) -> bool | None:
    """Tell whether tracks leap to these rows and from them. Return None if none leads there."""
    visitors = detections.steps_of(
        detections.track, np.unique(detections.track[rows])[:_MAX_TRACKS]
    )
    crossing = np.isin(visitors.start, rows) != np.isin(visitors.end, rows)
    if not crossing.any():
        return None
    usual = [
        steps.lengths[~np.isin(steps.start, suspected) & ~np.isin(steps.end, suspected)]
        for steps in (detections.steps, visitors)
    ]
    if len(usual[0]) < MIN_STEPS:
        return False
    longest = max(np.quantile(lengths, 0.75) for lengths in usual if len(lengths))
    leaps = detections.distances(visitors.start[crossing], visitors.end[crossing], extent)
    return bool(np.median(leaps) > max(4 * longest, np.hypot(*extent) / 20))


def _coincide(detections: Detections, rows: Ints) -> Bools:
    """Tell for each of the rows whether it has the place and the moment of an earlier one."""
    keys = [
        detections.movie_of(rows),
        detections.tick[rows],
        detections.x[rows],
        detections.y[rows],
    ]
    return pd.DataFrame(dict(enumerate(keys))).duplicated().to_numpy()


def _lies_outside(detections: Detections, rows: Ints, suspected: Ints) -> bool:
    """Tell whether no other cell comes as far as this point, along either axis."""
    return not any(
        (others := np.delete(values, suspected)).min() <= values[rows[0]] <= others.max()
        for values in (detections.x, detections.y)
    )


def without_false_ids(detections: Detections, *, any_id: bool = False) -> Detections:
    """Unlink the rows whose id, such as 0 or "lost", is shared by unrelated cells.

    With `any_id`, an id is doubted whether or not it looks like a placeholder.
    """
    if (
        "track" not in detections.columns
        or detections.time_column is None
        or detections.table.links is not None
    ):
        return detections
    if "track" in detections.table.fixed_roles and "track" not in detections.table.given_columns:
        return detections  # the format has its own way to say that a cell is in no track
    ids = column_ids(detections.table, detections.columns["track"])[1]
    steps = detections.steps
    suspected = np.unique(detections.track[steps.rows[steps.repeated]]) if any_id else _odd_ids(ids)
    usual = steps.lengths[~np.isin(detections.track[steps.start], suspected)]
    if len(usual) < MIN_STEPS:
        return detections
    max_step = 4 * float(np.quantile(usual, 0.75))  # further than a cell goes in one step
    false = [code for code in suspected if _names_unrelated_cells(detections, code, max_step)]
    if not false:
        return detections
    unlinked = np.isin(detections.track, false)
    column = detections.columns["track"]
    name, listed = detections.table.names[column], ", ".join(str(ids[code]) for code in false[:5])
    detections.table.notes.append(
        f"In {name!r}, {listed} stands for unrelated cells, so {unlinked.sum():,} detections "
        "are kept in no track."
    )
    return detections.with_track(name, detections.table.rows[column].astype(object).mask(unlinked))


def _odd_ids(ids: NDArray[Any]) -> Ints:
    """Find the ids that look like placeholders: customary extremes, or words among numbers."""
    if ids.dtype != object:
        ends = {0, 1, len(ids) - 1} & set(range(len(ids)))
        return np.array([code for code in ends if _is_sentinel(float(ids[code]))], np.int64)
    text = pd.Series(ids).astype("str")
    wordy = ~text.str.contains(r"\d", na=False)
    odd = text.str.fullmatch(rf"{_SENTINEL.pattern}|.*\D-1", na=False) | (
        wordy if wordy.sum() <= _MAX_KINDS else False
    )
    return np.flatnonzero(odd)[:_MAX_KINDS]


def _names_unrelated_cells(detections: Detections, code: int, max_step: float) -> bool:
    """Tell whether an id starts from several cells or leaps between them, as no lineage does."""
    others = detections.steps
    its_rows = np.count_nonzero(detections.track[others.rows] == code)
    its_steps = others.lengths[detections.track[others.start] == code]
    if len(its_steps) > its_rows / 2 and np.median(its_steps) <= max_step:
        return False
    steps = detections.steps_of(detections.track, np.array([code]))
    rows = steps.rows[:SAMPLE_ROWS]
    track = detections.track[others.rows]
    starts = others.first & (track != code) & (track >= 0)
    crowded = steps.repeated[steps.first].mean() > 0.5 and steps.repeated.mean() > 0.5
    if crowded and others.repeated[starts].mean() < 0.1:  # more would be pooled movies
        copies = _coincide(detections, rows)
        return bool(copies.mean() < 0.25)
    new_frame = steps.first[1:SAMPLE_ROWS] | (np.diff(detections.tick[rows]) != 0)
    frames = np.split(rows, np.flatnonzero(new_frame) + 1)[:_MAX_TRACKS]
    nearest = [
        detections.distances(before, np.full(len(before), after[-1])).min()
        for before, after in pairwise(frames)
        if detections.movie_of(before)[0] == detections.movie_of(after)[0]
    ]
    longest = (
        max_step if steps.repeated.mean() > 0.5 else max(max_step, others.typical_distance / 10)
    )
    return len(nearest) > 1 and bool(np.median(nearest) > longest)

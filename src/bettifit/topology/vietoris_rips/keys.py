"""Key matrices, which order the edges: by exact length for diagrams, and by level for curves.

Levels are all that a curve needs to know of distances, and usually fit in a byte.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.kernels.jit import inlined, inner, kernel, unsigned
from bettifit.kernels.simd_rows import BLOCK, bits_of, choose, keys_below, lowest_bit
from bettifit.topology.inputs import (
    MAX_DENSE,
    Cloud,
    angle_between,
    as_angles,
    as_array,
    as_columns,
    as_floats,
    as_points,
    distance,
    require_at_most,
    safe_unit,
    sum_axes_in_box,
    sum_further_axes,
    turn_between,
)
from bettifit.topology.tables import positions_in
from bettifit.topology.vietoris_rips.bit_rows import (
    INFINITY,
    Keys,
    blocks_for,
    empty_square,
    mirror_lower_half,
    vertices_before,
)


def checked_source(
    points: ArrayLike | None,
    distances: ArrayLike | None,
    box: ArrayLike | None,
    turns: ArrayLike | None = None,
    headings: ArrayLike | None = None,
) -> Cloud | NDArray[Any]:
    """Check the arguments of `rips`, and return their points or their distances."""
    if points is not None and distances is None:
        places = as_points(positions_in(points), "points")
        angles = as_angles(turns, headings, len(places))
        if box is None:
            return Cloud(places, None, angles)
        sides = _as_sides(box, places)
        return Cloud(np.fmod(places, sides), sides, angles)  # Unlike %, fmod never rounds.
    if distances is None or points is not None:
        raise InputError("Pass either points or distances=, and not both.")
    for name, value in ("box", box), ("turns", turns), ("headings", headings):
        if value is not None:
            raise InputError(f"{name}= applies to points. With distances=, leave it out.")
    return as_array(distances, "distances")


def keys_of(source: Cloud | NDArray[Any]) -> Keys:
    """Return the key matrix of a cloud or of a matrix of distances."""
    return _keys_of_points(source) if isinstance(source, Cloud) else _keys_of_distances(source)


def first_key_beyond(threshold: float | None) -> int:
    """Check a threshold, and return the least key that is too long to enter under it."""
    if threshold is None:
        return INFINITY
    length = as_floats(threshold, "threshold")
    if length.ndim or not length >= 0:
        raise InputError(f"threshold is {threshold}. Give one number, 0 or more, or leave it out.")
    return min(int(np.abs(length).view(np.int64)) + 1, INFINITY)


def _keys_of_points(cloud: Cloud) -> Keys:
    points, sides, angles = cloud
    count, unit = len(points), safe_unit(points)
    require_at_most(MAX_DENSE, count, "points, with every pair held in memory,")
    keys = empty_square(count, np.int64)
    if sides is None:
        _fill_from_points(as_columns(points / unit), unit, keys)
    else:
        with np.errstate(over="ignore"):  # So wide a side is as good as open.
            _fill_in_box((points / unit).T.copy(), sides / unit, unit, keys)
    if len(angles):
        _add_angles(angles.copy(), keys.view(np.float64), keys)
    return keys[:count]


def _as_sides(box: ArrayLike, points: Floats) -> Floats:
    sides, axes = as_floats(box, "box"), points.shape[1]
    if sides.ndim > 1 or not (sides > 0).all():
        raise InputError(
            f"box is {sides.tolist()}. Give the length of each side, above 0, and not its ends: "
            "20 for a box from -10 to 10. Use inf for an axis that does not wrap."
        )
    if sides.ndim and len(points) and len(sides) != axes:
        raise InputError(
            f"box is {sides.tolist()}, but points has shape {points.shape}. Give one side for "
            "each coordinate, or one number for all. Use inf for an axis that does not wrap."
        )
    return np.resize(sides, axes)


@kernel
def _fill_from_points(columns: Floats, unit: float, keys: Keys) -> None:
    count = columns.shape[1]
    squares = np.empty(count, np.float64)
    for a in range(count):
        sum_further_axes(columns, a, squares)
        for b in range(a):
            keys[a, b] = bits_of(unit * distance(columns, a, b, squares))
    mirror_lower_half(keys, count, INFINITY)


@kernel
def _fill_in_box(axes: Floats, sides: Floats, unit: float, keys: Keys) -> None:
    count = axes.shape[1]
    squares = np.empty(count, np.float64)
    for a in range(count):
        sum_axes_in_box(axes, sides, a, squares)
        for b in range(a):
            keys[a, b] = bits_of(unit * math.sqrt(squares[b]))
    mirror_lower_half(keys, count, INFINITY)


@kernel
def _add_angles(angles: Floats, lengths: Floats, keys: Keys) -> None:
    count = angles.shape[1]
    for a in range(count):
        for b in range(a):
            lengths[a, b] += angle_between(angles, unsigned(a), unsigned(b))
    mirror_lower_half(keys, count, INFINITY)


def _keys_of_distances(given: NDArray[Any]) -> Keys:
    if given.shape == (0,):
        given = given.reshape(0, 0)
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise InputError(
            f"distances has shape {given.shape}, which is not square. Pass coordinates as points, "
            "and expand a condensed matrix with scipy.spatial.distance.squareform."
        )
    count = len(given)
    require_at_most(MAX_DENSE, count, "rows of distances")
    # Numba compiles once for each layout, and counts read-only as one.
    distances = np.ascontiguousarray(as_floats(given, "distances")).view()
    distances.flags.writeable = False
    keys = empty_square(count, np.int64)
    if not _fill_from_distances(distances, keys):
        _require_valid_but_for_rounding(distances, single=given.dtype == np.float32)
    return keys[:count]


@kernel
def _fill_from_distances(distances: Floats, keys: Keys) -> bool:
    """Take the keys from below the diagonal. Return whether the matrix is exactly valid."""
    count = len(distances)
    faults = 0
    for a in range(count):
        for b in range(count):
            faults += not distances[a, b] >= 0
            keys[a, b] = bits_of(abs(distances[a, b]))
    return not mirror_lower_half(keys, count, INFINITY) and not faults


def _require_valid_but_for_rounding(distances: Floats, *, single: bool) -> None:
    # Distances made from dot products keep only half their digits when points are close.
    precision = math.sqrt(np.finfo(np.float32 if single else np.float64).eps)
    a, b = _first_fault(distances, precision)
    if a < 0:
        return
    entry = f"distances[{a}, {b}] is {distances[a, b]}"
    if np.isnan(distances[a, b]):
        raise InputError(f"distances[{a}, {b}] is NaN. Use inf for a pair that is never joined.")
    if distances[a, b] < 0:
        raise InputError(f"{entry}, which is negative. If that is rounding, clip the matrix at 0.")
    if a == b:
        raise InputError(f"{entry}: a non-zero diagonal. Clear it with numpy.fill_diagonal(d, 0).")
    raise InputError(
        f"{entry} but distances[{b}, {a}] is {distances[b, a]}: the matrix is asymmetric. "
        "Pass numpy.maximum(d, d.T), or (d + d.T) / 2."
    )


@kernel
def _first_fault(distances: Floats, precision: float) -> tuple[int, int]:
    """Return the row and column of an entry that rounding cannot excuse, or -1 and -1."""
    for a in range(len(distances)):
        for b in range(len(distances)):
            if not distances[a, b] >= 0 or (a == b and distances[a, b] != 0):
                return a, b
    for a in range(len(distances)):
        for b in range(a):
            one, other = distances[a, b], distances[b, a]
            if abs(one - other) > precision * min(one, other):
                return a, b
    return -1, -1


_BIN_BITS = 15  # Finer bins hold a scale less often, but crowd the cache.


class LevelTable(NamedTuple):
    """A table that finds a distance's level with no search, from the leading bits of the float."""

    scales: Floats
    levels: Keys  # Each bin's level, or one more than the greatest if a scale divides the bin.
    shift: int  # A distance, clipped to [low, high], is in bin (its bits - low's) >> shift.
    low: float
    high: float


def level_table(scales: Floats) -> LevelTable:
    """Build the table for increasing scales, none of them negative."""
    positive = scales[scales > 0].view(np.int64)
    low, high = (int(positive[0]), int(positive[-1])) if len(positive) else (0, 0)
    shift = max((high - low).bit_length() - _BIN_BITS, 0)
    # The outer bins take all distances beyond them, so they had better hold no scale.
    low, high = max(low - (1 << shift), 0), min(high + (1 << shift), INFINITY)
    bins = (np.abs(scales).view(np.int64) - low >> shift).clip(min=0)
    scales_in = np.bincount(bins, minlength=(high - low >> shift) + 1)
    divided = len(scales) + 1
    levels = np.where(scales_in, divided, scales_in.cumsum()).astype(np.min_scalar_type(divided))
    return LevelTable(scales.copy(), levels, shift, *np.array([low, high]).view(np.float64))


@kernel
def fill_levels(
    matrix: Keys,
    columns: Floats,
    headings: Floats | None,
    scales: Floats,
    levels: Keys,
    shift: int,
    low: float,
    high: float,
) -> None:
    """Fill a square of padded size with the levels between points, given a `LevelTable`."""
    count, cutoff = columns.shape[1], len(scales)
    squares, bins = np.empty(count, np.float64), np.empty(count, np.uint32)
    for a in range(count):
        sum_further_axes(columns, a, squares)
        for b in range(a):
            length = _length(columns, headings, a, b, squares)
            length = length if length > low else low
            length = length if length < high else high
            bins[b] = unsigned(bits_of(length) - bits_of(low)) >> unsigned(shift)
        for b in range(a):
            matrix[a, b] = levels[bins[b]]
        for block in range(blocks_for(a)):
            undecided = vertices_before(a, block) & ~keys_below(matrix, a, block, cutoff + 1)
            while undecided:
                b = BLOCK * block + lowest_bit(undecided)
                undecided &= undecided - 1
                matrix[a, b] = _search(scales, _length(columns, headings, a, b, squares))
    mirror_lower_half(matrix, count, cutoff)


@inlined
def _length(columns: Floats, headings: Floats | None, a: int, b: int, squares: Floats) -> float:
    if headings is None:  # settled when compiling
        return distance(columns, a, b, squares)
    return distance(columns, a, b, squares) + turn_between(headings, a, b)


@inner
def _search(scales: Floats, length: float) -> int:
    level, span = 0, len(scales)
    while span > 1:
        half = span >> 1
        level = choose(scales[level + half - 1] < length, level + half, level)
        span -= half
    return level + int(scales[level] < length)

"""Key matrices that order the edges by their exact lengths, from points or from distances."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.kernels.jit import kernel, unsigned
from bettifit.kernels.simd_rows import bits_of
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
    whole_vectors,
)
from bettifit.topology.tables import positions_in
from bettifit.topology.vietoris_rips.bit_rows import (
    INFINITY,
    Keys,
    mirror_lower_half,
    room_for_square,
    square_in,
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
        places = as_points(positions_in(points), "points").copy()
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
    room = room_for_square(count, np.int64)
    if sides is None:
        keys = _keys_in_open_space(points, unit, room)
    else:
        with np.errstate(over="ignore"):  # So wide a side is as good as open.
            keys = _keys_in_box((points / unit).T.copy(), sides / unit, unit, room)
    if len(angles):
        _add_angles(angles, keys.view(np.float64), keys)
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
def _keys_in_open_space(points: Floats, unit: float, room: Keys) -> Keys:
    count, columns = len(points), as_columns(points, unit)
    keys = square_in(room, count)
    for a in range(count):
        sum_further_axes(columns, a)
        for b in range(whole_vectors(a)):
            keys[a, b] = bits_of(unit * distance(columns, a, b))
    mirror_lower_half(keys, count, INFINITY)
    return keys


@kernel
def _keys_in_box(axes: Floats, sides: Floats, unit: float, room: Keys) -> Keys:
    count = axes.shape[1]
    keys, squares = square_in(room, count), np.empty(count, np.float64)
    for a in range(count):
        sum_axes_in_box(axes, sides, a, squares)
        for b in range(a):
            keys[a, b] = bits_of(unit * math.sqrt(squares[b]))
    mirror_lower_half(keys, count, INFINITY)
    return keys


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
    keys, valid = _keys_below_diagonal(distances, room_for_square(count, np.int64))
    if not valid:
        _require_valid_but_for_rounding(distances, single=given.dtype == np.float32)
    return keys[:count]


@kernel
def _keys_below_diagonal(distances: Floats, room: Keys) -> tuple[Keys, bool]:
    """Return the keys of the entries below the diagonal, and whether the matrix is valid."""
    count = len(distances)
    keys, faults = square_in(room, count), 0
    for a in range(count):
        for b in range(count):
            faults += not distances[a, b] >= 0
            keys[a, b] = bits_of(abs(distances[a, b]))
    return keys, not mirror_lower_half(keys, count, INFINITY) and not faults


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

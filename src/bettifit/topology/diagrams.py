"""Persistence diagrams of points or of a distance matrix."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bettifit.data.arrays import Floats, Ints
from bettifit.data.errors import InputError
from bettifit.kernels.compiling import kernel
from bettifit.topology.bits import INFINITY, Keys, empty_square, mirror_lower_half
from bettifit.topology.inputs import as_array, as_floats, as_points, require_few_enough
from bettifit.topology.metric import as_columns, distance, sum_further_axes
from bettifit.topology.persistence import persistence
from bettifit.topology.vectors import bits_of

# Squares of offsets neither overflow nor vanish if the largest coordinate is within 2 ** ±this.
_SAFE_EXPONENT = 100


def rips(
    points: ArrayLike | None = None,
    *,
    distances: ArrayLike | None = None,
    threshold: float | None = None,
) -> list[Floats]:
    """Compute Vietoris–Rips persistence in dimensions 0 and 1, exactly, with coefficients mod 2.

    An edge enters at the full distance between its ends. Bars of zero length are left out.

    Args:
        points: Shape (points, dimensions), compared by Euclidean distance.
        distances: In place of points, a symmetric matrix with a zero diagonal. It need not be a
            metric. An infinite entry is an edge that never enters.
        threshold: The length of the longest edge that enters. A bar that outlives it never dies.

    Returns:
        `[H0, H1]`, each of shape (bars, 2): birth and death. H0 is sorted by death, H1 by birth.

    Raises:
        InputError: If the input is not as described, or has more than `MAX_POINTS` points.

    Example:
        >>> components, loops = rips([[0, 0], [3, 0], [3, 4], [0, 4]])
        >>> components[:, 1].tolist(), loops.tolist()
        ([3.0, 3.0, 4.0, inf], [[4.0, 5.0]])
    """
    never = _first_key_beyond(threshold)
    if points is not None and distances is None:
        keys = _keys_of_points(points)
    elif distances is not None and points is None:
        keys = _keys_of_distances(distances)
    else:
        raise InputError("Pass either points or distances=, and not both.")
    components, loops = _bars(len(keys), *persistence(keys, never), never)
    return [components.view(np.float64), loops.view(np.float64)]


@kernel
def _bars(points: int, merges: Ints, births: Ints, deaths: Ints, never: int) -> tuple[Ints, Ints]:
    """The bars of positive length, as the bits of floats."""
    bars = np.empty((points + len(births), 2), np.int64)
    count = 0
    for i in range(points):
        bars[count, 0], bars[count, 1] = 0, merges[i] if i < len(merges) else INFINITY
        count += bars[count, 1] > 0
    components = count
    for i in range(len(births)):
        bars[count, 0], bars[count, 1] = births[i], deaths[i] if deaths[i] < never else INFINITY
        count += deaths[i] > births[i]
    return bars[:components], bars[components:count]


def _first_key_beyond(threshold: float | None) -> int:
    if threshold is None:
        return INFINITY
    length = as_floats(threshold, "threshold")
    if length.ndim or not length >= 0:
        raise InputError(f"threshold is {threshold}. Give one number, 0 or more, or leave it out.")
    return min(int(np.abs(length).view(np.int64)) + 1, INFINITY)


def _keys_of_points(values: ArrayLike) -> Keys:
    points = as_points(values, "points")
    count = len(points)
    require_few_enough(count)
    # Scaling by a power of two changes no digit.
    _, exponent = math.frexp(np.abs(points).max(initial=0))
    unit = 2.0 ** (exponent - 1) if abs(exponent) > _SAFE_EXPONENT else 1.0
    keys = empty_square(count, np.int64)
    _fill_from_points(as_columns(points / unit), unit, keys)
    return keys[:count]


@kernel
def _fill_from_points(columns: Floats, unit: float, keys: Keys) -> None:
    count = columns.shape[1]
    squares = np.empty(count, np.float64)
    for a in range(count):
        sum_further_axes(columns, a, squares)
        for b in range(a):
            keys[a, b] = bits_of(unit * distance(columns, a, b, squares))
    mirror_lower_half(keys, count, INFINITY)


def _keys_of_distances(values: ArrayLike) -> Keys:
    given = as_array(values, "distances")
    if given.shape == (0,):
        given = given.reshape(0, 0)
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise InputError(
            f"distances has shape {given.shape}, which is not square. Pass coordinates as points, "
            "and expand a condensed matrix with scipy.spatial.distance.squareform."
        )
    count = len(given)
    require_few_enough(count)
    # Numba compiles once for each layout, and counts read-only as one.
    distances = np.ascontiguousarray(as_floats(given, "distances")).view()
    distances.flags.writeable = False
    keys = empty_square(count, np.int64)
    if not _fill_from_distances(distances, keys):
        _require_valid_but_for_rounding(distances, single=given.dtype == np.float32)
    return keys[:count]


@kernel
def _fill_from_distances(distances: Floats, keys: Keys) -> bool:
    """Take the keys from below the diagonal. Returns whether the matrix is exactly valid."""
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
    """The row and column of an entry that rounding cannot excuse, or -1 and -1."""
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

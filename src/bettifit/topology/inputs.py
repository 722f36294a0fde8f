"""The checks of points that the public functions share, and the distance between points.

A distance is computed in two parts, `sum_further_axes` and `distance`. For points in the plane, a
row of distances is then one vectorised loop, in which all other work hides behind the square root.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.kernels.jit import inlined, inner, kernel, subroutine

MAX_POINTS = 200_000
MAX_DENSE = 16_000  # Where every pair is held. Their float64 distances fill 2 GB.


def as_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """Convert to real numbers of whatever type they have, so that nothing large is copied."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"got values of type {array.dtype}")
        return array.astype(np.float64) if array.dtype.kind == "O" else array
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} cannot be read as numbers ({error}). "
            "Pass real numbers, in a dense array with rows of equal length."
        ) from error


def as_floats(values: ArrayLike, name: str) -> Floats:
    """Convert to float64, with no copy where that is the type already."""
    return as_array(values, name).astype(np.float64, copy=False)


def as_points(values: ArrayLike, name: str) -> Floats:
    """Convert to finite coordinates of shape (points, dimensions)."""
    points = as_floats(values, name)
    if points.shape in ((0,), (0, 0)):
        return np.empty((0, 1))
    if points.ndim != 2 or points.shape[1] == 0:
        raise InputError(
            f"{name} has shape {points.shape}. Pass one row for each point and one column for "
            "each coordinate; for points on a line, use reshape(-1, 1)."
        )
    if np.count_nonzero(np.isfinite(points)) < points.size:  # `all` has twice the overhead.
        row, column = np.argwhere(~np.isfinite(points))[0]
        fault = "NaN" if np.isnan(points[row, column]) else "infinite"
        raise InputError(f"{name}[{row}, {column}] is {fault}. Drop that point or mend it.")
    return points


def as_diagram(values: ArrayLike, name: str) -> Floats:
    """Convert to bars of shape (bars, 2), with birth <= death."""
    if isinstance(values, list | tuple) and any(getattr(part, "ndim", 0) > 1 for part in values):
        raise InputError(
            f"{name} is a list of diagrams. Pass one dimension's bars, such as rips(points)[1]."
        )
    bars = as_floats(values, name)
    if bars.shape == (0,):
        return bars.reshape(0, 2)
    if bars.shape[1:] != (2,):
        raise InputError(
            f"{name} has shape {bars.shape}, and a diagram has shape (bars, 2). Pass one "
            "dimension's bars, such as rips(points)[1]."
        )
    sound = bars[:, 0] <= bars[:, 1]
    if not sound.all():
        bar = sound.argmin()
        raise InputError(
            f"{name}[{bar}] is {bars[bar].tolist()}. Give each bar as (birth, death), with "
            "birth <= death and no NaN."
        )
    return bars


def as_angles(turns: ArrayLike | None, headings: ArrayLike | None, count: int) -> Floats:
    """Convert to the `angles` of a `Cloud`."""
    if turns is None:
        return np.empty((0, count)) if headings is None else _as_units(headings, count).copy()
    if headings is not None:
        raise InputError("Give turns for headings in the plane, or headings in space; not both.")
    return _as_turns(turns, count)[None].copy()


def _as_units(headings: ArrayLike, count: int) -> Floats:
    """Return the headings as unit vectors, with one column each."""
    vectors = as_floats(headings, "headings")
    if vectors.shape != (count, 3):
        raise InputError(
            f"headings has shape {vectors.shape}. Give 3 components for each of the {count} points."
        )
    lengths = np.hypot.reduce(as_points(vectors, "headings"), axis=1)
    if not lengths.all():
        raise InputError(f"headings[{lengths.argmin()}] is zero. Drop that point.")
    return vectors.T / lengths


def _as_turns(turns: ArrayLike, count: int) -> Floats:
    headings = as_floats(turns, "turns")
    if headings.shape != (count,):
        raise InputError(
            f"turns has shape {headings.shape}. Give one heading for each of the {count} points."
        )
    sound = (headings >= 0) & (headings <= 1)
    if not sound.all():
        row = sound.argmin()
        raise InputError(
            f"turns[{row}] is {headings[row]}. Give headings as fractions of a circle, in [0, 1]: "
            "radians / (2 pi) % 1."
        )
    return headings


def require_at_most(limit: int, count: int, what: str) -> None:
    """Refuse a count that is above its limit."""
    if count > limit:
        raise InputError(
            f"{count:,} {what} are too many: the limit is {limit:,}. Take a random subsample, or "
            "split the field into tiles."
        )


_X, _Y, TURN, _SQUARES, _FURTHER_AXES = range(5)
_LANES = 8
# Squares of offsets neither overflow nor vanish if the largest coordinate is within 2 ** ±this.
_SAFE_EXPONENT = 100


class Cloud(NamedTuple):
    """Checked points, with what else decides their distances: a periodic box, and headings.

    The arrays are writable and in C order, since Numba would compile anew for any other kind.
    """

    points: Floats
    sides: Floats | None  # Of a periodic box. Each coordinate is then within one side of 0.
    angles: Floats  # A column for each point: empty, a heading in turns, or a unit vector in space.


def safe_unit(points: Floats) -> float:
    """Return a power of two, usually 1, to divide coordinates by. That changes no digit."""
    _, exponent = math.frexp(_largest_size(points))
    return 2.0 ** (exponent - 1) if abs(exponent) > _SAFE_EXPONENT else 1.0


@kernel
def _largest_size(points: Floats) -> float:
    """Return the greatest absolute coordinate. NumPy takes as long as the Rips of 30 points."""
    largest = 0.0
    for i in range(len(points)):
        for axis in range(points.shape[1]):
            largest = max(largest, abs(points[i, axis]))
    return largest


@subroutine
def as_columns(points: Floats, unit: float) -> Floats:
    """Lay points out with one column each: two coordinates, two zeros, then any others.

    The two are the last, so that squares are summed in the order that NumPy and SciPy use.
    The zeros are room for a heading and for `sum_further_axes`. Rows are padded to whole vectors.
    """
    count, dimensions = points.shape
    further = max(dimensions - 2, 0)
    columns = np.empty((_FURTHER_AXES + further, whole_vectors(count)), np.float64)
    for row in range(len(columns)):
        for i in range(columns.shape[1]):
            columns[row, i] = 0.0
    for i in range(count):
        for axis in range(dimensions):
            row = _FURTHER_AXES + axis if axis < further else axis - further
            columns[row, i] = points[i, axis] / unit
    return columns


@inlined
def whole_vectors(count: int) -> int:
    """Round a count up, so that a vectorised loop over so many leaves none to do one by one."""
    return count + _LANES - 1 & -_LANES


@inlined
def sum_further_axes(columns: Floats, a: int) -> None:
    """Sum the squared offsets from point a to each earlier point, along all axes but two."""
    for axis in range(_FURTHER_AXES, len(columns)):
        origin = columns[axis, a]
        for b in range(whole_vectors(a)):
            offset = columns[axis, b] - origin
            before = columns[_SQUARES, b] if axis > _FURTHER_AXES else 0.0
            columns[_SQUARES, b] = before + offset * offset


@inlined
def distance(columns: Floats, a: int, b: int) -> float:
    """Return the distance from a to an earlier b, given what `sum_further_axes` left for a."""
    dx, dy = columns[_X, b] - columns[_X, a], columns[_Y, b] - columns[_Y, a]
    gap = abs(columns[TURN, b] - columns[TURN, a])
    square = columns[_SQUARES, b] + dx * dx + dy * dy
    return math.sqrt(square) + float(gap if gap < 1 - gap else 1 - gap)


@inner
def sum_axes_in_box(axes: Floats, sides: Floats, a: int, squares: Floats) -> None:
    """Sum the squared offsets from point a to the nearest image of each earlier point.

    `axes` has a row for each side of the box, and each coordinate is within one side of 0.
    """
    for b in range(a):
        squares[b] = 0.0
    for axis in range(len(axes)):
        origin, side = axes[axis, a], sides[axis]
        for b in range(a):
            offset = shortest_offset(axes[axis, b] - origin, side)
            squares[b] += offset * offset


@inlined
def shortest_offset(offset: float, side: float) -> float:
    """Return the distance along a periodic axis, for an offset of up to two sides either way."""
    offset = abs(offset)
    return min(offset, abs(offset - side), abs(offset - 2 * side))


@inlined
def angle_between(angles: Floats, a: int, b: int) -> float:
    """Return the angle in turns between two points' headings, given the `angles` of a `Cloud`."""
    if len(angles) == 1:
        gap = abs(angles[0, a] - angles[0, b])
        return float(min(gap, 1 - gap))
    return turn_between(angles, a, b) if len(angles) else 0.0


@inlined
def turn_between(headings: Floats, a: int, b: int) -> float:
    """Return the angle in turns between two unit vectors in space, which are columns."""
    apart, together = _squared_diagonals(headings, a, b)
    # Unlike the arccosine of their product, this is accurate for small angles too.
    return math.atan2(math.sqrt(apart), math.sqrt(together)) / math.pi


# arcsin(s) / (pi s) for s² in [0, 1/2], in falling powers of s², interpolated at Chebyshev points.
_ARCSINE = (
    0.034910313,
    -0.028675333,
    0.02404505,
    0.005325767,
    0.014795314,
    0.023835409,
    0.053052564,
    0.318309883,
)


@inlined
def estimate_turn_between(headings: Floats, a: int, b: int) -> float:
    """Return `turn_between` to a relative 1e-7, by arithmetic that can be vectorised."""
    apart, together = _squared_diagonals(headings, a, b)
    turn = turn_of_chord((apart if apart < together else together) / (apart + together))
    return float(turn if apart < together else 0.5 - turn)


@inlined
def turn_of_chord(square: Any) -> Any:
    """Estimate an acute angle in turns, from the square of half its chord: a number, or lanes."""
    ratio = _ARCSINE[0] * square + _ARCSINE[1]
    for coefficient in _ARCSINE[2:]:
        ratio = ratio * square + coefficient
    return ratio * math.sqrt(square)


@inlined
def _squared_diagonals(headings: Floats, a: int, b: int) -> tuple[float, float]:
    """Return the squared lengths of the difference and of the sum of two headings."""
    apart = together = 0.0
    for axis in range(3):
        difference = headings[axis, a] - headings[axis, b]
        total = headings[axis, a] + headings[axis, b]
        apart, together = apart + difference * difference, together + total * total
    return apart, together

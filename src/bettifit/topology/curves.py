"""Betti curves: of a diagram, or straight from the frames of a movie."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bettifit.data.arrays import Floats, Ints
from bettifit.data.errors import InputError
from bettifit.topology.bits import Keys, mirror_lower_half, padded
from bettifit.topology.compiling import kernel
from bettifit.topology.inputs import as_floats, as_points, require_few_enough
from bettifit.topology.metric import add_heading_gaps, euclidean_row
from bettifit.topology.persistence import persistence

Counts = NDArray[np.int32]

_CELL_BITS = 13  # A table of this many bits fits the fastest cache.


def betti_curve(diagram: ArrayLike, *, scales: ArrayLike) -> Ints:
    """Count the bars with birth <= scale < death, at each scale.

    Args:
        diagram: Shape (bars, 2), as `rips` gives for one dimension.
        scales: Shape (scales,), in any order.

    Example:
        >>> betti_curve([[0, 3], [2, np.inf]], scales=[1, 2, 3]).tolist()
        [1, 2, 1]
    """
    bars, grid = as_floats(diagram, "diagram"), as_floats(scales, "scales")
    if bars.shape == (0,):
        bars = bars.reshape(0, 2)
    if bars.shape[1:] != (2,) or grid.ndim != 1:
        raise InputError(
            f"Need a diagram of shape (bars, 2) and scales of shape (scales,); got {bars.shape} "
            f"and {grid.shape}. Pass one dimension's bars, such as rips(points)[1]."
        )
    if np.isnan(grid).any():
        raise InputError("scales holds NaN. Drop that scale.")
    sound = bars[:, 0] <= bars[:, 1]
    if not sound.all():
        bar = sound.argmin()
        raise InputError(
            f"diagram[{bar}] is {bars[bar].tolist()}. Give each bar as (birth, death), with "
            "birth <= death and no NaN."
        )
    born, dead = (np.searchsorted(np.sort(ends), grid, side="right") for ends in bars.T)
    return born - dead


def betti_curves(
    positions: ArrayLike,
    *,
    starts: ArrayLike,
    scales: ArrayLike,
    turns: ArrayLike | None = None,
) -> Counts:
    """Count each frame's components and loops at each scale.

    The counts are those that `betti_curve` gives for the bars of `rips`, found faster.

    Args:
        positions: Shape (detections, dimensions), frame after frame.
        starts: Shape (frames + 1,). Frame k is rows `starts[k]:starts[k + 1]`, and may be empty.
        scales: Shape (scales,), finite and increasing.
        turns: Shape (detections,): headings as fractions of a circle, in [0, 1]. If given, the
            angle between two headings, in the same unit, is added to the Euclidean distance.

    Returns:
        Shape (frames, scales, 2): Betti-0 and Betti-1.

    Example:
        >>> rectangle = [[0, 0], [3, 0], [3, 4], [0, 4]]
        >>> betti_curves(rectangle, starts=[0, 4], scales=[3, 4, 5]).tolist()
        [[[2, 0], [1, 1], [1, 0]]]
    """
    points = as_points(positions, "positions")
    bounds = _as_starts(starts, len(points))
    grid = _as_scales(scales)
    headings = np.empty(0) if turns is None else _as_turns(turns, len(points))
    largest = int(np.diff(bounds).max(initial=0))
    require_few_enough(largest)

    curves = np.zeros((len(bounds) - 1, len(grid), 2), np.int32)
    unborn = np.searchsorted(grid, 0)  # Points appear at scale 0.
    never = len(grid) - int(unborn)
    ladder = _ladder_of(grid[unborn:])
    buffer = np.empty(padded(largest) ** 2, ladder.guesses.dtype)
    for curve, (start, stop) in zip(curves, pairwise(bounds.tolist()), strict=True):
        count, width = stop - start, padded(stop - start)
        matrix = buffer[: width * width].reshape(width, width)
        _fill_levels(points[start:stop].T.copy(), headings[start:stop], *ladder, matrix)
        _count_bars(count, *persistence(matrix[:count], never), curve[unborn:])
    return curves


class _Ladder(NamedTuple):
    """Finds a distance's *level*, the index of the first scale that reaches it, with no search.

    The leading bits of a float64 name a narrow cell of distances, and few cells hold a scale.
    """

    rungs: Floats  # The scales, then infinity.
    guesses: Keys  # The level of the least distance in each cell.
    shift: int  # A distance is in cell (its bits >> shift) - first_cell, clipped to the table.
    first_cell: int


def _ladder_of(scales: Floats) -> _Ladder:
    bits = scales[scales > 0].view(np.int64)
    low, high = (int(bits[0]), int(bits[-1])) if len(bits) else (0, 0)
    shift = max((high - low).bit_length() - _CELL_BITS, 0)
    # The outer cells take all that lies beyond the scales, so they must hold none.
    cells = np.arange((low >> shift) - 1, (high >> shift) + 2)
    floors = (cells << shift).view(np.float64)
    floors[0] = 0
    guesses = np.searchsorted(scales, floors).astype(np.min_scalar_type(len(scales)))
    return _Ladder(np.append(scales, np.inf), guesses, shift, int(cells[0]))


@kernel
def _fill_levels(
    axes: Floats,
    turns: Floats,
    rungs: Floats,
    guesses: Keys,
    shift: int,
    first_cell: int,
    matrix: Keys,
) -> None:
    count = axes.shape[1]
    row, cells = np.empty(count, np.float64), np.empty(count, np.uint32)
    for a in range(count):
        euclidean_row(axes, a, row[:a])
        if len(turns):
            add_heading_gaps(turns, a, row[:a])
        for b in range(a):
            cell = (np.float64(row[b]).view(np.int64) >> shift) - first_cell
            cells[b] = min(max(cell, 0), len(guesses) - 1)
        for b in range(a):
            level = np.uint64(guesses[cells[b]])
            while rungs[level] < row[b]:
                level += np.uint64(1)
            matrix[a, b] = level
    mirror_lower_half(matrix, count, len(rungs) - 1)


@kernel
def _count_bars(points: int, merges: Ints, births: Ints, deaths: Ints, curve: Counts) -> None:
    """Fill a zeroed curve from the levels at which things happen."""
    for level in merges:
        curve[level, 0] -= 1
    for loop in range(len(births)):
        curve[births[loop], 1] += 1
        if deaths[loop] < len(curve):
            curve[deaths[loop], 1] -= 1
    components, loops = points, 0
    for level in range(len(curve)):
        components += curve[level, 0]
        loops += curve[level, 1]
        curve[level, 0], curve[level, 1] = components, loops


def _as_starts(starts: ArrayLike, detections: int) -> Ints:
    bounds = as_floats(starts, "starts")
    if bounds.ndim != 1 or not len(bounds) or (bounds != np.floor(bounds)).any():
        raise InputError("starts must list whole numbers: each frame's first row, then the end.")
    if bounds[0] < 0 or bounds[-1] > detections or (bounds[1:] < bounds[:-1]).any():
        raise InputError(
            f"starts must never fall, and must lie between 0 and the {detections} rows of "
            "positions. Sort the detections by frame."
        )
    return bounds.astype(np.int64)


def _as_scales(scales: ArrayLike) -> Floats:
    grid = as_floats(scales, "scales")
    if grid.ndim != 1 or not np.isfinite(grid).all() or (grid[1:] < grid[:-1]).any():
        raise InputError("scales must be a list of finite numbers, sorted in increasing order.")
    return grid


def _as_turns(turns: ArrayLike, detections: int) -> Floats:
    headings = as_floats(turns, "turns").copy()  # Other layouts would compile the kernel again.
    if headings.shape != (detections,):
        raise InputError(
            f"turns has shape {headings.shape}. Give one heading for each of the {detections} "
            "rows of positions."
        )
    sound = (headings >= 0) & (headings <= 1)
    if not sound.all():
        row = sound.argmin()
        raise InputError(
            f"turns[{row}] is {headings[row]}. Give headings as fractions of a circle, in [0, 1]: "
            "radians / (2 pi) % 1."
        )
    return headings

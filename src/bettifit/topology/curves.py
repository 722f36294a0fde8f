"""Betti curves: of a diagram, or straight from the frames of a movie."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit.kernels.jit import kernel
from bettifit.topology.inputs import (
    MAX_DENSE,
    MAX_POINTS,
    Cloud,
    as_angles,
    as_diagram,
    as_floats,
    as_points,
    require_at_most,
)
from bettifit.topology.vietoris_rips.bit_rows import Keys, room_for_square
from bettifit.topology.vietoris_rips.keys import first_key_beyond
from bettifit.topology.vietoris_rips.levels import empty_levels, levels_of, tabulate_levels
from bettifit.topology.vietoris_rips.persistence import reduce_matrix
from bettifit.topology.vietoris_rips.sparse import sparse_persistence

Counts = NDArray[np.int32]

ALWAYS_LEVELS = 5_000  # A matrix of bytes keeps up with a graph for longer than one of floats.
_PAIRS_PER_CALL = 10**8  # Ctrl-C is heard between calls of a kernel.


def betti_curve(diagram: ArrayLike, *, scales: ArrayLike) -> Ints:
    """Count the bars with birth <= scale < death, at each scale.

    Parameters
    ----------
    diagram : array_like of shape (bars, 2)
        The birth and death of each bar, as `rips` gives them for one dimension.
    scales : array_like of shape (scales,)
        The scales, in any order.

    Returns
    -------
    ndarray of int, of shape (scales,)
        The number of bars that are alive at each scale.

    Examples
    --------
    >>> betti_curve([[0, 3], [2, float("inf")]], scales=[1, 2, 3]).tolist()
    [1, 2, 1]
    """
    bars, grid = as_diagram(diagram, "diagram"), as_floats(scales, "scales")
    if grid.ndim != 1:
        raise InputError(f"scales has shape {grid.shape}. Pass a flat list of numbers.")
    if np.isnan(grid).any():
        raise InputError("scales holds NaN. Drop that scale.")
    born, dead = (np.searchsorted(np.sort(ends), grid, side="right") for ends in bars.T)
    return born - dead


def betti_curves(
    positions: ArrayLike,
    *,
    starts: ArrayLike,
    scales: ArrayLike,
    turns: ArrayLike | None = None,
    headings: ArrayLike | None = None,
) -> Counts:
    """Count each frame's components and loops at each scale.

    The counts are those that `betti_curve` gives for the bars of `rips`, found faster.

    Parameters
    ----------
    positions : array_like of shape (detections, dimensions)
        The points of all frames, one frame after another.
    starts : array_like of shape (frames + 1,)
        Frame k is the rows `starts[k]:starts[k + 1]`, and may be empty.
    scales : array_like of shape (scales,)
        The scales, which must be finite and increasing.
    turns : array_like of shape (detections,), optional
        Headings as fractions of a circle, in [0, 1]. The angle between two headings, in the same
        unit, is then added to the Euclidean distance.
    headings : array_like of shape (detections, 3), optional
        Directions in space, of any length, in place of `turns`.

    Returns
    -------
    ndarray of int32, of shape (frames, scales, 2)
        Betti-0 and Betti-1 of each frame at each scale.

    Examples
    --------
    >>> rectangle = [[0, 0], [3, 0], [3, 4], [0, 4]]
    >>> betti_curves(rectangle, starts=[0, 4], scales=[3, 4, 5]).tolist()
    [[[2, 0], [1, 1], [1, 0]]]
    """
    points = as_points(positions, "positions").copy()
    bounds = _as_starts(starts, len(points))
    grid = _as_scales(scales)
    angles = as_angles(turns, headings, len(points))
    sizes = bounds[1:] - bounds[:-1]
    largest = int(sizes.max(initial=0))
    require_at_most(MAX_POINTS, largest, "points")

    curves = np.zeros((len(sizes), len(grid), 2), np.int32)
    unborn = int(grid.searchsorted(0))  # Points appear at scale 0.
    if unborn == len(grid):
        return curves
    grid, pending = grid[unborn:].copy(), sizes > 0
    for frame in (sizes > ALWAYS_LEVELS).nonzero()[0]:
        rows = slice(bounds[frame], bounds[frame + 1])
        cloud = Cloud(points[rows], None, angles[:, rows].copy())
        if bars := sparse_persistence(cloud, first_key_beyond(grid[-1])):
            merges, births, deaths = (grid.searchsorted(keys.view(np.float64)) for keys in bars)
            _count_bars(sizes[frame], merges, births, deaths, curves[frame, unborn:])
            pending[frame] = False
    frames, levels = pending.nonzero()[0], empty_levels(len(grid))
    room = room_for_square(min(largest, MAX_DENSE), levels.dtype)
    step = _PAIRS_PER_CALL // (largest**2 + 1) + 1
    for first in range(0, len(frames), step):
        some = frames[first : first + step]
        _count_frames(points, angles, bounds, some, grid, levels, room, curves)
    return curves


@kernel
def _count_frames(
    points: Floats,
    angles: Floats,
    bounds: Ints,
    frames: Ints,
    scales: Floats,
    levels: Keys,
    room: Keys,
    curves: Counts,
) -> None:
    """Fill the curves of some frames. `scales` are the last of those that `curves` has."""
    binning, unborn = tabulate_levels(scales, levels), curves.shape[1] - len(scales)
    for frame in frames:
        start, stop = bounds[frame], bounds[frame + 1]
        matrix = levels_of(points[start:stop], angles, start, scales, levels, binning, room)
        merges, births, deaths, _ = reduce_matrix(matrix, len(scales), False)
        _count_bars(stop - start, merges, births, deaths, curves[frame][unborn:])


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

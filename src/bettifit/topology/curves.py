"""Betti curves: of a diagram, or straight from the frames of a movie."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bettifit.data.arrays import Floats, Ints
from bettifit.data.errors import InputError
from bettifit.topology.bits import Keys, padded
from bettifit.topology.compiling import kernel
from bettifit.topology.inputs import as_floats, as_points, require_few_enough
from bettifit.topology.metric import add_heading_gaps, euclidean_row
from bettifit.topology.persistence import persistence


def betti_curve(diagram: ArrayLike, *, scales: ArrayLike) -> Ints:
    bars, grid = as_floats(diagram, "diagram").reshape(-1, 2), as_floats(scales, "scales")
    born, dead = (np.searchsorted(np.sort(ends), grid, side="right") for ends in bars.T)
    return born - dead


def betti_curves(positions, *, starts, scales, turns=None):
    points = as_points(positions, "positions")
    grid = np.array(scales, np.float64)
    never = len(grid)
    headings = np.empty(0) if turns is None else np.array(turns, np.float64)
    curves = np.zeros((len(starts) - 1, never, 2), np.int32)
    for curve, (start, stop) in zip(curves, pairwise(np.asarray(starts).tolist()), strict=True):
        matrix = np.full((stop - start, padded(stop - start)), never, np.min_scalar_type(never))
        _fill(points[start:stop].T.copy(), headings[start:stop], grid, matrix)
        merges, births, deaths = persistence(matrix, never)
        curve[:, 0] = stop - start - np.bincount(merges, minlength=never).cumsum()
        curve[:, 1] = (np.bincount(births, minlength=never + 1) - np.bincount(deaths, minlength=never + 1)).cumsum()[:-1]
    curves[:, grid < 0] = 0
    return curves


@kernel
def _fill(axes, turns, grid, matrix):
    row = np.empty(len(matrix))
    for a in range(len(matrix)):
        euclidean_row(axes, a, row[:a])
        if len(turns):
            add_heading_gaps(turns, a, row[:a])
        matrix[a, a] = 0
        for b in range(a):
            matrix[a, b] = matrix[b, a] = np.searchsorted(grid, row[b])

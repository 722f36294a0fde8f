"""Persistence diagrams of points or of a distance matrix."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from bettifit.data.arrays import Floats
from bettifit.data.errors import InputError
from bettifit.topology.bits import padded
from bettifit.topology.compiling import kernel
from bettifit.topology.inputs import as_floats, as_points, require_few_enough
from bettifit.topology.metric import euclidean_row
from bettifit.topology.persistence import persistence


def rips(
    points: ArrayLike | None = None,
    *,
    distances: ArrayLike | None = None,
    threshold: float | None = None,
) -> list[Floats]:
    """Compute Vietoris–Rips persistence in dimensions 0 and 1, exactly."""
    limit = math.inf if threshold is None else math.nextafter(threshold, math.inf)
    if distances is not None and points is None:
        given = as_floats(distances, "distances")
        matrix = np.full((len(given), padded(len(given))), np.inf)
        matrix[:, : len(given)] = given + 0.0
    else:
        axes = as_points(points, "points").T.copy()
        require_few_enough(axes.shape[1])
        matrix = np.empty((axes.shape[1], padded(axes.shape[1])))
        _fill_euclidean(axes, matrix)
    merges, births, deaths = persistence(matrix.view(np.int64), int(np.float64(limit).view(np.int64)))
    h0 = np.zeros((len(matrix), 2))
    h0[:, 1] = np.inf
    h0[: len(merges), 1] = merges.view(np.float64)
    h1 = np.column_stack([births, deaths]).view(np.float64)
    h1[h1 == limit] = np.inf
    return [bars[bars[:, 0] < bars[:, 1]] for bars in (h0, h1)]


@kernel
def _fill_euclidean(axes: Floats, matrix: Floats) -> None:
    count, width = matrix.shape
    for a in range(count):
        euclidean_row(axes, a, matrix[a, :count])
        for b in range(count, width):
            matrix[a, b] = np.inf

"""Distances between points, a row at a time."""

import math

from bettifit.data.arrays import Floats
from bettifit.topology.compiling import inner


@inner
def euclidean_row(axes: Floats, point: int, row: Floats) -> None:
    """Fill `row` with the distances from one point to the first `len(row)`.

    `axes` has shape (dimensions, points), so that these loops vectorise.
    """
    for other in range(len(row)):
        row[other] = 0.0
    for axis in range(len(axes) - 1):
        origin = axes[axis, point]
        for other in range(len(row)):
            offset = axes[axis, other] - origin
            row[other] += offset * offset
    axis = len(axes) - 1
    origin = axes[axis, point]
    for other in range(len(row)):
        offset = axes[axis, other] - origin
        row[other] = math.sqrt(row[other] + offset * offset)


@inner
def add_heading_gaps(turns: Floats, point: int, row: Floats) -> None:
    """Add the angle between two headings, the short way round, as a fraction of a circle."""
    heading = turns[point]
    for other in range(len(row)):
        gap = abs(turns[other] - heading)
        row[other] += gap if gap < 1 - gap else 1 - gap

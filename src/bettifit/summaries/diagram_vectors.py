"""The clusters and loops of a pattern of points, as vectors of one length.

Lengths are in units of the cells' spacing. A loop that the border cuts is absent, in the data as in
the simulations, which are seen through the same window.
"""

from typing import Any

import numpy as np

from bettifit._utils.arrays import Bools, Floats
from bettifit.topology import betti_curve, loops, rips
from bettifit.topology.inputs import MAX_DENSE

SCALES = np.geomspace(0.5, 12, 12)
LONGEST = 4  # bars of each diagram
MAX_ENCLOSING, ENCLOSING_LOOPS = 400, 3  # cells, among which the longest loops are traced


def diagram_vectors(points: Floats) -> Floats:
    """Return the Betti curve, the longest bars and the entropy, of clusters and then of loops."""
    count = max(len(points), 1)
    last = SCALES[-1] if count > MAX_DENSE else None
    vectors: list[Any] = []
    for bars in rips(points, threshold=last) if len(points) else [np.empty((0, 2))] * 2:
        lengths = np.sort(np.diff(bars[np.isfinite(bars[:, 1])]).ravel())[::-1]
        shares = lengths / (lengths.sum() or 1)
        vectors += [
            np.sqrt(betti_curve(bars, scales=SCALES) / count),  # a root evens out their scatter
            np.log1p(np.pad(lengths, (0, LONGEST))[:LONGEST]),
            [lengths.sum() / count, np.exp(-shares @ np.log(shares)) / count],
        ]
    return np.concatenate(vectors)


def enclosed_share(own: Floats, others: Floats) -> float:
    """Return the share of the other cells that lie within the longest loops of these, in 2D."""
    if len(own) < 4 or not len(others):
        return 0.0
    own = own[np.argsort(own[:, 0])][:: 1 + len(own) // MAX_ENCLOSING]
    inside = [_are_inside(others, own[loop.cells]) for loop in loops(own, most=ENCLOSING_LOOPS)]
    return float(np.any(inside, axis=0).mean())


def _are_inside(points: Floats, polygon: Floats) -> Bools:
    """A point is inside if a ray from it crosses an odd number of sides."""
    (x, y), (a, b) = points.T[:, :, None], (polygon.T, np.roll(polygon, 1, axis=0).T)
    spans = (a[1] > y) != (b[1] > y)
    is_left = ((b[0] - a[0]) * (y - a[1]) > (x - a[0]) * (b[1] - a[1])) == (b[1] > a[1])
    return np.asarray((spans & is_left).sum(axis=1) % 2 == 1)

"""Persistence diagrams of points or of a distance matrix."""

import numpy as np
from numpy.typing import ArrayLike

from bettifit._utils.arrays import Floats, Ints
from bettifit.kernels.jit import kernel
from bettifit.topology.inputs import Cloud
from bettifit.topology.vietoris_rips.bit_rows import INFINITY
from bettifit.topology.vietoris_rips.keys import checked_source, first_key_beyond, keys_of
from bettifit.topology.vietoris_rips.persistence import persistence
from bettifit.topology.vietoris_rips.sparse import sparse_persistence


def rips(
    points: ArrayLike | None = None,
    *,
    distances: ArrayLike | None = None,
    box: ArrayLike | None = None,
    threshold: float | None = None,
    turns: ArrayLike | None = None,
    headings: ArrayLike | None = None,
) -> list[Floats]:
    """Compute Vietoris–Rips persistence in dimensions 0 and 1, exactly, with coefficients mod 2.

    An edge enters at the full distance between its ends. Bars of zero length are left out.

    Parameters
    ----------
    points : array_like of shape (points, dimensions), optional
        The points, which are compared by Euclidean distance. Of `Tracks`, or of a data frame with
        columns x and y, only the positions count, in whatever frames it holds.
    distances : array_like of shape (points, points), optional
        A symmetric matrix with a zero diagonal, in place of `points`. It need not be a metric. An
        infinite entry is an edge that never enters.
    box : float or array_like, optional
        The sides of a periodic box, or one number for all; inf for an axis that does not wrap.
        Points may lie anywhere, and are compared by their nearest images.
    threshold : float, optional
        The length of the longest edge that enters. A bar that outlives it never dies.
    turns : array_like of shape (points,), optional
        Headings as fractions of a circle, in [0, 1]. The angle between two headings, in the same
        unit, is then added to the Euclidean distance.
    headings : array_like of shape (points, 3), optional
        Directions in space, of any length, in place of `turns`.

    Returns
    -------
    list of two ndarrays of shape (bars, 2)
        The birth and death of each bar of H0 (components), sorted by death, and of H1 (loops),
        sorted by birth.

    Raises
    ------
    InputError
        If the input is not as described, or is past a limit of docs/topology.md.

    Examples
    --------
    >>> components, loops = rips([[0, 0], [3, 0], [3, 4], [0, 4]])
    >>> components[:, 1].tolist(), loops.tolist()
    ([3.0, 3.0, 4.0, inf], [[4.0, 5.0]])
    """
    cutoff = first_key_beyond(threshold)
    source = checked_source(points, distances, box, turns, headings)
    if isinstance(source, Cloud) and (bars := sparse_persistence(source, cutoff)):
        components, loops = _bars(len(source.points), *bars, cutoff)
    else:
        keys = keys_of(source)
        components, loops = _bars(len(keys), *persistence(keys, cutoff), cutoff)
    return [components.view(np.float64), loops.view(np.float64)]


@kernel
def _bars(points: int, merges: Ints, births: Ints, deaths: Ints, cutoff: int) -> tuple[Ints, Ints]:
    """Return the bars of positive length, as the bits of floats."""
    bars = np.empty((points + len(births), 2), np.int64)
    count = 0
    for i in range(points):
        bars[count, 0], bars[count, 1] = 0, merges[i] if i < len(merges) else INFINITY
        count += bars[count, 1] > 0
    components = count
    for i in range(len(births)):
        bars[count, 0], bars[count, 1] = births[i], deaths[i] if deaths[i] < cutoff else INFINITY
        count += deaths[i] > births[i]
    return bars[:components], bars[components:count]

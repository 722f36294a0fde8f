"""The classical statistics of a pattern of points, with corrections for the border of its image.

Lengths are in units of the cells' spacing, and the image is the box from 0 to `sides`.
"""

import math
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from bettifit._utils.arrays import Floats, Ints

RINGS = np.array([0, 0.35, 0.6, 0.85, 1.15, 1.5, 2, 2.7, 3.6, 5, 7, 10, 14])
NEAREST_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
REACH_SHARES = (0.25, 0.5, 0.75, 0.9, 0.99)
NEIGHBOURS = (1, 6, 18)
MIN_INSIDE = 5  # cells
MAX_CENTRES = 3000


def pair_correlation(points: Floats, sides: Floats, rings: Floats = RINGS) -> Floats:
    """Return how many times more pairs each ring holds than it would among random points.

    Pairs that the border cuts off are allowed for by the box's set covariance (Ohser 1983).
    """
    count, axes = points.shape
    if count < 2:
        return np.zeros(len(rings) - 1)
    centres = points[:: 1 + count // MAX_CENTRES]
    within = KDTree(centres).count_neighbors(KDTree(points), rings)
    radii = np.linspace(rings[:-1], rings[1:], 9)[1::2]  # four in each ring
    shells = 2 * math.pi * radii if axes == 2 else 4 * math.pi * radii**2
    volumes = (shells * _share_inside(radii, sides)).mean(axis=0) * np.diff(rings)
    return np.asarray(np.diff(within) * sides.prod() / (len(centres) * (count - 1) * volumes))


def _share_inside(radii: Floats, sides: Floats) -> Floats:
    """Return the share of the steps of each length that stay in the box."""
    radii = radii.clip(max=sides.min())
    first, second = (1 / sides).sum(), sum(1 / (a * b) for a, b in combinations(sides, 2))
    if len(sides) == 2:
        return np.asarray(1 - (2 * radii * first - radii**2 * second) / math.pi)
    third = radii**3 / (4 * math.pi * sides.prod())
    return np.asarray(1 - radii * first / 2 + 2 * radii**2 * second / (3 * math.pi) - third)


def nearest_neighbours(points: Floats, sides: Floats) -> Floats:
    """Return quantiles of the distance to the nearest neighbour.

    A cell counts only if no nearer one could lie beyond the border (Hanisch 1984).
    """
    if len(points) < 2:
        return np.full(len(NEAREST_SHARES), np.linalg.norm(sides))
    apart = np.ravel(KDTree(points).query(points, k=[2])[0])
    inside = apart < np.minimum(points, sides - points).min(axis=1)
    if inside.sum() < MIN_INSIDE:
        return np.quantile(apart, NEAREST_SHARES)
    weights = 1 / (sides - 2 * apart[inside, None]).prod(axis=1)
    return np.quantile(apart[inside], NEAREST_SHARES, weights=weights, method="inverted_cdf")


def reach(points: Floats, start: Floats) -> Floats:
    """Return quantiles of the distance from a cell to the nearest place where one began."""
    if not len(points):
        return np.zeros(len(REACH_SHARES))
    return np.quantile(KDTree(start).query(points)[0], REACH_SHARES)


def unlike_neighbours(points: Floats, types: Ints, kinds: int) -> Floats:
    """Return (types, counts of neighbours): the share of a cell's neighbours of another type."""
    if len(points) < 2:
        return np.zeros((kinds, len(NEIGHBOURS)))
    ranks = np.arange(2, min(max(NEIGHBOURS) + 1, len(points)) + 1)
    is_unlike = types[KDTree(points).query(points, k=ranks)[1]] != types[:, None]
    shares = np.column_stack([is_unlike[:, :count].mean(axis=1) for count in NEIGHBOURS])
    members = types == np.arange(kinds)[:, None]
    return np.asarray(members @ shares / members.sum(axis=1, keepdims=True).clip(1))

"""A cloud of points in a k-d tree, with its metric, and the pairs that searches of it find.

Vertices are numbered in the tree's order, so that neighbours have close numbers. A *pair* is the
number `a << 32 | b`, with a > b. Pairs enter by length, then by that number.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bettifit._utils.arrays import Bools, Floats, Ints, Singles
from bettifit.kernels.jit import inlined, kernel, unsigned
from bettifit.kernels.kd_tree import AXES, ROOT, build_kd_tree
from bettifit.kernels.simd import WIDTH, load, where_below
from bettifit.kernels.simd_vectors import broadcast_column, broadcast_vector, dot, load_vectors
from bettifit.topology.inputs import Cloud, angle_between, shortest_offset, turn_of_chord

Vector = tuple[float, float, float]

# 64 times the rounding of a float32, which is more than the error of two estimates together.
SINGLE_ERROR = 2.0**-18


class CloudTree(NamedTuple):
    """A `Cloud` in the order of its `KdTree`, with boxes in the form that suits periodic walls."""

    points: Floats
    sides: Vector  # inf for an open axis.
    angles: Floats
    centres: Floats  # Of each node's box.
    half_widths: Floats  # Its half-widths, plus `margin`.
    starts: Ints  # The first vertex of each leaf, then the end.
    margin: float  # Far more than the rounding of any length. Every bound leaves this much room.
    # For estimates in float32, which are multiplied by `scale` so that the cloud is about 1 wide:
    scale: float
    singles: Singles  # A row for each axis, then the `angles`, with a vector of padding.
    periods: Vector  # 0 for an open axis.
    frequencies: Vector  # Their inverses, or 0.


def build_cloud_tree(cloud: Cloud) -> CloudTree:
    """Arrange the distinct points. A copy of a point merges with it at 0, and does nothing else."""
    rows = np.vstack([cloud.points.T, cloud.angles])
    order = rows[0].argsort()
    if not np.diff(rows[0, order]).all():  # Sorting by all rows is slow, and seldom needed.
        order = np.lexsort(rows)
    distinct = order[np.append(True, np.diff(rows[:, order]).any(axis=0))]
    tree = build_kd_tree(cloud.points[distinct], compact=True)
    low, high = tree.boxes[:, 0], tree.boxes[:, 1]
    sides = np.full(AXES, np.inf)
    if cloud.sides is not None:
        sides[: len(cloud.sides)] = cloud.sides
        sides[sides > 2 * np.ptp(tree.points, axis=0)] = np.inf  # No pair is nearer through it.
    margin = 2.0**-40 * float(np.abs(rows).max()) + 2.0**-40 * len(cloud.angles) + 1e-140
    angles = np.ascontiguousarray(cloud.angles[:, distinct[tree.order]])
    scale = 1 / (float((high[ROOT] - low[ROOT]).max()) + len(angles) + margin)
    singles = np.zeros((AXES + len(angles), len(distinct) + WIDTH), np.float32)
    singles[:, :-WIDTH] = np.vstack([scale * (tree.points - low[ROOT]).T, angles])
    wraps = (sides < np.inf) & (sides > margin)  # The inverse of a narrower side might overflow.
    return CloudTree(
        points=tree.points,
        sides=tuple(sides),
        angles=angles,
        centres=(high + low) / 2,
        half_widths=(high - low) / 2 + margin,
        starts=np.append(tree.spans[1 << tree.depth :, 0], len(distinct)),
        margin=margin,
        scale=scale,
        singles=singles,
        periods=tuple(np.where(wraps, scale * sides, 0)),
        frequencies=tuple(1 / np.where(wraps, scale * sides, np.inf)),
    )


@inlined
def offset_to(tree: CloudTree, places: Floats, row: int, a: int) -> Vector:
    """Return the offset from vertex a to the nearest image of `places[row]`."""
    to, origin = unsigned(row), unsigned(a)
    return (
        _wrapped(places[to, 0] - tree.points[origin, 0], tree.sides[0]),
        _wrapped(places[to, 1] - tree.points[origin, 1], tree.sides[1]),
        _wrapped(places[to, 2] - tree.points[origin, 2], tree.sides[2]),
    )


@inlined
def _wrapped(offset: float, side: float) -> float:
    return offset if abs(offset) <= side / 2 else offset - side * np.rint(offset / side)


@inlined
def distance_bounds(tree: CloudTree, node: int, a: int) -> tuple[float, float]:
    """Return the least and greatest squared Euclidean distance from vertex a to a node's box."""
    centre = offset_to(tree, tree.centres, node, a)
    min_square = max_square = 0.0
    for axis in range(AXES):
        middle, half = abs(centre[axis]), tree.half_widths[unsigned(node), axis]
        gap = max(middle - half, 0.0)
        min_square += gap * gap
        max_square += (middle + half) * (middle + half)
    return min_square, max_square


@inlined
def edge_length(tree: CloudTree, a: int, b: int) -> float:
    """Return the length of an edge, as the very float that a key matrix would hold."""
    square = 0.0
    for axis in range(AXES):
        offset = tree.points[unsigned(a), axis] - tree.points[unsigned(b), axis]
        if tree.sides[axis] < math.inf:
            offset = shortest_offset(offset, tree.sides[axis])
        square += offset * offset
    return math.sqrt(square) + angle_between(tree.angles, unsigned(a), unsigned(b))


@inlined
def estimate_lengths(tree: CloudTree, a: int, first: int) -> Any:
    """Return the lengths from a to the vertices from `first` on, times `scale`, as lanes."""
    table, periods = tree.singles, broadcast_vector(tree.periods)
    apart = broadcast_column(table, 0, a, periods) - load_vectors(table, 0, first, periods)
    apart -= periods * round(apart * broadcast_vector(tree.frequencies))
    lengths = math.sqrt(dot(apart, apart, None))
    if len(tree.angles) == 1:
        gap = load(table, AXES, first) - table[AXES, unsigned(a)]
        return lengths + tree.scale * abs(gap - round(gap))
    if len(tree.angles):
        ours = broadcast_column(table, AXES, a, periods)
        theirs = load_vectors(table, AXES, first, periods)
        near, far = dot(ours - theirs, ours - theirs, None), dot(ours + theirs, ours + theirs, None)
        turn = turn_of_chord(min(near, far) / (near + far))
        return lengths + tree.scale * (turn + where_below(far, near, 0.5 - 2 * turn))
    return lengths


@kernel
def edge_lengths(tree: CloudTree, pairs: Ints) -> Floats:
    """Return the length of each pair."""
    lengths = np.empty(len(pairs), np.float64)
    for i in range(len(pairs)):
        lengths[i] = edge_length(tree, pairs[i] >> 32, pairs[i] & 0xFFFFFFFF)
    return lengths


@inlined
def pair_of(a: int, b: int) -> int:
    """Return the pair of two vertices, given in either order."""
    return max(a, b) << 32 | min(a, b)


def pairs_of(a: Ints, b: Ints) -> Ints:
    """Return the pair of each two vertices, given in either order."""
    return np.maximum(a, b) << 32 | np.minimum(a, b)


def ends_of_pairs(pairs: Ints) -> tuple[Ints, Ints]:
    """Return the higher and the lower vertex of each pair."""
    return pairs >> 32, pairs & 0xFFFFFFFF


def union(*lists: Ints) -> Ints:
    """Return the distinct pairs, sorted. `np.unique` hashes, which takes several times as long."""
    pairs = np.concatenate(lists)
    pairs.sort()
    return pairs[: _drop_repeats(pairs)]


@kernel
def _drop_repeats(pairs: Ints) -> int:
    count = min(len(pairs), 1)
    for i in range(1, len(pairs)):
        pairs[count] = pairs[i]
        count += pairs[i] != pairs[count - 1]
    return count


def order_of_entry(tree: CloudTree, pairs: Ints) -> Ints:
    """Return a stable `argsort` of the lengths of pairs, several times as fast.

    Each index takes the place of the last bits of its length. All is done in place, since fresh
    memory for millions of pairs costs more than sorting them.
    """
    order, mask = edge_lengths(tree, pairs).view(np.int64), (1 << len(pairs).bit_length()) - 1
    _pack_indices(order, mask)
    order.sort()
    tied = np.flatnonzero(_unpack_indices(order, mask))
    among = order[tied]
    order[tied] = among[edge_lengths(tree, pairs[among]).argsort(kind="stable")]
    return order


@kernel
def _pack_indices(keys: Ints, mask: int) -> None:
    for i in range(len(keys)):
        keys[i] = keys[i] & ~mask | i


@kernel
def _unpack_indices(keys: Ints, mask: int) -> Bools:
    """Leave only the indices, and return which keys were otherwise equal to a neighbour."""
    tied, follows = np.empty(len(keys), np.bool_), False
    for i in range(len(keys)):
        precedes = i + 1 < len(keys) and keys[i] ^ keys[i + 1] <= mask
        tied[i], follows = follows or precedes, precedes
        keys[i] &= mask
    return tied

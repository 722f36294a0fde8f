"""Searches of a k-d tree for the few edges that can change a diagram.

A *wide* shadow holds each b such that p is in the lune of (a, b), so no loop is born there.

A *narrow* shadow is the cone beyond p within 30 degrees of the ray from a. Then p is in the lune
and joined to all the rest of it, so no loop dies there either. This holds without headings, and
in a periodic box only for lengths under a third of its side.

Two vertices of a lune that are joined, directly or through others of it, make triangles that agree
about every loop. So one *witness* from each piece says all that the lune has to say (Koyama,
Mémoli, Robins and Turner, arXiv:2307.16333). With headings, pieces may be missed, though never all.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bettifit._utils.arrays import Floats, Ints, Singles
from bettifit.kernels.jit import inlined, inner, kernel, subroutine, unsigned
from bettifit.kernels.kd_tree import ROOT
from bettifit.kernels.simd import WIDTH, broadcast, lanes_below, load
from bettifit.kernels.simd_rows import lowest_bit
from bettifit.kernels.simd_vectors import broadcast_vector, dot, load_vectors
from bettifit.topology.inputs import angle_between
from bettifit.topology.vietoris_rips.cloud_tree import (
    SINGLE_ERROR,
    CloudTree,
    Vector,
    distance_bounds,
    edge_length,
    estimate_lengths,
    offset_to,
    pair_of,
)

NO_SHADOW, WIDE, NARROW = range(3)

_MAX_CASTERS = 256  # Further vertices cast no shadow, which only lets more pairs through.
_SINE = math.sin(math.radians(29))  # The last degree absorbs rounding.
_STACK_SIZE = 64
_MAX_VISITS = 10_000  # From each vertex, on average.
# A caster has its offset from a, then these. Narrow shadows take a row of float64 for each. Wide
# ones take a column of float32, times the tree's `scale`, and rounded up by more than its error.
_LENGTH, _ANGLE = 3, 4


@kernel
def find_pairs(
    tree: CloudTree, origins: Ints, shortest: float, reach: Floats, shadow: int, pairs: Ints
) -> int:
    """List the pairs longer than `shortest` and within the `reach` of an origin.

    With shadows, a pair is listed from each end that sees it. Return how many were listed, or -1
    if they overflow `pairs` or the tree prunes too little to be of use.
    """
    leaves = len(tree.starts) - 1
    nodes, gaps = np.empty(_STACK_SIZE, np.int64), np.empty(_STACK_SIZE, np.float64)
    casters = np.empty(_MAX_CASTERS, np.int64)
    rays = np.empty((_MAX_CASTERS, _LENGTH + 1), np.float64)
    estimates = np.empty((_ANGLE + 1, _MAX_CASTERS), np.float32)
    slack = SINGLE_ERROR + 8 * tree.margin * tree.scale
    lowest, min_reach = _least_in_nodes(tree.starts, reach)
    count, visits_left = 0, len(pairs)
    for a in origins:
        visits_left += min(len(tree.points) // 4, _MAX_VISITS)
        nodes[0], gaps[0], waiting, cast, last = ROOT, 0.0, 1, 0, 0
        while waiting:
            waiting -= 1
            node = nodes[waiting]
            if (
                cast
                and gaps[waiting]
                and _hides_node(tree, rays[:cast], estimates, shadow, node, a)
            ):
                continue
            if node < leaves:
                bottom = waiting
                for child in range(2 * node, 2 * node + 2):
                    if not shadow and lowest[child] > a and min_reach[child] >= reach[a]:
                        continue  # Its pairs with a are all listed from their other ends.
                    gap = distance_bounds(tree, child, a)[0]
                    if gap <= reach[a] * reach[a]:
                        place = waiting
                        # The nearer child goes on top, since near vertices cast wide shadows.
                        if shadow and place > bottom and gaps[bottom] < gap:
                            nodes[place], gaps[place], place = nodes[bottom], gaps[bottom], bottom
                        nodes[place], gaps[place] = child, gap
                        waiting += 1
                continue
            # Estimates rule out most of a leaf at once. The rest are judged by their exact lengths.
            first = tree.starts[node - leaves]
            size = tree.starts[node - leaves + 1] - first
            visits_left -= size
            shortest_possible = estimate_lengths(tree, a, first) - slack
            left = ~(-1 << size) & ~lanes_below(broadcast(tree.scale * reach[a]), shortest_possible)
            tried = 0 if shadow == WIDE else _MAX_CASTERS
            while left:
                if tried < cast:
                    sides = estimate_lengths(tree, casters[unsigned(tried)], first)
                    first_side = broadcast(estimates[_LENGTH, unsigned(tried)])
                    left &= ~(
                        lanes_below(sides, shortest_possible)
                        & lanes_below(first_side, shortest_possible)
                    )
                    tried += 1
                    continue
                b, left = first + lowest_bit(left), left & left - 1
                length = edge_length(tree, a, b)
                if length > reach[a] or b == a:
                    continue
                if shadow:
                    offset, hidden = offset_to(tree, tree.points, b, a), False
                    for _ in range(cast):  # The caster that hid the last vertex is the likeliest.
                        p = unsigned(last)
                        if shadow == NARROW:
                            hidden = _in_cone(rays, p, offset, 0.0, tree.margin)
                        else:
                            hidden = (
                                max(rays[p, _LENGTH], edge_length(tree, casters[p], b)) < length
                            )
                        if hidden:
                            break
                        last = last + 1 if last + 1 < cast else 0
                    if hidden:
                        continue
                    if cast < _MAX_CASTERS:
                        casters[cast] = b
                        rays[cast, 0], rays[cast, 1], rays[cast, 2] = offset
                        rays[cast, _LENGTH] = length
                        _estimate_ray(tree, rays, cast, a, b, estimates)
                        cast += 1
                elif b > a and length <= reach[b]:  # It is listed from b.
                    continue
                if length > shortest:
                    if count == len(pairs):
                        return -1
                    pairs[count] = pair_of(a, b)
                    count += 1
        if visits_left < 0:
            return -1
    return count


@subroutine
def _least_in_nodes(starts: Ints, reach: Floats) -> tuple[Ints, Floats]:
    """Return the lowest vertex and the least reach in each node."""
    leaves = len(starts) - 1
    lowest, least = np.empty(2 * leaves, np.int64), np.empty(2 * leaves, np.float64)
    for leaf in range(leaves):
        lowest[leaves + leaf], least[leaves + leaf] = starts[leaf], math.inf
        for vertex in range(starts[leaf], starts[leaf + 1]):
            least[leaves + leaf] = min(least[leaves + leaf], reach[vertex])
    for node in range(leaves - 1, 0, -1):
        lowest[node], least[node] = lowest[2 * node], min(least[2 * node], least[2 * node + 1])
    return lowest, least


@inlined
def _estimate_ray(
    tree: CloudTree, rays: Floats, p: int, a: int, b: int, estimates: Singles
) -> None:
    length, angle = rays[p, _LENGTH], angle_between(tree.angles, unsigned(a), unsigned(b))
    for axis in range(_LENGTH):
        estimates[axis, p] = tree.scale * rays[p, axis]
    error = tree.margin + SINGLE_ERROR * length
    estimates[_LENGTH, p] = tree.scale * (length + error)
    estimates[_ANGLE, p] = tree.scale * (angle + error)


@inlined
def _hides_node(
    tree: CloudTree, rays: Floats, estimates: Singles, shadow: int, node: int, a: int
) -> bool:
    centre = x, y, z = offset_to(tree, tree.centres, node, a)
    dx, dy, dz = tree.half_widths[node, 0], tree.half_widths[node, 1], tree.half_widths[node, 2]
    for axis in range(len(centre)):
        if abs(centre[axis]) + tree.half_widths[node, axis] > tree.sides[axis] / 2:
            return False  # Part of it is nearer the other way round the box.
    if shadow == NARROW:
        radius = math.sqrt(dx * dx + dy * dy + dz * dz)
        for p in range(len(rays)):
            if _in_cone(rays, unsigned(p), centre, radius, tree.margin):
                return True
        return False
    min_square, max_square = distance_bounds(tree, node, a)
    scale = tree.scale
    near, far = broadcast(scale * math.sqrt(min_square)), scale * math.sqrt(max_square)
    middle = broadcast_vector((scale * x, scale * y, scale * z))
    half = broadcast_vector((scale * dx, scale * dy, scale * dz))
    for p in range(0, len(rays), WIDTH):
        ray = load_vectors(estimates, 0, p, middle)
        # |b - a|² - |b - p|² is linear in b, so least at a corner. Over 2 far, it bounds how much
        # nearer p is, which must outweigh the angle between a and p.
        gain = 2 * (dot(middle, ray, None) - dot(half, abs(ray), None)) - dot(ray, ray, None)
        hiding = lanes_below(2 * far * load(estimates, _ANGLE, p), gain)
        hiding &= lanes_below(load(estimates, _LENGTH, p), near)
        if hiding & ~(-1 << min(len(rays) - p, WIDTH)):
            return True
    return False


@inlined
def _in_cone(rays: Floats, p: int, centre: Vector, radius: float, margin: float) -> bool:
    """Return whether a ball lies in the narrow shadow of a caster."""
    u, v, w, length = rays[p, 0], rays[p, 1], rays[p, 2], rays[p, _LENGTH]
    x, y, z = centre[0] - u, centre[1] - v, centre[2] - w
    along = (x * u + y * v + z * w) / length
    room = along * _SINE - radius - margin
    across = (x * x + y * y + z * z - along * along) * (1 - _SINE * _SINE)
    return (length > margin) & (room > 0) & (room * room > across)


NO_VERTEX = -1
_MAX_APART = 13  # No more points of a ball in space lie a radius apart from each other.


def witnesses_of(tree: CloudTree, pairs: Ints, max_pieces: int = _MAX_APART) -> NDArray[np.int32]:
    """Return a row for each pair: a vertex of each piece of its lune, then NO_VERTEX.

    A piece seldom has more than one. The search ends once it has found `max_pieces`.
    """
    witnesses = np.full((len(pairs), max_pieces), NO_VERTEX, np.int32)
    _find_witnesses(tree, pairs, witnesses)
    return witnesses


@kernel
def _find_witnesses(tree: CloudTree, pairs: Ints, witnesses: NDArray[np.int32]) -> None:
    ends, apart = np.empty(4, np.int64), np.empty(_MAX_APART, np.int64)
    nodes = np.empty(_STACK_SIZE, np.int64)
    for i in range(len(pairs)):
        ends[0], ends[1] = pairs[i] >> 32, pairs[i] & 0xFFFFFFFF
        pieces = 0
        for known in range(_MAX_APART):
            c = _vertex_joined(tree, pairs[i], ends[:2], apart[:known], nodes)
            if c == NO_VERTEX:
                break
            apart[known] = ends[2] = c
            linked = False
            for other in range(known):
                ends[3] = apart[other]
                linked = (
                    linked or _vertex_joined(tree, pairs[i], ends, apart[:0], nodes) != NO_VERTEX
                )
            if not linked:
                witnesses[i, pieces] = c
                pieces += 1
                if pieces == witnesses.shape[1]:
                    break


@inner
def _vertex_joined(tree: CloudTree, pair: int, to_all: Ints, to_none: Ints, nodes: Ints) -> int:
    """Return a vertex joined to all of `to_all` and none of `to_none` as a pair enters.

    It is a central one where possible, and NO_VERTEX if there is none.
    """
    length = edge_length(tree, to_all[0], to_all[1])
    square, leaves = length * length, len(tree.starts) - 1
    nodes[0], waiting = ROOT, 1
    while waiting:
        waiting -= 1
        node, covered = nodes[waiting], False
        for other in to_none:
            covered |= distance_bounds(tree, node, other)[1] < square
        if covered:
            continue
        if node < leaves:
            left = right = 0.0
            for end in to_all:
                left = max(left, distance_bounds(tree, 2 * node, end)[0])
                right = max(right, distance_bounds(tree, 2 * node + 1, end)[0])
            nodes[waiting] = 2 * node + (left <= right)
            waiting += max(left, right) <= square
            nodes[waiting] = 2 * node + (left > right)
            waiting += min(left, right) <= square
            continue
        for c in range(tree.starts[node - leaves], tree.starts[node - leaves + 1]):
            suits = True
            for end in to_all:
                suits = suits and _enters_before(tree, c, end, pair, length)
            for other in to_none:
                suits = suits and not _enters_before(tree, c, other, pair, length)
            if suits:
                return c
    return NO_VERTEX


@inlined
def _enters_before(tree: CloudTree, a: int, b: int, pair: int, length: float) -> bool:
    side = edge_length(tree, a, b)
    return side < length or (side == length and pair_of(a, b) < pair)

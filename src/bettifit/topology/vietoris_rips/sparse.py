"""Choose a few edges among many points, such that they give the bars of all the edges.

The graph begins with near neighbours and with every edge whose lune may be empty. The reduction
then says where that was too little, the graph grows there, and it runs again.

1. An edge does nothing unless a living cocycle touches one of its ends. So the bars are exact once
   each vertex has all its edges up to the last death of a loop that touched it.
2. Round a wide hole those are many. Without headings, rule 1 therefore serves only up to a few
   spacings. A longer edge can end a loop only if its lune is in pieces, so only such edges are
   added, each with the sides of one triangle for each piece, and so on down to the short edges.
"""

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError, SimulationError
from bettifit.kernels.kd_tree import AXES
from bettifit.topology.inputs import MAX_DENSE, MAX_POINTS, Cloud, require_at_most, safe_unit
from bettifit.topology.vietoris_rips.cloud_tree import (
    CloudTree,
    build_cloud_tree,
    edge_lengths,
    ends_of_pairs,
    order_of_entry,
    pairs_of,
    union,
)
from bettifit.topology.vietoris_rips.edges import Edges
from bettifit.topology.vietoris_rips.layouts import build_sparse_layout
from bettifit.topology.vietoris_rips.lunes import (
    NARROW,
    NO_SHADOW,
    NO_VERTEX,
    WIDE,
    find_pairs,
    witnesses_of,
)
from bettifit.topology.vietoris_rips.persistence import Persistence, persistence_of_graph

ALWAYS_DENSE = 3_000  # Up to here a matrix is about as quick, whatever the shape.
MAX_EDGES = 16_000_000  # About 70 bytes each.
MAX_ROW_BYTES = 2e9

# These tune the speed, and cannot affect the result.
_PAIRS_PER_EDGE = 16  # With fewer pairs to each edge, a matrix is quicker than a graph.
_SAMPLED_VERTICES = 31
_NEIGHBOURS = {0: 60, 1: 72, 3: 120}  # In the first reach, by the numbers that make a heading.
_GROWTH = 1.4
_WIDE_BOX = 12  # In first reaches.


class TooCrowdedError(InputError, SimulationError):
    """The graph would be too large. A simulation that crowds its cells so much has failed."""

    def __str__(self) -> str:
        return (
            "These points need more than the 3 GB allowed, because a loop lives on to a scale at "
            "which each has very many neighbours. Pass a threshold= of some tens of spacings, and "
            "under a third of any periodic side. For Betti curves, end the scales there."
        )


def sparse_persistence(cloud: Cloud, cutoff: int) -> Persistence | None:
    """Return what `persistence` gives for the cloud's matrix, or None if that way is better."""
    count, dimensions = cloud.points.shape
    if count <= ALWAYS_DENSE:
        return None
    require_at_most(MAX_POINTS, count, "points")
    if dimensions > AXES or safe_unit(cloud.points) != 1:
        require_at_most(MAX_DENSE, count, "points in over 3 dimensions, or on a scale past 1e±30,")
        return None
    budget = MAX_EDGES if count > MAX_DENSE else count**2 // (2 * _PAIRS_PER_EDGE)
    try:
        return graph_persistence(cloud, cutoff, budget)
    except TooCrowdedError:
        if count > MAX_DENSE:
            raise
        return None


def graph_persistence(cloud: Cloud, cutoff: int, budget: int) -> Persistence:
    """Return the bars of a cloud that is not empty, from a graph of at most `budget` edges."""
    tree, longest = build_cloud_tree(cloud), float(np.int64(cutoff - 1).view(np.float64))
    first = min(_first_reach(tree), longest)
    wrapping_sides = [side for side in tree.sides if side / 3 <= longest + tree.margin]
    if max(wrapping_sides, default=0) > _WIDE_BOX * first:
        raise TooCrowdedError  # A loop round a box lives until a third of its side.
    short = longest if wrapping_sides or len(tree.angles) else min(_GROWTH * first, longest)
    graph = _Graph(tree, cutoff, first, longest, budget)
    bars = graph.complete_up_to(short)
    if short < longest:
        bars = graph.complete_beyond(short, bars)
    copies = np.zeros(len(cloud.points) - len(tree.points), np.int64)
    return bars._replace(merges=np.append(copies, bars.merges))


def _first_reach(tree: CloudTree) -> float:
    """Return the length by which the loops among evenly spread cells have usually died."""
    count = len(tree.points)
    neighbours = min(_NEIGHBOURS[len(tree.angles)], count - 1)
    vertices = np.arange(count)
    lengths = [
        np.partition(edge_lengths(tree, a << 32 | vertices), neighbours)[neighbours]
        for a in np.random.default_rng(0).integers(count, size=_SAMPLED_VERTICES)
    ]
    return max(float(np.median(lengths)), tree.margin)


class _Graph:
    """The edges chosen so far, which grow by the two rules above until their bars are exact."""

    def __init__(
        self, tree: CloudTree, cutoff: int, first: float, longest: float, budget: int
    ) -> None:
        self._tree, self._never, self._budget = tree, cutoff, budget
        self._first, self._longest = first, longest
        self._vertices = np.arange(len(tree.points))
        seen = self._unshadowed(WIDE, -1.0, budget)
        # A long edge would seem to have an empty lune until the graph had grown all round it.
        long = edge_lengths(tree, seen) > first
        empty = witnesses_of(tree, seen[long], max_pieces=1)[:, 0] == NO_VERTEX
        self._shortlist = np.append(seen[~long], seen[long][empty])
        self._pairs = self._listed = seen[:0]  # The second is the first's part of the shortlist.

    def complete_up_to(self, short: float) -> Persistence:
        """Return the bars of the edges no longer than `short`, by rule 1."""
        tree, first = self._tree, self._first
        # A clump far denser than the rest starts with less.
        leaves = np.linalg.norm(tree.half_widths[len(tree.starts) - 1 :], axis=1)
        reach = np.minimum(first, 6 * leaves).repeat(np.diff(tree.starts))
        self._listed = self._shortlist[edge_lengths(tree, self._shortlist) <= short]
        near = self._search(self._vertices, -1.0, reach, NO_SHADOW, self._budget)
        self._add(near, self._listed)
        scale = first
        bars, needed = self._reduce()
        while (lacking := np.minimum(needed, short) > reach).any():
            births, deaths = bars.births.view(np.float64), bars.deaths.view(np.float64)
            scale = _GROWTH * max(scale, min(births[deaths > scale], default=0))
            wanted = np.where(lacking, needed.clip(max=min(scale, short)), 0)
            before, reach = reach, np.maximum(reach, wanted)
            ends = ends_of_pairs(near)
            for end, other in (ends, ends[::-1]):  # A cocycle will spread to the neighbours.
                np.maximum.at(reach, end, wanted.clip(max=2 * first)[other])
            grown, size = np.flatnonzero(reach > before), len(self._pairs)
            self._add(self._search(grown, -1.0, reach, NO_SHADOW, self._budget))
            if len(self._pairs) > size:
                bars, needed = self._reduce()
        return bars

    def complete_beyond(self, short: float, bars: Persistence) -> Persistence:
        """Return the bars of all the edges, by rule 2, given those up to `short`."""
        tree = self._tree
        if len(self._listed) < len(self._shortlist):
            self._listed = self._shortlist
            self._add(self._listed)
            bars, _ = self._reduce()
        if not (bars.deaths.view(np.float64) > short).any():
            return bars
        # Missing edges only delay deaths, so no loop dies where these bars show none alive.
        split = self._while_alive(self._unshadowed(NARROW, short, self._budget // 4), bars)
        split = split[witnesses_of(tree, split, max_pieces=2)[:, 1] != NO_VERTEX]
        split = split[edge_lengths(tree, split).argsort()]
        batch = len(tree.points) // 64 + 1
        while len(split):
            self._add_with_witnesses(split[:batch], short)
            bars, _ = self._reduce()
            split, batch = self._while_alive(split[batch:], bars), 4 * batch
        return bars

    def _while_alive(self, pairs: Ints, bars: Persistence) -> Ints:
        keys = edge_lengths(self._tree, pairs).view(np.int64)
        born = np.searchsorted(bars.births, keys, side="right")
        return pairs[born > np.searchsorted(np.sort(bars.deaths), keys)]

    def _add_with_witnesses(self, pairs: Ints, short: float) -> None:
        known = pairs
        while len(pairs):
            witnesses = witnesses_of(self._tree, pairs)
            rows, columns = np.nonzero(witnesses != NO_VERTEX)
            apexes = witnesses[rows, columns].astype(np.int64)
            sides = union(*(pairs_of(end, apexes) for end in ends_of_pairs(pairs[rows])))
            sides = np.setdiff1d(sides, known, assume_unique=True)
            known, pairs = np.append(known, sides), sides[edge_lengths(self._tree, sides) > short]
            if len(known) > self._budget // 4:
                raise TooCrowdedError
        self._add(known)

    def _add(self, *lists: Ints) -> None:
        self._pairs = union(self._pairs, *lists)
        if len(self._pairs) > self._budget:
            raise TooCrowdedError

    def _unshadowed(self, shadow: int, shortest: float, max_pairs: int) -> Ints:
        """Return the pairs that are in no shadow from either end."""
        reach = np.full(len(self._vertices), self._longest)
        seen = np.sort(self._search(self._vertices, shortest, reach, shadow, max_pairs))
        return seen[1:][seen[1:] == seen[:-1]]

    def _search(
        self, origins: Ints, shortest: float, reach: Floats, shadow: int, max_pairs: int
    ) -> Ints:
        pairs = np.empty(max_pairs, np.int64)
        count = find_pairs(self._tree, origins, shortest, reach, shadow, pairs)
        if count < 0:
            raise TooCrowdedError
        return pairs[:count]

    def _reduce(self) -> tuple[Persistence, Floats]:
        """Return the graph's bars, and the last death of a loop that touched each vertex."""
        pairs, order = self._pairs, order_of_entry(self._tree, self._pairs)
        numbers = np.empty(len(pairs), np.uint32)
        numbers[order] = np.arange(1, len(pairs) + 1, dtype=np.uint32)
        layout = build_sparse_layout(pairs, numbers, len(self._vertices))
        shortlist = np.sort(numbers[np.searchsorted(pairs, self._listed)])
        reduced = persistence_of_graph(layout, shortlist, MAX_ROW_BYTES)
        if reduced is None:
            raise TooCrowdedError

        def keys_at(edges: Edges) -> Ints:
            keys, real = np.where(edges, self._never, 0), (edges > 0) & (edges <= len(pairs))
            keys[real] = edge_lengths(self._tree, pairs[order[edges[real] - 1]]).view(np.int64)
            return keys

        merges, births, deaths, last_deaths = map(keys_at, reduced)
        return Persistence(merges, births, deaths), last_deaths.view(np.float64)

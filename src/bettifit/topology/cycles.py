"""The cycle of cells that makes each loop.

Each loop's cocycle, as it was at its death, is a *cut* from its hole to one that lives longer, or
to the outside. A cycle that crosses a loop's cut an odd number of times is no boundary while that
loop lives. It becomes one as the loop dies if it crosses evenly the cuts of all that die later.

The shortest such cycle is NP-hard to find in general (Dey, Hou and Mandal, arXiv:1810.04807), but
few cuts are usually in its way. So the search starts with the loop's own cut, and takes in one more
each time its answer crosses one wrongly. It is Dijkstra's algorithm, over *states*: a vertex, and a
bit for each cut that says whether the path has crossed it an odd number of times so far.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit.kernels.jit import inner, kernel
from bettifit.kernels.simd_rows import BLOCK, lowest_bit
from bettifit.topology.vietoris_rips.bit_rows import INFINITY, BitRows, Keys, has_vertex
from bettifit.topology.vietoris_rips.keys import checked_source, first_key_beyond, keys_of
from bettifit.topology.vietoris_rips.persistence import (
    Representatives,
    persistence_with_representatives,
)

_EDGE_COST = (
    1e-9  # The cost of an edge beyond its length: of equal walks, the one with fewest wins.
)


@kernel
def shortest_walk(
    lengths: Floats,
    near: BitRows,
    forest: BitRows,
    scale: float,
    rows: BitRows,
    cuts: Ints,
    parities: int,
    roots: Ints,
) -> list[int]:
    """Return the vertices of the shortest closed walk that crosses each cut as asked, in order.

    Parameters
    ----------
    lengths
        The lengths of all edges.
    near, scale
        The edges to look at. The walk may take those no longer than `scale`.
    forest
        A minimum spanning forest, whose edges the walk may take at any length. The longer ones are
        bridges between components, so it returns by each, and they cancel.
    rows, cuts
        The rows of bits, and each cut's row at each vertex, with the shape (cuts, vertices).
    parities
        A bit for each cut, set if it is to be crossed an odd number of times. The first must be.
    roots
        The vertices of the first cut, the likeliest to be on the walk first.
    """
    bits = len(cuts)
    unit = scale if scale else 1.0
    reach = np.empty(len(lengths) << bits, np.float64)
    previous = np.empty(len(reach), np.int64)
    seen_from = np.empty(len(reach), np.int64)
    for state in range(len(reach)):
        seen_from[state] = -1
    min_length, walk = np.inf, [0]
    for root in roots:
        if not _is_crossed_at(lengths, near, scale, rows, cuts[0, root], root):
            continue
        start = root << bits
        reach[start], seen_from[start] = 0.0, root
        queue = [(0.0, start)]
        out = back = -1
        while queue:
            length, state = heapq.heappop(queue)
            # The walk is two paths from the root, neither more than half of it, and an edge.
            if 2 * length >= min_length:
                break
            if length > reach[state]:
                continue
            a = state >> bits
            for block in range(near.shape[1]):
                word = near[a, block]
                while word:
                    b = BLOCK * block + lowest_bit(word)
                    word &= word - 1
                    if lengths[a, b] > scale and not has_vertex(forest, a, b):
                        continue
                    further = length + min(lengths[a, b] / unit, 1.0) + _EDGE_COST
                    after = state ^ (a ^ b) << bits
                    for cut in range(bits):
                        after ^= has_vertex(rows, cuts[cut, a], b) << cut
                    if seen_from[after] != root or further < reach[after]:
                        reach[after], previous[after], seen_from[after] = further, state, root
                        heapq.heappush(queue, (further, after))
                    other = after ^ parities
                    if seen_from[other] == root and further + reach[other] < min_length:
                        min_length, out, back = further + reach[other], state, other
        if out >= 0:
            walk = [out >> bits]
            while out != start:
                out = previous[out]
                walk.append(out >> bits)
            walk.reverse()
            while back != start:
                walk.append(back >> bits)
                back = previous[back]
    return walk


@inner
def _is_crossed_at(
    lengths: Floats, near: BitRows, scale: float, rows: BitRows, row: int, a: int
) -> bool:
    """Return whether an edge of a cut leads from a to a lower vertex.

    Every crossing has such an end.
    """
    for block in range(near.shape[1]):
        word = near[a, block] & rows[row, block]
        while word:
            b = BLOCK * block + lowest_bit(word)
            word &= word - 1
            if b < a and lengths[a, b] <= scale:
                return True
    return False


MAX_CUTS = 9  # Each doubles the search.


class Cuts:
    """The cuts of all loops, numbered from 0. They give the cycles of those born by `scale`."""

    def __init__(
        self, keys: Keys, deaths: Ints, representatives: Representatives, scale: float
    ) -> None:
        self._lengths = keys.view(np.float64)
        self._rows, self._vertex = representatives.rows, representatives.vertex.astype(np.int64)
        self._last_edges = last = representatives.last_edges[1 : len(deaths) + 1].astype(np.int64)
        # At one edge, the youngest dies first. Of those that never die, the youngest counts last.
        age = np.arange(len(deaths))
        self._death_rank = np.lexsort((np.where(last, -age, age), last, deaths)).argsort().tolist()

        near = np.packbits(self._lengths <= scale, axis=1, bitorder="little").view(np.int64)
        self._forest = _as_bits(representatives.forest.astype(np.int64), near.shape)
        self._near = near | self._forest

        self._rows_of: list[list[int]] = [[] for _ in deaths]
        self._rows_at: list[list[tuple[int, int]]] = [[] for _ in keys]
        used = np.flatnonzero(representatives.loop)
        for row, loop, vertex in np.c_[
            used, representatives.loop[used] - 1, representatives.vertex[used]
        ].tolist():
            self._rows_of[loop].append(row)
            self._rows_at[vertex].append((loop, row))

    def cycle(self, loop: int, birth: float) -> list[int]:
        """Return the vertices of a loop's cycle, in order, none of them twice."""
        walk = self._walk(loop, birth, {loop})
        rim = self._rim(loop, walk)
        if len(rim) == len(walk):
            return rim
        # The walk also went round another edge of the hole, and may have bent the rim to get there.
        return self._rim(loop, self._walk(loop, birth, self._crossed(loop, rim)))

    def _walk(self, loop: int, birth: float, odd: set[int]) -> list[int]:
        """Return the shortest closed walk for which `_crossed` is `odd`, or the last one tried."""
        roots = self._vertex[self._rows_of[loop]]
        # Ties give a cut many edges at birth. The rim is likeliest near where the hole fills.
        roots = roots[self._lengths[self._last_edges[loop] >> 16, roots].argsort(kind="stable")]
        graph = self._lengths, self._near, self._forest, birth
        cuts = np.zeros((MAX_CUTS, len(self._lengths)), np.int64)
        parities, wrong = 0, {loop}
        for count in range(MAX_CUTS):
            next_cut = min(wrong, key=self._death_rank.__getitem__)
            cuts[count, self._vertex[self._rows_of[next_cut]]] = self._rows_of[next_cut]
            parities |= (next_cut in odd) << count
            walk = shortest_walk(*graph, self._rows, cuts[: count + 1], parities, roots)
            if not (wrong := self._crossed(loop, walk) ^ odd):
                break
        return walk

    def _crossed(self, loop: int, walk: list[int]) -> set[int]:
        """Return which of a loop and those that outlive it have cuts that a walk crosses oddly."""
        odd: set[int] = set()
        for a, b in zip(walk, walk[1:] + walk[:1], strict=True):
            odd ^= {
                cut for cut, row in self._rows_at[a] if self._rows.item(row, b >> 6) >> b % 64 & 1
            }
        return {cut for cut in odd if self._death_rank[cut] >= self._death_rank[loop]}

    def _rim(self, loop: int, walk: list[int]) -> list[int]:
        """Return the part of a closed walk that goes round a loop's hole and repeats no vertex."""
        if len(set(walk)) == len(walk):
            return walk
        return next(part for part in _simple_parts(walk) if loop in self._crossed(loop, part))


def _simple_parts(walk: list[int]) -> Iterator[list[int]]:
    path: list[int] = []
    for vertex in walk:
        if vertex in path:
            start = path.index(vertex)
            yield path[start:]
            del path[start:]
        path.append(vertex)
    yield path


def _as_bits(edges: Ints, shape: tuple[int, ...]) -> BitRows:
    bits = np.zeros(shape, np.int64)
    ends = np.array(np.divmod(edges, 1 << 16))
    np.bitwise_or.at(bits, (ends, ends[::-1] >> 6), 1 << (ends[::-1] & 63))
    return bits


@dataclass(frozen=True, eq=False)
class Loop:
    """An H1 bar, and the cells that go round its hole.

    Attributes
    ----------
    birth : float
        The length of the cycle's longest edge.
    death : float
        The scale at which the hole is filled.
    cells : ndarray of int
        Rows of the points, in order round the cycle from the lowest. None is repeated.

    Examples
    --------
    >>> points = np.array([[0, 0], [3, 4], [3, 0], [0, 4]])
    >>> (loop,) = loops(points)
    >>> loop.death - loop.birth, points[loop.cells].tolist()
    (1.0, [[0, 0], [3, 0], [3, 4], [0, 4]])
    """

    birth: float
    death: float
    cells: Ints


def loops(
    points: ArrayLike | None = None,
    *,
    distances: ArrayLike | None = None,
    box: ArrayLike | None = None,
    threshold: float | None = None,
    most: int | None = None,
) -> list[Loop]:
    """Find a short cycle of cells for each H1 bar of `rips`, the longest bar first.

    Every cycle exists at its bar's birth and is no boundary before its death. As a rule it is the
    shortest that becomes one then; docs/topology.md gives the two exceptions.

    Parameters
    ----------
    points : array_like of shape (points, dimensions), optional
        The points, which are compared by Euclidean distance. Of `Tracks`, or of a data frame with
        columns x and y, only the positions count, in whatever frames it holds.
    distances : array_like of shape (points, points), optional
        A symmetric matrix with a zero diagonal, in place of `points`.
    box : float or array_like, optional
        The sides of a periodic box, as for `rips`. A cycle may cross its walls, or wind round it.
    threshold : float, optional
        As for `rips`, this drops later bars and makes later deaths infinite. It changes no cycle.
    most : int, optional
        Find the cycles of only this many of the longest bars.

    Returns
    -------
    list of Loop
        Each bar's birth and death, and the cells round its hole.

    Raises
    ------
    InputError
        As `rips` does, for more than 16,000 points, or if `most` is not a count.

    Examples
    --------
    >>> loops([[0, 0], [3, 4], [3, 0], [0, 4], [9, 9]])
    [Loop(birth=4.0, death=5.0, cells=array([0, 2, 1, 3]))]
    """
    if most is not None and not (isinstance(most, Integral) and most >= 0):
        raise InputError(f"most is {most!r}. Give a whole number, 0 or more, or leave it out.")
    cutoff = first_key_beyond(threshold)
    keys = keys_of(checked_source(points, distances, box))
    # Only by following a bar to its death can its hole be told from the one next to it.
    bars, representatives = persistence_with_representatives(keys, INFINITY)
    births, deaths = bars.births.view(np.float64), bars.deaths.view(np.float64)
    shown = np.where(bars.deaths < cutoff, deaths, np.inf)
    order = np.lexsort((births - deaths, births - shown))
    chosen = order[((births < deaths) & (bars.births < cutoff))[order]][:most]
    if not len(chosen):
        return []
    cuts = Cuts(keys, bars.deaths, representatives, births[chosen].max())
    return [
        Loop(births.item(i), shown.item(i), _from_lowest(cuts.cycle(i, births.item(i))))
        for i in chosen.tolist()
    ]


def _from_lowest(cycle: list[int]) -> Ints:
    """Start at the lowest cell, and set off towards the lower of its neighbours."""
    start = cycle.index(min(cycle))
    rest = cycle[start + 1 :] + cycle[:start]
    cells = np.array([cycle[start], *min(rest, rest[::-1])], np.int64)
    cells.flags.writeable = False
    return cells

"""Find the edges that join two components or give birth to a loop.

The *lune* of an edge is the set of vertices already joined to both its ends when it enters.
Only an edge with an empty lune can do either, and there are usually few: they form the relative
neighbourhood graph. They are found here without sorting the rest.
"""

import numpy as np

from bettifit.data.arrays import Ints
from bettifit.topology.bits import BitRows, Keys, add_vertex
from bettifit.topology.compiling import inner, kernel
from bettifit.topology.edges import ENDS, KEY, ends_of, list_edges, sort_edges
from bettifit.topology.vectors import BLOCK, choose, copy_keys, keys_below, lowest_bit, strike_out


@kernel
def merges_and_births(matrix: Keys, never: int) -> tuple[Ints, Ints]:
    """The keys at which components merge, and the edges at which loops are born, both in order.

    Edges with a key of `never` or more do not enter.
    """
    count, width = matrix.shape
    shortlist = np.empty((count, width // BLOCK), np.int64)
    _shortlist_edges(matrix, never, np.empty((1, width), matrix.dtype), shortlist)
    edges = list_edges(matrix, shortlist)
    sort_edges(edges)

    parent, merges = np.empty(count, np.int64), np.empty(count, np.int64)
    for vertex in range(count):
        parent[vertex] = vertex
    merged = born = 0
    for edge in range(len(edges)):
        key = edges[edge, KEY]
        a, b = ends_of(edges, edge)
        root_a, root_b = _root(parent, a), _root(parent, b)
        if root_a != root_b:
            parent[root_a] = root_b
            merges[merged] = key
            merged += 1
        elif _lune_is_empty(matrix, a, b, key):
            edges[born, KEY], edges[born, ENDS] = key, edges[edge, ENDS]
            born += 1
    return merges[:merged], edges[:born]


@inner
def _shortlist_edges(matrix: Keys, never: int, pending: Keys, shortlist: BitRows) -> None:
    """Mark a few edges at each vertex, among them all those with an empty lune.

    Of the pending edges from a to lower vertices, take the first to enter, (a, b). Then b is in
    the lune of every other (a, c) that enters after (b, c), which strikes out about half of them.
    """
    for a in range(len(matrix)):
        for block in range(shortlist.shape[1]):
            shortlist[a, block] = 0
        blocks = (a + BLOCK - 1) // BLOCK
        least, home = never, 0
        for block in range(blocks):
            key = copy_keys(pending, matrix, a, block, never)
            least, home = min(least, key), choose(key < least, block, home)
        while least < never:
            b = BLOCK * home + lowest_bit(keys_below(pending, 0, home, least + 1))
            add_vertex(shortlist, a, b)
            least = never
            for block in range(blocks):
                key = strike_out(pending, matrix, b, block, never)
                least, home = min(least, key), choose(key < least, block, home)


@inner
def _lune_is_empty(matrix: Keys, a: int, b: int, key: int) -> bool:
    # The shortlist has not looked above a, so a vertex is likeliest there.
    for block in range(matrix.shape[1] // BLOCK - 1, -1, -1):
        near = keys_below(matrix, a, block, key + 1) & keys_below(matrix, b, block, key + 1)
        while near:
            c = BLOCK * block + lowest_bit(near)
            near &= near - 1
            # An edge with the same key has entered if its far end is the lower.
            if (matrix[a, c] < key + (c < b)) & (matrix[b, c] < key + (c < a)):
                return False
    return True


@inner
def _root(parent: Ints, vertex: int) -> int:
    while parent[vertex] != vertex:
        parent[vertex] = parent[parent[vertex]]
        vertex = parent[vertex]
    return vertex

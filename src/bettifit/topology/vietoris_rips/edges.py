"""Edges in the order in which they enter, and those that can join components or close a loop.

An edge joins vertices a > b, and is the number `a << 16 | b`. Edges enter by key, then by that
number; every module relies on this one way of breaking ties.

The *lune* of an edge is the set of vertices already joined to both its ends when it enters.
Only an edge with an empty lune can do either, and there are usually few: they form the relative
neighbourhood graph. A shortlist that holds them all is found here without sorting the rest.
"""

import numpy as np
from numpy.typing import NDArray

from bettifit._utils.arrays import Ints
from bettifit.kernels.jit import expanded, inner, signed, subroutine, unsigned
from bettifit.kernels.simd_rows import (
    BLOCK,
    bit_count,
    bit_length,
    choose,
    copy_keys,
    keys_below,
    lowest_bit,
    strike_out,
)
from bettifit.topology.vietoris_rips.bit_rows import BitRows, Keys, add_vertex, blocks_for

Edges = NDArray[np.uint32]

_BURST = 8
_SHORT_RUN = 24  # Insertion sort is quicker up to here.
_LEVEL_BITS = 8
_MAX_DIGIT = 12  # In bits, so that the counts stay in cache.


@inner
def ends_of(edge: int) -> tuple[int, int]:
    """Return the higher and the lower vertex of an edge."""
    return edge >> 16 & 0xFFFF, edge & 0xFFFF


@inner
def key_of(matrix: Keys, edge: int) -> int:
    """Return the key of an edge."""
    a, b = ends_of(edge)
    return signed(matrix[a, b])


@subroutine
def list_edges(chosen: BitRows) -> Edges:
    """List the edges from each vertex a to the lower vertices in `chosen[a]`, by number."""
    count = 0
    for word in chosen.flat:
        count += bit_count(word)
    edges = np.empty(count + _BURST, np.uint32)
    count = 0
    for a in range(len(chosen)):
        for block in range(blocks_for(a)):
            word, place = chosen[a, block], count
            count += bit_count(word)
            # A loop that stopped at the last bit would be mispredicted once a word.
            # This one runs over, and what it spills is overwritten.
            while place < count:
                for _ in range(_BURST):
                    edges[unsigned(place)] = (a << 16) + BLOCK * block + lowest_bit(word)
                    word &= word - 1
                    place += 1
    return edges[:count]


@subroutine
def sort_edges(matrix: Keys, edges: Edges) -> None:
    """Sort by key, in place, keeping the order of ties.

    This is a radix sort on two leading digits, fitted to the range of the keys. The few runs that
    stay tied are then sorted in their turn. Levels have one digit, so they take one counting sort.
    """
    count = len(edges)
    items, spare = np.empty(count, np.int64), np.empty(count, np.int64)
    places = np.empty(1 << _MAX_DIGIT, np.uint32)
    runs = np.empty(2 * (count // _SHORT_RUN + 1), np.int64)  # A stack of starts and stops.
    runs[0], runs[1] = 0, count
    top = 2 if count else 0
    while top:
        top -= 2
        first = runs[top]
        run = edges[first : runs[top + 1]]
        if _sort_by_leading_digits(matrix, run, items[: len(run)], spare[: len(run)], places):
            continue
        start = 0
        for stop in range(1, len(run) + 1):
            if stop < len(run) and items[stop] >> 32 == items[stop - 1] >> 32:
                continue
            if stop - start > _SHORT_RUN:
                runs[top], runs[top + 1] = first + start, first + stop
                top += 2
            elif stop - start > 1:
                _insertion_sort(matrix, run[start:stop])
            start = stop


@inner
def _sort_by_leading_digits(
    matrix: Keys, run: Edges, items: Ints, spare: Ints, places: Edges
) -> bool:
    """Sort a run by its two leading digits, and return whether those were all the digits.

    If they were not, `items` is left with `digits << 32 | edge`.
    """
    for i in range(len(run)):
        items[i] = key_of(matrix, run[i])
    low = high = items[0]
    for i in range(len(run)):
        low, high = min(low, items[i]), max(high, items[i])
    bits, size = bit_length(high - low), bit_length(len(run))
    # Two digits have at least 16 values for each edge, so that few stay tied.
    digit = bits if 0 < bits <= _LEVEL_BITS else min(max(size - 2, (size + 5) // 2), _MAX_DIGIT)
    dropped = max(bits - 2 * digit, 0)
    for i in range(len(run)):
        items[i] = signed(unsigned(items[i] - low) >> unsigned(dropped)) << 32 | run[i]
    for shift in range(0, bits - dropped, digit):
        _counting_sort(items, spare, 32 + shift, places[: 1 << min(digit, bits)])
        items, spare = spare, items
    for i in range(len(run)):
        run[i] = items[i] & 0xFFFFFFFF
    return dropped == 0


@inner
def _counting_sort(items: Ints, result: Ints, shift: int, places: Edges) -> None:
    mask = len(places) - 1
    for value in range(len(places)):
        places[value] = 0
    for i in range(len(items)):
        places[unsigned(items[i] >> shift & mask)] += 1
    total = 0
    for value in range(len(places)):
        places[value], total = total, total + places[value]
    for i in range(len(items)):
        item = items[i]
        digit = unsigned(item >> shift & mask)
        place = places[digit]
        result[place], places[digit] = item, place + 1


@inner
def _insertion_sort(matrix: Keys, edges: Edges) -> None:
    for i in range(1, len(edges)):
        edge, place = edges[i], i
        while place > 0 and key_of(matrix, edges[place - 1]) > key_of(matrix, edge):
            edges[place] = edges[place - 1]
            place -= 1
        edges[place] = edge


@expanded
def merges_and_candidates(matrix: Keys, cutoff: int) -> tuple[Ints, Edges, Edges]:
    """Return the keys at which components merge, their edges, and those that may close a loop.

    All are in order. A loop is born at a candidate if its lune is empty, and at no other edge.
    """
    count = len(matrix)
    shortlist = np.empty((count, blocks_for(count)), np.int64)
    _shortlist_edges(matrix, cutoff, np.empty((1, matrix.shape[1]), matrix.dtype), shortlist)
    edges = list_edges(shortlist)
    sort_edges(matrix, edges)

    parent, merges = np.empty(count, np.uint32), np.empty(count, np.int64)
    forest = np.empty(count, np.uint32)
    for vertex in range(count):
        parent[vertex] = vertex
    merged = 0
    for i in range(len(edges)):
        a, b = ends_of(edges[i])
        root_a, root_b = root_of(parent, a), root_of(parent, b)
        if root_a == root_b:
            edges[i - merged] = edges[i]
        else:
            parent[root_a] = root_b
            merges[merged], forest[merged] = key_of(matrix, edges[i]), edges[i]
            merged += 1
    return merges[:merged], forest[:merged], edges[: len(edges) - merged]


@inner
def first_birth(matrix: Keys, candidates: Edges) -> int:
    """Return the index of the first candidate at which a loop is born, or else their number."""
    for i in range(len(candidates)):
        if _lune_is_empty(matrix, candidates[i]):
            return i
    return len(candidates)


@inner
def _lune_is_empty(matrix: Keys, edge: int) -> bool:
    a, b = ends_of(edge)
    key = key_of(matrix, edge)
    # The shortlist has not looked above a, so a vertex is likeliest there.
    for block in range(blocks_for(len(matrix)) - 1, -1, -1):
        near = keys_below(matrix, a, block, key + 1) & keys_below(matrix, b, block, key + 1)
        while near:
            c = BLOCK * block + lowest_bit(near)
            near &= near - 1
            # An edge with the same key has entered if its far end is the lower.
            if (matrix[a, c] < key + (c < b)) & (matrix[b, c] < key + (c < a)):
                return False
    return True


@inner
def _shortlist_edges(matrix: Keys, cutoff: int, pending: Keys, shortlist: BitRows) -> None:
    """Mark a few edges at each vertex, among them all those with an empty lune.

    Of the pending edges from a to lower vertices, take the first to enter, (a, b). Then b is in
    the lune of every other (a, c) that enters after (b, c), which strikes out about half of them.
    """
    for a in range(len(matrix)):
        for block in range(shortlist.shape[1]):
            shortlist[a, block] = 0
        min_key, home = cutoff, 0
        for block in range(blocks_for(a)):
            key = copy_keys(pending, matrix, a, block, cutoff)
            min_key, home = min(min_key, key), choose(key < min_key, block, home)
        while min_key < cutoff:
            b = BLOCK * home + lowest_bit(keys_below(pending, 0, home, min_key + 1))
            add_vertex(shortlist, a, b)
            min_key = cutoff
            for block in range(blocks_for(a)):
                key = strike_out(pending, matrix, b, block, cutoff)
                min_key, home = min(min_key, key), choose(key < min_key, block, home)


@inner
def root_of(parent: Edges, vertex: int) -> int:
    """Return the root of a vertex in a union-find forest, and halve the path to it."""
    root = unsigned(vertex)
    while parent[root] != root:
        parent[root] = parent[parent[root]]
        root = parent[root]
    return root

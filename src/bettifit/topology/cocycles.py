"""The living loops, each held as a cocycle, and what a new edge does to them.

A cocycle is a set of edges that holds an even number of the sides of every triangle: picture the
edges that cross a cut running out from the hole. It starts as the edge that closed the loop. A
new edge (a, b) makes a triangle with each vertex c of its lune, and each of them dictates whether
(a, b) must join: yes if exactly one of (a, c) and (b, c) belongs. If they disagree, the loop dies.

A cocycle touches few vertices, so it is stored as one *row* of bits for each of them. The rows at
a vertex are linked from the youngest loop to the oldest, and an edge meets only the loops that
touch its ends. Row 0 is all zeros and ends every list.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bettifit.data.arrays import Ints
from bettifit.topology.bits import BitRows, add_vertex, words_for
from bettifit.topology.compiling import inlined, inner, step
from bettifit.topology.vectors import BLOCK, EVEN, ODD, STRIP, choose, lowest_bit, parities

Links = NDArray[np.uint32]

# The columns of `Cocycles.links`. Loops are numbered from 1, in order of birth.
_LOOP, _VERTEX, _NEXT_AT_VERTEX, _NEXT_OF_LOOP = range(4)
# The entries of `Cocycles.tally`.
ALIVE, FULL, _ROWS_USED, _FREE_ROW = range(4)


class Cocycles(NamedTuple):
    rows: BitRows  # The far ends of one cocycle's edges at one vertex.
    links: Links  # For each row, whose it is and what follows it.
    first_at_vertex: Links
    first_of_loop: Links
    deaths: Ints  # For each loop, the key at which it died.
    tally: Ints  # Once FULL is set, the rows have run out and nothing here is valid.


@step
def no_cocycles(vertices: int, loops: int, capacity: int, never: int) -> Cocycles:
    words = words_for(vertices)
    store = Cocycles(
        np.empty((capacity, words), np.int64),
        np.empty((capacity, 4), np.uint32),
        np.empty(vertices, np.uint32),
        np.empty(loops + 1, np.uint32),
        np.empty(loops + 1, np.int64),
        np.empty(4, np.int64),
    )
    for word in range(words):
        store.rows[0, word] = 0
    for field in range(4):
        store.links[0, field] = store.tally[field] = 0
    for vertex in range(vertices):
        store.first_at_vertex[vertex] = 0
    for loop in range(loops + 1):
        store.first_of_loop[loop], store.deaths[loop] = 0, never
    return store


@inner
def start_loop(store: Cocycles, loop: int, a: int, b: int) -> None:
    store.tally[ALIVE] += 1
    add_vertex(store.rows, _row_for(store, loop, a), b)
    add_vertex(store.rows, _row_for(store, loop, b), a)


@inlined
def extend_loops(store: Cocycles, adjacent: BitRows, a: int, b: int, key: int) -> None:
    """Carry each cocycle over the new edge (a, b), or end its loop at `key`."""
    rows, links = store.rows, store.links
    at_a, at_b = store.first_at_vertex[a], store.first_at_vertex[b]
    while at_a | at_b:
        loop, row_a, row_b, at_a, at_b = _next_loop(links, at_a, at_b)
        found = parities(adjacent, a, b, rows, row_a, row_b, 0)
        for strip in range(1, rows.shape[1] // STRIP):
            found |= parities(adjacent, a, b, rows, row_a, row_b, strip)
        if found == ODD | EVEN:
            _hand_down(store, adjacent, a, b, row_a, row_b)
            _end_loop(store, loop, key)
            # The lists have changed. Meeting the younger loops again does no harm.
            at_a, at_b = store.first_at_vertex[a], store.first_at_vertex[b]
        elif found == ODD:
            add_vertex(rows, row_a if row_a else _row_for(store, loop, a), b)
            add_vertex(rows, row_b if row_b else _row_for(store, loop, b), a)


@inner
def _next_loop(links: Links, at_a: int, at_b: int) -> tuple[int, int, int, int, int]:
    """Walk two vertices' lists as one: the next loop, its row in each, and the rest of each."""
    loop_a, loop_b = links[at_a, _LOOP], links[at_b, _LOOP]
    after_a, after_b = links[at_a, _NEXT_AT_VERTEX], links[at_b, _NEXT_AT_VERTEX]
    none = np.uint32(0)
    row_a, rest_a = choose(loop_a >= loop_b, at_a, none), choose(loop_a >= loop_b, after_a, at_a)
    row_b, rest_b = choose(loop_b >= loop_a, at_b, none), choose(loop_b >= loop_a, after_b, at_b)
    return np.int64(max(loop_a, loop_b)), row_a, row_b, rest_a, rest_b


@inner
def _hand_down(store: Cocycles, adjacent: BitRows, a: int, b: int, row_a: int, row_b: int) -> None:
    """Take two triangles on (a, b) that disagree about the cocycle with these rows.

    Add that cocycle to every older one about which they also disagree, which mends it.
    """
    rows, links = store.rows, store.links
    odd = even = 0
    for word in range(rows.shape[1]):
        lune = adjacent[a, word] & adjacent[b, word]
        sides = rows[row_a, word] ^ rows[row_b, word]
        if lune & sides:
            odd = BLOCK * word + lowest_bit(lune & sides)
        if lune & ~sides:
            even = BLOCK * word + lowest_bit(lune & ~sides)

    dying = max(links[row_a, _LOOP], links[row_b, _LOOP])
    at_a, at_b = store.first_at_vertex[a], store.first_at_vertex[b]
    while at_a | at_b:
        loop, row_a, row_b, at_a, at_b = _next_loop(links, at_a, at_b)
        at_odd = (rows[row_a, odd >> 6] ^ rows[row_b, odd >> 6]) >> (odd & 63)
        at_even = (rows[row_a, even >> 6] ^ rows[row_b, even >> 6]) >> (even & 63)
        if loop < dying and (at_odd ^ at_even) & 1:
            source = store.first_of_loop[dying]
            while source:
                target = _row_for(store, loop, np.int64(links[source, _VERTEX]))
                for word in range(rows.shape[1]):
                    rows[target, word] ^= rows[source, word]
                source = links[source, _NEXT_OF_LOOP]


@inner
def _end_loop(store: Cocycles, loop: int, key: int) -> None:
    links, tally = store.links, store.tally
    store.deaths[loop] = key
    tally[ALIVE] -= 1
    while store.first_of_loop[loop]:
        row = store.first_of_loop[loop]
        vertex = np.int64(links[row, _VERTEX])
        before, _ = _find_row(store, loop, vertex)
        _link(store, vertex, before, links[row, _NEXT_AT_VERTEX])
        store.first_of_loop[loop] = links[row, _NEXT_OF_LOOP]
        links[row, _NEXT_OF_LOOP], tally[_FREE_ROW] = tally[_FREE_ROW], row


@inlined
def _row_for(store: Cocycles, loop: int, vertex: int) -> int:
    """The row of a loop at a vertex, made if there is none."""
    links, tally = store.links, store.tally
    before, after = _find_row(store, loop, vertex)
    if links[after, _LOOP] == loop:
        return after
    row = np.uint32(tally[_FREE_ROW])
    if row:
        tally[_FREE_ROW] = links[row, _NEXT_OF_LOOP]
    elif tally[_ROWS_USED] + 1 < len(links):
        tally[_ROWS_USED] += 1
        row = np.uint32(tally[_ROWS_USED])
    else:
        tally[FULL] = 1
        return row
    for word in range(store.rows.shape[1]):
        store.rows[row, word] = 0
    links[row, _LOOP], links[row, _VERTEX] = loop, vertex
    links[row, _NEXT_OF_LOOP], store.first_of_loop[loop] = store.first_of_loop[loop], row
    links[row, _NEXT_AT_VERTEX] = after
    _link(store, vertex, before, row)
    return row


@inner
def _find_row(store: Cocycles, loop: int, vertex: int) -> tuple[int, int]:
    """The last row at a vertex whose loop is younger than this one, and the row after it."""
    before, row = np.uint32(0), store.first_at_vertex[vertex]
    while store.links[row, _LOOP] > loop:
        before, row = row, store.links[row, _NEXT_AT_VERTEX]
    return before, row


@inner
def _link(store: Cocycles, vertex: int, before: int, row: int) -> None:
    if before:
        store.links[before, _NEXT_AT_VERTEX] = row
    else:
        store.first_at_vertex[vertex] = row

"""Vietoris–Rips persistence of a key matrix: the one reduction behind diagrams and curves.

The births are known beforehand, so edges are sorted and visited only while a loop is alive.
"""

from typing import NamedTuple

import numpy as np

from bettifit.data.arrays import Ints
from bettifit.topology.births import merges_and_births
from bettifit.topology.bits import BitRows, Keys, add_vertex, vertices_before, words_for
from bettifit.topology.cocycles import ALIVE, FULL, Cocycles, extend_loops, no_cocycles, start_loop
from bettifit.topology.compiling import inner, kernel, step
from bettifit.topology.edges import ENDS, KEY, ends_of, list_edges, sort_edges
from bettifit.topology.vectors import BLOCK, keys_below

# A batch of edges costs one scan of the matrix, and the end of the last is sorted in vain.
# A sixteenth of all pairs balances the two.
_SAMPLED_PAIRS = 256
_SAMPLES_PER_BATCH = 16


class Persistence(NamedTuple):
    """The keys at which things happen, bars of zero length included."""

    merges: Ints
    births: Ints
    deaths: Ints  # One for each birth; `never` if the loop outlives the last edge.


def persistence(matrix: Keys, never: int) -> Persistence:
    """Follow components and loops as the edges with keys below `never` enter."""
    merges, births = merges_and_births(matrix, never)
    capacity = 16 * len(matrix) + 4 * len(births) + 1  # Ample for points in a few dimensions.
    while True:
        deaths, full = _follow_loops(matrix, never, births, capacity)
        if not full:
            return Persistence(merges, births[:, KEY], deaths)
        capacity *= 4


@kernel
def _follow_loops(matrix: Keys, never: int, births: Ints, capacity: int) -> tuple[Ints, bool]:
    count, width = matrix.shape
    store = no_cocycles(count, len(births), capacity, never)
    adjacent = np.empty((count, words_for(count)), np.int64)
    batch = np.empty((count, width // BLOCK), np.int64)
    sample = _sample_pairs(matrix)
    born = reached = np.int64(0)
    while reached < never and not store.tally[FULL]:
        if not store.tally[ALIVE]:
            if born == len(births):
                break
            reached = births[born, KEY]
            _join_all_below(matrix, reached, adjacent)
        reached = _end_of_batch(sample, reached, never)
        _mark_new_edges(matrix, reached, adjacent, batch)
        edges = list_edges(matrix, batch)
        sort_edges(edges)
        born = _insert_edges(store, adjacent, edges, births, born)
    return store.deaths[1:], store.tally[FULL] != 0


@inner
def _insert_edges(store: Cocycles, adjacent: BitRows, edges: Ints, births: Ints, born: int) -> int:
    """Insert edges while any of them can matter. Returns the number of loops born so far."""
    for edge in range(len(edges)):
        a, b = ends_of(edges, edge)
        if born < len(births) and edges[edge, ENDS] == births[born, ENDS]:
            born += 1
            start_loop(store, born, a, b)
        elif store.tally[ALIVE]:
            extend_loops(store, adjacent, a, b, edges[edge, KEY])
        elif born == len(births) or births[born, KEY] > edges[-1, KEY]:
            break
        add_vertex(adjacent, a, b)
        add_vertex(adjacent, b, a)
    return born


@inner
def _join_all_below(matrix: Keys, bound: int, adjacent: BitRows) -> None:
    for a in range(len(matrix)):
        for block in range(adjacent.shape[1]):
            inside = BLOCK * block < len(matrix)
            adjacent[a, block] = keys_below(matrix, a, block, bound) if inside else 0
        adjacent[a, a // BLOCK] &= ~(1 << (a & 63))


@inner
def _mark_new_edges(matrix: Keys, bound: int, adjacent: BitRows, batch: BitRows) -> None:
    for a in range(len(matrix)):
        for block in range(batch.shape[1]):
            new = vertices_before(a, block) & ~adjacent[a, block]
            batch[a, block] = new & keys_below(matrix, a, block, bound) if new else 0


@step
def _sample_pairs(matrix: Keys) -> Ints:
    """The sorted keys of scattered pairs. They size the batches and cannot affect the result."""
    count = len(matrix)
    sample = np.empty((_SAMPLED_PAIRS if count else 0, 2), np.int64)
    state = 1
    for pair in range(len(sample)):
        state = state * 48271 % 2147483647  # The MINSTD generator.
        sample[pair, KEY] = matrix[pair * count // _SAMPLED_PAIRS, state * count >> 31]
    sort_edges(sample)
    return sample


@inner
def _end_of_batch(sample: Ints, start: int, never: int) -> int:
    for pair in range(len(sample) - _SAMPLES_PER_BATCH):
        if sample[pair, KEY] >= start:
            return min(sample[pair + _SAMPLES_PER_BATCH, KEY] + 1, never)
    return never

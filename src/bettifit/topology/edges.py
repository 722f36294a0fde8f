"""Lists of edges, in the order in which they enter.

An edge joins vertices a > b. Edges enter by key, then by a, then by b; every module relies on
this one way of breaking ties. A list is an (edges, 2) array: the key, and the two ends packed.
"""

import numpy as np

from bettifit.data.arrays import Ints
from bettifit.topology.bits import BitRows, Keys
from bettifit.topology.compiling import inner, step
from bettifit.topology.vectors import BLOCK, bit_count, lowest_bit

KEY, ENDS = 0, 1

_SHORT_RUN = 24  # Insertion sort is quicker up to here.
_MOST_BUCKETS = 1 << 14  # More would not stay in the cache.


@inner
def ends_of(edges: Ints, edge: int) -> tuple[int, int]:
    return edges[edge, ENDS] >> 16 & 0xFFFF, edges[edge, ENDS] & 0xFFFF


@step
def list_edges(matrix: Keys, chosen: BitRows) -> Ints:
    """List the edges from each vertex a to the vertices of `chosen[a]`, by a and then b."""
    count = 0
    for a in range(len(chosen)):
        for block in range(chosen.shape[1]):
            count += bit_count(chosen[a, block])
    edges = np.empty((count, 2), np.int64)
    edge = 0
    for a in range(len(chosen)):
        for block in range(a // BLOCK + 1):
            word = chosen[a, block]
            while word:
                b = BLOCK * block + lowest_bit(word)
                word &= word - 1
                edges[np.uint64(edge), KEY] = matrix[a, np.uint64(b)]
                edges[np.uint64(edge), ENDS] = a << 16 | b
                edge += 1
    return edges


@step
def sort_edges(edges: Ints) -> None:
    """Sort by key, in place, keeping the order of ties.

    A radix sort from the leading digit, fitted to the range of each run. Keys that number the
    scales take one counting sort; distances take one and a little tidying.
    """
    spare = np.empty((len(edges), 2), np.int64)
    stops = np.empty(_MOST_BUCKETS, np.int64)
    runs = np.empty((len(edges) // _SHORT_RUN + 1, 2), np.int64)
    runs[0, 0], runs[0, 1] = 0, len(edges)
    waiting = 1 if len(edges) else 0
    while waiting:
        waiting -= 1
        offset = runs[waiting, 0]
        run = edges[offset : runs[waiting, 1]]
        start = 0
        for bucket in range(_spread_over_buckets(run, spare, stops)):
            if stops[bucket] - start > _SHORT_RUN:
                runs[waiting, 0], runs[waiting, 1] = offset + start, offset + stops[bucket]
                waiting += 1
            start = stops[bucket]
    _insertion_sort(edges)


@inner
def _spread_over_buckets(run: Ints, spare: Ints, stops: Ints) -> int:
    """One counting sort. Returns the number of buckets, or 0 if the run is now in order."""
    low = high = run[0, KEY]
    for edge in range(len(run)):
        key = spare[edge, KEY] = run[edge, KEY]
        spare[edge, ENDS] = run[edge, ENDS]
        low, high = min(low, key), max(high, key)
    shift = 0
    while (high - low) >> shift >= min(2 * len(run), _MOST_BUCKETS):
        shift += 1
    buckets = ((high - low) >> shift) + 1

    for bucket in range(buckets):
        stops[bucket] = 0
    for edge in range(len(run)):
        stops[np.uint64((spare[edge, KEY] - low) >> shift)] += 1
    total = 0
    for bucket in range(buckets):
        stops[bucket], total = total, total + stops[bucket]
    for edge in range(len(run)):
        key = spare[edge, KEY]
        home = np.uint64((key - low) >> shift)
        place = np.uint64(stops[home])
        stops[home] += 1
        run[place, KEY], run[place, ENDS] = key, spare[edge, ENDS]
    return buckets if shift else 0


@inner
def _insertion_sort(edges: Ints) -> None:
    for edge in range(1, len(edges)):
        key, ends = edges[edge, KEY], edges[edge, ENDS]
        place = edge
        while place > 0 and edges[place - 1, KEY] > key:
            edges[place, KEY], edges[place, ENDS] = edges[place - 1, KEY], edges[place - 1, ENDS]
            place -= 1
        if place != edge:
            edges[place, KEY], edges[place, ENDS] = key, ends

"""Vietoris–Rips persistence: the one reduction behind diagrams and curves, in either layout.

The edges of a key matrix are sorted a batch at a time, and visited only while a loop is alive.
When none is, no edge matters until the next birth, so all the edges before it go in at once,
unsorted. The edges of a sparse graph come sorted.
"""

from typing import NamedTuple, cast

import numpy as np

from bettifit._utils.arrays import Ints
from bettifit.kernels.jit import expanded, inlined, inner, kernel, signed
from bettifit.kernels.simd_rows import keys_below, prefetch
from bettifit.topology.vietoris_rips.bit_rows import (
    BitRows,
    Keys,
    add_vertex,
    blocks_for,
    vertices_before,
    words_for,
)
from bettifit.topology.vietoris_rips.cocycles import (
    ALIVE,
    BORN,
    FULL,
    KEEP,
    Cocycles,
    empty_cocycles,
    extend_loops,
    start_loop,
)
from bettifit.topology.vietoris_rips.edges import (
    Edges,
    first_birth,
    key_of,
    list_edges,
    merges_and_candidates,
    root_of,
    sort_edges,
)
from bettifit.topology.vietoris_rips.layouts import (
    Indices,
    SparseLayout,
    ends_and_bits,
    gather_lune,
    lune_parities,
)

# A batch of edges costs one scan of the matrix, and the end of the last is sorted in vain.
# A sixteenth of all pairs balances the two. Among few points, a loop lives through more of them.
_MAX_BATCHES = 16
_POINTS_PER_BATCH = 16
_SAMPLES_PER_BATCH = 16
_PREFETCH_DISTANCE = 8  # In edges.

_Kept = tuple[Edges, Edges, BitRows, Indices, Indices]  # The fields of `Representatives`.


class Persistence(NamedTuple):
    """The keys at which components merge and loops are born and die, with bars of zero length."""

    merges: Ints
    births: Ints
    deaths: Ints  # One for each birth; `cutoff` if the loop outlives the last edge.


class Representatives(NamedTuple):
    """The edges and cocycles behind the bars. Loops are numbered from 1, as in `Cocycles`."""

    forest: Edges  # One for each merge.
    last_edges: Edges  # The edge at which each loop dies, or 0.
    rows: BitRows  # Of each loop's cocycle, as it was at its death.
    loop: Indices  # For each row; 0 if it is unused.
    vertex: Indices


def persistence(matrix: Keys, cutoff: int) -> Persistence:
    """Follow components and loops as the edges with keys below `cutoff` enter."""
    return Persistence(*_reduce(matrix, cutoff, False)[:3])


def persistence_with_representatives(
    matrix: Keys, cutoff: int
) -> tuple[Persistence, Representatives]:
    """Return `persistence`, and each loop's cocycle as it was at its death, which takes memory."""
    merges, births, deaths, kept = _reduce(matrix, cutoff, True)
    return Persistence(merges, births, deaths), Representatives(*cast(_Kept, kept))


def persistence_of_graph(
    layout: SparseLayout, shortlist: Edges, max_bytes: float
) -> tuple[Edges, Edges, Edges, Edges] | None:
    """Follow the edges of a sparse graph, of which only those shortlisted may have empty lunes.

    Return the edges of merges, of births, of deaths, and of the last death among the loops that
    touched each vertex, or 0. A loop that lives on dies at one more than the last edge. Return None
    if the rows of bits would take more than `max_bytes`.
    """
    count, words = layout.blocks.shape
    max_rows = int(max_bytes / (8 * words + 16) - 1.5 * count)  # Beside `adjacent` and `blocks`.
    never = len(layout.ends) + 1
    edges = np.arange(1, never, dtype=np.uint32)
    capacity = 0
    while capacity < max_rows:
        capacity = min(max(4 * capacity, 16 * count), max_rows)
        adjacent, parent = np.zeros((count, words), np.int64), np.arange(count, dtype=np.uint32)
        merges, cocycles = _follow_graph(
            layout, adjacent, edges, shortlist.copy(), parent, capacity
        )
        if not cocycles.counters[FULL]:
            born = slice(1, cocycles.counters[BORN] + 1)
            deaths = np.where(cocycles.deaths[born], cocycles.deaths[born], never)
            last_deaths = np.where(cocycles.first_at_vertex, never, layout.last_deaths)
            return merges, cocycles.births[born], deaths, last_deaths
    return None


@kernel
def _follow_graph(
    layout: SparseLayout,
    adjacent: BitRows,
    edges: Edges,
    shortlist: Edges,
    parent: Indices,
    capacity: int,
) -> tuple[Edges, Cocycles]:
    """Return the edges at which components merge, and the loops."""
    forest, merged = np.empty(len(parent), np.uint32), 0
    for i in range(len(shortlist)):
        a, b, _, _ = ends_and_bits(layout, shortlist[i])
        root_a, root_b = root_of(parent, a), root_of(parent, b)
        forest[merged] = shortlist[i - merged] = shortlist[i]
        parent[root_a] = root_b
        merged += root_a != root_b
    candidates = shortlist[: len(shortlist) - merged]
    cocycles = empty_cocycles(len(adjacent), adjacent.shape[1], len(candidates), capacity)
    while (
        len(edges) and (len(candidates) or cocycles.counters[ALIVE]) and not cocycles.counters[FULL]
    ):
        inserted, passed = _insert_edges(cocycles, layout, adjacent, edges, candidates)
        edges, candidates = edges[inserted:], candidates[passed:]
    return forest[:merged], cocycles


@kernel
def _reduce(matrix: Keys, cutoff: int, keep: bool) -> tuple[Ints, Ints, Ints, _Kept | None]:
    return reduce_matrix(matrix, cutoff, keep)


@expanded
def reduce_matrix(matrix: Keys, cutoff: int, keep: bool) -> tuple[Ints, Ints, Ints, _Kept | None]:
    """Return the fields of `Persistence`, and with `keep` those of `Representatives`."""
    count = len(matrix)
    merges, forest, all_candidates = merges_and_candidates(matrix, cutoff)
    adjacent = np.empty((count, words_for(count)), np.int64)
    batch = np.empty((count, blocks_for(count)), np.int64)
    sample = _sample_pairs(matrix)
    # The few edges below this cost less to insert one by one than a scan of the matrix does.
    early = key_of(matrix, sample[_SAMPLES_PER_BATCH // 4]) if len(sample) else 0
    # Ample for points in a few dimensions.
    capacity = (2 * count + len(all_candidates) + 1) * (4 if keep else 1)
    while True:
        cocycles = empty_cocycles(count, words_for(count), len(all_candidates), capacity)
        cocycles.counters[KEEP] = keep
        candidates, edges = all_candidates, sample[:0]  # What is left of them, and of the batch.
        reached = signed(0)  # The edges with lower keys are in `adjacent` or in `edges`.
        for a in range(count):
            for word in range(adjacent.shape[1]):
                adjacent[a, word] = 0
        while not cocycles.counters[FULL]:
            if not cocycles.counters[ALIVE]:
                candidates = candidates[first_birth(matrix, candidates) :]
                if not len(candidates):
                    break
                if key_of(matrix, candidates[0]) >= max(reached, early):
                    edges, reached = edges[:0], key_of(matrix, candidates[0])
                    _join_all_below(matrix, reached, adjacent)
            if not len(edges):
                if reached == cutoff:
                    break
                reached = _end_of_batch(matrix, sample, reached, cutoff)
                _mark_new_edges(matrix, reached, adjacent, batch)
                edges = list_edges(batch)
                sort_edges(matrix, edges)
            inserted, passed = _insert_edges(cocycles, None, adjacent, edges, candidates)
            edges, candidates = edges[inserted:], candidates[passed:]
        if not cocycles.counters[FULL]:
            break
        capacity *= 4
    born = signed(cocycles.counters[BORN])
    births, deaths = np.empty(born, np.int64), np.empty(born, np.int64)
    for i in range(born):
        births[i] = key_of(matrix, cocycles.births[i + 1])
        deaths[i] = key_of(matrix, cocycles.deaths[i + 1]) if cocycles.deaths[i + 1] else cutoff
    kept = forest, cocycles.deaths, cocycles.rows, cocycles.loop, cocycles.vertex
    return merges, births, deaths, kept if keep else None


@inner
def _insert_edges(
    cocycles: Cocycles,
    layout: SparseLayout | None,
    adjacent: BitRows,
    edges: Edges,
    candidates: Edges,
) -> tuple[int, int]:
    """Insert edges until the last living loop dies. Return the edges and candidates used up."""
    passed = 0
    candidate = candidates[0] if len(candidates) else 0  # No edge has the number 0.
    for i in range(len(edges)):
        edge = edges[i]
        if layout is not None:
            _fetch_ahead(
                cocycles, layout, adjacent, min(edge + _PREFETCH_DISTANCE, len(layout.ends) - 1)
            )
        ends = a, b, bit_b, bit_a = ends_and_bits(layout, edge)
        born = died = False
        if edge == candidate:
            passed += 1
            candidate = candidates[passed] if passed < len(candidates) else 0
            size = gather_lune(layout, adjacent, a, b)
            zero = cocycles.loop[0]  # Row 0 agrees with itself all over the lune, if there is one.
            born = not lune_parities(layout, adjacent, a, b, size, cocycles.rows, zero, zero)
        if born:
            start_loop(cocycles, edge, ends)
        else:
            died = extend_loops(cocycles, layout, adjacent, edge, ends)
        add_vertex(adjacent, a, bit_b)
        add_vertex(adjacent, b, bit_a)
        if died and (cocycles.counters[FULL] or not cocycles.counters[ALIVE]):
            return i + 1, passed
    return len(edges), passed


@inlined
def _fetch_ahead(cocycles: Cocycles, layout: SparseLayout, adjacent: BitRows, index: int) -> None:
    """Prefetch the rows at an edge's ends, since edges of like length lie all over the field."""
    for end in range(2):
        vertex = layout.ends[index, end]
        row = cocycles.first_at_vertex[vertex]
        prefetch(adjacent, vertex)
        prefetch(layout.blocks, vertex)
        prefetch(cocycles.rows, row)
        prefetch(cocycles.rows, cocycles.next_at_vertex[row])


@inner
def _join_all_below(matrix: Keys, bound: int, adjacent: BitRows) -> None:
    for a in range(len(matrix)):
        for block in range(adjacent.shape[1]):
            inside = block < blocks_for(len(matrix))
            adjacent[a, block] = keys_below(matrix, a, block, bound) if inside else 0
        adjacent[a, a >> 6] &= ~(1 << (a & 63))


@inner
def _mark_new_edges(matrix: Keys, bound: int, adjacent: BitRows, batch: BitRows) -> None:
    for a in range(len(matrix)):
        for block in range(batch.shape[1]):
            new = vertices_before(a, block) & ~adjacent[a, block]
            batch[a, block] = new & keys_below(matrix, a, block, bound) if new else 0


@expanded
def _sample_pairs(matrix: Keys) -> Edges:
    """Return scattered pairs, sorted. They size the batches and cannot affect the result."""
    count = len(matrix)
    batches = min(count // _POINTS_PER_BATCH, _MAX_BATCHES)
    sample = np.empty(batches * _SAMPLES_PER_BATCH if batches > 1 else 0, np.uint32)
    state = 1
    for i in range(len(sample)):
        state = state * 48271 % 2147483647  # The MINSTD generator.
        sample[i] = i * count // len(sample) << 16 | state * count >> 31
    sort_edges(matrix, sample)
    return sample


@inner
def _end_of_batch(matrix: Keys, sample: Edges, start: int, cutoff: int) -> int:
    for i in range(len(sample) - _SAMPLES_PER_BATCH):
        if key_of(matrix, sample[i]) >= start:
            return min(key_of(matrix, sample[i + _SAMPLES_PER_BATCH]) + 1, cutoff)
    return cutoff

"""Where a vertex's bit lies in a row of bits. All that the reduction knows of it is here.

In the dense layout, word w of every row stands for the w-th block of 64 vertices. In the sparse
one, the rows at a vertex have words only for the blocks that hold its neighbours. `layout` is None
for the dense, which is settled when compiling, so neither pays for the other.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bettifit._utils.arrays import Ints
from bettifit.kernels.jit import inlined, kernel, signed, unsigned
from bettifit.kernels.simd_rows import BLOCK, CHUNK, EVEN, ODD, parities, prefetch
from bettifit.topology.vietoris_rips.bit_rows import BitRows
from bettifit.topology.vietoris_rips.edges import Edges, ends_of

Indices = NDArray[np.uint32]

_PREFETCH_DISTANCE = 24  # In pairs.


class SparseLayout(NamedTuple):
    """The sparse layout. Its edges are numbered from 1, in the order in which they enter."""

    ends: Indices  # For each edge: a, b, the bit of b at a, and the bit of a at b.
    # For each vertex:
    widths: Indices  # How many words it uses.
    blocks: Indices  # The block that each stands for.
    last_deaths: Edges  # The edge at which the last loop to touch it has died so far.
    # Room to work:
    word_of_block: Indices
    lune: Ints  # For each word of a lune: its place at a, its place at b, and its bits.


def build_sparse_layout(pairs: Ints, numbers: Edges, vertices: int) -> SparseLayout:
    """Lay out the sorted pairs `a << 32 | b`, as the edges with the given numbers."""
    widths, last_deaths, words = np.zeros((3, vertices), np.uint32)
    ends = np.empty((len(pairs), 4), np.uint32)
    _number_bits(pairs, numbers, ends, widths, np.zeros((vertices, 0), np.uint32))
    width = int(widths.max(initial=1))
    blocks, lune = np.zeros((vertices, width), np.uint32), np.empty((width, 3), np.int64)
    _number_bits(pairs, numbers, ends, widths, blocks)
    return SparseLayout(ends, widths, blocks, last_deaths, words, lune)


@kernel
def _number_bits(
    pairs: Ints, numbers: Edges, ends: Indices, widths: Indices, blocks: Indices
) -> None:
    """Fill `widths`, and if `blocks` has columns, also it and `ends`.

    Each vertex meets its neighbours in increasing order, so it meets each block in one run.
    """
    latest = np.empty(len(widths), np.int64)
    for vertex in range(len(widths)):
        widths[vertex], latest[vertex] = 0, -1
    for i in range(len(pairs)):
        vertex, other = pairs[i] >> 32, pairs[i] & 0xFFFFFFFF
        if blocks.shape[1]:
            prefetch(ends, numbers[min(i + _PREFETCH_DISTANCE, len(pairs) - 1)] - 1)
        for end in range(2):
            at, block = unsigned(vertex), other // BLOCK
            widths[at] += latest[at] != block
            latest[at] = block
            if blocks.shape[1]:
                word, row = unsigned(widths[at] - 1), unsigned(numbers[i] - 1)
                blocks[at, word] = block
                ends[row, end], ends[row, 2 + end] = vertex, BLOCK * signed(word) + other % BLOCK
            vertex, other = other, vertex


@inlined
def ends_and_bits(layout: SparseLayout | None, edge: int) -> tuple[int, int, int, int]:
    """Return an edge's ends a and b, the bit of b in the rows at a, and that of a at b."""
    if layout is None:
        a, b = ends_of(edge)
        return a, b, b, a
    ends = layout.ends[edge - 1]
    return signed(ends[0]), signed(ends[1]), signed(ends[2]), signed(ends[3])


@inlined
def gather_lune(layout: SparseLayout | None, adjacent: BitRows, a: int, b: int) -> int:
    """Make the lune of (a, b) ready for the functions below. Return its number of words."""
    if layout is None:
        return signed(adjacent.shape[1])
    at_a, at_b, size = unsigned(a), unsigned(b), 0
    for j in range(layout.widths[at_b]):
        layout.word_of_block[layout.blocks[at_b, j]] = j
    for i in range(layout.widths[at_a]):
        block = layout.blocks[at_a, i]
        j = layout.word_of_block[block]  # Left over from another vertex, if b has no such block.
        bits = adjacent[at_a, i] & adjacent[at_b, j] & -signed(layout.blocks[at_b, j] == block)
        layout.lune[size, 0], layout.lune[size, 1], layout.lune[size, 2] = i, j, bits
        size += bits != 0
    return size


@inlined
def lune_word(
    layout: SparseLayout | None, adjacent: BitRows, a: int, b: int, k: int
) -> tuple[int, ...]:
    """Return the place of a lune's k-th word in the rows at a and in those at b, and its bits."""
    if layout is None:
        return k, k, adjacent[a, k] & adjacent[b, k]
    return layout.lune[k, 0], layout.lune[k, 1], layout.lune[k, 2]


@inlined
def lune_parities(
    layout: SparseLayout | None,
    adjacent: BitRows,
    a: int,
    b: int,
    size: int,
    rows: BitRows,
    row_a: int,
    row_b: int,
) -> int:
    """Compare a row at a with a row at b, over the lune of (a, b).

    Return ODD if they differ anywhere, plus EVEN if they agree anywhere.
    """
    if layout is None:
        parity_bits: int = parities(adjacent, a, b, rows, row_a, row_b, 0)
        for chunk in range(1, size // CHUNK):
            parity_bits |= parities(adjacent, a, b, rows, row_a, row_b, chunk)
        return parity_bits
    odd = even = 0
    for k in range(size):
        i, j, bits = lune_word(layout, adjacent, a, b, k)
        sides = rows[row_a, unsigned(i)] ^ rows[row_b, unsigned(j)]
        odd |= bits & sides
        even |= bits & ~sides
    return ODD * (odd != 0) | EVEN * (even != 0)

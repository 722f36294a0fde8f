"""Matrices of keys, and sets of vertices as rows of bits."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bettifit.kernels.jit import inlined, inner, signed, subroutine, unsigned
from bettifit.kernels.simd_rows import BLOCK, CHUNK, TILE, mirror_tile

# Whole numbers that order the edges: the bits of float64 distances, or small unsigned levels.
# An edge enters if its key is below a `cutoff`. A matrix of keys is symmetric,
# zero on the diagonal, and padded on the right to whole blocks with keys that never enter.
Keys = NDArray[np.integer[Any]]
# Bit j of word w in row i says whether vertex 64 w + j is in set i.
BitRows = NDArray[np.int64]

INFINITY = 0x7FF << 52  # The bits of the float.
_CACHE_LINE = 64


@inner
def blocks_for(vertices: int) -> int:
    """Return the number of blocks that hold this many vertices."""
    return (vertices + BLOCK - 1) // BLOCK


@inner
def words_for(vertices: int) -> int:
    """Return the width of a row of bits, in words. It is a whole number of chunks."""
    return -(-vertices // (BLOCK * CHUNK)) * CHUNK


@inner
def vertices_before(vertex: int, block: int) -> int:
    """Return a word that marks the vertices of one block whose number is less than `vertex`."""
    count = vertex - BLOCK * block
    if count <= 0:
        return 0
    return -1 if count >= BLOCK else ~(-1 << count)


@inner
def add_vertex(sets: BitRows, row: int, vertex: int) -> None:
    """Add a vertex to the set in one row."""
    sets[unsigned(row), unsigned(vertex >> 6)] |= 1 << (vertex & 63)


@inner
def has_vertex(sets: BitRows, row: int, vertex: int) -> int:
    """Return 1 if the set in one row holds a vertex, and 0 if it does not."""
    return signed(sets[row, vertex >> 6] >> (vertex & 63) & 1)


@inlined
def mirror_lower_half(matrix: Keys, count: int, cutoff: int) -> bool:
    """Complete a square of padded size whose first `count` rows are filled below the diagonal.

    Return whether that changed the distance of any pair, or of a point to itself.
    """
    tiles = (count + TILE - 1) // TILE
    for a in range(TILE * tiles):
        padding = matrix[a, count if a < count else 0 :]
        for b in range(len(padding)):
            padding[b] = cutoff
    changed = False
    for down in range(tiles):
        for across in range(down):
            changed |= bool(mirror_tile(matrix, down, across))
        for a in range(TILE * down, min(TILE * (down + 1), count)):
            changed |= matrix[a, a] != 0
            matrix[a, a] = 0
            for b in range(TILE * down, a):
                changed |= matrix[b, a] != matrix[a, b]
                matrix[b, a] = matrix[a, b]
    return changed


def room_for_square(count: int, dtype: DTypeLike) -> Keys:
    """Allocate for `square_in`. Unlike Numba, NumPy asks for huge pages, which fill sooner."""
    return np.empty((-(-count // BLOCK) * BLOCK) ** 2 + _CACHE_LINE, dtype)


@subroutine
def square_in(room: Keys, count: int) -> Keys:
    """Return a view for the keys of this many points, padded both ways and aligned to a line."""
    side = BLOCK * blocks_for(count)
    start = -signed(room.ctypes.data) % _CACHE_LINE // room.itemsize
    return room[start : start + side * side].reshape(side, side)

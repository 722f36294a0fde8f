"""Matrices of keys, and sets of vertices as rows of bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bettifit.topology.compiling import inner
from bettifit.topology.vectors import BLOCK, STRIP, TILE, mirror_tile

# Whole numbers that order the edges. A matrix of them is symmetric, zero on the diagonal, and
# padded on the right to whole blocks with a key at which no edge enters.
Keys = NDArray[np.integer[Any]]
# Bit j of word w in row i says whether vertex 64 w + j is in set i.
BitRows = NDArray[np.int64]


@inner
def words_for(vertices: int) -> int:
    """The width of a row of bits: whole strips."""
    return -(-vertices // (BLOCK * STRIP)) * STRIP


@inner
def vertices_before(vertex: int, block: int) -> int:
    """A word that marks the vertices of one block whose number is less than `vertex`."""
    count = vertex - BLOCK * block
    if count <= 0:
        return 0
    return -1 if count >= BLOCK else ~(-1 << count)


@inner
def add_vertex(sets: BitRows, row: int, vertex: int) -> None:
    sets[np.uint64(row), np.uint64(vertex >> 6)] |= 1 << (vertex & 63)


@inner
def mirror_lower_half(matrix: Keys, count: int, never: int) -> None:
    """Complete a square of padded size whose first `count` rows are filled below the diagonal."""
    for down in range(-(-count // TILE)):
        for across in range(down):
            mirror_tile(matrix, down, across)
        top = TILE * down
        for a in range(top, top + TILE):
            matrix[a, a] = 0
            for b in range(top, a):
                matrix[b, a] = matrix[a, b]
    for a in range(count):
        padding = matrix[a, count:]
        for b in range(len(padding)):
            padding[b] = never


def padded(count: int) -> int:
    """The width of a key matrix for this many points."""
    return -(-count // BLOCK) * BLOCK

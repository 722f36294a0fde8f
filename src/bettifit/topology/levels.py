"""Key matrices for Betti curves. An edge's *level* is the index of the first scale to reach it.

Levels are all that a curve needs to know of distances, and usually fit in a byte.
"""

from typing import NamedTuple

import numpy as np

from bettifit.data.arrays import Floats
from bettifit.kernels.compiling import inlined, inner, kernel, unsigned
from bettifit.topology.bits import INFINITY, Keys, blocks_for, mirror_lower_half, vertices_before
from bettifit.topology.metric import distance, sum_further_axes, turn_between
from bettifit.topology.vectors import BLOCK, bits_of, choose, keys_below, lowest_bit

_CELL_BITS = 15  # Finer cells hold a scale less often, but crowd the cache.


class LevelTable(NamedTuple):
    """Finds a level with no search: a float's leading bits name a narrow *cell* of distances."""

    scales: Floats
    levels: Keys  # Each cell's level, or one more than the greatest if a scale divides the cell.
    shift: int  # A distance, clipped to [low, high], is in cell (its bits - low's) >> shift.
    low: float
    high: float


def level_table(scales: Floats) -> LevelTable:
    """Build the table for increasing scales, none of them negative."""
    positive = scales[scales > 0].view(np.int64)
    low, high = (int(positive[0]), int(positive[-1])) if len(positive) else (0, 0)
    shift = max((high - low).bit_length() - _CELL_BITS, 0)
    # The outer cells take all distances beyond them, so they had better hold no scale.
    low, high = max(low - (1 << shift), 0), min(high + (1 << shift), INFINITY)
    cells = (np.abs(scales).view(np.int64) - low >> shift).clip(min=0)
    scales_in = np.bincount(cells, minlength=(high - low >> shift) + 1)
    divided = len(scales) + 1
    levels = np.where(scales_in, divided, scales_in.cumsum()).astype(np.min_scalar_type(divided))
    return LevelTable(scales.copy(), levels, shift, *np.array([low, high]).view(np.float64))


@kernel
def fill_levels(
    matrix: Keys,
    columns: Floats,
    headings: Floats | None,
    scales: Floats,
    levels: Keys,
    shift: int,
    low: float,
    high: float,
) -> None:
    """Fill a square of padded size with the levels between points, given a `LevelTable`."""
    count, never = columns.shape[1], len(scales)
    squares, cells = np.empty(count, np.float64), np.empty(count, np.uint32)
    for a in range(count):
        sum_further_axes(columns, a, squares)
        for b in range(a):
            length = _length(columns, headings, a, b, squares)
            length = length if length > low else low
            length = length if length < high else high
            cells[b] = unsigned(bits_of(length) - bits_of(low)) >> unsigned(shift)
        for b in range(a):
            matrix[a, b] = levels[cells[b]]
        for block in range(blocks_for(a)):
            undecided = vertices_before(a, block) & ~keys_below(matrix, a, block, never + 1)
            while undecided:
                b = BLOCK * block + lowest_bit(undecided)
                undecided &= undecided - 1
                matrix[a, b] = _search(scales, _length(columns, headings, a, b, squares))
    mirror_lower_half(matrix, count, never)


@inlined
def _length(columns: Floats, headings: Floats | None, a: int, b: int, squares: Floats) -> float:
    if headings is None:  # settled when compiling
        return distance(columns, a, b, squares)
    return distance(columns, a, b, squares) + turn_between(headings, a, b)


@inner
def _search(scales: Floats, length: float) -> int:
    level, span = 0, len(scales)
    while span > 1:
        half = span >> 1
        level = choose(scales[level + half - 1] < length, level + half, level)
        span -= half
    return level + int(scales[level] < length)

"""Key matrices that order the edges by level: the index of the first scale that reaches each.

Levels are all that a Betti curve needs to know of distances, and usually fit in a byte. A table
finds a distance's level with no search, from the leading bits of the float. So an estimate of the
distance will do, except in the few bins of the table that lie close to a scale.
"""

from typing import NamedTuple

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit.kernels.jit import expanded, inner, signed, unsigned
from bettifit.kernels.simd_rows import BLOCK, bit_length, bits_of, choose, keys_below, lowest_bit
from bettifit.topology.inputs import (
    TURN,
    as_columns,
    distance,
    estimate_turn_between,
    sum_further_axes,
    turn_between,
    whole_vectors,
)
from bettifit.topology.vietoris_rips.bit_rows import (
    Keys,
    blocks_for,
    mirror_lower_half,
    square_in,
    vertices_before,
)

_BIN_BITS = 15  # Finer bins hold a scale less often, but crowd the cache.
_MARGIN = 1 << 32  # In floats: a relative 5e-7 or more, which exceeds the error of any estimate.


class Bins(NamedTuple):
    """A distance's bits, clipped to [low, high], are in bin (bits - low) >> shift."""

    shift: int
    low: int
    high: int


def empty_levels(scales: int) -> Keys:
    """Return room for the table of so many scales, in the smallest type that will do."""
    return np.empty((1 << _BIN_BITS) + 3, np.min_scalar_type(scales + 1))


@inner
def tabulate_levels(scales: Floats, levels: Keys) -> Bins:
    """Give each bin its level, or one more than the greatest if a scale is too close to tell.

    There are one or more scales, which increase and are not negative.
    """
    first = 0
    while first < len(scales) - 1 and scales[first] == 0:
        first += 1
    low, high = bits_of(abs(scales[first])) - _MARGIN, bits_of(abs(scales[-1])) + _MARGIN
    shift = bit_length(high - low) - _BIN_BITS
    # The outer bins take all distances beyond them, so they had better be close to no scale.
    low, high = low - (1 << shift), high + (1 << shift)
    filled = signed(0)
    for level in range(len(scales)):
        bits = bits_of(abs(scales[level])) - low
        close, beyond = max(bits - _MARGIN >> shift, filled), max(bits + _MARGIN >> shift, 0) + 1
        for place in range(filled, close):
            levels[unsigned(place)] = level
        for place in range(close, beyond):
            levels[unsigned(place)] = len(scales) + 1
        filled = beyond
    levels[filled] = len(scales)
    return Bins(shift, low, high)


@expanded
def levels_of(
    points: Floats,
    angles: Floats,
    first: int,
    scales: Floats,
    levels: Keys,
    binning: Bins,
    room: Keys,
) -> Keys:
    """Return the key matrix of points, whose headings are the columns of `angles` from `first`."""
    count, cutoff, columns = len(points), len(scales), as_columns(points, 1.0)
    shift, low, high = binning
    matrix, width = square_in(room, count), columns.shape[1]
    bins, turns = np.empty(width, np.uint32), np.empty(width, np.float64)
    for b in range(width):
        turns[b] = 0.0
    for b in range(count if len(angles) == 1 else 0):
        columns[TURN, b] = angles[0, first + b]
    in_space = len(angles) > 1
    for a in range(count):
        origin = unsigned(first + a)
        for b in range(a if in_space else 0):
            turns[b] = estimate_turn_between(angles, origin, unsigned(first + b))
        sum_further_axes(columns, a)
        for b in range(whole_vectors(a)):
            bits = bits_of(distance(columns, a, b) + turns[b])
            bits = bits if bits > low else low
            bins[b] = unsigned((bits if bits < high else high) - low) >> unsigned(shift)
        for b in range(whole_vectors(a)):
            matrix[a, b] = levels[bins[b]]
        for block in range(blocks_for(a)):
            undecided = vertices_before(a, block) & ~keys_below(matrix, a, block, cutoff + 1)
            while undecided:
                b = BLOCK * block + lowest_bit(undecided)
                undecided &= undecided - 1
                turn = turn_between(angles, origin, unsigned(first + b)) if in_space else 0.0
                matrix[a, b] = _search(scales, distance(columns, a, b) + turn)
    mirror_lower_half(matrix, count, cutoff)
    return matrix[:count]


@inner
def _search(scales: Floats, length: float) -> int:
    level, span = 0, len(scales)
    while span > 1:
        half = span >> 1
        level = choose(scales[level + half - 1] < length, level + half, level)
        span -= half
    return level + int(scales[level] < length)

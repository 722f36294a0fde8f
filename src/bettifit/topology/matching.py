"""The cheapest matching of two diagrams' bars, by two methods.

`cheapest_alignment` serves bars that all share one birth, as those of H0 do. They lie on a line,
where crossed pairs never gain. So the sorted diagrams are aligned like two sequences: entry (i, j)
is the least cost of the first i bars of one and the first j of the other. The entries with one
value of i + j, a *wavefront*, do not depend on each other, and vectorise.

`cheapest_matching` serves any bars, by shortest augmenting paths. Every bar has a *price*, its dual
variable. The prices of two bars never sum to more than the cost of pairing them, nor is a price
above the cost of moving to the diagonal. Each bar of one diagram is assigned in turn, along a path
that ends at an unmatched bar of the other or on the diagonal. Then the diagrams change roles, and
the bars that are still unmatched are assigned.

Prices start at zero, and no step moves one by more than it adds to the total. So none exceeds the
answer, and rounding is relative to the answer, however long the bars are. Subtracting the
diagonal's costs beforehand would need only one pass, but lose that.

Where many bars must all shift one way, a search from zero prices passes nearly all of them. So at
orders 1 and 2, large diagrams are first matched by every second bar, and those by every fourth,
and each round starts from the prices of the last. If a price then exceeds the answer, its rounding
might matter, and the work is done again from zero.

For the bottleneck distance prices stay at zero, and a path is as long as its costliest move.
"""

import math
from typing import NamedTuple

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit.kernels.jit import expanded, inlined, inner, signed, subroutine, unsigned
from bettifit.kernels.simd_rows import BLOCK, bit_length, keys_below, lowest_bit, relax
from bettifit.topology.vietoris_rips.bit_rows import INFINITY, blocks_for, vertices_before

# A move costs its length, the square of that, or (length / unit) ** order.
LENGTHS, SQUARES, POWERS = range(3)
# The rows of a table of bars. HEIGHT is the distance to the diagonal.
BIRTH, DEATH, HEIGHT, DIAGONAL_COST, PRICE = range(5)


class CostModel(NamedTuple):
    """A rule for how the length of a move becomes its cost, and how costs make a total."""

    kind: int
    order: float  # Costs add up, but at an infinite order the greatest counts.
    unit: float
    can_square: bool  # Whether the squares of all offsets neither overflow nor vanish.


@inlined
def move_cost(length: float, kind: int, cost_model: CostModel) -> float:
    """Return the cost of a move. `kind` is passed apart, so that it can be a constant."""
    if kind == POWERS:
        return (length / cost_model.unit) ** cost_model.order
    return length * length if kind == SQUARES else length


@inlined
def combined(total: float, cost: float, order: float) -> float:
    """Return a total with one more cost: their sum, or at an infinite order the greater."""
    if order == math.inf:
        return total if total > cost else cost
    return total + cost


@subroutine
def tabulate(bars: Floats, cost_model: CostModel, stride: int) -> Floats:
    """Return a column for each bar, then at least a block of zeros for vector loops to run into.

    A `stride` of -1 reverses the bars, and one above 1 takes the middle one of each so many.
    """
    count = len(bars) // abs(stride)
    table = np.empty((PRICE + 1, BLOCK * (blocks_for(count) + 1)), np.float64)
    for row in range(len(table)):
        for column in range(table.shape[1]):
            table[row, column] = 0.0
    for column in range(count):
        bar = column * stride + (stride // 2 if stride > 0 else count - 1)
        birth, death = bars[bar, 0], bars[bar, 1]
        half = death / 2 - birth / 2  # The whole length may overflow.
        height = half * math.sqrt(2)
        table[BIRTH, column], table[DEATH, column], table[HEIGHT, column] = birth, death, height
        squared = cost_model.kind == SQUARES
        table[DIAGONAL_COST, column] = (
            2 * half * half if squared else move_cost(height, cost_model.kind, cost_model)
        )
    return table


@inner
def fill_costs(
    matrix: Floats, slot: int, rows: Floats, row: int, columns: Floats, cost_model: CostModel
) -> None:
    """Set `matrix[slot]` to the cost of pairing one bar of `rows` with each of `columns`."""
    costs, birth, death = matrix[slot], rows[BIRTH, row], rows[DEATH, row]
    births, deaths = columns[BIRTH], columns[DEATH]
    if cost_model.can_square:
        for j in range(len(costs)):
            across, up = births[j] - birth, deaths[j] - death
            costs[j] = across * across + up * up
        if cost_model.kind != SQUARES:
            for j in range(len(costs)):
                costs[j] = math.sqrt(costs[j])
    else:
        for j in range(len(costs)):
            costs[j] = math.hypot(births[j] - birth, deaths[j] - death)
    if cost_model.kind == POWERS:
        # Powers are slow, and at any order bars this far apart do better on the diagonal.
        for j in range(len(costs)):
            costs[j] = costs[j] if costs[j] <= rows[HEIGHT, row] + columns[HEIGHT, j] else math.inf
        # A plain loop would be vectorised, and take every power after all.
        for block in range(len(costs) // BLOCK):
            near = keys_below(matrix, slot, block, INFINITY)
            while near:
                j, near = BLOCK * block + lowest_bit(near), near & (near - 1)
                costs[j] = move_cost(costs[j], cost_model.kind, cost_model)


_STRIDE = 8  # Fronts run on to a multiple of this, into entries that nothing depends on.


@subroutine
def cheapest_alignment(a: Floats, b: Floats, cost_model: CostModel) -> float:
    """Return the least total cost, for finite bars that share a birth and are sorted by death."""
    m, n = len(a), len(b)
    rows, columns = tabulate(a, cost_model, signed(1)), tabulate(b, cost_model, signed(-1))
    fronts = np.empty((3, m + 1 + _STRIDE), np.float64)
    older, old, new = fronts[0], fronts[1], fronts[2]
    for i in range(len(new)):
        older[i] = old[i] = new[i] = math.inf
    old[0] = 0.0
    for front in range(1, m + n + 1):
        if front <= n:
            new[0] = combined(old[0], columns[DIAGONAL_COST, n - front], cost_model.order)
        low = max(front - n - 1, 0)
        count = -(-(min(m, front) - low) // _STRIDE) * _STRIDE
        place = older, old, new, rows, columns, low, n - front + 1 + low, count
        # With constants for arguments, each call becomes its own loop, free of branches.
        if cost_model.kind == SQUARES:
            _advance(*place, cost_model, signed(SQUARES), 2.0)
        elif cost_model.kind == POWERS:
            _advance(*place, cost_model, signed(POWERS), cost_model.order)
        else:
            _advance(*place, cost_model, signed(LENGTHS), cost_model.order)
        older, old, new = old, new, older
    return old[m]


@inlined
def _advance(
    older: Floats,
    old: Floats,
    new: Floats,
    rows: Floats,
    columns: Floats,
    row: int,
    column: int,
    count: int,
    cost_model: CostModel,
    kind: int,
    order: float,
) -> None:
    """Fill `count` entries of the new front. The first ends with the bars `row` and `column`."""
    for k in range(count):
        i, after, j = unsigned(row + k), unsigned(row + k + 1), unsigned(column + k)
        one = combined(old[i], rows[DIAGONAL_COST, i], order)
        other = combined(old[after], columns[DIAGONAL_COST, j], order)
        apart = one if one < other else other
        cost = move_cost(abs(rows[DEATH, i] - columns[DEATH, j]), kind, cost_model)
        paired = combined(older[i], cost, order)
        new[after] = paired if paired < apart else apart


_NONE = -1
_GOLDEN = 0.618
_MIN_SAMPLED_BARS = 96  # Fewer are matched sooner from zero prices.
# The most costs that are kept. Squares and lengths are quicker to redo than to fetch from memory.
_MAX_CACHED_POWERS, _MAX_CACHED_OTHERS = 1 << 24, 1 << 15


@subroutine
def cheapest_matching(a: Floats, b: Floats, cost_model: CostModel) -> float:
    """Return the least total cost, for finite bars. The search is shortest if they are sorted."""
    stride, mates = signed(1), np.empty(len(a) + len(b), np.int64)
    if cost_model.kind != POWERS and cost_model.order < math.inf:
        stride <<= bit_length(min(len(a), len(b)) // (2 * _MIN_SAMPLED_BARS))
    one, from_zero = tabulate(a, cost_model, stride), True
    while True:
        m, n = len(a) // stride, len(b) // stride
        other, highest = tabulate(b, cost_model, stride), 0.0
        if not from_zero:
            _set_prices(other, n, one, m // 2, cost_model)
            one = tabulate(a, cost_model, stride)
            _set_prices(one, m, other, n, cost_model)
            highest = _highest_price(one, m, _highest_price(other, n, highest))
        for bar in range(m + n):
            mates[bar] = _NONE
        of_a, of_b = mates[:m], mates[m : m + n]
        total = _assign_rows(one, other, of_a, of_b, cost_model, 0.0)
        total = _assign_rows(other, one, of_b, of_a, cost_model, total)
        if stride > 1:
            stride, from_zero = stride // 2, False
        elif from_zero:
            return total
        else:
            total = _cost_of(one, other, of_a, of_b, cost_model)
            if _highest_price(one, m, _highest_price(other, n, highest)) <= total:
                return total
            one, from_zero = tabulate(a, cost_model, stride), True


@subroutine
def _set_prices(
    table: Floats, count: int, others: Floats, known: int, cost_model: CostModel
) -> None:
    """Give `count` bars the highest prices that those of the first `known` others allow."""
    costs = np.empty((1, count), np.float64)
    for j in range(count):
        table[PRICE, j] = table[DIAGONAL_COST, j]
    for i in range(known):
        fill_costs(costs, signed(0), others, i, table, cost_model)
        price = others[PRICE, i]
        for j in range(count):
            room = costs[0, j] - price
            table[PRICE, j] = room if room < table[PRICE, j] else table[PRICE, j]


@inner
def _highest_price(table: Floats, count: int, highest: float) -> float:
    """Return the greatest size of a price among `count` bars, or `highest` if that is more."""
    for j in range(count):
        highest = max(highest, abs(table[PRICE, j]))
    return highest


@expanded
def _cost_of(
    rows: Floats, columns: Floats, column_of: Ints, row_of: Ints, cost_model: CostModel
) -> float:
    """Return the sum of the costs of a matching's moves."""
    total, costs = 0.0, np.empty((1, len(row_of)), np.float64)
    for row in range(len(column_of)):
        fill_costs(costs, signed(0), rows, row, columns, cost_model)
        total += rows[DIAGONAL_COST, row] if column_of[row] == _NONE else costs[0, column_of[row]]
    for column in range(len(row_of)):
        total += columns[DIAGONAL_COST, column] if row_of[column] == _NONE else 0.0
    return total


@subroutine
def _assign_rows(
    rows: Floats,
    columns: Floats,
    column_of: Ints,
    row_of: Ints,
    cost_model: CostModel,
    total: float,
) -> float:
    """Assign every row that has no column, and return `total` with the paths' lengths added."""
    bottleneck = cost_model.order == math.inf
    blocks = blocks_for(len(row_of))
    width = BLOCK * blocks
    kept = (
        _MAX_CACHED_POWERS
        if cost_model.kind == POWERS or not cost_model.can_square
        else _MAX_CACHED_OTHERS
    )
    slots = min(len(column_of), kept // (width + 1) + 1)
    costs, row_in_slot = np.empty((slots, width), np.float64), np.empty(slots, np.int64)
    for slot in range(slots):
        row_in_slot[slot] = _NONE
    # A search visits a row at each step. It notes how far away that is, and which columns it
    # brought nearer, which is enough to retrace the path.
    max_steps = min(len(column_of), len(row_of)) + 1
    visited, entered = np.empty(max_steps, np.int64), np.empty(max_steps, np.float64)
    improved, reach = np.empty((max_steps, blocks), np.int64), np.empty((1, width), np.float64)
    unmatched, unvisited = np.empty(blocks, np.int64), np.empty(blocks, np.int64)
    for block in range(blocks):
        unmatched[block] = 0
    for column in range(len(row_of)):
        unmatched[column >> 6] |= signed(row_of[column] == _NONE) << (column & 63)

    # In sorted order, each row might displace all those before it. An odd stride scatters them.
    span = 1 << bit_length(len(column_of))
    for turn in range(span):
        root = turn * (int(_GOLDEN * span) | 1) & (span - 1)
        if root >= len(column_of) or column_of[root] != _NONE:
            continue
        for block in range(blocks):
            unvisited[block] = vertices_before(len(row_of), block)
        for column in range(width):
            reach[0, column] = math.inf
        # Dijkstra's search. The row of `exit_step` goes to the diagonal most cheaply.
        row, length = root, total if bottleneck else 0.0
        steps, exit_step, exit_cost = signed(0), signed(0), math.inf
        while True:
            visited[steps], entered[steps] = row, length
            offset = 0.0 if bottleneck else length - rows[PRICE, unsigned(row)]
            if offset + rows[DIAGONAL_COST, unsigned(row)] < exit_cost:
                exit_step, exit_cost = (
                    steps,
                    max(offset + rows[DIAGONAL_COST, unsigned(row)], length),
                )
            nearest, column = math.inf, signed(_NONE)
            if exit_cost > length:
                slot = row if row < slots else row % slots
                if row_in_slot[unsigned(slot)] != row:
                    row_in_slot[slot] = row
                    fill_costs(costs, slot, rows, row, columns, cost_model)
                for block in range(blocks):
                    block_minimum, tied, improved[steps, block] = relax(
                        reach, costs, slot, columns, PRICE, block, unvisited[block], offset, length
                    )
                    # Ending early on a tie keeps repeated bars, and the bottleneck, quick.
                    ends = tied & unmatched[block]
                    if block_minimum < nearest or (block_minimum == nearest and ends):
                        nearest, column = (
                            block_minimum,
                            BLOCK * block + lowest_bit(ends if ends else tied),
                        )
            steps += 1
            if exit_cost <= nearest:
                length, column = exit_cost, _NONE
                break
            length, row = nearest, row_of[unsigned(column)]
            if row == _NONE:
                unmatched[column >> 6] ^= 1 << (column & 63)
                break
            unvisited[unsigned(column >> 6)] ^= 1 << (column & 63)

        total = combined(total, length, cost_model.order)
        for visit in range(0 if bottleneck else steps):
            rows[PRICE, visited[visit]] += length - entered[visit]
            if visit:
                columns[PRICE, column_of[visited[visit]]] -= length - entered[visit]
        if column == _NONE:
            steps, row = exit_step, visited[exit_step]
            column, column_of[row] = column_of[row], _NONE
        while column != _NONE:
            steps -= 1
            if improved[steps, column >> 6] >> (column & 63) & 1:
                row = row_of[column] = visited[steps]
                column, column_of[row] = column_of[row], column
    return total

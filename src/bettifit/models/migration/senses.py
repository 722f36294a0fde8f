"""What a cell remembers of its own steps, and what it senses of its neighbours.

The fit and the simulation share these kernels, so a real cell and a simulated one respond to the
same things.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit.data.setup import Setup
from bettifit.kernels.cell_list import EMPTY, Grid, grid_for, search
from bettifit.kernels.jit import inlined, inner, kernel, signed

# The vectors of a cell's memory. The slow mean is also its offset from where it has lately been,
# so a negative weight on it holds the cell in place.
LAST, BEFORE, FAST_MEAN, SLOW_MEAN, HEADING = range(MEMORIES := 5)
FAST_RATE, SLOW_RATE = 1 / 4, 1 / 16  # a frame
HEADING_LEAN = 0.1  # on the fast mean, so that a cell which has just stopped keeps its heading

REPULSION, ATTRACTION, POLAR, NEMATIC, INHIBITION, FREE_SPACE = range(6)
ONCOMING, CROWD, CONTACT, DRAG = range(6, 10)


class Sense(NamedTuple):
    """A way in which neighbours act on a cell, and its range in distances between neighbours."""

    kind: int
    reach: float


SENSES = (
    *(Sense(REPULSION, reach) for reach in (0.25, 0.5, 1.0, 2.0)),
    *(Sense(ATTRACTION, reach) for reach in (1.0, 2.0, 4.0)),
    *(Sense(POLAR, reach) for reach in (1.5, 4.0)),
    *(Sense(NEMATIC, reach) for reach in (1.5, 4.0)),
    Sense(INHIBITION, 1.5),
    Sense(FREE_SPACE, 5.0),
    Sense(ONCOMING, 2.5),  # the part of NEMATIC that POLAR would reverse, which is its control
    Sense(CROWD, 3.0),  # a count and not a direction, which is held along the first axis
)
# Cells that stick together drag each other along. It is sensed of steps, and not of headings.
STICKING = Sense(DRAG, 2.0)


class Neighbourhood(NamedTuple):
    """Some senses with their ranges as lengths, and a grid on which to find the neighbours."""

    kinds: Ints
    reaches: Floats
    grid: Grid

    @classmethod
    def of(
        cls, senses: Sequence[Sense], spacing: float, field: Floats, cells: int, contact: float = 0
    ) -> "Neighbourhood":
        """Prepare some senses, for at most so many cells in a frame.

        Any distance of `contact` comes last.
        """
        ranges = [(kind, reach * spacing) for kind, reach in senses]
        ranges += [(CONTACT, contact)] if contact else []
        kinds = np.array([kind for kind, _ in ranges], np.int64)
        reaches = np.array([reach for _, reach in ranges], np.float64)
        box = Setup(field=tuple(field.tolist()), interval=1, population=kinds, walls="reflect")
        radius = float(reaches.max(initial=spacing / 4))
        return cls(kinds, reaches, grid_for(box, cells, unit=1.0, radius=radius))


@inlined
def remember(memory: Floats, step: Floats, age: int) -> None:
    """Add a cell's latest step to its memory, which held `age` steps."""
    rate, squares = max(FAST_RATE, 1 / (age + 1)), 0.0
    for axis in range(len(step)):
        memory[BEFORE, axis] = memory[LAST, axis] if age else step[axis]
        memory[LAST, axis] = step[axis]
        memory[FAST_MEAN, axis] += rate * (step[axis] - memory[FAST_MEAN, axis])
        memory[SLOW_MEAN, axis] += SLOW_RATE * (step[axis] - memory[SLOW_MEAN, axis])
        memory[HEADING, axis] = step[axis] + HEADING_LEAN * memory[FAST_MEAN, axis]
        squares += memory[HEADING, axis] ** 2
    for axis in range(len(step)):
        memory[HEADING, axis] /= math.sqrt(squares) + 1e-6


@kernel
def memories_of(positions: Floats, previous: Ints) -> Floats:
    """Return what each detection's cell remembers, as (detections, memories, dimensions).

    `previous` holds the earlier row from which it stepped there, or a negative number.
    """
    memories = np.zeros((len(positions), MEMORIES, positions.shape[1]))
    age, step = np.zeros(len(positions), np.int64), np.zeros(positions.shape[1])
    for row in range(len(positions)):
        earlier = previous[row]
        if earlier < 0:
            continue
        for axis in range(len(step)):
            step[axis] = positions[row, axis] - positions[earlier, axis]
            for part in range(MEMORIES):
                memories[row, part, axis] = memories[earlier, part, axis]
        remember(memories[row], step, age[earlier])
        age[row] = age[earlier] + 1
    return memories


@inlined
def _add_neighbour(
    near: Neighbourhood, positions: Floats, headings: Floats, i: int, j: int, sensed: Floats
) -> None:
    """Add what cell i senses of cell j to `sensed`, which is (senses, dimensions + 1)."""
    axes, squares, ahead, cosine = positions.shape[1], 0.0, 0.0, 0.0
    for axis in range(axes):
        apart = positions[j, axis] - positions[i, axis]
        squares += apart * apart
        ahead += apart * headings[i, axis]
        cosine += headings[i, axis] * headings[j, axis]
    distance = math.sqrt(squares) + 1e-9
    for sense in range(len(near.kinds)):
        kind, closeness = near.kinds[sense], 1 - distance / near.reaches[sense]
        if closeness <= 0:
            continue
        towards, along = 0.0, 0.0
        if kind in (REPULSION, FREE_SPACE, CONTACT):
            towards = -closeness
        elif kind == ATTRACTION:  # in the outer half of its range
            towards = max(8 * closeness * (1 - 2 * closeness), 0.0)
        elif kind == INHIBITION:  # only by a neighbour in front
            towards = -closeness * max(ahead / distance, 0.0)
        elif kind in (POLAR, DRAG):
            along = closeness
        elif kind == NEMATIC:
            along = closeness * cosine
        elif kind == ONCOMING:
            along = closeness * min(cosine, 0.0)
        sensed[sense, axes] += closeness
        for axis in range(axes):
            apart = positions[j, axis] - positions[i, axis]
            sensed[sense, axis] += towards * apart / distance + along * headings[j, axis]


@inner
def sense_frame(
    near: Neighbourhood, positions: Floats, headings: Floats, work: Ints, sensed: Floats
) -> None:
    """Fill `sensed`, of (cells, senses, dimensions + 1), for the cells of one frame.

    `work` comes from `work_for`.
    """
    cells, axes = positions.shape
    heads, chain, found = work[0], work[1], work[2]
    for home in range(near.grid.size):
        heads[home] = EMPTY
    for i in range(cells):
        for sense in range(len(near.kinds)):
            for axis in range(axes + 1):
                sensed[i, sense, axis] = 0.0
        count, home = search(near.grid, heads, chain, positions, i, found, signed(0))
        chain[i], heads[home] = heads[home], i
        for k in range(count):
            _add_neighbour(near, positions, headings, i, found[k], sensed[i])
            _add_neighbour(near, positions, headings, found[k], i, sensed[found[k]])
    for i in range(cells):
        for sense in range(len(near.kinds)):
            kind, weight, forward = near.kinds[sense], sensed[i, sense, axes], 0.0
            if kind == DRAG:  # by how the neighbours' steps differ from the cell's own
                forward = weight
            elif kind in (POLAR, NEMATIC, ONCOMING, INHIBITION):  # these only turn a cell
                for axis in range(axes):
                    forward += sensed[i, sense, axis] * headings[i, axis]
            # The response levels off in a crowd, or a simulated clump would collapse or burst.
            damping = 1.0 if kind in (REPULSION, CONTACT) else 1 + weight
            for axis in range(axes):
                sensed[i, sense, axis] -= forward * headings[i, axis]
                sensed[i, sense, axis] /= damping
            if kind == CROWD:
                sensed[i, sense, 0] = math.log1p(weight)


def work_for(near: Neighbourhood, cells: int) -> Ints:
    """Return the scratch space that `sense_frame` needs for so many cells."""
    return np.empty((3, max(near.grid.size, cells + 1)), np.int64)


@kernel
def sense_movie(
    near: Neighbourhood, positions: Floats, headings: Floats, starts: Ints, rows: Ints, work: Ints
) -> Floats:
    """Return what the cells of some rising `rows` sense, as (rows, dimensions, senses).

    `starts` holds the first row of each frame, and then the number of rows.
    """
    axes, senses = positions.shape[1], len(near.kinds)
    result, sensed = (
        np.empty((len(rows), axes, senses)),
        np.empty((work.shape[1], senses, axes + 1)),
    )
    done = 0
    for frame in range(len(starts) - 1):
        first, end = starts[frame], starts[frame + 1]
        if done < len(rows) and rows[done] < end:
            sense_frame(near, positions[first:end], headings[first:end], work, sensed)
        while done < len(rows) and rows[done] < end:
            for sense in range(senses):
                for axis in range(axes):
                    result[done, axis, sense] = sensed[rows[done] - first, sense, axis]
            done += 1
    return result

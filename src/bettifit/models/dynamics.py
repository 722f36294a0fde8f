"""The force kernel and the integrator of the D'Orsogna family, in the model's own units.

A state is a float32 table with rows X, Y, U, V and a column for each cell, then padding.
"""

import math
from typing import NamedTuple

import numpy as np

from bettifit.data.arrays import Floats, Ints, Singles
from bettifit.kernels.compiling import inner, kernel
from bettifit.kernels.lanes import (
    WIDTH,
    accumulate,
    broadcast,
    half_to_the,
    load,
    total,
    where_below,
)
from bettifit.models.movie import MOST_STEPS

X, Y, U, V = range(4)
# Rows of the scratch table that one evaluation of the forces works in.
_HEADING_X, _HEADING_Y, _SOFTENING, _PULL_X, _PULL_Y, _FLOW_X, _FLOW_Y, _LEFTMOST, _RIGHTMOST = (
    range(9)
)
_LOG2_E = math.log2(math.e)
# Beyond this the exponentials are 1e-18. Smaller still, their products would be subnormal and slow.
_LARGEST_POWER = 60.0


class Law(NamedTuple):
    """The constants of the equations of motion (see docs/models.md)."""

    C: float
    L: float
    W: float
    radius: float
    alpha: float
    beta: float
    published_alignment: bool
    periodic: bool
    width: float
    height: float
    reach: float  # pairs farther apart than this may be skipped


@inner
def _add_pairs(state: Singles, cells: int, law: Law, work: Singles) -> None:
    """Sum the pull and the aligning flow on each cell, visiting each pair once."""
    repulsion, repulsion_rate = broadcast(law.C / law.L), broadcast(_LOG2_E / law.L)
    radius, width, height = broadcast(law.radius), broadcast(law.width), broadcast(law.height)
    per_width, per_height = broadcast(1 / law.width), broadcast(1 / law.height)
    near_end, far_start = 0, 0
    for i in range(cells):
        # Cells are nearly in order of x, so partners are the next few and, across the wall,
        # the last few. The running extremes keep that true however the order has decayed.
        while near_end < cells and work[_LEFTMOST, near_end] < work[_RIGHTMOST, i] + law.reach:
            near_end += 1
        beyond_wall = work[_LEFTMOST, i] + law.width - law.reach if law.periodic else np.inf
        while far_start < cells and work[_RIGHTMOST, far_start] <= beyond_wall:
            far_start += 1
        x, y, u, v = state[X, i], state[Y, i], state[U, i], state[V, i]
        heading_x, heading_y = work[_HEADING_X, i], work[_HEADING_Y, i]
        pull_x = pull_y = flow_x = flow_y = broadcast(0.0)
        j = i + 1 if i + 1 < near_end else max(i + 1, far_start)
        while j < cells:
            dx, dy = x - load(state, X, j), y - load(state, Y, j)
            if law.periodic:
                dx -= width * round(dx * per_width)
                dy -= height * round(dy * per_height)
            r = math.sqrt(dx * dx + (dy * dy + load(work, _SOFTENING, j)))
            attracting = half_to_the(min(r * _LOG2_E, _LARGEST_POWER))
            repelling = half_to_the(min(r * repulsion_rate, _LARGEST_POWER))
            pull = (attracting - repulsion * repelling) / r
            pull_x += pull * dx
            pull_y += pull * dy
            accumulate(work, _PULL_X, j, pull * dx)
            accumulate(work, _PULL_Y, j, pull * dy)
            if law.W != 0:
                cosine = heading_x * load(work, _HEADING_X, j)
                cosine = where_below(r, radius, cosine + heading_y * load(work, _HEADING_Y, j))
                flow_x += cosine * load(state, U, j)
                flow_y += cosine * load(state, V, j)
                accumulate(work, _FLOW_X, j, cosine * u)
                accumulate(work, _FLOW_Y, j, cosine * v)
            j += WIDTH
            if j >= near_end:
                j = max(j, far_start)
        work[_PULL_X, i] -= total(pull_x)
        work[_PULL_Y, i] -= total(pull_y)
        work[_FLOW_X, i] += total(flow_x)
        work[_FLOW_Y, i] += total(flow_y)


@inner
def _slope(state: Singles, cells: int, law: Law, work: Singles, slope: Singles) -> None:
    """Write the time derivative of `state` into `slope`."""
    for i in range(cells):
        speed = math.sqrt(state[U, i] ** 2 + state[V, i] ** 2 + np.float32(1e-30))
        work[_HEADING_X, i], work[_HEADING_Y, i] = state[U, i] / speed, state[V, i] / speed
    for row in range(_PULL_X, _FLOW_Y + 1):
        for i in range(work.shape[1]):
            work[row, i] = 0
    leftmost, rightmost = state[X, cells - 1], state[X, 0]
    for i in range(cells):
        leftmost, rightmost = min(leftmost, state[X, cells - 1 - i]), max(rightmost, state[X, i])
        work[_LEFTMOST, cells - 1 - i], work[_RIGHTMOST, i] = leftmost, rightmost
    _add_pairs(state, cells, law, work)
    for i in range(cells):
        u, v = state[U, i], state[V, i]
        flow_x, flow_y = law.W * work[_FLOW_X, i], law.W * work[_FLOW_Y, i]
        # Both forms of alignment project the flow on one axis. Ours is square to the heading.
        axis_x, axis_y = -work[_HEADING_Y, i], work[_HEADING_X, i]
        if law.published_alignment:
            axis_x, axis_y = abs(axis_y), abs(axis_x)
        steering = axis_x * flow_x + axis_y * flow_y
        drive = law.alpha - law.beta * (u * u + v * v)
        slope[X, i], slope[Y, i] = u, v
        slope[U, i] = drive * u + work[_PULL_X, i] + steering * axis_x
        slope[V, i] = drive * v + work[_PULL_Y, i] + steering * axis_y


# Bogacki and Shampine (1989): weights of the slopes so far for each stage, then for the error.
_TABLEAU = np.array(
    [
        [1 / 2, 0, 0, 0],
        [0, 3 / 4, 0, 0],
        [2 / 9, 1 / 3, 4 / 9, 0],
        [-5 / 72, 1 / 12, 1 / 9, -1 / 8],
    ]
)


@inner
def _combine(base: Singles, slopes: Singles, stage: int, step: float, out: Singles) -> None:
    """`base` plus `step` times the weighted slopes of one row of the tableau."""
    for row in range(4):
        for i in range(base.shape[1]):
            out[row, i] = base[row, i]
        for k in range(stage + 1):
            weight = np.float32(step * _TABLEAU[stage, k])
            for i in range(base.shape[1]):
                out[row, i] += weight * slopes[k, row, i]


@kernel
def advance(
    positions: Floats,
    velocities: Floats,
    order: Ints,
    law: Law,
    duration: float,
    step: float,
    tolerance: float,
) -> float:
    """Move the cells on by `duration`, in place, with adaptive third-order steps.

    Any `order` of the cells gives the right forces; the order of x gives them soonest.
    Returns the step to try next, or NaN if `MOST_STEPS` were not enough.
    """
    cells = len(order)
    # Tables 0 to 3 are the slopes of the stages.
    tables = np.zeros((8, 4, cells + WIDTH), np.float32)
    state, trial, zero, error = tables[4], tables[5], tables[6], tables[7]
    work = np.zeros((9, cells + WIDTH), np.float32)
    for i in range(cells + WIDTH):
        # Added to r²: it keeps coincident cells from dividing by 0, and padding out of reach.
        work[_SOFTENING, i] = 1e-18 if i < cells else 1e12
    for i in range(cells):
        for axis in range(2):
            state[X + axis, i] = positions[order[i], axis]
            state[U + axis, i] = velocities[order[i], axis]

    _slope(state, cells, law, work, tables[0])
    left = duration
    for _ in range(MOST_STEPS):
        # Equal steps to the end of the frame, so that no sliver is left over.
        steps_left = np.ceil(left / step)
        step = left / steps_left
        for stage in range(3):
            _combine(state, tables, stage, step, trial)
            _slope(trial, cells, law, work, tables[stage + 1])
        _combine(zero, tables, 3, step, error)
        squares = 0.0
        for row in range(4):
            for i in range(cells):
                squares += error[row, i] * error[row, i]
        excess = math.sqrt(squares / (4 * cells)) / tolerance
        if excess <= 1:
            left -= step
            state, trial = trial, state
            for row in range(4):
                for i in range(cells):
                    tables[0, row, i] = tables[3, row, i]
        step *= min(3.0, 0.9 * excess ** (-1 / 3)) if excess < 100 else 0.2  # NaN shrinks it too
        if excess <= 1 and steps_left == 1:
            for i in range(cells):
                for axis in range(2):
                    positions[order[i], axis] = state[X + axis, i]
                    velocities[order[i], axis] = state[U + axis, i]
            return step
    return np.nan

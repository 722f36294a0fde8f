"""Cells at one speed that turn towards their neighbours' mean heading (Vicsek et al. 1995)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator, SeedSequence

from bettifit._utils.arrays import Floats, Singles
from bettifit.data.interactions import Interaction
from bettifit.data.priors import SPEED, Parameter, Prior
from bettifit.data.setup import Cells, Setup
from bettifit.data.tracks import Tracks
from bettifit.kernels.jit import inlined, inner, kernel, signed
from bettifit.kernels.simd import WIDTH, broadcast, first_lanes, total, where_below
from bettifit.kernels.simd_vectors import (
    broadcast_column,
    broadcast_vector,
    component,
    dot,
    load_vectors,
    zeros_like,
)
from bettifit.kernels.sweep_search import FEW_CELLS, Strips, partners, strips_of, update_bounds
from bettifit.models.base import Model
from bettifit.models.frames import MAX_STEPS, Stretch, record, run_stretches, stiffness_error

# A step lasts at most this share of the time to align, to lose a heading, or to change neighbours.
STEP_SHARE = 0.25
MAX_KICKS = MAX_STEPS * FEW_CELLS  # drawn at once, within a frame
KICKS_AHEAD = 100_000  # drawn at once, over several frames


@dataclass(frozen=True, kw_only=True)
class Vicsek(Model):
    """The Vicsek model, in continuous time."""

    name: str = "vicsek"
    revision: int = 1

    story = "keep one speed and follow their neighbours"
    interactions = (Interaction.ALIGNMENT,)
    scale_free = True
    parameters = (
        SPEED,
        Parameter(
            name="coupling",
            meaning="rate of turning towards the neighbours",
            unit="1/{time}",
            scaled=lambda scales: Prior.loguniform(0.3 / scales.time, 10 / scales.time),
            may_be_zero=True,
            essential=True,
        ),
        Parameter(
            name="noise",
            meaning="rotational diffusion of the heading",
            quantity="angular-diffusion",
            unit="1/{time}",
            scaled=lambda scales: Prior.around(0.3 / scales.time, fold=10),
            may_be_zero=True,
        ),
        Parameter(
            name="radius",
            meaning="range within which neighbours count",
            quantity="absolute-range",
            unit="{length}",
            scaled=lambda scales: Prior.around(4 * scales.length, fold=3),
        ),
    )

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        speed, coupling, noise, radius = (parameters[each.name] for each in self.parameters)
        steps = math.ceil(setup.interval * max(coupling, noise, speed / radius) / STEP_SHARE)
        if steps > MAX_STEPS:
            raise stiffness_error()
        step = setup.interval / steps
        periods, flat = tuple(period / radius for period in setup.periods), len(setup.field) == 2

        rules = _Rules(speed, radius, stride=speed * step / radius, pull=coupling * step)

        def move(cells: Cells, rng: Generator, stretch: Stretch) -> None:
            count, frames = len(cells.positions), len(stretch.frames)
            # Few cells meet all the others, which keeps each in the lane that stored banks had.
            reach = 1.0 if count > FEW_CELLS else math.inf
            at_once = max(MAX_KICKS // count, 1)  # steps
            span = 1 if count > FEW_CELLS else max(KICKS_AHEAD // (count * steps), 1)
            for first, taken in product(range(0, frames, span), range(0, steps, at_once)):
                part = stretch.part(first, span)
                shape = len(part.frames), min(at_once, steps - taken), count, 1 if flat else 3
                kicks = rng.normal(0, math.sqrt(2 * noise * step), shape)
                strips = strips_of(cells.positions / radius, reach, periods, sort_few=False)
                ends_frame = taken + at_once >= steps
                _flock(part, cells.positions, cells.velocities, kicks, strips, rules, ends_frame)

        return run_stretches(setup, seed, move)


class _Rules(NamedTuple):
    speed: float
    radius: float
    stride: float  # of a step, in radii
    pull: float  # the coupling over a step


@kernel
def _flock(
    stretch: Stretch,
    positions: Floats,
    velocities: Floats,
    kicks: Floats,
    strips: Strips,
    rules: _Rules,
    ends_frame: bool,
) -> None:
    """Take the cells through a stretch. `kicks` are (frames, steps, cells, 1 or 3).

    A frame with too many kicks to draw at once takes several calls, of which the last `ends_frame`.
    """
    order, axes = strips.order, len(strips.periods)
    places, headings = np.zeros(positions.shape), np.zeros(kicks.shape[2:])
    table = np.zeros((2 * axes, len(order) + WIDTH), np.float32)
    mean = np.zeros(axes, np.float32)
    for frame in range(len(kicks)):
        for i in range(len(order)):
            _set_heading(headings[i], velocities[order[i]])
            for axis in range(axes):
                places[i, axis] = positions[order[i], axis] / rules.radius
        _advance(places, headings, kicks[frame], strips, rules, table, mean)
        for i in range(len(order)):
            unit = _unit(headings[i], axes)
            for axis in range(axes):
                place = places[i, axis] + rules.stride / 2 * unit[axis]
                positions[order[i], axis] = place * rules.radius
                velocities[order[i], axis] = rules.speed * unit[axis]
        if ends_frame:
            record(stretch, frame, positions, velocities)


@inner
def _set_heading(heading: Floats, velocity: Floats) -> None:
    """Write a cell's angle in the plane, or its unit vector in space. At rest it is along x."""
    if len(velocity) == 2:
        heading[0] = math.atan2(velocity[1], velocity[0])
        return
    speed = math.sqrt(velocity[0] ** 2 + velocity[1] ** 2 + velocity[2] ** 2)
    for axis in range(3):
        heading[axis] = velocity[axis] / speed if speed else 1.0 * (axis == 0)


@inlined
def _advance(
    positions: Floats,
    headings: Floats,
    kicks: Floats,
    strips: Strips,
    rules: _Rules,
    table: Singles,
    mean: Singles,
) -> None:
    """Take a step for each row of `kicks`, but for the last half stride. Lengths are in radii.

    `table` has room for the positions and then the unit headings.
    """
    cells, axes, stride = len(headings), len(strips.periods), rules.stride
    box, one = broadcast_vector(strips.periods), broadcast(1.0)
    per_box, kept = 1 / box, math.exp(-rules.pull)
    for step in range(len(kicks)):
        # Half a stride on each side of the turn makes the path second-order accurate.
        for i in range(cells):
            unit = _unit(headings[i], axes)
            for axis in range(axes):
                table[axes + axis, i] = unit[axis]
                positions[i, axis] += (stride if step else stride / 2) * table[axes + axis, i]
                table[axis, i] = positions[i, axis]
        update_bounds(strips, table)
        for i in range(cells):
            position, sums = broadcast_column(table, 0, i, box), zeros_like(box)
            for span in range(partners(strips, i, signed(0))):
                start, stop = strips.spans[span, 0], strips.spans[span, 1]
                for j in range(start, stop, WIDTH):
                    apart = position - load_vectors(table, 0, j, box)
                    apart -= box * round(apart * per_box)
                    inside = first_lanes(stop - j, 1.0, 0.0)
                    near = where_below(dot(apart, apart, None), one, inside)
                    sums += near * load_vectors(table, axes, j, box)
            for axis in range(axes):
                mean[axis] = total(component(sums, axis))
            if axes == 2:
                angle = math.atan2(mean[1], mean[0])
                headings[i, 0] = (
                    angle + _relaxed_angle(headings[i, 0] - angle, kept) + kicks[step, i, 0]
                )
            else:
                _turn_in_space(headings[i], mean, kept, kicks[step, i])


@inner
def _unit(heading: Floats, axes: int) -> tuple[float, float, float]:
    if axes == 2:
        return math.cos(heading[0]), math.sin(heading[0]), 0.0
    return heading[0], heading[1], heading[2]


@inner
def _relaxed_angle(gap: float, kept: float) -> float:
    """Return the angle to a fixed mean a step later, by solving dθ = −γ sin(θ) dt exactly."""
    return 2 * math.atan(kept * math.tan(gap / 2))


@inner
def _turn_in_space(heading: Floats, mean: Singles, kept: float, kicks: Floats) -> None:
    """Turn a unit vector towards `mean`, and then about each axis by its kick."""
    ahead = aside = 0.0
    for axis in range(3):
        ahead += heading[axis] * mean[axis]
    for axis in range(3):
        aside += (mean[axis] - ahead * heading[axis]) ** 2
    aside = math.sqrt(aside)
    if aside > 1e-9:
        gap = math.atan2(aside, ahead)
        turn = gap - _relaxed_angle(gap, kept)
        cosine, sine = math.cos(turn), math.sin(turn)
        for axis in range(3):
            towards = (mean[axis] - ahead * heading[axis]) / aside
            heading[axis] = cosine * heading[axis] + sine * towards
    # Three such rotations make a heading fade by exactly e^(−2D dt), however long the step.
    for a in range(3):
        b, cosine, sine = (a + 1) % 3, math.cos(kicks[a]), math.sin(kicks[a])
        first, second = heading[a], heading[b]
        heading[a], heading[b] = cosine * first - sine * second, sine * first + cosine * second

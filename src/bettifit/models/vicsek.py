"""Cells at one speed that turn towards their neighbours' mean heading (Vicsek et al. 1995)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, SeedSequence

from bettifit.data.arrays import Floats
from bettifit.data.constants import SPEED, Constant
from bettifit.data.errors import SimulationError
from bettifit.data.priors import Prior
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.kernels.compiling import kernel
from bettifit.kernels.lanes import WIDTH, broadcast, load, total, where_below
from bettifit.models.movie import MOST_STEPS, film

# A step lasts at most this share of the time to align, to lose a heading, or to change neighbours.
STEP_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Vicsek:
    name: str = "vicsek"
    revision: int = 1

    story = "keep one speed and follow their neighbours"
    constants = (
        SPEED,
        Constant(
            name="coupling",
            meaning="rate of turning towards the neighbours",
            unit="1/{time}",
            scaled=lambda scales: Prior.loguniform(0.3 / scales.time, 10 / scales.time),
            may_be_zero=True,
            essential=True,
        ),
        Constant(
            name="noise",
            meaning="rotational diffusion of the heading",
            unit="1/{time}",
            scaled=lambda scales: Prior.around(0.3 / scales.time, fold=10),
            may_be_zero=True,
        ),
        Constant(
            name="radius",
            meaning="range within which neighbours count",
            unit="{length}",
            scaled=lambda scales: Prior.around(4 * scales.length, fold=3),
        ),
    )

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        speed, coupling, noise, radius = (parameters[c.name] for c in self.constants)
        steps = math.ceil(setup.interval * max(coupling, noise, speed / radius) / STEP_SHARE)
        if steps > MOST_STEPS:
            raise SimulationError(f"it was too stiff, needing over {MOST_STEPS:,} steps a frame")
        step = setup.interval / steps
        # Without wrapping, no pair is ever nearer through a wall.
        box = np.array(setup.field) * (1 if setup.walls == "periodic" else 1e6) / radius

        def move(positions: Floats, velocities: Floats, rng: Generator) -> None:
            angles = np.arctan2(velocities[:, 1], velocities[:, 0])
            kicks = rng.normal(0, math.sqrt(2 * noise * step), (steps, len(angles)))
            positions /= radius
            _advance(positions, angles, kicks, box, speed * step / radius, coupling * step)
            positions *= radius
            velocities[:, 0], velocities[:, 1] = speed * np.cos(angles), speed * np.sin(angles)

        return film(setup, seed, move)


@kernel
def _advance(
    positions: Floats, angles: Floats, kicks: Floats, box: Floats, stride: float, pull: float
) -> None:
    """Take a step for each row of `kicks`, in place. Lengths are in units of the radius."""
    cells = len(angles)
    table = np.zeros((4, cells + WIDTH), np.float32)  # x, y, cos, sin; padding has no heading
    width, height, one = broadcast(box[0]), broadcast(box[1]), broadcast(1.0)
    per_width, per_height = 1 / width, 1 / height
    kept = math.exp(-pull)
    for step in range(len(kicks)):
        # Half a stride on each side of the turn makes the path second-order accurate.
        for i in range(cells):
            table[2, i], table[3, i] = math.cos(angles[i]), math.sin(angles[i])
            for axis in range(2):
                positions[i, axis] += (stride if step else stride / 2) * table[2 + axis, i]
                table[axis, i] = positions[i, axis]
        for i in range(cells):
            cosines = sines = broadcast(0.0)
            for j in range(0, cells, WIDTH):
                dx, dy = table[0, i] - load(table, 0, j), table[1, i] - load(table, 1, j)
                dx -= width * round(dx * per_width)
                dy -= height * round(dy * per_height)
                cosines += where_below(dx * dx + dy * dy, one, load(table, 2, j))
                sines += where_below(dx * dx + dy * dy, one, load(table, 3, j))
            mean = math.atan2(total(sines), total(cosines))
            # The exact solution of dθ = γ sin(mean − θ) dt, for a mean that stands still.
            angles[i] = mean + 2 * math.atan(kept * math.tan((angles[i] - mean) / 2))
            angles[i] += kicks[step, i]
    for i in range(cells):
        positions[i, 0] += stride / 2 * math.cos(angles[i])
        positions[i, 1] += stride / 2 * math.sin(angles[i])

"""Self-propelled cells that attract and repel (D'Orsogna et al. 2006), and may align."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator, SeedSequence

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import SimulationError
from bettifit._utils.records import Record
from bettifit.data.interactions import FORCE, Interaction
from bettifit.data.priors import SPEED, Parameter, Prior
from bettifit.data.setup import PUBLISHED_SCALES, Cells, Setup
from bettifit.data.tracks import Tracks
from bettifit.kernels.jit import inner, kernel
from bettifit.kernels.sweep_search import FEW_CELLS, Strips, strips_of
from bettifit.models.base import Model
from bettifit.models.forces import Alignment, Inertia, Law, Morse, Sampled
from bettifit.models.frames import Stretch, check_collapse, record, run_stretches, stiffness_error
from bettifit.models.integrator import advance

TOLERANCE = 3e-3  # root mean square error of a step, in the model's own units
CROWDING = 10  # the cut-off allows for cells this many times as dense as on average
UNALIGNED = Alignment(W=0.0, radius=0.0, published=False)

NOISE = Parameter(
    name="noise",
    meaning="strength of random kicks to position",
    unit="{length}/√{time}",
    published=0.0,
    # The data's scale is already an upper bound, so the prior reaches mostly below it.
    scaled=lambda scales: Prior.loguniform(scales.noise / 20, scales.noise * 1.5),
    may_be_zero=True,
)
PROPULSION = (
    Parameter(
        name="time",
        meaning="response time",
        unit="{time}",
        published=1.0,
        scaled=lambda scales: Prior.around(scales.time, fold=10),
    ),
    replace(SPEED, published=PUBLISHED_SCALES.speed),
    NOISE,
    Parameter(name="alpha", meaning="strength of self-propulsion", published=1.0, may_be_zero=True),
)


def propel(
    parameters: Mapping[str, float],
    setup: Setup,
    seed: SeedSequence,
    *,
    length: float,
    force: Morse | Sampled,
    reach: Callable[[float], float],
    tolerance: float,
    alignment: Alignment = UNALIGNED,
) -> Tracks:
    """Run in units of `length` and of the parameter `time`, which `force` and `reach` share.

    `reach(slack)` is a distance beyond which the force is under 1 / slack.
    """
    time, alpha = parameters["time"], float(parameters["alpha"])
    speed = parameters["speed"] * time / length
    # An absolute tolerance would swamp the motion of cells that are slow in these units.
    tolerance *= min(1.0, speed / PUBLISHED_SCALES.speed)
    periods = tuple(period / length for period in setup.periods)
    law = Law(
        force=force,
        alignment=alignment,
        drive=Inertia(alpha=alpha, beta=alpha / speed**2),
        periodic="periodic" in setup.walls_by_axis,
        periods=periods,
        frequencies=tuple(1 / period for period in periods),
    )
    sides = [side / length for side in setup.field]
    cut_off = max(alignment.radius, cut_off_for(reach, int(setup.population[-1]), sides, tolerance))
    kick = parameters["noise"] * math.sqrt(setup.interval)
    clock = _Clock(setup.interval / time, tolerance, length, time / length, length / time)
    step = clock.duration
    # A clump takes a hundred times the steps of a sheet. While steps are long, it is cheaper to go
    # on than to look.
    short_step = clock.duration / 5 if setup.min_spacing else 0.0

    def move(cells: Cells, rng: Generator, stretch: Stretch) -> None:
        nonlocal step
        positions, frames, done = cells.positions, len(stretch.frames), 0
        shape, unkicked = (frames, *positions.shape), np.empty_like(positions)
        kicks = rng.normal(0, kick, shape) if kick else np.zeros(shape)
        while done < frames:
            strips = strips_of(positions / length, cut_off, periods)
            part = stretch.part(done, frames if len(positions) <= FEW_CELLS else 1)
            state = positions, cells.velocities, unkicked
            taken, step = _propel(part, state, kicks[done:], strips, law, clock, step, short_step)
            done += taken
            if math.isnan(step):
                if isinstance(force, Sampled) and np.isnan(force.pulls).any():
                    raise SimulationError("its force was not a number at some distance")
                raise stiffness_error()
            if step < short_step:
                check_collapse(setup, unkicked)

    return run_stretches(setup, seed, move)


class _Clock(NamedTuple):
    """A frame and the tolerance in the model's units, with the factors to and from those."""

    duration: float
    tolerance: float
    length: float
    to_speed: float
    from_speed: float


@kernel
def _propel(
    stretch: Stretch,
    state: tuple[Floats, Floats, Floats],
    kicks: Floats,
    strips: Strips,
    law: Law,
    clock: _Clock,
    step: float,
    short_step: float,
) -> tuple[int, float]:
    """Take the cells through a stretch, or as far as a frame whose step is short or NaN.

    Return the number of frames and the next step. The last of `state` is left with the positions
    from before the last kick.
    """
    positions, velocities, unkicked = state
    for frame in range(len(stretch.frames)):
        for i in range(len(positions)):
            for axis in range(positions.shape[1]):
                positions[i, axis] /= clock.length
                velocities[i, axis] *= clock.to_speed
        if frame:
            _sort_along_x(strips.order, positions)
        step = advance(positions, velocities, strips, law, clock.duration, step, clock.tolerance)
        for i in range(len(positions)):
            for axis in range(positions.shape[1]):
                unkicked[i, axis] = positions[i, axis] * clock.length
                positions[i, axis] = unkicked[i, axis] + kicks[frame, i, axis]
                velocities[i, axis] *= clock.from_speed
        record(stretch, frame, positions, velocities)
        if not step >= short_step:
            return frame + 1, step
    return len(stretch.frames), step


@inner
def _sort_along_x(order: Ints, positions: Floats) -> None:
    """Restore the order of a lone strip by insertion, since a frame disturbs it little."""
    for end in range(1, len(order)):
        cell, x, place = order[end], positions[order[end], 0], end
        while place:
            before = order[place - 1]
            if positions[before, 0] < x or (positions[before, 0] == x and before < cell):
                break
            order[place], place = before, place - 1
        order[place] = cell


def cut_off_for(
    reach: Callable[[float], float], cells: int, sides: Sequence[float], tolerance: float
) -> float:
    """Return a distance beyond which the sizes of all forces on a cell sum to under `tolerance`.

    For few cells that holds wherever they are. For many it holds up to CROWDING times their mean
    density, so that the distance does not grow with their number.
    """
    anywhere = reach(cells / tolerance)
    if cells <= FEW_CELLS:
        return anywhere
    # Shells, from the outside in. Beyond the first, all cells together would hardly pull at all.
    slacks = cells / tolerance * 2 ** np.arange(10, -30, -0.25)
    radii = np.array([reach(slack) for slack in slacks.tolist()])
    ball = {2: math.pi, 3: 4 / 3 * math.pi}[len(sides)]
    within = ball * radii.clip(0, math.hypot(*sides)) ** len(sides) * cells / math.prod(sides)
    left_out = np.cumsum(np.append(cells, -CROWDING * np.diff(within)) / slacks)
    return min(anywhere, float(radii[left_out < tolerance][-1]))


_FORCES = (
    Parameter(
        name="C",
        meaning="strength of repulsion, relative to attraction",
        published=Prior.uniform(0.1, 3),
        may_be_zero=True,
    ),
    Parameter(
        name="L",
        meaning="range of repulsion, relative to attraction",
        published=Prior.uniform(0.1, 3),
    ),
)
_ALIGNMENT = (
    Parameter(
        name="W", meaning="strength of alignment", published=Prior.uniform(0, 0.1), may_be_zero=True
    ),
    Parameter(
        name="radius",
        meaning="range of alignment, relative to attraction",
        published=5.0,
        scaled=lambda scales: Prior.around(5, fold=3),
    ),
)
_LENGTH = Parameter(
    name="length",
    meaning="range of attraction",
    unit="{length}",
    published=1.0,
    scaled=lambda scales: Prior.around(scales.length, fold=3),
)


@dataclass(frozen=True, kw_only=True)
class Dorsogna(Model):
    """The D'Orsogna model, with no alignment or with one of two kinds."""

    name: str
    story: str = field(default="", compare=False)
    alignment: Literal["none", "steering", "published"]
    tolerance: float = TOLERANCE
    revision: int = 1

    scale_free = True

    @property
    def interactions(self) -> tuple[Interaction, ...]:
        return (FORCE,) if self.alignment == "none" else (Interaction.ALIGNMENT, FORCE)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*_FORCES, *(() if self.alignment == "none" else _ALIGNMENT), _LENGTH, *PROPULSION)

    @property
    def dimensions(self) -> tuple[int, ...]:
        return (2,) if self.alignment == "published" else (2, 3)

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        strength, extent = float(parameters["C"]), float(parameters["L"])
        return propel(
            parameters,
            setup,
            seed,
            length=parameters["length"],
            force=Morse(C=strength, L=extent),
            reach=lambda slack: max(
                math.log(slack), extent * math.log1p(slack * strength / extent)
            ),
            tolerance=self.tolerance,
            alignment=Alignment(
                W=float(parameters.get("W", 0)),
                radius=float(parameters.get("radius", 0)),
                published=self.alignment == "published",
            ),
        )

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "name": self.name,
            "alignment": self.alignment,
            "tolerance": self.tolerance,
            "revision": self.revision,
        }


DORSOGNA = Dorsogna(name="dorsogna", story="only attract and repel", alignment="none")
ALIGNMENT = Dorsogna(name="alignment", story="attract, repel and align", alignment="steering")
ALIGNMENT_TOPAZ = Dorsogna(
    name="alignment-topaz",
    story="attract, repel and align as in the TOPAZ code",
    alignment="published",
)

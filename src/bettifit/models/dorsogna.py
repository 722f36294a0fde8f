"""Self-propelled cells that attract and repel (D'Orsogna et al. 2006), and may align."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from numpy.random import Generator, SeedSequence

from bettifit.data.arrays import Floats
from bettifit.data.constants import SPEED, Constant
from bettifit.data.errors import SimulationError
from bettifit.data.neighbours import spacing
from bettifit.data.priors import Prior
from bettifit.data.setup import PUBLISHED_SCALES, Setup
from bettifit.data.tracks import Tracks
from bettifit.models.dynamics import Law, advance
from bettifit.models.movie import MOST_STEPS, film

_FORCES = (
    Constant(
        name="C",
        meaning="strength of repulsion, relative to attraction",
        published=Prior.uniform(0.1, 3),
        may_be_zero=True,
    ),
    Constant(
        name="L",
        meaning="range of repulsion, relative to attraction",
        published=Prior.uniform(0.1, 3),
    ),
)
_ALIGNMENT = (
    Constant(
        name="W", meaning="strength of alignment", published=Prior.uniform(0, 0.1), may_be_zero=True
    ),
    Constant(
        name="radius",
        meaning="range of alignment, relative to attraction",
        published=5.0,
        scaled=lambda scales: Prior.around(5, fold=3),
    ),
)
_UNITS = (
    Constant(
        name="length",
        meaning="range of attraction",
        unit="{length}",
        published=1.0,
        scaled=lambda scales: Prior.around(scales.length, fold=3),
    ),
    Constant(
        name="time",
        meaning="response time",
        unit="{time}",
        published=1.0,
        scaled=lambda scales: Prior.around(scales.time, fold=10),
    ),
    replace(SPEED, published=PUBLISHED_SCALES.speed),
    Constant(
        name="noise",
        meaning="strength of random kicks to position",
        unit="{length}/√{time}",
        published=0.0,
        # The data's scale is already an upper bound, so the prior reaches mostly below it.
        scaled=lambda scales: Prior.loguniform(scales.noise / 20, scales.noise * 1.5),
        may_be_zero=True,
    ),
    Constant(name="alpha", meaning="strength of self-propulsion", published=1.0, may_be_zero=True),
)


@dataclass(frozen=True, kw_only=True)
class Dorsogna:
    name: str
    story: str = field(compare=False)
    alignment: Literal["none", "steering", "published"]
    tolerance: float = 3e-3  # root mean square error of a step, in the model's own units
    revision: int = 1

    @property
    def constants(self) -> tuple[Constant, ...]:
        return _FORCES + (() if self.alignment == "none" else _ALIGNMENT) + _UNITS

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        length, time = parameters["length"], parameters["time"]
        speed = parameters["speed"] * time / length
        # An absolute tolerance would swamp the motion of cells that are slow in these units.
        tolerance = self.tolerance * min(1.0, speed / PUBLISHED_SCALES.speed)
        law = self._law(parameters, setup, speed, tolerance)
        kick = parameters["noise"] * math.sqrt(setup.interval)
        step = duration = setup.interval / time

        def move(positions: Floats, velocities: Floats, rng: Generator) -> None:
            nonlocal step
            positions /= length
            velocities *= time / length
            order = positions[:, 0].argsort(kind="stable")
            step = advance(positions, velocities, order, law, duration, step, tolerance)
            if math.isnan(step):
                raise SimulationError(
                    f"it was too stiff, needing over {MOST_STEPS:,} steps a frame"
                )
            positions *= length
            # A clump takes a hundred times the steps of a sheet. While steps are long, it is
            # cheaper to go on than to look.
            if setup.collapse and step < duration / 5 and spacing(positions) < setup.collapse:
                raise SimulationError("its cells collapsed into clumps far tighter than the data")
            velocities *= length / time
            if kick:
                positions += rng.normal(0, kick, positions.shape)

        return film(setup, seed, move)

    def _law(
        self, parameters: Mapping[str, float], setup: Setup, speed: float, tolerance: float
    ) -> Law:
        strength, extent = parameters["C"], parameters["L"]
        radius = parameters.get("radius", 0.0)
        # Even if every cell sat just out of reach, the force left out would be within tolerance.
        slack = int(setup.population[-1]) / tolerance
        reach = max(radius, math.log(slack), extent * math.log1p(slack * strength / extent))
        return Law(
            C=strength,
            L=extent,
            W=parameters.get("W", 0.0),
            radius=radius,
            alpha=parameters["alpha"],
            beta=parameters["alpha"] / speed**2,
            published_alignment=self.alignment == "published",
            periodic=setup.walls == "periodic",
            width=setup.field[0] / parameters["length"],
            height=setup.field[1] / parameters["length"],
            reach=reach,
        )


DORSOGNA = Dorsogna(name="dorsogna", story="only attract and repel", alignment="none")
ALIGNMENT = Dorsogna(name="alignment", story="attract, repel and align", alignment="steering")
ALIGNMENT_TOPAZ = Dorsogna(
    name="alignment-topaz",
    story="attract, repel and align as in the TOPAZ code",
    alignment="published",
)

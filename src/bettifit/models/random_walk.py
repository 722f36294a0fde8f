"""The null model: each cell's velocity is an Ornstein–Uhlenbeck process, and none interact."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from numpy.random import Generator, SeedSequence

from bettifit._utils.arrays import Floats
from bettifit.data.priors import SPEED, Parameter, Prior
from bettifit.data.setup import Cells, Setup
from bettifit.data.tracks import Tracks
from bettifit.kernels.jit import kernel
from bettifit.models.base import Model
from bettifit.models.frames import Stretch, record, run_stretches


@dataclass(frozen=True, kw_only=True)
class RandomWalk(Model):
    """Cells whose velocities wander independently. It is sampled exactly."""

    name: str = "random-walk"
    revision: int = 1

    story = "wander and ignore each other"
    interactions = ()
    independent = True
    scale_free = True
    parameters = (
        Parameter(
            name="persistence",
            meaning="time for which a cell keeps its velocity",
            unit="{time}",
            scaled=lambda scales: Prior.around(scales.time, fold=10),
        ),
        SPEED,
    )

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        # Position and velocity a frame later are jointly normal (Gillespie 1996), so no small
        # steps are needed.
        persistence = parameters["persistence"]
        spread = parameters["speed"] / math.sqrt(len(setup.field))
        elapsed = setup.interval / persistence
        kept, lean = math.exp(-elapsed), math.tanh(elapsed / 2)
        velocity_kick = spread * math.sqrt(-math.expm1(-2 * elapsed))
        position_kick = spread * persistence * math.sqrt(max(2 * elapsed - 4 * lean, 0))

        def move(cells: Cells, rng: Generator, stretch: Stretch) -> None:
            kicks = rng.standard_normal((len(stretch.frames), 2, *cells.positions.shape))
            kicks[:, 0] *= velocity_kick
            kicks[:, 1] *= position_kick
            _wander(stretch, cells.positions, cells.velocities, kicks, kept, persistence * lean)

        return run_stretches(setup, seed, move)


@kernel
def _wander(
    stretch: Stretch, positions: Floats, velocities: Floats, kicks: Floats, kept: float, lead: float
) -> None:
    """Take the cells through a stretch. Each frame has kicks to velocity, and then to position."""
    for frame in range(len(kicks)):
        for i in range(len(positions)):
            for axis in range(positions.shape[1]):
                later = kept * velocities[i, axis] + kicks[frame, 0, i, axis]
                carried = lead * (velocities[i, axis] + later)
                positions[i, axis] += carried + kicks[frame, 1, i, axis]
                velocities[i, axis] = later
        record(stretch, frame, positions, velocities)

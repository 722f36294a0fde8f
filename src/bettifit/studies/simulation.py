"""One simulation on request, in the published set-up unless told otherwise."""

from collections.abc import Mapping

import numpy as np
from numpy.random import SeedSequence
from pydantic import Field

from bettifit.data import setup
from bettifit.data.errors import InputError, SimulationError
from bettifit.data.priors import Prior, as_prior
from bettifit.data.setup import Setup, Walls
from bettifit.data.tracks import Tracks
from bettifit.models import Model
from bettifit.models.base import check_dimensions
from bettifit.studies.settings import Positive, Settings

MOST_CELLS = 5_000  # in one frame: forces and distances are computed for all pairs
MOST_DETECTIONS = 20_000_000


class SimulationSettings(Settings):
    seed: int = Field(0, ge=0)
    cells: int = Field(setup.PUBLISHED_CELLS, ge=1, le=MOST_CELLS)
    frames: int = Field(setup.PUBLISHED_FRAMES, ge=1)
    interval: Positive = setup.PUBLISHED_INTERVAL
    field: tuple[Positive, ...] = Field(setup.PUBLISHED_FIELD, min_length=2, max_length=3)
    walls: Walls = "wrap"

    def to_setup(self) -> Setup:
        if self.cells * self.frames > MOST_DETECTIONS:
            raise InputError(
                f"{self.cells:,} cells in {self.frames:,} frames is over the limit of "
                f"{MOST_DETECTIONS:,} detections. Ask for fewer."
            )
        population = np.full(self.frames, self.cells)
        return Setup(
            field=self.field, interval=self.interval, population=population, walls=self.walls
        )


def simulate(model: Model, given: Mapping[str, object], settings: SimulationSettings) -> Tracks:
    if not isinstance(given, Mapping):
        raise InputError(f"Give the constants by name, as in {{'C': 1.8}}; got {given!r}.")
    check_dimensions(model, len(settings.field))
    constants = {constant.name: constant for constant in model.constants}
    if unknown := [name for name in given if name not in constants]:
        raise InputError(
            f"{model.name} has no constant {unknown[0]!r}. It has {', '.join(constants)}."
        )
    parameters = {}
    for name, constant in constants.items():
        value = as_prior(given[name]) if name in given else constant.default(None)
        if isinstance(value, Prior):
            raise InputError(f"{model.name} needs a number for {name} ({constant.meaning}).")
        constant.check(value)
        parameters[name] = value
    try:
        return model.simulate(parameters, settings.to_setup(), SeedSequence(settings.seed))
    except SimulationError as error:
        raise InputError(f"{model.name} failed: {error}. Try milder constants.") from error

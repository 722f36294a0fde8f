"""What users' models share: the scene that they are told, and parameters that users name."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.random import SeedSequence
from numpy.typing import NDArray

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit.data.priors import Parameter, as_prior
from bettifit.data.setup import Setup
from bettifit.models.base import Model
from bettifit.models.frames import start_of
from bettifit.observation.observe import AXIAL, MEASUREMENT, WELL_SPREAD


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """A scene is what a model needs to know of the movie, in the data's coordinates and units.

    Attributes
    ----------
    start, velocities
        The positions and velocities of the starting cells, as (cells, dimensions).
    types
        Each starting cell's type as text, or None in a study without types.
    frames
        The number of frames to return, counting the start.
    interval
        The time from one frame to the next.
    low, high
        The corners of the field.
    population
        The cells that each frame needs, if all of the data's are to be matched.

    Examples
    --------
    >>> import bettifit as bf
    >>> def still(parameters, rng, scene):
    ...     return np.array([scene.start] * scene.frames)
    >>> bf.simulate(still, {}, cells=5, frames=3).positions.shape
    (15, 2)
    """

    start: Floats
    velocities: Floats
    types: NDArray[np.object_] | None
    frames: int
    interval: float
    low: Floats
    high: Floats
    population: Ints

    @classmethod
    def of(cls, setup: Setup, seed: SeedSequence) -> "Scene":
        """Describe a set-up, with the start that this seed gives it.

        Parameters
        ----------
        setup : Setup
            The field, frames and cells that were taken from the movie.
        seed : SeedSequence
            The run's seed.

        Returns
        -------
        Scene
            The description that a user's model is given.
        """
        cells, low = start_of(setup, seed), setup.corner
        names = np.array(list(setup.cell_types or ()), object)
        return cls(
            start=cells.positions + low,
            velocities=cells.velocities.copy(),
            types=None if cells.types is None else names[cells.types],
            frames=len(setup.population),
            interval=setup.interval,
            low=low,
            high=low + setup.field,
            population=setup.population.copy(),
        )

    def wrap(self, positions: Floats) -> Floats:
        """Bring cells that have left the field back in on the far side.

        Parameters
        ----------
        positions
            An array whose last axis is the dimensions.

        Returns
        -------
        numpy.ndarray
            The positions, between `low` and `high`.

        Examples
        --------
        >>> from bettifit.data.setup import topaz_setup
        >>> scene = Scene.of(topaz_setup(), SeedSequence(0))
        >>> scene.wrap(scene.high + 1).round(6).tolist()
        [1.0, 1.0]
        """
        return self.low + (positions - self.low) % (self.high - self.low)


MEASURED = (*(parameter.name for parameter in (*MEASUREMENT, AXIAL)), WELL_SPREAD)
_TAKEN = (*MEASURED, "chain", "draw")  # ArviZ uses the last two


@dataclass(frozen=True, kw_only=True)
class CustomModel(Model):
    """A model that a user supplies."""

    name: str
    story: str = field(default="follow your own model", compare=False)
    parameters: tuple[Parameter, ...] = field(default=(), compare=False)
    revision: int = 1

    is_custom = True

    @property
    def follows_setup(self) -> bool:
        return False


def parameters_from(model: str, priors: object) -> tuple[Parameter, ...]:
    """Declare parameters from each name's prior or value. None leaves that to the study."""
    if not isinstance(priors, Mapping):
        raise InputError(f'{model}: priors must be a dictionary, such as {{"bias": (0, 1)}}.')
    parameters = []
    for name, given in priors.items():
        if name in _TAKEN or not isinstance(name, str) or not name.strip():
            raise InputError(f"{model}: a parameter cannot be called {name!r}. Rename it.")
        try:
            prior = None if given is None else as_prior(given)
        except InputError as error:
            raise InputError(f"{model}: the prior of {name}: {error}") from None
        parameters.append(
            Parameter(name=name, meaning="", quantity=None, published=prior, signed=True)
        )
    return tuple(parameters)


def machine_error(failure: str) -> InputError:
    """Return the error for a failure that is the machine's, and must not be stored as a run's."""
    reason, _, detail = failure.partition("\n")
    return InputError(
        f"Your code cannot run on {platform.node()}: {reason}. Install or load what it needs "
        f"there, and repeat the command.\n{detail}".rstrip()
    )


def check_visible(model: str, *paths: Path) -> None:
    """Stop if this worker lacks a file, which must not be stored as the run's result."""
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(
            f"{missing[0]}: the machine {platform.node()} has no such file, and {model} needs it. "
            "Keep it on a disk that every worker sees."
        )

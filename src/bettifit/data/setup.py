"""The conditions under which a motion model is run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.spatial import cKDTree

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record


def nearest_distances(positions: Floats) -> Floats:
    """Return the distance from each cell to its nearest neighbour."""
    return np.ravel(cKDTree(positions, balanced_tree=False).query(positions, k=[2])[0])


def spacing(positions: Floats) -> float:
    """Return the median distance from a cell to its nearest neighbour."""
    return float(np.median(nearest_distances(positions)))


Walls = Literal["wrap", "periodic", "reflect", "slab"]
Start = Literal["data", "random", "shared"]

MAX_CELLS = 100_000  # in one frame
MAX_DETECTIONS = 20_000_000

PUBLISHED_CELLS = 300
PUBLISHED_FRAMES = 120
PUBLISHED_FIELD = (29.0406, 22.1262)
PUBLISHED_INTERVAL = 1 / 6


@dataclass(frozen=True, kw_only=True)
class Scales:
    """Typical magnitudes of a movie, in its own units. Default priors are built on them."""

    length: float  # distance to the nearest neighbour
    speed: float
    step_length: float  # the length of a step from one frame to the next
    noise: float  # the positional noise that alone would make tracks as rough as they are

    @property
    def time(self) -> float:
        """Return the time that a cell takes to travel as far as its nearest neighbour."""
        return self.length / self.speed

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "length": self.length,
            "speed": self.speed,
            "stride": self.step_length,
            "noise": self.noise,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the scales that `to_record` stored."""
        return cls(
            length=record["length"],
            speed=record["speed"],
            step_length=record["stride"],
            noise=record["noise"],
        )


# The spacing is that of the published start, and the speed the free speed.
PUBLISHED_SCALES = Scales(length=0.7, speed=math.sqrt(2), step_length=math.sqrt(2) / 6, noise=0.0)


@dataclass(frozen=True, eq=False)
class Cells:
    """The state of a population, with a row for each cell."""

    positions: Floats
    velocities: Floats
    types: Ints | None = None  # places among the set-up's `cell_types`

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {"positions": self.positions, "velocities": self.velocities, "types": self.types}


@dataclass(frozen=True, kw_only=True)
class Coordinates:
    """These place the field in the data's coordinates, which only users' code needs to know."""

    corner: tuple[float, ...] = ()  # none for the published set-up
    length_unit: str | None = None
    time_unit: str | None = None

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {"corner": self.corner, "length_unit": self.length_unit, "time_unit": self.time_unit}


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup:
    """The field, the times and the start. The field's lower corner is the origin."""

    field: tuple[float, ...]  # 2 or 3 sides
    interval: float
    population: Ints  # cells in each frame; it never falls
    walls: Walls
    start: Cells | None = None  # without one, each run draws its own
    start_error: Floats | None = None  # of each starting velocity, or its axes; runs redraw it
    start_speed: float = 0.2 * math.sqrt(2)  # root mean square, of a drawn start
    spacing: float = 1.0  # from an added cell to the cell it is put beside
    min_spacing: float = 0.0  # a run may be given up once its median spacing falls below this
    placement: Coordinates = Coordinates()
    cell_types: Mapping[str, float] | None = None  # two or more, each with its share of the cells
    census: Ints | None = None  # (frames, types): the population by type, where it follows data

    @property
    def corner(self) -> Floats:
        """Return the field's lower corner in the data's coordinates."""
        return np.array(self.placement.corner[: len(self.field)] or [0.0] * len(self.field))

    @property
    def capacity(self) -> float:
        """Return the most cells that a drawn start has room for."""
        return math.inf

    @property
    def walls_by_axis(self) -> tuple[Walls, ...]:
        """Return the walls of each axis.

        A slab reflects across its shortest side, and is periodic along the others.
        """
        axes = range(len(self.field))
        if self.walls != "slab":
            return tuple(self.walls for _ in axes)
        return tuple("reflect" if axis == np.argmin(self.field) else "periodic" for axis in axes)

    @property
    def periods(self) -> tuple[float, ...]:
        """Return the distance between a cell's images along each axis.

        Where the walls are not periodic, it is so long that no image is felt.
        """
        pairs = zip(self.field, self.walls_by_axis, strict=True)
        return tuple(side * (1.0 if walls == "periodic" else 1e6) for side, walls in pairs)

    def without_newcomers(self) -> Self:
        """Return the set-up for a model that makes its own new cells, so that none are added."""
        if (self.population == self.population[0]).all():
            return self
        census = None if self.census is None else self.census[:1].repeat(len(self.census), axis=0)
        return replace(
            self, population=self.population[:1].repeat(len(self.population)), census=census
        )

    def draw_start(self, rng: np.random.Generator) -> Cells:
        """Draw cells that are spread uniformly over the field, and head in any direction."""
        shape = (self.population[0], len(self.field))
        spread = self.start_speed / math.sqrt(len(self.field))
        positions, velocities = rng.random(shape) * self.field, rng.normal(0, spread, shape)
        shares = None if self.census is None else self.census[0]
        return Cells(positions, velocities, self.draw_types(len(positions), rng, shares))

    def draw_types(
        self, cells: int, rng: np.random.Generator, shares: Ints | None = None
    ) -> Ints | None:
        """Draw types in random order, as near to their shares as whole cells allow."""
        if not self.cell_types:
            return None
        ends = np.cumsum(list(self.cell_types.values()) if shares is None else shares)
        return rng.permutation(np.searchsorted(ends / ends[-1], (np.arange(cells) + 0.5) / cells))

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "field": self.field,
            "interval": self.interval,
            "population": self.population,
            "walls": self.walls,
            "start": self.start,
            "start_error": self.start_error,
            "start_speed": self.start_speed,
            "spacing": self.spacing,
            "collapse": self.min_spacing,
            "placement": self.placement,
            "cell_types": self.cell_types,
            "census": self.census,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the set-up that `to_record` stored."""
        placement = record["placement"] | {"corner": tuple(record["placement"]["corner"])}
        return cls(
            field=tuple(record["field"]),
            interval=record["interval"],
            population=record["population"],
            walls=record["walls"],
            start=record["start"] and Cells(**record["start"]),
            start_error=record["start_error"],
            start_speed=record["start_speed"],
            spacing=record["spacing"],
            min_spacing=record["collapse"],
            placement=Coordinates(**placement),
            cell_types=record["cell_types"],
            census=record["census"],
        )


def topaz_setup() -> Setup:
    """Return the published set-up: its field, interval, cells and frames, with wrapping walls."""
    population = np.full(PUBLISHED_FRAMES, PUBLISHED_CELLS)
    return Setup(
        field=PUBLISHED_FIELD, interval=PUBLISHED_INTERVAL, population=population, walls="wrap"
    )

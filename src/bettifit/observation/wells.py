"""Seeing simulations as fixed images of several wells.

One run simulates every well, each from its own start and at parameters that differ a little. So
one bank serves all the replicates, and the posterior that it teaches is that of them all together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.random import Generator, SeedSequence
from numpy.typing import NDArray

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.errors import SimulationError
from bettifit._utils.records import Record
from bettifit._utils.seeds import substream
from bettifit.data.priors import Parameter, Prior
from bettifit.data.setup import Cells, Setup
from bettifit.data.tracks import UNTRACKED, Tracks
from bettifit.observation.observe import MEASUREMENT, WELL_SPREAD, Observation

Shape = Literal["even", "scratch", "disc"]

_SPREAD = Parameter(
    name=WELL_SPREAD,
    meaning="share by which each parameter differs from well to well",
    published=Prior.loguniform(0.02, 0.3),
    may_be_zero=True,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Seeding:
    """Where cells lie at the start: everywhere, beside a scratch, or within a disc or ball."""

    shape: Shape = "even"
    middle: Floats
    width: float = 0.0  # of the scratch, or across the disc
    axis: int = 0  # across the scratch

    def holds(self, points: Floats) -> Bools:
        """Tell which points lie on seeded ground."""
        if self.shape == "disc":
            return np.asarray(np.linalg.norm(points - self.middle, axis=1) <= self.width / 2)
        return np.abs(points - self.middle)[:, self.axis] >= self.width / 2

    def draw(self, count: int, field: Sequence[float], rng: Generator) -> Floats:
        """Draw places evenly from the seeded ground."""
        low, high, placed = np.zeros(len(field)), np.array(field), np.empty((0, len(field)))
        if self.shape == "disc":
            low, high = (
                np.clip(self.middle + side * self.width / 2, low, high) for side in (-1, 1)
            )
        while len(placed) < count:
            tries = rng.uniform(low, high, (2 * count, len(field)))
            placed = np.vstack([placed, tries[self.holds(tries)]])
        return placed[:count]

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {"shape": self.shape, "middle": self.middle, "width": self.width, "axis": self.axis}


@dataclass(frozen=True, kw_only=True, eq=False)
class Well:
    """One well as it is simulated. Its lower corner is the origin."""

    field: tuple[float, ...]
    frames: Ints  # of a run, at which it is imaged
    counts: Ints  # at the start, of each type
    seeding: Seeding
    first_image: Floats | None = None  # which takes the place of the seeding, in order of type

    def setup_for(self, shared: Setup, rng: Generator) -> Setup:
        """Return the set-up of one run of this well."""
        count = int(self.counts.sum())
        setup = replace(shared, field=self.field, population=np.full(self.frames.max() + 1, count))
        places = self.first_image
        places = self.seeding.draw(count, self.field, rng) if places is None else places
        types = np.arange(len(self.counts)).repeat(self.counts) if shared.cell_types else None
        return replace(setup, start=Cells(places, setup.draw_start(rng).velocities, types))

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "field": self.field,
            "frames": self.frames,
            "counts": self.counts,
            "seeding": self.seeding,
            "first_image": self.first_image,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class ImagedWells(Observation):
    """This images each well at its times. What it returns has a frame for each image."""

    wells: Sequence[Well]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (MEASUREMENT[0], _SPREAD) if len(self.wells) > 1 else MEASUREMENT[:1]

    @property
    def tracked(self) -> bool:
        return False

    def parts(self, setup: Setup, seed: SeedSequence) -> list[tuple[Setup, SeedSequence]]:
        # A program's tracks are kept under the last two keys of its seed.
        *before, stage, run = seed.spawn_key
        keys = ((*before, (stage + k) % 2**32, run) for k in range(len(self.wells)))
        seeds = [SeedSequence(seed.entropy, spawn_key=key) for key in keys]
        return [
            (well.setup_for(setup, np.random.default_rng(substream(own, "seeding"))), own)
            for well, own in zip(self.wells, seeds, strict=True)
        ]

    def joined(self, parts: Sequence[Tracks]) -> Tracks:
        images = []
        for well, tracks in zip(self.wells, parts, strict=True):
            if tracks.positions.shape[1] < len(well.field):
                raise SimulationError("its cells were 2D, and the data are 3D")
            for frame in well.frames:
                rows = np.flatnonzero(tracks.frame == frame)
                places = tracks.positions[rows, : len(well.field)]
                inside = ((places >= 0) & (places <= well.field)).all(axis=1)
                types = None if tracks.cell_type is None else tracks.cell_type[rows[inside]]
                images.append((places[inside], types))
        if not sum(len(places) for places, _ in images):
            raise SimulationError("none of its cells was seen")
        return stacked(images)

    def __call__(self, tracks: Tracks, seed: SeedSequence, **errors: float) -> Tracks:
        rng, spread = np.random.default_rng(seed), errors.get("localisation", 0)
        return replace(tracks, positions=rng.normal(tracks.positions, spread))

    def to_record(self) -> Record:
        return super().to_record() | {"wells": self.wells}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        wells = [
            Well(**each | {"field": tuple(each["field"]), "seeding": Seeding(**each["seeding"])})
            for each in record["wells"]
        ]
        return cls(field=tuple(record["field"]), wells=wells)


def stacked(images: Sequence[tuple[Floats, NDArray[np.object_] | None]]) -> Tracks:
    """Return the positions and any types of some images as untracked frames."""
    frame = np.arange(len(images)).repeat([len(places) for places, _ in images])
    types = [kinds for _, kinds in images if kinds is not None]
    return Tracks(
        frame=frame,
        track=np.full(len(frame), UNTRACKED),
        positions=np.concatenate([places for places, _ in images]),
        cell_type=np.concatenate(types) if len(types) == len(images) else None,
    )

"""The model `migration` as it was fitted to one movie, from which its runs are drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator, SeedSequence

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit.data.priors import Parameter
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.models.base import Model
from bettifit.models.migration import NAME, walk
from bettifit.models.migration.cues import Outline, flow_terms, source_terms
from bettifit.models.migration.senses import SENSES, Neighbourhood, work_for

FLAT_BINS, DEEP_BINS = 96, 24  # along each axis, of the map of what steers a cell by its place
MIN_NOISE_SHARE = 0.25  # of a state's variance, that is left once that of rounding is taken off


@dataclass(frozen=True, kw_only=True, eq=False)
class Gait:
    """How cells step when nothing steers them. The axes are forward, sideways and any depth."""

    weights: Floats  # (states, axes, memories)
    weight_errors: Floats  # (states, axes, memories, memories): a root of their covariance
    noise: Floats  # (states, axes)
    steps_in_state: Floats
    transitions: Floats  # (states, states)
    longest_step: float

    def draw(self, rng: Generator, pixel: Floats) -> walk.Stepping:
        """Draw from the posterior, which is taken to be normal."""
        errors = self.weight_errors @ rng.standard_normal((*self.weights.shape, 1))
        log_errors = rng.standard_normal(self.noise.shape) / np.sqrt(
            2 * self.steps_in_state[:, None]
        )
        variance = (self.noise * np.exp(log_errors)) ** 2
        # The fitted noise includes the rounding, which each simulated step will get again.
        variance = np.maximum(variance - pixel**2 / 12, MIN_NOISE_SHARE * variance)
        return walk.Stepping(
            weights=self.weights + errors[..., 0],
            noise=np.sqrt(variance),
            transitions=_cumulative(self.transitions),
            longest_step=self.longest_step,
            pixel=pixel,
        )

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "weights": self.weights,
            "weight_errors": self.weight_errors,
            "noise": self.noise,
            "steps_in_state": self.steps_in_state,
            "transitions": self.transitions,
            "longest_step": self.longest_step,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class Guidance:
    """What steers the cells and sets their pace.

    The `strengths` are those of taxis, for each period and dimension; of a source; of the flows; of
    the edge; and of each of `senses`. A term that the cells lack has a strength of 0.
    """

    periods: Ints  # of each frame
    sources: Floats  # posterior draws of a source's coordinates, reach and core
    senses: Ints  # places in `SENSES`
    strengths: Floats
    strength_errors: Floats  # a root of their covariance
    log_pace: Floats  # in each frame

    def draw(self, rng: Generator, field: Floats, outline: Outline) -> walk.Steering:
        """Draw from the posterior, and lay out what steers a cell by frame and by place."""
        strengths = self.strengths + self.strength_errors @ rng.standard_normal(len(self.strengths))
        ends = [(self.periods.max() + 1) * len(field), len(strengths) - len(self.senses)]
        taxis, by_place, by_sense = np.split(strengths, ends)
        source = rng.choice(self.sources, 1)
        bins = [DEEP_BINS] * 3 if source.shape[1] > 4 else [FLAT_BINS, FLAT_BINS, 1]
        bins = bins if by_place.any() else [1, 1, 1]
        middles = [(np.arange(n) + 0.5) / n * side for n, side in zip(bins, field, strict=False)]
        points = np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1).reshape(-1, len(field))
        pushes = place_terms(points, source, field, outline) @ by_place
        return walk.Steering(
            by_frame=taxis.reshape(-1, len(field))[self.periods],
            by_place=pushes.reshape(*bins, len(field)),
            by_sense=by_sense,
            log_pace=self.log_pace,
        )

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "periods": self.periods,
            "sources": self.sources,
            "senses": self.senses,
            "strengths": self.strengths,
            "strength_errors": self.strength_errors,
            "log_pace": self.log_pace,
        }


def place_terms(points: Floats, source: Floats, field: Floats, outline: Outline) -> Floats:
    """Return the terms of one source, of the flows and of the edge, in the order of `Guidance`."""
    pulls = source_terms(points, source)
    return np.dstack([pulls, flow_terms(points, field), outline.terms(points)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Arrivals:
    """When and where each cell comes into view, and what is known of it then."""

    first: Ints  # in rising order
    last: Ints
    positions: Floats
    steps: Floats  # each cell's first real step, taken as the one that brought it there
    states: Floats  # (cells, states): the probability of each
    log_paces: Floats
    pace_errors: Floats
    types: Ints  # places among the set-up's types of cell

    def draw(self, rng: Generator) -> walk.Cells:
        """Draw each cell's state and pace from their posterior."""
        return walk.Cells(
            first=self.first,
            last=self.last,
            positions=self.positions.copy(),
            steps=self.steps,
            states=(_cumulative(self.states) < rng.random((len(self.first), 1))).sum(axis=1),
            paces=np.exp(rng.normal(self.log_paces, self.pace_errors)),
        )

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "first": self.first,
            "last": self.last,
            "positions": self.positions,
            "steps": self.steps,
            "states": self.states,
            "log_paces": self.log_paces,
            "pace_errors": self.pace_errors,
            "types": self.types,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class Microscope:
    """The field of view, and what the microscope and the tracker do to the cells in it."""

    field: Floats
    outline: Outline
    is_bounded: bool  # by walls or by the view, so that no cell is seen beyond the outline
    stage: Floats  # (frames, dimensions): the path that is added to every position
    pixel: Floats
    gaps: Ints  # for each missed detection, its frame times the number of cells, plus its cell

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "field": self.field,
            "outline": self.outline,
            "is_bounded": self.is_bounded,
            "stage": self.stage,
            "pixel": self.pixel,
            "gaps": self.gaps,
        }


def _cumulative(probabilities: Floats) -> Floats:
    """Sum along each row, and end it at exactly 1."""
    sums = probabilities.cumsum(axis=1)
    return sums / sums[:, -1:]


@dataclass(frozen=True, kw_only=True, eq=False)
class Migration(Model):
    """Cells that switch among ways of stepping, and that cues and neighbours may steer.

    It holds its own posterior, from which each run draws, so it takes no parameters. Its runs are
    already seen as the data were.
    """

    name: str = NAME
    unit: float  # the mean step, in the movie's unit of length
    spacing: float  # between nearest neighbours
    contact: float  # the distance within which two cells give way to each other
    jolts: walk.Jolts
    gait: Gait
    guidance: Guidance
    arrivals: Arrivals
    microscope: Microscope

    @property
    def story(self) -> str:
        return "migrate step by step"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return ()

    def from_start(self, setup: Setup, seed: SeedSequence) -> "Migration":
        """Each cell takes after a real one, and is seen in every frame."""
        assert setup.start
        real, count = self.arrivals, len(setup.start.positions)
        like = np.random.default_rng(seed).choice(len(real.first), count)
        arrivals = Arrivals(
            first=np.zeros(count, np.int64),
            last=np.full(count, len(self.microscope.stage) - 1),
            positions=setup.start.positions / self.unit - self.microscope.stage[0],
            steps=setup.start.velocities * setup.interval / self.unit,
            states=real.states[like],
            log_paces=real.log_paces[like],
            pace_errors=real.pace_errors[like],
            types=real.types[like] if setup.start.types is None else setup.start.types,
        )
        unbroken = replace(self.microscope, gaps=np.empty(0, np.int64))
        return replace(self, arrivals=arrivals, microscope=unbroken)

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        rng, view, arrivals = np.random.default_rng(seed), self.microscope, self.arrivals
        frames = np.arange(len(view.stage))
        gone = np.searchsorted(np.sort(arrivals.last), frames)
        most = int((np.searchsorted(arrivals.first, frames, "right") - gone).max())
        senses = [SENSES[k] for k in self.guidance.senses]
        near = Neighbourhood.of(senses, self.spacing, view.field, most, self.contact)
        sides = view.outline.offsets if view.is_bounded else np.empty(0)
        edges = walk.Edges(Outline.normals(), sides, view.field)
        (frame, cell), positions = walk.walk(
            arrivals.draw(rng),
            self.gait.draw(rng, view.pixel),
            self.guidance.draw(rng, view.field, view.outline),
            self.jolts,
            edges,
            near,
            work_for(near, most),
            rng,
        )
        rows = np.flatnonzero(~np.isin(frame * len(arrivals.first) + cell, view.gaps))
        names = np.array(list(setup.cell_types or ()), object)
        return Tracks(
            frame=frame[rows],
            track=cell[rows],
            positions=(positions[rows] + view.stage[frame[rows]]) * self.unit,
            interval=setup.interval,
            cell_type=names[arrivals.types[cell[rows]]] if len(names) else None,
        )

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return super().to_record() | {
            "unit": self.unit,
            "spacing": self.spacing,
            "contact": self.contact,
            "jolts": self.jolts._asdict(),
            "gait": self.gait,
            "guidance": self.guidance,
            "arrivals": self.arrivals,
            "microscope": self.microscope,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the model that `to_record` stored."""
        microscope = record["microscope"] | {"outline": Outline(**record["microscope"]["outline"])}
        return cls(
            unit=record["unit"],
            spacing=record["spacing"],
            contact=record["contact"],
            jolts=walk.Jolts(**record["jolts"]),
            gait=Gait(**record["gait"]),
            guidance=Guidance(**record["guidance"]),
            arrivals=Arrivals(**record["arrivals"]),
            microscope=Microscope(**microscope),
        )

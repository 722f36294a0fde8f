"""What every motion model shares: the start, added cells, the walls and the recording."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator, SeedSequence

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.errors import SimulationError
from bettifit._utils.seeds import substream
from bettifit.data.setup import Cells, Setup, spacing
from bettifit.data.tracks import NO_PARENT, Tracks
from bettifit.kernels.jit import kernel

MAX_STEPS = 2000  # of an integrator, in one frame
# A run may grow to so many times the set-up's cells, within these bounds.
GROWTH_FACTOR, ALWAYS_ALLOWED_CELLS, MAX_GROWN_CELLS = 5, 25_000, 200_000


class Moved(NamedTuple):
    """Cells a frame later, with any that were born at the end."""

    positions: Floats
    velocities: Floats
    origins: Ints | None = None  # if cells can divide: the row that each was, or came from


def start_of(setup: Setup, seed: SeedSequence) -> Cells:
    """Return the cells that a run begins with, which the seed decides."""
    rng = np.random.default_rng(substream(seed, "start"))
    start = setup.start or setup.draw_start(rng)
    if setup.start_error is None:
        return start
    # Runs that all shared one error would agree with each other and not with the data, which
    # makes for narrow, wrong posteriors.
    error = setup.start_error.reshape(len(start.positions), -1)
    return replace(start, velocities=rng.normal(start.velocities, error))


class Stretch(NamedTuple):
    """Frames in which no cell is added, and the walls. A kernel fills it by `record`."""

    frames: Floats  # (frames, room for cells, axes)
    sides: Floats
    reflects: Bools

    def part(self, first: int, count: int) -> "Stretch":
        """Return at most so many of the frames."""
        return Stretch(self.frames[first : first + count], self.sides, self.reflects)


@kernel
def record(stretch: Stretch, frame: int, positions: Floats, velocities: Floats) -> None:
    """Bring the cells back within the walls, in place, and write them into a frame."""
    for axis in range(positions.shape[1]):
        side, reflects = stretch.sides[axis], stretch.reflects[axis]
        for i in range(len(positions)):
            crossings = np.floor(positions[i, axis] / side)
            place = positions[i, axis] - crossings * side
            if reflects and crossings % 2:
                place, velocities[i, axis] = side - place, -velocities[i, axis]
            positions[i, axis] = stretch.frames[frame, i, axis] = place


class _Recording:
    """A run's cells and its movie so far."""

    def __init__(self, setup: Setup, seed: SeedSequence) -> None:
        self.setup, self.rng = setup, np.random.default_rng(substream(seed, "motion"))
        start = start_of(setup, seed)
        self.cells = Cells(start.positions.copy(), start.velocities.copy(), start.types)
        self.movie = Stretch(
            np.full((len(setup.population), setup.population[-1], len(setup.field)), np.nan),
            np.array(setup.field, float),
            np.array([walls == "reflect" for walls in setup.walls_by_axis]),
        )
        self.movie.frames[0, : len(start.positions)] = start.positions

    def add_cells(self, frame: int) -> None:
        """Add the cells that the set-up has by this frame, and the run lacks."""
        setup, types = self.setup, self.cells.types
        if setup.census is not None and types is not None:
            lacking = setup.census[frame] - np.bincount(types, minlength=setup.census.shape[1])
            for kind in np.flatnonzero(lacking > 0).tolist():
                self.cells = _grown(self.cells, lacking[kind], setup.spacing, self.rng, kind)
        elif (added := int(setup.population[frame]) - len(self.cells.positions)) > 0:
            self.cells = _grown(self.cells, added, setup.spacing, self.rng)

    def make_room(self) -> None:
        """Widen the movie if the cells have outgrown it."""
        if (count := len(self.cells.positions)) > self.movie.frames.shape[1]:
            wider = np.pad(self.movie.frames, [(0, 0), (0, count), (0, 0)], constant_values=np.nan)
            self.movie = self.movie._replace(frames=wider)

    def tracks(self) -> Tracks:
        """Return the movie, with the types of the cells."""
        tracks = Tracks.from_positions(self.movie.frames, dt=self.setup.interval)
        if not self.setup.cell_types or self.cells.types is None:
            return tracks
        names = np.array(list(self.setup.cell_types), object)
        return replace(tracks, cell_type=names[self.cells.types[tracks.track]])


def run_stretches(
    setup: Setup, seed: SeedSequence, move: Callable[[Cells, Generator, Stretch], None]
) -> Tracks:
    """Record a movie of cells that do not divide. `move` takes them through a stretch, in place."""
    run, frames = _Recording(setup, seed), len(setup.population)
    counts = setup.population[:, None] if setup.census is None else setup.census
    changes = np.flatnonzero(np.diff(np.c_[setup.population, counts][1:], axis=0).any(axis=1)) + 2
    for first, end in pairwise([1, *changes.tolist(), frames] if frames > 1 else []):
        run.add_cells(first)
        run.make_room()
        move(run.cells, run.rng, run.movie.part(first, end - first))
    return run.tracks()


def run_frames(
    setup: Setup, seed: SeedSequence, move: Callable[[Cells, Generator], Moved | None]
) -> Tracks:
    """Record a movie. `move` takes the cells on a frame: in place, or else it returns them."""
    run, descent = _Recording(setup, seed), []
    for frame in range(1, len(setup.population)):
        run.add_cells(frame)
        if moved := move(run.cells, run.rng):
            origins = slice(None) if moved.origins is None else moved.origins
            types = None if run.cells.types is None else run.cells.types[origins]
            run.cells = Cells(moved.positions, moved.velocities, types)
            descent += [] if moved.origins is None else [moved.origins]
        run.make_room()
        record(run.movie, frame, run.cells.positions, run.cells.velocities)
    return _with_lineage(run.tracks(), descent) if descent else run.tracks()


def check_growth(setup: Setup, cells: int) -> None:
    """Give up a run that has grown to too many cells."""
    limit = min(
        max(GROWTH_FACTOR * int(setup.population[-1]), ALWAYS_ALLOWED_CELLS), MAX_GROWN_CELLS
    )
    if cells > limit:
        raise SimulationError(f"it grew to over {limit:,} cells")


def stiffness_error() -> SimulationError:
    """Return the failure of a run that needs too many steps."""
    return SimulationError(f"it was too stiff, needing over {MAX_STEPS:,} steps a frame")


def check_collapse(setup: Setup, positions: Floats) -> None:
    """Give up a run that could never be accepted, and is slow."""
    if setup.min_spacing and spacing(positions) < setup.min_spacing:
        raise SimulationError("its cells collapsed into clumps far tighter than the data")


def _grown(cells: Cells, added: int, gap: float, rng: Generator, kind: int | None = None) -> Cells:
    """Add cells beside existing ones, as fast as their neighbours but heading anywhere.

    Those of a `kind` go beside their own, as sisters would, or clones would pass for sorting.
    """
    hosts = np.arange(len(cells.positions))
    if cells.types is not None and kind in cells.types:
        hosts = hosts[cells.types == kind]
    beside = hosts[rng.integers(len(hosts), size=added)]
    offsets, headings = directions((2, added), cells.positions.shape[1], rng)
    speeds = np.linalg.norm(cells.velocities[beside], axis=1, keepdims=True)
    types = cells.types
    if types is not None:
        types = np.append(types, types[beside] if kind is None else np.full(added, kind))
    return Cells(
        np.concatenate([cells.positions, cells.positions[beside] + gap * offsets]),
        np.concatenate([cells.velocities, speeds * headings]),
        types,
    )


def directions(shape: tuple[int, ...], dimensions: int, rng: Generator) -> Floats:
    """Draw unit vectors along a last axis, uniformly on the circle or the sphere."""
    angles = rng.uniform(0, 2 * np.pi, shape)
    flat = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    if dimensions == 2:
        return flat
    heights = rng.uniform(-1, 1, (*shape, 1))
    return np.concatenate([flat * np.sqrt(1 - heights**2), heights], axis=-1)


def as_headings(velocities: Floats, anywhere: Floats) -> None:
    """Make velocities unit vectors, in place. Cells at rest take theirs from `anywhere`."""
    speeds = np.linalg.norm(velocities, axis=1, keepdims=True)
    velocities[:] = np.divide(velocities, speeds, out=anywhere, where=speeds > 0)


def _with_lineage(tracks: Tracks, origins: list[Ints]) -> Tracks:
    """End a mother's track at the last frame before she divides, and begin one for each child."""
    codes = [tracks.track[tracks.frame == 0]]
    parents = [np.full(len(codes[0]), NO_PARENT)]
    count = len(codes[0])
    for origin in origins:
        # Cells that were added to follow the data's count have no past.
        code = np.append(codes[-1], np.full(len(origin) - len(codes[-1]), NO_PARENT))[origin]
        new = np.flatnonzero((np.bincount(origin)[origin] > 1) | (code == NO_PARENT))
        parents.append(code[new])
        code[new] = count + np.arange(len(new))
        codes.append(code)
        count += len(new)
    renamed = replace(tracks, track=np.concatenate(codes), parents=np.concatenate(parents))
    return renamed.take(np.lexsort((renamed.track, renamed.frame)))

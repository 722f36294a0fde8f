"""Seeing a simulation as the data were seen: as many cells, in tracks that break as often."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator, SeedSequence

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.errors import SimulationError
from bettifit._utils.records import Record
from bettifit.data.cell_types import type_codes
from bettifit.data.priors import Parameter, Prior
from bettifit.data.setup import Setup
from bettifit.data.tracks import UNTRACKED, Tracks
from bettifit.kernels.jit import kernel
from bettifit.summaries import steps
from bettifit.summaries.crocker import LONGEST_LAG
from bettifit.summaries.pairing import paired
from bettifit.topology import MAX_POINTS

_HIDDEN = -1
WELL_SPREAD = "well_spread"  # a parameter of the observation of several wells
FARTHEST = 1e6  # fields away; statistics of neighbours are summed in single precision


def histories_of(tracks: Tracks, longest: int = LONGEST_LAG, among: Bools | bool = True) -> Ints:
    """Count at `[frame, k]` the frame's detections with at least k unbroken steps behind them."""
    previous, frames = steps.predecessors(tracks), tracks.frame[-1] + 1
    columns = [
        np.bincount(
            tracks.frame[(steps.ancestors(previous, k) != steps.NONE) & among], minlength=frames
        )
        for k in range(longest + 1)
    ]
    return np.stack(columns, axis=1)


# The stage's jitter cannot exceed the steps seen, nor can the error of locating a cell.
MEASUREMENT = (
    Parameter(
        name="localisation",
        meaning="error in locating a cell, along each axis",
        unit="{length}",
        published=0.0,
        scaled=lambda scales: Prior.loguniform(scales.step_length / 100, scales.step_length * 0.6),
        may_be_zero=True,
    ),
    Parameter(
        name="jitter",
        meaning="shake of the whole field, along each axis",
        unit="{length}",
        published=0.0,
        scaled=lambda scales: Prior.loguniform(scales.step_length / 100, scales.step_length * 0.6),
        may_be_zero=True,
    ),
)
# In 3D, `localisation` is along x and y. Error along z alone can make up nearly a whole step.
AXIAL = Parameter(
    name="localisation_z",
    meaning="error in locating a cell along z",
    unit="{length}",
    scaled=lambda scales: Prior.loguniform(scales.step_length / 100, scales.step_length),
    may_be_zero=True,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    """A microscope and tracker, which lose cells, break tracks and blur positions.

    It never knows where the data's cells were. With `histories`, each frame ends up with the data's
    counts and track ages, and so with as many cells that have a heading; if they hold counts
    alone, no ids are left. Without, each detection is kept with chance `detected`.
    """

    field: tuple[float, ...]
    histories: Ints | None = None
    by_type: Mapping[str, Ints] | None = None  # the histories of each type of cell
    detected: float = 1.0
    pixel: tuple[float, ...] | None = None  # the grid that positions are rounded to; 0 for none
    # Axes along which no step is long enough to count as crossing a wall. They follow from `Setup`.
    closed: tuple[int, ...] = dataclasses.field(default=(), compare=False)
    wells: Sequence[Any] = dataclasses.field(default=(), compare=False)  # of fixed images

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Return the errors of measurement, which are fitted along with every model."""
        return MEASUREMENT if len(self.field) == 2 else (*MEASUREMENT, AXIAL)

    @property
    def tracked(self) -> bool:
        """Tell whether the detections keep track ids."""
        return self.histories is None or self.histories.shape[1] > 1

    def parts(self, setup: Setup, seed: SeedSequence) -> list[tuple[Setup, SeedSequence]]:
        """Return the simulations that make up one run. A movie has only one."""
        return [(setup, seed)]

    def joined(self, parts: Sequence[Tracks]) -> Tracks:
        """Return the tracks of a run, given those of its parts."""
        return parts[0]

    def __call__(self, tracks: Tracks, seed: SeedSequence, **errors: float) -> Tracks:
        """Observe any tracks whose frames count from 0 and whose origin is the field's corner.

        `errors` holds values of any of the `parameters`, which are otherwise 0.
        """
        localisation, jitter, localisation_z = (
            errors.get(p.name, 0) for p in (*MEASUREMENT, AXIAL)
        )
        rng, tracks = np.random.default_rng(seed), self._in_view(tracks)
        if self.histories is not None:
            tracks = paired(tracks) if tracks.track.max() == UNTRACKED else tracks
            track = self._retracked_by_type(tracks, rng)
            track = self._retracked(self.histories, tracks, rng) if track is None else track
            rows = np.flatnonzero(track != _HIDDEN)
            rows = rows[np.argsort(tracks.frame[rows] * len(track) + track[rows], kind="stable")]
        else:
            track = tracks.track
            rows = np.flatnonzero(rng.random(len(tracks.frame)) < self.detected)
        if not len(rows):
            raise SimulationError("none of its cells was seen")
        seen = replace(tracks, angle=None, track_ids=None, parents=None).take(rows)
        frame, positions = seen.frame, seen.positions
        if len(rows) > MAX_POINTS and np.bincount(frame).max() > MAX_POINTS:
            raise SimulationError(f"a frame held over {MAX_POINTS:,} cells")
        if localisation:
            positions[:, :2] += rng.normal(0, localisation, (len(rows), 2))
        if localisation_z:
            positions[:, 2] += rng.normal(0, localisation_z, len(rows))
        if jitter:
            shifts = rng.normal(0, jitter, (tracks.frame[-1] + 1, len(self.field)))
            positions += shifts.take(frame, axis=0)
        for axis, side in zip(positions.T, self.pixel or (), strict=False):
            if side:
                axis[:] = (axis / side).round() * side
        return replace(seen, track=track[rows] if self.tracked else np.full(len(rows), UNTRACKED))

    def _in_view(self, tracks: Tracks) -> Tracks:
        """Keep the data's frames and axes: beside a 2D movie, 3D cells are seen from above."""
        if self.histories is not None and (tracks.frame[-1:] >= len(self.histories)).any():
            tracks = tracks.take(tracks.frame < len(self.histories))
        if not len(tracks.frame):
            raise SimulationError("it had no cells")
        if tracks.positions.shape[1] < len(self.field):
            raise SimulationError("its cells were 2D, and the data are 3D")
        if not np.abs(tracks.positions).max() < FARTHEST * max(self.field):
            raise SimulationError("its cells flew off, or their positions were not numbers")
        if self.tracked and tracks.track.max() == UNTRACKED:
            raise SimulationError("its cells had no track ids, which the data have")
        positions = np.ascontiguousarray(tracks.positions[:, : len(self.field)], np.float64)
        return replace(tracks, positions=positions)

    def _retracked_by_type(self, tracks: Tracks, rng: Generator) -> Ints | None:
        """Retrack each type. Return None without types, or if a user's model has too few of one."""
        if not self.by_type:
            return None
        codes, track = type_codes(tracks, self.by_type), np.full(len(tracks.frame), _HIDDEN)
        for kind, histories in enumerate(self.by_type.values()):
            rows = np.flatnonzero(codes == kind)
            if (np.bincount(tracks.frame[rows], minlength=len(histories)) < histories[:, 0]).any():
                return None
            if histories.any():
                of_type = self._retracked(histories, tracks.take(rows), rng)
                track[rows] = np.where(of_type == _HIDDEN, of_type, of_type + track.max() + 1)
        return track

    def _retracked(self, histories: Ints, tracks: Tracks, rng: Generator) -> Ints:
        """Return a new track for each detection, or _HIDDEN."""
        if not self.tracked:
            # Cells in view stay in view, or a falling count would make the whole pattern flicker.
            histories = histories.repeat(2, axis=1)
        kept = self._nearest_the_field(histories[:, 0], tracks)
        cell, frame = steps.cells_of(tracks.track[kept]), tracks.frame[kept]
        starts = steps.starts_of(frame, np.arange(len(histories)))
        sides, chance = np.array(self.field, float), rng.random((len(frame), 2))
        sides[list(self.closed)] = np.inf
        track = np.full(len(tracks.frame), _HIDDEN)
        track[kept] = _retrack(cell, tracks.positions[kept], starts, histories, sides, chance)
        return track

    def _nearest_the_field(self, counts: Ints, tracks: Tracks) -> Ints | slice:
        """Return the rows to keep, dropping a frame's surplus cells from the farthest outside.

        None in the field go, since it may be only the box around cells that were all in view.
        """
        axes = list(zip(tracks.positions.T, self.field, strict=True))
        if all(axis.min() >= 0 and axis.max() <= side for axis, side in axes):
            return slice(None)
        outside = np.max([np.maximum(-axis, axis - side) for axis, side in axes], axis=0)
        order = np.lexsort((outside, tracks.frame))
        rank = np.arange(len(order)) - np.searchsorted(tracks.frame, tracks.frame)
        # Every frame keeps one, so that there is always something to look at.
        return np.sort(order[(outside[order] <= 0) | (rank < counts[tracks.frame].clip(1))])

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "field": self.field,
            "histories": self.histories,
            "by_type": self.by_type,
            "detected": self.detected,
            "pixel": self.pixel,
        }

    @classmethod
    def from_record(cls, record: Record) -> "Observation":
        """Return the observation that `to_record` stored, given its `closed` axes too."""
        return cls(
            field=tuple(record["field"]),
            histories=record["histories"],
            by_type=record["by_type"],
            detected=record["detected"],
            pixel=record["pixel"] and tuple(record["pixel"]),
            closed=tuple(record["closed"]),
        )


@kernel
def _retrack(
    cell: Ints, positions: Floats, starts: Ints, histories: Ints, field: Floats, chance: Floats
) -> Ints:
    """Return each detection's track, or _HIDDEN. Subsets are drawn by selection sampling."""
    oldest = histories.shape[1] - 1
    track = np.full(len(cell), _HIDDEN)
    age = np.zeros(len(cell), np.int64)
    last_row = np.full(cell.max() + 1, -1)
    candidates, places = np.zeros(oldest + 1, np.int64), np.zeros(oldest + 1, np.int64)
    tracks_begun = 0
    for frame in range(len(histories)):
        rows = range(starts[frame], starts[frame + 1])
        for row in rows:
            before = last_row[cell[row]]
            if before >= starts[max(frame - 1, 0)]:
                age[row] = min(age[before] + 1, oldest)
                for axis in range(len(field)):
                    if abs(positions[row, axis] - positions[before, axis]) > field[axis] / 2:
                        age[row] = 0  # it crossed a wall
            candidates[age[row]] += 1
        continued = 0
        for k in range(oldest, 0, -1):
            places[k] = min(candidates[k], histories[frame, k] - continued)
            continued += places[k]
        for row in rows:
            k = age[row]
            if k and chance[row, 0] * candidates[k] < places[k]:
                track[row] = track[last_row[cell[row]]]
                places[k] -= 1
            else:
                age[row] = 0
            candidates[k] -= 1
        free, wanted = len(rows) - continued, histories[frame, 0] - continued
        for row in rows:
            if age[row] == 0:
                if chance[row, 1] * free < wanted:
                    track[row] = tracks_begun
                    tracks_begun, wanted = tracks_begun + 1, wanted - 1
                free -= 1
            if track[row] != _HIDDEN:
                last_row[cell[row]] = row
    return track

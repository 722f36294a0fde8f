"""Seeing a simulation as the data were seen: as many cells, in tracks that break as often."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import SeedSequence

from bettifit.data.arrays import Floats, Ints
from bettifit.data.constants import Constant
from bettifit.data.priors import Prior
from bettifit.data.tracks import Tracks
from bettifit.kernels.compiling import kernel
from bettifit.summaries import steps
from bettifit.summaries.crocker import LONGEST_LAG

_HIDDEN = -1


def histories_of(tracks: Tracks) -> Ints:
    """`[frame, k]`: how many of a frame's detections have at least k unbroken steps behind them."""
    previous, frames = steps.predecessors(tracks), tracks.frame[-1] + 1
    columns = [
        np.bincount(tracks.frame[steps.ancestors(previous, k) != steps.NONE], minlength=frames)
        for k in range(LONGEST_LAG + 1)
    ]
    return np.stack(columns, axis=1)


# The stage's jitter cannot exceed the steps seen, nor can the error of locating a cell.
MEASUREMENT = (
    Constant(
        name="localisation",
        meaning="error in locating a cell, along each axis",
        unit="{length}",
        published=0.0,
        scaled=lambda scales: Prior.loguniform(scales.stride / 100, scales.stride * 0.6),
        may_be_zero=True,
    ),
    Constant(
        name="jitter",
        meaning="shake of the whole field, along each axis",
        unit="{length}",
        published=0.0,
        scaled=lambda scales: Prior.loguniform(scales.stride / 100, scales.stride * 0.6),
        may_be_zero=True,
    ),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    """Loses cells, breaks tracks and blurs positions. It never knows where the data's cells were.

    With `histories`, each frame ends up with the data's counts and track ages, and so with as
    many cells that have a heading. Without, each detection is kept with chance `detected`.
    """

    field: tuple[float, float]
    histories: Ints | None = None
    detected: float = 1.0
    pixel: tuple[float, ...] | None = None  # the grid that positions are rounded to

    def __call__(
        self, tracks: Tracks, seed: SeedSequence, *, localisation: float = 0, jitter: float = 0
    ) -> Tracks:
        rng = np.random.default_rng(seed)
        if self.histories is not None:
            starts = steps.starts_of(tracks.frame, np.arange(len(self.histories)))
            chance = rng.random((len(tracks.frame), 2))
            field = np.array(self.field)
            track = _retrack(tracks.track, tracks.positions, starts, self.histories, field, chance)
            rows = np.flatnonzero(track != _HIDDEN)
            rows = rows[np.argsort(tracks.frame[rows] * len(track) + track[rows], kind="stable")]
        else:
            track, rows = (
                tracks.track,
                np.flatnonzero(rng.random(len(tracks.frame)) < self.detected),
            )
        frame, positions = tracks.frame[rows], tracks.positions.take(rows, axis=0)
        if localisation:
            positions += rng.normal(0, localisation, positions.shape)
        if jitter:
            positions += rng.normal(0, jitter, (tracks.frame[-1] + 1, 2)).take(frame, axis=0)
        if self.pixel:
            positions = (positions / self.pixel).round() * self.pixel
        unnamed = replace(tracks, track_ids=None, parents=None, cell_type=None)
        return replace(unnamed, frame=frame, track=track[rows], positions=positions)


@kernel
def _retrack(
    cell: Ints, positions: Floats, starts: Ints, histories: Ints, field: Floats, chance: Floats
) -> Ints:
    """A track for each detection, or _HIDDEN. Random subsets are drawn by selection sampling."""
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

"""Seeing a simulation as the data were seen: as many cells, in tracks that break as often."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from numpy.random import SeedSequence

from bettifit.data.arrays import Floats, Ints
from bettifit.data.tracks import Tracks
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    """Hides cells and breaks tracks at random, until each frame has the data's `histories`.

    Matching track ages as well as counts leaves as many cells with a heading as the data have.
    Nothing here knows where the data's cells were.
    """

    field: tuple[float, float]
    histories: Ints

    def __call__(self, tracks: Tracks, seed: SeedSequence) -> Tracks:
        track = _retrack(
            tracks.track,
            tracks.positions,
            steps.starts_of(tracks.frame, np.arange(len(self.histories))),
            self.histories,
            np.array(self.field),
            np.random.default_rng(seed).random((len(tracks.frame), 2)),
        )
        rows = np.flatnonzero(track != _HIDDEN)
        rows = rows[np.argsort(tracks.frame[rows] * len(track) + track[rows], kind="stable")]
        positions = tracks.positions.take(rows, axis=0)
        return replace(tracks, frame=tracks.frame[rows], track=track[rows], positions=positions)


@njit(cache=True)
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

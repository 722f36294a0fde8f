"""The few steps before and after each detection, and statistics that pass over missing ones.

A vector for each detection is an array (dimensions, detections). NaN marks what is not known.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bettifit.data.arrays import Floats, Ints
from bettifit.data.tracks import Tracks
from bettifit.summaries import steps

OFFSETS = (-8, -3, -2, -1, 0, 1, 2, 3, 8)


@dataclass(frozen=True, eq=False)
class Paths:
    frame: Ints
    positions: Floats  # in units of the spacing
    shifts: Mapping[int, Floats]  # to where the cell is so many frames later, in strides

    @classmethod
    def around(
        cls, tracks: Tracks, frames: Ints, within: range, spacing: float, stride: float
    ) -> "Paths":
        """The paths through the detections of `frames`, as far as they stay `within` frames."""
        rows = steps.rows_of(tracks, frames)
        back = np.append(steps.predecessors(tracks), steps.NONE)
        back[:-1][(tracks.frame <= within[0]) | (tracks.frame > within[-1])] = steps.NONE
        forward = np.full_like(back, steps.NONE)
        forward[back] = np.arange(len(back))
        forward[steps.NONE] = steps.NONE
        places = np.pad(tracks.positions.T, [(0, 0), (0, 1)], constant_values=np.nan)
        reached = {0: rows}
        for offset in range(1, max(OFFSETS) + 1):
            reached[offset], reached[-offset] = (
                forward[reached[offset - 1]],
                back[reached[1 - offset]],
            )
        here = places.take(rows, axis=1)
        shifts = {k: (places.take(reached[k], axis=1) - here) / stride for k in OFFSETS}
        return cls(tracks.frame[rows], here / spacing, shifts)

    def only(self, frames: Ints) -> "Paths":
        rows = np.flatnonzero(np.isin(self.frame, frames))
        shifts = {offset: shift.take(rows, axis=1) for offset, shift in self.shifts.items()}
        return Paths(self.frame[rows], self.positions.take(rows, axis=1), shifts)

    def move(self, start: int, end: int) -> Floats:
        """The mean step between two offsets."""
        return (self.shifts[end] - self.shifts[start]) / (end - start)

    def bend(self, lag: int, at: int = 0) -> Floats:
        """The change of step for each frame: an acceleration."""
        return (self.move(at, at + lag) - self.move(at - lag, at)) / lag

    def frame_mean(self, vectors: Floats) -> Floats:
        """For each detection, the mean of the known vectors in its frame."""
        known = ~np.isnan(vectors[0])
        counts = np.bincount(self.frame, known)
        sums = np.array([np.bincount(self.frame, axis) for axis in np.where(known, vectors, 0)])
        means: Floats = sums / np.where(counts, counts, np.nan)
        return means.take(self.frame, axis=1)

    def less_frame_mean(self, vectors: Floats) -> Floats:
        return vectors - self.frame_mean(vectors)


def dot(a: Floats, b: Floats) -> Floats:
    return (a * b).sum(axis=0)


def norm(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Vectors of length 1. One of length 0 has no direction, and is NaN."""
    lengths = norm(vectors)
    return vectors / np.where(lengths > 0, lengths, np.nan)


def axis_of(headings: Floats) -> Floats:
    """Unit vectors that are equal for opposite headings, and whose product is nematic order.

    That is cos 2θ in the plane, and (3 cos²θ − 1) / 2 in space. Both are 0 on average by chance.
    """
    x, y, *depth = headings
    flat = np.stack([x * x - y * y, 2 * x * y])
    if not depth:
        return flat
    (z,) = depth
    tilted = np.sqrt(3) / 2 * np.stack([*flat, 2 * x * z, 2 * y * z])
    return np.stack([*tilted, z * z - (x * x + y * y) / 2])


def mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else 0.0


def log_quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    known = np.sort(values[~np.isnan(values)])
    if not known.size:
        return np.zeros(len(shares))
    return np.log(known[(np.array(shares) * known.size).astype(int)] + 1e-5)


def correlation(a: Floats, b: Floats) -> float:
    """Pearson's correlation, of numbers or of vectors, where both are known."""
    a, b = np.atleast_2d(a, b)
    known = np.flatnonzero(~np.isnan(a[0] + b[0]))
    if not known.size:
        return 0.0
    a, b = (
        side - side.mean(axis=1, keepdims=True) for side in (a.take(known, 1), b.take(known, 1))
    )
    return float((a * b).sum() / (np.sqrt((a * a).sum() * (b * b).sum()) + 1e-9))

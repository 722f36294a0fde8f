"""Which detection follows which, and the few steps before and after each.

A vector for each detection is an array (dimensions, detections). NaN marks what is not known.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.data.tracks import UNTRACKED, Tracks
from bettifit.kernels.jit import kernel

NONE = -1
MIN_FOLLOWED = 0.1  # share of the detections


def is_tracked(tracks: Tracks) -> bool:
    """Tell whether cells are followed, as they are not if nearly all ids are blank or unique."""
    return len(tracks.steps()[0]) >= MIN_FOLLOWED * len(tracks.frame)


def lone_detection(frame: int, dimensions: int, cell_type: str | None = None) -> Tracks:
    """Return the smallest tracks, on which a summary can be run to learn its features' names."""
    return Tracks(
        frame=np.array([frame], np.int64),
        track=np.zeros(1, np.int64),
        positions=np.zeros((1, dimensions)),
        cell_type=None if cell_type is None else np.array([cell_type], object),
    )


def extent(tracks: Tracks) -> Floats:
    """Return the sides of the smallest box around all detections."""
    return np.array([np.ptp(axis) for axis in tracks.positions.T])


def rows_of(tracks: Tracks, frames: Ints) -> Ints:
    """Return the rows of the given frames, in order."""
    return _rows_in(tracks.frame, frames)


def _rows_in(frame: Ints, frames: Ints) -> Ints:
    """Return the rows of `frame`, which is sorted, that are among `frames`."""
    wanted = np.unique(frames)
    starts = frame.searchsorted(wanted)
    counts = frame.searchsorted(wanted, side="right") - starts
    return np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)


def starts_of(frame: Ints, frames: Ints) -> Ints:
    """Return where each of `frames` begins in `frame`, which holds no others, and then the end."""
    return np.append(np.searchsorted(frame, frames), len(frame))


def cells_of(track: Ints) -> Ints:
    """Number the cells from 0, with a number of its own for each untracked detection."""
    if track.min() >= 0 and track.max() < len(track):
        return track
    return np.unique(np.where(track < 0, ~np.arange(len(track)), track), return_inverse=True)[1]


def same_cell_earlier(tracks: Tracks, lag: int) -> Ints:
    """Return each detection's row in its track `lag` frames before, whatever lies between."""
    slots = int(tracks.track.max()) + 2  # one more for the untracked
    key = tracks.frame * slots + tracks.track
    wanted = key - lag * slots
    earlier = np.searchsorted(key, wanted)
    return np.where((key[earlier] == wanted) & (tracks.track != UNTRACKED), earlier, NONE)


@lru_cache(maxsize=1)  # each summary of a run asks
def predecessors(tracks: Tracks) -> Ints:
    """Return the row from which each detection's cell stepped there in one frame.

    A leap over half the field is no step: the cell wrapped around a wall, or was mistracked.
    """
    previous = same_cell_earlier(tracks, 1)
    linked = np.flatnonzero(previous != NONE)
    strides = [np.abs(axis[linked] - axis[previous[linked]]) for axis in tracks.positions.T]
    leaps = np.any([s > side / 2 for s, side in zip(strides, extent(tracks), strict=True)], axis=0)
    if leaps.any():
        # A few cells in a short movie span a field that is only a few steps wide.
        lengths = sum(strides)
        previous[linked[leaps & (lengths > 5 * np.median(lengths))]] = NONE
    previous.flags.writeable = False
    return previous


def ancestors(previous: Ints, lag: int) -> Ints:
    """Return the row that lies `lag` unbroken steps before each detection."""
    links = np.append(previous, NONE)  # so that NONE leads to NONE
    rows = np.arange(len(previous))
    for _ in range(lag):
        rows = links[rows]
    return rows


def chain_starts(previous: Ints) -> Ints:
    """Return, for each row, the one at which its chain of `previous` rows began."""
    first = np.where(previous == NONE, np.arange(len(previous)), previous)
    while ((earlier := first[first]) != first).any():
        first = earlier
    return first


def displacements(tracks: Tracks, earlier: Ints, rows: Ints | None = None) -> Floats:
    """Return the move of each detection, or each of `rows`, since its `earlier` row, or NaN."""
    if rows is None:
        rows = np.arange(len(earlier))
    moved = tracks.positions.take(rows, axis=0) - tracks.positions.take(earlier[rows], axis=0)
    moved[earlier[rows] == NONE] = np.nan
    return moved


@dataclass(frozen=True, eq=False)
class Steps:
    """Every move of a cell from one frame to the next, in order of frame."""

    start: Ints  # rows of the tracks
    end: Ints
    frame: Ints  # in which the step ends
    track: Ints  # from 0, with no number unused
    vectors: Floats  # (dimensions, steps)

    @classmethod
    def of(cls, tracks: Tracks, after: int = 0, until: float = np.inf) -> "Steps":
        """Return the steps that lie between two frames."""
        previous = predecessors(tracks)
        end = np.flatnonzero((previous != NONE) & (tracks.frame > after) & (tracks.frame <= until))
        start, codes = previous[end], cells_of(tracks.track)[end]
        vectors = np.array([axis[end] - axis[start] for axis in tracks.positions.T])
        renumbered = np.cumsum(np.bincount(codes) > 0) - 1
        return cls(start, end, tracks.frame[end], renumbered[codes], vectors)

    def __len__(self) -> int:
        return len(self.end)

    @cached_property
    def lengths(self) -> Floats:
        """Return the length of each step."""
        return np.sqrt((self.vectors**2).sum(axis=0))

    def summed(self, groups: Ints, size: int = 0) -> Floats:
        """Return the sum of the steps in each group, as (dimensions, groups)."""
        return np.array([np.bincount(groups, axis, size) for axis in self.vectors])


OFFSETS = (-8, -3, -2, -1, 0, 1, 2, 3, 8)


@dataclass(frozen=True, eq=False)
class Paths:
    """Some detections, each with where its cell is a few frames before and after."""

    frame: Ints
    positions: Floats  # in units of the spacing
    shifts: Mapping[int, Floats]  # to where the cell is so many frames later, in steps

    @classmethod
    def around(
        cls, tracks: Tracks, frames: Ints, within: range, spacing: float, step_length: float
    ) -> "Paths":
        """Return the paths through the detections of `frames`, as far as they stay `within`."""
        rows = rows_of(tracks, frames)
        back = np.append(predecessors(tracks), NONE)
        back[:-1][(tracks.frame <= within[0]) | (tracks.frame > within[-1])] = NONE
        forward = np.full_like(back, NONE)
        forward[back] = np.arange(len(back))
        forward[NONE] = NONE
        places = np.pad(tracks.positions.T, [(0, 0), (0, 1)], constant_values=np.nan)
        reached = {0: rows}
        for offset in range(1, max(OFFSETS) + 1):
            reached[offset], reached[-offset] = (
                forward[reached[offset - 1]],
                back[reached[1 - offset]],
            )
        here = places.take(rows, axis=1)
        shifts = {k: (places.take(reached[k], axis=1) - here) / step_length for k in OFFSETS}
        return cls(tracks.frame[rows], here / spacing, shifts)

    def only(self, frames: Ints) -> "Paths":
        """Return the paths through the detections of some of the frames."""
        rows = _rows_in(self.frame, frames)
        shifts = {offset: shift.take(rows, axis=1) for offset, shift in self.shifts.items()}
        return Paths(self.frame[rows], self.positions.take(rows, axis=1), shifts)

    def move(self, start: int, end: int) -> Floats:
        """Return the mean step between two offsets."""
        return (self.shifts[end] - self.shifts[start]) / (end - start)

    def bend(self, lag: int, at: int = 0) -> Floats:
        """Return the change of step for each frame: an acceleration."""
        return (self.move(at, at + lag) - self.move(at - lag, at)) / lag

    def frame_mean(self, vectors: Floats) -> Floats:
        """Return for each detection the mean of the known vectors in its frame."""
        return _frame_means(self.frame, np.ascontiguousarray(vectors))

    def less_frame_mean(self, vectors: Floats) -> Floats:
        """Return the vectors less the mean of their frames."""
        return vectors - self.frame_mean(vectors)


@kernel
def _frame_means(frame: Ints, vectors: Floats) -> Floats:
    means, start = np.zeros(vectors.shape), 0
    for end in range(1, len(frame) + 1):
        if end < len(frame) and frame[end] == frame[start]:
            continue
        for axis in range(len(vectors)):
            total = count = 0.0
            for row in range(start, end):
                if not math.isnan(vectors[0, row]):
                    total, count = total + vectors[axis, row], count + 1
            for row in range(start, end):
                means[axis, row] = total / count
        start = end
    return means


def dot(a: Floats, b: Floats) -> Floats:
    """Return the scalar product of two vectors for each detection."""
    return np.einsum("a...,a...->...", a, b)


def norm(vectors: Floats) -> Floats:
    """Return the length of each detection's vector."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Return vectors of length 1. One of length 0 has no direction, and becomes NaN."""
    lengths = norm(vectors)
    return vectors / np.where(lengths > 0, lengths, np.nan)


def axis_of(headings: Floats) -> Floats:
    """Return unit vectors that are equal for opposite headings, whose product is nematic order.

    That is cos 2θ in the plane, and (3 cos²θ − 1) / 2 in space. Both are 0 on average by chance.
    """
    x, y, *depth = headings
    flat = np.stack([x * x - y * y, 2 * x * y])
    if not depth:
        return flat
    (z,) = depth
    tilted = np.sqrt(3) / 2 * np.stack([*flat, 2 * x * z, 2 * y * z])
    return np.stack([*tilted, z * z - (x * x + y * y) / 2])


def mean(values: Floats | Bools) -> float:
    """Return the mean of the known values, or 0 if there are none."""
    known = values[~np.isnan(values)]
    return float(known.sum()) / known.size if known.size else 0.0


def log_quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    """Return the logarithms of quantiles of the known values, or zeros if there are none."""
    known = np.sort(values[~np.isnan(values)])
    if not known.size:
        return np.zeros(len(shares))
    return np.log(known[[int(share * known.size) for share in shares]] + 1e-5)


def correlation(a: Floats, b: Floats) -> float:
    """Return Pearson's correlation, of numbers or of vectors, where both are known."""
    a, b = np.atleast_2d(a, b)
    known = np.flatnonzero(~np.isnan(a[0] + b[0]))
    if not known.size:
        return 0.0
    a, b = (
        side - side.sum(axis=1, keepdims=True) / known.size
        for side in (a.take(known, 1), b.take(known, 1))
    )
    return float(np.vdot(a, b) / (math.sqrt(np.vdot(a, a) * np.vdot(b, b)) + 1e-9))

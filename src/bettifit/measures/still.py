"""Objects that never move, such as debris and stuck cells."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.records import Record
from bettifit.data.tracks import Tracks
from bettifit.summaries.steps import Steps, dot

MIN_STEPS = 9  # for a track to be judged
MAX_SPREAD_RATIO = 4.0  # so a still object strays at most twice as far as its error explains
STEPS_PER_RATIO = 25  # under 1 random walk in 1,000 has a ratio below its steps over this
QUIET_SHARE = 0.1  # of the mean squared step, below which a track is far slower than the cells
MIN_SHARE_OF_STILL_MOVIE = 0.9
MAX_MOTION_OF_STILL_MOVIE = 0.25  # the share of its squared steps, in tracks that stray
MAX_RATIO_OF_STILL_MOVIE = 2.0  # the median over its tracks


@dataclass(frozen=True, kw_only=True, eq=False)
class StillObjects:
    """The tracks that stay in one place, to within the error of localisation."""

    codes: Ints  # of their tracks
    errors: Floats = field(compare=False)  # of each one's localisation along x or y, from its steps
    num_judged: int  # the tracks that are long enough to tell
    is_everything: bool  # nothing in the movie moves

    @classmethod
    def of(cls, tracks: Tracks, steps: Steps) -> Self:
        """Find the tracks whose places are no more spread than their steps imply.

        Error alone gives places half the variance of steps, however long the track. That ratio of
        1 grows to a third of the number of steps for a random walk, and faster with persistence.
        """
        counts = np.bincount(steps.track)
        variances = np.array(
            [_variances(axis[steps.end], steps.track) for axis in tracks.positions.T]
        )
        squared_steps = np.bincount(steps.track, steps.lengths**2) / counts
        resolution = 1e-9 * (np.abs(tracks.positions).max() or 1)  # of the arithmetic
        ratios = 2 * variances.sum(axis=0) / squared_steps.clip(resolution**2)
        judged = counts >= MIN_STEPS
        still = judged & (ratios <= MAX_SPREAD_RATIO)
        is_everything = bool(
            judged.any()
            and counts[still].sum() >= MIN_SHARE_OF_STILL_MOVIE * counts.sum()
            and np.median(ratios[judged]) <= _max_median_ratio(counts[judged])
            and not _carries_the_motion(ratios[judged], (squared_steps * counts)[judged])
        )
        if not is_everything:
            still &= (ratios <= counts / STEPS_PER_RATIO) | are_quiet(squared_steps, counts)
        flat = steps.vectors[:2]
        return cls(
            codes=codes_of(tracks, steps)[still],
            errors=np.sqrt(np.bincount(steps.track, dot(flat, flat))[still] / counts[still] / 4),
            num_judged=int(judged.sum()),
            is_everything=is_everything,
        )

    def __len__(self) -> int:
        return len(self.codes)

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "tracks": self.codes.tolist(),
            "judged": self.num_judged,
            "everything": self.is_everything,
        }


def are_quiet(squared_steps: Floats, counts: Ints) -> Bools:
    """Mark the tracks whose mean squared step is far below that of the whole movie."""
    return squared_steps * counts.sum() <= QUIET_SHARE * np.nansum(squared_steps * counts)


def codes_of(tracks: Tracks, steps: Steps) -> Ints:
    """Return the code that the tracks give to each track of the steps."""
    codes = np.zeros(steps.track.max(initial=-1) + 1, np.int64)
    codes[steps.track] = tracks.track[steps.end]
    return codes


def _carries_the_motion(ratios: Floats, squares: Floats) -> bool:
    """Tell whether the few tracks that do stray hold much of the squared steps."""
    return bool(
        squares[ratios > MAX_SPREAD_RATIO].sum() > MAX_MOTION_OF_STILL_MOVIE * squares.sum()
    )


def _max_median_ratio(counts: Ints) -> float:
    """Return a limit that short random walks do not pass, even if there is only one."""
    return min(MAX_RATIO_OF_STILL_MOVIE, counts.sum() / STEPS_PER_RATIO)


def _variances(values: Floats, groups: Ints) -> Floats:
    counts = np.bincount(groups)
    deviations = values - (np.bincount(groups, values) / counts)[groups]
    return np.bincount(groups, deviations**2) / (counts - 1).clip(1)

"""Crockers (Topaz, Ziegelmeier and Halverson 2015): Betti numbers by frame and scale."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit._utils.records import Record
from bettifit.data.tracks import Tracks
from bettifit.summaries import gauges, steps
from bettifit.summaries.base import ObservedMovie, Summary
from bettifit.summaries.feature_groups import CLUSTERS, LOOPS, THIRDS, Feature
from bettifit.topology import betti_curves

LONGEST_LAG = 10
SURVIVING_SHARE = 2 / 3
SCALES = 40
# A loop round the circle of headings lives to a third of a unit. With more cells than this in a
# frame, the unit is no longer the field, so that the neighbours within that third stay few.
MAX_IN_ONE_UNIT = 5_000
NEIGHBOURS_IN_UNIT = 1_000  # About as many as at the published 300 cells to a square unit.
LAST_LOCAL_SCALE = 0.6  # Every loop among evenly spread cells has died by here.
MAX_BANDS, NARROWEST_BAND = 25, 3  # of neighbouring scales, whose mean is one feature


@dataclass(frozen=True, kw_only=True, eq=False)
class CrockerSummary(Summary):
    """A crocker, for which two cells are apart by their distance over `unit`.

    The gap between their headings, in turns, is added to that.
    """

    name = "crocker"
    needs_every_well = False

    frames: Ints
    scales: Floats
    unit: float
    lag: int  # frames over which a heading is measured; 0 for position alone
    published: bool = False  # take headings and count bar ends as the TOPAZ code does

    @classmethod
    def for_movie(cls, movie: ObservedMovie) -> "CrockerSummary":
        sampling = movie.sampling
        return cls(
            frames=sampling.crocker_frames,
            scales=sampling.crocker_scales,
            unit=sampling.crocker_unit,
            lag=sampling.heading_lag,
            published=sampling.published,
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        middles = self.scales[self._band // 2 :: self._band][: len(self.scales) // self._band]
        return tuple(
            Feature(
                group, f"at scale {scale * self.unit:.2g}, {epoch}", epoch.is_early, gauges.COUNT
            )
            for epoch in THIRDS[: len(self.frames)]
            for scale in middles
            for group in (CLUSTERS, LOOPS)
        )

    def columns(self, values: NDArray[Any]) -> Floats:
        means = coarse(values, epochs=len(THIRDS), band=self._band)
        # The root evens out the scatter of large and small counts.
        return np.sqrt(means).reshape(*means.shape[:-3], -1)

    @property
    def early_end(self) -> int:
        early, midway, _ = np.array_split(self.frames, len(THIRDS))
        return int(np.concatenate([early, midway])[-1]) + 1

    @property
    def _band(self) -> int:
        return max(NARROWEST_BAND, len(self.scales) // MAX_BANDS)

    def __call__(self, tracks: Tracks) -> NDArray[np.int16 | np.int32]:
        """Return Betti numbers as (frames, scales, 2), leaving out cells with no heading."""
        rows = steps.rows_of(tracks, self.frames)
        rows, headings = self._headed(tracks, rows) if self.lag else (rows, {})
        betti = betti_curves(
            tracks.positions.take(rows, axis=0) / self.unit,
            starts=steps.starts_of(tracks.frame[rows], self.frames),
            # birth < scale <= death is birth <= scale < death at the float just below.
            scales=np.nextafter(self.scales, 0) if self.published else self.scales,
            **headings,
        )
        return betti if betti.max(initial=0) > np.iinfo(np.int16).max else betti.astype(np.int16)

    def cells(self, tracks: Tracks) -> int:
        """Count the detections that have a heading, over all the frames."""
        return len(self._headed(tracks, steps.rows_of(tracks, self.frames))[0])

    def _headed(self, tracks: Tracks, rows: Ints) -> tuple[Ints, dict[str, Floats]]:
        """Return the `rows` that have a heading, and the headings as `betti_curves` wants."""
        if not self.published:
            earlier = steps.ancestors(steps.predecessors(tracks), self.lag)
        elif tracks.angle is None:
            earlier = steps.same_cell_earlier(tracks, self.lag)
        else:
            rows = rows[~np.isnan(tracks.angle[rows])]
            return rows, {"turns": tracks.angle[rows] / 360 % 1}
        moved = steps.displacements(tracks, earlier, rows).T
        known = ~np.isnan(moved[0])
        if not self.published:
            known &= sum(axis != 0 for axis in moved) > 0  # or resting cells would all head along x
        if len(moved) == 3:
            return rows[known], {"headings": moved.T[known]}
        turns: Floats = np.arctan2(moved[1], moved[0])[known] / (2 * np.pi)
        return rows[known], {"turns": turns + (turns < 0)}

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "frames": self.frames,
            "scales": self.scales,
            "unit": self.unit,
            "lag": self.lag,
            "published": self.published,
        }


def coarse(betti: NDArray[Any], *, epochs: int, band: int) -> Floats:
    """Return a crocker's means over a few stretches of time, and over bands of so many scales."""
    stretches = np.array_split(betti, min(epochs, betti.shape[-3]), axis=-3)
    means = np.stack([stretch.mean(axis=-3) for stretch in stretches], axis=-3)
    bands = means.shape[-2] // band
    return means[..., : bands * band, :].reshape(*means.shape[:-2], bands, band, 2).mean(axis=-2)


def heading_lag(tracks: Tracks) -> int:
    """Return the longest lag that most detections have behind them, or 0 if few are tracked."""
    previous = steps.predecessors(tracks)
    if (previous == steps.NONE).all() or not steps.is_tracked(tracks):
        return 0
    first, last = tracks.frame[[0, -1]]
    for lag in range(min(LONGEST_LAG, (last - first) // 4), 1, -1):
        earlier = steps.ancestors(previous, lag)[tracks.frame >= first + lag]
        if np.mean(earlier != steps.NONE) >= SURVIVING_SHARE:
            return lag
    return 1


def spread_over(frames: Ints, limit: int) -> Ints:
    """Return at most `limit` of the frames, evenly spaced and ending with the last."""
    if len(frames) <= limit:
        return frames
    return frames[np.unique(np.linspace(len(frames) - 1, 0, limit).round().astype(int))]


def crocker_from(tracks: Tracks) -> CrockerSummary:
    """Return a crocker scaled to the data, whose values are the same in any unit or position."""
    unit = float(steps.extent(tracks).max())
    if unit == 0:
        raise InputError(
            f"{tracks.reading.source}: every detection is at one point, so there is no shape. "
            "Check which columns hold the positions."
        )
    lag = heading_lag(tracks)
    frames = np.arange(tracks.frame[0] + lag, tracks.frame[-1] + 1)
    cells, last = np.bincount(tracks.frame - tracks.frame[0]), np.inf
    if lag and cells.max() > MAX_IN_ONE_UNIT:
        fullest = tracks.positions[tracks.frame == tracks.frame[0] + cells.argmax()]
        unit, last = _local_unit(fullest) or unit, LAST_LOCAL_SCALE
    scales = np.geomspace(1e-4, min(2.3, last), 120)
    survey = CrockerSummary(frames=spread_over(frames, 12), scales=scales, unit=unit, lag=lag)
    betti = survey(tracks).sum(axis=0)
    merging = np.flatnonzero(betti[:, 0] < 0.98 * betti[0, 0])
    changing = np.flatnonzero((betti != betti[-1]).any(axis=1))
    low, high = survey.scales[[merging[0], changing[-1]] if merging.size else [0, -1]]
    # The margins leave room for simulations that are tighter or looser than the data.
    scales = np.geomspace(low / 1.5, min(high * 1.5, last), SCALES)
    return replace(survey, frames=frames, scales=scales)


def _local_unit(positions: Floats) -> float:
    """Return the distance within which a typical cell has `NEIGHBOURS_IN_UNIT` others."""
    away = (
        np.linalg.norm(positions - cell, axis=1) for cell in positions[:: len(positions) // 200]
    )
    return float(np.median([np.partition(d, NEIGHBOURS_IN_UNIT)[NEIGHBOURS_IN_UNIT] for d in away]))

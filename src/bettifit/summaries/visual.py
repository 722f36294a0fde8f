"""What the eye checks first in a movie: how fast the cells go, how close they sit, and where."""

from dataclasses import dataclass

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit.data.setup import spacing
from bettifit.data.tracks import UNTRACKED, Tracks
from bettifit.summaries import steps
from bettifit.summaries.base import ObservedMovie, Summary
from bettifit.summaries.crocker import spread_over
from bettifit.summaries.pairing import paired

FRAMES = 6
TILES = 6  # along x and along y


@dataclass(frozen=True, kw_only=True, eq=False)
class VisualSummary(Summary):
    """The summary by which the run to show is chosen. Nothing is learned from it."""

    name = "looks"
    needs_every_well = False
    features = ()

    frames: Ints
    field: tuple[float, ...]

    @classmethod
    def for_movie(cls, movie: ObservedMovie) -> "VisualSummary":
        frames = spread_over(movie.sampling.crocker_frames, FRAMES)
        return cls(frames=frames, field=movie.setup.field)

    def __call__(self, tracks: Tracks) -> Floats:
        """Return the median speed, the median spacing, then the share of cells in each tile."""
        if tracks.track.max() == UNTRACKED:
            tracks = paired(tracks)
        rows = steps.rows_of(tracks, self.frames)
        moved = steps.displacements(tracks, steps.predecessors(tracks), rows)
        speeds = np.linalg.norm(moved[~np.isnan(moved[:, 0])], axis=1) / (tracks.interval or 1)
        return self.with_speed(tracks, _median(speeds))

    def with_speed(self, tracks: Tracks, speed: float) -> Floats:
        """Return the values, given the first."""
        rows = steps.rows_of(tracks, self.frames)
        clouds = np.split(tracks.positions[rows], steps.starts_of(tracks.frame[rows], self.frames))
        spacings = np.array([spacing(cloud) for cloud in clouds if len(cloud) > 1])
        places = tracks.positions[rows, :2] / self.field[:2]
        tiles = np.clip(places * TILES, 0, TILES - 1).astype(int)
        shares = np.bincount(tiles @ [TILES, 1], minlength=TILES**2) / max(len(rows), 1)
        return np.array([speed, _median(spacings), *shares])

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {"frames": self.frames, "field": self.field}


def _median(values: Floats) -> float:
    return float(np.median(values)) if values.size else 0.0


def visual_distance(simulated: Floats, observed: Floats) -> Floats:
    """Combine the log ratios of speed and spacing with twice the share of cells misplaced."""
    tiny = np.finfo(float).tiny
    ratios = np.log(simulated[..., :2] + tiny) - np.log(observed[:2] + tiny)
    misplaced = np.abs(simulated[..., 2:] - observed[2:]).sum(axis=-1)
    return np.asarray(np.hypot(np.linalg.norm(ratios, axis=-1), misplaced))

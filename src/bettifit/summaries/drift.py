"""Which way the cells go. No built-in model prefers a direction, but a user's may."""

from dataclasses import dataclass

import numpy as np

from bettifit.data.arrays import Floats
from bettifit.data.tracks import Tracks
from bettifit.summaries import steps
from bettifit.summaries.traits import Feature, Trait


@dataclass(frozen=True, kw_only=True)
class DriftRecipe:
    first: int  # the steps up to this frame made the start
    last: int
    dimensions: int

    def __call__(self, tracks: Tracks) -> Floats:
        """Along each axis: the mean step, and then the mean position late on."""
        rows = np.flatnonzero(tracks.frame > self.first)
        moved = steps.displacements(tracks, steps.predecessors(tracks), rows)
        late = tracks.positions[tracks.frame > self.last * 2 // 3]
        return np.concatenate([_mean(moved[~np.isnan(moved[:, 0])]), _mean(late)])

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(
            Feature(
                Trait(
                    f"drift along {axis}",
                    f"go more towards high {axis}",
                    f"go more towards low {axis}",
                ),
                detail,
            )
            for detail in ("mean step", "mean position, late on")
            for axis in "xyz"[: self.dimensions]
        )


def _mean(vectors: Floats) -> Floats:
    return vectors.sum(axis=0) / max(len(vectors), 1)

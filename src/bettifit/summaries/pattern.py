"""Statistics of detections without track ids: their pattern, and how it changes."""

from dataclasses import dataclass

from bettifit.data.tracks import Tracks
from bettifit.summaries import steps, traits
from bettifit.summaries.motion import Measured, MotionRecipe
from bettifit.summaries.pairing import anonymous, nearest, paired
from bettifit.summaries.paths import log_quantiles
from bettifit.summaries.traits import Feature

# No higher share, since that would mostly measure how many cells the detector missed.
_SHARES = {"the nearest tenth": 0.1, "the nearest quarter": 0.25, "the typical cell": 0.5}


@dataclass(frozen=True, kw_only=True, eq=False)
class PatternRecipe(MotionRecipe):
    """Distances within and between frames, and the motion of `paired` detections."""

    def features(self, tracks: Tracks) -> dict[Feature, float]:
        own = {Feature(trait, detail): float(x) for trait, detail, x in self._distances(tracks)}
        return super().features(paired(tracks)) | own

    def _distances(self, tracks: Tracks) -> Measured:
        cloud = anonymous(tracks)
        for epoch, frames in self.epochs.items():
            rows = steps.rows_of(cloud, frames)
            for lag in (0, 1, 3, 8):
                distances = nearest(cloud, rows, lag)[1] / self.spacing
                trait, over = traits.SPACING, ""
                if lag:
                    trait, over = traits.RESHUFFLING, f", frames {lag} apart"
                values = log_quantiles(distances, list(_SHARES.values()))
                for name, value in zip(_SHARES, values, strict=True):
                    yield trait, f"{name}{over}, {epoch}", value

"""What the summaries measure, in words that say how real cells differ from simulated ones."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from bettifit.summaries.gauges import Gauge


@dataclass(frozen=True)
class FeatureGroup:
    """Features that the test of fit weighs together. Only the key tells two groups apart."""

    key: str
    name: str = field(compare=False)
    more: str = field(compare=False)  # completes "your cells ...", if the data's value is higher
    less: str = field(compare=False)
    topological: bool = field(default=False, compare=False)


class Feature(NamedTuple):
    """A feature says what one number of a summary measures."""

    group: FeatureGroup
    detail: str
    early: bool = False  # whether a forecast may see it, as it knows nothing of the late frames
    gauge: Gauge | None = None  # if the value can be put back into the user's units


class Epoch(Enum):
    """A part of a movie, as a feature's detail names it."""

    EARLY = "early on"
    MIDWAY = "midway"
    LATE = "late on"
    LATER = "later on"  # all that follows the early part

    def __str__(self) -> str:
        return self.value

    @property
    def is_early(self) -> bool:
        """Tell whether it ends before the frames that a forecast predicts."""
        return self in (Epoch.EARLY, Epoch.MIDWAY)


THIRDS = (Epoch.EARLY, Epoch.MIDWAY, Epoch.LATE)

SPEED = FeatureGroup("speed", "speed", "move faster", "move more slowly")
UNEVENNESS = FeatureGroup(
    "unevenness", "spread of speeds", "differ more in speed", "differ less in speed"
)
PACE = FeatureGroup(
    "pace", "steadiness of pace", "stay fast or slow for longer", "change pace more often"
)
TURNING = FeatureGroup("turning", "turning", "turn more often", "turn less often")
PERSISTENCE = FeatureGroup(
    "persistence", "persistence", "keep their course for longer", "change course sooner"
)
ROUGHNESS = FeatureGroup(
    "roughness", "roughness of tracks", "have more jagged tracks", "have smoother tracks"
)
JOLTS = FeatureGroup("jolts", "sudden jolts", "make more sudden jumps", "make fewer sudden jumps")
JITTER = FeatureGroup("jitter", "jitter of the field", "shake together more", "shake together less")
FLOCKING = FeatureGroup(
    "flocking", "overall direction", "share one direction more", "share one direction less"
)
STREAMING = FeatureGroup("streaming", "overall axis", "share one axis more", "share one axis less")
SIDEWAYS = FeatureGroup(
    "sideways", "direction in the image", "move more along x", "move more along y"
)
DRIFTS = tuple(
    FeatureGroup(
        f"drift_{axis}",
        f"drift along {axis}",
        f"go more towards high {axis}",
        f"go more towards low {axis}",
    )
    for axis in "xyz"
)
BIAS = FeatureGroup(
    "bias", "bias in direction", "prefer a direction more clearly", "prefer a direction less"
)
HOMING = FeatureGroup(
    "homing", "approach to one place", "head for one place more", "head for one place less"
)
MILLING = FeatureGroup("milling", "circling", "circle the field more", "circle the field less")
LURCHING = FeatureGroup(
    "lurching", "jumps of the field", "all jump at once more", "all jump at once less"
)
GROWTH = FeatureGroup("growth", "count of cells", "rise in number more", "rise in number less")
DEPTH = FeatureGroup("depth", "motion in depth", "move more along z", "move less along z")
LAYERING = FeatureGroup(
    "layering", "spread in depth", "lie farther apart along z", "keep to one layer more"
)
SPACING = FeatureGroup("spacing", "nearest neighbour", "keep farther apart", "sit closer together")
RESHUFFLING = FeatureGroup(
    "reshuffling",
    "change of the pattern",
    "change their pattern sooner",
    "keep their pattern longer",
)
SPREADING = FeatureGroup(
    "spreading", "spreading out", "spread outwards more", "gather towards the middle more"
)
CROWDING = FeatureGroup(
    "crowding", "neighbours by distance", "have more neighbours", "have fewer neighbours"
)
POLAR = FeatureGroup(
    "polar",
    "polar order by distance",
    "move with their neighbours more",
    "move with their neighbours less",
)
NEMATIC = FeatureGroup(
    "nematic",
    "nematic order by distance",
    "lie along their neighbours' paths more",
    "lie along their neighbours' paths less",
)
APPROACH = FeatureGroup(
    "approach",
    "approach by distance",
    "close in on their neighbours more",
    "move away from their neighbours more",
)
ATTRACTION = FeatureGroup(
    "attraction",
    "pull of neighbours",
    "are drawn to neighbours more",
    "are pushed off by neighbours more",
)
FOLLOWING = FeatureGroup(
    "following",
    "turning with neighbours",
    "turn to follow their neighbours more",
    "turn to follow their neighbours less",
)
ALIGNING = FeatureGroup(
    "aligning",
    "turning onto neighbours' axis",
    "turn onto their neighbours' axis more",
    "turn onto their neighbours' axis less",
)
DRIVE = FeatureGroup("drive", "self-propulsion", "speed up more", "slow down more")
UNEXPLAINED = FeatureGroup(
    "unexplained",
    "turns that neighbours do not explain",
    "swerve on their own more",
    "swerve on their own less",
)
CLUSTERS = FeatureGroup(
    "clusters",
    "clusters (Betti-0)",
    "form more separate groups",
    "form fewer separate groups",
    topological=True,
)
LOOPS = FeatureGroup(
    "loops", "loops (Betti-1)", "enclose more holes", "enclose fewer holes", topological=True
)

"""How a wound closes, as a few numbers that data and simulations can be compared by."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.records import Record
from bettifit.data.tracks import Tracks
from bettifit.summaries import gauges, steps
from bettifit.summaries.base import ObservedMovie, Summary
from bettifit.summaries.feature_groups import THIRDS, Epoch, Feature, FeatureGroup
from bettifit.topology.holes import PIXEL, SMOOTHING, Raster, hole_among

if TYPE_CHECKING:  # It is slow to import, and a worker has no need of it.
    from bettifit.summaries.wound.detection import Wound

GAP = FeatureGroup(
    "wound.gap",
    "gap area",
    "leave more of the wound open",
    "close more of the wound",
    topological=True,
)
FRONT = FeatureGroup(
    "wound.front",
    "front speed",
    "advance on the wound faster",
    "advance on the wound more slowly",
    topological=True,
)
RAGGEDNESS = FeatureGroup(
    "wound.raggedness",
    "roughness of the front",
    "form a rougher front",
    "form a smoother front",
    topological=True,
)
ENTRY = FeatureGroup(
    "wound.entry",
    "cells in the first gap",
    "enter the wound more often",
    "enter the wound less often",
)
REACH = FeatureGroup(
    "wound.reach",
    "reach of the leaders",
    "get farther into the wound",
    "get less far into the wound",
)
HEADING = FeatureGroup(
    "wound.heading", "heading into the gap", "head into the wound more", "head into the wound less"
)
LEADING = FeatureGroup(
    "wound.leading",
    "speed at the front",
    "speed up towards the front more",
    "speed up towards the front less",
)

MAX_PIXELS = 4000  # for speed; beyond it, a gap is measured as if cells were wider
STEPPED_FRAMES, LAG = 5, 3


@dataclass(frozen=True, kw_only=True, eq=False)
class WoundSummary(Summary):
    """The area and front of the gap, and how the cells move into it."""

    name = "wound"

    frames: Ints
    field: tuple[float, ...]  # seen from above
    cell: float  # the width of one
    radius: float  # of the empty disc, in cell widths
    first_gap: Bools  # where an empty disc could be centred, at the data's start
    depth: Floats  # how far each pixel is inside that gap, in cell widths; negative in the sheets
    tracked: bool
    imaged: Bools | None = None  # the ground that every frame of the data shows, unless all is
    revision: int = 1

    @classmethod
    def for_movie(cls, movie: ObservedMovie) -> "WoundSummary | None":
        frames = np.arange(movie.sampling.first, movie.sampling.last + 1)
        return cls.of(movie.wound, frames, movie.setup.field) if movie.wound else None

    @classmethod
    def of(cls, wound: "Wound", frames: Ints, field: tuple[float, ...]) -> "WoundSummary":
        """Return the summary for a field at the origin, drawn round the debris too or not."""
        first, field = wound.first, tuple(map(float, field[:2]))
        living, whole = (
            np.abs(np.ptp(box, axis=0) - field) for box in (wound.living_box, wound.box)
        )
        origin = np.where(living < whole, wound.living_box[0], wound.box[0])
        if wound.made_later and frames.max() >= wound.frames[0]:
            frames = frames[frames >= wound.frames[0]]
        cell = max(first.raster.cell, math.sqrt(math.prod(field) / MAX_PIXELS) / PIXEL)
        raster = Raster(corner=origin, sides=np.array(field), cell=cell)
        middles = raster.middles.reshape(-1, 2)
        pixels = first.raster.pixels_of(middles).reshape(raster.shape)
        within = first.raster.holds(middles, margin=1).reshape(raster.shape)
        imaged = within & first.raster.ground.take(pixels)
        gap = first.raster.extended(first.cover).take(pixels) > 0.5
        inside, outside = (ndimage.distance_transform_edt(side) for side in (gap, ~gap))
        depth = ndimage.gaussian_filter(inside - outside, SMOOTHING / PIXEL / 2, mode="nearest")
        return cls(
            frames=np.unique(frames),
            field=field,
            cell=cell,
            radius=first.raster.radius,
            first_gap=first.centres.take(pixels),
            depth=(PIXEL * depth).round(6),
            tracked=wound.tracked,
            imaged=None if imaged.all() else imaged,
        )

    def __call__(self, tracks: Tracks) -> Floats:
        raster = self._raster
        frames = self.frames[(len(self.frames) - 1) * np.array([1, 3, 5]) // 5]
        clouds = [tracks.positions[_rows(tracks, frame), :2] for frame in frames]
        early, middle, late = (hole_among(cloud, raster, self.first_gap) for cloud in clouds)
        areas = np.array([early.area, middle.area, late.area])
        advance = (areas[0] - areas[2]) / ((early.front + late.front) / 2 + self.cell) / self.cell
        roughness = (raster.contours(late.cover).sum() + self.cell) / (late.front + self.cell)
        depths = [self.depth.take(raster.pixels_of(cloud)) for cloud in clouds[1:]]
        leaders = np.sort(depths[1])[-1 - len(depths[1]) // 20 :]
        return np.array(
            [
                *areas / math.prod(self.field),
                advance,
                math.log(roughness),
                *(steps.mean(depth > 0) for depth in depths),
                steps.mean(leaders),
                *(self._motion(tracks, raster) if self.tracked else ()),
            ]
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        shape = (
            *(Feature(GAP, f"share of the field, {time}", gauge=gauges.SHARE) for time in THIRDS),
            Feature(FRONT, "cell widths advanced, from early to late on", gauge=gauges.AS_GIVEN),
            Feature(RAGGEDNESS, str(Epoch.LATE)),
            *(
                Feature(ENTRY, f"share of the cells, {time}", gauge=gauges.SHARE)
                for time in THIRDS[1:]
            ),
            Feature(REACH, f"the foremost twentieth, {Epoch.LATE}"),
        )
        motion = (
            Feature(HEADING, "the foremost third"),
            Feature(HEADING, "those behind"),
            Feature(LEADING, "the foremost third against those behind"),
        )
        return shape + motion if self.tracked else shape

    @cached_property
    def _raster(self) -> Raster:
        return Raster(
            corner=np.zeros(2),
            sides=np.array(self.field),
            cell=self.cell,
            radius=self.radius,
            imaged=self.imaged,
        )

    def _motion(self, tracks: Tracks, raster: Raster) -> tuple[float, float, float]:
        """Return how directly the foremost cells and the rest go inwards, and a contrast.

        The contrast is the difference of their speeds, over the sum.
        """
        first, last = self.frames[[0, -1]].tolist()
        lag = min(LAG, last - first)
        ends = np.linspace(first + lag, last, STEPPED_FRAMES).round().astype(int)
        frames = np.union1d(ends, ends - lag)
        some = tracks.take(np.concatenate([_rows(tracks, frame) for frame in frames]))
        if not len(some.frame):
            return 0, 0, 0
        earlier = steps.same_cell_earlier(some, lag)
        moved = steps.displacements(some, earlier)[:, :2]
        short = np.abs(moved) < raster.sides / 2  # a longer step crossed a wall
        rows = np.flatnonzero(short[:, 0] & short[:, 1])
        if not len(rows):
            return 0, 0, 0
        # Ranking by the step's middle keeps a step from choosing its own group.
        moved = moved[rows]
        pixels = raster.pixels_of(some.positions[rows, :2] - moved / 2)
        x, y = (slope.take(pixels) for slope in np.gradient(self.depth))
        inwards = (moved[:, 0] * x + moved[:, 1] * y) / np.hypot(x, y).clip(1e-9)
        depth, lengths = self.depth.take(pixels), np.hypot(*moved.T)
        ahead = depth >= np.sort(depth)[2 * len(depth) // 3]
        fore, hind = (steps.mean(lengths[group]) + 1e-9 * self.cell for group in (ahead, ~ahead))
        contrast = (fore - hind) / (fore + hind)
        return steps.mean(inwards[ahead]) / fore, steps.mean(inwards[~ahead]) / hind, contrast

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "frames": self.frames,
            "field": self.field,
            "cell": self.cell,
            "radius": self.radius,
            "first_gap": self.first_gap,
            "depth": self.depth,
            "tracked": self.tracked,
            "imaged": self.imaged,
            "revision": self.revision,
        }


def _rows(tracks: Tracks, frame: int) -> Ints:
    return np.arange(*np.searchsorted(tracks.frame, [frame, frame + 1]))

"""Plain statistics of motion, which topology cannot see, with or without track ids."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit.data.tracks import Tracks
from bettifit.summaries import feature_groups, gauges, steps
from bettifit.summaries.base import ObservedMovie, Summary
from bettifit.summaries.feature_groups import Epoch, Feature, FeatureGroup
from bettifit.summaries.gauges import Gauge
from bettifit.summaries.interactions import interactions
from bettifit.summaries.pairing import anonymous, nearest, paired
from bettifit.summaries.steps import (
    Paths,
    axis_of,
    correlation,
    dot,
    log_quantiles,
    mean,
    norm,
    unit,
)

EARLY_SHARE = 0.25
EPOCH_REACH = 8  # frames before and after its own that the statistics of an epoch look at

# Between unit vectors. On a grid of pixels many turns are exactly that, but for rounding.
_RIGHT_ANGLE = np.sqrt(2) + 1e-9

Measured = Iterator[tuple[FeatureGroup, str, float, Gauge | None]]

_GAUGES_AMONG_NEIGHBOURS = {
    feature_groups.CROWDING: gauges.NEIGHBOURS,
    feature_groups.POLAR: gauges.LOCAL_ORDER,
    feature_groups.NEMATIC: gauges.LOCAL_ORDER,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class MotionSummary(Summary):
    """Statistics of speed, turning and order, over single cells and among neighbours.

    Lengths count in `spacing` and steps in `step_length`, so no value depends on the units.
    """

    name = "motion"
    needs_every_well = False

    first: int  # nothing before this frame is looked at
    last: int
    frames: int  # how many to sample: half early, half late
    spacing: float
    step_length: float
    dimensions: int = field(default=2, compare=False)  # a plan stores this with its field
    revision: int = 2

    @classmethod
    def for_movie(cls, movie: ObservedMovie) -> "MotionSummary":
        sampling = movie.sampling
        return (MotionSummary if movie.tracked else PatternSummary)(
            first=sampling.first,
            last=sampling.last,
            frames=sampling.num_frames,
            spacing=sampling.spacing,
            step_length=sampling.step_length,
            dimensions=len(movie.setup.field),
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(self.by_feature(steps.lone_detection(self.first, self.dimensions)))

    def __call__(self, tracks: Tracks) -> Floats:
        return np.array(list(self.by_feature(tracks).values()))

    def by_feature(self, tracks: Tracks) -> dict[Feature, float]:
        """Return each feature's value, which is 0 if the tracks are too short to have one."""
        paths = Paths.around(
            tracks,
            np.union1d(*self.epochs.values()),
            range(self.first, self.last + 1),
            self.spacing,
            self.step_length,
        )
        measured = [*_single_cells(paths), *(_depth(paths) if len(paths.positions) == 3 else ())]
        values = {
            Feature(group, detail, gauge=gauge): float(value)
            for group, detail, value, gauge in measured
        }
        for epoch, frames in self.epochs.items():
            part = paths.only(frames)
            for group, detail, value, gauge in [*_whole_field(part), *_among_neighbours(part)]:
                values[Feature(group, f"{detail}, {epoch}", epoch.is_early, gauge)] = float(value)
        return values

    @cached_property
    def epochs(self) -> dict[Epoch, Ints]:
        """Return the frames that are sampled in each part of the movie."""
        # Forces show best early, before cells have settled into the pattern that they cause.
        first, last = self.first + 1, self.last - 1
        turn = first + EARLY_SHARE * (last - first)
        early = np.linspace(first, turn, self.frames // 2).round()
        late = np.linspace(turn, last, self.frames // 2 + 1)[1:].round()
        sampled = {Epoch.EARLY: early, Epoch.LATER: late}
        return {epoch: np.unique(frames).astype(np.int64) for epoch, frames in sampled.items()}

    @property
    def early_end(self) -> int:
        return int(self.epochs[Epoch.EARLY][-1]) + EPOCH_REACH + 1

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "first": self.first,
            "last": self.last,
            "frames": self.frames,
            "spacing": self.spacing,
            "stride": self.step_length,
            "revision": self.revision,
        }


def _single_cells(paths: Paths) -> Measured:
    for lag in (1, 3, 8):
        over = "from frame to frame" if lag == 1 else f"over {lag} frames"
        before, after = paths.move(-lag, 0), paths.move(0, lag)
        slow, typical, fast = log_quantiles(norm(after), (0.1, 0.5, 0.9))
        yield feature_groups.SPEED, f"the typical cell, {over}", typical, gauges.SPEED
        yield feature_groups.SPEED, f"the fastest tenth, {over}", fast, gauges.SPEED
        yield (
            feature_groups.UNEVENNESS,
            f"among the slow, {over}",
            np.log(typical - slow + 1e-4),
            gauges.SLOWEST,
        )
        yield (
            feature_groups.UNEVENNESS,
            f"among the fast, {over}",
            np.log(fast - typical + 1e-4),
            gauges.FASTEST,
        )
        yield (
            feature_groups.PACE,
            over,
            correlation(norm(before), norm(after)),
            gauges.SPEED_CORRELATION,
        )
        turn = norm(unit(after) - unit(before))
        gentle, usual, sharp = log_quantiles(turn, (0.1, 0.5, 0.9))
        yield feature_groups.TURNING, f"the gentlest turns, {over}", gentle, gauges.TURN
        yield feature_groups.TURNING, f"the typical turn, {over}", usual, gauges.TURN
        yield feature_groups.TURNING, f"the sharpest turns, {over}", sharp, gauges.TURN
        yield (
            feature_groups.TURNING,
            f"reversals, {over}",
            mean(np.heaviside(turn - _RIGHT_ANGLE, 0)),
            gauges.REVERSALS,
        )
        usual, sharp = log_quantiles(norm(paths.less_frame_mean(after - before)), (0.5, 0.95))
        yield feature_groups.ROUGHNESS, over, usual, gauges.ROUGHNESS
        yield feature_groups.JOLTS, over, sharp - usual, gauges.JOLTS
    step = paths.move(-1, 0)
    for ahead in (0, 1, 2):
        later = paths.move(ahead, ahead + 1)
        yield (
            feature_groups.PERSISTENCE,
            f"steps {ahead + 1} apart",
            correlation(step, later),
            gauges.CORRELATION,
        )
    # Kicks, errors of localisation and smooth turning each leave their own mark on these.
    bend = paths.less_frame_mean(paths.bend(1))
    for ahead in (1, 2):
        later = paths.less_frame_mean(paths.bend(1, at=ahead))
        yield (
            feature_groups.PERSISTENCE,
            f"turns {ahead} apart",
            correlation(bend, later),
            gauges.CORRELATION,
        )
    shaking = np.concatenate([norm(paths.frame_mean(paths.bend(1, at))) for at in (-1, 0, 1)])
    yield (
        feature_groups.JITTER,
        "from frame to frame",
        log_quantiles(shaking, (0.6,))[0],
        gauges.JITTER,
    )


def _depth(paths: Paths) -> Measured:
    """Measure z apart, since microscopes see it worse than x and y.

    These are means and not medians, since most steps may stay in one plane.
    """
    for lag in (1, 3, 8):
        over = "from frame to frame" if lag == 1 else f"over {lag} frames"
        move, bend = np.abs(paths.move(0, lag)), np.abs(paths.less_frame_mean(paths.bend(lag)))
        yield (
            feature_groups.DEPTH,
            over,
            np.log(mean(move[2]) + 1e-5) - np.log(mean(move[:2]) + 1e-5),
            gauges.DEPTH,
        )
        yield feature_groups.ROUGHNESS, f"along z, {over}", np.log(mean(bend[2]) + 1e-5), None
        yield (
            feature_groups.ROUGHNESS,
            f"along x and y, {over}",
            np.log(mean(bend[:2]) + 1e-5),
            None,
        )
    heights = np.abs(paths.less_frame_mean(paths.positions)[2])
    yield (
        feature_groups.LAYERING,
        "the whole field",
        np.log(mean(heights) + 1e-5),
        gauges.FROM_MIDDLE,
    )


def _whole_field(paths: Paths) -> Measured:
    velocity = paths.move(-1, 1)
    heading = unit(velocity)
    axis = axis_of(heading)
    outwards = paths.less_frame_mean(paths.positions)
    yield (
        feature_groups.SPEED,
        "the typical cell",
        log_quantiles(norm(velocity), (0.5,))[0],
        gauges.SPEED,
    )
    yield (
        feature_groups.FLOCKING,
        "the whole field",
        mean(norm(paths.frame_mean(heading))),
        gauges.ORDER,
    )
    yield (
        feature_groups.STREAMING,
        "the whole field",
        mean(norm(paths.frame_mean(axis))),
        gauges.ORDER,
    )
    yield feature_groups.SIDEWAYS, "the whole field", mean(axis[0]), None
    yield feature_groups.SPREADING, "their motion", mean(dot(heading, unit(outwards))), None
    yield (
        feature_groups.SPREADING,
        "their positions",
        log_quantiles(norm(outwards), (0.5,))[0],
        gauges.FROM_MIDDLE,
    )


def _among_neighbours(paths: Paths) -> Measured:
    for group, detail, value in interactions(paths):
        yield group, detail, value, _GAUGES_AMONG_NEIGHBOURS.get(group)


# No higher share, since that would mostly measure how many cells the detector missed.
_SHARES = {"the nearest tenth": 0.1, "the nearest quarter": 0.25, "the typical cell": 0.5}


@dataclass(frozen=True, kw_only=True, eq=False)
class PatternSummary(MotionSummary):
    """Distances within and between frames, and the motion of `paired` detections."""

    def by_feature(self, tracks: Tracks) -> dict[Feature, float]:
        return super().by_feature(paired(tracks)) | dict(self._distances(tracks))

    def _distances(self, tracks: Tracks) -> Iterator[tuple[Feature, float]]:
        cloud = anonymous(tracks)
        for epoch, frames in self.epochs.items():
            rows = steps.rows_of(cloud, frames)
            for lag in (0, 1, 3, 8):
                distances = nearest(cloud, rows, lag)[1] / self.spacing
                group, over = feature_groups.SPACING, ""
                if lag:
                    group, over = feature_groups.RESHUFFLING, f", frames {lag} apart"
                values = log_quantiles(distances, list(_SHARES.values()))
                for name, value in zip(_SHARES, values, strict=True):
                    detail = f"{name}{over}, {epoch}"
                    yield Feature(group, detail, epoch.is_early, gauges.DISTANCE), float(value)

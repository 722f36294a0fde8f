"""Whether cells prefer a direction: all the time, for a while, or towards one place.

The steps of a track are not independent, so every test here counts tracks. Each track's
displacement is measured in its own typical step, so that a few fast cells do not decide.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.special import fdtrc, stdtr

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit.data.tracks import UNTRACKED, Tracks
from bettifit.summaries import feature_groups, gauges
from bettifit.summaries.base import ObservedMovie, Summary
from bettifit.summaries.feature_groups import Feature
from bettifit.summaries.flow import Flow, find_flow
from bettifit.summaries.pairing import paired
from bettifit.summaries.stage import CommonMotion
from bettifit.summaries.steps import Steps

PERIODS = 6  # into which the movie is cut, to look for a bias that comes or goes
PLACES = 5  # along x and along y, that are tried as the place to which cells go
FINE_PLACES = 21  # the same, to say where that place is
CHANGE_LEVEL = 0.002  # the p-value at which the bias of two stretches counts as different
SAME_WAY = 0.85  # the cosine above which two stretches are told as one
FLOW_LEVEL = 0.1  # the p-value above which a flow is ignored
FLOW_SHARE = 0.25  # of the false alarms that the other tests of a bias have together
SURE_LEVEL = 0.005  # a bias with this p-value is told before a larger one without
_THIRDS = ("in the first third", "in the second third", "in the last third")
# Every run of neighbouring periods, with the whole movie first.
_SPANS = np.array(sorted(combinations(range(PERIODS + 1), 2), key=lambda span: span[0] - span[1]))
_SMALLEST_P = 1e-300

BIAS_EVIDENCE = Feature(feature_groups.BIAS, "in a test that counts tracks", gauge=gauges.CHANCE)


class DirectionTests:
    """The three tests of one movie. Their p-values allow for all that was tried."""

    def __init__(self, tracks: Tracks, after: int = 0, until: float = np.inf) -> None:
        self.tracks = paired(tracks) if tracks.track.max() == UNTRACKED else tracks
        self.steps = Steps.of(self.tracks, after, until)
        self.after, self.until = after, int(min(until, tracks.frame[-1]))
        self.common = CommonMotion.of(self.steps)
        squares = np.bincount(self.steps.track, self.steps.lengths**2)
        self.weights = np.sqrt(np.bincount(self.steps.track) / np.where(squares, squares, np.inf))

    def displacements(self, edges: Ints) -> Floats:
        """Return each track's displacement between frames, as (stretches, tracks, dimensions)."""
        stretch = np.searchsorted(edges, self.steps.frame) - 1
        shape = (len(edges) - 1, len(self.weights))
        sums = self.steps.summed(stretch * shape[1] + self.steps.track, shape[0] * shape[1])
        return sums.T.reshape(*shape, len(sums))

    @cached_property
    def edges(self) -> Ints:
        """Return the frames that cut the movie into periods."""
        return np.linspace(self.after, self.until, PERIODS + 1).round().astype(np.int64)

    @cached_property
    def by_period(self) -> Floats:
        """Return each track's displacement in each period."""
        return self.displacements(self.edges)

    @cached_property
    def p_values(self) -> dict[str, float]:
        """Test each kind of bias. A steady one gets half the false alarms, the others a quarter."""
        totals = np.cumsum([np.zeros_like(self.by_period[0]), *self.by_period], axis=0)
        whole, *parts = self.mean_is_zero(totals[_SPANS[:, 1]] - totals[_SPANS[:, 0]])
        adjusted = {
            "steady": 2 * whole,
            "changing": 4 * len(parts) * min(parts),
            "place": 4 * PLACES**2 * self.best_place[1],
        }
        return {kind: float(np.clip(p, _SMALLEST_P, 1)) for kind, p in adjusted.items()}

    @cached_property
    def flow(self) -> Flow | None:
        """Return the flow that the cells seem to share. It is too slow for runs' summaries."""
        return find_flow(self.tracks, self.steps, self.weights, FLOW_LEVEL * FLOW_SHARE)

    def mean_is_zero(self, displacements: Floats) -> Floats:
        """Return the p-value of Hotelling's test for each of (tests, tracks, dimensions)."""
        weighted = displacements * self.weights[:, None]
        count, total = weighted.any(axis=2).sum(axis=1), weighted.sum(axis=1)
        scatter = weighted.transpose(0, 2, 1) @ weighted
        # The stage's shake at the two ends of a stretch moves every track alike.
        in_a_frame = self.weights[self.steps.track].sum() / max(len(self.common.frames), 1)
        margin = 1 + 2 / np.sqrt(max(len(self.common.frames), 1))  # for the error of that variance
        scatter += np.diag(2 * in_a_frame**2 * margin * self.common.shake_variance)
        explained = np.einsum("ta,tab,tb->t", total, np.linalg.pinv(scatter, hermitian=True), total)
        axes = total.shape[1]
        ratio = (count - axes) / axes * explained / np.maximum(count - explained, 1e-9)
        return np.where(count > axes, fdtrc(axes, np.maximum(count - axes, 1), ratio.clip(0)), 1.0)

    @cached_property
    def best_place(self) -> tuple[Floats, float, float]:
        """Return what `place_among` finds on the coarse grid."""
        return self.place_among(PLACES, beyond_drift=True)

    def place_among(self, side: int, *, beyond_drift: bool) -> tuple[Floats, float, float]:
        """Return the point of a grid that cells approach most clearly, its p-value and its index.

        The index is how much nearer they come, over the length of their paths. `beyond_drift`
        leaves out what a drift of all cells in one direction would give.
        """
        steps, flat = self.steps, self.tracks.positions[:, :2]
        low, high = (np.array([ends(axis) for axis in flat.T]) for ends in (np.min, np.max))
        if len(self.weights) < 3:
            return (low + high) / 2, 1.0, 0.0
        # Along an unbroken stretch of track, only the distances at its two ends count.
        signs, track = np.zeros(len(flat)), np.zeros(len(flat), np.int64)
        signs[steps.start] += 1
        signs[steps.end] -= 1
        track[steps.start] = track[steps.end] = steps.track
        ends = np.flatnonzero(signs)
        net, tracks = self.by_period.sum(axis=0)[:, :2], len(self.weights)
        xs, ys = np.linspace(low, high, 2 * side + 1)[1::2].T
        best, best_merit = ((low + high) / 2, 0.0, 0.0), -np.inf
        for y in ys:
            apart = np.stack(np.broadcast_arrays(xs[:, None] - flat[ends, 0], y - flat[ends, 1]))
            distances = np.sqrt(apart[0] ** 2 + apart[1] ** 2)
            groups = (np.arange(side)[:, None] * tracks + track[ends]).ravel()
            nearer = np.bincount(groups, (distances * signs[ends]).ravel(), side * tracks)
            nearer = nearer.reshape(side, tracks)
            if beyond_drift:
                nearer -= (apart / np.where(distances, distances, np.inf)).mean(axis=2).T @ net.T
            weighted = nearer * self.weights
            spread = weighted.std(axis=1, ddof=1)
            t = weighted.mean(axis=1) / np.where(spread, spread, np.inf) * np.sqrt(tracks)
            merit = t if beyond_drift else nearer.sum(axis=1)
            if merit[k := merit.argmax()] > best_merit:
                best, best_merit = (np.array([xs[k], y]), t[k], nearer[k].sum()), merit[k]
        point, t_value, approach = best
        return point, float(stdtr(tracks - 1, -t_value)), _share(approach, steps.lengths.sum())


def evidence_at(p_value: float) -> float:
    """Return the value of `BIAS_EVIDENCE` for a p-value."""
    return float(np.log1p(-np.log(p_value)))


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


@dataclass(frozen=True, kw_only=True)
class DirectionSummary(Summary):
    """This summary measures where the cells go, in data and simulations alike."""

    name = "direction"
    needs_every_well = False

    first: int  # the steps up to this frame made the start
    last: int
    field: tuple[float, ...]

    @classmethod
    def for_movie(cls, movie: ObservedMovie) -> "DirectionSummary":
        return cls(first=movie.sampling.first, last=movie.sampling.last, field=movie.setup.field)

    def __call__(self, tracks: Tracks) -> Floats:
        tests = DirectionTests(tracks, self.first, self.last)
        steps, axes = tests.steps, len(self.field)
        path = steps.lengths.sum() or np.inf
        thirds = tests.by_period.sum(axis=1).reshape(3, -1, axes).sum(axis=1) / path
        x, y = (tests.tracks.positions[steps.start, k] - self.field[k] / 2 for k in range(2))
        around = (x * steps.vectors[1] - y * steps.vectors[0]) / np.sqrt(x * x + y * y + 1e-30)
        late = tracks.positions[tracks.frame > self.last - (self.last - self.first) / 3]
        return np.hstack(
            [
                thirds.sum(axis=0),
                3 * thirds.ravel(),
                late.sum(axis=0) / max(len(late), 1) / self.field,
                tests.best_place[2],
                abs(around.sum()) / path,
                np.log1p(tests.common.deviations.max(initial=0)),
                evidence_at(min(tests.p_values.values())),
            ]
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        axes = feature_groups.DRIFTS[: len(self.field)]
        details = ("over the whole movie", *_THIRDS)
        return (
            *(
                Feature(group, detail, gauge=gauges.PROGRESS)
                for detail in details
                for group in axes
            ),
            *(Feature(group, "by where they are late on") for group in axes),
            Feature(feature_groups.HOMING, "by how much nearer they come", gauge=gauges.PROGRESS),
            Feature(
                feature_groups.MILLING, "around the middle of the field", gauge=gauges.PROGRESS
            ),
            Feature(feature_groups.LURCHING, "as when the stage jumps"),
            BIAS_EVIDENCE,
        )

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {"first": self.first, "last": self.last, "field": self.field}


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """Some frames in which cells share a direction."""

    frames: tuple[int, int]
    direction: tuple[float, ...]  # a unit vector
    index: float  # the forward migration index: the mean over tracks of progress over path

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {"frames": self.frames, "direction": self.direction, "index": self.index}


@dataclass(frozen=True, kw_only=True)
class Bias:
    """The clearest preference for a direction that a movie shows. It may well be chance."""

    p_value: float
    tracks: int
    index: float  # the size of the bias, at its largest
    stretches: tuple[Stretch, ...] = ()
    place: tuple[float, float] | None = None  # to which cells go, if they do
    flow: Flow | None = None  # which they share, if that is the bias

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "p_value": self.p_value,
            "tracks": self.tracks,
            "index": self.index,
            "stretches": self.stretches,
            "place": self.place,
        } | ({"flow": self.flow} if self.flow else {})


def find_bias(tracks: Tracks, after: int = 0) -> Bias:
    """Describe the preference that chance explains least well, or the larger of two as sure."""
    return bias_of(DirectionTests(tracks, after))


def bias_of(tests: DirectionTests) -> Bias:
    """Return the bias that `find_bias` describes, from a movie's tests."""
    biases = filter(None, [_drift_or_place(tests), flow_as_bias(tests)])
    return min(biases, key=lambda b: (b.p_value > FLOW_LEVEL, b.p_value > SURE_LEVEL, -b.index))


def flow_as_bias(tests: DirectionTests) -> Bias | None:
    """Return the flow that the cells seem to share, with a p-value that allows for other biases."""
    if not (flow := tests.flow):
        return None
    p_value = max(flow.p_value / FLOW_SHARE, _SMALLEST_P)
    return Bias(p_value=p_value, tracks=len(tests.weights), index=flow.index, flow=flow)


def _drift_or_place(tests: DirectionTests) -> Bias:
    p_values, count = tests.p_values, len(tests.weights)
    p_value = min(p_values.values())
    if p_value == 1:
        return Bias(p_value=1.0, tracks=count, index=0.0)
    if p_values["place"] == p_value:
        point, _, index = tests.place_among(FINE_PLACES, beyond_drift=False)
        return Bias(p_value=p_value, tracks=count, index=index, place=(*point.tolist(),))
    edges = _cuts(tests, np.array([tests.after, tests.until]))
    if len(edges) == 2 and p_values["steady"] > max(p_value, CHANGE_LEVEL):
        edges = _best_cut(tests, edges)[0]
    chances = tests.mean_is_zero(tests.displacements(edges))
    stretches: list[Stretch] = []
    for frames, chance in zip(pairwise(edges.tolist()), chances, strict=True):
        if chance <= max(chances.min(), CHANGE_LEVEL):
            stretch = _stretch(tests.tracks, frames)
            if stretches and _continues(stretches[-1], stretch):
                stretch = _stretch(tests.tracks, (stretches.pop().frames[0], frames[1]))
            stretches.append(stretch)
    index = max(stretch.index for stretch in stretches)
    return Bias(p_value=p_value, tracks=count, index=index, stretches=tuple(stretches))


def _cuts(tests: DirectionTests, edges: Ints) -> Ints:
    """Cut the movie where the mean step changes, for as long as the tracks bear that out."""
    for _ in range(PERIODS - 1):
        finer, chance = _best_cut(tests, edges)
        if chance > CHANGE_LEVEL:
            break
        edges = finer
    return edges


def _best_cut(tests: DirectionTests, edges: Ints) -> tuple[Ints, float]:
    """Return the edges with the best cut added, and the p-value of the change at that cut."""
    steps, frames = tests.steps, tests.until + 1
    weights = tests.weights[steps.track]
    sums = np.array([np.bincount(steps.frame, weights * v, frames) for v in steps.vectors])
    sums, counts = sums.cumsum(axis=1), np.bincount(steps.frame, minlength=frames).cumsum()
    shortest = max((tests.until - tests.after) // (2 * PERIODS), 1)
    best, best_gain = None, 0.0
    for start, end in pairwise(edges):
        cuts = np.arange(start + shortest, end - shortest + 1)
        before, after = counts[cuts] - counts[start], counts[end] - counts[cuts]
        cuts, before, after = (values[before * after > 0] for values in (cuts, before, after))
        change = (sums[:, cuts] - sums[:, [start]]) / before
        change -= (sums[:, [end]] - sums[:, cuts]) / after
        gains = (change**2).sum(axis=0) * before * after / (before + after)
        if gains.max(initial=0) > best_gain:
            k = gains.argmax()
            best, best_gain = (cuts[k], before[k] / after[k]), gains[k]
    if best is None:
        return edges, 1.0
    cut, ratio = best
    finer = np.union1d(edges, cut)
    k = int(np.searchsorted(finer, cut))
    earlier, later = tests.displacements(finer)[k - 1 : k + 1]
    return finer, float(tests.mean_is_zero((earlier - ratio * later)[None])[0])


def _continues(earlier: Stretch, later: Stretch) -> bool:
    same_way = np.dot(earlier.direction, later.direction) > SAME_WAY
    return bool(same_way and earlier.frames[1] == later.frames[0])


def _stretch(tracks: Tracks, frames: tuple[int, int]) -> Stretch:
    steps = Steps.of(tracks, *frames)
    paths = np.bincount(steps.track, steps.lengths)
    progress = steps.summed(steps.track)[:, paths > 0] / paths[paths > 0]
    mean = progress.sum(axis=1) / max(progress.shape[1], 1)
    index = float(np.linalg.norm(mean))
    return Stretch(frames=frames, direction=tuple((mean / (index or 1)).tolist()), index=index)


def axes_in_words(direction: Iterable[float]) -> str:
    """Name the axes that make up a good part of a unit vector, the largest first."""
    parts = sorted(zip(direction, "xyz", strict=False), key=lambda part: -abs(part[0]))
    return " and ".join(f"{'+' if part > 0 else '−'}{k}" for part, k in parts if abs(part) > 0.4)

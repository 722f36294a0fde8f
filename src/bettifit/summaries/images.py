"""The summaries of fixed images. The tracks that they take have a frame for each image.

The images of one time are replicates, so each feature is their mean.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import SeedSequence
from numpy.typing import NDArray

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit._utils.seeds import substream
from bettifit._utils.wording import number
from bettifit.data.cell_types import type_codes
from bettifit.data.tracks import Tracks
from bettifit.summaries import diagram_vectors as shape
from bettifit.summaries import gauges, patterns, steps
from bettifit.summaries.base import Summary
from bettifit.summaries.crocker import CrockerSummary
from bettifit.summaries.feature_groups import (
    CLUSTERS,
    CROWDING,
    GROWTH,
    LOOPS,
    SPACING,
    Feature,
    FeatureGroup,
)
from bettifit.summaries.visual import VisualSummary

REACH = FeatureGroup("reach", "distance from the start", "have got farther", "have got less far")
UNLIKE = FeatureGroup("unlike", "mixing of types", "are more mixed", "are more sorted by type")
ENCLOSING = FeatureGroup(
    "enclosing",
    "enclosure of one type by another",
    "enclose other types more",
    "enclose other types less",
    topological=True,
)
VARIETY = FeatureGroup(
    "variety", "differences between wells", "differ more between wells", "differ less between wells"
)
COUNT_ERROR = 0.03  # of the log count, from segmenting and from cells that cross the border


@dataclass(frozen=True, kw_only=True, eq=False)
class View:
    """What is known of one image beforehand."""

    time: float
    sides: Floats
    start: Floats | None  # places that cells held at time 0, unless that was everywhere
    start_count: int | None  # None if the runs only copy the image's count

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "time": self.time,
            "sides": self.sides,
            "start": self.start,
            "start_count": self.start_count,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class ImageSummary(Summary):
    """A summary that is taken of each image, and averaged over the images of each time."""

    views: Sequence[View]
    unit: float  # the cells' spacing
    length_unit: str = field(compare=False)  # only for the features' wording
    types: tuple[str, ...]

    @abstractmethod
    def _features(self) -> Iterator[Feature]:
        """Yield what each value of one image measures."""

    @abstractmethod
    def _values(self, view: View, points: Floats, types: Ints) -> Floats:
        """Measure one image, whose points are in units of the spacing."""

    @property
    def _by_time(self) -> dict[float, list[int]]:
        times = sorted({view.time for view in self.views})
        return {t: [k for k, view in enumerate(self.views) if view.time == t] for t in times}

    def _when(self, time: float) -> str:
        return f", at time {time:g}" if len(self._by_time) > 1 else ""

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(
            feature._replace(detail=feature.detail + self._when(time))
            for time in self._by_time
            for feature in self._features()
        )

    def __call__(self, tracks: Tracks) -> Floats:
        """Return (images, values)."""
        starts = steps.starts_of(tracks.frame, np.arange(len(self.views)))
        points = tracks.positions / self.unit
        types = type_codes(tracks, self.types) if self.types else np.zeros(len(points), np.int64)
        images = zip(self.views, pairwise(starts), strict=True)
        return np.array([self._values(view, points[a:b], types[a:b]) for view, (a, b) in images])

    def columns(self, values: NDArray[Any]) -> Floats:
        means = [values[..., rows, :].mean(axis=-2) for rows in self._by_time.values()]
        return np.concatenate(means, axis=-1)

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {"views": self.views, "unit": self.unit, "types": self.types, "revision": 1}


class PatternStatistics(ImageSummary):
    """Counts, pair correlation, nearest neighbours, distance from the start, and mixing."""

    name = "patterns"
    # The values whose spread between wells is compared too.
    _SPREAD = (0, 2, 4, 7, len(patterns.RINGS) + 2)

    def _features(self) -> Iterator[Feature]:
        yield Feature(GROWTH, "since the start", gauge=gauges.GROWTH)
        for low, high in pairwise(patterns.RINGS * self.unit):
            yield Feature(CROWDING, f"from {number(low)} to {number(high)} {self.length_unit}")
        for share in patterns.NEAREST_SHARES:
            yield Feature(SPACING, f"at the {share:.0%} quantile")
        for share in patterns.REACH_SHARES:
            yield Feature(REACH, f"at the {share:.0%} quantile")
        for name in self.types:
            yield Feature(SPACING, f"within the type {name}")
            for count in patterns.NEIGHBOURS:
                yield Feature(
                    UNLIKE,
                    f"among the {count} nearest to a cell of type {name}",
                    gauge=gauges.SHARE,
                )

    def _values(self, view: View, points: Floats, types: Ints) -> Floats:
        sides, nowhere = view.sides / self.unit, np.zeros(len(patterns.REACH_SHARES))
        values: list[Any] = [
            [np.log(max(len(points), 1) / view.start_count) if view.start_count else 0],
            np.log(patterns.pair_correlation(points, sides) + 0.05),
            np.log(patterns.nearest_neighbours(points, sides) + 0.02),
            nowhere if view.start is None else patterns.reach(points, view.start / self.unit),
        ]
        unlike = patterns.unlike_neighbours(points, types, len(self.types)) if self.types else ()
        for kind, shares in enumerate(unlike):
            median = patterns.nearest_neighbours(points[types == kind], sides)[2]
            values += [[np.log(median + 0.02)], shares]
        return np.concatenate(values)

    @property
    def _replicated(self) -> dict[float, list[int]]:
        return {time: rows for time, rows in self._by_time.items() if len(rows) > 1}

    @property
    def features(self) -> tuple[Feature, ...]:
        own = list(self._features())
        spreads = (
            Feature(VARIETY, f"in {own[k].group.name} {own[k].detail}{self._when(time)}")
            for time in self._replicated
            for k in self._SPREAD
        )
        return (*super().features, *spreads)

    def columns(self, values: NDArray[Any]) -> Floats:
        spreads = [
            np.sqrt(values[..., rows, :][..., self._SPREAD].std(axis=-2))
            for rows in self._replicated.values()
        ]
        return np.concatenate([super().columns(values), *spreads], axis=-1)

    def of_run(
        self, simulated: Tracks, seen: Tracks, seed: SeedSequence
    ) -> dict[str, NDArray[Any]]:
        """A count that a model keeps exactly is given the error that a real count has."""
        values, rng = self(seen), np.random.default_rng(substream(seed, "count"))
        for row, view in zip(values, self.views, strict=True):
            if view.start_count:
                row[0] += rng.normal(0, (COUNT_ERROR**2 + 0.5 / view.start_count) ** 0.5)
        return {self.name: values}


class ImageTopology(ImageSummary):
    """The diagrams of all cells and of each type, and how far each type encloses the others."""

    name = "diagrams"

    def _features(self) -> Iterator[Feature]:
        for whose in ("", *(f", in the type {name}" for name in self.types)):
            for group in (CLUSTERS, LOOPS):
                details = [
                    f"at a scale of {number(scale * self.unit)} {self.length_unit}"
                    for scale in shape.SCALES
                ]
                details += [f"among the {shape.LONGEST} most distinct"] * shape.LONGEST
                details += ["summed over all scales", "by how many are distinct"]
                yield from (Feature(group, detail + whose) for detail in details)
        for name in self.types if len(self.views[0].sides) == 2 else ():
            yield Feature(ENCLOSING, f"within loops of the type {name}")

    def _values(self, view: View, points: Floats, types: Ints) -> Floats:
        kinds = range(len(self.types))
        clouds = [points, *(points[types == kind] for kind in kinds)]
        enclosed = [
            shape.enclosed_share(points[types == kind], points[types != kind])
            for kind in (kinds if len(view.sides) == 2 else ())
        ]
        return np.concatenate([*map(shape.diagram_vectors, clouds), enclosed])

    def betti_curves(self, columns: Floats) -> Floats:
        """Pick (..., homology, scale) out of this summary's columns, for all cells at the end."""
        last = columns[..., -len(list(self._features())) :]
        width = len(shape.SCALES) + shape.LONGEST + 2
        return np.stack([last[..., k * width :][..., : len(shape.SCALES)] for k in (0, 1)], axis=-2)


class ImageCrocker(CrockerSummary):
    """The Betti curves of each image, for rejection ABC and the criteria alone."""

    features = ()


class ImageLooks(VisualSummary):
    """How close the cells sit, and where. Images have no speed."""

    def __call__(self, tracks: Tracks) -> Floats:
        return self.with_speed(tracks, 1.0)

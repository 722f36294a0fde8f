"""Placing a snapshot on the map. Simulations are seen as the snapshot was.

Both are scaled so that their cells span the same area. A snapshot with more cells than any
simulation is cut into windows, and so is one with empty ground. A simulation with more cells than
the snapshot is thinned.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import SeedSequence

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit._utils.seeds import substream
from bettifit.data.setup import spacing
from bettifit.inference.landmarks import LandmarkClassifier, LandmarkDistances
from bettifit.studies.phases.ground import (
    elongation,
    gaps_of,
    occupied_ground,
    side_of,
    upright,
    windows_of,
    windows_on,
    without_strays,
)
from bettifit.studies.phases.phase_map import DiagramMaker, SweepRun, diagrams_of
from bettifit.studies.phases.region import MIN_VIEWS, RegionFinder
from bettifit.studies.phases.settings import PhasesSettings
from bettifit.studies.phases.snapshots import MIN_CELLS, Snapshot
from bettifit.topology import pairwise_wasserstein

RESEMBLES_NONE = "resembles none"
MIN_RUNS = 10
MAX_TRAINING_RUNS = 400
LANDMARKS = 60
NEAREST = 3
# Clusters and loops both count: loops alone take a lattice with a hole for a few clusters.
MARGINS = np.array([1.3, 1.0])  # real cells keep their distances less exactly than simulated ones
MAX_JITTER = 0.2  # spacings at most, so that no phase is told by exact distances between cells
COUNT_STEP = 1.06  # snapshots whose counts differ by less share their thinned simulations
EXAMPLE_WEIGHT = 4.0  # their phases are certain, unlike those of grid points near a border
# Once scaled, a cluster and a piece of a sheet have like diagrams. Spacing and gaps differ.
SHEET_MARGIN = 1.16
BARE_MARGIN = 0.1  # share of the field
LARGE_FACTOR = 2  # a snapshot with this many times a simulation's cells repeats its pattern
MIN_WINDOW = 30  # cells, beside empty ground
EXAMINED_RUNS, MIN_WITH_EMPTY_GROUND = 30, 0.3  # if so many of a phase have it, it is their pattern
_TOO_EMPTY = "too few of its cells lie together to show a pattern"
_CAUSES = (
    "its cells are spaced differently",
    "its loops are different",
    "its cells leave less ground bare than in the phase that is nearest",
    "its cells fill their field more evenly",
    "it is a sheet, with fewer gaps",
    "its field is too narrow for loops to show",
)


class NearRun(NamedTuple):
    """One of the simulations that are nearest to a snapshot."""

    simulation: SweepRun
    phase: str
    distance: float
    view: Floats  # its cells, as they were compared


@dataclass(frozen=True, kw_only=True, eq=False)
class SnapshotPlacement:
    """The phase of one snapshot, with the evidence for it."""

    snapshot: Snapshot
    phase: str  # or RESEMBLES_NONE
    probabilities: Mapping[str, float]  # of the phases, averaged over the windows that resemble any
    recall: float  # the share of that phase's held-out simulations that are placed right
    strangeness: float  # how far it is from the simulations, over the most that is allowed
    difference: str  # why it resembles none, if so
    windows: tuple[str, ...]  # the phase of each
    empty_share: float = 0.0  # of its field, which the windows keep out of
    nearest: tuple[NearRun, ...]
    point: int | None  # the nearest grid point of its phase
    region: tuple[int, ...] = ()  # the grid points that could have made it, the likeliest first
    window: Floats  # the cells of the most typical one
    view: Floats  # the same cells, in the map's units
    bars: Floats  # of `view`

    @property
    def probability(self) -> float:
        """The probability of the snapshot's phase, or NaN if it was given none."""
        return self.probabilities.get(self.phase, math.nan)


class LabelledRun(NamedTuple):
    """A simulation whose phase is known."""

    simulation: SweepRun
    phase: int
    example: bool = False  # one of the published examples, and so no grid point


@dataclass(frozen=True, kw_only=True, eq=False)
class _Reference:
    """The simulations, seen with one number of cells."""

    views: list[Floats]
    diagrams: list[Floats]
    landmarks: list[list[Floats]]  # for each homology
    cutoffs: Floats  # (phases, homologies)
    max_spacing: float
    min_gap: float
    min_bare: Floats  # for each phase
    max_elongation: float
    classifier: LandmarkClassifier
    recall: Floats
    training_views: list[Floats]
    sources: Ints  # the run of each of those


class SnapshotClassifier:
    """A classifier of snapshots, trained anew on the simulations for each number of cells."""

    def __init__(
        self, labelled: Sequence[LabelledRun], names: Sequence[str], settings: PhasesSettings
    ) -> None:
        self.labelled = [run for run in labelled if min(map(len, run.simulation.late)) >= MIN_CELLS]
        if len(self.labelled) < MIN_RUNS:
            raise InputError(
                f"Only {len(self.labelled)} runs ended with {MIN_CELLS} cells or more, and placing "
                f"a snapshot takes {MIN_RUNS}. Add cells, grid points or replicates."
            )
        self.names, self.settings = names, settings
        self.diagram_of = DiagramMaker(
            homology=settings.homology
        )  # a snapshot has no periodic walls
        self.spacing = float(np.median([spacing(run.simulation.last) for run in self.labelled]))
        self.counts = np.array([len(run.simulation.last) for run in self.labelled])
        self.side = float(
            np.median([side_of(upright(run.simulation.last)) for run in self.labelled])
        )
        self._references: dict[int, _Reference] = {}
        self._with_empty_ground: dict[str, bool] = {}
        self._finders: dict[_Reference, RegionFinder | None] = {}

    def place(self, snapshot: Snapshot) -> SnapshotPlacement:
        """Return a snapshot's phase, judged in windows if it is large or has empty ground."""
        points, usual = without_strays(snapshot.points), int(np.median(self.counts))
        turned, is_large = upright(points), len(points) > self.counts.max()
        windows = [points[rows] for rows in windows_of(turned, usual)] if is_large else [points]
        whole = self._placed(snapshot, windows)
        raster = occupied_ground(turned, is_large=len(points) > LARGE_FACTOR * usual)
        if raster is None or self._has_empty_ground(whole.phase):
            return whole
        windows = [points[rows] for rows in windows_on(raster, turned, usual)]
        empty_share = float(1 - raster.ground.mean())
        if windows and len(windows[0]) >= MIN_WINDOW:
            return replace(self._placed(snapshot, windows), empty_share=empty_share)
        return replace(
            whole,
            phase=RESEMBLES_NONE,
            probabilities=dict.fromkeys(self.names, math.nan),
            recall=math.nan,
            difference=_TOO_EMPTY,
            windows=(RESEMBLES_NONE,),
            empty_share=empty_share,
            point=None,
        )

    def with_region(
        self, placement: SnapshotPlacement, shape: tuple[int, ...]
    ) -> SnapshotPlacement:
        """Add the snapshot's region of a grid of that shape, if the map has the runs for one."""
        if placement.phase == RESEMBLES_NONE:
            return placement
        reference = self._reference(len(placement.window))
        if reference not in self._finders:
            self._finders[reference] = self._finder(reference, shape)
        finder = self._finders[reference]
        return replace(placement, region=tuple(finder(placement.view).tolist()) if finder else ())

    def _finder(self, reference: _Reference, shape: tuple[int, ...]) -> RegionFinder | None:
        by_run: dict[int, list[Floats]] = {}
        for run, view in zip(reference.sources.tolist(), reference.training_views, strict=True):
            if not self.labelled[run].example:
                by_run.setdefault(run, []).append(view)
        if sum(map(len, by_run.values())) < MIN_VIEWS:
            return None
        points = np.array([self.labelled[run].simulation.point for run in by_run])
        return RegionFinder(list(by_run.values()), points, shape, self.spacing)

    def _has_empty_ground(self, phase: str) -> bool:
        """Tell whether what looks like empty ground belongs to this phase, as in a ring."""
        if phase not in self._with_empty_ground:
            runs = [run.simulation.last for run in self.labelled if self.names[run.phase] == phase]
            examined = runs[:: math.ceil(len(runs) / EXAMINED_RUNS) or 1]
            with_empty_ground = sum(
                occupied_ground(upright(p), is_large=False) is not None for p in examined
            )
            self._with_empty_ground[phase] = with_empty_ground > MIN_WITH_EMPTY_GROUND * len(
                examined
            )
        return self._with_empty_ground[phase]

    def _placed(self, snapshot: Snapshot, windows: list[Floats]) -> SnapshotPlacement:
        views, reference = list(map(self._scaled, windows)), self._reference(len(windows[0]))
        distances = self._landmark_distances(views, reference.landmarks)
        probabilities = reference.classifier(distances)
        likeliest = probabilities.argmax(axis=1)
        widest, bare = np.transpose(list(map(gaps_of, views)))
        excess = np.column_stack(  # in the order of _CAUSES
            [
                distances.min(axis=2) / reference.cutoffs[likeliest],
                reference.min_bare[likeliest] / (bare + BARE_MARGIN),
                [spacing(view) / reference.max_spacing for view in views],
                reference.min_gap / widest,
                [elongation(view) / reference.max_elongation for view in views],
            ]
        )
        alike = excess.max(axis=1) <= 1
        phase, recall, mean = RESEMBLES_NONE, math.nan, np.full(len(self.names), np.nan)
        typical = int(np.argsort(excess.max(axis=1))[len(views) // 2])
        if alike.mean() > 0.5:
            mean = probabilities[alike].mean(axis=0)
            phase, recall = self.names[mean.argmax()], float(reference.recall[mean.argmax()])
            typical = int(
                np.where(alike, np.abs(probabilities - mean).sum(axis=1), np.inf).argmin()
            )
        bars = self.diagram_of(views[typical])
        to_all = self._distances([bars], reference.diagrams)[0]
        ranked = [(k, self.labelled[k]) for k in to_all.argsort()]
        mapped = (run for _, run in ranked if self.names[run.phase] == phase and not run.example)
        return SnapshotPlacement(
            snapshot=snapshot,
            phase=phase,
            probabilities=dict(zip(self.names, mean.tolist(), strict=True)),
            recall=recall,
            strangeness=float(excess[typical].max()),
            difference=_CAUSES[np.flatnonzero(excess[typical] > 1)[-1]]
            if phase == RESEMBLES_NONE
            else "",
            windows=tuple(
                self.names[k] if near else RESEMBLES_NONE
                for k, near in zip(likeliest, alike, strict=True)
            ),
            nearest=tuple(
                NearRun(run.simulation, self.names[run.phase], float(to_all[k]), reference.views[k])
                for k, run in ranked[:NEAREST]
            ),
            point=next((run.simulation.point for run in mapped), None),
            window=windows[typical],
            view=views[typical],
            bars=bars,
        )

    def _scaled(self, points: Floats) -> Floats:
        points = upright(points)
        return (points - points.min(axis=0)) * (self.side / side_of(points))

    def _reference(self, cells: int) -> _Reference:
        max_cells = int(self.counts.max())
        cells = round(max_cells / COUNT_STEP ** round(math.log(max_cells / cells, COUNT_STEP)))
        if cells not in self._references:
            self._references[cells] = self._trained_with(cells)
        return self._references[cells]

    def _trained_with(self, cells: int) -> _Reference:
        """Train the classifier on simulations that are thinned to so many cells."""
        rng = np.random.default_rng(substream(SeedSequence(self.settings.seed), "thinning", cells))

        def see(points: Floats) -> Floats:
            return self._scaled(rng.permutation(without_strays(points))[:cells])

        def jittered(points: Floats) -> Floats:
            return points + rng.normal(0, rng.uniform(0, MAX_JITTER) * self.spacing, points.shape)

        last = [see(run.simulation.last) for run in self.labelled]
        chosen = rng.permutation(len(last))[:MAX_TRAINING_RUNS]
        landmarks = _by_homology([last[k] for k in chosen[:LANDMARKS]])
        sources = np.repeat(chosen, [len(self.labelled[k].simulation.late) for k in chosen])
        views = [
            see(jittered(points)) for k in chosen for points in self.labelled[k].simulation.late
        ]
        training = LandmarkDistances(
            distances=self._landmark_distances(views, landmarks),
            labels=np.array([self.labelled[k].phase for k in sources]),
            weights=np.array(
                [EXAMPLE_WEIGHT if self.labelled[k].example else 1.0 for k in sources]
            ),
            sources=sources,
            landmarks=chosen[:LANDMARKS],
            classes=len(self.names),
        )
        widest, bare = np.transpose(list(map(gaps_of, views)))
        phases = range(len(self.names))
        return _Reference(
            views=last,
            diagrams=list(map(self.diagram_of, last)),
            landmarks=landmarks,
            cutoffs=np.maximum(MARGINS * training.cutoffs(), 1e-9 * self.side),  # runs may be alike
            max_spacing=float(np.quantile(list(map(spacing, last)), 0.99)) * SHEET_MARGIN,
            min_gap=widest.min() / SHEET_MARGIN,
            min_bare=np.array([min(bare[training.labels == k], default=0) for k in phases]),
            max_elongation=max(3, *(1.2 * elongation(view) for view in views)),
            classifier=LandmarkClassifier(training),
            recall=training.recall(),
            training_views=views,
            sources=sources,
        )

    def _landmark_distances(self, views: list[Floats], landmarks: list[list[Floats]]) -> Floats:
        """Return the distances to the landmarks, as (views, homologies, landmarks)."""
        return np.stack(list(map(self._distances, _by_homology(views), landmarks)), axis=1)

    def _distances(self, diagrams: list[Floats], others: list[Floats]) -> Floats:
        return pairwise_wasserstein(diagrams, others=others, workers=self.settings.workers)


def _by_homology(views: list[Floats]) -> list[list[Floats]]:
    return [list(diagrams) for diagrams in zip(*map(diagrams_of, views), strict=True)]

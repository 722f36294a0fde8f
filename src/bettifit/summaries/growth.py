"""How the count of cells changes over a movie.

Simulations are thinned to the data's count before their other summaries are taken, so a model
whose cells divide or die is judged here, on the count that it had before.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator, SeedSequence
from numpy.typing import NDArray

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit._utils.seeds import substream
from bettifit.data.tracks import Tracks
from bettifit.summaries import feature_groups, gauges
from bettifit.summaries.base import ObservedMovie, Summary
from bettifit.summaries.feature_groups import Feature

COPIES_COUNT = "copies_count"  # stored with a run: whether it only follows the data's count
STRETCHES = ("in the first quarter", "in the second quarter", "in the third quarter", "at the end")
MIN_ERROR = 0.02  # of the logarithm of a count, however steady the tracking is
CLEAR_CHANGE = 3.0  # standard deviations


@dataclass(frozen=True, kw_only=True, eq=False)
class GrowthSummary(Summary):
    """The log of the count over that of frame 1, by which simulations have all their cells."""

    name = "growth"
    needs_every_well = False

    counts: Ints  # of the data, in each frame
    exchanged: Ints  # the tracks that end before each frame and are made up for by new ones
    population: Ints  # the count of a simulation that only follows the data's
    field: tuple[float, ...]

    @classmethod
    def for_movie(cls, movie: ObservedMovie) -> "GrowthSummary | None":
        if movie.histories is None:  # in the published set-up, whose count is fixed
            return None
        return cls.of(movie.histories, movie.setup.population, movie.setup.field)

    @classmethod
    def of(cls, histories: Ints, population: Ints, field: tuple[float, ...]) -> "GrowthSummary":
        """Return the summary for a movie's `histories`.

        Without track ids, a tenth of the cells are taken to come and go in each frame.
        """
        counts = histories[:, 0]
        continued = histories[1:, 1] if histories.shape[1] > 1 else 0.9 * counts[1:]
        begun, ended = np.cumsum(counts[1:] - continued), np.cumsum(counts[:-1] - continued)
        exchanged = np.diff(np.minimum(begun, ended).clip(0), prepend=[0, 0]).clip(0)
        exchanged = exchanged.round().astype(np.int64)
        return cls(counts=counts, exchanged=exchanged, population=population, field=field)

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(
            Feature(feature_groups.GROWTH, stretch, gauge=gauges.GROWTH) for stretch in STRETCHES
        )

    def __call__(self, tracks: Tracks) -> Floats:
        return self._by_stretch(self._growth(self._counted(tracks.frame)))

    def of_run(
        self, simulated: Tracks, seen: Tracks, seed: SeedSequence
    ) -> dict[str, NDArray[Any]]:
        rng = np.random.default_rng(substream(seed, "count"))
        growth, copies = self.of_simulation(simulated, rng)
        return {self.name: growth, COPIES_COUNT: np.array([copies], np.int8)}

    def of_simulation(self, tracks: Tracks, rng: Generator) -> tuple[Floats, bool]:
        """Summarise a simulation before it is thinned, and say if its count only copies the data's.

        A model that keeps its count, or follows the data's, answers only for having too few cells.
        """
        counts = self._counted(tracks.frame)
        if (counts[1:] == counts[1]).all() or (counts[1:] == self.population[1:]).all():
            growth = self._growth(np.minimum(counts, self.counts))
            copied = bool((counts[1:] >= self.counts[1:]).all())
        else:
            flat = tracks.positions[:, :2]
            inside = self._counted(tracks.frame[((flat >= 0) & (flat <= self.field[:2])).all(1)])
            # Cells beyond the box around the data's may or may not have been in view.
            min_growth, max_growth = self._growth(inside, counts), self._growth(counts, inside)
            growth, copied = self._growth(self.counts).clip(min_growth, max_growth), False
        noise = self._by_stretch(self._fluctuations(rng)) + rng.normal(0, MIN_ERROR, len(STRETCHES))
        return self._by_stretch(growth) + noise, copied and self.changes

    @property
    def changes(self) -> bool:
        """Tell whether the data's count changes by more than coming and going explains."""
        kept = np.cumprod(self._kept[2:])
        variance = np.r_[0, 0, 2 * (1 - kept)] / self.counts.clip(1)
        errors = np.sqrt(self._by_stretch(variance) + MIN_ERROR**2)
        growth = self._by_stretch(self._growth(self.counts))
        return bool((np.abs(growth) > CLEAR_CHANGE * errors).any())

    @property
    def _kept(self) -> Floats:
        """Return the share of each frame's cells that were there a frame before."""
        return (1 - self.exchanged / self.counts.clip(1)).clip(0, 1)

    def _fluctuations(self, rng: Generator) -> Floats:
        """Draw what a window adds to the log count, as cells enter and leave at the data's rate."""
        kept = self._kept.tolist()
        levels = rng.standard_normal(len(kept)).tolist()
        for frame in range(1, len(kept)):
            fresh = (1 - kept[frame] ** 2) ** 0.5
            levels[frame] = kept[frame] * levels[frame - 1] + fresh * levels[frame]
        return (np.array(levels) - levels[1]) / np.sqrt(self.counts.clip(1))

    def _counted(self, frame: Ints) -> Ints:
        return np.bincount(frame, minlength=len(self.counts))[: len(self.counts)]

    def _growth(self, counts: Ints, reference: Ints | None = None) -> Floats:
        first = (counts if reference is None else reference)[self._frames[0]]
        return np.log(counts.clip(0.5) / max(first, 0.5))

    @property
    def _frames(self) -> Ints:
        """Return the frames from frame 1 on that the data do not lack."""
        return 1 + np.flatnonzero(self.counts[1:])

    def _by_stretch(self, values: Floats) -> Floats:
        stretches = np.array_split(values[self._frames], len(STRETCHES))
        return np.array([stretch.mean() if len(stretch) else 0.0 for stretch in stretches])

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {
            "counts": self.counts,
            "exchanged": self.exchanged,
            "population": self.population,
            "field": self.field,
        }

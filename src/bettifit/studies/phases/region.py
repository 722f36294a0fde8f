"""The grid points that could have made a snapshot, from the summaries of a fixed image."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from bettifit._utils.arrays import Floats, Ints
from bettifit.inference.checks import INTERVAL_LEVEL
from bettifit.inference.folds import FOLDS
from bettifit.inference.joint import Posterior, Support
from bettifit.summaries.diagram_vectors import diagram_vectors
from bettifit.summaries.patterns import nearest_neighbours, pair_correlation

MIN_VIEWS = 60  # with fewer, the region would only be the whole map


class RegionFinder:
    """This learns the posterior over a grid, from views of its runs that are scaled alike."""

    def __init__(
        self, views: Sequence[Sequence[Floats]], points: Ints, shape: tuple[int, ...], unit: float
    ) -> None:
        """Each run has several `views`, and one of the `points` of a grid of that `shape`."""
        self._unit = unit
        self._grid = (np.indices(shape).reshape(len(shape), -1).T + 0.5) / shape
        self._has_runs = np.isin(np.arange(len(self._grid)), points)
        # The views of one run are alike, so they must all be held out together.
        by_fold = [
            [(view, points[run]) for run in range(k, len(views), FOLDS) for view in views[run]]
            for k in range(FOLDS)
        ]
        dealt = [case for row in zip(*by_fold, strict=False) for case in row]
        self._posterior, _ = Posterior.learn(
            np.array([self._summaries(view) for view, _ in dealt]),
            self._grid[[point for _, point in dealt]],
            Support([np.arange(1, side) / side for side in shape]),
        )

    def __call__(self, view: Floats) -> Ints:
        """Return the fewest grid points that hold 90% of the posterior, the likeliest first."""
        description = self._posterior.describe(self._summaries(view)[None])
        rows = description.repeat(len(self._grid), axis=0)
        logs = self._posterior.sampler.density.mixed_log_density(rows, self._grid)
        probabilities = softmax(np.where(self._has_runs, logs, -np.inf))
        order = np.argsort(-probabilities, kind="stable")
        return order[: 1 + np.searchsorted(probabilities[order].cumsum(), INTERVAL_LEVEL)]

    def _summaries(self, view: Floats) -> Floats:
        points = view / self._unit
        sides = points.max(axis=0)
        classical = [pair_correlation(points, sides), nearest_neighbours(points, sides)]
        return np.concatenate([np.log(np.concatenate(classical) + 0.05), diagram_vectors(points)])

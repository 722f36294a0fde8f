"""The centre and spread of many quantities, as smooth functions of a few estimated parameters."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from bettifit.data.arrays import Floats
from bettifit.inference.regression import matern

WIDTH = 0.4  # of the kernel, as a share of a prior
RIDGES = np.geomspace(3e-3, 300, 6)
LEAST_SPREAD = 0.3  # of a quantity's typical spread


class Scatter:
    """Kernel ridge regression of each column, and of the size of its leave-one-out residuals."""

    def __init__(self, places: Floats, targets: Floats) -> None:
        self._places = places
        self._values, self._vectors = np.linalg.eigh(self._kernel(places))
        self._centres, residuals = self._fit(targets)
        # The floor keeps a residual that is nearly 0 by chance from dragging the logarithm down.
        floor = LEAST_SPREAD * np.median(np.abs(residuals), axis=0) + 1e-9
        self._log_spreads, _ = self._fit(np.log(np.abs(residuals) + floor))

    def __call__(self, places: Floats) -> tuple[Floats, Floats]:
        """The centre and the spread of each column, at each of the places."""
        basis = np.pad(self._kernel(places), [(0, 0), (0, 1)], constant_values=1)
        return basis @ self._centres, np.exp(basis @ self._log_spreads)

    def _kernel(self, places: Floats) -> Floats:
        return matern(euclidean_distances(places, self._places) / WIDTH)

    def _fit(self, targets: Floats) -> tuple[Floats, Floats]:
        """Coefficients, then the mean, at each column's best ridge; and the residuals."""
        mean = targets.mean(axis=0)
        rotated, squares = self._vectors.T @ (targets - mean), self._vectors**2
        coefficients, residuals = np.zeros_like(targets), np.full_like(targets, np.inf)
        for ridge in RIDGES:
            inverse = 1 / (self._values + ridge)
            solved = self._vectors @ (inverse[:, None] * rotated)
            left_out = solved / (squares @ inverse)[:, None]
            better = (left_out**2).sum(axis=0) < (residuals**2).sum(axis=0)
            coefficients[:, better], residuals[:, better] = solved[:, better], left_out[:, better]
        return np.vstack([coefficients, mean]), residuals

"""How far a run's crocker is from the data's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bettifit.data.arrays import Floats
from bettifit.kernels.compiling import reordering_kernel


def by_dimension(crockers: NDArray[Any]) -> NDArray[Any]:
    """Crockers (count, frames, scales, 2) as (count, 2, entries), the form that distances take."""
    return np.ascontiguousarray(crockers.reshape(len(crockers), -1, 2).transpose(0, 2, 1))


def crocker_distances(simulated: NDArray[Any], observed: NDArray[Any]) -> Floats:
    """(observed, simulated): absolute differences, each Betti number's over its largest value in
    the observed crocker, or over 1 where that is 0. This is the distance of TOPAZ.
    """
    largest = np.maximum(observed.max(axis=2), 1).astype(np.float64)
    distances = np.zeros((len(observed), len(simulated)))
    _add_differences(simulated, observed, largest, distances)
    return distances


@reordering_kernel
def _add_differences(
    simulated: NDArray[Any], observed: NDArray[Any], largest: Floats, distances: Floats
) -> None:
    for i in range(len(observed)):
        for j in range(len(simulated)):
            for dim in range(2):
                total = np.float32(0)  # whole numbers, and so exact, up to 16 million
                for k in range(observed.shape[2]):
                    total += abs(np.float32(simulated[j, dim, k]) - np.float32(observed[i, dim, k]))
                distances[i, j] += total / largest[i, dim]

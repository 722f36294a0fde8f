"""How far a run's summaries are from the data's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bettifit.data.arrays import Floats
from bettifit.data.errors import InputError


def crocker_distance(simulated: NDArray[Any], observed: NDArray[Any]) -> float:
    """Absolute differences, each Betti number's over its largest value in the data (TOPAZ)."""
    return float(
        sum(
            np.abs(simulated[..., dim] - observed[..., dim]).sum() / (observed[..., dim].max() or 1)
            for dim in range(observed.shape[-1])
        )
    )


def scaled_distances(simulated: Floats, observed: Floats) -> Floats:
    """Euclidean distances of rows (runs, summaries), with each summary over its spread.

    A row with a NaN is a failed run: its distance is NaN, and it sets no spread.
    """
    if np.isnan(observed).any():
        raise InputError(
            f"Observed summary {np.flatnonzero(np.isnan(observed))[0]} is NaN, so no run can be "
            "compared with it. Leave that summary out."
        )
    failed = np.isnan(simulated).any(axis=1)
    distances = np.full(len(simulated), np.nan)
    if not failed.all():
        good = simulated[~failed]
        # Not by the deviation, which rounding leaves above 0 for a constant.
        varies = np.ptp(good, axis=0) > 0
        gaps = (good - observed)[:, varies] / good[:, varies].std(axis=0)
        distances[~failed] = np.linalg.norm(gaps, axis=1)
    return distances

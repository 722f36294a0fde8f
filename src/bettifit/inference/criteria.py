"""BIC and AIC as TOPAZ computes them, from one run at the posterior median."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Criteria(NamedTuple):
    bic: float
    aic: float


def information_criteria(
    simulated: NDArray[Any], observed: NDArray[Any], *, parameters: int
) -> Criteria:
    """Treats every entry as an independent normal residual, which a crocker's are not."""
    entries = observed.size
    variance = float(np.mean(np.square(simulated - observed, dtype=np.float64)))
    misfit = entries * (math.log(2 * math.pi * variance) + 1) if variance else -math.inf
    return Criteria(bic=misfit + parameters * math.log(entries), aic=misfit + 2 * parameters)

"""How closely cells sit."""

import numpy as np
from scipy.spatial import KDTree

from bettifit.data.arrays import Floats


def spacing(positions: Floats) -> float:
    """The median distance from a cell to its nearest neighbour."""
    return float(np.median(KDTree(positions).query(positions, k=[2])[0]))

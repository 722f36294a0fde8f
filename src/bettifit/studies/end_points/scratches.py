"""Noticing a scratch that was not stated, which an even start would explain by attraction."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.wording import as_options, number
from bettifit.observation.cleaning import refuse
from bettifit.studies.end_points.assay import Series

CELLS_A_TILE, MAX_TILES = 4, 40  # on average; along a side
MAX_FILL = 0.35  # of a band, beside the density on either side
MIN_MISSING = 30  # cells
MAX_WIDTH = 2 / 3  # of the image
MAX_PATCHINESS = 0.6  # of the density around a band: its coefficient of variation, beyond chance


class Band(NamedTuple):
    """A strip that crosses a whole image."""

    axis: int  # across it
    low: float
    high: float


def bare_band(points: Floats) -> Band | None:
    """Return the barest band along x or y that has an even lawn of cells on both sides."""
    sides = np.ptp(points[:, :2], axis=0)
    tile = (CELLS_A_TILE * sides.prod() / len(points)) ** 0.5
    bins = np.round(sides / tile).clip(1, MAX_TILES).astype(int)
    counts, edges = np.histogramdd(points[:, :2], bins)
    found, most = None, float(MIN_MISSING)
    for axis, rows in enumerate((counts, counts.T)):
        for first, end in combinations(range(1, len(rows)), 2):
            inside, around = rows[first:end], np.vstack([rows[:first], rows[end:]])
            missing = around.mean() * inside.size - inside.sum()
            is_bare = inside.mean() < MAX_FILL * min(rows[:first].mean(), rows[end:].mean())
            is_even = around.var() - around.mean() < (MAX_PATCHINESS * around.mean()) ** 2
            if missing > most and is_bare and is_even and len(inside) <= MAX_WIDTH * len(rows):
                found, most = Band(axis, edges[axis][first], edges[axis][end]), missing
    return found


def refuse_unstated_scratch(wells: Sequence[Series]) -> None:
    """Ask for the start if half or more of the wells seem to have been scratched."""
    images = [well.images[0].cells for well in wells if well.first is None]
    scratched = [(cells, band) for cells in images if (band := bare_band(cells.positions))]
    if scratched and 2 * len(scratched) >= len(images):
        cells, (axis, low, high) = scratched[0]
        refuse(
            cells,
            f"a band from {'xy'[axis]} = {number(low)} to {number(high)} is nearly bare, and cells "
            "that were seeded evenly would have to attract each other to leave it. If it was a "
            f"scratch, give its first width, as in {as_options(start='scratch', start_width=500)}, "
            f"or a first image. If not, give {as_options(start='even')}.",
        )

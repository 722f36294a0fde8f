"""The figure of a fit to fixed images: the clusters and loops that tell the models apart."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from bettifit._utils.arrays import Floats
from bettifit._utils.wording import number
from bettifit.report.drawings.fit import draw_shapes
from bettifit.report.page import Chart, rounded, tidy, with_unit
from bettifit.report.style import INK
from bettifit.studies.fit.result import FitResult
from bettifit.topology import loops
from bettifit.topology.inputs import MAX_DENSE

MAX_LOOPS, MAX_MODELS = 25, 3
MIN_CLUSTER = 3  # cells


def telling_shapes(result: FitResult, colours: Mapping[str, str]) -> Chart:
    """Chart one image of the data beside the best runs, with its clusters and its loops."""
    fit, length = result.movie, result.movie.prepared.units[0]
    assert fit.telling
    by_probability = sorted(result.models.items(), key=lambda item: -item[1].probability)
    best = [(name, model.best.movie.tracks) for name, model in by_probability if model.best]
    shown = [("your cells", fit.data.tracks), *best[:MAX_MODELS]]
    parts = []
    for name, tracks in shown:
        points = tracks.positions[tracks.frame == fit.telling.image]
        cycles = _cycles(points, fit.telling.loops)
        rows = np.concatenate([np.arange(len(points)), *cycles])
        loop = np.arange(1 + len(cycles)).repeat([len(points), *map(len, cycles)])
        x, y = rounded(points[rows, :2]).T
        cluster = _clusters(points, fit.telling.clusters)[rows]
        named = ("image", name), ("loop", loop), ("cluster", cluster)
        parts.append(tidy(*named, (with_unit("x", length), x), (with_unit("y", length), y)))
    caption = (
        f"One image beside the simulations that are most like it. Cells of one colour form a "
        f"cluster, in which each is within {number(fit.telling.clusters)} {length} of another. The "
        f"outlines are the loops that are open at {number(fit.telling.loops)} {length}. "
        f"These are the scales {fit.telling.because}."
    )
    titles = [(name, colours.get(name, INK)) for name, _ in shown]
    return draw_shapes("clusters and loops", caption, pd.concat(parts), titles)


def _clusters(points: Floats, scale: float) -> np.ndarray:
    """Number the clusters from 1, and give 0 to cells that are nearly alone."""
    tree = KDTree(points)
    labels = connected_components(tree.sparse_distance_matrix(tree, scale))[1]
    return np.where(np.bincount(labels)[labels] >= MIN_CLUSTER, labels + 1, 0)


def _cycles(points: Floats, scale: float) -> list[np.ndarray]:
    found = loops(points, most=4 * MAX_LOOPS) if 3 < len(points) <= MAX_DENSE // 4 else []
    return [loop.cells for loop in found if loop.birth <= scale < loop.death][:MAX_LOOPS]

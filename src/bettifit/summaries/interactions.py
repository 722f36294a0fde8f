"""How cells sit, move and accelerate relative to their neighbours, by distance.

Accelerations are regressed on the neighbours in each ring, as in stochastic force inference
(Frishman and Ronceray 2020). Coarse frames and measurement error bias the coefficients, which
does no harm: simulations are measured in the same way.
"""

import math
from collections.abc import Iterator

import numpy as np

from bettifit.data.arrays import Floats, Ints, Singles
from bettifit.kernels.compiling import kernel
from bettifit.kernels.lanes import WIDTH, accumulate, load, only_lane
from bettifit.summaries import steps, traits
from bettifit.summaries.paths import Paths, dot, log_quantiles, norm, unit
from bettifit.summaries.traits import Trait

# Outer radii, in cell spacings. Alignment, being weak, is pooled over bands of several rings.
RINGS = np.array([0.25, 0.375, 0.5, 0.75, 1, 1.5, 2, 2.75, 4, 5.5, 7, 9, 13, 20])
_BAND_STARTS = np.array([0, 5, 8, 11])
_RESOLUTION = 8  # every radius is a whole number of eighths
_BEYOND = int(RINGS[-1] * _RESOLUTION)
_RING_AT = np.searchsorted(RINGS * _RESOLUTION, np.arange(_BEYOND + 1), side="right").astype("u1")


def _spans(outer: Floats) -> list[str]:
    return [f"at {a:g} to {b:g} cell spacings" for a, b in zip([0, *outer], outer, strict=False)]


_RING_NAMES = _spans(RINGS)
_BAND_NAMES = _spans(RINGS[[*(_BAND_STARTS[1:] - 1), -1]])


# What is summed over a ring: a count, the direction to each cell, and what the cell carries.
_COUNT, _TOWARDS_X, _TOWARDS_Y, _CARRIED, _SUMS = 0, 1, 2, 3, 11
_BAND_OF = np.searchsorted(_BAND_STARTS, np.arange(len(RINGS)), side="right") - 1


@kernel
def _sum_rings(
    positions: Singles, starts: Ints, carried: Singles, rings: Singles, bands: Singles
) -> None:
    """Fill `rings` and `bands`, both (sums, ring or band, cells), from each cell's neighbours."""
    own = np.zeros((len(RINGS) + 1, WIDTH), np.float32)  # the last ring is out of reach
    towards = np.zeros((2, len(carried)), np.float32)
    place = np.zeros(len(carried), np.uint32)
    along_x, along_y = only_lane(_TOWARDS_X), only_lane(_TOWARDS_Y)
    for frame in range(len(starts) - 1):
        first, cells = starts[frame], starts[frame + 1] - starts[frame]
        xs, ys = positions[0, first : first + cells], positions[1, first : first + cells]
        for i in range(cells):
            for j in range(cells):
                dx, dy = xs[j] - xs[i], ys[j] - ys[i]
                r = math.sqrt(dx * dx + dy * dy + np.float32(1e-20))
                towards[0, j], towards[1, j] = dx / r, dy / r
                place[j] = np.int32(min(r * np.float32(_RESOLUTION), np.float32(_BEYOND)))
            place[i] = _BEYOND
            for j in range(cells):
                direction = towards[0, j] * along_x + towards[1, j] * along_y
                accumulate(own, _RING_AT[place[j]], 0, load(carried, first + j, 0) + direction)
            for ring in range(len(RINGS)):
                for value in range(_CARRIED):
                    rings[value, ring, first + i] = own[ring, value]
                for value in range(_SUMS):
                    bands[value, _BAND_OF[ring], first + i] += own[ring, value]
                    own[ring, value] = 0


def interactions(paths: Paths) -> Iterator[tuple[Trait, str, float]]:
    velocity = paths.move(-1, 1)
    heading = unit(velocity)
    headed = ~np.isnan(heading[0])
    (x, y), (u, v) = heading, velocity = np.where(headed, [heading, velocity], 0)
    carried = np.zeros((len(headed), WIDTH), np.float32)
    carried[:, _COUNT] = 1
    carried[:, _CARRIED:_SUMS].T[:] = headed, x, y, x * x - y * y, 2 * x * y, x * u, x * v, y * v
    rings = np.zeros((_CARRIED, len(RINGS), len(headed)), np.float32)
    bands = np.zeros((_SUMS, len(_BAND_STARTS), len(headed)), np.float32)
    positions = np.ascontiguousarray(paths.less_frame_mean(paths.positions), np.float32)
    _sum_rings(
        positions, steps.starts_of(paths.frame, np.unique(paths.frame)), carried, rings, bands
    )
    count, towards = rings[_COUNT], rings[_TOWARDS_X:]
    followed, headings, axes, (xu, xv, yv) = bands[3], bands[4:6], bands[6:8], bands[8:]

    neighbours = np.log((count.sum(axis=1) + 1) / max(len(headed), 1))
    yield from _each(traits.CROWDING, _RING_NAMES, neighbours)
    pairs = followed @ headed + 1
    yield from _each(traits.POLAR, _BAND_NAMES, (headings[0] @ x + headings[1] @ y) / pairs)
    nematic = axes[0] @ (x * x - y * y) + axes[1] @ (2 * x * y)
    yield from _each(traits.NEMATIC, _BAND_NAMES, nematic / pairs)
    approach = (bands[1] @ x + bands[2] @ y) / (bands[0] @ headed + 1)
    yield from _each(traits.APPROACH, _BAND_NAMES, approach)

    across = np.stack([-y, x])[:, None]
    flow = np.stack([x * xu + y * xv, x * xv + y * yv])  # Σ (own heading · theirs) their velocity
    mean_heading = headings / np.maximum(followed, 1)
    causes = [
        (traits.ATTRACTION, _RING_NAMES, towards),
        (traits.ALIGNING, _BAND_NAMES, across * dot(across, flow)),
        (traits.FOLLOWING, _BAND_NAMES, across * dot(across, mean_heading)),
        (
            traits.DRIVE,
            ["beside aligned neighbours"],
            (heading * dot(heading, flow[:, :3].sum(1)))[:, None],
        ),
        (
            traits.DRIVE,
            ["when slow", "when fast"],
            np.stack([velocity, velocity * dot(velocity, velocity)], axis=1),
        ),
    ]
    # A clump's cells shake faster than frames can show, and would drown out all the others.
    weight = headed / (1 + count[:3].sum(axis=0))
    design: Floats = np.concatenate([cause for _, _, cause in causes], axis=1, dtype=np.float64)
    for lag in (1, 3):
        effects, missed = _regress(paths.less_frame_mean(paths.bend(lag)), design, weight)
        labels = ((trait, name) for trait, names, _ in causes for name in names)
        for (trait, name), effect in zip(labels, effects, strict=True):
            yield trait, f"{name}, over {2 * lag} frames", effect
        yield traits.UNEXPLAINED, f"over {2 * lag} frames", missed


def _each(trait: Trait, names: list[str], values: Floats) -> Iterator[tuple[Trait, str, float]]:
    return ((trait, name, value) for name, value in zip(names, values, strict=True))


def _regress(bend: Floats, design: Floats, weight: Floats) -> tuple[Floats, float]:
    """Ridge coefficients of `design` (2, causes, cells), and the log of the typical residual."""
    # A mistracked cell, or one that bounces off a wall, bends far more than any force explains.
    wildness = norm(bend) / (5 * np.exp(log_quantiles(norm(bend), (0.5,))))
    weight = np.nan_to_num(weight / np.sqrt(1 + wildness**2))
    weighted, target = design * weight, np.nan_to_num(bend) * weight
    gram = sum(axis @ axis.T for axis in weighted) + np.eye(design.shape[1])
    effects = np.linalg.solve(gram, sum(a @ b for a, b in zip(weighted, target, strict=True)))
    return effects, log_quantiles(norm(bend - effects @ design), (0.5,))[0]

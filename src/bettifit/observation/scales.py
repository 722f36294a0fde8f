"""What a fit takes from a real movie before simulating: its start, scales, pixels and depth."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from bettifit._utils.arrays import Floats, Ints
from bettifit.data.cell_types import type_codes
from bettifit.data.setup import Cells, Scales, spacing
from bettifit.data.tracks import Tracks
from bettifit.summaries import steps
from bettifit.summaries.crocker import heading_lag, spread_over
from bettifit.summaries.pairing import median_step, paired


def is_one_layer(tracks: Tracks) -> bool:
    """Tell whether cells lie side by side and keep their height, so that z says next to nothing."""
    level = []
    for frame in spread_over(np.flatnonzero(np.bincount(tracks.frame) > 1), 12):
        cloud = tracks.positions[tracks.frame == frame]
        beside = KDTree(cloud[:, :2]).query(cloud[:, :2], k=2)[1]  # each cell, and its neighbour
        x, y, z = np.ptp(cloud[beside], axis=1).T
        level.append(z <= np.hypot(x, y) / 4)
    earlier = steps.ancestors(steps.predecessors(tracks), heading_lag(tracks))
    *across, up = np.nanmean(np.abs(steps.displacements(tracks, earlier)), axis=0)
    return bool((not level or np.concatenate(level).mean() > 0.5) and up <= np.mean(across) / 2)


def is_slab(tracks: Tracks) -> bool:
    """Tell whether the field is thin and cells stay in it.

    In a mere view into a larger volume, tracks end at its faces.
    """
    sides = steps.extent(tracks)
    thinnest, middle, _ = np.argsort(sides)
    if sides[thinnest] > sides[middle] / 2:
        return False
    previous = steps.predecessors(tracks)
    if (previous == steps.NONE).all():
        return True
    height = (tracks.positions[:, thinnest] - tracks.positions[:, thinnest].min()) / sides[thinnest]
    entering_if_open = np.abs(height - height[previous])[previous != steps.NONE].mean()
    later = tracks.frame > tracks.frame[0]
    begun, deep = (previous == steps.NONE)[later], np.abs(height - 0.5)[later] < 0.25
    # Tracks also break by mistake, as often deep inside as anywhere.
    entering = begun.mean() - begun[deep].sum() / max(deep.sum(), 1)
    return bool(entering < entering_if_open / 2)


VELOCITY_FRAMES = 3
MISPAIRED_FACTOR = 1.25  # once steps are this much longer than those of pairs, many pairs are wrong


def start_of(tracks: Tracks, types: Collection[str] | None = None) -> tuple[Cells, Floats]:
    """Return the cells of frame 0, and the standard error of each one's velocity.

    Velocities are averaged over the next few steps. An error is along one axis, or in 3D each.
    """
    assert tracks.interval is not None
    positions = tracks.positions[tracks.frame == 0]
    velocities = np.full_like(positions, np.nan)
    previous = steps.predecessors(tracks)
    for lag in range(1, velocity_frames(tracks) + 1):
        earlier = steps.ancestors(previous, lag)
        moving = steps.displacements(tracks, earlier) / (lag * tracks.interval)
        rows = np.flatnonzero((tracks.frame == lag) & (earlier != steps.NONE))
        velocities[earlier[rows]] = moving[rows]
    # How much such an average changes to the next shows both its noise and its lag.
    changes = (moving - moving[earlier])[tracks.frame == 2 * lag] / math.sqrt(2)
    errors = _shrink(velocities[:, :2], changes[:, :2])
    if positions.shape[1] == 3:  # z is seen worse, and may be moved along less
        errors = np.column_stack([errors, errors, _shrink(velocities[:, 2:], changes[:, 2:])])
    order = np.lexsort(positions.T)  # so that renaming the tracks changes nothing
    codes = type_codes(tracks, types)[order] if types else None
    return Cells(positions[order], np.nan_to_num(velocities[order]), codes), errors[order]


def _shrink(velocities: Floats, changes: Floats) -> Floats:
    """Return each cell's error, and shrink the velocities so that adding it makes none faster."""
    typical = _root_mean_square(velocities, otherwise=0.0)
    error = min(_root_mean_square(changes, otherwise=typical), typical)
    velocities *= math.sqrt(1 - (error / typical) ** 2) if typical else 0.0
    # Of a cell whose track ends at once, we know only that it moves as others do.
    return np.where(np.isnan(velocities[:, 0]), typical, error)


def start_without_ids(
    tracks: Tracks, speed: float, types: Collection[str] | None = None
) -> tuple[Cells, Floats]:
    """Return the start from paired detections. If many pairs are wrong, cells head anywhere."""
    cells, errors = start_of(paired(tracks), types)
    if mispairing(tracks) < MISPAIRED_FACTOR:
        return cells, errors
    unknown = np.full(len(errors), speed / math.sqrt(tracks.positions.shape[1]))
    return replace(cells, velocities=np.zeros_like(cells.velocities)), unknown


def mispairing(tracks: Tracks) -> float:
    """Return how many times longer the cells' steps are than those between paired detections."""
    chains = paired(tracks)
    moved = steps.displacements(chains, steps.predecessors(chains))
    seen = float(np.nanmedian(np.linalg.norm(moved, axis=1)))
    return max(median_step(tracks, _first_spacing(tracks)) / seen, 1.0) if seen else 1.0


def velocity_frames(tracks: Tracks) -> int:
    """Return how many steps make up a starting velocity."""
    return min(VELOCITY_FRAMES, int(tracks.frame[-1] + 1) // 4)


def _root_mean_square(values: Floats, *, otherwise: float) -> float:
    known = values[~np.isnan(values)]
    return math.sqrt(np.mean(known**2)) if known.size else otherwise


def scales_of(tracks: Tracks, lag: int) -> Scales:
    """Return the spacing of frame 0, the mean speed over a few frames, and tracks' roughness."""
    assert tracks.interval is not None
    previous, lag = steps.predecessors(tracks), min(lag, VELOCITY_FRAMES)
    moved = steps.displacements(tracks, steps.ancestors(previous, lag))
    speed = float(np.nanmean(np.linalg.norm(moved, axis=1))) / (lag * tracks.interval)
    step = steps.displacements(tracks, previous)
    bends = np.abs(step - step[previous])
    bends = bends[~np.isnan(bends)]
    # Kicks of strength σ change each step by a normal draw of mean size 2σ√(dt/π).
    noise = bends.mean() / 2 * math.sqrt(math.pi / tracks.interval) if bends.size else 0.0
    floor = 1e-3 * speed * math.sqrt(tracks.interval)
    step_length = float(np.nanmean(np.linalg.norm(step, axis=1)))
    length = _first_spacing(tracks)
    return Scales(
        length=length, speed=speed, step_length=step_length, noise=max(float(noise), floor)
    )


def scales_without_ids(tracks: Tracks) -> Scales:
    """Return the scales of paired detections, corrected for the long steps that pairing misses."""
    seen, factor = scales_of(paired(tracks), heading_lag(paired(tracks))), mispairing(tracks)
    return replace(
        seen,
        speed=seen.speed * factor,
        step_length=seen.step_length * factor,
        noise=seen.noise * factor,
    )


def _first_spacing(tracks: Tracks) -> float:
    return spacing(np.unique(tracks.positions[tracks.frame == 0], axis=0))


def tightest_spacing(tracks: Tracks, frames: Ints, population: Ints) -> float:
    """Return the least median spacing in the frames, had the whole population been seen."""
    clouds = {frame: tracks.positions[tracks.frame == frame] for frame in frames}
    # The square root in 3D too: it holds for a slab, and errs on the tight side for a cube.
    spacings = (
        spacing(cloud) * math.sqrt(len(cloud) / population[frame])
        for frame, cloud in clouds.items()
        if len(cloud) > 1
    )
    return min(spacings, default=0.0)


def pixel_of(tracks: Tracks, step_length: float) -> tuple[float, ...] | None:
    """Return the grid that positions are rounded to, if it is coarse enough to show.

    Its side is 0 along a free axis. The planes of z are a grid of their own, and may be few.
    """
    x, y, *depth = tracks.positions.T
    flat = [_grid_of(axis, step_length, fewest_gaps=5) for axis in (x, y)]
    grids = [flat if all(flat) else [0.0, 0.0], *([_grid_of(z, step_length, 1)] for z in depth)]
    sides = tuple(side if max(grid) > step_length / 50 else 0.0 for grid in grids for side in grid)
    return sides if any(sides) else None


def _grid_of(values: Floats, step_length: float, fewest_gaps: int) -> float:
    gaps = np.diff(np.unique(values))
    gaps = gaps[gaps > 1e-6 * step_length]  # not those of floating-point rounding
    if len(gaps) < fewest_gaps:
        return 0.0
    multiples = gaps / np.quantile(gaps, 0.1, method="lower")
    near = multiples < 5.5
    if np.mean(np.abs(multiples - multiples.round())[near] < 0.1) < 0.9 or near.sum() < fewest_gaps:
        return 0.0
    return float(gaps[near].sum() / multiples[near].round().sum())

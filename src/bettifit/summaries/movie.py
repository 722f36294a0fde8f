"""What a fit takes from a real movie before simulating: its start, scales and pixels."""

import math

import numpy as np

from bettifit.data.arrays import Floats, Ints
from bettifit.data.neighbours import spacing
from bettifit.data.setup import Cells, Scales
from bettifit.data.tracks import Tracks
from bettifit.summaries import steps

VELOCITY_FRAMES = 3


def start_of(tracks: Tracks) -> tuple[Cells, Floats]:
    """The cells of frame 0, with velocities averaged over their next few steps; and for each
    cell, the standard error of that velocity along an axis.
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
    typical = _root_mean_square(velocities, otherwise=0.0)
    error = min(_root_mean_square(changes, otherwise=typical), typical)
    # Shrunk so that adding the error back makes the cells no faster than they were seen to be.
    velocities *= math.sqrt(1 - (error / typical) ** 2) if typical else 0.0
    # Of a cell whose track ends at once, we know only that it moves as others do.
    errors = np.where(np.isnan(velocities[:, 0]), typical, error)
    order = np.lexsort(positions.T)  # so that renaming the tracks changes nothing
    return Cells(positions[order], np.nan_to_num(velocities[order])), errors[order]


def velocity_frames(tracks: Tracks) -> int:
    """How many steps make up a starting velocity."""
    return min(VELOCITY_FRAMES, int(tracks.frame[-1] + 1) // 4)


def _root_mean_square(values: Floats, *, otherwise: float) -> float:
    known = values[~np.isnan(values)]
    return math.sqrt(np.mean(known**2)) if known.size else otherwise


def scales_of(tracks: Tracks, lag: int) -> Scales:
    """The spacing of frame 0, the mean speed over a few frames, and the roughness of tracks."""
    assert tracks.interval is not None
    first = np.unique(tracks.positions[tracks.frame == 0], axis=0)
    previous, lag = steps.predecessors(tracks), min(lag, VELOCITY_FRAMES)
    moved = steps.displacements(tracks, steps.ancestors(previous, lag))
    speed = float(np.nanmean(np.linalg.norm(moved, axis=1))) / (lag * tracks.interval)
    step = steps.displacements(tracks, previous)
    bends = np.abs(step - step[previous])
    bends = bends[~np.isnan(bends)]
    # Kicks of strength σ change each step by a normal draw of mean size 2σ√(dt/π).
    noise = bends.mean() / 2 * math.sqrt(math.pi / tracks.interval) if bends.size else 0.0
    floor = 1e-3 * speed * math.sqrt(tracks.interval)
    stride = float(np.nanmean(np.linalg.norm(step, axis=1)))
    return Scales(length=spacing(first), speed=speed, stride=stride, noise=max(float(noise), floor))


def tightest_spacing(tracks: Tracks, frames: Ints, population: Ints) -> float:
    """The least median spacing in the frames, had all of the population been seen in each."""
    clouds = {frame: tracks.positions[tracks.frame == frame] for frame in frames}
    spacings = (
        spacing(cloud) * math.sqrt(len(cloud) / population[frame])
        for frame, cloud in clouds.items()
        if len(cloud) > 1
    )
    return min(spacings, default=0.0)


def pixel_of(tracks: Tracks, stride: float) -> tuple[float, ...] | None:
    """The grid that positions are rounded to, along each axis, if it is coarse enough to show."""
    sides = []
    for axis in tracks.positions.T:
        gaps = np.diff(np.unique(axis))
        gaps = gaps[gaps > 1e-6 * stride]  # not those of floating-point rounding
        multiples = gaps / np.quantile(gaps, 0.1, method="lower")
        near = multiples < 5.5
        if np.mean(np.abs(multiples - multiples.round())[near] < 0.1) < 0.9 or near.sum() < 5:
            return None
        sides.append(float(gaps[near].sum() / multiples[near].round().sum()))
    return tuple(sides) if max(sides) > stride / 50 else None

"""A start that the user gives to a simulation, as positions or as the first frame of a movie."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import SeedSequence

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.data.cell_types import type_codes
from bettifit.data.setup import MAX_CELLS, MAX_DETECTIONS, Cells, Setup
from bettifit.data.tracks import Tracks
from bettifit.io import READABLE, read_tracks
from bettifit.io.tables.plausibility import require_true_positions
from bettifit.summaries import steps
from bettifit.topology.inputs import as_points

MARGIN = 1e-6  # of the field, by which rounding may put a cell outside it


def first_frames(given: Any, options: Mapping[str, Any] | None = None) -> Tracks:
    """Return a start as tracks. A file or a table is read with these `options`."""
    is_positions = isinstance(given, np.ndarray) and given.ndim != 3
    if isinstance(given, READABLE) and not is_positions:
        return require_true_positions(read_tracks(given, **options or {}))
    if isinstance(given, Tracks):
        return given
    if (positions := as_points(given, "start")).shape[1] not in (2, 3):
        raise InputError(
            f"The start has the shape {positions.shape}. Give (cells, 2) or (cells, 3)."
        )
    return Tracks.from_positions(positions[None])


def first_positions(tracks: Tracks) -> Floats:
    """Return the positions in the first frame."""
    return tracks.positions[tracks.frame == tracks.frame[0]]


def starting_from(setup: Setup, tracks: Tracks, seed: SeedSequence) -> Setup:
    """Return the set-up with these cells at the start, and with no others added later.

    A cell sets out as it does in the tracks, or else in a random direction.
    """
    positions, frames = first_positions(tracks), len(setup.population)
    if positions.shape[1] != len(setup.field):
        raise InputError(f"The start is {positions.shape[1]}D, and the field {len(setup.field)}D.")
    if len({tracks.length_unit, setup.placement.length_unit} - {None}) > 1:
        raise InputError(
            f"The start is in {tracks.length_unit}, and the field in "
            f"{setup.placement.length_unit}. Convert it."
        )
    if len(positions) > MAX_CELLS or len(positions) * frames > MAX_DETECTIONS:
        raise InputError(f"The start has {len(positions):,} cells, which is too many. Crop it.")
    shares = (positions - setup.corner) / setup.field
    if shares.min() < -MARGIN or shares.max() > 1 + MARGIN:
        ends = zip(setup.corner, setup.corner + setup.field, strict=True)
        sides = " by ".join(f"{low:.4g} to {high:.4g}" for low, high in ends)
        raise InputError(f"Some cells of the start lie outside the field, {sides}. Move them in.")
    setup = replace(
        setup, population=np.full(frames, len(positions)), census=None, start_error=None
    )
    drawn = setup.draw_start(np.random.default_rng(seed))
    previous = steps.predecessors(tracks)
    stepped = np.flatnonzero((previous != steps.NONE) & (previous < len(positions)))
    moved = tracks.positions[stepped] - tracks.positions[previous[stepped]]
    drawn.velocities[previous[stepped]] = moved / (tracks.interval or setup.interval)
    types = drawn.types
    if setup.cell_types and types is not None:
        known = type_codes(tracks, setup.cell_types)[: len(positions)]
        types = np.where(known >= 0, known, types)
    return replace(setup, start=Cells(shares.clip(0, 1) * setup.field, drawn.velocities, types))

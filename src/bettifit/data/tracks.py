"""Cell positions over time, from a tracker or a simulator."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bettifit.data.arrays import Floats, Ints

UNTRACKED = -1


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Where tracks came from, and what was decided on the way in."""

    source: str = "the tracks"
    format: str = "arrays"
    columns: Mapping[str, str] = field(default_factory=dict)  # role -> the table's own name
    left_out: Mapping[str, int] = field(default_factory=dict)  # reason -> rows
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Tracks:
    """One entry for each detection, sorted by frame and then by track."""

    frame: Ints
    track: Ints  # from 0, or UNTRACKED
    positions: Floats  # (detections, dimensions)
    interval: float | None = None  # time from one frame number to the next, where known
    length_unit: str | None = None
    time_unit: str | None = None
    angle: Floats | None = None  # a table's `angle` column, as written
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def from_positions(cls, positions: Floats, *, dt: float | None = None) -> "Tracks":
        """Make tracks from an array (frames, cells, dimensions), with NaN for an absent cell."""
        frame, track = np.nonzero(~np.isnan(positions[..., 0]))
        return cls(frame=frame, track=track, positions=positions[frame, track], interval=dt)

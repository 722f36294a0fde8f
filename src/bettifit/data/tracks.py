"""Cell positions over time, from a tracker or a simulator."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import bettifit
from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.errors import InputError
from bettifit._utils.wording import as_html

if TYPE_CHECKING:
    import pandas as pd

UNTRACKED = -1
NO_PARENT = -1


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A reading records where tracks came from, and what was decided on the way in."""

    source: str = "the tracks"
    format: str = "arrays"
    columns: Mapping[str, str] = field(default_factory=dict)  # role -> the table's own name
    left_out: Mapping[str, int] = field(default_factory=dict)  # reason -> rows
    notes: tuple[str, ...] = ()
    shifted_to_origin: bool = False  # the steps are true, but not the places of the cells
    overlaid: int = 1  # the movies that were laid over each other, whose cells never met
    # The columns that told this movie from others in its file, and those that state its
    # condition: the table's own name -> the value in this movie.
    labels: Mapping[str, str] = field(default_factory=dict)
    condition: str | None = None  # the values of the columns that state it, joined by ", "


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Tracks:
    """Cell positions over time, from a tracker or a simulator.

    There is an entry for each detection, sorted by frame and then by track. `read_tracks`,
    `simulate`, `from_positions` and `from_dataframe` make them.

    Attributes
    ----------
    frame : array (detections,) of int
        The frame number of each detection.
    track : array (detections,) of int
        Its cell, as a code from 0, or -1 if it is in no track.
    positions : array (detections, 2 or 3)
        Its x, y and any z, in `length_unit`.
    interval : float or None
        The time from one frame number to the next, in `time_unit`, if it is known.
    length_unit, time_unit : str or None
        The units, if they are known.
    angle : array (detections,) or None
        A table's `angle` column, as written.
    track_ids : array or None
        The id that the file gives to each code in `track`.
    parents : array of int or None
        The code that each code descends from, or -1.
    cell_type : array (detections,) or None
        The type of each detection, as text or None.
    reading : Reading
        Where the tracks came from, and what was decided while they were read.

    Examples
    --------
    >>> tracks = Tracks.from_positions([[[0, 0], [9, 9]], [[3, 4], [9, 8]]])
    >>> tracks
    <Tracks: 4 detections, 2 tracks, 2 frames, 2D>
    >>> tracks.frame.tolist(), tracks.track.tolist()
    ([0, 0, 1, 1], [0, 1, 0, 1])
    """

    frame: Ints
    track: Ints
    positions: Floats
    interval: float | None = None
    length_unit: str | None = None
    time_unit: str | None = None
    angle: Floats | None = None
    track_ids: NDArray[Any] | None = None
    parents: Ints | None = None
    cell_type: NDArray[np.object_] | None = None
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def from_positions(cls, positions: ArrayLike, *, dt: float | None = None) -> "Tracks":
        """Make tracks from an array of every cell's position in every frame.

        Parameters
        ----------
        positions : array (frames, cells, 2 or 3)
            The positions, with NaN where a cell is absent. They are copied.
        dt : float, optional
            The time from one frame to the next.

        Returns
        -------
        Tracks
            A track for each cell, with the frames numbered from 0.

        Examples
        --------
        >>> Tracks.from_positions([[[0, 0], [9, 9]], [[3, 4], [np.nan, np.nan]]], dt=10)
        <Tracks: 3 detections, 2 tracks, 2 frames, 2D>
        """
        try:
            grid = np.array(positions, np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"Positions must be an array of numbers: {error}") from error
        if grid.ndim != 3 or grid.shape[2] not in (2, 3):
            raise InputError(f"Need positions (frames, cells, 2 or 3); got {grid.shape}.")
        check_interval(dt)
        frames, cells, dimensions = grid.shape
        frame, track = np.repeat(np.arange(frames), cells), np.tile(np.arange(cells), frames)
        points = grid.reshape(-1, dimensions)
        if not np.isfinite(points).all():
            if np.isinf(points).any():
                raise InputError("Positions must be finite; use NaN for an absent cell.")
            present = np.flatnonzero(~np.isnan(points @ np.ones(dimensions)))
            frame, track, points = frame[present], track[present], points.take(present, axis=0)
        return cls(frame=frame, track=track, positions=points, interval=dt)

    @classmethod
    def from_dataframe(
        cls,
        df: "pd.DataFrame",
        *,
        format: str | None = None,
        columns: Mapping[str, str | None] | None = None,
        pixel_size: float | Sequence[float] | None = None,
        movie: str | None = None,
        interval: float | None = None,
        length_unit: str | None = None,
        time_unit: str | None = None,
    ) -> "Tracks":
        """Make tracks from a table with a row for each detection.

        Parameters
        ----------
        df : DataFrame
            The table, with the columns that a file would have. It is not changed.
        format, columns, pixel_size, movie, interval, length_unit, time_unit
            The options of `read_tracks`.

        Returns
        -------
        Tracks

        Examples
        --------
        >>> import pandas as pd
        >>> table = pd.DataFrame({"frame": [0, 1], "track": 7, "x": [1.0, 4.0], "y": [2.0, 6.0]})
        >>> Tracks.from_dataframe(table, interval=10).speeds().tolist()
        [0.5]
        """
        # The reader lives in `io`, above this package, so it is reached by its public name.
        return bettifit.read_tracks(
            df,
            format=format,
            columns=columns,
            pixel_size=pixel_size,
            movie=movie,
            interval=interval,
            length_unit=length_unit,
            time_unit=time_unit,
        )

    def to_dataframe(self) -> "pd.DataFrame":
        """Make a table with a row for each detection, which `read_tracks` reads back.

        Returns
        -------
        DataFrame
            The columns `frame`, `track_id`, `x` and `y`, and then whatever else is known: `z`, `t`,
            `angle`, `cell_type`, the units and the parents.

        Examples
        --------
        >>> Tracks.from_positions([[[0, 0]], [[3, 4]]], dt=10).to_dataframe()
           frame  track_id    x    y     t
        0      0         0  0.0  0.0   0.0
        1      1         0  3.0  4.0  10.0
        """
        import pandas as pd

        def look_up(values: NDArray[Any], codes: Ints) -> Any:
            if not (codes < 0).any():
                return values[codes]
            # Python's integers are those that pass 64 bits, into which pandas 2 would force them.
            are_huge = len(values) > 0 and isinstance(values[0], int)
            array = pd.arrays.NumpyExtensionArray(values) if are_huge else pd.array(values)
            return array.take(codes, allow_fill=True)

        ids = np.arange(self.track.max(initial=0) + 1) if self.track_ids is None else self.track_ids
        columns = {
            "frame": self.frame,
            "track_id": look_up(ids, self.track),
            **dict(zip("xyz", self.positions.T, strict=False)),
            "t": None if self.interval is None else self.times,
            "angle": self.angle,
            "cell_type": self.cell_type,
            "length_unit": self.length_unit,
            "time_unit": self.time_unit,
        }
        parent_column = "parent_track_id"
        if not pd.Index(ids).is_unique:
            ids, parent_column = np.arange(len(ids)), "parent_branch"
            columns["track_branch"] = look_up(ids, self.track)
        if self.parents is not None:
            columns[parent_column] = look_up(ids, np.append(self.parents, NO_PARENT)[self.track])
        return pd.DataFrame({name: data for name, data in columns.items() if data is not None})

    def take(self, rows: Ints | Bools) -> "Tracks":
        """Select some of the detections.

        Parameters
        ----------
        rows : array of int or bool
            The indices of the detections, in rising order, or a flag for each detection.

        Returns
        -------
        Tracks
            Those detections, with the codes of their tracks unchanged.

        Examples
        --------
        >>> tracks = Tracks.from_positions(np.zeros((5, 3, 2)))
        >>> tracks.take(tracks.frame < 2)
        <Tracks: 6 detections, 3 tracks, 2 frames, 2D>
        """
        rows = np.flatnonzero(rows) if rows.dtype == bool else np.asarray(rows, np.int64)
        return replace(
            self,
            frame=self.frame[rows],
            track=self.track[rows],
            positions=self.positions.take(rows, axis=0),
            angle=None if self.angle is None else self.angle[rows],
            cell_type=None if self.cell_type is None else self.cell_type[rows],
        )

    @property
    def times(self) -> Floats:
        """Return each detection's time since frame 0, in frames if the interval is unknown."""
        return self.frame.astype(np.float64) * (self.interval or 1.0)

    def steps(self) -> tuple[Ints, Ints]:
        """Find the steps, each from a detection to the next of its track.

        Returns
        -------
        start, end : array of int
            The detections that begin and end each step, ordered by track and then by frame.

        Examples
        --------
        >>> start, end = Tracks.from_positions(np.zeros((2, 2, 2))).steps()
        >>> start.tolist(), end.tolist()
        ([0, 1], [2, 3])
        """
        return steps_along(self.track)

    def speeds(self) -> Floats:
        """Measure the speed of each step.

        Returns
        -------
        array of float
            The length of each of `steps()` over the time it took, which is longer across a gap.
            Time is in frames if the interval is unknown.

        Examples
        --------
        >>> Tracks.from_positions([[[0, 0]], [[3, 4]]], dt=2).speeds().tolist()
        [2.5]
        """
        start, end = self.steps()
        lengths: Floats = np.linalg.norm(self.positions[end] - self.positions[start], axis=1)
        return lengths / ((self.frame[end] - self.frame[start]) * float(self.interval or 1))

    def describe(self) -> dict[str, Any]:
        """Say what the tracks hold and how they were read.

        Returns
        -------
        dict
            The counts of detections, tracks, frames, gaps and divisions; the extent and the units;
            and the columns used, the rows left out and the reader's notes. JSON can store it all.

        Examples
        --------
        >>> described = Tracks.from_positions(np.zeros((5, 3, 2))).describe()
        >>> described["tracks"], described["frame_range"]
        (3, [0, 4])
        """
        frames, cells = np.unique(self.frame, return_counts=True)
        start, end = self.steps()
        return {
            "source": self.reading.source,
            "format": self.reading.format,
            "detections": len(self.frame),
            "tracks": self._count_tracks(),
            "untracked": int((self.track == UNTRACKED).sum()),
            "divisions": self._count_divisions(),
            "cell_types": self._count_cell_types(),
            "frames": len(frames),
            "frame_range": value_range(frames),
            "empty_frames": int((np.diff(frames) - 1).sum()),
            "gaps": int((self.frame[end] - self.frame[start] > 1).sum()),
            "cells_per_frame": value_range(cells),
            "dimensions": self.positions.shape[1],
            "extent": dict(zip("xyz", map(value_range, self.positions.T), strict=False)),
            "length_unit": self.length_unit,
            "time_unit": self.time_unit,
            "interval": None if self.interval is None else float(self.interval),
            "columns": dict(self.reading.columns),
            "left_out": dict(self.reading.left_out),
            "notes": list(self.reading.notes),
        }

    def __repr__(self) -> str:
        return f"<Tracks: {self._extent()}>"

    def _repr_html_(self) -> str:
        first = self.take(np.arange(min(len(self.frame), 5))).to_dataframe()
        return as_html(f"Tracks: {self._extent()}", first, len(self.frame))

    def _extent(self) -> str:
        return (
            f"{len(self.frame):,} detections, {self._count_tracks():,} tracks, "
            f"{len(np.unique(self.frame)):,} frames, {self.positions.shape[1]}D"
        )

    def _count_tracks(self) -> int:
        # The branches of a split have their own codes, but count once, as in the table.
        codes = np.unique(self.track[self.track != UNTRACKED])
        return len(codes if self.track_ids is None else set(self.track_ids[codes]))

    def _count_divisions(self) -> int:
        if self.parents is None:
            return 0
        return int((np.bincount(self.parents[self.parents != NO_PARENT]) > 1).sum())

    def _count_cell_types(self) -> dict[str, int]:
        """Count the detections of each type."""
        counts = Counter([] if self.cell_type is None else self.cell_type.tolist())
        return {name: counts[name] for name in sorted(counts.keys() - {None})}


def check_interval(interval: float | None) -> None:
    """Refuse a time between frames that is not a positive, finite number."""
    if interval is not None and not 0 < interval < np.inf:
        raise InputError(f"The time between frames must be a positive number; got {interval}.")


def steps_along(track: Ints) -> tuple[Ints, Ints]:
    """Return each detection that has a next in its track, and that next.

    The detections must be in order of frame.
    """
    order = np.argsort(track, kind="stable")
    track = track[order]
    joined = (track[:-1] == track[1:]) & (track[1:] != UNTRACKED)
    return order[:-1][joined], order[1:][joined]


def value_range(values: NDArray[Any]) -> list[float] | None:
    """Return the least and the greatest of some values as plain numbers, or None if empty."""
    return [values.min().item(), values.max().item()] if len(values) else None

"""A movie as a table of steps, each with all that its cell knew when it took it.

Lengths are in mean steps, so that no finding depends on the units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.arrays import rounded as to_six_digits
from bettifit.data.setup import nearest_distances
from bettifit.data.tracks import Tracks
from bettifit.models.migration.cues import Outline
from bettifit.models.migration.senses import (
    HEADING,
    LAST,
    SENSES,
    STICKING,
    Neighbourhood,
    Sense,
    memories_of,
    sense_movie,
    work_for,
)
from bettifit.summaries.crocker import spread_over
from bettifit.summaries.steps import NONE, Steps, chain_starts, extent, mean, predecessors

MIN_STEPS = 60  # that follow another, for a fit
MAX_STEPS = 120_000  # of a larger movie, an even sample of the cells is fitted
SPACING_FRAMES = 12
MIN_CELLS_COUNTED, STRETCH = 5, 20  # cells; frames
EDGE_STEPS = 2.0  # mean steps from the outline, within which a cell may be lost if it moves out


@dataclass(frozen=True, kw_only=True, eq=False)
class StepTable:
    """The steps that follow another, by cell and then by frame.

    A cell is a track, or a part of one between leaps across the field. Cells are numbered in order
    of where and when they are first seen, so nothing depends on the names of the tracks.
    """

    unit: float  # the mean step, in the movie's unit of length
    tracks: Tracks  # in mean steps, with a track for each cell
    previous: Ints  # for each detection, the one from which its cell stepped there
    start: Ints  # the detection from which each step is taken
    end: Ints

    @classmethod
    def of(cls, movie: Tracks) -> Self:
        """Lay out a movie whose frames count from 0, and whose corner is at about 0."""
        unit = mean(Steps.of(movie).lengths) or 1.0
        cell = _cells_of(movie)
        order = np.lexsort((cell, movie.frame))
        # The last digits depend on the units, and would tip ties one way or the other.
        scaled = replace(movie, track=cell, positions=to_six_digits(movie.positions / unit))
        tracks = replace(scaled, track_ids=None, parents=None).take(order)
        previous = predecessors(tracks)
        end = np.flatnonzero((previous != NONE) & (previous[previous] != NONE))
        rank = np.unique(tracks.track[end], return_inverse=True)[1]
        end = end[rank % (1 + len(end) // MAX_STEPS) == 0]
        end = end[np.argsort(tracks.track[end], kind="stable")]
        return cls(unit=unit, tracks=tracks, previous=previous, start=previous[end], end=end)

    def __len__(self) -> int:
        return len(self.start)

    # The field.

    @property
    def num_frames(self) -> int:
        """The number of frames."""
        return int(self.tracks.frame[-1]) + 1

    @cached_property
    def field(self) -> Floats:
        """The sides of the box from the origin that holds all cells."""
        return np.maximum(self.tracks.positions.max(axis=0), extent(self.tracks)).clip(1e-6)

    @cached_property
    def outline(self) -> Outline:
        """The polygon around all cells."""
        return Outline.around(self.tracks.positions)

    @cached_property
    def depths(self) -> Floats:
        """How far inside the outline each detection lies."""
        blocks = np.array_split(self.tracks.positions, 1 + len(self.previous) // MAX_STEPS)
        return np.concatenate([self.outline.depths(block).min(axis=1) for block in blocks])

    @property
    def margin(self) -> float:
        """The depth within which a cell is at the edge."""
        return min(EDGE_STEPS, self.outline.width / 20)

    @cached_property
    def frame_starts(self) -> Ints:
        """The first detection of each frame, and then the number of detections."""
        return np.searchsorted(self.tracks.frame, np.arange(self.num_frames + 1))

    def positions_in(self, frame: int) -> Floats:
        """Return the positions of one frame's cells."""
        return self.tracks.positions[self.frame_starts[frame] : self.frame_starts[frame + 1]]

    @cached_property
    def spacing(self) -> float:
        """The median distance from a cell to its nearest neighbour."""
        frames = spread_over(np.flatnonzero(np.diff(self.frame_starts) > 1), SPACING_FRAMES)
        clouds = map(self.positions_in, frames)
        apart = np.concatenate([np.empty(0), *map(nearest_distances, clouds)])
        return float(np.median(apart[apart > 0])) if apart.any() else 1.0

    # The cells.

    @cached_property
    def first_rows(self) -> Ints:
        """The first detection of each cell."""
        return np.unique(self.tracks.track, return_index=True)[1]

    @cached_property
    def last_rows(self) -> Ints:
        """The last detection of each cell."""
        return len(self.previous) - 1 - np.unique(self.tracks.track[::-1], return_index=True)[1]

    # The steps.

    @cached_property
    def cell(self) -> Ints:
        """The cell that takes each step."""
        return self.tracks.track[self.start]

    @cached_property
    def unit_of_evidence(self) -> Ints:
        """The cell that takes each step or, if cells are few, a stretch of that cell's track."""
        if len(np.unique(self.cell)) >= MIN_CELLS_COUNTED:
            return self.cell
        return self.cell * self.num_frames + self.frame // STRETCH

    @cached_property
    def frame(self) -> Ints:
        """The frame from which each step is taken."""
        return self.tracks.frame[self.start]

    @cached_property
    def places(self) -> Floats:
        """Where each step is taken from, as (steps, dimensions)."""
        return self.tracks.positions[self.start]

    @cached_property
    def vectors(self) -> Floats:
        """The steps, as (steps, dimensions)."""
        return self.tracks.positions[self.end] - self.places

    @cached_property
    def lengths(self) -> Floats:
        """The length of each step."""
        lengths: Floats = np.linalg.norm(self.vectors, axis=1)
        return lengths

    @cached_property
    def starts_chain(self) -> Bools:
        """Whether each step does not directly follow the one before it in the table."""
        return np.append(True, self.start[1:] != self.end[:-1])

    @cached_property
    def is_inside(self) -> Bools:
        """Whether each step starts away from the edge.

        A cell at the edge is lost if it moves outwards, so those that stay seem to be drawn in.
        """
        return self.depths[self.start] > self.margin

    def pairs(self, *lags: int) -> tuple[Ints, Ints]:
        """Return the steps that have another of the same cell so many frames on, and those."""
        key = self.cell * (self.num_frames + max(lags)) + self.frame
        wanted = key + np.array(lags)[:, None]
        later = np.searchsorted(key, wanted).clip(max=len(key) - 1)
        is_found = key[later] == wanted
        return np.nonzero(is_found)[1], later[is_found]

    # What each cell knew.

    @cached_property
    def _memories(self) -> Floats:
        return memories_of(self.tracks.positions, np.array(self.previous))

    @cached_property
    def memories(self) -> Floats:
        """What the cell remembered before each step, as (steps, dimensions, memories)."""
        return self._memories[self.start].transpose(0, 2, 1)

    @cached_property
    def sensed(self) -> Floats:
        """What the cell sensed of its neighbours, as (steps, dimensions, senses)."""
        return self._sense(SENSES, HEADING)

    @property
    def dragged(self) -> Floats:
        """How its neighbours' last steps differ from the cell's own, as (steps, dimensions, 1)."""
        return self._sense([STICKING], LAST)

    def _sense(self, senses: Sequence[Sense], memory: int) -> Floats:
        most, order = int(np.diff(self.frame_starts).max()), np.argsort(self.start)
        near = Neighbourhood.of(senses, self.spacing, self.field, most)
        headings = np.ascontiguousarray(self._memories[:, memory])
        rows, work = self.start[order], work_for(near, most)
        sensed = sense_movie(near, self.tracks.positions, headings, self.frame_starts, rows, work)
        return sensed[np.argsort(order)]

    @cached_property
    def _turns(self) -> Floats:
        """For each step, the matrix from x, y and z to forward, sideways and z."""
        x, y = self.memories[:, :2, HEADING].T
        angle = np.arctan2(y, x)
        turns = np.tile(np.eye(len(self.field)), (len(self), 1, 1))
        turns[:, 0, 0] = turns[:, 1, 1] = np.cos(angle)
        turns[:, 0, 1], turns[:, 1, 0] = np.sin(angle), -np.sin(angle)
        return turns

    def to_local(self, terms: Floats) -> Floats:
        """Return (steps, dimensions, terms) along each cell's forward, sideways and z."""
        return self._turns @ terms

    def to_field(self, terms: Floats) -> Floats:
        """Undo `to_local`."""
        return self._turns.transpose(0, 2, 1) @ terms

    def cell_means(self, values: Floats) -> Floats:
        """Return each cell's mean of some values over its steps, or 0 if it has none."""
        return np.bincount(self.cell, values) / np.bincount(self.cell).clip(1)

    def from_place_to_place(self, values: Floats) -> Floats:
        """Return how each step's values depart from its frame's mean, or 0 at the edge."""
        is_inside = self.is_inside.reshape(-1, *[1] * (values.ndim - 1))
        return (values - self.frame_means(values)) * is_inside

    def frame_means(self, values: Floats) -> Floats:
        """Return, for each step, the mean of some values over the steps of its frame."""
        flat, counts = values.reshape(len(self), -1), np.bincount(self.frame).clip(1)
        means = np.column_stack([np.bincount(self.frame, column) / counts for column in flat.T])
        return means[self.frame].reshape(values.shape)


def _cells_of(tracks: Tracks) -> Ints:
    """Number the cells. A track goes on across a gap, but not across a leap."""
    start, end = tracks.steps()
    goes_on = (predecessors(tracks)[end] == start) | (tracks.frame[end] > tracks.frame[start] + 1)
    previous = np.full(len(tracks.frame), NONE)
    previous[end[goes_on]] = start[goes_on]
    arrivals, cell = np.unique(chain_starts(previous), return_inverse=True)
    order = np.lexsort((*tracks.positions[arrivals].T, tracks.frame[arrivals]))
    return np.argsort(order)[cell]

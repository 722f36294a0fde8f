"""A set-up that the user declares, so that many movies can share one bank of runs.

Runs have the declared field, count and frames, and start at random. Real movies differ a little in
their counts and in how their tracks break. So every movie, like every run, is thinned to the same
counts before it is compared.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import SeedSequence
from pydantic import BaseModel, ConfigDict, Field, field_validator

from bettifit._utils.arrays import Ints
from bettifit._utils.records import Record
from bettifit._utils.wording import number
from bettifit.data.settings import Positive
from bettifit.data.setup import MAX_CELLS, Scales, Setup
from bettifit.data.tracks import Tracks
from bettifit.observation.cell_types import types_in, with_types
from bettifit.observation.cleaning import MIN_CELLS, MIN_FRAMES, CleanMovie, clean, refuse
from bettifit.observation.decisions import Decisions, Matching, Staging
from bettifit.observation.observe import Observation, histories_of
from bettifit.observation.prepare import MovieOptions, PreparedMovie, in_its_own_setup
from bettifit.summaries.base import Sampling

COMPARED = 0.85  # of the declared cells
MAX_COUNT = 1.15  # times those, in the mean frame
UNBROKEN = 0.9  # of the first movie's share of the cells that have each age of track
MAX_SHORTFALL = 0.03  # of the detections that are to be compared
MIN_EXTENT, MAX_EXTENT = 0.75, 1.15  # of each side, that the first frame's cells span
INTERVAL_TOLERANCE = 0.02
_FIX = "Fit it alone, or declare a set-up that suits it."


class SetupStatement(BaseModel):
    """The set-up as a user states it. The names of its fields are stored."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    field: tuple[Positive, ...] = Field(min_length=2, max_length=3)
    cells: int = Field(gt=MIN_CELLS, le=MAX_CELLS)
    frames: int = Field(ge=MIN_FRAMES)

    @field_validator("field", mode="before")
    @classmethod
    def _read_sides(cls, given: Any) -> Any:
        if isinstance(given, str):
            return given.lower().replace("x", " ").replace("×", " ").replace(",", " ").split()
        return given


@dataclass(frozen=True, kw_only=True, eq=False)
class DeclaredSetup:
    """All that the runs and the summaries need. What is not stated comes from the first movie."""

    setup: Setup
    observation: Observation
    scales: Scales
    sampling: Sampling

    @classmethod
    def of(cls, stated: SetupStatement, first: Tracks, options: MovieOptions) -> Self:
        """Take the units, the scales and the breaking of tracks from the first movie."""
        movie = _opening(first, stated.frames, len(stated.field))
        own = in_its_own_setup(movie, types_in([first], False), replace(options, start="random"))
        assert own.scales
        assert own.histories is not None
        setup = replace(
            own.setup,
            field=stated.field,
            population=np.full(stated.frames, stated.cells),
            placement=replace(own.setup.placement, corner=(0.0,) * len(stated.field)),
        )
        observation = replace(
            own.observation,
            field=stated.field,
            histories=_histories(own.histories, int(COMPARED * stated.cells)),
        )
        return cls(setup=setup, observation=observation, scales=own.scales, sampling=own.sampling)

    def prepare(self, tracks: Tracks, options: MovieOptions) -> PreparedMovie:
        """Return a movie as this set-up sees it, or refuse one that it does not cover."""
        setup, histories = self.setup, self.observation.histories
        assert histories is not None
        movie = _opening(tracks, len(setup.population), len(setup.field))
        self._check(movie.tracks)
        first = movie.tracks.positions[movie.tracks.frame == 0]
        shift = (first.min(axis=0) + first.max(axis=0) - setup.field) / 2
        centred = replace(movie.tracks, positions=movie.tracks.positions - shift, cell_type=None)
        seen = replace(self.observation, pixel=None)(_in_order_of_place(centred), SeedSequence(0))
        lacking = (histories - histories_of(centred)).clip(0).sum() / histories.sum()
        if lacking > MAX_SHORTFALL:
            refuse(
                tracks,
                f"its tracks are fewer or more broken than the set-up allows, so {lacking:.0%} of "
                "what would be compared is missing. Declare fewer cells, or give this movie first "
                "in a new fit.",
            )
        types = types_in([tracks], False)
        return PreparedMovie(
            first_frame=movie.first_frame,
            frame_step=movie.frame_step,
            options=options,
            tracks=seen,
            setup=setup,
            shift=movie.corner[: len(shift)] + shift,
            observation=self.observation,
            scales=self.scales,
            sampling=self.sampling,
            decisions=Decisions(
                cleaning=replace(movie.cleaning, field=setup.field, is_declared=True),
                matching=Matching(
                    tracked=True,
                    pixel=self.observation.pixel,
                    scales=self.scales,
                    sampling=self.sampling,
                    declared=(int(setup.population[0]), int(histories[0, 0])),
                ),
                typing=with_types(seen, types)[1],
                staging=Staging(
                    start="random", walls=setup.walls, self_staged_models=options.self_staged_models
                ),
            ),
        )

    def _check(self, tracks: Tracks) -> None:
        setup, units = self.setup, self.setup.placement
        if (tracks.length_unit, tracks.time_unit) != (units.length_unit, units.time_unit):
            ours, theirs = (
                f"length_unit={each.length_unit!r} and time_unit={each.time_unit!r}"
                for each in (tracks, units)
            )
            refuse(tracks, f"it has {ours}, and the set-up {theirs}. State or convert its units.")
        if abs((tracks.interval or 1) / setup.interval - 1) > INTERVAL_TOLERANCE:
            refuse(
                tracks,
                f"its frames are {number(tracks.interval or 1)} apart, and those of the set-up "
                f"{number(setup.interval)}. {_FIX}",
            )
        count, cells = len(tracks.frame) / len(setup.population), int(setup.population[0])
        if not COMPARED <= count / cells <= MAX_COUNT:
            refuse(
                tracks,
                f"it has {count:,.0f} cells a frame, and the set-up covers "
                f"{np.ceil(COMPARED * cells):,.0f} to {int(MAX_COUNT * cells):,}. {_FIX}",
            )
        first = tracks.positions[tracks.frame == 0]
        extent = np.ptp(first, axis=0)
        shares = extent / setup.field
        if shares.max() > MAX_EXTENT or shares.min() < MIN_EXTENT * (1 - 2 / len(first)):
            ours, theirs = (" × ".join(map(number, sides)) for sides in (extent, setup.field))
            refuse(
                tracks, f"its first cells span {ours}, and the set-up’s field is {theirs}. {_FIX}"
            )

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "setup": self.setup,
            "observation": self.observation.to_record() | {"closed": self.observation.closed},
            "scales": self.scales,
            "sampling": self.sampling,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the set-up that `to_record` stored."""
        return cls(
            setup=Setup.from_record(record["setup"]),
            observation=Observation.from_record(record["observation"]),
            scales=Scales.from_record(record["scales"]),
            sampling=Sampling(**record["sampling"]),
        )


def _opening(tracks: Tracks, frames: int, dimensions: int) -> CleanMovie:
    """Return the first frames of a movie, which must be tracked and have no wound."""
    movie = clean(tracks, holdout=0, keep_depth=dimensions == 3, wound=None)
    if movie.wound:
        refuse(tracks, "it has a wound, and a declared set-up starts evenly. Fit it alone.")
    if not movie.cleaning.tracked:
        refuse(tracks, "a declared set-up needs track ids, which it lacks. Fit it alone.")
    if (found := movie.tracks.positions.shape[1]) != dimensions:
        refuse(tracks, f"it is {found}D, and the set-up is {dimensions}D. {_FIX}")
    if movie.num_frames < frames:
        refuse(tracks, f"it has {movie.num_frames} usable frames, and the set-up {frames}. {_FIX}")
    first = movie.first_frame
    cleaning = replace(movie.cleaning, frames=(first, first + movie.frame_step * (frames - 1)))
    opening = movie.tracks.take(movie.tracks.frame < frames)
    return replace(movie, tracks=opening, num_frames=frames, cleaning=cleaning)


def _histories(of_first: Ints, cells: int) -> Ints:
    """Return the counts by frame and least age of track to which movies and runs are thinned."""
    is_possible = np.arange(len(of_first))[:, None] >= np.arange(of_first.shape[1])
    shares = of_first.sum(axis=0) / (of_first[:, :1] * is_possible).sum(axis=0).clip(1)
    # Each frame breaks a share of the tracks, so that a movie with a few more breaks is covered.
    steps = np.linspace(0, 1, of_first.shape[1])
    return np.asarray(
        np.minimum.accumulate(shares * UNBROKEN**steps) * cells * is_possible, np.int64
    )


def _in_order_of_place(tracks: Tracks) -> Tracks:
    """Number the tracks by when and where they begin, so that ids do not decide the thinning."""
    by_place = np.lexsort((*tracks.positions.T, tracks.frame))
    ids, first = np.unique(tracks.track[by_place], return_index=True)
    renamed = np.argsort(np.argsort(first))[np.searchsorted(ids, tracks.track)]
    track = np.where(tracks.track < 0, tracks.track, renamed)
    numbered = replace(tracks, track=track, track_ids=None, parents=None)
    return numbered.take(np.lexsort((track, tracks.frame)))

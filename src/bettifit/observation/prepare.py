"""From a movie to the conditions under which its simulations are run, seen and compared."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import SeedSequence

from bettifit._utils.arrays import Floats, Ints
from bettifit.data.setup import (
    PUBLISHED_CELLS,
    PUBLISHED_SCALES,
    Coordinates,
    Scales,
    Setup,
    Start,
    Walls,
    topaz_setup,
)
from bettifit.data.tracks import Tracks
from bettifit.models.frames import start_of
from bettifit.observation import scales as measured
from bettifit.observation.cell_types import Types, WantedTypes, types_in, with_types
from bettifit.observation.cleaning import MIN_CELLS, CleanMovie, check_movie, clean, refuse
from bettifit.observation.decisions import Decisions, Matching, Staging
from bettifit.observation.observe import Observation, histories_of
from bettifit.observation.seen import Seen
from bettifit.summaries import topaz
from bettifit.summaries.base import Sampling, Summary
from bettifit.summaries.crocker import LONGEST_LAG, crocker_from, spread_over
from bettifit.summaries.registry import SummarySet
from bettifit.summaries.wound.detection import Wound

# Neighbouring frames say nearly the same, and the more cells a frame has, the fewer are needed.
COMPARED_DETECTIONS = 7200
COLLAPSE_FACTOR = 4  # a run this much tighter than the data ever are could never be accepted


@dataclass(frozen=True, kw_only=True)
class MovieOptions:
    """The settings of a fit that bear on how a movie is prepared."""

    published: bool = False  # whether the set-up is that of the topaz preset, not the movie's
    start: Start | None = None
    walls: Walls | None = None
    detected: float = 1.0  # the share of the cells that the tracker finds
    wound: bool | None = None  # None to look for one
    cell_types: WantedTypes = None
    holdout: float = 0.0  # the share of the frames that is left out, at the end
    min_cells: int = MIN_CELLS  # in most frames
    seed: int = 0  # of a shared start
    scales: Scales | None = None  # the base of default priors, if it is not the movie's own
    self_staged_models: tuple[str, ...] = ()  # those that may ignore the start and the walls


@dataclass(frozen=True, kw_only=True, eq=False)
class PreparedMovie:
    """A movie's data, the set-up of its simulations, and the way in which those are observed."""

    tracks: Tracks  # the data, with frames and positions as in the simulations
    first_frame: int = 0  # the file's number for frame 0 of `tracks`
    frame_step: int = 1  # the file's frame numbers to one of ours
    shift: Floats | float = 0.0  # from the set-up to the file's coordinates, if need be by frame
    setup: Setup
    observation: Observation
    scales: Scales | None  # the base of default priors; None for the published ones
    sampling: Sampling
    wound: Wound | None = None
    with_debris: Tracks | None = None  # the tracks in which the wound was found
    users_summaries: tuple[Summary, ...] = ()
    options: MovieOptions
    decisions: Decisions

    is_movie = True  # and otherwise its frames are fixed images
    better_data = "a longer movie or more cells"

    @property
    def units(self) -> tuple[str, str]:
        """Return the units of length and of time, as a label would name them."""
        return self.tracks.length_unit or "units", self.tracks.time_unit or "time unit"

    @property
    def tracked(self) -> bool:
        """Tell whether cells have track ids. Otherwise they are compared by position alone."""
        return self.observation.tracked

    @property
    def histories(self) -> Ints | None:
        """Count the detections by frame and least age of track, unless under a preset."""
        return self.observation.histories

    @property
    def choices(self) -> tuple[str, ...]:
        """Return the decisions as sentences."""
        return tuple(self.decisions.sentences(*self.units))

    @cached_property
    def summaries(self) -> SummarySet:
        """Return the summaries of the data and of every run."""
        return SummarySet.for_movie(self, self.users_summaries)

    @cached_property
    def seen(self) -> Seen:
        """Return what the movie shows without any model."""
        cleaning = self.decisions.cleaning
        return Seen.of(
            self,
            jumps=cleaning.jumps if cleaning else (),
            first_frame=self.first_frame,
            frame_step=self.frame_step,
            length_unit=self.units[0],
        )

    def file_frames(self, frames: Ints) -> Ints:
        """Return the numbers that the file gives to frames of `tracks`."""
        return self.first_frame + self.frame_step * frames

    def from_frame(self, first: int) -> "PreparedMovie":
        """Return this with summaries of the frames from `first` on. A user's would see all."""
        last = self.sampling.last
        headed = np.arange(min(first + self.sampling.heading_lag, last), last + 1)
        frames = spread_over(headed, _compared_frames(self.tracks))
        sampling = replace(self.sampling, first=first, crocker_frames=frames)
        return replace(self, sampling=sampling, users_summaries=())


def prepare_movie(tracks: Tracks, options: MovieOptions | None = None) -> PreparedMovie:
    """Check a movie, and take from it all that its simulations need."""
    options = options or MovieOptions()
    check_movie(tracks, options.min_cells)
    # The types come from all that was read, so that a holdout does not change them.
    types = types_in([tracks], options.cell_types)
    if options.published:
        return _in_published_setup(tracks, types, options)
    keep_depth = options.walls == "slab"
    movie = clean(
        tracks,
        holdout=options.holdout,
        keep_depth=keep_depth,
        wound=options.wound,
        min_cells=options.min_cells,
    )
    return in_its_own_setup(movie, types, options)


def _in_published_setup(read: Tracks, types: Types, options: MovieOptions) -> PreparedMovie:
    topaz.check_setup_suits(read, options.detected)
    if options.start == "data" and (read.frame == 0).sum() != PUBLISHED_CELLS:
        refuse(
            read,
            f"the topaz preset can start from the data only if frame 0 holds {PUBLISHED_CELLS} "
            "cells. Leave out the start, or the preset.",
        )
    published, crocker = topaz_setup(), topaz.CROCKER
    tracks, typing = with_types(replace(read, interval=published.interval), types)
    # A shared start that is not the data's own would make the posterior narrow and wrong.
    staging = _staging(options, start="random", walls=published.walls)
    setup = replace(published, walls=staging.walls, cell_types=typing.shares)
    return PreparedMovie(
        tracks=tracks,
        setup=_with_start(setup, staging.start, tracks, tracked=True, seed=options.seed),
        observation=Observation(field=setup.field, detected=options.detected),
        scales=None,
        sampling=Sampling(
            first=1,
            last=crocker.frames[-1].item(),
            num_frames=COMPARED_DETECTIONS // PUBLISHED_CELLS,
            spacing=PUBLISHED_SCALES.length,
            step_length=PUBLISHED_SCALES.step_length,
            crocker_frames=crocker.frames,
            crocker_scales=crocker.scales,
            crocker_unit=crocker.unit,
            heading_lag=crocker.lag,
            published=True,
        ),
        options=options,
        decisions=Decisions(typing=typing, staging=staging),
    )


def in_its_own_setup(movie: CleanMovie, types: Types, options: MovieOptions) -> PreparedMovie:
    """Take the whole set-up from the movie."""
    field, tracked = movie.cleaning.field, movie.cleaning.tracked
    scales, sampling = _scales_and_sampling(movie)
    tracks, typing = with_types(movie.tracks, types)
    is_slab = len(field) == 3 and measured.is_slab(tracks)
    staging = _staging(options, start="data", walls="slab" if is_slab else "periodic")

    oldest = LONGEST_LAG if tracked else 0
    histories = histories_of(tracks, oldest)
    population = _population(histories[:, 0], options.detected)
    tightest = measured.tightest_spacing(tracks, sampling.crocker_frames, population)
    by_type = census = None
    if types.names:
        by_type = {n: histories_of(tracks, oldest, tracks.cell_type == n) for n in types.names}
        counts = np.column_stack([of_type[:, 0] for of_type in by_type.values()])
        census = _population(counts, options.detected)

    setup = Setup(
        field=field,
        interval=tracks.interval or 1.0,
        population=population if census is None else census.sum(axis=1),
        walls=staging.walls,
        start_speed=scales.speed,
        spacing=scales.length,
        min_spacing=tightest / COLLAPSE_FACTOR,
        placement=Coordinates(
            corner=tuple(movie.corner.tolist()),
            length_unit=tracks.length_unit,
            time_unit=tracks.time_unit,
        ),
        cell_types=typing.shares,
        census=census,
    )
    pixel = measured.pixel_of(tracks, scales.step_length)
    matching = Matching(
        tracked=tracked, pixel=pixel, scales=options.scales or scales, sampling=sampling
    )
    return PreparedMovie(
        tracks=tracks,
        first_frame=movie.first_frame,
        frame_step=movie.frame_step,
        setup=_with_start(setup, staging.start, tracks, tracked=tracked, seed=options.seed),
        observation=Observation(
            field=field, histories=histories, by_type=by_type, pixel=pixel, closed=_closed(setup)
        ),
        scales=matching.scales,
        sampling=sampling,
        wound=movie.wound,
        with_debris=movie.with_debris,
        options=options,
        decisions=Decisions(
            cleaning=movie.cleaning, matching=matching, typing=typing, staging=staging
        ),
    )


def _scales_and_sampling(movie: CleanMovie) -> tuple[Scales, Sampling]:
    tracks = movie.tracks
    crocker, num_frames = crocker_from(tracks), _compared_frames(tracks)
    if movie.cleaning.tracked:
        scales = measured.scales_of(tracks, crocker.lag)
    else:
        scales = measured.scales_without_ids(tracks)
    # The start's velocities come from the first steps, so simulations copy those too.
    first = measured.velocity_frames(tracks)
    copied = 1 if crocker.lag else 1 + first  # the first heading reaches back to the start
    return scales, Sampling(
        first=first,
        last=movie.num_frames - 1,
        num_frames=num_frames,
        spacing=scales.length,
        step_length=scales.step_length,
        crocker_frames=spread_over(crocker.frames[copied:], num_frames),
        crocker_scales=crocker.scales,
        crocker_unit=crocker.unit,
        heading_lag=crocker.lag,
    )


def _compared_frames(tracks: Tracks) -> int:
    return int(np.clip(COMPARED_DETECTIONS // np.bincount(tracks.frame).mean(), 10, 30))


def _population(counts: Ints, detected: float) -> Ints:
    """Return how many cells a simulation needs in each frame, for so many to be detected."""
    return np.maximum.accumulate(np.round(counts / detected).astype(np.int64))


def _staging(options: MovieOptions, *, start: Start, walls: Walls) -> Staging:
    """Return the user's start and walls, or else the given ones."""
    return Staging(
        start=options.start or start,
        walls=options.walls or walls,
        self_staged_models=options.self_staged_models,
    )


def _closed(setup: Setup) -> tuple[int, ...]:
    """Return the reflecting axes of a 3D field, in which a step may span half of a side."""
    if len(setup.field) != 3:
        return ()
    return tuple(axis for axis, walls in enumerate(setup.walls_by_axis) if walls == "reflect")


def _with_start(setup: Setup, start: Start, tracks: Tracks, *, tracked: bool, seed: int) -> Setup:
    if start == "random":
        return setup
    if start == "shared":
        return replace(setup, start=start_of(setup, SeedSequence(seed)))
    if tracked:
        cells, error = measured.start_of(tracks, setup.cell_types)
    else:
        cells, error = measured.start_without_ids(tracks, setup.start_speed, setup.cell_types)
    return replace(setup, start=cells, start_error=error)

"""From the wells of one condition to the set-up of their simulations, and their summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit._utils.wording import counted, number
from bettifit.data.cell_types import type_codes
from bettifit.data.setup import Coordinates, Scales, Setup, spacing
from bettifit.data.tracks import Tracks
from bettifit.observation.cell_types import types_in, with_types
from bettifit.observation.cleaning import refuse
from bettifit.observation.decisions import Decisions, Staging
from bettifit.observation.prepare import COLLAPSE_FACTOR, MovieOptions, PreparedMovie
from bettifit.observation.seen import NeighbourEvidence, Seen
from bettifit.observation.wells import ImagedWells, Seeding, Well, stacked
from bettifit.studies.end_points.assay import Series, flat
from bettifit.studies.fit.settings import FitSettings
from bettifit.summaries.base import Sampling
from bettifit.summaries.diagram_vectors import SCALES
from bettifit.summaries.direction import Bias
from bettifit.summaries.images import (
    ImageCrocker,
    ImageLooks,
    ImageTopology,
    PatternStatistics,
    View,
)
from bettifit.summaries.registry import SummarySet

TRAVEL = 15  # spacings that a cell goes in the whole time, at the middle of the default prior
LOCALISATION = 0.3  # spacings, which stand for a step in the prior of that error
FRAMES = range(30, 61)  # of a run; the number that meets the times best is taken
AROUND_DISC = 0.5  # of the cells' extent, the free ground on each side
MAX_SPACING_RATIO = 5  # between wells; pixels, µm and mm differ by more
MAX_SPACING_CHANGE = 30  # in one well, whose cells may gather or spread; µm and mm differ by more
GROWN = 1.15  # times the count at the start
MAX_START_POINTS = 4000


def scales_of(wells: Sequence[Series]) -> Scales:
    """Return the base of the default priors. An image has no speed, so one is assumed."""
    lasts = [well.images[-1].cells for well in wells]
    spacings = [spacing(np.unique(cells.positions, axis=0)) for cells in lasts]
    if max(spacings) > MAX_SPACING_RATIO * min(spacings):
        wide, close = (lasts[pick(spacings)] for pick in (np.argmax, np.argmin))
        refuse(
            wide,
            f"its cells lie {max(spacings) / min(spacings):.0f} times as far apart as those of "
            f"{close.reading.source}, so their units seem to differ. Convert one.",
        )
    for well, last in zip(wells, spacings, strict=True):
        if well.first is not None:
            _require_like_spacing(well.first, last)
    length = float(np.exp(np.mean(np.log(spacings))))
    duration = max(well.images[-1].time for well in wells)
    speed, noise = TRAVEL * length / duration, length / duration**0.5
    return Scales(length=length, speed=speed, step_length=LOCALISATION * length, noise=noise)


def _require_like_spacing(first: Tracks, at_end: float) -> None:
    ratio = spacing(np.unique(first.positions, axis=0)) / at_end
    if (fold := max(ratio, 1 / ratio)) > MAX_SPACING_CHANGE:
        refuse(
            first,
            f"the spacing of its cells differs {fold:.0f}-fold from that in the well's last image, "
            "so their units seem to differ. Convert one.",
        )


def have_grown(wells: Sequence[Series], settings: FitSettings) -> bool:
    """Tell whether the wells end with clearly more cells than they are known to begin with."""
    ends = sum(len(well.images[-1].cells.frame) for well in wells)
    starts = sum(_known_count(well, settings) or ends for well in wells)
    return ends > GROWN * starts


def _known_count(well: Series, settings: FitSettings) -> int | None:
    return settings.start_cells if well.first is None else len(well.first.frame)


class _NoMotion(NeighbourEvidence):
    """Images show no motion, which could bear out an interaction or speak against one."""

    def lacking(self, claims: Any) -> str:
        return ""

    def against_independence(self) -> str:
        return ""


@dataclass(frozen=True, kw_only=True, eq=False)
class SeenInImages(Seen):
    """What the images show without a model, and what they cannot."""

    limits: str

    def sentences(self, *, explained: bool, with_bias: bool = True) -> list[str]:
        return [*super().sentences(explained=explained), self.limits]


@dataclass(frozen=True, kw_only=True, eq=False)
class PreparedImages(PreparedMovie):
    """Its tracks have a frame for each image, from the corner of that image's well."""

    views: Sequence[View]
    notes: tuple[str, ...]
    is_movie = False
    better_data = "more wells, more times or a first image"

    @property
    def choices(self) -> tuple[str, ...]:
        return (*self.notes, *self.decisions.typing.sentences())

    @cached_property
    def summaries(self) -> SummarySet:
        unit, images = self.sampling.spacing, self.sampling.crocker_frames
        shared: Any = {
            "views": self.views,
            "unit": unit,
            "length_unit": self.units[0],
            "types": tuple(self.setup.cell_types or ()),
        }
        return SummarySet(
            [
                PatternStatistics(**shared),
                ImageTopology(**shared),
                *self.users_summaries,
                ImageCrocker(frames=images, scales=SCALES, unit=unit, lag=0),
                ImageLooks(frames=images, field=self.setup.field),
            ]
        )

    @cached_property
    def seen(self) -> Seen:
        last = max(view.time for view in self.views)
        ends = [k for k, view in enumerate(self.views) if view.time == last and view.start_count]
        first = sum(self.views[k].start_count or 0 for k in ends)
        final = int(np.bincount(self.tracks.frame)[ends].sum())
        limits = (
            "Images show how far cells got, and not how fast they went. So a speed is tied to the "
            "persistence, and every speed and rate holds only if the duration is right."
        )
        if self.views[0].start is None:
            limits += (
                " The answer assumes that the cells were seeded evenly. From such a start, cells "
                "that ignore each other leave no trace of a speed."
            )
        if not ends:
            limits += " It also assumes that none divided, since their first count is not known."
        if first > GROWN * final:
            limits = (
                f"No built-in model loses cells. Did some die, or are the images swapped? {limits}"
            )
        return SeenInImages(
            jumps=(),
            bias=Bias(p_value=1.0, tracks=0, index=0.0),
            into_wound=False,
            neighbours=_NoMotion({}),
            counts=(first, final) if ends and max(first / final, final / first) > GROWN else None,
            length_unit=self.units[0],
            limits=limits,
        )


def images_of(wells: Sequence[Series]) -> Tracks:
    """Return the wells' images as the frames of one set of tracks, in the files' coordinates."""
    cells = [flat(image.cells) for well in wells for image in well.images]
    first, more = cells[0], len(cells) - 1
    source = first.reading.source + (f" and {more} more" if more else "")
    return replace(
        stacked([(each.positions, each.cell_type) for each in cells]),
        length_unit=first.length_unit,
        time_unit=first.time_unit,
        reading=replace(first.reading, source=source, condition=wells[0].condition),
    )


def prepare_images(
    wells: Sequence[Series], scales: Scales, settings: FitSettings, options: MovieOptions
) -> PreparedImages:
    """Take from the wells of one condition all that their simulations need."""
    read = images_of(wells)
    tracks, typing = with_types(read, types_in([read], options.cell_types))
    interval = _interval_for([image.time for well in wells for image in well.images])
    simulated, views, corners = [], list[View](), []
    for series in wells:
        low, high = _field_of(series, settings)
        final = tracks.take(tracks.frame == len(views) + len(series.images) - 1)
        well = _well(series, final, (low, high), interval, list(typing.shares or ()), settings)
        start = well.first_image
        if start is None and well.seeding.shape != "even":
            start = well.seeding.draw(MAX_START_POINTS, well.field, np.random.default_rng(0))
        known = _known_count(series, settings)
        views += [
            View(time=i.time, sides=high - low, start=start, start_count=known)
            for i in series.images
        ]
        simulated.append(well)
        corners += [low] * len(series.images)
    field = tuple(np.max([well.field for well in simulated], axis=0).tolist())
    tightest = min(spacing(np.unique(i.cells.positions, axis=0)) for w in wells for i in w.images)
    setup = Setup(
        field=field,
        interval=interval,
        population=np.bincount(tracks.frame).max(keepdims=True).repeat(len(views)),
        walls=options.walls or "periodic",
        start_speed=scales.speed,
        spacing=scales.length,
        min_spacing=tightest / COLLAPSE_FACTOR,
        placement=Coordinates(
            corner=(0.0,) * len(field), length_unit=read.length_unit, time_unit=read.time_unit
        ),
        cell_types=typing.shares,
    )
    images = np.arange(len(views))
    return PreparedImages(
        tracks=replace(tracks, positions=tracks.positions - np.array(corners)[tracks.frame]),
        shift=np.array(corners),
        setup=setup,
        observation=ImagedWells(field=field, wells=simulated),
        scales=scales,
        sampling=Sampling(
            first=0,
            last=len(views) - 1,
            num_frames=len(views),
            spacing=scales.length,
            step_length=scales.step_length,
            crocker_frames=images,
            crocker_scales=SCALES,
            crocker_unit=scales.length,
            heading_lag=0,
        ),
        options=options,
        decisions=Decisions(
            typing=typing, staging=Staging(start="random", walls=setup.walls, self_staged_models=())
        ),
        views=views,
        notes=tuple(_notes(simulated, views, corners[0], setup, settings)),
    )


def _interval_for(times: Sequence[float]) -> float:
    """Return the time between a run's frames with which all the times come nearest to a frame."""
    shares = np.array(times) / max(times)
    errors = [
        np.abs(np.round(shares * n).clip(1) / (shares * n) - 1).max().round(6) for n in FRAMES
    ]
    return max(times) / FRAMES[int(np.argmin(errors))]


def _field_of(series: Series, settings: FitSettings) -> tuple[Floats, Floats]:
    """Return the corners of a well: the stated region, or else a box a little beyond its cells."""
    places = np.concatenate([flat(cells).positions for cells in series.frames])
    low, high = places.min(axis=0), places.max(axis=0)
    margin = (high - low) * (AROUND_DISC if settings.start == "disc" else 1 / (len(places) - 1))
    low, high = low - margin, high + margin
    stated = np.reshape(settings.region or (), (-1, 2))[: len(low)]
    low[: len(stated)], high[: len(stated)] = stated.T
    return low, high


def _well(
    series: Series,
    final: Tracks,
    corners: tuple[Floats, Floats],
    interval: float,
    types: list[str],
    settings: FitSettings,
) -> Well:
    low, high = corners
    cells = final if series.first is None else flat(series.first)
    codes: Ints = type_codes(cells, types) if types else np.zeros(len(cells.frame), np.int64)
    if codes.min() < 0:
        refuse(
            cells, f"a first image needs each cell's type, as one of {', '.join(types)}. Add it."
        )
    counts = np.bincount(codes, minlength=len(types))
    if series.first is None and settings.start_cells:
        counts = np.diff(np.round(np.r_[0, counts.cumsum()] * settings.start_cells / counts.sum()))
    order = np.lexsort((*cells.positions.T, codes))
    return Well(
        field=tuple((high - low).tolist()),
        frames=np.array([max(round(image.time / interval), 1) for image in series.images]),
        counts=counts.astype(np.int64),
        seeding=_seeding(final.positions - low, high - low, settings),
        first_image=None if series.first is None else cells.positions[order] - low,
    )


def _seeding(places: Floats, sides: Floats, settings: FitSettings) -> Seeding:
    """A disc is centred on the cells. A scratch runs along x or y, where they are fewest."""
    width = settings.start_width or 0.0
    if settings.start == "disc":
        return Seeding(shape="disc", middle=places.mean(axis=0), width=width)
    if settings.start != "scratch":
        return Seeding(middle=sides / 2)
    bands = [
        (np.maximum(1 - np.abs(places[:, axis] - at) / width, 0).mean() * sides[axis], axis, at)
        for axis in (0, 1)
        for at in np.linspace(0.3, 0.7, 41) * sides[axis]
        if width < 0.9 * sides[axis]
    ]
    if not bands:
        raise InputError(f"A scratch of {number(width)} fills the image. Check start_width's unit.")
    _, axis, at = min(bands)
    middle = np.where(np.arange(len(sides)) == axis, at, sides / 2)
    return Seeding(shape="scratch", middle=middle, width=width, axis=axis)


def _notes(
    wells: Sequence[Well],
    views: Sequence[View],
    corner: Floats,
    setup: Setup,
    settings: FitSettings,
) -> list[str]:
    length, seeding = setup.placement.length_unit or "units", wells[0].seeding
    times = ", ".join(map(number, sorted({view.time for view in views})))
    times = f"{times} {setup.placement.time_unit or 'time units'}"
    sides = " × ".join(map(number, wells[0].field))
    middle = f"{'xy'[seeding.axis]} = {number((corner + seeding.middle)[seeding.axis])} {length}"
    starts = {
        "even": "spread evenly",
        "scratch": f"beside a scratch {number(seeding.width)} {length} wide, where they are "
        f"fewest: around {middle} in the first well",
        "disc": f"in a disc {number(seeding.width)} {length} across, at their middle",
    }
    start = starts[seeding.shape] if wells[0].first_image is None else "as in its first image"
    notes = [
        f"The data are {counted(len(views), 'image')} of {counted(len(wells), 'well')}, taken "
        f"after {times}.",
        f"Each well is simulated in a field of its own, such as {sides} {length}, with "
        f"{setup.walls} walls. That is "
        f"{'the stated region' if settings.region else 'the box around its cells'}.",
        f"Its cells start {start}.",
        "Their count is compared."
        if views[0].start_count
        else "They are as many as at the end, so the count says nothing. If they divide, give "
        "start_cells or a first image.",
        f"Default priors are scaled to a spacing of {number(setup.spacing)} {length}, and to cells "
        f"that go {TRAVEL} spacings in the whole time.",
    ]
    if len(wells) > 1:
        notes.append("Each run simulates all the wells, whose parameters differ by well_spread.")
    return notes

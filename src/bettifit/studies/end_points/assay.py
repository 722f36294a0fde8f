"""From files of fixed images to wells, each with its images, their times and any first image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bettifit._utils.errors import InputError
from bettifit._utils.wording import counted
from bettifit.data.identity import require_distinct
from bettifit.data.setup import MAX_CELLS
from bettifit.data.tracks import Tracks
from bettifit.io import movies_in
from bettifit.io.tables.plausibility import require_true_positions
from bettifit.observation.cleaning import refuse
from bettifit.studies.fit.settings import FitSettings

MIN_CELLS = 10  # in an image
MAX_TIMES, MAX_IMAGES = 8, 400


class Image(NamedTuple):
    """The cells of one frame, and the time since the start."""

    time: float
    cells: Tracks


@dataclass(eq=False)
class Series:
    """The images of one well, in order of time."""

    condition: str
    first: Tracks | None  # at time 0
    images: list[Image] = field(default_factory=list)

    @property
    def frames(self) -> list[Tracks]:
        """Return the cells of every image, with those of the first."""
        return [
            *([] if self.first is None else [self.first]),
            *(each.cells for each in self.images),
        ]


def series_of(
    movies: Sequence[Tracks], conditions: Sequence[str], settings: FitSettings
) -> list[Series]:
    """Return the wells. Images that have the same first image are of one well."""
    require_distinct(movies)
    durations = _one_each(settings.duration or (), movies, "duration")
    firsts = _one_each(settings.first_image or (None,), movies, "first_image")
    read: dict[Any, Tracks] = {}
    wells: dict[Any, Series] = {}
    for number, movie in enumerate(map(settings.select, movies)):
        given = firsts[number]
        key = (
            number if given is None else str(given) if isinstance(given, str | Path) else -id(given)
        )
        if given is not None and key not in read:
            read[key] = _first_image(given, settings)
        first, images = _images_of(movie, durations[number], read.get(key))
        well = wells.setdefault(key, Series(conditions[number], first))
        if {each.time for each in images} & {each.time for each in well.images}:
            refuse(
                movie,
                "it has the same first image and duration as another. Give each well its own first "
                "image, or each image of one well its own duration.",
            )
        well.images = sorted([*well.images, *images], key=lambda each: each.time)
    _check(list(wells.values()), settings)
    return list(wells.values())


def _one_each(values: Sequence[Any], movies: Sequence[Tracks], name: str) -> Sequence[Any]:
    if len(values) not in (1, len(movies)):
        raise InputError(
            f"The setting {name} has {len(values)} values, for {counted(len(movies), 'image')}. "
            "Give one for all, or one for each in their order."
        )
    return list(values) * (len(movies) // len(values))


def _first_image(given: object, settings: FitSettings) -> Tracks:
    options = {} if isinstance(given, Tracks) else settings.options
    first, *others = map(require_true_positions, movies_in(given, options).values())
    if others or first.frame[0] != first.frame[-1]:
        refuse(first, "a first image must be one frame of one well. Save that alone.")
    return settings.model_copy(update={"frames": None}).select(first)


def _images_of(
    movie: Tracks, duration: float, first: Tracks | None
) -> tuple[Tracks | None, list[Image]]:
    """A file of several frames is a series, which begins with its first and lasts the duration."""
    frames = np.unique(movie.frame)
    if len(frames) == 1:
        return first, [Image(duration, movie)]
    if first is not None:
        refuse(movie, "it has several frames, so its first is the start. Leave out first_image.")
    if len(frames) > MAX_TIMES + 1:
        refuse(
            movie,
            f"it has {len(frames)} frames, and a series of images may have {MAX_TIMES + 1}. To fit "
            "it as a movie, leave out the duration.",
        )
    times = duration * (frames - frames[0]) / (frames[-1] - frames[0])
    start, *later = (movie.take(movie.frame == frame) for frame in frames)
    return start, [
        Image(time, cells) for time, cells in zip(times[1:].tolist(), later, strict=True)
    ]


def _check(wells: Sequence[Series], settings: FitSettings) -> None:
    images = [image for well in wells for image in well.images]
    if len(images) > MAX_IMAGES or len({image.time for image in images}) > MAX_TIMES:
        raise InputError(f"A fit takes {MAX_IMAGES} images at {MAX_TIMES} times. Give fewer.")
    if len({well.first is None for well in wells}) > 1:
        raise InputError("Some wells have a first image, and some do not. Fit them apart.")
    if wells[0].first is not None and (settings.start_width or settings.start_cells):
        raise InputError("The first images are the start. Leave out start_width and start_cells.")
    model = images[0].cells
    for cells in (cells for well in wells for cells in well.frames):
        count = len(cells.frame)
        if not MIN_CELLS <= count <= MAX_CELLS:
            refuse(
                cells,
                f"an image holds {counted(count, 'cell')}, and a pattern can be fitted from "
                f"{MIN_CELLS} to {MAX_CELLS:,}. Leave it out, or give another field.",
            )
        if not np.ptp(cells.positions[:, :2], axis=0).all():
            refuse(cells, "all cells lie on one line. Check the position columns.")
        for ours, theirs in [
            (cells.length_unit or "unstated units", model.length_unit or "unstated units"),
            (f"{_dimensions(cells)}D", f"{_dimensions(model)}D"),
        ]:
            if ours != theirs:
                refuse(
                    cells,
                    f"it is in {ours}, and {model.reading.source} in {theirs}. Convert one of "
                    "them, or fit each alone.",
                )


def _dimensions(cells: Tracks) -> int:
    return int(np.count_nonzero(np.ptp(cells.positions, axis=0)))


def flat(cells: Tracks) -> Tracks:
    """Return the cells without a z that is the same for all."""
    return replace(cells, positions=cells.positions[:, : _dimensions(cells)])

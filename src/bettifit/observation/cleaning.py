"""From a movie as it was read to the part of it that a fit uses."""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from bettifit._utils.arrays import Bools, Floats
from bettifit._utils.errors import InputError
from bettifit.data.setup import MAX_CELLS, MAX_DETECTIONS
from bettifit.data.tracks import Tracks
from bettifit.observation.decisions import Cleaning
from bettifit.observation.scales import MISPAIRED_FACTOR, is_one_layer, mispairing
from bettifit.summaries import pairing, steps, trimming
from bettifit.summaries.stage import find_jumps, without_jumps
from bettifit.summaries.wound.detection import Wound, find_wound

MIN_FRAMES = 5
MIN_CELLS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class CleanMovie:
    """The part of a movie that is used, with its frames counted from 0 and its corner at 0."""

    tracks: Tracks
    corner: Floats  # in the file's coordinates
    first_frame: int  # the file's number for frame 0
    frame_step: int  # the file's frame numbers to one of ours
    num_frames: int
    wound: Wound | None
    with_debris: Tracks | None  # the tracks in which the wound was found
    cleaning: Cleaning


def clean(
    read: Tracks,
    *,
    holdout: float,
    keep_depth: bool,
    wound: bool | None,
    min_cells: int = MIN_CELLS,
    wounded_in: tuple[int, ...] = (),
) -> CleanMovie:
    """Return a movie without its strays, thin frames, stage jumps and debris.

    The last `holdout` of its frames go too. A `wound` is assumed if true, and looked for if None.
    `wounded_in` lists the frames at which a wound has already cut off the movie's beginning.
    """
    whole = without_strays(read)
    counted, frame_step = trimming.renumbered(whole)
    _check_size(counted)
    jumps = find_jumps(counted)
    counted = without_jumps(counted, jumps)
    window = trimming.window(np.bincount(counted.frame))
    in_thin_frames = int((~_within(counted, window)).sum())
    if held_out := _held_out(counted, holdout, len(window)):
        window = window[:-held_out]
    tracks, corner = cropped(counted, window)
    check_movie(tracks, min_cells)

    tracked = steps.is_tracked(tracks)
    linked = tracks if tracked else pairing.paired(tracks)
    _check_motion(linked)
    flattened = tracks.positions.shape[1] == 3 and not keep_depth and is_one_layer(linked)
    if flattened:
        tracks = replace(tracks, positions=tracks.positions[:, :2].copy())
    if not tracked:
        tracks = pairing.anonymous(tracks)
    field = tuple(steps.extent(tracks).tolist())
    if not all(field):
        refuse(tracks, "all cells lie on one line or in one plane. Check the position columns.")

    def in_file(frame: int) -> int:
        return int(whole.frame[0]) + frame_step * int(frame)

    detected_wound = None if wound is False else find_wound(tracks, assume=bool(wound))
    if detected_wound and detected_wound.made_later:
        # No model scratches its sheet, so the runs must start from the wounded one.
        wounded = in_file(window.start + detected_wound.frames[0])
        return clean(
            read.take(read.frame >= wounded),
            holdout=holdout,
            keep_depth=keep_depth,
            wound=wound,
            min_cells=min_cells,
            wounded_in=(*wounded_in, wounded),
        )
    living = tracks.take(~detected_wound.debris) if detected_wound else tracks
    first, last = window.start + living.frame[[0, -1]]
    return CleanMovie(
        tracks=living,
        corner=corner,
        first_frame=in_file(window.start),
        frame_step=frame_step,
        num_frames=len(window),
        wound=detected_wound,
        with_debris=tracks if detected_wound else None,
        cleaning=Cleaning(
            frames=(in_file(first), in_file(last)),
            wounded_in=wounded_in,
            tracked=tracked,
            mispaired=not tracked and mispairing(living) >= MISPAIRED_FACTOR,
            flattened=flattened,
            strays=len(read.frame) - len(whole.frame),
            in_thin_frames=in_thin_frames,
            jumps=tuple(
                replace(jump, frame=in_file(jump.frame))
                for jump in jumps
                if jump.frame in window[1:]
            ),
            field=field,
            debris_objects=detected_wound.debris_objects if detected_wound else None,
            held_out=held_out,
        ),
    )


def without_strays(tracks: Tracks) -> Tracks:
    """Return the tracks less any few detections that lie a whole field away from all the rest."""
    return _rows(tracks, trimming.near_the_rest(tracks))


def cropped(tracks: Tracks, frames: range) -> tuple[Tracks, Floats]:
    """Return some frames, counted from 0 and moved so that their corner is 0, and that corner."""
    kept = _rows(tracks, _within(tracks, frames))
    origin = kept.positions.min(axis=0)
    return replace(kept, frame=kept.frame - frames.start, positions=kept.positions - origin), origin


def _within(tracks: Tracks, frames: range) -> Bools:
    return (tracks.frame >= frames.start) & (tracks.frame < frames.stop)


def _rows(tracks: Tracks, rows: Bools) -> Tracks:
    return replace(tracks.take(rows), angle=None)


def refuse(tracks: Tracks, cause_and_fix: str) -> NoReturn:
    """Raise an error that names the movie's file."""
    raise InputError(f"{tracks.reading.source}: {cause_and_fix}")


def check_movie(tracks: Tracks, min_cells: int = MIN_CELLS) -> None:
    """Refuse a movie with too few frames, or with too few or too many cells."""
    frames, counts = np.unique(tracks.frame, return_counts=True)
    if len(frames) < MIN_FRAMES:
        held = "a single frame" if len(frames) == 1 else f"only {len(frames)} frames"
        refuse(
            tracks,
            f"this holds {held}. To fit motion, give {MIN_FRAMES} frames or more. "
            "To fit fixed images, give the setting duration: the time for which the cells grew.",
        )
    if np.median(counts) < min_cells:
        refuse(
            tracks,
            f"most frames hold under {min_cells} cells, too few to have a shape. "
            "Export all the cells of the movie, or fit the model migration alone.",
        )
    if counts.max() > MAX_CELLS:
        refuse(
            tracks,
            f"a frame holds {counts.max():,} cells, over the limit of {MAX_CELLS:,}. "
            "Crop the field.",
        )


def _check_size(tracks: Tracks) -> None:
    if (tracks.frame[-1] + 1) * np.bincount(tracks.frame).max() > MAX_DETECTIONS:
        refuse(
            tracks,
            f"simulating this movie takes over {MAX_DETECTIONS:,} detections (cells × frames), "
            "the limit. Fit a part of it.",
        )


def _held_out(tracks: Tracks, holdout: float, frames: int) -> int:
    """Return how many of the frames are held out, if that leaves enough on both sides."""
    held = round(holdout * frames)
    if held and min(held, frames - held) < MIN_FRAMES:
        refuse(
            tracks,
            f"a holdout of {holdout:g} splits its {frames} frames at {held} from the end, and "
            f"each side needs {MIN_FRAMES}. Change it, or leave it out.",
        )
    return held


def _check_motion(tracks: Tracks) -> None:
    moved = steps.displacements(tracks, steps.predecessors(tracks))
    if np.isnan(moved).all():
        refuse(
            tracks,
            "no cell is followed from one frame to the next, so there is no motion to fit. "
            "Check the track ids, and that frame numbers are evenly spaced.",
        )
    if not np.nanmax(np.abs(moved)):
        refuse(tracks, "no cell moves. Check the x and y columns.")

"""Replicates with too few cells to have a shape are laid over each other, to pool their tracks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bettifit._utils.errors import InputError
from bettifit.data.identity import require_distinct
from bettifit.data.tracks import UNTRACKED, Tracks
from bettifit.observation.cleaning import MIN_CELLS
from bettifit.studies.fit.replicates import condition_of
from bettifit.summaries.trimming import renumbered

INTERVAL_TOLERANCE = 0.02


def are_too_sparse(movies: Sequence[Tracks]) -> bool:
    """Tell whether these are one movie or replicates, of which some have no shape."""
    if len(set(map(condition_of, movies))) > 1:
        return False
    counts = (np.unique(movie.frame, return_counts=True)[1] for movie in movies)
    return any(np.median(count) < MIN_CELLS for count in counts)


def overlaid(movies: Sequence[Tracks]) -> Tracks:
    """Return one movie with all the tracks. Each movie keeps its places, and starts at frame 0."""
    if len(movies) == 1:
        return movies[0]
    require_distinct(movies)
    movies = [renumbered(movie)[0] for movie in movies]
    first = movies[0]
    for movie in movies:
        if not _are_alike(first, movie):
            raise InputError(
                f"{movie.reading.source}: its tracks cannot be pooled with those of "
                f"{first.reading.source}, as their units, intervals or dimensions differ. Convert "
                "them, or leave one out."
            )
    offsets = np.cumsum([0, *(movie.track.max() + 1 for movie in movies)])
    tracks = (
        np.where(m.track == UNTRACKED, UNTRACKED, m.track + k)
        for m, k in zip(movies, offsets, strict=False)
    )
    frame, track = np.concatenate([movie.frame for movie in movies]), np.concatenate(list(tracks))
    note = (
        f"Some movies hold under {MIN_CELLS} cells a frame, so the tracks of all {len(movies)} "
        "were pooled. That shows only what cells do alone, and any direction that they share."
    )
    pooled = Tracks(
        frame=frame,
        track=track,
        positions=np.concatenate([movie.positions for movie in movies]),
        interval=first.interval,
        length_unit=first.length_unit,
        time_unit=first.time_unit,
        reading=replace(
            first.reading,
            source=f"{first.reading.source} and {len(movies) - 1} more",
            notes=(*first.reading.notes, note),
            overlaid=len(movies),
        ),
    )
    return pooled.take(np.lexsort((track, frame)))


def _are_alike(a: Tracks, b: Tracks) -> bool:
    facts = {(m.length_unit, m.time_unit, m.positions.shape[1]) for m in (a, b)}
    return len(facts) == 1 and abs((a.interval or 1) / (b.interval or 1) - 1) <= INTERVAL_TOLERANCE

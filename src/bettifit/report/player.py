"""Pack movies to be shown side by side in the player in `templates/player.js`."""

import base64
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from bettifit._utils.arrays import Ints
from bettifit.data.cell_types import type_codes
from bettifit.data.tracks import Tracks
from bettifit.measures.base import Units
from bettifit.observation.prepare import PreparedMovie
from bettifit.report.style import INK, cell_type_colours
from bettifit.studies.fit.problem import ShownMovie
from bettifit.summaries import steps
from bettifit.summaries.crocker import spread_over

TAIL_FRAMES = 4
MAX_FRAMES = 150
MAX_DETECTIONS = 120_000  # in one movie, which then adds about 1 MB to the page
MAX_CELLS = 5_000  # drawn in a frame; more would only cover each other
GRID = 30_000  # steps along the longer side of the field, within int16


def thinning(cells: int) -> int:
    """Return n, where one cell in n is drawn."""
    return math.ceil(cells / MAX_CELLS)


def frames_to_show(first: int, last: int, cells: int) -> Ints:
    """Return evenly spread frames, few enough for the page to stay small."""
    cells //= thinning(cells)
    return spread_over(np.arange(first, last + 1), min(MAX_FRAMES, MAX_DETECTIONS // cells))


def packed(
    tracks: Tracks, frames: Ints, field: tuple[float, ...], types: Collection[str], one_in: int
) -> dict[str, Any]:
    """Return a movie as the player reads it.

    Each detection has an int16 x and y, followed by those of the same cell a few frames before. If
    there are types of cell, it also has one digit for its type.
    """
    rows, previous = steps.rows_of(tracks, frames), steps.predecessors(tracks)
    tails = rows = rows[steps.cells_of(tracks.track)[rows] % one_in == 0]
    for _ in range(TAIL_FRAMES):
        tails = np.where(previous[tails] == steps.NONE, tails, previous[tails])
    seen = tracks.positions[:, :2]  # 3D is shown from above
    points = np.hstack([seen[rows], seen[tails]]) * (GRID / max(field))
    return {
        "starts": steps.starts_of(tracks.frame[rows], frames).tolist(),
        "points": base64.b64encode(points.clip(-32768, 32767).astype("<i2").tobytes()).decode(),
        "types": "".join(map(str, type_codes(tracks, types)[rows])) if types else "",
    }


def side_by_side(
    prepared: PreparedMovie,
    data: ShownMovie,
    simulated: Mapping[str, ShownMovie],
    colours: Mapping[str, str],
    source: tuple[float, float, float] | None = None,
) -> dict[str, Any]:
    """Return the values that the macro `cinema` in `parts.html` prints.

    A `source` is the x and y in the file, and the reach, of a place to mark.
    """
    setup, (length, time) = prepared.setup, prepared.units
    movies = [("Your cells", INK, data)]
    movies += [(name, colours[name], movie) for name, movie in simulated.items()]
    frames = frames_to_show(
        int(data.tracks.frame[0]), len(setup.population) - 1, int(setup.population[-1])
    )
    one_in = thinning(int(setup.population[-1]))
    types = cell_type_colours(setup.cell_types or ())
    view = setup.field[:2]
    bar = 10 ** math.floor(math.log10(setup.field[0] / 2.5))
    player = {
        "frames": prepared.file_frames(frames).tolist(),
        "field": [side / max(view) * GRID for side in view],
        "bar": {"share": bar / view[0], "label": f"{bar:g} {data.tracks.length_unit or ''}"},
        "source": source and ((source - np.r_[setup.corner[:2], 0]) * GRID / max(view)).tolist(),
        "movies": [
            {
                "colours": list(types.values()) or [colour],
                **packed(movie.tracks, frames, view, types, one_in),
            }
            for _, colour, movie in movies
        ],
    }
    return {
        "prepared": prepared,
        "length": length,
        "speed_unit": Units(length, time).fill("{length}/{time}"),
        "movies": movies,
        "player": player,
        "one_in": one_in,
        "is_thinned": one_in > 1,
        "is_projected": len(setup.field) == 3,
        "type_colours": types,
    }

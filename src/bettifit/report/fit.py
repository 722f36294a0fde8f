"""The report of a fit."""

import itertools
import math
from pathlib import Path
from typing import Any

from bettifit.report import animation, check_figures, figures
from bettifit.report.facts import FIT_IN_WORDS, facts_of
from bettifit.report.page import COLOURS, INK, write_page
from bettifit.studies.fit.replicates import JointResult
from bettifit.studies.fit.result import FitResult
from bettifit.studies.fit.verdict import stated


def write_reports(result: FitResult | JointResult, folder: Path) -> None:
    """`report.html`, and for replicates one more in each movie's folder."""
    colours = dict(zip(result.models, itertools.cycle(COLOURS), strict=False))
    values = {
        "result": result,
        "colours": colours,
        "figures": figures,
        "stated": stated,
        "fit_in_words": FIT_IN_WORDS,
    }
    if isinstance(result, JointResult):
        for label, movie in result.movies.items():
            write_reports(movie, folder / label)
        write_page("replicates.html", folder / "report.html", **values)
    else:
        write_page("fit.html", folder / "report.html", **values, **_one_movie(result, colours))


def _one_movie(result: FitResult, colours: dict[str, str]) -> dict[str, Any]:
    setup, data = result.experiment.setup, result.data.tracks
    length, time = result.experiment.units
    movies = [("Your cells", INK, result.data)] + [
        (name, colours[name], fit.best.movie) for name, fit in result.models.items() if fit.best
    ]
    frames = animation.frames_to_show(
        int(data.frame[0]), len(setup.population) - 1, int(setup.population[-1])
    )
    view = setup.field[:2]
    bar = 10 ** math.floor(math.log10(setup.field[0] / 2.5))
    player = {
        "frames": result.experiment.file_frames(frames).tolist(),
        "field": [side / max(view) * animation.GRID for side in view],
        "bar": {"share": bar / setup.field[0], "label": f"{bar:g} {data.length_unit or ''}"},
        "movies": [
            {"colour": colour, **animation.packed(movie.tracks, frames, view)}
            for _, colour, movie in movies
        ],
    }
    return {
        "length": length,
        "time": time,
        "movies": movies,
        "player": player,
        "checks": check_figures,
        "facts": facts_of(result.reading),
    }

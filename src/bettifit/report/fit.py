"""The report of a fit."""

import itertools
import math
from pathlib import Path

from bettifit.report import animation, figures
from bettifit.report.facts import facts_of
from bettifit.report.page import COLOURS, INK, write_page
from bettifit.studies.fit.result import FitResult


def write_fit_report(result: FitResult, path: Path) -> None:
    setup, data = result.experiment.setup, result.data.tracks
    length, time = data.length_unit or "length", data.time_unit or "time"
    colours = dict(zip(result.models, itertools.cycle(COLOURS), strict=False))
    movies = [("Your cells", INK, result.data)] + [
        (name, colours[name], fit.best.movie) for name, fit in result.models.items() if fit.best
    ]
    frames = animation.frames_to_show(
        int(data.frame[0]), len(setup.population) - 1, int(setup.population[-1])
    )
    bar = 10 ** math.floor(math.log10(setup.field[0] / 2.5))
    write_page(
        "fit.html",
        path,
        result=result,
        length=length,
        time=time,
        colours=colours,
        movies=movies,
        player={
            "frames": (result.experiment.first_frame + result.experiment.stride * frames).tolist(),
            "field": [side / max(setup.field) * animation.GRID for side in setup.field],
            "bar": {"share": bar / setup.field[0], "label": f"{bar:g} {data.length_unit or ''}"},
            "movies": [
                {"colour": colour, **animation.packed(movie.tracks, frames, setup.field)}
                for _, colour, movie in movies
            ],
        },
        figures=figures,
        facts=facts_of(result.reading),
    )

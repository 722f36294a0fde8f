"""The data of a fit decide which kind of fit it is: of movies, of a plate or of fixed images."""

from collections.abc import Sequence
from typing import Any

from bettifit._utils.errors import InputError
from bettifit.io import movies_in
from bettifit.io.tables.plausibility import require_true_positions
from bettifit.studies.end_points.experiment import read_end_points
from bettifit.studies.fit.movie_set import MovieSet
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.plate.policies import Plate, is_plate


def read_movie_set(data: Sequence[Any], settings: FitSettings) -> MovieSet:
    """Read the data, and write out the defaults that those decide."""
    if not data:
        raise InputError("No data are given. Name a file of tracks, or a study.toml.")
    settings.check_start()
    if settings.duration:
        return read_end_points(data, settings)
    if is_plate(data, settings):
        return Plate.read(data, settings)
    movies = (movie for item in data for movie in movies_in(item, settings.options).values())
    return MovieSet.of(list(map(require_true_positions, movies)), settings)

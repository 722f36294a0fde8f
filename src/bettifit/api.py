"""The public functions. Each command of the command line is one call to one of them.

Heavy modules load inside the functions, so that `inspect` does not wait for Numba.
"""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from bettifit.data.errors import InputError
from bettifit.data.tracks import Tracks
from bettifit.io import read_tracks

if TYPE_CHECKING:
    import xarray as xr

    from bettifit.models import Model
    from bettifit.studies.fit.replicates import JointResult
    from bettifit.studies.fit.result import FitResult

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = PathLike | Tracks | pd.DataFrame

DEMO_MODEL = "alignment"
DEMO_PARAMETERS = {"C": 1.8, "L": 0.9, "W": 0.05}


def _tracks(data: object, **options: Any) -> Tracks:
    if isinstance(data, pd.DataFrame):
        return Tracks.from_dataframe(data, **options)
    if isinstance(data, str | os.PathLike):
        return read_tracks(data, **options)
    if not isinstance(data, Tracks) or not len(data.frame):
        raise InputError(f"Need a path, a data frame or Tracks with cells; got {data!r:.80}.")
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"Tracks carry their own {given[0]}. Give it when you read them.")
    return data


def inspect(
    data: Data,
    *,
    interval: float | None = None,
    length_unit: str | None = None,
    time_unit: str | None = None,
) -> dict[str, Any]:
    """What is read from a file of tracks, what is left out, and why."""
    return _tracks(data, interval=interval, length_unit=length_unit, time_unit=time_unit).describe()


def crocker(data: Data, *, preset: str | None = None) -> "xr.DataArray":
    """Betti numbers of cell positions and headings, with dimensions (frame, scale, dim).

    `preset="topaz"` is the published recipe. Without it the settings come from the data.
    """
    from bettifit.studies.crockers import crocker_of

    return crocker_of(_tracks(data), preset)


def simulate(
    model: "str | Model",
    parameters: Mapping[str, float | str],
    seed: int = 0,
    *,
    cells: int | None = None,
    frames: int | None = None,
    interval: float | None = None,
    field: tuple[float, float] | None = None,
    walls: str | None = None,
) -> Tracks:
    """Run a model once. Whatever is not given is as published: see docs/models.md.

    >>> simulate("alignment", {"C": 1.8, "L": 0.4, "W": 0.05}, frames=10).positions.shape
    (3000, 2)
    """
    from bettifit.models import find_model
    from bettifit.studies import simulation

    options = {"cells": cells, "frames": frames, "interval": interval, "field": field}
    settings = simulation.SimulationSettings.checked(options | {"seed": seed, "walls": walls})
    return simulation.simulate(find_model(model), parameters, settings)


def fit(
    data: Data | Sequence[Data], *, progress: bool = True, **settings: Any
) -> "FitResult | JointResult":
    """Find which model explains the tracks, with which parameters, and how sure that is.

    `data` is a file, a data frame or `Tracks`; a list of those, for replicates; or a
    `study.toml`, whose settings the arguments override. docs/fit.md describes every setting.
    The usual ones:

    models
        Names or objects. By default dorsogna, alignment, random-walk and vicsek.
    runs, seed, workers
        Simulations of each model (1,000), the seed of all draws (0), and processes (all cores).
    priors
        By constant: a number, `(low, high)`, text such as "loguniform(1, 9)", or a frozen
        SciPy distribution.
    output
        A folder for the report, result, posterior and bank. A repeated call resumes there.
    """
    from bettifit.progress import progress_bar
    from bettifit.studies.fit import job
    from bettifit.studies.fit.settings import FitSettings

    movies = list(data) if isinstance(data, list | tuple) else [data]
    files = [Path(movie).expanduser() for movie in movies if isinstance(movie, str | os.PathLike)]
    if not movies:
        raise InputError("No data are given. Name a table of tracks, or a study.toml.")
    if any(file.suffix.lower() == ".toml" for file in files):
        if len(movies) > 1:
            raise InputError("A study.toml names its own data. Give it alone.")
        study = FitSettings.from_toml(files[0], settings)
        movies = list(study.data)
    else:
        study = FitSettings.checked(settings | {"data": files if len(files) == len(movies) else []})
    units = study.model_dump(include={"interval", "length_unit", "time_unit"})
    tracks = [_tracks(movie, **units) for movie in movies]
    with progress_bar(shown=progress) as report, tempfile.TemporaryDirectory() as scratch:
        result = job.fit_movies(tracks, study, study.output or Path(scratch), report)
    if study.output:
        from bettifit.report.fit import write_reports

        job.save(result, study.output)
        write_reports(result, study.output)
    return result


def demo(
    output: PathLike | None = None, *, workers: int | None = None, progress: bool = True
) -> "FitResult | JointResult":
    """Simulate aligning cells in the published set-up, then fit them as if they were data."""
    from bettifit.progress import progress_bar

    with progress_bar(shown=progress):
        tracks = simulate(DEMO_MODEL, DEMO_PARAMETERS, seed=1)
    settings = {"preset": "topaz", "runs": 120, "predictive_runs": 8}
    return fit(tracks, output=output, workers=workers, progress=progress, **settings)

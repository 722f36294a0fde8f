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
    from bettifit.studies.fit.result import FitResult

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = PathLike | Tracks | pd.DataFrame

DEMO_MODEL = "alignment"
DEMO_PARAMETERS = {"C": 1.8, "L": 0.4, "W": 0.08}


def _tracks(data: Data, **options: Any) -> Tracks:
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
    data: Data,
    *,
    models: "str | Sequence[str | Model] | None" = None,
    runs: int | None = None,
    seed: int | None = None,
    preset: str | None = None,
    start: str | None = None,
    walls: str | None = None,
    priors: Mapping[str, Any] | None = None,
    interval: float | None = None,
    length_unit: str | None = None,
    time_unit: str | None = None,
    output: PathLike | None = None,
    bank: PathLike | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> "FitResult":
    """Find which model explains the tracks, and with which parameters.

    `data` is a file, a data frame, `Tracks`, or a `study.toml`, whose settings the arguments
    override. With `output`, the report, result, posterior and bank are written to that folder,
    and a repeated call resumes. docs/fit.md describes each setting and its default.
    """
    options = {name: value for name, value in locals().items() if name not in ("data", "progress")}

    from bettifit.progress import progress_bar
    from bettifit.studies.fit.course import run_fit
    from bettifit.studies.fit.settings import FitSettings

    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    if path and path.suffix.lower() == ".toml":
        settings = FitSettings.from_toml(path, options)
    else:
        settings = FitSettings.checked(options | {"data": path})
    units = settings.model_dump(include={"interval", "length_unit", "time_unit"})
    tracks = _tracks(settings.data or data, **units)
    with progress_bar(shown=progress) as report, tempfile.TemporaryDirectory() as scratch:
        result = run_fit(tracks, settings, settings.output or Path(scratch), report)
    if settings.output:
        from bettifit.report.fit import write_fit_report

        result.save(settings.output)
        write_fit_report(result, settings.output / "report.html")
    return result


def demo(
    output: PathLike | None = None, *, workers: int | None = None, progress: bool = True
) -> "FitResult":
    """Simulate aligning cells in the published set-up, then fit them as if they were data."""
    from bettifit.progress import progress_bar

    with progress_bar(shown=progress):
        tracks = simulate(DEMO_MODEL, DEMO_PARAMETERS)
    return fit(tracks, preset="topaz", runs=300, output=output, workers=workers, progress=progress)

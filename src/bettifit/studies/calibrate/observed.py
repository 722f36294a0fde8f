"""Observations: a table of features, or data that are measured as the simulations were."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bettifit._utils.errors import InputError, SimulationError
from bettifit.data.masks import Masks
from bettifit.data.tracks import Tracks
from bettifit.io import read_positioned_movies
from bettifit.io.masks import read_masks
from bettifit.io.networks import is_network, read_network
from bettifit.io.tables.columns import is_condition_name
from bettifit.io.value_tables import read_value_table
from bettifit.studies.calibrate.measuring import FRAME, Measurer
from bettifit.studies.calibrate.outputs import Outputs, read_observed
from bettifit.studies.calibrate.settings import CalibrateSettings
from bettifit.summaries.tumour import LATE_MOMENTS, LATE_SHARE

_IMAGES = (".nii", ".nii.gz", ".tif", ".tiff", ".npy", ".npz", ".zip")
_PARAVIEW = (".vtp", ".vti")


def observe(
    item: object,
    parameter: str | None,
    training: Outputs,
    measurer: Measurer,
    settings: CalibrateSettings,
    interval: float | None = None,
) -> Outputs:
    """Read or measure one observation. `interval` is the time between the simulations' frames."""
    trained = training.names
    source = Path(item).expanduser() if isinstance(item, str | os.PathLike) else item
    if isinstance(source, Path | pd.DataFrame):
        data = _as_data(source, trained, measurer, settings.length_unit)
        if data is None:
            read = read_observed(source, parameter, trained, settings.features, training.clock)
            of_tumours = set(measurer.tumour.names) <= set(trained)
            return _late(read) if of_tumours and read.clock and not training.clock else read
    else:
        data = source
    name = str(source) if isinstance(source, Path) else "the observation"
    if isinstance(data, Masks) and data.core.ndim == 2 and training.column("core_volume"):
        raise InputError(
            f"{name}: this is one slice, and the simulated tumours are 3D. Give a volume."
        )
    data = _Movies([data]) if isinstance(data, Tracks) else data
    if isinstance(data, _Movies):
        # A file without times matches the simulations frame for frame.
        timed = (replace(movie, interval=movie.interval or interval) for movie in data)
        tables = [_measured(movie, name, training, measurer) for movie in timed]
        if interval and (time := _time_of(data, source)) is not None and training.clock == FRAME:
            tables = [table.assign(**{FRAME: time / interval}) for table in tables]
        measured = Outputs.of_runs(name, tables, clock=training.clock)
        readings = [data[run].reading for run in measured.runs]
        labels = pd.DataFrame([dict(reading.labels) for reading in readings], dtype="string")
        stated = [column for column in labels if is_condition_name(str(column))]
        return replace(
            measured,
            labels=labels.drop(columns=stated).reindex(range(len(readings))),
            samples=[reading.condition or "" for reading in readings],
        )
    table = _measured(data, name, training, measurer)
    return Outputs.of_runs(name, [table], clock=training.clock)


class _Movies(list[Tracks]):
    """All the movies, or snapshots, of one file."""


def _time_of(movies: _Movies, source: object) -> float | None:
    """Return the one time that a table of snapshots states in place of a frame, if it does."""
    columns = movies[0].reading.columns
    if "time" in columns and FRAME not in columns and isinstance(source, Path | pd.DataFrame):
        with suppress(InputError, ValueError):
            table = read_value_table(source, [columns["time"]], "")
            (time,) = np.unique(table.numbers(table.names.index(columns["time"])))
            return float(time)
    return None


def _measured(data: object, name: str, training: Outputs, measurer: Measurer) -> pd.DataFrame:
    trained = training.names
    try:
        table = replace(measurer, early=None).table(data).dropna(axis=1, how="all")
    except SimulationError as error:
        cause = str(error).replace("\n", ": ")
        raise InputError(f"{name}: {cause}. Check what it holds.") from error
    if not any(map(training.column, map(str, table))):
        raise InputError(
            f"{name}: none of its features ({', '.join(map(str, table))}) is one of "
            f"{training.source}'s ({', '.join(trained)}). Give data of the kind that it makes."
        )
    return table[[n for n in map(str, table) if training.any_column(n) or n == training.clock]]


def _late(growth: Outputs) -> Outputs:
    """Keep the rows of a tumour's whole history that the simulated features stand for."""
    times = pd.Series(growth.times).groupby(growth.runs)
    late = growth.times > (1 - LATE_SHARE) * times.transform("max")
    late &= times.cumcount(ascending=False) < LATE_MOMENTS
    if late.all() or not late.any():
        return growth
    note = f"Only the last {late.sum()} rows of {growth.source} are used, as in the simulations."
    return replace(growth.take(np.flatnonzero(late)), notes=(*growth.notes, note))


def _as_data(
    source: Path | pd.DataFrame, trained: Sequence[str], measurer: Measurer, unit: str | None
) -> object:
    """Read the network, masks or movies to be measured. Return None for a table of features."""
    if isinstance(source, Path):
        if is_network(source):
            return read_network(source, length_unit=unit)
        if source.name.lower().endswith(_IMAGES) and not measurer.is_of_tracks(trained):
            return read_masks(source)
        if not measurer.is_of_tracks(trained) and (source.is_dir() or source.suffix in _PARAVIEW):
            raise InputError(
                f"{source}: this is not a table, a network or a file of masks. Name such files; "
                "of a simulated tumour, its growth.csv."
            )
    if measurer.is_of_tracks(trained) and not _names_features(source, measurer):
        return _Movies(read_positioned_movies(source).values())
    return None


def _names_features(source: Path | pd.DataFrame, measurer: Measurer) -> bool:
    """Tell whether a table has features of tracks. Trackers write a speed too, so not that."""
    try:
        read_observed(source, "", sorted(set(measurer.tracks.names) - {"speed"}), ())
    except InputError:
        return False
    return True

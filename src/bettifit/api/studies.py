"""The other studies, and the export of any."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np

from bettifit._utils.errors import InputError
from bettifit.api.inputs import Data, PathLike, as_movies, as_tracks, data_and_settings
from bettifit.api.keywords import (
    CalibrateKeywords,
    MeasureKeywords,
    NecrosisKeywords,
    PhasesKeywords,
    WoundKeywords,
)
from bettifit.api.running import publish, run_study
from bettifit.api.signatures import lists_settings
from bettifit.data.tracks import Reading, Tracks

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from bettifit.data.masks import Masks
    from bettifit.studies.calibrate.joint_result import JointCalibrationResult
    from bettifit.studies.calibrate.result import CalibrationResult
    from bettifit.studies.measure.result import MeasureResult
    from bettifit.studies.necrosis.result import NecrosisResult
    from bettifit.studies.phases.result import PhasesResult
    from bettifit.studies.stored import StoredResult
    from bettifit.studies.wound import WoundResult


Snapshot: TypeAlias = "Data | NDArray[Any]"
Tumour: TypeAlias = "Masks | Sequence[Masks]"


@lists_settings
def phases(
    snapshots: "Snapshot | Sequence[Snapshot] | None" = None,
    *,
    progress: bool = True,
    **keywords: Unpack[PhasesKeywords],
) -> "PhasesResult":
    """Map the phases of a model, and place snapshots of cells on the map.

    With no arguments, this is the sweep of Bhaskar et al. (2021).

    Parameters
    ----------
    snapshots : path, DataFrame, Tracks, array (cells, dimensions), or a list of those, optional
        The cells to place. A `study.toml`, whose settings the keywords override, may stand here.
    progress : bool
        Whether to show the progress, on standard error.

    Returns
    -------
    PhasesResult
        Its `answer` is the finding in words, `summary` has a row for each phase, and `placements`
        says where each snapshot lies.

    Examples
    --------
    >>> import bettifit as bf
    >>> grid = {"adhesion": [0.05, 0.25], "propulsion": [0.009, 0.021]}
    >>> result = bf.phases(grid=grid, cells=40, frames=5, groups=2, workers=1, progress=False)
    >>> len(result.summary), int(result.summary["points"].sum())
    (2, 4)
    """
    from bettifit.studies.phases.pipeline import map_phases
    from bettifit.studies.phases.settings import PhasesSettings

    given, settings = data_and_settings(PhasesSettings, snapshots, keywords)
    given = [_snapshot(item) if isinstance(item, np.ndarray) else item for item in given]
    movies = [movie for item in given for movie in as_movies(item, settings.options).items()]
    return run_study(settings, partial(map_phases, movies, settings), progress=progress)


def _snapshot(points: "NDArray[Any]") -> Tracks:
    if points.ndim != 2 or not len(points):
        raise InputError(f"A snapshot needs a row for each cell; got the shape {points.shape}.")
    return replace(Tracks.from_positions(points[None]), reading=Reading(source="the snapshot"))


@lists_settings
def necrosis(
    masks: "PathLike | Masks | Sequence[PathLike] | Sequence[Tumour] | Mapping[str, Tumour]",
    *,
    progress: bool = True,
    **keywords: Unpack[NecrosisKeywords],
) -> "NecrosisResult":
    """Measure the shape of necrosis in one tumour or a cohort, and find the cohort's groups.

    Parameters
    ----------
    masks : path, Masks, or a list or mapping of those
        Files, folders or zips of masks; a `study.toml`; or tumours in memory, in a list or by
        name. Such a tumour is one `Masks`, or a list of them for its slices.
    progress : bool
        Whether to show the progress, on standard error.

    Returns
    -------
    NecrosisResult
        Its `answer` is the finding in words, `patients` has a row for each tumour, and
        `groupings` holds a cohort's groups.

    Examples
    --------
    >>> import numpy as np
    >>> import bettifit as bf
    >>> radius = np.hypot(*np.mgrid[-20:21, -20:21])
    >>> tumour = bf.Masks(core=radius < 18, enhancing=(radius > 8) & (radius < 18))
    >>> bf.necrosis({"first": tumour}, progress=False).patients["patient"].tolist()
    ['first']
    """
    from bettifit.studies.necrosis.pipeline import study_necrosis
    from bettifit.studies.necrosis.settings import NecrosisSettings

    given, settings = data_and_settings(NecrosisSettings, masks, keywords)
    return run_study(
        settings,
        partial(study_necrosis, given, settings),
        progress=progress,
        report=not settings.indices_only,
        doing="Measuring",
        did="Measured",
        things="masks",
    )


@lists_settings
def measure(
    data: Data | Sequence[Data], *, progress: bool = True, **keywords: Unpack[MeasureKeywords]
) -> "MeasureResult":
    """Measure speed, persistence, direction and shape, and compare them between conditions.

    Nothing is simulated. The shake and jumps of the microscope's stage are taken out first.

    Parameters
    ----------
    data : path, DataFrame, Tracks, or a list of those
        One movie; several, as replicates; a sample sheet or a table with a column of conditions,
        to compare those; or a `study.toml`, whose settings the keywords override.
    progress : bool
        Whether to say, on standard error, that code is being compiled for its first use.

    Returns
    -------
    MeasureResult
        Its `answer` is the finding in words, `measures` holds each value with its 95% interval,
        and `changes` the comparison of conditions. Nothing is kept on disk without `output`.

    Examples
    --------
    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> result = bf.measure(tracks, progress=False)
    >>> len(result.per_track)
    30
    >>> result.measures["fmi_x"].low < 0 < result.measures["fmi_x"].high
    True
    """
    from bettifit.studies.conditions.experiment import read_experiment
    from bettifit.studies.measure.pipeline import run_measure
    from bettifit.studies.measure.settings import MeasureSettings

    given, settings = data_and_settings(MeasureSettings, data, keywords)
    if not given:
        raise InputError("No data are given. Name a file of tracks, or a sample sheet.")
    experiment = read_experiment(given, settings.options, settings)
    return run_study(
        settings, lambda folder, _: run_measure(experiment, settings, folder), progress=progress
    )


@lists_settings
def wound(
    data: Data, output: PathLike | None = None, **keywords: Unpack[WoundKeywords]
) -> "WoundResult":
    """Measure a wound's gap area and front speed over time, and flag the debris in it.

    Parameters
    ----------
    data : path, DataFrame or Tracks
        One movie, or a `study.toml`, whose settings the keywords override.
    output : path, optional
        The folder for the report and the tables.

    Returns
    -------
    WoundResult
        Its `answer` is the finding in words, and `wound` holds the readouts of each frame.

    Examples
    --------
    Two sheets of cells move towards each other, so the gap between them shrinks.

    >>> import numpy as np
    >>> import bettifit as bf
    >>> cells = np.random.default_rng(0).uniform(-50, 50, (2000, 2))
    >>> cells = cells[abs(cells[:, 0]) > 15]
    >>> step = -np.sign(cells) * [1, 0]
    >>> tracks = bf.Tracks.from_positions([cells + frame * step for frame in range(5)])
    >>> area = bf.wound(tracks).wound.area
    >>> bool(area[-1] < area[0])
    True
    """
    from bettifit.studies.wound import WoundSettings, study_wound

    given, settings = data_and_settings(WoundSettings, data, {**keywords, "output": output})
    if len(given) != 1:
        raise InputError(f"A wound is measured in one movie; got {len(given)}. Give one at a time.")
    tracks = as_tracks(given[0], settings.options)
    return run_study(
        settings, lambda folder, _: study_wound(tracks, settings, folder), progress=False
    )


@lists_settings
def calibrate(
    *data: object, progress: bool = True, **keywords: Unpack[CalibrateKeywords]
) -> "CalibrationResult | JointCalibrationResult":
    """Estimate a simulator's parameters behind some observations, from a few of its runs.

    Parameters
    ----------
    *data : paths or DataFrames
        The table of simulated outputs, then the observations. With a `model`, only the
        observations, which may also be tracks, networks or masks. A `study.toml`, whose settings
        the keywords override, may stand in their place.
    progress : bool
        Whether to show the progress, on standard error.

    Returns
    -------
    CalibrationResult or JointCalibrationResult
        Its `answer` is the finding in words, and `estimates` holds the estimates with their
        intervals. The second is for runs that vary several parameters.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import bettifit as bf
    >>> rate = np.repeat([1, 2, 3, 4], 5)
    >>> runs = pd.DataFrame({"rate": rate, "size": np.random.default_rng(0).normal(10 * rate)})
    >>> observed = pd.DataFrame({"size": [29.5, 30.5]})
    >>> found = bf.calibrate(
    ...     runs, observed, parameter="rate", skip_comparison=True, progress=False
    ... ).to_dict()
    >>> found["low"] < 3 < found["high"]
    True
    """
    from bettifit.studies.calibrate.pipeline import run_calibration
    from bettifit.studies.calibrate.settings import CalibrateSettings

    given, settings = data_and_settings(CalibrateSettings, data, keywords)
    return run_study(settings, partial(run_calibration, given, settings), progress=progress)


def export(
    folder: PathLike,
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    progress: bool = True,
) -> Path:
    """Write a study's figures as SVG, PDF and CSV, with its tables, methods and references.

    Parameters
    ----------
    folder : path
        The study's output folder.
    output : path, optional
        The folder to write. By default it is `export`, inside the study's.
    overwrite : bool
        Whether to replace files that are in the way. They are moved to `previous` there.
    progress : bool
        Whether to show the progress, on standard error.

    Returns
    -------
    Path
        The folder that was written.

    Examples
    --------
    >>> import numpy as np
    >>> import bettifit as bf
    >>> radius = np.hypot(*np.mgrid[-20:21, -20:21])
    >>> tumour = bf.Masks(core=radius < 18, enhancing=(radius > 8) & (radius < 18))
    >>> result = bf.necrosis(tumour, output="out", progress=False)
    >>> (bf.export("out", progress=False) / "methods.md").exists()
    True
    """
    from bettifit.api.progress import progress_bar
    from bettifit.report.export import stage_export
    from bettifit.report.export_store import stored_in
    from bettifit.studies.output import EXPORT, OutputFolder

    if not isinstance(folder, str | os.PathLike):
        raise InputError("export takes a study's output folder. In Python, use a result's figures.")
    study = Path(folder).expanduser()
    target = study / EXPORT if output is None else Path(output).expanduser()
    OutputFolder(study, "result").recover()
    stored_in(study)  # which explains a folder that has nothing to export
    with OutputFolder(target, "export").claimed() as paper:
        with progress_bar(shown=progress, doing="Drawing", did="Drew", things="figures") as bar:
            stage_export(study, paper, bar, overwrite=overwrite)
        publish(paper, overwrite=overwrite)
    return target


def load(folder: PathLike) -> "StoredResult":
    """Open the result that a study stored in its output folder.

    Parameters
    ----------
    folder : path
        The `output` of any study.

    Returns
    -------
    StoredResult
        Each key of `result.json` is an attribute. That of a fit can also `simulate`, and each of
        its `models` can `sample` its posterior.

    Examples
    --------
    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> _ = bf.fit(tracks, models="migration", runs=5, workers=1, output="out", progress=False)
    >>> bf.load("out").simulate(seed=1).describe()["frames"]
    12
    """
    from bettifit.studies.output import OutputFolder
    from bettifit.studies.stored import StoredResult

    OutputFolder(Path(folder), "result").recover()
    return StoredResult.read(Path(folder))

"""The fit of a movie, of replicates or of a plate."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from bettifit._utils.errors import InputError
from bettifit.api.data import simulate
from bettifit.api.inputs import Data, PathLike, data_and_settings
from bettifit.api.keywords import (
    DemoKeywords,
    FitKeywords,
    ReadingKeywords,
)
from bettifit.api.running import run_study, try_study
from bettifit.api.signatures import lists_settings

if TYPE_CHECKING:
    from bettifit.studies.fit.dry_run import DryRun
    from bettifit.studies.fit.movie_set import MovieSet
    from bettifit.studies.fit.result import FitResult
    from bettifit.studies.measure.result import MeasureResult


DEMO_MODEL = "alignment"
DEMO_PARAMETERS = {"C": 1.8, "L": 0.9, "W": 0.05}


@lists_settings
def fit(
    data: Data | Sequence[Data], *, progress: bool = True, **keywords: Unpack[FitKeywords]
) -> "FitResult":
    """Find which model explains the tracks, with which parameters, and how sure that is.

    Parameters
    ----------
    data : path, DataFrame, Tracks, or a list of those
        One movie; several, as replicates; a sample sheet, to compare conditions; fixed images,
        with their `duration`; or a `study.toml`, whose settings the keywords override.
    progress : bool
        Whether to show the progress, and a plate's first readouts, on standard error.

    Returns
    -------
    FitResult
        Its `answer` is the finding in words, `verdict` names the model if one can be named, and
        `models` holds each candidate's probability and parameters. Nothing is kept on disk
        without `output`.

    Examples
    --------
    Naming a model takes at least 100 runs, so these few only show the form of a result.

    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> result = bf.fit(tracks, models="random-walk", runs=5, workers=1, progress=False)
    >>> list(result.models), result.models["random-walk"].runs
    (['random-walk'], 5)
    """
    return _fit(movie_set_of(data, keywords), progress=progress)


def _fit(movies: "MovieSet", *, progress: bool) -> "FitResult":
    from bettifit.api.progress import notify
    from bettifit.studies.fit import pipeline

    show = partial(_show_readouts, progress=progress)
    work = partial(pipeline.run_fit, movies, show=show, tell=notify if progress else None)
    return run_study(movies.settings, work, progress=progress)


def fit_in_words(
    data: Sequence[Data],
    keywords: Mapping[str, Any],
    in_words: "Callable[[FitResult], str]",
    *,
    progress: bool,
) -> tuple[str, Path | None]:
    """Return the words for a fit, and its folder. One that has finished is not worked out again."""
    from bettifit._utils.file_names import FileNames
    from bettifit.studies.fit.receipt import Receipt

    movies = movie_set_of(data, keywords)
    receipt = Receipt.of(movies)
    if not (words := receipt and receipt.answer()):
        result = _fit(movies, progress=progress)
        words = FileNames.of(result).in_text(in_words(result))
        if receipt:
            receipt.keep(words)
    return words, movies.settings.output


def _show_readouts(readouts: "MeasureResult", *, progress: bool) -> None:
    """Store the readouts in a folder of their own, and print them, to be read during the fit."""
    from bettifit.api.progress import notify
    from bettifit.studies.measure.pipeline import OUTPUTS
    from bettifit.studies.output import OutputFolder
    from bettifit.studies.results import FIGURES

    def checked(folder: Path, _: object) -> "MeasureResult":
        # No manifest ties it to these wells, so a user who sees a bad one can stop and drop it.
        OutputFolder(folder, "result").check([*OUTPUTS, FIGURES])
        return readouts

    if progress:
        notify("\n".join(["The readouts, which need no model:", *readouts.findings]))
    if folder := readouts.settings.output:
        run_study(readouts.settings, checked, progress=False)
        if progress:
            notify(f"Their report, to read while the fit runs: {folder / 'report.html'}\n")


@lists_settings
def dry_run(
    data: Data | Sequence[Data], *, progress: bool = True, **keywords: Unpack[FitKeywords]
) -> "DryRun":
    """Try a few runs of each model, and estimate the time and the disk that the fit would take.

    With `output`, it writes `dry-run.html` there, which shows the runs beside the data.

    Parameters
    ----------
    data : path, DataFrame, Tracks, or a list of those
        The data of the fit, as `fit` takes them.
    progress : bool
        Whether to show the progress, on standard error.

    Returns
    -------
    DryRun
        Its `seconds` and `size`, in bytes, are the estimates, and `models` holds the runs.

    Examples
    --------
    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> trial = bf.dry_run(tracks, models="random-walk", workers=1, progress=False)
    >>> list(trial.models), trial.seconds > 0
    (['random-walk'], True)
    """
    from bettifit.studies.fit import pipeline

    movies = movie_set_of(data, keywords)
    return try_study(movies.settings, partial(pipeline.try_fit, movies), progress=progress)


@lists_settings
def draft_study(
    data: PathLike | Sequence[PathLike],
    *,
    folder: PathLike = ".",
    **reading: Unpack[ReadingKeywords],
) -> str:
    """Draft a commented `study.toml` for some files, with the settings and priors to edit.

    Parameters
    ----------
    data : path, or a list of paths
        Tracks; several files, for replicates; or a sample sheet.
    folder : path
        Where the text is to be saved. Its paths start from there.

    Returns
    -------
    str
        The text of the file. Nothing is written.

    Examples
    --------
    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> tracks.to_dataframe().to_csv("tracks.csv", index=False)
    >>> 'data = "tracks.csv"' in bf.draft_study("tracks.csv").splitlines()
    True
    """
    from bettifit.studies.fit.init_config import initial_config

    movies = movie_set_of(data, reading)
    if not movies.settings.data:
        raise InputError("A study.toml names files. Save the tracks, and give their path.")
    return initial_config(movies, Path(folder))


@lists_settings
def demo(
    output: PathLike | None = None, *, progress: bool = True, **keywords: Unpack[DemoKeywords]
) -> "FitResult":
    """Simulate aligning cells in the published set-up, then fit them as if they were data.

    Parameters
    ----------
    output : path, optional
        The folder for the report, the result and the bank.
    progress : bool
        Whether to show the progress, on standard error.

    Returns
    -------
    FitResult
        The result of that fit, as `fit` gives it.

    Examples
    --------
    This makes several hundred runs, and takes a while.

    >>> import bettifit as bf
    >>> bf.demo(progress=False).verdict  # doctest: +SKIP
    'alignment'
    """
    from bettifit.api.progress import progress_bar

    with progress_bar(shown=progress):
        tracks = simulate(DEMO_MODEL, DEMO_PARAMETERS, seed=1)
    return fit(
        tracks,
        output=output,
        preset="topaz",
        runs=120,
        predictive_runs=8,
        progress=progress,
        **keywords,
    )


def movie_set_of(data: Data | Sequence[Data], keywords: Mapping[str, Any]) -> "MovieSet":
    """Read the movies or the plate, and write out the defaults that those decide."""
    from bettifit.studies.fit.settings import FitSettings
    from bettifit.studies.movie_sets import read_movie_set

    return read_movie_set(*data_and_settings(FitSettings, data, keywords))

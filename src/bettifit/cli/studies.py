"""The commands that run or export a study. Their docstrings are the help."""

from pathlib import Path
from typing import Annotated, Unpack

import bettifit as bf
from bettifit._utils.errors import InputError
from bettifit._utils.files import replacing
from bettifit.cli import text
from bettifit.cli.arguments import OUTPUT, as_keywords, check_output, expanded, study_arguments
from bettifit.cli.options import (
    CalibrateOptions,
    DemoOptions,
    FitOptions,
    MeasureOptions,
    NecrosisOptions,
    PhasesOptions,
    ReadingOptions,
    WoundOptions,
)


def demo(
    *, output: Annotated[Path, OUTPUT] = Path("bettifit-demo"), **options: Unpack[DemoOptions]
) -> None:
    """Simulate cells that align, then find the model that made them.

    Parameters
    ----------
    output
        Folder for the report, the result and the bank.
    """
    from bettifit.api.fitting import DEMO_MODEL, DEMO_PARAMETERS

    truth = ", ".join(f"{name} = {value}" for name, value in DEMO_PARAMETERS.items())
    print(f"The demo's cells come from the {DEMO_MODEL} model, with {truth}.", flush=True)
    print(
        text.format_fit(bf.demo(output, **as_keywords(options))),
        *text.report_line(output),
        sep="\n",
    )


def measure(*data: Path, quiet: bool = False, **options: Unpack[MeasureOptions]) -> None:
    """Measure speed, persistence, direction and shape, and compare conditions.

    Nothing is simulated. Without -o or a study.toml, the measures are only printed.

    Parameters
    ----------
    data
        Tracks; several files, for replicates; a sample sheet or a table with a column of
        conditions, to compare those; or a study.toml, which these options override.
    quiet
        Show no progress.
    """
    result = bf.measure(expanded(data), progress=not quiet, **as_keywords(options))
    print(text.format_measures(result))


def fit(
    *data: Path, dry_run: bool = False, quiet: bool = False, **options: Unpack[FitOptions]
) -> None:
    """Find which model explains cell tracks, and with which parameters.

    Parameters
    ----------
    data
        Tracks; several files, for replicates; a sample sheet, to compare conditions; or a
        study.toml, which these options override.
    dry_run
        Only try a few runs of each model, show them, and estimate the time and disk of the fit.
    quiet
        Show no progress.
    """
    files, keywords = study_arguments("fit", data, options)
    if dry_run:
        print(text.format_dry_run(bf.dry_run(files, progress=not quiet, **keywords)))
        return
    from bettifit.api.fitting import fit_in_words

    words, folder = fit_in_words(files, keywords, text.format_fit, progress=not quiet)
    print(words, *text.report_line(folder), sep="\n")


def init(
    *data: Path,
    output: Annotated[Path, OUTPUT] = Path("study.toml"),
    overwrite: bool = False,
    **reading: Unpack[ReadingOptions],
) -> None:
    """Write a study.toml for these files, with the settings and priors to edit.

    Parameters
    ----------
    data
        Tracks; several files, for replicates; or a sample sheet.
    output
        File to write.
    overwrite
        Replace the output if it exists.
    """
    if output.suffix.lower() != ".toml":
        raise InputError(f"{output}: a study's name must end in .toml.")
    check_output(output, overwrite=overwrite)
    draft = bf.draft_study(expanded(data), folder=output.parent, **as_keywords(reading))
    with replacing(output, overwrite=overwrite) as partial:
        partial.write_text(draft, encoding="utf-8")
    print(f"Wrote {output}. Edit it, then try it with: bettifit fit {output} --dry-run")


def phases(*snapshots: Path, quiet: bool = False, **options: Unpack[PhasesOptions]) -> None:
    """Map the phases of a cell collective, and place snapshots of your cells on the map.

    Without -o or a study.toml, it writes the folder bettifit-phases.

    Parameters
    ----------
    snapshots
        Tables of centroids, label images or tracks; or a study.toml, which these options override.
    quiet
        Show no progress.
    """
    files, keywords = study_arguments("phases", snapshots, options)
    print(text.format_phases(bf.phases(files, progress=not quiet, **keywords)))


def wound(data: Path, /, **options: Unpack[WoundOptions]) -> None:
    """Measure a wound's gap area and front speed over time, and flag its debris.

    Without -o or a study.toml, the readouts are only printed.

    Parameters
    ----------
    data
        Tracks or detections of one movie; or a study.toml, which these options override.
    """
    result = bf.wound(data, **as_keywords(options))
    print("\n".join([result.answer, *result.remarks, *text.report_line(result.settings.output)]))


def necrosis(*paths: Path, quiet: bool = False, **options: Unpack[NecrosisOptions]) -> None:
    """Measure the shape of necrosis in a tumour, or across a cohort.

    Without -o or a study.toml, it writes the folder bettifit-necrosis.

    Parameters
    ----------
    paths
        Label volumes, or folders or zips of masks; or a study.toml, which these options override.
    quiet
        Show no progress.
    """
    files, keywords = study_arguments("necrosis", paths, options)
    print(text.format_necrosis(bf.necrosis(files, progress=not quiet, **keywords)))


def calibrate(*files: Path, quiet: bool = False, **options: Unpack[CalibrateOptions]) -> None:
    """Estimate a simulator's parameters from a few of its runs.

    Without -o or a study.toml, it writes the folder bettifit-calibration.

    Parameters
    ----------
    files
        The table of simulated outputs, then the observations; with a model, only the observations.
        Or a study.toml, which these options override.
    quiet
        Show no progress.
    """
    data, keywords = study_arguments("calibrate", files, options)
    print(text.format_calibration(bf.calibrate(*data, progress=not quiet, **keywords)))


def export(
    folder: Path,
    /,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> None:
    """Write a study's figures, tables and methods for a paper.

    Parameters
    ----------
    folder
        The study's output folder.
    output
        Folder to write. By default export, inside the study's.
    overwrite
        Replace files of the same names, which are kept in the folder previous.
    quiet
        Show no progress.
    """
    written = bf.export(folder, output, overwrite=overwrite, progress=not quiet)
    print(f"Wrote the figures, tables and methods to {written}. captions.md lists them.")
    if (written / "figure.pdf").exists():
        print("Begin with figure.pdf, which has the main figures as lettered panels.")

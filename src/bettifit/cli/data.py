"""The commands that read, summarise or simulate data. Their docstrings are the help."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

from cyclopts import Parameter

import bettifit as bf
from bettifit._utils.files import replacing, write_netcdf
from bettifit.cli.arguments import (
    OUTPUT,
    as_keywords,
    assignments,
    check_output,
    take_words_after_field,
)
from bettifit.cli.options import ReadingOptions, SimulateOptions
from bettifit.report.facts import facts_of, network_facts_of


def inspect(
    file: Path,
    /,
    *,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    **reading: Unpack[ReadingOptions],
) -> None:
    """Say what is read from a file of tracks or vessels, and what is left out.

    Parameters
    ----------
    file
        A file or folder of tracks, or of a vessel network.
    as_json
        Print JSON, for programs.
    """
    facts = bf.inspect(file, **as_keywords(reading))
    print(json.dumps(facts, indent=2) if as_json else _format_facts(facts))


def crocker(
    file: Path,
    /,
    *,
    output: Annotated[Path, OUTPUT],
    preset: Literal["topaz"] | None = None,
    cell_type: str | None = None,
    scales: Path | None = None,
    overwrite: bool = False,
    **reading: Unpack[ReadingOptions],
) -> None:
    """Count the clusters and loops of a movie, by frame and scale.

    Parameters
    ----------
    file
        A file or folder of tracks.
    output
        File to write: netCDF if it ends in .nc, otherwise CSV.
    preset
        Use the published recipe, in place of settings taken from the data.
    cell_type
        Count only the cells of this type.
    scales
        Another movie's crocker, as a .nc file, to be measured alike for comparison.
    overwrite
        Replace the output if it exists.
    """
    check_output(output, overwrite=overwrite)
    from bettifit.studies.crockers import read_crocker

    other = read_crocker(scales) if scales else None
    betti = bf.crocker(
        file, preset=preset, cell_type=cell_type, scales=other, **as_keywords(reading)
    )
    with replacing(output, overwrite=overwrite) as partial:
        if output.suffix.lower() == ".nc":
            write_netcdf(partial, betti)
        else:
            betti.to_dataframe().to_csv(partial)
    print(f"Wrote {betti.sizes['frame']} frames at {betti.sizes['scale']} scales to {output}.")


def simulate(
    model: str,
    /,
    *constants: str,
    output: Annotated[Path, OUTPUT],
    start: Path | None = None,
    overwrite: bool = False,
    **options: Unpack[SimulateOptions],
) -> None:
    """Run a model once, in its published set-up unless told otherwise.

    Parameters
    ----------
    model
        The model's name, such as dorsogna, or your own as my_model.py:Chemotaxis.
    constants
        Its constants, as in C=1.8 L=0.4.
    output
        CSV file to write. For vascular-tumour, a folder for its report and VTK files.
    start
        A file of cells, from whose first frame the run starts.
    overwrite
        Replace the output if it exists.
    """
    from bettifit.io import write_csv

    keywords = as_keywords(options)
    words = [*constants, *take_words_after_field(keywords)]

    def run() -> Any:
        return bf.simulate(model, assignments(words), start=start, **keywords)

    if model.strip().lower() == "vascular-tumour" and output.suffix.lower() != ".csv":
        from bettifit.api.running import publish
        from bettifit.report.tumour import FILES, write_tumour
        from bettifit.studies.output import OutputFolder

        with OutputFolder(output, "tumour").claimed() as folder:
            for name in FILES:
                check_output(output / name, overwrite=overwrite)
            write_tumour(run(), folder.staging)
            publish(folder, overwrite=overwrite)
        print(f"Wrote {', '.join(FILES)} to {output}.")
        return
    check_output(output, overwrite=overwrite)
    data = run()
    with replacing(output, overwrite=overwrite) as partial:
        write_csv(table := data.to_dataframe(), partial)
    rows = "detections" if isinstance(data, bf.Tracks) else "rows"
    print(f"Wrote {len(table):,} {rows} to {output}.")


def _format_facts(reading: Mapping[str, Any]) -> str:
    if "movies" in reading:
        return "\n\n".join(map(_format_facts, reading["movies"].values()))
    facts = network_facts_of(reading) if "edges" in reading else facts_of(reading)
    return "\n".join(f"{label:<14}{text}" for label, text in facts)

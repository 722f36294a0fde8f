"""A report keeps what `export` needs beside itself, in one compressed file of plain JSON."""

import gzip
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bettifit._utils.errors import InputError
from bettifit._utils.file_names import FileNames
from bettifit._utils.files import write_bytes
from bettifit.report.methods import Methods
from bettifit.report.page import Chart, ReportTable
from bettifit.studies.results import FIGURES

ADVICE_TO_REPEAT = "Repeat the study's command, which reuses any simulations, and then export."


class Stored(BaseModel):
    """The content of that file. The names of its fields are stored, and never change."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: Literal[1] = 1  # raise it when a drawing would no longer take the charts of old
    figures: list[Chart]
    tables: list[ReportTable]
    methods: Methods
    parts: list[Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]]
    has_images: bool = False  # whether each figure is a PNG too, and not only the composed one

    def named_by(self, names: FileNames) -> "Stored":
        """Return a copy in which no path has its folders."""
        return Stored(
            figures=[chart.named_by(names) for chart in self.figures],
            tables=[table.named_by(names) for table in self.tables],
            methods=self.methods.named_by(names),
            parts=self.parts,
            has_images=self.has_images,
        )


def keep_for_export(
    folder: Path,
    figures: Iterable[Chart],
    tables: Iterable[ReportTable],
    methods: Methods,
    parts: Iterable[str] = (),
    *,
    has_images: bool = False,
) -> None:
    """Store a report's content in its folder. `parts` are subfolders with their own reports."""
    stored = Stored(
        figures=[*figures], tables=[*tables], methods=methods, parts=[*parts], has_images=has_images
    )
    write_bytes(folder / FIGURES, gzip.compress(stored.model_dump_json().encode(), 4, mtime=0))


def stored_in(folder: Path) -> Stored:
    """Return what a report stored in the folder, or raise an error that says how to get it."""
    file = folder / FIGURES
    if not folder.is_dir():
        raise InputError(f"{folder}: this is not a folder. Name the output folder of a study.")
    if not file.exists():
        raise InputError(f"{folder}: {_why_nothing_is_stored(folder)}")
    try:
        return Stored.model_validate_json(gzip.decompress(file.read_bytes()))
    except (ValidationError, gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(
            f"{file}: this is damaged, or of another version. {ADVICE_TO_REPEAT}"
        ) from None


def _why_nothing_is_stored(folder: Path) -> str:
    if (folder / "report.html").exists():
        cause = f"this has a report but no {FIGURES}, as older versions stored none."
        return f"{cause} {ADVICE_TO_REPEAT}"
    if (folder / "indices.csv").exists():
        return "this has no report. Repeat the study's command without --indices-only."
    if (folder / "study.json").exists() or (folder / "bank").is_dir():
        return f"this study has not finished. {ADVICE_TO_REPEAT}"
    return "this holds no result. Name the output folder of a study, the one with report.html."

"""Export a study's figures, tables and methods as files for a paper."""

import io
import itertools
import json
import os
import re
import string
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from bettifit._utils.errors import InputError
from bettifit._utils.file_names import FileNames
from bettifit._utils.files import check_folder, write_bytes, write_text
from bettifit.io.write import write_csv
from bettifit.report import style
from bettifit.report.export_store import Stored, stored_in
from bettifit.report.gallery import load_drawings
from bettifit.report.methods import as_text
from bettifit.report.page import Chart, ReportTable
from bettifit.studies.output import OutputFolder

OVERHANG = 0.3  # inches by which a figure may grow, so that a long label is not cut
MAX_NAME_LENGTH = 80
COMPOSED = "figure"  # the name of the composed figure, which lies beside the captions
PANELS_ACROSS = 3  # but panels of one kind share a row
MAX_PANEL_HEIGHT = 2.6  # inches

# Windows allows no file with one of these names.
_RESERVED_NAMES = {"con", "prn", "aux", "nul"} | {
    f"{port}{digit}" for port in ("com", "lpt") for digit in range(10)
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_TEXTS = ("methods.md", "references.bib", "captions.md")


class _Part(NamedTuple):
    """The files that one report adds to an export. Its paths lack their endings."""

    folder: Path
    stored: Stored
    figures: dict[Path, Chart]
    tables: dict[Path, ReportTable]

    @property
    def panels(self) -> dict[str, Chart]:
        """The charts of the composed figure, by their letters."""
        charts = (chart for chart in self.figures.values() if chart.is_panel)
        return dict(zip(string.ascii_uppercase, charts, strict=False))

    @property
    def pictures(self) -> dict[Path, Callable[[], Figure]]:
        """A function that draws each figure at its size in print."""
        pictures: dict[Path, Callable[[], Figure]] = {
            path: partial(_shrunk, chart) for path, chart in self.figures.items()
        }
        if self.panels:
            pictures[self.folder / COMPOSED] = partial(_composed, self.panels)
        return pictures

    @property
    def files(self) -> Iterator[Path]:
        """The path of every file that is exported for this part."""
        yield from (self.folder / name for name in _TEXTS)
        yield from (path.with_suffix(".csv") for path in (*self.figures, *self.tables))
        for path in self.pictures:
            yield from (path.with_suffix(f".{kind}") for kind in self.formats_of(path))

    def formats_of(self, path: Path) -> tuple[str, ...]:
        """Return the endings of a figure's files."""
        is_image = self.stored.has_images or path not in self.figures
        return ("svg", "pdf", "png") if is_image else ("svg", "pdf")


def stage_export(
    folder: Path, output: OutputFolder, progress: Callable[[int, int], None], *, overwrite: bool
) -> None:
    """Write the export of the study in `folder` to the output's staging folder."""
    parts = list(_parts(folder, output.staging))
    files = [file for part in parts for file in part.files]
    for file in (output.path / file.relative_to(output.staging) for file in files):
        check_folder(file.parent)
        if file.is_dir():
            raise InputError(f"{file}: this is a folder. Move it, or name another output folder.")
        if os.path.lexists(file) and not overwrite:
            raise InputError(f"{file}: this file exists. Name another folder, or add --overwrite.")
    load_drawings((chart for part in parts for chart in part.figures.values()), folder)
    for parent in {file.parent for file in files}:
        parent.mkdir(parents=True, exist_ok=True)
    pictures = [(part, path, draw) for part in parts for path, draw in part.pictures.items()]
    progress(0, len(pictures))
    for done, (part, path, draw) in enumerate(pictures, start=1):
        for kind, content in _printed(draw, part.formats_of(path)):
            write_bytes(path.with_suffix(f".{kind}"), content)
        progress(done, len(pictures))
    for part in parts:
        for path, table in {**part.figures, **part.tables}.items():
            write_csv(table.to_dataframe(), path.with_suffix(".csv"))
        methods = part.stored.methods
        for name, text in zip(
            _TEXTS, (methods.markdown, methods.bibtex, _captions(part)), strict=True
        ):
            write_text(part.folder / name, text)


def _parts(folder: Path, output: Path) -> Iterator[_Part]:
    """Yield the part of the report in `folder`, and then those of the reports within it."""
    stored = stored_in(folder).named_by(_file_names_in(folder))
    figures = zip(_paths(output / "figures", stored.figures), stored.figures, strict=True)
    tables = zip(_paths(output / "tables", stored.tables), stored.tables, strict=True)
    yield _Part(output, stored, dict(figures), dict(tables))
    for name in stored.parts:
        yield from _parts(folder / name, output / name)


def _file_names_in(folder: Path) -> FileNames:
    """Return the files that `result.json` names, since a folder of format 1 holds whole paths."""
    try:
        return FileNames.of(json.loads((folder / "result.json").read_bytes()))
    except (FileNotFoundError, ValueError):
        return FileNames()


def _paths(folder: Path, tables: Sequence[ReportTable]) -> Iterator[Path]:
    """Yield a path for each table that LaTeX takes, and that is distinct in any letter case."""
    taken = set(_RESERVED_NAMES)
    for table in tables:
        letters = unicodedata.normalize("NFKD", table.name).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^A-Za-z0-9]+", "-", letters)[:MAX_NAME_LENGTH].strip("-") or "untitled"
        names = itertools.chain([stem], (f"{stem}_{k}" for k in itertools.count(2)))
        name = next(name for name in names if name.lower() not in taken)
        taken.add(name.lower())
        yield folder / name


def _shrunk(chart: Chart) -> Figure:
    """Draw the chart at a journal's size."""
    figure = chart.figure()
    width, height = figure.get_size_inches()
    shrink = min(style.COLUMN_WIDTH / style.FIGURE_WIDTH, style.DOUBLE_COLUMN_WIDTH / width)
    figure.set_size_inches(shrink * width, shrink * height)
    return figure


def _composed(panels: Mapping[str, Chart]) -> Figure:
    """Draw the panels in rows across two of a journal's columns, each under its letter."""
    rows: list[list[str]] = []
    for _, run in itertools.groupby(panels, key=lambda letter: panels[letter].drawing):
        alike = list(run)
        if rows and len(rows[-1]) + len(alike) <= PANELS_ACROSS:
            rows[-1] += alike
        else:
            rows.append(alike)
    heights = [min(MAX_PANEL_HEIGHT, 1.15 * style.DOUBLE_COLUMN_WIDTH / len(row)) for row in rows]
    figure = Figure(figsize=(style.DOUBLE_COLUMN_WIDTH, sum(heights)))
    strips = figure.subfigures(len(rows), 1, squeeze=False, height_ratios=heights)
    for strip, row in zip(strips.flat, rows, strict=True):
        sheets = strip.subfigures(1, len(row), squeeze=False)
        for sheet, letter in zip(sheets.flat, row, strict=True):
            sheet.suptitle(letter, x=0.01, ha="left", weight="bold", size="large")
            panels[letter].draw_on(sheet)
    return figure


def _printed(draw: Callable[[], Figure], formats: Sequence[str]) -> list[tuple[str, bytes]]:
    """Return a figure as the ending and content of each file."""
    printed = []
    with matplotlib.rc_context(style.PRINT_STYLE):
        figure = draw()
        # Laid out once, and then left alone, it is drawn once for each file.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        matplotlib.rcParams["figure.constrained_layout.use"] = False
        figure.set_layout_engine(None)
        sheet = figure.bbox_inches
        frame = Bbox.intersection(
            Bbox.union([sheet, figure.get_tightbbox()]), sheet.padded(OVERHANG)
        )
        for kind in formats:
            file, dpi = io.BytesIO(), style.PNG_DPI if kind == "png" else style.PRINT_DPI
            figure.savefig(file, format=kind, dpi=dpi, bbox_inches=frame, metadata=_UNDATED[kind])
            printed.append((kind, file.getvalue()))
    return printed


def _captions(part: _Part) -> str:
    lines = ["# Captions"]
    if part.panels:
        each = (f"({letter}) {as_text(chart.caption)}" for letter, chart in part.panels.items())
        lines += ["## The composed figure", f"`{COMPOSED}`: {' '.join(each)}"]
    kinds: dict[str, Mapping[Path, ReportTable]] = {
        "Its panels, each alone": {k: chart for k, chart in part.figures.items() if chart.is_panel},
        "Further figures" if part.panels else "Figures": {
            path: chart for path, chart in part.figures.items() if not chart.is_panel
        },
        "Tables": part.tables,
    }
    for title, named in kinds.items():
        if named:
            lines.append(f"## {title}")
        lines += [f"`{path.name}`: {as_text(table.caption)}" for path, table in named.items()]
    return "\n\n".join(lines) + "\n"

"""The figures of a report, as Matplotlib figures that a user can change and save."""

import io
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import matplotlib
from matplotlib.figure import Figure

from bettifit import report
from bettifit._utils.errors import InputError
from bettifit._utils.wording import suggestion
from bettifit.report import drawings
from bettifit.report.export_store import ADVICE_TO_REPEAT, stored_in
from bettifit.report.page import DRAWINGS, DRAWS_CHARTS, Chart
from bettifit.report.style import PAGE_STYLE

if TYPE_CHECKING:
    from bettifit.studies.results import Result


class Gallery(Mapping[str, Figure]):
    """Figures by name. Each is drawn anew when it is asked for."""

    def __init__(self, charts: Iterable[Chart]) -> None:
        self._charts = {chart.name: chart for chart in charts}

    def __getitem__(self, name: str) -> Figure:
        if name not in self._charts:
            raise KeyError(f"There is no figure {name!r}. {suggestion(str(name), self._charts)}")
        with matplotlib.rc_context(PAGE_STYLE):
            return shown_in_notebooks(self._charts[name].figure())

    def __contains__(self, name: object) -> bool:
        return name in self._charts

    def __iter__(self) -> Iterator[str]:
        return iter(self._charts)

    def __len__(self) -> int:
        return len(self._charts)

    def __repr__(self) -> str:
        return f"<Figures: {', '.join(self)}>"


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png", dpi=110)
        return png.getvalue()


def shown_in_notebooks(figure: Figure) -> Figure:
    """Return the figure, which a notebook now shows even if pyplot has never been used."""
    figure.__class__ = _NotebookFigure
    return figure


def stored_figures(folder: Path) -> Gallery:
    """Return the figures of the report in a study's folder."""
    charts = stored_in(folder).figures
    load_drawings(charts, folder)
    return Gallery(charts)


def figures_of(result: "Result") -> Gallery:
    """Return the figures that a result's report has."""
    token = DRAWS_CHARTS.set(False)
    try:
        with TemporaryDirectory() as scratch:
            result.stage(Path(scratch))
            report.write_report_of(result, Path(scratch))
            return stored_figures(Path(scratch))
    finally:
        DRAWS_CHARTS.reset(token)


def load_drawings(charts: Iterable[Chart], folder: Path) -> None:
    """Import the modules of `report` until every chart's drawing is registered."""
    wanted = {chart.drawing for chart in charts}
    # The other modules import their studies, which takes longer than drawing does.
    walks = (pkgutil.walk_packages(p.__path__, f"{p.__name__}.") for p in (drawings, report))
    for module in chain.from_iterable(walks):
        if wanted <= DRAWINGS.keys():
            break
        import_module(module.name)
    if unknown := wanted - DRAWINGS.keys():
        raise InputError(
            f"{folder}: this version has no figure {min(unknown)!r}. {ADVICE_TO_REPEAT}"
        )

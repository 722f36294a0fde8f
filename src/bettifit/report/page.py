"""Render a template, and the figures in it, into one file.

A figure is drawn from one table and plain labels, so that `export` can draw it again later:

    @drawing("wound.gap", labels=["colour"])
    def _gap(table: pd.DataFrame, colour: str) -> Figure:
        time, area = columns(table)  # whose names, with units, label the axes
        ...

    chart = _gap("gap area", "The caption for a paper.", table, colour=style.BLUE)

A template prints the chart as an address, `<img src="{{ chart }}">`, and `write_page` gives back
the charts that it printed. A drawing that also takes the keyword `sheet`, a part of a larger figure
to draw on, can be a panel of the figure that `export` composes.

A template only prints: thresholds, statistics and choices belong to the result, or to the Python
that hands the template its values.
"""

import base64
import inspect
import io
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any, Concatenate, Literal, ParamSpec, Self

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure, SubFigure
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python

from bettifit._utils.arrays import Floats
from bettifit._utils.file_names import FileNames, file_names
from bettifit._utils.files import write_text
from bettifit._utils.wording import counted, number
from bettifit.report.style import PAGE_DPI, PAGE_STYLE

P = ParamSpec("P")
Kind = Literal["float64", "int64", "bool", "object"]
_KINDS: dict[str, Kind] = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}

DRAWINGS: dict[str, Callable[..., Figure]] = {}  # by id
DRAWS_CHARTS = ContextVar(
    "DRAWS_CHARTS", default=True
)  # not if a page is written only to list them


class ReportTable(BaseModel):
    """A table for a paper, held as plain values."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    name: str  # its file is named after this
    caption: str
    columns: list[tuple[str, Kind, list[Any]]]

    @classmethod
    def of(cls, name: str, caption: str, table: pd.DataFrame, **more: Any) -> Self:
        """Return the data frame's columns as a table. Its index is dropped."""
        plain = []
        for column in columns(table):
            values = column.to_numpy()
            kind = _KINDS.get(values.dtype.kind, "object")
            if kind == "object":
                values = np.where(column.isna().to_numpy(), np.array(None), values)
            plain.append((str(column.name), kind, values.tolist()))
        return cls(name=name, caption=caption, columns=plain, **more).named_by(file_names())

    def named_by(self, names: FileNames) -> Self:
        """Return a copy in which no path has its folders."""
        plain = [
            (names.in_text(heading), kind, names.in_values(cells) if kind == "object" else cells)
            for heading, kind, cells in self.columns
        ]
        texts = {key: names.in_values(value) for key, value in self if key != "columns"}
        return self.model_copy(update=texts | {"columns": plain})

    def to_dataframe(self) -> pd.DataFrame:
        """Return the columns with the types that they were stored with."""
        return tidy(*((name, np.array(values, kind)) for name, kind, values in self.columns))


class Chart(ReportTable):
    """A table, with the id of the function that draws it and that function's labels."""

    drawing: str
    labels: dict[str, Any]
    is_panel: bool = False  # of the composed figure

    def as_panel(self) -> Self:
        """Return a copy that is also a panel of the composed figure."""
        return self.model_copy(update={"is_panel": True})

    def figure(self) -> Figure:
        """Draw the chart."""
        return DRAWINGS[self.drawing](self.to_dataframe(), **self.labels)

    def draw_on(self, sheet: SubFigure) -> None:
        """Draw a panel on its part of the composed figure."""
        DRAWINGS[self.drawing](self.to_dataframe(), sheet=sheet, **self.labels)


class _Registration:
    """A decorator that registers a function under an id, and makes it return a `Chart`."""

    def __init__(self, drawing_id: str, labels: Sequence[str]) -> None:
        self._id, self._labels = drawing_id, labels

    def __call__(
        self, draw: Callable[Concatenate[pd.DataFrame, P], Figure]
    ) -> Callable[Concatenate[str, str, pd.DataFrame, P], Chart]:
        signature = inspect.signature(draw)
        _, *labelled = (name for name in signature.parameters if name != "sheet")
        key_of = dict(zip(labelled, self._labels, strict=True))
        parameter_of = {key: parameter for parameter, key in key_of.items()} | {"sheet": "sheet"}
        if self._id in DRAWINGS:
            raise ValueError(f"Two drawings have the id {self._id!r}.")
        untyped: Callable[..., Figure] = draw
        DRAWINGS[self._id] = lambda table, **labels: untyped(
            table, **{parameter_of[key]: label for key, label in labels.items()}
        )

        def chart(
            name: str, caption: str, table: pd.DataFrame, /, *args: P.args, **kwargs: P.kwargs
        ) -> Chart:
            _, *given = signature.bind(table, *args, **kwargs).arguments.items()
            labels = {key_of[parameter]: label for parameter, label in given}
            plain = to_jsonable_python(labels, fallback=lambda array: array.tolist())
            return Chart.of(name, caption, table, drawing=self._id, labels=plain)

        return chart


def drawing(drawing_id: str, labels: Sequence[str] = ()) -> _Registration:
    """Register a function of a table. Called with a name and a caption first, it gives a `Chart`.

    Results store `drawing_id`, and the function's further arguments under `labels`, in order. So
    these never change, whatever the function, its parameters and its module are called.
    """
    return _Registration(drawing_id, labels)


def tidy(*named: tuple[str, Any]) -> pd.DataFrame:
    """Return a table of (heading, values) pairs. A user's name may repeat a heading."""
    table = pd.DataFrame({k: np.asarray(x) if np.ndim(x) else x for k, (_, x) in enumerate(named)})
    return table.set_axis([heading for heading, _ in named], axis=1)


def columns(table: pd.DataFrame) -> list["pd.Series[Any]"]:
    """Return the table's columns in order, even where their headings repeat."""
    return [column for _, column in table.items()]


def with_unit(name: str, unit: str) -> str:
    """Return the name, followed by its unit in brackets if it has one."""
    return f"{name} ({unit})" if unit else name


def rounded(values: ArrayLike) -> Floats:
    """Round values to five digits of their range, so that many dots take a third of the disk."""
    values = np.asarray(values, np.float64)
    known = values[np.isfinite(values)]
    span = np.ptp(known) if known.size else 0
    return values.round(5 - math.floor(math.log10(span))) if span else values


def _data_uri(chart: Chart) -> str:
    """Return the chart as an SVG that can be the `src` of an image."""
    svg = io.BytesIO()
    with matplotlib.rc_context(PAGE_STYLE):
        chart.figure().savefig(svg, format="svg", dpi=PAGE_DPI, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _percent(share: float) -> str:
    if math.isnan(share):
        return "–"
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def _decimals(value: float, digits: int = 3) -> str:
    return "–" if math.isnan(value) else f"{value:z.{digits}f}"


def _plural(count: int, singular: str, plural: str = "") -> str:
    """Return the form of a word that goes with the count: `{{ runs | plural("run") }}`."""
    return singular if count == 1 else plural or f"{singular}s"


def render(template: str, finalize: Callable[[Any], Any], /, **values: Any) -> str:
    """Return the filled template. Paths lose their folders, and `finalize` sees every value."""
    names = file_names()

    def printed(value: Any) -> Any:
        # Markup has been printed once already, or is a script's data.
        is_text = isinstance(value, str | PurePath) and not hasattr(value, "__html__")
        return finalize(names.in_text(str(value)) if is_text else value)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bettifit.report"),
        autoescape=template.endswith(".html"),
        undefined=jinja2.StrictUndefined,
        finalize=printed,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "percent": _percent,
        "decimals": _decimals,
        "plural": _plural,
        "counted": counted,
        "log": names.in_log,
    }
    environment.tests |= {"several": lambda items: len(items) > 1}
    environment.globals |= {"version": version("bettifit"), "has_namesakes": names.has_namesakes}
    return environment.get_template(template).render(**values)


def write_page(template: str, path: Path, **values: Any) -> list[Chart]:
    """Write the filled template to `path`, and return the charts that it printed, in order."""
    shown = []

    def show(value: Any) -> Any:
        if not isinstance(value, Chart):
            return value
        shown.append(value)
        return _data_uri(value) if DRAWS_CHARTS.get() else ""

    write_text(path, render(template, show, **values))
    return shown

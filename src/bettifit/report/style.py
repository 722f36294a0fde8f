"""The colours, sizes and Matplotlib settings that pages and exported figures share."""

import itertools
from collections.abc import Iterable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

# These are from Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN = "#0072b2", "#d55e00", "#009e73"
PINK, ORANGE, SKY_BLUE, YELLOW = "#cc79a7", "#e69f00", "#56b4e9", "#f0e442"
RED, PURPLE, BROWN, PALE_BLUE = "#b2182b", "#5e2a84", "#7a5c00", "#dcebf7"
INK = "#1d2733"  # for text and for the data
DARK_GREY, MID_GREY, GREY = "#566372", "#8794a3", "#c9d0d8"

COLOURS = (BLUE, VERMILION, GREEN, PINK, ORANGE, SKY_BLUE)  # for models and conditions
CELL_TYPE_COLOURS = (BLUE, ORANGE, PINK, INK, GREEN)  # with the most distinct first
GROUP_COLOURS = (*COLOURS, BROWN, DARK_GREY, PURPLE, YELLOW)  # for tumours and their groups
MASK_COLOURS = {
    "necrosis": PURPLE,
    "enhancing": "#c97800",
    "enhancing, outside the core": "#00a5c8",
}
# Colour-blind readers see two dimensions of colour: blue against orange, and dark against light.
BIVARIATE_CORNERS = ("#08306b", "#a6d4ff", "#5c3000", "#ffc54d")

MARKERS = "osD^vP<X>h"  # for blocks
MAX_LABEL_LENGTH = 24

FIGURE_WIDTH = 4.2  # inches, of the usual figure on a page
COLUMN_WIDTH = 85 / 25.4  # inches, of a journal's column, which that figure fills in print
DOUBLE_COLUMN_WIDTH = 174 / 25.4
PAGE_DPI, PRINT_DPI = 150, 600  # for dots and meshes, which would be too many as shapes
PNG_DPI = 300

# A drawing gives font sizes by name, such as "small", so that they shrink for print.
PAGE_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "svg.hashsalt": "bettifit",  # so that the same result gives the same page
    "text.parse_math": False,  # a $ in a user's unit is text
}
PRINT_STYLE: Any = PAGE_STYLE | {
    "font.size": 7,
    "axes.titlesize": 8,
    "axes.labelpad": 3,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.1,
    **{f"{axis}tick.major.{size}": 2.6 for axis in "xy" for size in ("size", "pad")},
    "pdf.fonttype": 42,  # TrueType, since journals refuse Type 3
    "svg.fonttype": "none",  # text stays text
}


def colours_of(names: Iterable[str]) -> dict[str, str]:
    """Return a colour for each model or condition. The colours repeat if there are many."""
    return dict(zip(names, itertools.cycle(COLOURS), strict=False))


def condition_colours(control: str, conditions: Iterable[str]) -> dict[str, str]:
    """Return a colour for each condition, with the control first and in ink."""
    return {control: INK} | colours_of(name for name in conditions if name != control)


def cell_type_colours(cell_types: Iterable[str]) -> dict[str, str]:
    """Return a colour for each type of cell, for the player and for figures alike."""
    return dict(zip(cell_types, itertools.cycle(CELL_TYPE_COLOURS), strict=False))


def phase_colours(count: int) -> list[str]:
    """Return `count` colours that all differ, however many that is."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return [to_hex(colour) for colour in matplotlib.colormaps["viridis"](np.linspace(0, 1, count))]


def shortened(name: str) -> str:
    """Return a user's name at a length that fits a figure, with both its ends."""
    return name if len(name) <= MAX_LABEL_LENGTH else f"{name[:12]}…{name[-11:]}"


def placed_by_hand(width: float, height: float) -> Figure:
    """Return a figure without a layout engine, which is several times as quick to draw.

    An engine, even one that is removed later, has a figure drawn twice.
    """
    return Figure(figsize=(width, height), layout="none")  # type: ignore[arg-type]


def axes_on(
    sheet: SubFigure | None, width: float, height: float, **options: Any
) -> tuple[Figure, Axes]:
    """Return new axes with their figure, which is of this size unless a `sheet` is given."""
    canvas = sheet or Figure(figsize=(width, height))
    return canvas.figure, canvas.add_subplot(**options)


def axes_within(
    sheet: SubFigure | None, size: tuple[float, float], margins: tuple[float, float, float, float]
) -> tuple[Figure, Axes]:
    """Return axes on the sheet, or of a size in inches with margins (left, bottom, right, top)."""
    if sheet:
        return sheet.figure, sheet.add_subplot()
    (across, up), (left, bottom, right, top) = size, margins
    width, height = left + across + right, bottom + up + top
    figure = placed_by_hand(width, height)
    return figure, figure.add_axes((left / width, bottom / height, across / width, up / height))


def plain_log_ticks(axis: Axis, low: float, high: float) -> None:
    """Label a logarithmic axis that runs from `low` to `high` with plain numbers."""
    axis.set_major_locator(LogLocator(subs=(1, 3) if high / low < 50 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())

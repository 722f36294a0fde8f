"""Figures of a sweep's grid: its phases, its measures and its snapshots."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bettifit._utils.arrays import Floats, Ints
from bettifit.report.page import Chart, columns, drawing, rounded, tidy, with_unit
from bettifit.report.style import (
    FIGURE_WIDTH,
    GREY,
    INK,
    phase_colours,
    plain_log_ticks,
)
from bettifit.studies.phases import paper
from bettifit.topology import loops

if TYPE_CHECKING:
    from bettifit.studies.phases.result import PhasesResult

LENGTHS = "model lengths"
MEASURES = {
    "neighbours": "⟨n⟩ (neighbours of a cell)",
    "order": "your order parameter",
    "loops": "loops in a snapshot",
    "loop_diameter": f"mean loop diameter ({LENGTHS})",
}
MAX_TICKS = 6
MAX_PICTURES = 15  # along each axis of the gallery

Grid = Sequence[tuple[str, Sequence[float]]]  # each parameter's label and values


def colours_by_name(names: Sequence[str], last: str = "left out") -> dict[str, str]:
    """Return a colour for each group and, under the name `last`, grey for those in none."""
    return dict(zip([*names, last], [*phase_colours(len(names)), GREY], strict=True))


def tints(groups: "pd.Series[str]", colours: Mapping[str, str]) -> Floats:
    """Return the colour of each row's group, as red, green, blue and alpha."""
    return to_rgba_array([*colours.values()])[pd.Index([*colours]).get_indexer(pd.Index(groups))]


def _grid(result: "PhasesResult") -> Grid:
    units = {
        c.name: c.unit.format(length="length", time="time") for c in result.sweep.model.parameters
    }
    return [
        (with_unit(name, units.get(name, "")), values) for name, values in result.sweep.axes.items()
    ]


def _points(result: "PhasesResult", at: Any = slice(None)) -> list[tuple[str, Floats]]:
    """Return the parameters at the grid points, as named columns."""
    pairs = zip(_grid(result), result.sweep.points.values(), strict=True)
    return [(label, values[at]) for (label, _), values in pairs]


def _phases(result: "PhasesResult") -> tuple[Any, dict[str, str]]:
    colours = colours_by_name(result.phase_map.names)
    return np.take([*colours], result.phase_map.phase), colours


def _means(result: "PhasesResult", measure: str) -> Floats:
    """Return the mean of a measure over the replicates at each grid point."""
    by_point = (
        result.runs[measure]
        .groupby(np.array([simulation.point for simulation in result.simulations]))
        .mean()
    )
    return by_point.reindex(range(len(result.phase_map.phase))).to_numpy()


def _label(axes: Axes, grid: Grid) -> None:
    """Label the axes. Grid points are drawn evenly, whatever their values."""
    for axis, (label, values) in zip((axes.xaxis, axes.yaxis), grid, strict=False):
        ticks = range(0, len(values), math.ceil(len(values) / MAX_TICKS))
        axis.set_ticks(ticks, [f"{values[tick]:.3g}" for tick in ticks])
        axis.set_label_text(label)


def _paint(axes: Axes, grid: Grid, values: Floats) -> Any:
    """Draw a value or a colour for each grid point, with the first parameter along each row."""
    image = values.reshape(len(grid[0][1]), -1, *values.shape[1:]).swapaxes(0, 1)
    mesh = axes.imshow(image, origin="lower", aspect="auto", interpolation="none")
    axes.set_yticks([])
    _label(axes, grid)
    return mesh


def _height(grid: Grid) -> float:
    return 3.4 if len(grid) == 2 else 1.6


def phase_diagram(result: "PhasesResult") -> Chart:
    """Chart the phase of each grid point, and mark those nearest to the user's snapshots."""
    phases, colours = _phases(result)
    marks = [""] * len(phases)
    for number, placement in enumerate(result.placements, start=1):
        if placement.point is not None:
            marks[placement.point] = f"{marks[placement.point]} {number}".strip()
    table = tidy(*_points(result), ("phase", phases), ("nearest to snapshots", marks))
    caption = f"Phase diagram of {result.sweep.model.name}."
    if any(marks):
        caption += " A number marks the nearest grid point of a snapshot’s phase."
    across = 4 if result.phase_map.published else 7
    return _phase_diagram("phase diagram", caption, table, _grid(result), colours, across)


@drawing("phase_maps.phase_diagram", labels=["grid", "colours", "across"])
def _phase_diagram(
    table: pd.DataFrame, grid: Grid, colours: Mapping[str, str], across: int
) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, _height(grid) + 0.3))
    axes, (*_, phase, marks) = figure.subplots(), columns(table)
    _paint(axes, grid, tints(phase, colours))
    for point in np.flatnonzero(marks != "").tolist():
        x, y = divmod(point, len(table) // len(grid[0][1]))
        first, *others = marks[point].split()
        badge = {"boxstyle": "round", "facecolor": "white", "edgecolor": INK}
        axes.text(
            x,
            y,
            f"{first}+" if others else first,
            ha="center",
            va="center",
            size="small",
            bbox=badge,
        )
    key = [
        Patch(color=colour, label=name) for name, colour in colours.items() if (phase == name).any()
    ]
    tight = {"columnspacing": 0.9, "handlelength": 0.9, "handletextpad": 0.4, "fontsize": "small"}
    figure.legend(handles=key, loc="outside upper center", ncols=across, **tight)
    return figure


def region(result: "PhasesResult", number: int) -> Chart:
    """Chart the grid points that could have made one snapshot, in the colours of their phases."""
    (phases, colours), placement = _phases(result), result.placements[number - 1]
    is_inside = np.isin(np.arange(len(phases)), placement.region)
    table = tidy(*_points(result), ("phase", phases), ("in the region", is_inside))
    caption = (
        f"The grid points in full colour hold 90% of the posterior of snapshot {number}, "
        f"{placement.snapshot.name}."
    )
    return _region(f"region of snapshot {number}", caption, table, _grid(result), colours)


@drawing("phase_maps.region", labels=["grid", "colours"])
def _region(table: pd.DataFrame, grid: Grid, colours: Mapping[str, str]) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, _height(grid)))
    axes, (*_, phase, is_inside) = figure.subplots(), columns(table)
    strength = np.where(is_inside, 1.0, 0.15)[:, None]
    _paint(axes, grid, 1 - strength * (1 - tints(phase, colours)))
    return figure


def measure(result: "PhasesResult", name: str) -> Chart:
    """Chart one of the `MEASURES` across the grid."""
    label, means, grid = MEASURES[name], _means(result, name), _grid(result)
    caption = f"At each grid point: {label}, as the mean over the last snapshots of its runs."
    if len(grid) == 2:
        return _plane(f"map of {name}", caption, tidy(*_points(result), (label, means)), grid)
    at = [simulation.point for simulation in result.simulations]
    table = tidy(*_points(result, at), (label, result.runs[name]), ("mean", means[at]))
    return _line(f"map of {name}", f"{caption} Dots are the runs.", table, grid)


@drawing("phase_maps.plane", labels=["grid"])
def _plane(table: pd.DataFrame, grid: Grid) -> Figure:
    figure, means = Figure(figsize=(FIGURE_WIDTH, 3.7)), columns(table)[-1]
    mesh = _paint(figure.subplots(), grid, means.to_numpy())
    figure.colorbar(mesh, label=str(means.name), location="top", aspect=30)
    return figure


@drawing("phase_maps.line", labels=["grid"])
def _line(table: pd.DataFrame, grid: Grid) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, 3.7))
    axes, (parameter, values, means) = figure.subplots(), columns(table)
    at = pd.Index(grid[0][1]).get_indexer(pd.Index(parameter))
    axes.plot(at, values, ".", color=GREY)
    axes.plot(means.groupby(at).first().reindex(range(len(grid[0][1]))), color=INK)
    axes.set_ylabel(str(values.name))
    _label(axes, grid)
    return figure


def dimensionless(result: "PhasesResult", name: str | None) -> Chart:
    """Chart the phases, or a measure, by the Péclet number and the scaled adhesion."""
    peclet, adhesion = paper.dimensionless(result.sweep.points)
    phases, colours = _phases(result)
    shown = (MEASURES[name], _means(result, name)) if name else ("phase", phases)
    table = tidy(
        ("scaled adhesion A (no unit)", adhesion), ("Péclet number Pe (no unit)", peclet), shown
    )
    what = MEASURES[name] if name else "the phase, in the colours of the phase diagram"
    caption = f"By Péclet number and scaled adhesion: {what}."
    return _dimensionless(
        f"dimensionless {name or 'phases'}", caption, table, None if name else colours
    )


@drawing("phase_maps.dimensionless", labels=["colours"])
def _dimensionless(table: pd.DataFrame, colours: Mapping[str, str] | None) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, 3.1))
    axes, (adhesion, peclet, shown) = figure.subplots(), columns(table)
    dots = axes.scatter(adhesion, peclet, c=tints(shown, colours) if colours else shown, s=22)
    if not colours:
        figure.colorbar(dots, label=str(shown.name))
    if 0 < 3 * adhesion.min() < adhesion.max():
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, adhesion.min(), adhesion.max())
    axes.set(xlabel=adhesion.name, ylabel=peclet.name)
    return figure


def cut(result: "PhasesResult", count: int) -> Chart:
    """Chart the grid with its dendrogram cut into `count` groups."""
    colours = colours_by_name([str(k + 1) for k in range(count)])
    table = tidy(*_points(result), ("group", np.take([*colours], result.phase_map.cut(count))))
    caption = f"The grid, with the dendrogram cut into {count} groups."
    return _cut(f"cut into {count}", caption, table, _grid(result), colours)


@drawing("phase_maps.cut", labels=["grid", "colours"])
def _cut(table: pd.DataFrame, grid: Grid, colours: Mapping[str, str]) -> Figure:
    figure = Figure(figsize=(2.7, 0.7 * _height(grid)))
    _paint(figure.subplots(), grid, tints(columns(table)[-1], colours))
    return figure


def gallery(result: "PhasesResult") -> Chart:
    """Chart the last snapshot at each grid point, with its largest loop."""
    grid = [
        (label, values[:: math.ceil(len(values) / MAX_PICTURES)]) for label, values in _grid(result)
    ]
    field, (phases, colours) = result.sweep.simulator.setup.field[:2], _phases(result)
    at, parts = [], [np.empty((0, 3))]
    for point, simulation in sorted(result.first_simulations.items()):
        if all(
            values[point] in shown
            for values, (_, shown) in zip(result.sweep.points.values(), grid, strict=True)
        ):
            parts.append(with_loops(simulation.last, largest_loops(result, simulation.last, 1)))
            at += [point] * len(parts[-1])
    table = tidy(
        *_points(result, at), ("phase", phases[at]), *cell_columns(np.vstack(parts), LENGTHS)
    )
    caption = (
        "The last snapshot at each grid point, with its largest loop, in the colours of the phase "
        f"diagram. Each field is {field[0]:.4g} × {field[1]:.4g} {LENGTHS}."
    )
    return _gallery("gallery", caption, table, grid, field, colours)


@drawing("phase_maps.gallery", labels=["grid", "field", "colours"])
def _gallery(
    table: pd.DataFrame, grid: Grid, field: Sequence[float], colours: Mapping[str, str]
) -> Figure:
    """Draw all the snapshots in one pair of axes, which is fastest."""
    *parameters, phase, x, y, loop = columns(table)
    centres = np.zeros((len(table), 2))
    for k, (parameter, (_, values)) in enumerate(zip(parameters, grid, strict=True)):
        centres[:, k] = pd.Index(values).get_indexer(pd.Index(parameter))
    offsets = 0.9 * (np.column_stack([x, y]) / field - 0.5)
    drawn, in_loop = centres + offsets, loop.to_numpy() > 0
    cells = ~in_loop & (np.abs(offsets) <= 0.5).all(axis=1)
    rings = np.split(
        drawn[in_loop], np.flatnonzero(np.diff(centres[in_loop], axis=0).any(axis=1)) + 1
    )
    across, down = len(grid[0][1]), len(grid[1][1]) if len(grid) == 2 else 1
    side = min(9 / across, 2.4)
    figure = Figure(figsize=(0.7 + side * across, 0.6 + side * down * field[1] / field[0]))
    axes = figure.subplots()
    axes.scatter(
        drawn[cells, 0],
        drawn[cells, 1],
        c=tints(phase[cells], colours),
        s=6 * side**2,
        lw=0,
        rasterized=True,
    )
    axes.add_collection(LineCollection(rings, colors=INK, linewidths=0.7))
    axes.set(xlim=(-0.5, across - 0.5), ylim=(-0.5, down - 0.5), yticks=[])
    _label(axes, grid)
    return figure


def largest_loops(result: "PhasesResult", points: Floats, count: int) -> list[Ints]:
    """Return the cells round each loop and back to its first, ignoring walls as pictures do."""
    largest = (loop for loop in loops(points, most=count) if loop.death > result.smallest_loop)
    return [np.append(loop.cells, loop.cells[0]) for loop in largest]


def with_loops(points: Floats, rings: Sequence[Ints]) -> Floats:
    """Return rows of (x, y, 0) for the cells, and then of (x, y, k) along the k-th loop."""
    parts = enumerate([np.arange(len(points)), *rings])
    return np.vstack([np.c_[points[rows, :2], np.full(len(rows), k)] for k, rows in parts])


def cell_columns(rows: Floats, unit: str) -> list[tuple[str, Any]]:
    """Return the rows of `with_loops` as named columns."""
    x, y, loop = rows.T
    return [
        (f"x ({unit})", rounded(x)),
        (f"y ({unit})", rounded(y)),
        ("corner of loop (0 for a cell)", loop.astype(int)),
    ]

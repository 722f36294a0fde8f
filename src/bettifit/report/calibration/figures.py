"""Figures of a calibration."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bettifit._utils.arrays import Floats
from bettifit.report.page import Chart, columns, drawing, rounded, tidy, with_unit
from bettifit.report.style import (
    BLUE,
    COLOURS,
    FIGURE_WIDTH,
    GREY,
    INK,
    plain_log_ticks,
)
from bettifit.studies.calibrate.simulated import unit_of

if TYPE_CHECKING:
    from bettifit.inference.calibration import HeldOut
    from bettifit.studies.calibrate.result import CalibrationResult

MAX_DOTS = 3000
_BLANKS = (np.nan, np.nan)


def label_of(result: "CalibrationResult") -> str:
    """Return the parameter's name, with its unit where a model states one."""
    return with_unit(result.parameter, unit_of(result.parameter, result.sweep))


def _parameter_axis(axes: Axes, label: str, logarithmic: bool) -> None:
    axes.set_xlabel(label)
    low, high = axes.dataLim.intervalx
    if logarithmic and 0 < 10 * low < high:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, low, high)


def predictive(result: "CalibrationResult", number: int) -> Chart:
    """Chart the draws of one observation's parameter, over the simulated values."""
    estimate = result.calibration.estimates[number]
    name, label = result.observed[number].name, label_of(result)
    pad = (estimate.high - estimate.low) / 2 or 1e-9 * (abs(estimate.estimate) or 1)
    span = (
        max(estimate.low - pad, estimate.draws.min()),
        min(estimate.high + pad, estimate.draws.max()),
    )
    counts, edges = np.histogram(estimate.draws, 40, span)
    rows = [
        ("bin", *row) for row in zip(edges, edges[1:], counts / estimate.draws.size, strict=False)
    ]
    rows += [("estimate", estimate.estimate, *_BLANKS)]
    rows += [("simulated", group.value, *_BLANKS) for group in result.groups]
    table = pd.DataFrame(rows, columns=["part", label, f"up to {label}", "probability"])
    caption = (
        f"Predictive distribution of {result.parameter} for {name}. The line is the estimate: "
        f"{result.stated(estimate)}. Triangles mark the simulated values."
    )
    logarithmic = result.calibration.logarithmic
    return _predictive(f"estimate {name}", caption, table, COLOURS[number], logarithmic)


@drawing("calibration_figures.predictive", labels=["colour", "logarithmic"])
def _predictive(table: pd.DataFrame, colour: str, logarithmic: bool) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, 2.4))
    axes, (part, value, end, share) = figure.subplots(), columns(table)
    bins, values = part == "bin", value[part == "simulated"]
    axes.stairs(share[bins], [*value[bins], end.max()], fill=True, color=colour, alpha=0.7)
    axes.axvline(value[part == "estimate"].item(), color=INK, lw=1)
    axes.plot(values, np.zeros(len(values)), "^", color=INK, clip_on=False, label="simulated")
    axes.set_ylabel("probability")
    axes.legend()
    _parameter_axis(axes, str(value.name), logarithmic)
    return figure


def response(result: "CalibrationResult", feature: int) -> Chart:
    """Chart one feature against the parameter, with each observation at its estimate."""
    name, label = result.features[feature], label_of(result)
    max_dots = max(MAX_DOTS // len(result.groups), 1)  # for each group
    rows: list[tuple[object, ...]] = []
    for group in result.groups:
        dots = rounded(group.column(feature)[:: math.ceil(group.rows / max_dots)]).tolist()
        rows += [("simulated row", group.value, dot, *_BLANKS) for dot in dots]
    rows += [
        ("simulated mean", group.value, group.mean(feature), *_BLANKS) for group in result.groups
    ]
    for group, estimate, _ in zip(
        result.observed, result.calibration.estimates, COLOURS, strict=False
    ):
        rows.append(
            (
                f"observed: {group.name}",
                estimate.estimate,
                group.mean(feature),
                estimate.low,
                estimate.high,
            )
        )
    table = pd.DataFrame(rows, columns=["part", label, name, f"low {label}", f"high {label}"])
    caption = (
        f"{name} against {result.parameter}. Grey dots are simulated rows, and the line joins each "
        "group’s mean."
    )
    if result.observed:
        caption += " A diamond is an observation’s mean at its estimate, with the 95% interval."
    return _response(f"feature {name}", caption, table, result.calibration.logarithmic)


@drawing("calibration_figures.response", labels=["logarithmic"])
def _response(table: pd.DataFrame, logarithmic: bool) -> Figure:
    figure = Figure(figsize=(3.2, 2.4))
    axes, (part, x, y, low, high) = figure.subplots(), columns(table)
    dots, means = part == "simulated row", part == "simulated mean"
    axes.plot(x[dots], y[dots], ".", color=GREY, ms=3, rasterized=True)
    axes.plot(x[means], y[means], "o-", color=INK, ms=3, lw=1)
    for row, colour in zip(table.index[~(dots | means)], COLOURS, strict=False):
        axes.plot([low[row], high[row]], [y[row]] * 2, color=colour, lw=2)
        axes.plot(x[row], y[row], "D", color=colour, ms=5)
    axes.set_ylabel(str(y.name)[:40])
    _parameter_axis(axes, str(x.name), logarithmic)
    return figure


def recovery(held: "HeldOut", method: str, label: str) -> Chart:
    """Chart the error of each held-out group's estimate."""
    found = held.predictions[method], held.low, held.high
    return errors_of("held-out errors", label, held.values, *found)


def errors_of(
    name: str, label: str, values: Floats, estimates: Floats, low: Floats, high: Floats
) -> Chart:
    """Chart estimates and their intervals, less the true `values`."""
    table = tidy(
        (f"true {label}", values),
        (f"estimated minus true {label}", estimates - values),
        (f"low minus true {label}", low - values),
        (f"high minus true {label}", high - values),
    )
    caption = "The error of each group’s estimate when it is held out, with its 95% interval."
    return _recovery(name, caption, table)


@drawing("calibration_figures.recovery")
def _recovery(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, 3))
    axes, (values, errors, low, high) = figure.subplots(), columns(table)
    axes.axhline(0, color=GREY)
    axes.vlines(values, low, high, color=BLUE)
    axes.plot(values, errors, "o", color=BLUE, ms=4)
    axes.set(xlabel=values.name, ylabel=errors.name)
    return figure

"""The comparison of conditions as SuperPlots, and as tables with a column for each well."""

import math
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bettifit._utils.wording import counted, number
from bettifit.measures import cells, wound
from bettifit.report.drawings import measure as figures
from bettifit.report.page import Chart, ReportTable, rounded, tidy, with_unit
from bettifit.report.style import shortened
from bettifit.studies.conditions.changes import Change
from bettifit.studies.conditions.design import Design
from bettifit.studies.conditions.headline import by_importance
from bettifit.studies.conditions.measure import Measure
from bettifit.studies.measure.result import MeasureResult
from bettifit.summaries.crocker import spread_over

MAX_CELLS = 6000  # that are drawn
MAX_BRACKETS = 6
MAX_PANELS = 3
_ALWAYS_SHOWN = {quantity.name for quantity in (*cells.QUANTITIES, *wound.QUANTITIES)}
_USUAL_PANELS = (cells.SPEED.name, cells.STRAIGHTNESS.name, cells.FMI_X.name)


def superplots(result: MeasureResult) -> Iterator[Chart]:
    """Yield a chart of each measure of cells or of a wound, and of any other that changed."""
    if not (design := result.design):
        return
    claimed = [change.measure for change in by_importance(result.all_changes) if change.claimed]
    measures = {measure.name: measure for measure in result.compared}
    leading = [name for name in dict.fromkeys([*claimed, *_USUAL_PANELS]) if name in measures]
    for name, measure in measures.items():
        if name in _ALWAYS_SHOWN or name in claimed:
            changes = [c for c in result.all_changes if c.measure == name and c.known]
            chart = _superplot(measure, changes, design, result.per_track)
            yield chart.as_panel() if name in leading[:MAX_PANELS] else chart


def _superplot(
    measure: Measure, changes: Sequence[Change], design: Design, per_track: pd.DataFrame
) -> Chart:
    of_wells = measure.of_wells(design)
    wells = pd.DataFrame(
        {
            "level": "well",
            "condition": [well.condition for well in design.wells],
            "replicate": _replicates(design),
            "value": measure.natural(of_wells),
        }
    )
    table, tracks = wells.dropna(), 0
    if measure.name in per_track:
        known = per_track[np.isfinite(per_track[measure.name])]
        tracks, shown = len(known), known.iloc[spread_over(np.arange(len(known)), MAX_CELLS)]
        behind = wells.iloc[_wells_of(shown, design)]
        table = pd.concat([table, behind.assign(level="cell", value=rounded(shown[measure.name]))])
    conditions = []
    for k, name in enumerate(design.conditions):
        values = of_wells[(design.condition == k) & np.isfinite(of_wells)]
        mean = float(measure.natural(values.mean())) if len(values) else math.nan
        title = textwrap.fill(shortened(name), max(36 // len(design.conditions), 9))
        label = f"{title}\n{number(mean)}\nn = {len(values)}"
        conditions.append((name, mean if len(values) else None, label))
    place = design.conditions.index
    tests = [(place(c.control), place(c.condition), f"p = {c.adjusted_p:.2g}") for c in changes]
    heading = with_unit(measure.quantity.label, measure.unit)
    return figures.superplot(
        f"superplot {measure.name}",
        _caption(measure, changes, design, tracks),
        table.rename(columns={"value": heading}),
        conditions,
        tests if len(tests) <= MAX_BRACKETS else [],
        f"{changes[0].test}; adjusted p" if 0 < len(tests) <= MAX_BRACKETS else "",
        design.has_blocks,
    )


def _replicates(design: Design) -> list[str]:
    """Return what gives each well its colour: its block, or its number within its condition."""
    if design.has_blocks:
        return [well.block for well in design.wells]
    ranks = pd.Series(design.condition).groupby(design.condition).cumcount()
    return [f"well {rank + 1}" for rank in ranks]


def _wells_of(per_track: pd.DataFrame, design: Design) -> list[int]:
    """Return the index of each row's well."""
    index = {(w.condition, w.block, w.name): k for k, w in enumerate(design.wells)}
    blocks = per_track["block"] if design.has_blocks else [design.blocks[0]] * len(per_track)
    keys = zip(per_track["condition"], blocks, per_track["well"], strict=True)
    return [index[key] for key in keys]


def _caption(measure: Measure, changes: Sequence[Change], design: Design, tracks: int) -> str:
    label = measure.quantity.label
    sentences = [f"{label[0].upper()}{label[1:]}."]
    if tracks:
        sample = f"a sample of {MAX_CELLS:,} of " if tracks > MAX_CELLS else ""
        sentences.append(f"Dots are {sample}{counted(tracks, 'track')}, less any far outliers.")
    joined = f", joined by {design.block_name}" if design.has_blocks else ""
    mean = "geometric mean" if measure.ratio else "mean"
    sentences.append(
        f"Symbols are wells{joined}; the bar and the number are the {mean} of n wells."
    )
    if changes:
        each = "; ".join(
            f"{c.condition} against {c.control}, p = {c.p_value:.2g} ({c.adjusted_p:.2g})"
            for c in changes
        )
        sentences.append(
            f"By {changes[0].test}, with p adjusted for all measures in brackets and on the "
            f"figure: {each}."
        )
    return " ".join(sentences)


def tables_by_well(result: MeasureResult) -> Iterator[ReportTable]:
    """Yield each measure of the tracks with a column for each well, as Prism's tables have."""
    if not (design := result.design):
        return
    table, well_of_row = result.per_track, np.array(_wells_of(result.per_track, design), int)
    order = np.argsort(design.condition, kind="stable")
    wells = [design.wells[k] for k in order]
    headings = [w.name if w.condition in w.name else f"{w.condition}: {w.name}" for w in wells]
    for measure in result.compared:
        if measure.name in table:
            values = table[measure.name].to_numpy()
            wide = pd.DataFrame({k: pd.Series(values[well_of_row == k]) for k in order})
            label = with_unit(measure.quantity.label, measure.unit)
            caption = f"Each track's {label}, with a column for each well."
            named = zip(headings, wide.to_numpy().T, strict=True)
            yield ReportTable.of(f"{measure.name} by well", caption, tidy(*named))

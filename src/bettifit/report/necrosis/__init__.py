"""The report of a study of necrosis."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bettifit.report.export_store import keep_for_export
from bettifit.report.facts import cautions_of
from bettifit.report.methods import Methods, methods_of
from bettifit.report.necrosis import figures
from bettifit.report.page import ReportTable, write_page
from bettifit.report.style import (
    GROUP_COLOURS,
    MASK_COLOURS,
)
from bettifit.studies.necrosis import paper, subtypes
from bettifit.studies.necrosis.cohort import MIN_PATIENTS
from bettifit.studies.necrosis.grouping import STARTS
from bettifit.studies.necrosis.measuring import views
from bettifit.studies.necrosis.result import STABLE, NecrosisResult

TYPICAL = 3  # masks of each group
MAX_PICTURED = 48  # slices, shared among the tumours of a small cohort
MAX_PRINTED = 11  # slices of one tumour, in an exported figure
MAX_LISTED = 200  # rows of a table; the files hold them all


class _Level(NamedTuple):
    """The words in which the report speaks of one of the result's `groupings`."""

    title: str
    members: str  # as the methods name them
    is_primary: bool = False  # whether the answer rests on it
    has_slices: bool = False  # whether its members are slices
    drops_smallest: bool = False  # whether `drop_smallest` applies to it
    has_medians: bool = False  # whether its members are medians, which have no mask to show


_LEVELS = {
    "volumes": _Level("Groups of volumes", "volumes", is_primary=True),
    "slices": _Level(
        "Groups of slices", "slices", is_primary=True, has_slices=True, drops_smallest=True
    ),
    "middle": _Level("Inside the middle group", "slices of the middle group", has_slices=True),
    "patients": _Level(
        "Groups of patients", "patients, each at the median of their slices,", has_medians=True
    ),
}


def write_report(result: NecrosisResult, folder: Path) -> None:
    """Write `report.html`, and store what `export` needs."""
    typical = {
        level: {name: grouping.typical(name, TYPICAL) for name in grouping.names}
        for level, grouping in result.groupings.items()
        if not _LEVELS[level].has_medians
    }
    names = result.patients["patient"]
    # A cohort is shown by its groups, and a few tumours one by one.
    alone = [] if len(names) >= MIN_PATIENTS and typical else names[:MIN_PATIENTS].tolist()
    tumours = {name: result.indices[result.indices["patient"] == name] for name in alone}
    galleries = {name: _spread(rows, MAX_PICTURED // len(alone)) for name, rows in tumours.items()}
    outside = result.outside.nlargest(2 * TYPICAL, "outside").index.tolist()
    shown = [
        *(rows for groups in typical.values() for rows in groups.values()),
        *(fit.pair for fit in result.cohort.fraction_fits.values()),
        *galleries.values(),
        outside,
    ]
    wanted = views(result.measured, (row for rows in shown for row in rows))
    pictures = {row: figures.mask_picture(view) for row, view in wanted}
    charts = write_page(
        "necrosis.html",
        folder / "report.html",
        result=result,
        figures=figures,
        key=list(MASK_COLOURS.items())[: 3 if outside else 2],
        levels=_LEVELS,
        colours=GROUP_COLOURS,
        pictures=pictures,
        typical=typical,
        tumours=tumours,
        slices_of={name: rows[rows["dimensions"] == 2] for name, rows in tumours.items()},
        has_more_tumours=len(tumours) < len(names),
        galleries=galleries,
        outside=outside,
        cautions=cautions_of(result),
        stable=STABLE,
        near=paper.NEAR,
        subtypes=subtypes,
        max_listed=MAX_LISTED,
        is_cut=lambda count: count > MAX_LISTED,
        with_powers=lambda unit: unit.replace("^2", "²").replace("^3", "³"),
    )
    for level, groups in typical.items():
        rows = result.indices.assign(group=result.groupings[level].labels).loc[
            [*chain(*groups.values())]
        ]
        charts.append(figures.masks(level, "the members nearest each centre", rows, pictures))
    for name, pictured in galleries.items():
        if printed := _spread(result.indices.loc[pictured], MAX_PRINTED):
            charts.append(figures.masks(name, name, result.indices.loc[printed], pictures))
    keep_for_export(folder, charts, _tables(result), _methods(result))


def _methods(result: NecrosisResult) -> Methods:
    groupings, settings = result.groupings, result.settings
    choices = {}
    for level, grouping in groupings.items():
        if settings.subgroups if grouping.within else settings.groups:
            choices[level] = "set beforehand"
        elif grouping.is_best:
            choices[level] = "with the highest silhouette"
        else:
            choices[level] = "with the highest silhouette among three or more"
    return methods_of(
        "necrosis",
        settings.to_toml(),
        result=result,
        cautions=cautions_of(result, with_advice=False),
        levels=_LEVELS,
        choices=choices,
        drops_smallest=settings.drop_smallest > 0 and "slices" in groupings,
        is_resampled=any(grouping.stability for grouping in groupings.values()),
        starts=STARTS,
        subtypes=subtypes,
    )


def _tables(result: NecrosisResult) -> Iterator[ReportTable]:
    caption = (
        "Each patient, with the medians of the slices used, the tumour’s size, and each published "
        "subtype’s share of the slices."
    )
    yield ReportTable.of("patients", caption, result.patients)
    if len(result.subtypes.slices):
        caption = f"The slices and patients of each published subtype. {result.subtypes.answer}"
        yield ReportTable.of(
            "subtypes", caption, result.subtypes.summary.reset_index(names="subtype")
        )
    if len(result.volumes):
        yield ReportTable.of("volumes", "The indices of each tumour in 3D.", result.volume_table)
    for level, grouping in result.groupings.items():
        caption = f"Each group’s means and stability. {result.finding(level)}"
        yield ReportTable.of(
            f"groups of {level}", caption, grouping.summary.reset_index(names="group")
        )
    for level, fit in result.cohort.fraction_fits.items():
        shares = {"fraction": fit.explained, "fraction and size": fit.explained_with_size}
        caption = f"The share of each index’s variance that is explained, in held-out {level}."
        yield ReportTable.of(f"explained in {level}", caption, pd.DataFrame(shares).reset_index())


def _spread(rows: pd.DataFrame, max_slices: int) -> list[int]:
    """Return the rows of a tumour's volume, and of slices spread across it."""
    rows = rows[rows["core_pixels"] > 0]
    slices = rows.index[rows["dimensions"] == 2]
    if len(slices) > max_slices:
        slices = slices[((np.arange(max_slices) + 0.5) * len(slices) / max_slices).astype(int)]
    return [*rows.index[rows["dimensions"] == 3], *slices]

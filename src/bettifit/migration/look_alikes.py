"""Interactions that can pass for each other, and the telltale terms that set them apart.

A term of the regression has its place in `SENSES`, and the telltales follow the interactions.
"""

from collections.abc import Mapping

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit.migration.regression import Normal
from bettifit.migration.steps import StepTable
from bettifit.models.migration.senses import (
    ATTRACTION,
    FREE_SPACE,
    HEADING,
    INHIBITION,
    NEMATIC,
    ONCOMING,
    POLAR,
    REPULSION,
    SENSES,
)

RANGES = {
    kind: [k for k, sense in enumerate(SENSES) if sense.kind == kind]
    for kind in (REPULSION, ATTRACTION, POLAR, NEMATIC, INHIBITION, FREE_SPACE)
}
COUNT = sum(map(len, RANGES.values()))
_ONCOMING, _DRAG, _FIRST_SHOVE = range(COUNT, COUNT + 3)

CLEAR = 2.0  # standard errors
CLEARER = 2.0  # times as many


def telltales(table: StepTable) -> Floats:
    """Return the terms of oncoming cells, of drag, and of repulsion along a cell's heading."""
    heading = table.memories[..., [HEADING]]
    repulsion = table.sensed[..., RANGES[REPULSION]]
    oncoming = table.sensed[..., [sense.kind == ONCOMING for sense in SENSES]]
    shoves = heading * (heading * repulsion).sum(axis=1, keepdims=True)
    return np.dstack([oncoming, table.dragged, shoves])


def look_alikes(
    normal: Normal, likely: Mapping[int, Floats], sense: Mapping[int, int]
) -> dict[int, int]:
    """Return, for some of the likely kinds of interaction, another that could pass for it.

    `likely` holds the draws of their strengths, and `sense` each kind's likeliest range.
    """
    found = {}
    # Among cells that go one way, the two alignments are the same.
    if POLAR in likely and normal.clarity(_ONCOMING, []) < CLEAR:
        found[NEMATIC] = POLAR
    if ATTRACTION in likely or _are_dragged(normal, sense[POLAR]):
        found[POLAR] = ATTRACTION
    # A push away of one shape, if its shape is a little off, leaves a trace of the others.
    if away := [kind for kind in (REPULSION, INHIBITION, FREE_SPACE) if kind in likely]:
        clearest = max(away, key=lambda kind: likely[kind].mean() / (likely[kind].std() + 1e-12))
        found |= {kind: clearest for kind in away if kind != clearest}
    if not _are_shoved(normal):
        found.setdefault(REPULSION, INHIBITION)
    return {kind: other for kind, other in found.items() if kind in likely}


def _are_dragged(normal: Normal, polar: int) -> bool:
    """Cells that stick together share their speed too, whereas alignment only turns a cell."""
    pushes = [k for kind in (REPULSION, ATTRACTION, INHIBITION, FREE_SPACE) for k in RANGES[kind]]
    turning = normal.clarity(polar, [*pushes, _DRAG])
    return turning < CLEARER * normal.clarity(_DRAG, [*pushes, *RANGES[POLAR]])


def _are_shoved(normal: Normal) -> bool:
    """A force also slows a cell from the front and speeds it from behind, and a turn does not."""
    others = [k for kind in (ATTRACTION, POLAR, INHIBITION, FREE_SPACE) for k in RANGES[kind]]
    shoves = range(_FIRST_SHOVE, _FIRST_SHOVE + len(RANGES[REPULSION]))
    return max(normal.clarity(shove, others) for shove in shoves) > CLEAR + 1

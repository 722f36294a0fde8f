"""A napari Points layer, and the table of a Tracks layer as ultrack and other plugins save it."""

from bettifit.data.dialects.base import Dialect
from bettifit.data.tables import Table

NAME = "napari"


def _note_axes(table: Table) -> Table:
    table.notes.append("napari does not name its axes. They are read as frame, (z,) y and x.")
    return table


def _points(*roles: str) -> Dialect:
    axes = {role: [f"axis{number}"] for number, role in enumerate(roles)}
    return Dialect(
        name=NAME, signs=[name for (name,) in axes.values()], roles=axes, finish=_note_axes
    )


def _in_layer_order(table: Table) -> bool:
    roles = [heading.role for heading in table.headings if heading.role not in (None, "z")]
    return roles[:4] == ["track", "time", "y", "x"]


DIALECTS = [
    Dialect(name=NAME, signs=["axis4"], export="Save a layer with the axes frame, (z,) y and x."),
    _points("frame", "z", "y", "x"),
    _points("frame", "y", "x"),
    Dialect(name=NAME, signs=["trackid", "t", "y", "x"], confirm=_in_layer_order),
]

"""The positions in a table or in tracks, so that no frame or id is taken for a coordinate."""

import re
from typing import Any

from bettifit._utils.errors import InputError

_OF_POSITION = {"position", "pos", "centroid", "center", "centre", "location", "coord"}
_NO_COORDINATE = {"frame", "time", "t", "track", "id", "label", "particle"}


def positions_in(given: Any) -> Any:
    """Return the positions of tracks or of a data frame, and anything else as it is.

    A table without x and y is taken whole, as points in a space of its own.
    """
    if hasattr(given, "positions"):
        return given.positions
    if not hasattr(given, "columns"):
        return given
    words = {name: _words_of(str(name)) for name in given.columns}
    x, y, z = (_column_of(axis, words) for axis in "xyz")
    if x and y:
        return given[[*x, *y, *(name for name in z if given[name].notna().any())]]
    if others := [name for name in words if words[name] & _NO_COORDINATE]:
        raise InputError(
            f"The table has no columns x and y, and {others[0]!r} is no coordinate. Pass only the "
            "columns of the positions."
        )
    return given


def _words_of(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _column_of(axis: str, words: dict[Any, set[str]]) -> list[Any]:
    """Return the column of one axis in a list, which is empty if there is none."""
    names = [name for name in words if axis in words[name]]
    plain = [name for name in names if words[name] == {axis}]
    names = plain or [name for name in names if words[name] & _OF_POSITION] or names
    if len(names) > 1:
        raise InputError(
            f"Both {names[0]!r} and {names[1]!r} could be {axis}. Pass only the columns of the "
            "positions."
        )
    return names

"""What a column's name says: its role and its unit."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bettifit.data.units import LENGTHS, SECONDS, standard_unit


def _axis(letter: str) -> str:
    words = "position pos centroid center centre coordinate coord location"
    return " ".join([letter, *(f"{word}{letter} {letter}{word}" for word in words.split())])


def _numbered(nouns: str) -> str:
    endings = ["", "id", "n", "no", "nr", "num", "number", "index", "idx", "name", "label"]
    return " ".join(noun + ending for noun in nouns.split() for ending in endings)


# Each role's names, without case or punctuation. An earlier group wins over a later one.
_NAMES = {
    "x": [_axis("x")],
    "y": [_axis("y")],
    "z": [_axis("z")],
    "frame": [
        _numbered("frame"),
        _numbered("timepoint timestep") + " timeindex",
        _numbered("slice"),
    ],
    "time": ["t time positiont elapsed elapsedtime", "timestamp datetime"],
    "date": ["date"],
    "track": [
        _numbered("track trajectory traj") + " tid",
        _numbered("particle cell agent tracklet") + " objectid",
        "id",
    ],
    "parent_track": [_numbered("parenttrack parenttracklet mothertrack")],
    "branch": ["trackbranch"],
    "parent_branch": ["parentbranch"],
    "cell_type": [_numbered("celltype"), "type"],
    "angle": ["angle"],
    "length_unit": ["lengthunit", "unit units"],
    "time_unit": ["timeunit"],
    "movie": [_numbered("movie video well position pos stage site field fov scene series")],
    # These may as well change from frame to frame within one movie.
    "group": [
        _numbered("file image source experiment condition treatment group sample replicate"),
        _numbered("dataset plate dish run simulation"),
    ],
}
_ROLES = {
    name: (role, rank)
    for role, groups in _NAMES.items()
    for rank, names in enumerate(groups)
    for name in names.split()
}
_BRACKETED = re.compile(r"(.*?)[(\[](.*)[)\]]\W*")
_SUFFIXED = re.compile(r"(.*?)(?:[\W_]+in)?[\W_]+([^\W_]+)\W*")
# Without brackets, a last word is a unit only where it can be one: x_min is not x in minutes.
_SUFFIX_UNITS = {
    **dict.fromkeys("xyz", LENGTHS),
    **dict.fromkeys(["time", "frame"], frozenset([*SECONDS, "frame"])),
    "angle": {"deg", "rad"},
}
_LONGEST_NAME = 100


class Heading(NamedTuple):
    role: str | None
    rank: int = 0  # the lowest wins, among the columns of one role
    unit: str | None = None


def parse_heading(name: str) -> Heading:
    """Understand a column name such as "Track ID", "Position X [µm]" or "time_min"."""
    if len(name) > _LONGEST_NAME:
        return Heading(None)
    heading = _look_up(name)
    if match := _BRACKETED.fullmatch(name):
        heading = _look_up(*match.groups())
    elif match := _SUFFIXED.fullmatch(name):
        suffixed = _look_up(*match.groups())
        if suffixed.unit in _SUFFIX_UNITS.get(suffixed.role or "", ()):
            heading = suffixed
    # The unit knows best: "T (frame)" holds frame numbers, and "Timepoint (min)" times.
    if heading.role == "time" and heading.unit == "frame":
        return Heading("frame", len(_NAMES["frame"]))
    if heading.role == "frame" and heading.unit in SECONDS:
        return Heading("time", len(_NAMES["time"]), heading.unit)
    return heading


def assign_roles(
    names: Sequence[str], headings: Sequence[Heading], roles: Mapping[str, str | None]
) -> list[Heading]:
    """Headings in which each of `roles` belongs to the column that it names, and to no other."""
    wanted = {name.strip(): role for role, name in roles.items() if name}
    # Naming one kind of clock sets aside the guesses at the other, which may contradict it.
    taken = {*roles, "frame"} if roles.get("time") else set(roles)
    return [
        Heading(role, unit=_unit_in(name, role))
        if (role := wanted.get(name.strip()))
        else (Heading(None) if heading.role in taken else heading)
        for name, heading in zip(names, headings, strict=True)
    ]


def _unit_in(name: str, role: str) -> str | None:
    if len(name) > _LONGEST_NAME:
        return None
    if match := _BRACKETED.fullmatch(name):
        return standard_unit(match[2])
    unit = standard_unit(match[2]) if (match := _SUFFIXED.fullmatch(name)) else None
    return unit if unit in _SUFFIX_UNITS.get(role, ()) else None


def _look_up(name: str, unit: str | None = None) -> Heading:
    key = re.sub(r"[\W_]", "", name.lower()).removeprefix("metadata")
    return Heading(*_ROLES[key], standard_unit(unit)) if key in _ROLES else Heading(None)

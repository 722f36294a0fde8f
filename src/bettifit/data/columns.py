"""What a column's name says: its role and its unit."""

import re
from typing import NamedTuple

from bettifit.data.units import UNITS, standard_unit


def _axis(letter: str) -> str:
    words = ["position", "pos", "centroid", "center", "centre", "coordinate", "coord", "location"]
    return " ".join([letter, *(f"{word}{letter} {letter}{word}" for word in words)])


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
    "time": ["t time positiont elapsed elapsedtime", "timestamp datetime", "date"],
    "track": [
        _numbered("track trajectory traj") + " tid",
        _numbered("particle cell agent tracklet") + " objectid",
        "id",
    ],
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
MAX_NAME = 100


class Heading(NamedTuple):
    role: str | None
    rank: int = 0  # the lowest wins, among the columns of one role
    unit: str | None = None


def parse_heading(name: str) -> Heading:
    """Understand a column name such as "Track ID", "Position X [µm]" or "time_min"."""
    if len(name) > MAX_NAME:
        return Heading(None)
    stem, unit = name, None
    if match := _BRACKETED.fullmatch(name):
        stem, unit = match.groups()
    elif (match := _SUFFIXED.fullmatch(name)) and match[2].lower() in UNITS:
        stem, unit = match.groups()
    for text, its_unit in ((stem, unit), (name, None)):
        if known := _ROLES.get(re.sub(r"[\W_]", "", text.lower())):
            return Heading(*known, standard_unit(its_unit))
    return Heading(None)

"""The forms that every measure takes: a number with its interval, or a curve with its band."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from bettifit._utils.arrays import Floats
from bettifit._utils.records import Record
from bettifit._utils.wording import number, plural
from bettifit.data.tracks import Tracks

CONFIDENCE = 0.95
FRAME, UNNAMED_TIME = "frame", "time unit"  # the units of time that are words and not symbols
UNNAMED_LENGTH = "units"


def after_number(unit: str) -> str:
    """Return a unit as it follows a number.

    >>> [f"2{after_number(unit)}" for unit in ("µm", "frame", "-fold", "")]
    ['2 µm', '2 frames', '2-fold', '2']
    """
    if unit in ("", "%", "°", "-fold"):
        return unit
    return f" {plural(unit) if unit in (FRAME, UNNAMED_TIME) else unit}"


class Units(NamedTuple):
    """The units of length and of time in which a movie is measured."""

    length: str
    time: str

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        """Return the units of some tracks, with a word for any that they do not state."""
        time = (tracks.time_unit or UNNAMED_TIME) if tracks.interval else FRAME
        return cls(tracks.length_unit or UNNAMED_LENGTH, time)

    def fill(self, template: str) -> str:
        """Return a text such as "{length}/{time}" in these units."""
        if template == "{time}" and self.time in (FRAME, UNNAMED_TIME):
            return plural(self.time)
        if self == (UNNAMED_LENGTH, UNNAMED_TIME) and "{length}" in template and "/" in template:
            return "in the file's units"
        if self.time == UNNAMED_TIME:
            template = template.replace("/", " per ")
        return template.format(length=self.length, time=self.time)

    def amount(self, value: float, template: str) -> str:
        """Write a value with its unit.

        >>> units = Units("µm", "frame")
        >>> units.amount(1, "{time}"), units.amount(1.96, "{time}"), units.amount(0.5, "")
        ('1 frame', '1.96 frames', '0.5')
        """
        unit = self.fill(template)
        if number(value) == "1" and unit in (UNNAMED_LENGTH, plural(FRAME), plural(UNNAMED_TIME)):
            return f"1 {unit.removesuffix('s')}"
        return number(value) + after_number(unit)


@dataclass(frozen=True, kw_only=True)
class Quantity:
    """Something that is measured once in each movie."""

    name: str  # its key in results and tables, which never changes
    label: str  # for a sentence or an axis, such as "persistence time"
    meaning: str  # a whole sentence for a biologist
    unit: str = ""  # a template for `Units.fill`
    is_ratio: bool = False  # whether it is positive, and so compared on the log scale
    is_speed: bool = False
    is_direction: bool = False  # whether it says which way the cells go
    # Whether it is a time that a movie may end before. The value is then NaN, and `low` is the end.
    may_be_censored: bool = False
    is_compared: bool = True  # between conditions


@dataclass(frozen=True)
class Measurement:
    """A value with its 95% interval. NaN marks what the data cannot give."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def around(cls, value: float, error: float, dof: float) -> Self:
        """Return Student's interval for a value with this standard error."""
        margin = float(t_quantile(dof) * error)
        return cls(float(value), float(value - margin), float(value + margin))

    @classmethod
    def mean_of(cls, values: Floats) -> Self:
        """Return the mean of the known values, which are taken to be independent."""
        known = values[np.isfinite(values)]
        if len(known) < 2:
            return cls(*known.tolist())
        return cls.around(known.mean(), known.std(ddof=1) / math.sqrt(len(known)), len(known) - 1)

    @property
    def is_known(self) -> bool:
        """Whether the data gave a value."""
        return not math.isnan(self.value)

    @property
    def has_interval(self) -> bool:
        """Whether the data gave both ends of an interval."""
        return math.isfinite(self.low) and math.isfinite(self.high)

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {"value": self.value, "low": self.low, "high": self.high}


Measurements = Mapping[Quantity, Measurement]


@dataclass(frozen=True, kw_only=True, eq=False)
class Curve:
    """A measure against time, lag, distance or angle, with a 95% band at each point."""

    x: Floats
    values: Floats
    low: Floats
    high: Floats

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        parts = {"x": self.x, "values": self.values, "low": self.low, "high": self.high}
        return {key: part.tolist() for key, part in parts.items()}


def t_quantile(dof: float | Floats, confidence: float = CONFIDENCE) -> Floats:
    """Return the half-width of an interval, in standard errors."""
    return np.asarray(stdtrit(dof, (1 + confidence) / 2))

"""How a feature's value is put back into a quantity that a user knows, and into a sentence."""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from bettifit._utils.arrays import Floats


class Unit(IntEnum):
    """What a quantity is counted in. The movie's `Sampling` gives the size of the last two."""

    NONE = auto()
    SHARE = auto()
    DEGREES = auto()
    SPACINGS = auto()
    STEPS_A_FRAME = auto()


class Gauge(NamedTuple):
    """A gauge undoes whatever made a quantity into a feature, such as its logarithm."""

    clause: str  # with a place for the {value}, and perhaps for the cells' {spacing}
    undo: Callable[[Floats], Floats] = np.positive
    unit: Unit = Unit.NONE


def _from_log_log(values: Floats) -> Floats:
    return np.exp(np.exp(values))


def _inverse_from_log_log(values: Floats) -> Floats:
    return np.exp(-np.exp(values))


def _angle_from_log_chord(values: Floats) -> Floats:
    return np.degrees(2 * np.arcsin((np.exp(values) / 2).clip(max=1)))


def _count_from_log(values: Floats) -> Floats:
    return np.exp(values).round(2)  # since one is added to the sum over all cells, 0 is never met


def _p_from_evidence(values: Floats) -> Floats:
    return np.exp(-np.expm1(values))


AS_GIVEN = Gauge("Its value is {value}")
SPEED = Gauge("That speed is {value}", np.exp, Unit.STEPS_A_FRAME)
SLOWEST = Gauge(
    "The slowest tenth move at up to {value} of the typical speed",
    _inverse_from_log_log,
    Unit.SHARE,
)
FASTEST = Gauge("The fastest tenth move at least {value} times the typical speed", _from_log_log)
CORRELATION = Gauge("The correlation is {value}")
SPEED_CORRELATION = Gauge("One speed has a correlation of {value} with the next")
TURN = Gauge("Those turns are {value}", _angle_from_log_chord, Unit.DEGREES)
REVERSALS = Gauge("Turns of over 90° make up {value} of all", unit=Unit.SHARE)
ROUGHNESS = Gauge("A cell's velocity typically changes by {value}", np.exp, Unit.STEPS_A_FRAME)
JOLTS = Gauge("One change of velocity in 20 is over {value} times the typical one", np.exp)
JITTER = Gauge("The cells' mean velocity typically changes by {value}", np.exp, Unit.STEPS_A_FRAME)
DEPTH = Gauge("Steps along z are {value} times as long as those along x or y", np.exp)
ORDER = Gauge("On a scale from 0 to 1, their order is {value}")
DISTANCE = Gauge("That distance is {value}", np.exp, Unit.SPACINGS)
FROM_MIDDLE = Gauge("The typical cell lies {value} from the middle", np.exp, Unit.SPACINGS)
NEIGHBOURS = Gauge(
    "One spacing is {spacing}, and the average cell has about {value} neighbours at that distance",
    _count_from_log,
)
LOCAL_ORDER = Gauge("One spacing is {spacing}, and at that distance their correlation is {value}")
COUNT = Gauge("The average frame has {value} of them", np.square)
PROGRESS = Gauge("That motion makes up {value} of their path", unit=Unit.SHARE)
CHANCE = Gauge("Chance alone makes so clear a preference with p = {value}", _p_from_evidence)
GROWTH = Gauge("Their count is multiplied by {value}", np.exp)
SHARE = Gauge("That share is {value}", unit=Unit.SHARE)

"""What can be found about the cells of a movie, and how each finding is put into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.records import Record
from bettifit._utils.wording import number
from bettifit.data.interactions import Interaction
from bettifit.inference.checks import INTERVAL
from bettifit.measures.base import FRAME, Units

BOUND_LEVEL = 0.9
CONTROL_LEVEL = 0.01  # the p-value with which a finding must stand out from its control
WORTH_SIMULATING = 0.5  # the probability from which a mechanism is part of the fitted model
NO_UNITS = Units("units", FRAME)


class Layer(Enum):
    """The layers of the model. The values are stored in results."""

    ALONE = "alone"
    CUES = "cues"
    EACH_OTHER = "each other"


@dataclass(frozen=True, kw_only=True)
class Mechanism:
    """Something that cells may do, with the measure of how much they do it."""

    name: str
    layer: Layer
    story: str  # follows "cells that"
    size: str  # the name of its size, as a parameter of the model
    meaning: str  # of its size
    unit: str = ""  # a template for `Units.fill`
    found: str  # a sentence, with places for the {size} and any {detail}
    bounded: str  # a clause, with a place for the upper {bound}
    interaction: Interaction | None = None  # which near neighbours must show
    needs_one_field: bool = False  # so that it cannot be told from movies laid over each other


class Size(NamedTuple):
    """Posterior draws of a quantity in the movie's units. They are NaN if it cannot be known."""

    meaning: str
    unit: str
    draws: Floats


class Arrow(NamedTuple):
    """A way in which a cue takes the cells, for a figure to mark."""

    way: Floats  # in x and y, at most 1 long
    place: Floats | None = None  # in the file's coordinates, or None if it holds everywhere
    frames: tuple[int, int] | None = None  # the file's, or None if it holds throughout


class Ruler(NamedTuple):
    """What turns mean steps and frames into the units, places and frames of the user's file."""

    step: float
    units: Units
    corner: Floats
    first_frame: int = 0
    frame_step: int = 1

    def frame(self, frame: int) -> int:
        """Return the file's number for a frame."""
        return self.first_frame + self.frame_step * int(frame)

    def length(self, steps: float) -> str:
        """Write a length with its unit."""
        return self.units.amount(steps * self.step, "{length}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    """The evidence for one mechanism in one movie."""

    mechanism: Mechanism
    probability: float
    shown: bool  # whether it stands out from its control
    look_alike: Mechanism | None = None  # another that would give the same evidence here
    draws: Floats  # of its size, in the movie's units
    detail: str = ""
    scope: str = ""  # to which its upper bound is limited
    further: Mapping[str, Size] = field(default_factory=dict)  # its other parameters
    arrows: Sequence[Arrow] = ()
    units: Units = NO_UNITS
    is_of_clearest: bool = False  # whether its detail holds only for the clearest of several movies

    @classmethod
    def pooled(cls, movies: Sequence["Finding"]) -> "Finding":
        """Return the finding of replicates. A product of odds would compound their errors."""
        clearest = max(movies, key=lambda finding: finding.probability)
        known = [each.draws for each in movies if np.isfinite(each.draws).all()]
        others = [each.look_alike for each in movies if each.look_alike]
        is_alike = len({each.detail for each in movies if each.is_simulated}) <= 1
        return replace(
            clearest,
            probability=float(np.mean([each.probability for each in movies])),
            shown=2 * sum(each.shown for each in movies) > len(movies),
            look_alike=others[0] if 2 * len(others) >= len(movies) else None,
            draws=np.concatenate(known) if known else clearest.draws,
            is_of_clearest=not is_alike,
        )

    @property
    def story(self) -> str:
        """Say what the cells do, in words that follow "cells that"."""
        periods = {arrow.frames for arrow in self.arrows}
        return self.mechanism.story + (" and then another" if len(periods) > 1 else "")

    @property
    def is_distinct(self) -> bool:
        """Tell whether it stands out from its control, and nothing else could pass for it."""
        return self.shown and not self.look_alike

    @property
    def is_simulated(self) -> bool:
        """Tell whether the mechanism is likely enough to be part of the fitted model."""
        return self.probability > WORTH_SIMULATING

    @property
    def interval(self) -> list[float]:
        """Return the low end of the size's 90% interval, its median and the high end."""
        return list(np.quantile(self.draws, [INTERVAL[0], 0.5, INTERVAL[1]]).tolist())

    @property
    def upper_bound(self) -> float:
        """Return the value that the size probably stays below, whatever its sign."""
        return float(np.quantile(np.abs(self.draws), BOUND_LEVEL))

    @property
    def sizes(self) -> dict[str, Size]:
        """Return the size and any other parameters, by name."""
        mechanism = self.mechanism
        size = Size(mechanism.meaning, self.units.fill(mechanism.unit), self.draws)
        return {mechanism.size: size, **self.further}

    def as_found(self) -> str:
        """Say that the cells do this, and how much, with the 90% interval."""
        low, median, high = self.interval
        size = f"{self._amount(median)} (90% interval {_short(low)} to {_short(high)})"
        sentence = self.mechanism.found.format(size=size, detail=self.detail)
        if self.is_of_clearest:
            return f"{sentence} That size is of all the movies, and the rest is of the clearest."
        return sentence

    def as_ambiguous(self) -> str:
        """Say that the cells seem to do this, and what else would look the same."""
        assert self.look_alike
        return (
            f"They seem to {self.mechanism.story}, but so would cells that {self.look_alike.story}."
        )

    def as_bounded(self) -> str:
        """Say how large the mechanism can be at most, in a clause."""
        if np.isnan(self.upper_bound):
            return "the tracks are too few or too short to show any"
        if self.mechanism.unit == "%" and round(self.upper_bound) == 100:
            return f"the movie sets no limit on how far they {self.mechanism.story}"
        return self.mechanism.bounded.format(bound=self._amount(self.upper_bound)) + self.scope

    def to_dict(self) -> Record:
        """Return the layer and the size as result.json holds them."""
        low, median, high = self.interval
        size = {"median": median, "low": low, "high": high, "upper_bound": self.upper_bound}
        about = {"meaning": self.mechanism.meaning, "unit": self.units.fill(self.mechanism.unit)}
        return {
            "layer": self.mechanism.layer.value,
            "size": size | about,
            "look_alike": self.look_alike and self.look_alike.name,
        }

    def _amount(self, value: float) -> str:
        amount = self.units.amount(float(f"{value:.2g}"), self.mechanism.unit)
        return amount.replace("-", "−", value < 0)


def _short(value: float) -> str:
    """Write a number to two digits."""
    return number(float(f"{value:.2g}")).replace("-", "−", value < 0)

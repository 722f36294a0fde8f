"""What a model misses in the data, in sentences that say by how much."""

from typing import NamedTuple

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.wording import number
from bettifit.inference.checks import INTERVAL
from bettifit.measures.base import Units, after_number
from bettifit.observation.prepare import PreparedMovie
from bettifit.summaries.feature_groups import Feature
from bettifit.summaries.gauges import Unit

MAX_MISSES = 5


class Miss(NamedTuple):
    """One feature in which the data differ from a model's runs."""

    feature: Feature
    is_higher: bool  # in the data
    than: str  # which runs they differ from
    size: str  # a sentence, or nothing

    @property
    def how(self) -> str:
        """Return the words that complete "your cells ..."."""
        return self.feature.group.more if self.is_higher else self.feature.group.less

    def __str__(self) -> str:
        what = f"Your cells {self.how} than {self.than} ({self.feature.detail})."
        return f"{what} {self.size}".rstrip()


def size_in_units(
    feature: Feature, observed: float, simulated: Floats, prepared: PreparedMovie, *, gap: float
) -> str:
    """Set the data's value beside the range of some runs, in the movie's units.

    The sentence is empty if the feature has no gauge, or if these runs do not show the `gap`.
    """
    low, high = np.quantile(simulated, INTERVAL)
    if not (gauge := feature.gauge) or not (observed > high if gap > 0 else observed < low):
        return ""
    units, sampling = Units.of(prepared.tracks), prepared.sampling
    factor, unit = {
        Unit.NONE: (1.0, ""),
        Unit.SHARE: (100.0, "%"),
        Unit.DEGREES: (1.0, "°"),
        Unit.SPACINGS: (sampling.spacing, "{length}"),
        Unit.STEPS_A_FRAME: (sampling.step_length / prepared.setup.interval, "{length}/{time}"),
    }[gauge.unit]
    values = factor * gauge.undo(np.array([observed, low, high]))
    if gauge.unit is not Unit.NONE:  # a logarithm's floor would show as a tiny value, and not as 0
        values[np.abs(values) < 1e-3 * np.abs(values).max()] = 0
    yours, *ends = (_rounded(value) for value in (values[0], *sorted(values[1:])))
    if yours in ends:
        return ""
    unit, spacing = after_number(units.fill(unit)), units.amount(sampling.spacing, "{length}")
    clause = gauge.clause.format(value=yours + unit, spacing=spacing)
    span = " to ".join(dict.fromkeys(ends))
    return f"{clause}, against {span}{unit} in 9 of 10 comparable simulations."


def _rounded(value: float) -> str:
    return number(value if abs(value) >= 1 else float(f"{value:.2g}"))

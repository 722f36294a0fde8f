"""The box of parameter values that a design of runs covers, which is also the prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bettifit._utils.arrays import Bools, Floats

MAX_MARGIN = 0.05  # of a parameter's range, by which the prior passes the outermost runs
MIN_FOLD = 3  # over a narrower range, a logarithmic design cannot be told from a linear one


@dataclass(frozen=True, kw_only=True, eq=False)
class Space:
    """A map from the parameters to the unit cube, on which the prior is uniform."""

    low: Floats
    high: Floats
    logarithmic: Bools

    @classmethod
    def around(cls, points: Floats, logarithmic: Sequence[bool] | None = None) -> "Space":
        """Return the box around points (point, parameter), on the scales that space them evenly."""
        if logarithmic is None:
            logarithmic = [_is_logarithmic(values) for values in points.T]
        low, high = points.min(axis=0), points.max(axis=0)
        tight = cls(low=low, high=high, logarithmic=np.array(logarithmic))
        # The outermost runs of a design stop about half a gap short of its limits.
        levels = np.array([len(set(values)) for values in points.T])
        margin = np.minimum(0.5 / (levels - 1), MAX_MARGIN)
        below, above = tight.values(np.array([-margin, 1 + margin]))
        above = np.where((low >= 0) & (high <= 1), above.clip(max=1), above)  # it may be a share
        return cls(
            low=np.where(low >= 0, np.maximum(below, low / 2), below),
            high=np.where(high <= 0, np.minimum(above, high / 2), above),
            logarithmic=tight.logarithmic,
        )

    def positions(self, values: Floats) -> Floats:
        """Return the positions in the unit cube of values (..., parameter)."""
        low, high = self._bent(self.low), self._bent(self.high)
        return (self._bent(values) - low) / (high - low)

    def values(self, positions: Floats) -> Floats:
        """Return the parameters' values at positions (..., parameter)."""
        low, high = self._bent(self.low), self._bent(self.high)
        bent = low + positions * (high - low)
        return np.exp(bent, out=bent, where=self.logarithmic)

    def rounded(self, points: Floats) -> Floats:
        """Round points (point, parameter) to about a thousandth of the range, for typing."""
        sizes = np.where(
            self.logarithmic, np.minimum(points, self.high - self.low), self.high - self.low
        )
        digits = (3 - np.floor(np.log10(sizes))).astype(int)
        values = [round(x, n) for x, n in zip(points.ravel().tolist(), digits.flat, strict=True)]
        return np.reshape(values, points.shape).clip(self.low, self.high)

    def in_logarithms(self) -> "Space":
        """Return the same box, with every positive parameter on a logarithmic scale."""
        return Space(low=self.low, high=self.high, logarithmic=self.low > 0)

    def _bent(self, values: Floats) -> Floats:
        return np.log(values, out=np.array(values, np.float64), where=self.logarithmic)


def _is_logarithmic(values: Floats) -> bool:
    """Compare the gaps, since runs added around an estimate would mislead a count."""
    distinct = np.unique(values)
    if distinct[0] <= 0 or distinct[-1] < MIN_FOLD * distinct[0]:
        return False
    linear, bent = (np.sum((np.diff(x) / np.ptp(x)) ** 2) for x in (distinct, np.log(distinct)))
    return bool(bent < 0.8 * linear)

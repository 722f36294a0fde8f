"""The posterior of one parameter, and what may be said of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from bettifit._utils.arrays import Floats
from bettifit._utils.wording import number
from bettifit.data.joint_prior import as_given
from bettifit.data.priors import Prior
from bettifit.inference.checks import INTERVAL, INTERVAL_LEVEL
from bettifit.inference.posterior_checks import NARROW
from bettifit.measures.base import after_number

DATA_ARE_THE_LIMIT = "not constrained by the data"
BINS, MIN_DRAWS_BINNED = 20, 500
MAX_VALLEY, MIN_PEAK = 0.3, 0.2  # of the lower peak; of the highest


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate:
    """An estimate is the posterior of one parameter.

    Attributes
    ----------
    draws : numpy.ndarray
        These are samples of the posterior, in `unit`. A category is given by its place, from 0.
    median, low, high : float
        They are the median of the draws and the ends of their central interval.
    level : float
        It is the share of the posterior that the interval holds, which is 0.9.
    mode, probabilities
        Of a whole number or a category, they are its likeliest value and each value's probability.
    coverage : float
        It is how often such an interval held the truth, on held-out runs.

    Examples
    --------
    >>> draws, prior = np.linspace(4, 6, 101), Prior("uniform", (0, 10))
    >>> speed = Estimate(meaning="speed", unit="µm/min", prior=prior, draws=draws, coverage=0.9)
    >>> speed
    <Estimate: 5 (90% interval 4.1 to 5.9 µm/min)>
    >>> speed.constrained
    True
    """

    meaning: str
    unit: str
    prior: Prior | None  # None for a size that is measured from the steps
    draws: Floats
    beforehand: Floats | None = None  # sorted draws of the prior, if others have a say in it
    coverage: float = math.nan  # how often such an interval held the truth, on held-out runs
    negligible: float = -np.inf  # of an essential parameter: a value as good as 0
    if_unconstrained: str = DATA_ARE_THE_LIMIT

    level = INTERVAL_LEVEL

    def _quantile(self, share: float) -> float:
        if self.is_discrete:
            return float(np.quantile(self.draws, share, method="inverted_cdf"))
        return float(np.quantile(self.draws, share))

    @property
    def median(self) -> float:
        """Return the median of the posterior."""
        return self._quantile(0.5)

    @property
    def low(self) -> float:
        """Return the lower end of the central 90% interval."""
        return self._quantile(INTERVAL[0])

    @property
    def high(self) -> float:
        """Return the upper end of the central 90% interval."""
        return self._quantile(INTERVAL[1])

    # Whole numbers and categories.

    @property
    def is_discrete(self) -> bool:
        """Tell whether it is a category, or a whole number with few values."""
        return bool(self.prior and len(self.prior.levels))

    @property
    def labels(self) -> tuple[str, ...]:
        """Return the names of its categories, if it has any."""
        return self.prior.labels if self.prior else ()

    @cached_property
    def probabilities(self) -> dict[Any, float]:
        """Return the probability of each value that was drawn, if it is discrete."""
        values, counts = np.unique(self.draws if self.is_discrete else [], return_counts=True)
        pairs = zip(values.tolist(), (counts / len(self.draws)).tolist(), strict=True)
        return {as_given(value, self.labels): share for value, share in pairs}

    @property
    def mode(self) -> Any:
        """Return the likeliest value, or None if it is not discrete."""
        return max(self.probabilities, key=self.probabilities.__getitem__, default=None)

    # Beside the prior.

    def prior_below(self, values: Any) -> Floats:
        """Return the share of the prior at or below each value, after any constraints."""
        assert self.prior
        if self.beforehand is None:
            return self.prior.cdf(values)
        return np.searchsorted(self.beforehand, values, "right") / len(self.beforehand)

    @cached_property
    def quantiles(self) -> Floats:
        """Return the place of each draw in the parameter's own prior, from 0 to 1."""
        assert self.prior
        return self.prior.cdf(self.draws)

    @property
    def at_bound(self) -> bool:
        """Tell whether the median is in the prior's outer tenth, so the prior may be too narrow."""
        if not self.prior or self.labels:
            return False
        below = self.prior.cdf([np.nextafter(self.median, -np.inf), self.median])
        if self.is_discrete:
            return self.mode in self.prior.support and len(self.prior.levels) > 2
        return not 0.1 < below[1] < 0.9

    @cached_property
    def constrained(self) -> bool:
        """Tell whether the likeliest 90% of the posterior spans clearly less of the prior."""
        if not self.prior:
            return True
        if self.is_discrete:
            values, counts = np.unique(self.draws, return_counts=True)
            widths = self.prior_below(values) - self.prior_below(values - 0.5)
        elif np.ptp(self.prior_below([self.low, self.high])) < NARROW:
            return True
        elif len(self.draws) < MIN_DRAWS_BINNED:
            return False
        else:
            counts = np.histogram(self.prior_below(self.draws), BINS, (0, 1))[0]
            widths = np.full(BINS, 1 / BINS)
        order = np.argsort(-counts / (widths + 1e-12))
        held, spanned = (np.r_[0, np.cumsum(each[order])] for each in (counts, widths))
        return bool(np.interp(self.level * held[-1], held, spanned) < NARROW)

    @cached_property
    def modes(self) -> list[float]:
        """Return the peaks of a continuous posterior, if deep valleys part several."""
        if not self.prior or self.is_discrete or len(self.draws) < MIN_DRAWS_BINNED:
            return []
        ends = np.quantile(self.quantiles, [0.005, 0.995])
        counts, edges = np.histogram(self.quantiles, 2 * BINS, (ends[0], ends[1]))
        heights = np.pad(gaussian_filter1d(counts.astype(float), 1), 1)
        peaks, shape = find_peaks(heights, MIN_PEAK * heights.max(), prominence=0)
        peaks = peaks[shape["prominences"] > (1 - MAX_VALLEY) * heights[peaks]]
        places = self.prior.quantile((edges[peaks - 1] + edges[peaks]) / 2)
        return list(places.tolist()) if len(peaks) > 1 else []

    # In words.

    @property
    def remark(self) -> str:
        """Return a caution about the estimate, or an empty string."""
        if self.modes:
            return f"has separate peaks, near {' and '.join(f'{x:.2g}' for x in self.modes)}"
        if not self.constrained:
            return self.if_unconstrained
        return "near a bound of its prior" if self.at_bound else ""

    @property
    def shown(self) -> str:
        """Return the one value that stands for it: its median or, if discrete, its mode."""
        return str(self.mode) if self.is_discrete else number(self.median)

    @property
    def certainty(self) -> str:
        """Return its interval or, if discrete, the probability of its mode."""
        if self.is_discrete:
            return f"probability {min(self.probabilities[self.mode], 0.99):.2f}"
        ends = f"{number(self.low)} to {number(self.high)}{after_number(self.unit)}"
        return f"{self.level:.0%} interval {ends}"

    def __repr__(self) -> str:
        remark = self.remark and f"; {self.remark}"
        return f"<Estimate: {self.shown} ({self.certainty}){remark}>"

    def to_dict(self) -> dict[str, Any]:
        """Return the estimate as result.json holds it.

        Returns
        -------
        dict
            Its median and interval, which are None for a category, and the cautions about it.
        """
        interval = {"median": self.median, "low": self.low, "high": self.high}
        discrete = {"mode": self.mode, "probabilities": self.probabilities}
        return {
            **(dict.fromkeys(interval) if self.labels else interval),
            "level": self.level,
            **(discrete if self.is_discrete else {}),
            "unit": self.unit,
            "constrained": self.constrained,
            "at_bound": self.at_bound,
            "remark": self.remark or None,
            "coverage": self.coverage,
            "prior": None if self.prior is None else str(self.prior),
        }

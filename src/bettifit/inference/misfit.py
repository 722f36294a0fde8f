"""The test of fit: are the data's residuals like those of the model's own runs?"""

from dataclasses import dataclass

import numpy as np

from bettifit.data.arrays import Floats, Ints

LEVEL = 0.01
_USUAL = 0.95  # the quantile by which residuals, some of them heavy-tailed, are made comparable


@dataclass(frozen=True, eq=False)
class Misfit:
    """How each of several data sets departs from the runs that have like estimates."""

    p_value: Floats  # (data sets,)
    excess: Floats  # (data sets, groups): above 1, that group alone rejects the model
    gaps: Floats  # (data sets, summaries): signed, on the same footing for all summaries


class FitTest:
    """The statistic is the group of summaries whose residuals are largest for their kind."""

    def __init__(self, residuals: Floats, groups: Ints) -> None:
        """`residuals` are those of held-out runs, and `groups` sorts their columns by topic."""
        self._members = groups[:, None] == np.arange(groups.max() + 1)
        self._usual_gap = np.quantile(np.abs(residuals), _USUAL, axis=0) + 1e-9
        sizes = self._sizes(residuals / self._usual_gap)
        self._usual_size = np.quantile(sizes, _USUAL, axis=0) + 1e-9
        self._own = np.sort((sizes / self._usual_size).max(axis=1))

    def __call__(self, residuals: Floats) -> Misfit:
        gaps = residuals / self._usual_gap
        excess = self._sizes(gaps) / self._usual_size
        as_large = len(self._own) - np.searchsorted(self._own, excess.max(axis=1))
        limit = np.quantile(self._own, 1 - LEVEL) + 1e-9
        return Misfit((as_large + 1) / (len(self._own) + 1), excess / limit, gaps)

    def _sizes(self, gaps: Floats) -> Floats:
        return np.sqrt(gaps**2 @ self._members)

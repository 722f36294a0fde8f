"""This module keeps the runs most like the data, out of more than fit in memory.

They are chosen by their summaries alone, so the parameters and the model of a run, given its
summaries, are distributed as in the whole bank. What is learned from them needs no weights.
"""

from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray

from bettifit._utils.arrays import Floats, Ints
from bettifit.inference.regression import Standardiser

_RIDGES = np.geomspace(0.1, 1e4, 6)


class NearestRuns:
    """Nearness is that of linear estimates (Fearnhead and Prangle 2012), which cost next to
    nothing. Poor estimates would only keep less useful runs.
    """

    def __init__(
        self, summaries: Floats, targets: Floats, observed: Floats, *, size: int, among: range
    ) -> None:
        """Learn to estimate `targets`. The runs that taught it must not be `among` the numbers
        admitted, since their own targets would then bear on whether they are kept.
        """
        self.among, self._size = among, size
        self._standardise = Standardiser.of(summaries)
        ridge = sklearn.linear_model.RidgeCV(_RIDGES, alpha_per_target=True)
        fit = ridge.fit(self._standardise(summaries), targets)
        self._slopes = np.atleast_2d(fit.coef_).T
        self._centre = self._place(observed[None])
        self._held: list[list[NDArray[Any]]] = []
        self._count, self._reach = 0, np.inf

    def offer(self, summaries: Floats, labels: NDArray[Any], numbers: Ints) -> None:
        """Some runs, with what is to be learned of them. Their numbers break ties."""
        gaps = np.linalg.norm(self._place(summaries) - self._centre, axis=1)
        near = (gaps <= self._reach) & (self.among.start <= numbers) & (numbers < self.among.stop)
        self._held.append([column[near] for column in (gaps, numbers, summaries, labels)])
        self._count += near.sum()
        if self._count > 1.25 * self._size:
            self._reach = self._prune()[0][-1]

    def runs(self) -> tuple[Floats, NDArray[Any]]:
        """Return the summaries and labels of the runs, the nearest first."""
        _, _, summaries, labels = self._prune()
        return summaries, labels

    def _prune(self) -> list[NDArray[Any]]:
        columns = [np.concatenate(parts) for parts in zip(*self._held, strict=True)]
        kept = np.lexsort((columns[1], columns[0]))[: self._size]
        self._held, self._count = [[column[kept] for column in columns]], len(kept)
        return self._held[0]

    def _place(self, summaries: Floats) -> Floats:
        return np.asarray(self._standardise(summaries) @ self._slopes)

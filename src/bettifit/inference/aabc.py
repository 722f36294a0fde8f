"""Approximate ABC (Buzbas and Rosenberg 2015): mixtures of nearby runs stand in for new ones.

Parameters are shares of the prior, from 0 to 1, so that each counts by its own range.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.stats import wasserstein_distance

from bettifit.data.arrays import Floats
from bettifit.inference.rejection import accept, tolerance_for

NEIGHBOURS = 5
BATCH = 2000
MOST_BATCHES = 100
SETTLED = 0.01  # of the prior's range
SETTLED_CHECKPOINTS = 3
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True, eq=False)
class Convergence:
    drawn: list[int]  # stand-ins so far, at each checkpoint
    movement: Floats  # (checkpoints, parameters), since the checkpoint before

    @property
    def converged(self) -> bool:
        recent = self.movement[-SETTLED_CHECKPOINTS:]
        return len(recent) == SETTLED_CHECKPOINTS and bool((recent < SETTLED).all())


def mixtures(simulated: KDTree, draws: Floats, rng: np.random.Generator) -> csr_array:
    """(draws, runs): Dirichlet weights over each draw's nearest runs, by Epanechnikov's kernel."""
    distances, nearest = map(np.asarray, simulated.query(draws, NEIGHBOURS + 1))
    width = distances[:, -1:] + 1e-12
    weights = rng.gamma(0.75 * (1 - (distances[:, :-1] / width) ** 2) / width)
    weights[:, 0] += 1e-300  # should all five underflow, the nearest run stands in alone
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.repeat(np.arange(len(draws)), NEIGHBOURS)
    entries = (weights.ravel().astype(np.float32), (rows, nearest[:, :-1].ravel()))
    return csr_array(entries, shape=(len(draws), simulated.n))


def aabc(
    simulated: Floats,
    box: Floats,
    distances_of: Callable[[csr_array], Floats],
    rng: np.random.Generator,
) -> tuple[Floats, Convergence]:
    """Accepted draws from `box` (low and high corners), given runs at `simulated` parameters.

    `distances_of(weights)` mixes the runs' summaries and measures them against the data.
    """
    tree = KDTree(simulated)
    draws, distances = np.empty((0, box.shape[1])), np.empty(0)
    kept, convergence = draws, Convergence([], draws)
    while not convergence.converged and len(draws) < MOST_BATCHES * BATCH:
        batch = rng.uniform(box[0], box[1], (BATCH, box.shape[1]))
        draws = np.concatenate([draws, batch])
        distances = np.concatenate([distances, distances_of(mixtures(tree, batch, rng))])
        before, kept = kept, draws[accept(distances, tolerance_for(distances)).runs]
        if len(before):
            moved = [_movement(*marginals) for marginals in zip(before.T, kept.T, strict=True)]
            movement = np.vstack([convergence.movement, moved])
            convergence = Convergence([*convergence.drawn, len(draws)], movement)
    return kept, convergence


def _movement(before: Floats, after: Floats) -> float:
    shifts = np.abs(np.quantile(after, _QUANTILES) - np.quantile(before, _QUANTILES))
    return max(float(shifts.max()), float(wasserstein_distance(before, after)))

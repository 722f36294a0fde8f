"""The points to simulate next: those that would narrow the posterior most, chosen as a batch.

A run lessens the emulator's variance around its point by an amount that does not depend on its
outcome. So points are chosen one by one, each as if those before it had been run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.stats import qmc

from bettifit._utils.arrays import Floats
from bettifit.inference.emulation.emulator import PRIOR_PRECISION, Emulator, Observation
from bettifit.inference.emulation.posterior import JointPosterior

TARGETS = 64  # posterior draws at which the emulator should be precise
SPREADS = (1.0, 1.0, 2.0)  # candidates are draws, moved so many times as far from their mean


@dataclass(frozen=True, kw_only=True, eq=False)
class Proposal:
    """A batch of points, with the width that it should leave as a share of the present one."""

    points: Floats  # (point, parameter), the most useful first
    expected_width: float
    least_width: float  # after endless runs, when only the observation's own noise is left


def propose(
    emulator: Emulator, posteriors: Sequence[JointPosterior], count: int, rng: Generator
) -> Proposal:
    """Choose `count` points for these posteriors or, with none, for the whole space."""
    targets, candidates = _targets_and_candidates(emulator, posteriors, count, rng)
    space, size = emulator.space, len(targets)
    points = np.unique(space.rounded(space.values(candidates)), axis=0)  # draws may repeat
    candidates = space.positions(points)
    widths = _Widths(emulator, posteriors, targets)
    positions = np.concatenate([targets, candidates])
    covariances = np.empty((len(emulator.responses), len(positions), len(positions)))
    for m, response in enumerate(emulator.responses):
        covariances[m] = response.surface.covariance(emulator.positions_for(response, positions))
    covariances *= emulator.doubt
    noise = emulator.predict(candidates)[2].T

    def variances() -> Floats:
        return np.maximum(covariances.diagonal(axis1=1, axis2=2), 0)

    before = widths.at(variances()[:, :size].T)[0]
    chosen: list[int] = []
    for _ in range(min(count, len(points))):
        worth = widths.at(variances()[:, :size].T)[1] / before[:, None]
        totals = variances()[:, size:] + noise
        gains = np.einsum("tpm,mtc->c", worth, covariances[:, :size, size:] ** 2 / totals[:, None])
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        column = covariances[:, size + best] / np.sqrt(totals[:, [best]])
        covariances -= column[:, :, None] * column[:, None]

    def narrowing(left: Floats) -> float:
        return float(np.sqrt(widths.at(left)[0] / before)[widths.free.any(axis=0)].mean())

    left = variances()[:, :size].T
    return Proposal(
        points=points[chosen],
        expected_width=narrowing(left),
        least_width=narrowing(0 * left),
    )


def _targets_and_candidates(
    emulator: Emulator, posteriors: Sequence[JointPosterior], count: int, rng: Generator
) -> tuple[Floats, Floats]:
    size = max(TARGETS, count)
    low, high = emulator.points.min(axis=0), emulator.points.max(axis=0)
    if not posteriors:
        even = qmc.Halton(len(low), rng=rng).random(TARGETS + len(SPREADS) * size)
        return even[:TARGETS], low + even[TARGETS:] * (high - low)
    draws = emulator.space.positions(np.array([each.draws for each in posteriors]))

    def drawn(number: int, spread: float) -> Floats:
        owners = np.arange(number) * len(draws) // number
        picked = draws[owners, rng.choice(draws.shape[1], number, replace=False)]
        return np.asarray(picked + (spread - 1) * (picked - draws.mean(axis=1)[owners]))

    # The simulator is known to run within the simulated range, and may not beyond it.
    candidates = np.concatenate([drawn(size, spread) for spread in SPREADS]).clip(low, high)
    return drawn(TARGETS, 1), candidates


class _Widths:
    """The posterior variances of a linear emulator at each target, given that emulator's error."""

    def __init__(
        self, emulator: Emulator, posteriors: Sequence[JointPosterior], targets: Floats
    ) -> None:
        ones = np.ones(len(emulator.responses))
        cases = [(each.observation, each.free) for each in posteriors] or [
            (Observation(means=ones, shares=ones, min_noise=0 * ones), targets[0] < np.inf)
        ]
        owned = [cases[k * len(cases) // len(targets)] for k in range(len(targets))]
        self.free = np.array([free for _, free in owned])
        self._slopes = emulator.slopes(targets) * self.free[:, None]
        self._precisions = np.array([emulator.precision(seen) for seen, _ in owned])
        self._precisions /= emulator.inflation
        shares, floors = np.swapaxes([(seen.shares, seen.min_noise) for seen, _ in owned], 0, 1)
        self._noise = np.maximum(emulator.predict(targets)[2] * shares, floors)

    def at(self, variances: Floats) -> tuple[Floats, Floats]:
        """Return each parameter's mean variance, and its slopes (target, parameter, response)."""
        deviations = np.sqrt(variances + self._noise)[..., None]
        slopes = self._slopes / deviations
        weighted = self._precisions @ slopes
        information = slopes.swapaxes(1, 2) @ weighted
        covariance = np.linalg.inv(information + PRIOR_PRECISION * np.eye(self.free.shape[1]))
        gains = covariance @ (weighted / deviations).swapaxes(1, 2)
        return covariance.diagonal(axis1=1, axis2=2).mean(axis=0), gains**2

"""Adaptive importance sampling of a likelihood on the unit cube.

An emulator predicts a thousand points at once for little more than the cost of one, which suits
this method better than a chain. Each round draws from small normal distributions laid along the
best points so far, so curved ridges and separate peaks are kept. Every draw is weighted against
the mixture of all rounds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import qmc

from bettifit._utils.arrays import Floats, Ints

FIRST_DRAWS, COMPONENTS, DRAWS_EACH = 1024, 32, 20
TARGET_ESS, MAX_ROUNDS = 800, 40
PATIENCE = 2  # rounds in which the highest likelihoods must have stopped rising
GUIDES = 256  # the points from which a round's components take their shapes
WIDENING = 1.5  # of their covariances, so that the tails are reached


class WeightedSample(NamedTuple):
    """Positions (draw, parameter), with weights that sum to one."""

    positions: Floats
    weights: Floats

    @property
    def ess(self) -> float:
        """Return the effective sample size."""
        return _ess(self.weights)

    def quantiles(self, levels: list[float]) -> Floats:
        """Return the quantiles of each parameter, as (level, parameter)."""
        return np.asarray(
            np.quantile(self.positions, levels, axis=0, weights=self.weights, method="inverted_cdf")
        )

    def resampled(self, count: int, rng: Generator) -> Floats:
        """Return draws of equal weight, in a random order."""
        return self.positions[rng.permutation(_systematic(self.weights, count, rng))]


def sample(
    log_likelihood: Callable[[Floats], Floats],
    hints: Floats,
    rng: Generator,
    modes: "Mixture | None" = None,
) -> WeightedSample:
    """Sample the posterior under a uniform prior on the unit cube.

    `hints` (point, parameter) are where a narrow peak may lie. They guide, but get no weight.
    The first rounds draw from `modes`, if peaks have been found in another way.
    """
    dimensions = hints.shape[1]
    positions = np.concatenate([hints, qmc.Sobol(dimensions, rng=rng).random(FIRST_DRAWS)])
    log_values = log_likelihood(positions)
    density = np.full(len(positions), float(FIRST_DRAWS))  # of all proposals, times their draws
    density[: len(hints)] = np.inf
    mixtures: list[Mixture] = []
    peaks, elite = [-np.inf] * PATIENCE, 16 * (dimensions + 1)
    for _ in range(MAX_ROUNDS):
        weights = softmax(log_values - np.log(density))
        peaks.append(np.sort(log_values)[-elite // 4])
        is_climbing = peaks[-1] > peaks[-1 - PATIENCE] + 1
        if _ess(weights) >= TARGET_ESS and not is_climbing:
            break
        if is_climbing or _ess(weights) < elite:
            weights = _exploring(weights, log_values, elite)
        if modes and len(mixtures) <= PATIENCE:
            mixture = modes
        else:
            mixture = _along(positions[_systematic(weights, GUIDES, rng)], rng)
        mixtures.append(mixture)
        new = mixture.draw(rng)
        new = new[((new >= 0) & (new <= 1)).all(axis=1)]
        density = np.concatenate(
            [
                density + mixture.density(positions),
                FIRST_DRAWS + np.sum([each.density(new) for each in mixtures], axis=0),
            ]
        )
        positions = np.concatenate([positions, new])
        log_values = np.concatenate([log_values, log_likelihood(new)])
    return WeightedSample(positions, softmax(log_values - np.log(density)))


def _ess(weights: Floats) -> float:
    return float(1 / (weights @ weights))


def _systematic(weights: Floats, count: int, rng: Generator) -> Ints:
    marks = (np.arange(count) + rng.random()) / count
    return np.searchsorted(weights.cumsum(), marks).clip(max=len(weights) - 1)


def _exploring(weights: Floats, log_values: Floats, elite: int) -> Floats:
    """Share half of the weight among at least `elite` points, and give half to the likeliest.

    The second half leads into a peak that is far narrower than its tails.
    """
    guiding = np.minimum(weights, np.sort(weights)[-elite]) + 1e-300
    guiding /= 2 * guiding.sum()
    guiding[np.argsort(log_values)[-elite:]] += 0.5 / elite
    return np.asarray(guiding)


def _along(guides: Floats, rng: Generator) -> "Mixture":
    """Return normal distributions, each with the moments of a neighbourhood of the guides."""
    dimensions, centred = guides.shape[1], guides - guides.mean(axis=0)
    overall = centred.T @ centred / len(guides) + 1e-14 * np.eye(dimensions)
    round_guides = centred @ np.linalg.inv(np.linalg.cholesky(overall)).T
    centres = rng.choice(len(guides), COMPONENTS, replace=False)
    nearest = cdist(round_guides[centres], round_guides).argsort(axis=1)
    # Small neighbourhoods follow a thin ridge, and large ones reach what has been missed.
    sizes = np.geomspace(8 * dimensions, len(guides), COMPONENTS).astype(int)
    groups = [guides[row[:size]] for row, size in zip(nearest, sizes, strict=True)]
    means = np.array([group.mean(axis=0) for group in groups])
    offsets = [group - mean for group, mean in zip(groups, means, strict=True)]
    return Mixture(means, WIDENING * np.array([x.T @ x / len(x) for x in offsets]) + 1e-4 * overall)


class Mixture:
    """Normal distributions, from each of which a round draws equally often."""

    def __init__(self, means: Floats, covariances: Floats) -> None:
        count, dimensions = means.shape
        self._origin = means.mean(axis=0)
        self._means = means - self._origin
        self._factors = np.linalg.cholesky(covariances)
        # The log density is linear in a position's products, so one matrix product gives it all.
        precisions = np.linalg.inv(covariances)
        linear = np.einsum("kpq,kq->kp", precisions, self._means)
        self._terms = np.hstack([-0.5 * precisions.reshape(count, -1), linear]).T
        self._constants = (
            -0.5 * (linear * self._means).sum(axis=1)
            - np.log(self._factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
            - 0.5 * dimensions * np.log(2 * np.pi)
        )

    def draw(self, rng: Generator) -> Floats:
        """Return one round's draws."""
        normal = rng.standard_normal((DRAWS_EACH, *self._means.shape))
        draws = self._origin + self._means + np.einsum("kpq,ikq->ikp", self._factors, normal)
        return np.asarray(draws.reshape(-1, len(self._origin)))

    def density(self, positions: Floats) -> Floats:
        """Return the density times the number of draws."""
        x = positions - self._origin
        products = (x[:, :, None] * x[:, None]).reshape(len(x), x.shape[1] ** 2)
        logs = np.hstack([products, x]) @ self._terms + self._constants
        return np.asarray(DRAWS_EACH * np.exp(logs.clip(min=-100)).sum(axis=1))

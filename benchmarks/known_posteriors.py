"""Five problems whose posteriors are known. They need only NumPy and SciPy.

Every prior is uniform, so parameters are written as shares of it, from 0 to 1. `two moons` and
`ten parameters` are the tasks two_moons and gaussian_linear_uniform of sbibm
(Lueckmann et al. 2021).
"""

import numpy as np
from scipy import stats

DRAWS = 5000


class Problem:
    """By default the noise is normal, and the exact posterior is found by importance sampling."""

    parameters, noise, levels = 2, 1.0, None

    def allows(self, shares):
        return np.ones(len(shares), bool)

    def prior(self, runs, rng):
        shares = rng.random((3 * runs, self.parameters))
        return self.snapped(shares[self.allows(shares)][:runs])

    def snapped(self, shares):
        """An integer, which comes first, is the middle of its share of the prior."""
        if self.levels:
            level = np.floor(shares[:, 0] * self.levels).clip(0, self.levels - 1)
            return np.c_[(level + 0.5) / self.levels, shares[:, 1:]]
        return shares

    def simulate(self, shares, rng):
        return rng.normal(self.mean(shares), self.noise)

    def posterior(self, observed, rng):
        shares = self.prior(3_000_000, rng)
        squares = (((self.mean(shares) - observed) / self.noise) ** 2).sum(axis=1)
        weights = np.exp((squares.min() - squares) / 2)
        return rng.choice(shares, DRAWS, p=weights / weights.sum())


class Ridge(Problem):
    """Only a·b and |s| matter, with a and b from 0.5 to 5, and s from -1 to 1."""

    parameters, noise = 3, np.array([0.3, 0.05])

    def mean(self, shares):
        a, b = (0.5 + 4.5 * shares[:, :2]).T
        return np.c_[a * b, np.abs(2 * shares[:, 2] - 1)]


class TwoMoons(Problem):
    def crescent(self, runs, rng):
        angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, runs), rng.normal(0.1, 0.01, runs)
        return np.c_[radius * np.cos(angle) + 0.25, radius * np.sin(angle)]

    def simulate(self, shares, rng):
        a, b = (2 * shares - 1).T
        return self.crescent(len(a), rng) + np.c_[-np.abs(a + b), b - a] / np.sqrt(2)

    def posterior(self, observed, rng):
        size, across = ((observed - self.crescent(200 * DRAWS, rng)) * [-1, 1] * np.sqrt(2)).T
        total = size * rng.choice([-1, 1], len(size))
        shares = (np.c_[total - across, total + across] / 2 + 1) / 2
        return shares[(size > 0) & ((shares > 0) & (shares < 1)).all(axis=1)][:DRAWS]


class Constraint(Problem):
    """A slow rate a is below a fast rate b, and the data are their summed decay at three times."""

    noise = 0.04

    def allows(self, shares):
        return shares[:, 0] < shares[:, 1]

    def mean(self, shares):
        return np.exp(-3 * shares[:, :, None] * [0.3, 1, 3]).sum(axis=1)


class Integer(Problem):
    """A wait has 1 to 6 stages of one length. The data are the logs of its mean and its spread."""

    levels, noise = 6, np.array([0.08, 0.12])

    def mean(self, shares):
        stages, length = shares[:, 0] * 6 + 0.5, 0.5 + 2.5 * shares[:, 1]
        return np.log(np.c_[stages * length, np.sqrt(stages) * length])


class TenParameters(Problem):
    parameters, noise = 10, np.sqrt(0.1)

    def mean(self, shares):
        return 2 * shares - 1

    def posterior(self, observed, rng):
        ends = (np.array([[-1], [1]]) - observed) / self.noise
        draws = stats.truncnorm(*ends, observed, self.noise).rvs((DRAWS, 10), random_state=rng)
        return (draws + 1) / 2


PROBLEMS = {
    "ridge": Ridge(),
    "two moons": TwoMoons(),
    "constraint": Constraint(),
    "integer": Integer(),
    "ten parameters": TenParameters(),
}


def runs_of(problem, count, seed):
    """Return the shares and the summaries of some runs from the prior."""
    rng = np.random.default_rng([seed, count])
    shares = problem.prior(count, rng)
    return shares, problem.simulate(shares, rng)

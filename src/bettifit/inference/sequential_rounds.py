"""Rounds of runs are drawn near the posterior, and weights undo that preference.

Parameters are shares of the prior, so the prior's density is 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bettifit._utils.arrays import Floats
from bettifit.inference.joint import Posterior, Support

WIDENING = 2.0  # a proposal is this much wider than the posterior it follows
UNCLIPPED = 0.97  # the share of the weights that is left as it is
DRAWS, WEIGHED = 1000, 20_000  # that are kept; from which those are chosen


@dataclass(frozen=True, eq=False)
class Proposal:
    """A normal distribution of the shares' probits, which therefore never leaves the prior."""

    centre: Floats
    axes: Floats
    spreads: Floats

    @classmethod
    def around(cls, draws: Floats) -> "Proposal":
        """Fit a proposal to posterior draws, wider than they are but no wider than the prior."""
        probits = probits_of(draws)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(probits.T)))
        spreads = np.clip(WIDENING * np.sqrt(np.abs(variances)), 1e-4, 1)  # 1 is the prior's
        return cls(probits.mean(axis=0), axes, spreads)

    def draw(self, runs: int, rng: np.random.Generator) -> Floats:
        """Draw quantiles of the prior from the proposal."""
        # Turning twice makes the draws the same for any choice among axes of equal spread.
        steps = rng.standard_normal((runs, len(self.centre))) @ self.axes * self.spreads
        return np.clip(ndtr(self.centre + steps @ self.axes.T), 1e-9, 1 - 1e-9)

    def density(self, shares: Floats) -> Floats:
        """Return the proposal's density over the prior's, at each row of prior quantiles."""
        probits = probits_of(shares)
        steps = (probits - self.centre) @ self.axes / self.spreads
        return np.exp((probits**2 - steps**2).sum(axis=1) / 2) / self.spreads.prod()


def probits_of(shares: Floats) -> Floats:
    """Return the standard normal quantiles of these shares, kept finite at 0 and 1."""
    return ndtri(np.clip(shares, 1e-9, 1 - 1e-9))


def refine(
    draws: Floats,
    observed: Floats,
    extend: Callable[[Floats, Floats], tuple[Floats, Floats]],
    *,
    support: Support | None = None,
    runs: Sequence[float],
    rng: np.random.Generator,
) -> Floats:
    """Sharpen posterior `draws` over several rounds.

    `extend(shares, density)` simulates a round, and gives the (summaries, shares) of all successful
    runs so far, the prior's too. `runs` counts the tries from the prior, then those of each round.
    Under constraints, the first includes the draws that those ruled out.
    """
    proposals = []
    for tries in runs[1:]:
        proposals.append(Proposal.around(draws))
        shares = proposals[-1].draw(int(tries), rng)
        summaries, shares = extend(shares, proposals[-1].density(shares))
        order = rng.permutation(len(shares))
        posterior, _ = Posterior.learn(summaries[order], shares[order], support)
        (learned,) = posterior.draws(observed[None], WEIGHED)
        # That posterior took the mixture of all rounds for its prior. Weights restore the real one.
        mixture = runs[0] + sum(
            n * q.density(learned) for n, q in zip(runs[1:], proposals, strict=False)
        )
        weights = 1 / np.asarray(mixture)
        # The learned tails are a little heavy, and the largest weights would magnify that.
        weights = weights.clip(max=np.quantile(weights, UNCLIPPED))
        draws = rng.choice(learned, DRAWS, p=weights / weights.sum())
    return draws

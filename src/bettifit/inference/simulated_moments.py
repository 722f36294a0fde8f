"""Rounds of runs close in on the parameters whose summaries match the data's.

Around the present guess, the summaries are taken as linear in the parameters, and matched by
weighted least squares: the method of simulated moments (McFadden 1989), with slopes from an
ensemble of runs. A learned estimate may lean on any fine balance between summaries, which real
cells need not keep. Here each topic counts alike, so what a model misses cannot carry it far.

Parameters are probits of their shares of the prior, so the prior is standard normal.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bettifit._utils.arrays import Floats, Ints
from bettifit.inference.checks import floored
from bettifit.inference.misfit import FitTest, Misfit
from bettifit.inference.regression import Standardiser
from bettifit.inference.sequential_rounds import Proposal, probits_of

ROUNDS, POOLED = 7, 3  # all but the last measure slopes, and the answer takes a few together
NEAREST_FACTOR = 25  # the start is the nearest one in so many runs
MAX_VARIANCE = 0.6  # of an ensemble, along any axis
KEPT_VARIANCE = 0.15  # the share that passes to the next round, so that none narrows at once
FARTHEST = 2.5  # a step, in deviations of the ensemble, since slopes hold only that far
TOPIC_WEIGHT = 2.0  # the summaries of a topic count as so many independent ones
CHANCE_MARGIN = 1.5  # of many directions, some have that much more slope than is usual by chance
REWEIGHINGS = 5
RUNS_FOR_A_SLOPE = 3
WIDENING = 1.2  # of the prior's part in the error, since the summaries are not quite linear


@dataclass(frozen=True, eq=False)
class Match:
    """A match is the outcome of fitting a model's simulated moments to the data's."""

    draws: Floats  # as shares of the prior
    misfit: Misfit  # against runs that are near the data, and so a sharp test
    runs: int  # behind both


class _Linearisation:
    """The summaries as a linear function of the probits, and the estimate that follows from it."""

    def __init__(self, summaries: Floats, probits: Floats, observed: Floats, groups: Ints) -> None:
        centre, level, sizes = probits.mean(axis=0), summaries.mean(axis=0), np.bincount(groups)
        design, spans, axes = np.linalg.svd(probits - centre, full_matrices=False)
        effects = design.T @ (summaries - level)  # all equally open to chance
        leverage = (design**2).sum(axis=1, keepdims=True) + 1 / len(design)
        residuals = (summaries - level - design @ effects) / (1 - leverage)  # each run left out
        variance = floored(residuals.var(axis=0), groups)
        self.noise = np.sqrt(np.where(variance > 1e-18, variance, np.inf))
        self.residuals, effects = residuals / self.noise, effects / self.noise
        even = (TOPIC_WEIGHT / sizes)[groups]
        self.slopes = axes.T / spans @ _beyond_chance(effects, even, self.residuals.var(axis=0))
        gaps, farthest = (observed - level) / self.noise, FARTHEST * spans / np.sqrt(len(design))
        self.left = np.zeros_like(gaps)
        for _ in range(REWEIGHINGS):
            # Huber's weights: a topic that cannot be matched pulls no harder for being far off.
            missed = np.sqrt(np.bincount(groups, self.left**2) / sizes)
            self._pulls = self.slopes * even / np.maximum(missed, 1)[groups]
            self.precision = self._pulls @ self.slopes.T + np.eye(len(centre))
            step = np.clip(axes @ self.shifts(gaps, centre), -farthest, farthest) @ axes
            self.left = gaps - step @ self.slopes
        self.estimate, self.expected = centre + step, level / self.noise + step @ self.slopes

    def shifts(self, gaps: Floats, offsets: Floats) -> Floats:
        """Return the shifts that close `gaps`, while the prior pulls back by `offsets`."""
        return np.linalg.solve(self.precision, (gaps @ self._pulls.T - offsets).T).T


def _beyond_chance(effects: Floats, weights: Floats, variances: Floats) -> Floats:
    """Chance gives every parameter some slope, which would pass for information about it."""
    strengths, directions = np.linalg.eigh(effects * weights @ effects.T)
    real = 1 - CHANCE_MARGIN * (weights @ variances) / strengths.clip(1e-30)
    return directions * real.clip(0) @ directions.T @ effects


def _nearest(summaries: Floats, observed: Floats, groups: Ints) -> Ints:
    standardise = Standardiser.of(summaries)
    gaps = standardise(summaries) - standardise(observed[None])
    distances = gaps**2 @ (1 / np.bincount(groups)[groups[standardise.columns]])
    return np.argsort(distances)[: max(len(summaries) // NEAREST_FACTOR, 2)]


def round_size(runs: int, parameters: int) -> int:
    """Return the runs of a round: those asked for, or more if so many parameters need them."""
    return max(runs, 2 * RUNS_FOR_A_SLOPE * (parameters + 1))


def match(
    summaries: Floats,
    shares: Floats,
    observed: Floats,
    simulate: Callable[[Floats, Floats], tuple[Floats, Floats]],
    *,
    groups: Ints,
    runs: int,
    rng: np.random.Generator,
) -> Match | None:
    """Start among the prior's runs, and make so many `runs` a round. None if too many fail.

    `simulate(shares, density)` gives the (summaries, shares) of a round's successful runs.
    """
    start, parameters = probits_of(shares[_nearest(summaries, observed, groups)]), shares.shape[1]
    centre = np.median(start, axis=0)
    spread = np.atleast_2d(np.cov(start.T)) + KEPT_VARIANCE * np.eye(parameters)
    fewest, rounds = RUNS_FOR_A_SLOPE * (parameters + 1), []
    for _ in range(ROUNDS - 1):
        variances, axes = np.linalg.eigh(spread)
        variances = variances.clip(1e-8, MAX_VARIANCE)
        proposal = Proposal(centre, axes, np.sqrt(variances))
        shares = proposal.draw(round_size(runs, parameters), rng)
        summaries, shares = simulate(shares, proposal.density(shares))
        if len(shares) < fewest:
            return None
        rounds.append((summaries, probits_of(shares)))
        linear, known = _Linearisation(*rounds[-1], observed, groups), axes / variances @ axes.T / 2
        spread = np.linalg.inv(linear.precision + known)
        centre = spread @ (linear.precision @ linear.estimate + known @ centre)
        spread += KEPT_VARIANCE * (axes * variances @ axes.T)
    summaries, probits = map(np.concatenate, zip(*rounds[-POOLED:], strict=True))
    linear = _Linearisation(summaries, probits, observed, groups)
    # What each run's noise, and a truth drawn from the prior, would add to the estimate.
    errors = linear.shifts(linear.residuals, rng.standard_normal(probits.shape))
    test = FitTest.of(linear.residuals - errors @ linear.slopes, groups)
    truths = WIDENING * rng.standard_normal((round_size(runs, parameters), parameters))
    shares = ndtr(linear.estimate + np.linalg.solve(linear.precision, truths.T).T)
    summaries, shares = simulate(shares, np.full(len(shares), np.nan))
    if len(shares) < fewest:
        return None
    # Each draw so far holds the prior's part of the error. Its own run adds the noise's part, and
    # moves it back onto the curves along which parameters trade off.
    probits = probits_of(shares)
    misses = linear.expected + (probits - linear.estimate) @ linear.slopes
    misses -= summaries / linear.noise
    draws = ndtr(probits + linear.shifts(misses, np.zeros(parameters)))
    return Match(draws, test(linear.left[None]), len(errors))

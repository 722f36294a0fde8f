"""The joint posterior of an observation's parameters, and its test on held-out points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.stats import qmc

from bettifit._utils.arrays import Bools, Floats
from bettifit.inference.emulation.emulator import PRIOR_PRECISION, Emulator, Observation, Runs
from bettifit.inference.emulation.sampling import WIDENING, Mixture, sample
from bettifit.inference.emulation.space import Space

INTERVAL = (0.025, 0.975)
DRAWS = 2000
IMPLAUSIBLE = 0.002
OPEN_SPAN = 0.75  # an interval that spans this share of the prior says little
NEEDLE = 0.003  # a posterior this thin, in the unit cube, may have a twin that no draw came near
STARTS, NEWTON_STEPS = 48, 12
MAX_HELD_OUT, HELD_OUT_FOLDS = 20, 4


@dataclass(frozen=True, kw_only=True, eq=False)
class JointPosterior:
    """The parameters of one observation. The last axis of each array is the parameter."""

    observation: Observation
    free: Bools  # the others were held at known values
    estimate: Floats  # the median
    low: Floats  # of the central 95%
    high: Floats
    span: Floats  # the share of the prior that lies in the interval
    at_edge: Bools  # whether the posterior is pressed against an end of the simulated range
    draws: Floats
    ess: float
    plausibility: float

    @property
    def is_unexplained(self) -> bool:
        """Tell whether no point of the space gives the observed features together."""
        return self.plausibility < IMPLAUSIBLE

    @property
    def is_open(self) -> Bools:
        """Mark the parameters that the features leave nearly as uncertain as the prior does."""
        return self.span > OPEN_SPAN


def posterior_of(emulator: Emulator, runs: Runs, known: Floats, rng: Generator) -> JointPosterior:
    """Estimate the parameters that are NaN in `known`, with the others held at those values."""
    seen, space, free = emulator.observe(runs), emulator.space, np.isnan(known)
    held = space.positions(known)

    def completed(part: Floats) -> Floats:
        positions = np.tile(held, (len(part), 1))
        positions[:, free] = part
        return positions

    # The emulator is sharpest where runs are crowded, as they are after proposals.
    hints = emulator.points[:, free]

    def log_likelihood(part: Floats) -> Floats:
        return emulator.log_likelihood(seen, completed(part))

    drawn = sample(log_likelihood, hints, rng)
    # The draws are in a random order, so the first few stand for all.
    draws = completed(drawn.resampled(DRAWS, rng))
    covariances = _gauss_newton(emulator, seen, draws[: STARTS // 4], free)[1]
    if np.median(np.linalg.eigvalsh(covariances)[:, 0]) < NEEDLE**2:
        even = completed(qmc.Halton(free.sum(), rng=rng).random(STARTS))
        starts = np.concatenate([draws[: STARTS // 4], even])
        drawn = sample(log_likelihood, hints, rng, _modes(emulator, seen, starts, free))
        draws = completed(drawn.resampled(DRAWS, rng))
    quantiles = completed(drawn.quantiles([INTERVAL[0], 0.5, INTERVAL[1]]))
    low, estimate, high = np.where(free, space.values(quantiles), known)
    # Cut at its peak, a normal has its median 0.3 of its interval from the cut; cut before, less.
    span, to_edge = quantiles[2] - quantiles[0], np.minimum(quantiles[1], 1 - quantiles[1])
    return JointPosterior(
        observation=seen,
        free=free,
        estimate=estimate,
        low=low,
        high=high,
        span=span,
        at_edge=free & (to_edge < 0.25 * span),
        draws=np.where(free, space.values(draws), known),
        ess=drawn.ess,
        plausibility=emulator.plausibility(seen, draws[:200]),
    )


def _gauss_newton(
    emulator: Emulator, seen: Observation, positions: Floats, free: Bools
) -> tuple[Floats, Floats]:
    """Return the step to the peak from each position, and its covariance, were features linear."""
    residuals, variances = emulator.errors(seen, positions)
    slopes = emulator.slopes(positions)[..., free] / np.sqrt(variances)[..., None]
    weighted = (emulator.precision(seen) @ slopes).swapaxes(1, 2)
    covariances = np.linalg.inv(weighted @ slopes + PRIOR_PRECISION * np.eye(free.sum()))
    steps = covariances @ weighted @ np.nan_to_num(residuals / np.sqrt(variances))[..., None]
    return steps[..., 0], np.asarray(covariances, np.float64)


def _modes(emulator: Emulator, seen: Observation, positions: Floats, free: Bools) -> Mixture:
    """Climb from each position, and put a normal distribution where it ends."""
    positions = positions.copy()
    for _ in range(NEWTON_STEPS):
        steps, covariances = _gauss_newton(emulator, seen, positions, free)
        positions[:, free] = (positions[:, free] + steps.clip(-0.2, 0.2)).clip(0, 1)
    return Mixture(positions[:, free], WIDENING * covariances)


@dataclass(frozen=True, kw_only=True, eq=False)
class Recovery:
    """The estimates at simulated points, each by an emulator that never saw it."""

    truth: Floats  # (point, parameter), as are the others
    estimate: Floats
    low: Floats
    high: Floats

    @property
    def errors(self) -> Floats:
        """Return each parameter's mean absolute error."""
        return np.asarray(np.abs(self.estimate - self.truth).mean(axis=0))

    @property
    def covered(self) -> Bools:
        """Mark the intervals that hold the true value."""
        return (self.low <= self.truth) & (self.truth <= self.high)


def recovery_of(
    groups: Sequence[Runs],
    points: Floats,
    space: Space,
    lowest: Floats,
    free: Bools,
    rng: Generator,
) -> Recovery:
    """Estimate the `free` parameters of some points, refitting without a few at a time."""
    tested = rng.permutation(len(points))[:MAX_HELD_OUT]
    found = []
    # Even a small design keeps seven eighths of its points.
    for fold in np.array_split(tested, max(HELD_OUT_FOLDS, min(len(tested), 160 // len(points)))):
        kept = np.setdiff1d(np.arange(len(points)), fold)
        emulator = Emulator.fit([groups[k] for k in kept], points[kept], space, lowest)
        for k in fold:
            each = posterior_of(emulator, groups[k], np.where(free, np.nan, points[k]), rng)
            found.append((each.estimate, each.low, each.high))
    estimate, low, high = np.swapaxes(found, 0, 1)
    return Recovery(truth=points[tested], estimate=estimate, low=low, high=high)

"""One feature as a function of the parameters: a Gaussian process with a linear trend.

The kernel is squared-exponential, with a length for each parameter. The noise's variance is
log-linear in the parameters. These hyperparameters take their most probable values.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from bettifit._utils.arrays import Floats

TREND_VARIANCE = 4.0  # of the intercept and each slope, for a feature of unit variance
JITTER = 1e-8
# Standard deviations of the normal priors on the hyperparameters, which are all logarithms.
LENGTH_SPREAD, SIGNAL_SPREAD, NOISE_SPREAD, SLOPE_SPREAD = 1.0, 2.5, 5.0, 1.0
USUAL_LENGTH = 1.5  # in ranges of the parameter


class Start(NamedTuple):
    """The best of a coarse grid of isotropic processes."""

    log_evidence: float
    length: float
    signal: float
    noise: float


class Screen:
    """A grid of isotropic processes on one design, which any feature is tried against cheaply."""

    LENGTHS = (0.3, 0.8, 2.0)
    NOISE_RATIOS = np.geomspace(1e-7, 100, 28)

    def __init__(self, positions: Floats) -> None:
        centred = positions - 0.5
        self._spectra = [
            np.linalg.eigh(
                _correlation(centred / length, centred / length) + 1 + centred @ centred.T
            )
            for length in self.LENGTHS
        ]

    def best(self, target: Floats) -> Start:
        """Return the likeliest process for a standardised feature."""
        starts = []
        for length, (spectrum, vectors) in zip(self.LENGTHS, self._spectra, strict=True):
            variances = np.maximum(spectrum, 0) + self.NOISE_RATIOS[:, None]
            signal = ((target @ vectors) ** 2 / variances).mean(axis=1)
            evidence = -0.5 * (len(target) * np.log(signal) + np.log(variances).sum(axis=1))
            k = int(evidence.argmax())
            starts.append(Start(evidence[k], length, signal[k], signal[k] * self.NOISE_RATIOS[k]))
        return max(starts)


def _correlation(a: Floats, b: Floats) -> Floats:
    exponent = a @ b.T
    exponent -= 0.5 * (a * a).sum(axis=1)[:, None]
    exponent -= 0.5 * (b * b).sum(axis=1)
    return np.exp(exponent, out=exponent)


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface:
    """A fitted process. Positions are (point, parameter), in the unit cube."""

    centred: Floats  # the training positions, less a half
    lengths: Floats
    signal: float
    log_noise: Floats  # the intercept, and then a slope for each parameter
    whitener: Floats  # the inverse of the Cholesky factor of the training covariance
    whitened: Floats  # the target, times that
    left_out_errors: Floats  # of each point as predicted from the others, in standard deviations

    @classmethod
    def fit(
        cls, positions: Floats, target: Floats, start: Start, *, shares: Floats, noise: float | None
    ) -> "Surface":
        """Fit a standardised feature, whose noise at each point is `shares` times the usual.

        `noise` is the usual variance, if replicates have measured it.
        """
        centred, count = positions - 0.5, positions.shape[1]
        prior_mean = np.r_[[np.log(USUAL_LENGTH)] * count, 0, np.log(noise or 0.01), [0] * count]
        prior_spread = np.r_[
            [LENGTH_SPREAD] * count,
            SIGNAL_SPREAD,
            0.5 if noise else NOISE_SPREAD,
            [SLOPE_SPREAD] * count,
        ]
        evidence = Evidence(centred, target, shares)

        def objective(state: Floats) -> tuple[float, Floats]:
            energy, gradient = evidence.energy(state)
            z_scores = (state - prior_mean) / prior_spread
            return energy + 0.5 * z_scores @ z_scores, gradient + z_scores / prior_spread

        first = np.log([*[start.length] * count, start.signal, start.noise, *[1] * count])
        bounds = [(-3.0, 5.0)] * count + [(-12.0, 7.0), (-16.0, 3.0)] + [(-8.0, 8.0)] * count
        state = minimize(
            objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 2e-4}
        ).x
        factor = evidence.factorised(state)[0]
        whitener = lapack.dtrtri(factor, lower=1)[0]
        whitened = whitener @ target
        return cls(
            centred=centred,
            lengths=np.exp(state[:count]),
            signal=float(np.exp(state[count])),
            log_noise=state[count + 1 :],
            whitener=whitener,
            whitened=whitened,
            left_out_errors=whitened @ whitener / np.sqrt((whitener**2).sum(axis=0)),
        )

    def predict(self, positions: Floats) -> tuple[Floats, Floats]:
        """Return the feature's expected value at each position, and the variance of that."""
        centred = positions - 0.5
        explained = self._explained(centred)
        prior = self.signal + TREND_VARIANCE * (1 + (centred * centred).sum(axis=1))
        variance = prior - np.einsum("ij,ij->j", explained, explained)
        return self.whitened @ explained, np.maximum(variance, JITTER)

    def covariance(self, positions: Floats) -> Floats:
        """Return the covariance of the feature's expected values at the positions."""
        centred = positions - 0.5
        explained = self._explained(centred)
        return self._kernel(centred, centred) - explained.T @ explained

    def noise(self, positions: Floats) -> Floats:
        """Return the variance of a usual training point about the expected value."""
        return np.asarray(np.exp(self.log_noise[0] + (positions - 0.5) @ self.log_noise[1:]))

    def _kernel(self, a: Floats, b: Floats) -> Floats:
        kernel = _correlation(a / self.lengths, b / self.lengths)
        kernel *= self.signal
        kernel += (TREND_VARIANCE * a) @ b.T
        kernel += TREND_VARIANCE
        return kernel

    def _explained(self, centred: Floats) -> Floats:
        across = self._kernel(centred, self.centred).T
        return np.asarray(blas.dtrmm(1.0, self.whitener, across, lower=1, overwrite_b=1))


class Evidence:
    """The marginal likelihood of the state: log lengths, log signal, and the noise's terms."""

    def __init__(self, centred: Floats, target: Floats, shares: Floats) -> None:
        self._centred, self._target, self._shares = centred, target, shares
        self._terms = np.column_stack([np.ones(len(centred)), centred])
        self._trend = TREND_VARIANCE * self._terms @ self._terms.T

    def factorised(self, state: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the covariance's Cholesky factor, its smooth part, and each point's noise."""
        count = self._centred.shape[1]
        scaled = self._centred / np.exp(state[:count])
        smooth = np.exp(state[count]) * _correlation(scaled, scaled)
        noise = self._shares * np.exp(self._terms @ state[count + 1 :])
        covariance = smooth + self._trend
        covariance.flat[:: len(noise) + 1] += noise + JITTER
        return lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)[0], smooth, noise

    def energy(self, state: Floats) -> tuple[float, Floats]:
        """Return the negative log of the marginal likelihood, and its gradient."""
        factor, smooth, noise = self.factorised(state)
        weights = lapack.dpotrs(factor, self._target, lower=1)[0]
        energy = 0.5 * weights @ self._target + np.log(factor.diagonal()).sum()
        lower = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
        # Twice the derivative by each entry of the covariance.
        slope = lower + lower.T - np.outer(weights, weights)
        slope.flat[:: len(noise) + 1] -= lower.diagonal()
        by_noise = 0.5 * (slope.diagonal() * noise) @ self._terms
        slope *= smooth
        scaled, sums = self._centred / np.exp(state[: self._centred.shape[1]]), slope.sum(axis=1)
        by_length = sums @ scaled**2 - ((slope @ scaled) * scaled).sum(axis=0)
        return float(energy), np.concatenate([by_length, [0.5 * sums.sum()], by_noise])

"""A switching regression: a hidden state picks the weights and the noise of each observation.

The states follow a Markov chain (Hamilton 1989), and each group of observations has a scale of its
own. It is fitted by expectation-maximisation (Baum et al. 1970). Along each axis,

    response = inputs · weights + scale × (last input × last weight + noise × (push + N(0, 1)))
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.kernels.jit import kernel

STATE_COUNTS = (1, 2, 3, 4, 6, 8, 11)
MAX_ITERATIONS, TOLERANCE = 60, 1e-4  # the gain in log likelihood, for each observation
PARAMETER_COST = 2.0  # in log likelihood; Akaike's 1 is too little, since maxima are searched for
PRIOR_COUNT = 0.05  # of each transition
WEIGHT_PRECISION = 4.0  # of the prior, which is centred on 0
MAX_SCALE_STEP = 0.3  # in the logarithm, since far from the maximum Newton's step overshoots
MIN_STATE_STEPS = 15


@dataclass(frozen=True, kw_only=True, eq=False)
class Sequences:
    """Observations in chains, which belong to groups. Each chain's rows are consecutive."""

    response: Floats  # (rows, axes)
    inputs: Floats  # (rows, axes, inputs)
    starts_chain: Bools
    group: Ints
    log_scale: Floats  # the part of each row's scale that is known
    push: Floats  # (rows, axes)
    min_noise: Floats  # for each axis, since repeated values would take a state's noise to 0
    scale_spread: float  # the prior's standard deviation of a group's log scale


@dataclass(frozen=True, kw_only=True, eq=False)
class SwitchingFit:
    """The estimates, with the probability of each state in each row."""

    data: Sequences
    weights: Floats  # (states, axes, inputs)
    weight_errors: Floats  # a root of their covariance
    noise: Floats  # (states, axes)
    transitions: Floats
    log_scales: Floats  # of the groups
    scale_errors: Floats
    states: Floats  # (rows, states)
    log_likelihood: float

    @cached_property
    def scale(self) -> Floats:
        """Return the scale of each row."""
        return np.exp(self.data.log_scale + self.log_scales[self.data.group])

    @cached_property
    def residuals(self) -> Floats:
        """Return the standardised residual under each state, as (axes, rows, states)."""
        design = _design(self.data, self.scale)
        return design @ _standardising(self.weights, self.noise)

    @property
    def scores(self) -> Floats:
        """Return the slope of the log likelihood in each row's push, as (rows, axes)."""
        scores: Floats = np.einsum("ark,rk->ra", self.residuals, self.states)
        return scores

    @property
    def free_parameters(self) -> int:
        """Count the weights, the noises and the transitions that are often taken."""
        taken = self.transitions * self.states.sum(axis=0)[:, None] > 3
        return self.weights.size + self.noise.size + int(taken.sum())

    def refitted(self, data: Sequences, iterations: int = MAX_ITERATIONS) -> Self:
        """Return the fit of the same rows with other pushes or scales, starting from this one."""
        fit = replace(self, data=data, log_likelihood=-np.inf)
        for _ in range(iterations):
            before, fit = fit.log_likelihood, fit._iterated()
            if abs(fit.log_likelihood - before) < TOLERANCE * len(data.group):
                break
        return fit

    def _iterated(self) -> Self:
        """Maximise given the states, and then take the states' expectation."""
        design = _design(self.data, self.scale)
        weights, errors, noise = _maximised(design, self.states, self.noise, self.data.min_noise)
        standardising = _standardising(weights, noise)
        log_scales, scale_errors = self._rescaled(design, standardising, noise)
        scale = np.exp(self.data.log_scale + log_scales[self.data.group])
        densities = _log_densities(_design(self.data, scale) @ standardising, np.log(noise).sum(1))
        peaks, shares = densities[:, -1].sum(), self.states.mean(axis=0)
        states, counts, log_likelihood = _forward_backward(
            np.exp(densities[:, :-1]), self.data.starts_chain, shares, self.transitions
        )
        counts += PRIOR_COUNT
        return replace(
            self,
            weights=weights,
            weight_errors=errors,
            noise=noise,
            transitions=counts / counts.sum(axis=1, keepdims=True),
            log_scales=log_scales,
            scale_errors=scale_errors,
            states=states,
            log_likelihood=log_likelihood + peaks - len(design) * np.log(scale).sum(),
        )

    def _rescaled(
        self, design: Floats, standardising: Floats, noise: Floats
    ) -> tuple[Floats, Floats]:
        """Take one Newton step in each group's log scale, and return that with its error."""
        data, groups = self.data, len(self.log_scales)
        if not data.scale_spread:
            return np.zeros(groups), np.zeros(groups)
        # A state at the least noise holds repeated values, which say nothing about the scale.
        is_free = np.asarray((noise > data.min_noise).any(axis=1))
        count, pull, curvature = _scale_sums(
            design, design @ standardising, standardising, self.states, is_free, data.group, groups
        )
        prior = data.scale_spread**-2
        precision = count + curvature + prior
        step = (pull - count - prior * self.log_scales) / precision
        return self.log_scales + step.clip(-MAX_SCALE_STEP, MAX_SCALE_STEP), precision**-0.5


def _design(data: Sequences, scale: Floats) -> Floats:
    """Return the inputs, the push and the response at a scale of 1, as (axes, rows, columns)."""
    inputs, push, response = map(np.ascontiguousarray, (data.inputs, data.push, data.response))
    return _scaled(inputs, push, response, scale)


@kernel
def _scaled(inputs: Floats, push: Floats, response: Floats, scale: Floats) -> Floats:
    rows, axes, last = len(inputs), inputs.shape[1], inputs.shape[2] - 1
    design = np.empty((axes, rows, last + 3))
    for axis in range(axes):
        for row in range(rows):
            for k in range(last):
                design[axis, row, k] = inputs[row, axis, k] / scale[row]
            design[axis, row, last] = inputs[row, axis, last]
            design[axis, row, last + 1] = push[row, axis]
            design[axis, row, last + 2] = response[row, axis] / scale[row]
    return design


@kernel
def _log_densities(residuals: Floats, log_noise: Floats) -> Floats:
    """Return each state's log density less the row's highest, which is in a last column."""
    axes, rows, count = residuals.shape
    densities = np.empty((rows, count + 1))
    for row in range(rows):
        peak = -np.inf
        for state in range(count):
            squares = 0.0
            for axis in range(axes):
                squares += residuals[axis, row, state] ** 2
            densities[row, state] = -0.5 * squares - log_noise[state]
            peak = max(peak, densities[row, state])
        for state in range(count):
            densities[row, state] -= peak
        densities[row, count] = peak
    return densities


@kernel
def _scale_sums(
    design: Floats,
    residuals: Floats,
    standardising: Floats,
    states: Floats,
    is_free: Bools,
    group: Ints,
    groups: int,
) -> Floats:
    """Return each group's count, and the slope and curvature that its log scale gives residuals."""
    sums, push = np.zeros((3, groups)), design.shape[2] - 2
    for axis in range(len(design)):
        for row in range(len(group)):
            count = pull = curvature = 0.0
            for state in range(len(is_free)):
                residual, weight = residuals[axis, row, state], states[row, state] * is_free[state]
                scaling = residual - design[axis, row, push] * standardising[axis, push, state]
                scaling -= design[axis, row, push - 1] * standardising[axis, push - 1, state]
                count, pull = count + weight, pull + weight * scaling * residual
                curvature += weight * scaling * scaling
            sums[0, group[row]] += count
            sums[1, group[row]] += pull
            sums[2, group[row]] += curvature
    return sums


def _standardising(weights: Floats, noise: Floats) -> Floats:
    """Return the (axes, columns, states) that turn a design into standardised residuals."""
    noise = noise[..., None]
    parts = np.concatenate([-weights / noise, -np.ones_like(noise), 1 / noise], 2)
    return np.ascontiguousarray(parts.transpose(1, 2, 0))


def _maximised(
    design: Floats, states: Floats, noise: Floats, min_noise: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each state's weights, a root of their covariance, and its noise."""
    grams = _weighted_grams(design, states)
    grams += np.tril(grams, -1).swapaxes(-1, -2)
    inputs = design.shape[2] - 2
    values, vectors = np.linalg.eigh(grams[..., :inputs, :inputs])
    values = np.maximum(values, 1e-10 * values[..., -1:]) + WEIGHT_PRECISION * noise[..., None] ** 2
    root = vectors / np.sqrt(values[..., None, :])
    inverse = root @ root.swapaxes(-1, -2)
    solved = inverse @ grams[..., :inputs, inputs:]
    left = grams[..., inputs:, inputs:] - grams[..., inputs:, :inputs] @ solved
    pushed, squares, count = left[..., 0, 1], left[..., 1, 1].clip(0), states.sum(axis=0)[:, None]
    # One imagined residual of the last size keeps a state that is emptying from collapsing.
    squares, count = squares + noise**2, count + 1
    noise = np.maximum((np.sqrt(pushed**2 + 4 * count * squares) - pushed) / (2 * count), min_noise)
    weights = solved[..., 1] - noise[..., None] * solved[..., 0]
    return weights, noise[..., None, None] * root @ vectors.swapaxes(-1, -2), noise


@kernel
def _weighted_grams(design: Floats, states: Floats) -> Floats:
    """Return the products of the columns by state, in the lower triangle of (states, axes, …)."""
    axes, rows, columns = design.shape
    grams = np.zeros((states.shape[1], axes, columns, columns))
    for row in range(rows):
        for state in range(states.shape[1]):
            weight = states[row, state]
            if weight < 1e-6:
                continue
            for axis in range(axes):
                for i in range(columns):
                    weighted = weight * design[axis, row, i]
                    for j in range(i + 1):
                        grams[state, axis, i, j] += weighted * design[axis, row, j]
    return grams


@kernel
def _forward_backward(
    densities: Floats, starts_chain: Bools, initial: Floats, transitions: Floats
) -> tuple[Floats, Floats, float]:
    """Return the states' probabilities, the expected transitions and the log likelihood."""
    rows, count = densities.shape
    states, totals = np.empty((rows, count)), np.zeros(rows)
    for row in range(rows):
        for j in range(count):
            before = initial[j] + 1e-12
            if not starts_chain[row]:
                before = 0.0
                for i in range(count):
                    before += states[row - 1, i] * transitions[i, j]
            states[row, j] = before * densities[row, j]
            totals[row] += states[row, j]
        for j in range(count):
            states[row, j] /= totals[row]
    counts, later, ahead = np.zeros((count, count)), np.ones(count), np.ones(count)
    for row in range(rows - 2, -1, -1):
        for j in range(count):
            ahead[j] = later[j] * densities[row + 1, j] / totals[row + 1]
        for i in range(count):
            later[i] = 1.0
            if not starts_chain[row + 1]:
                later[i] = 0.0
                for j in range(count):
                    later[i] += transitions[i, j] * ahead[j]
                    counts[i, j] += states[row, i] * transitions[i, j] * ahead[j]
            states[row, i] *= later[i]
    return states, counts, np.log(totals).sum()


def fit_states(data: Sequences, ranking: Floats, count: int) -> SwitchingFit:
    """Fit so many states, starting from equal shares of the rows in the order of `ranking`."""
    _, axes, inputs = data.inputs.shape
    edges = np.quantile(ranking, np.arange(1, count) / count)
    states = 0.95 * np.eye(count)[np.searchsorted(edges, ranking)]
    groups = np.zeros(data.group.max() + 1)
    start = SwitchingFit(
        data=data,
        weights=np.zeros((count, axes, inputs)),
        weight_errors=np.zeros((count, axes, inputs, inputs)),
        noise=np.tile(data.min_noise, (count, 1)),
        transitions=0.7 * np.eye(count) + 0.3 / count,
        log_scales=groups,
        scale_errors=groups,
        states=states + 1e-5,
        log_likelihood=-np.inf,
    )
    return start.refitted(data)


def fit_switching(data: Sequences, ranking: Floats) -> SwitchingFit:
    """Add states for as long as they earn their parameters."""

    def merit(fit: SwitchingFit) -> float:
        return fit.log_likelihood - PARAMETER_COST * fit.free_parameters

    best = fit_states(data, ranking, 1)
    for count in STATE_COUNTS[1:]:
        fit = fit_states(data, ranking, count)
        if merit(fit) <= merit(best) or fit.states.sum(axis=0).min() < MIN_STATE_STEPS:
            break
        best = fit
    return best

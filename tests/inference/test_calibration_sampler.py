"""The compiled process and its sampler, against NumPy, emcee and ArviZ."""

import emcee
import numpy as np
import pytest
from numpy.random import SeedSequence
from scipy.signal import lfilter
from tests.locked_arviz import arviz

from bettifit.inference.calibration.fitting import PRESETS, PublishedModel
from bettifit.inference.calibration.groups import statistics_of
from bettifit.inference.calibration.process import energy, predict, scratch_for, unpacked
from bettifit.inference.calibration.sampler import SamplerSettings, r_hat_and_ess, sample_chain


def published(groups, inputs, preset="tumour"):
    rng, values = np.random.default_rng(0), np.linspace(1, 3, groups)
    runs = [[rng.normal(2 + value * np.arange(1, inputs + 1), 1, (12, inputs))] for value in values]
    return PublishedModel.of(
        PRESETS[preset], statistics_of(runs, "training"), values, np.ones(inputs, bool)
    )


def covariance(q, a, b):
    apart = np.sqrt(3) * np.linalg.norm(a[:, :, None] - b[:, None], axis=-1)
    apart /= q["length"][:, None, None]
    return q["signal_variance"][:, None, None] * (1 + apart) * np.exp(-apart)


def trend(process, q, centres):
    line = np.einsum("sgm,sm->sg", centres, q["weights"][:, :-1]) + q["weights"][:, -1:]
    return np.exp(line) if process.positive else line


def conditioned(process, q):
    diagonal = q["noise"][:, None] ** 2 * process.noise_shape + process.jitter
    full = covariance(q, q["centre"], q["centre"]) + diagonal[:, None] * np.eye(diagonal.shape[1])
    return full, (process.values - trend(process, q, q["centre"]))[..., None]


def plain_energy(process, states):
    """The paper's formula, less the logarithm of each positive quantity."""
    q = unpacked(process, states)
    z, s = q["centre"], q["variance"]
    rows = process.rows / 2 * (np.log(s) + (process.variances + (process.means - z) ** 2) / s)
    rows += s / process.variance_prior - np.log(s)
    if process.positive:
        rows += z / process.centre_prior - np.log(z)
    full, left = conditioned(process, q)
    return (
        rows.sum(axis=(1, 2))
        + (left * np.linalg.solve(full, left)).sum(axis=(1, 2)) / 2
        + np.linalg.slogdet(full)[1] / 2
        + ((q["weights"] - process.weights_mean) ** 2).sum(axis=1) / process.weights_variance / 2
        + q["length"] / process.length_prior
        + q["signal_variance"] / process.signal_prior
        + q["noise"] / process.noise_prior
        - states[:, -3:].sum(axis=1)
    )


@pytest.fixture(params=[True, False], ids=["published", "free"])
def posterior(request):
    process = published(11, 3).process
    if not request.param:
        uneven = np.linspace(0.5, 2, 11)
        process = process._replace(positive=False, noise_shape=uneven, jitter=uneven[::-1] / 50)
    return process, sample_chain(process, SamplerSettings(1, 100, (5, 10)), SeedSequence(0))[
        ::25
    ].copy()


def test_energy_and_gradient_match_the_formula_and_its_finite_differences(posterior):
    process, states = posterior
    for state in states:
        gradient, steps = np.empty_like(state), 1e-5 * np.eye(len(state))
        level = energy(process, state, gradient, scratch_for(process))
        assert level == pytest.approx(plain_energy(process, state[None])[0], rel=1e-10)
        rise = plain_energy(process, state + steps) - plain_energy(process, state - steps)
        assert gradient == pytest.approx(rise / 2e-5, rel=1e-5, abs=1e-6)


def test_predictions_match_the_formula(posterior):
    process, states = posterior
    q, points = unpacked(process, states), np.random.default_rng(1).random((len(states), 2, 3))
    (full, left), across = conditioned(process, q), covariance(q, q["centre"], points)
    solved = np.linalg.solve(full, across)
    means, variances = predict(process, states, points)
    assert means == pytest.approx(trend(process, q, points) + (solved * left).sum(axis=1))
    assert variances == pytest.approx(q["signal_variance"][:, None] - (solved * across).sum(axis=1))


def test_the_sampler_agrees_with_emcee():
    process = published(3, 1).process._replace(weights_variance=0.1)
    effort = SamplerSettings(1, 6000, (10, 30))
    ours = np.concatenate([sample_chain(process, effort, SeedSequence(k)) for k in range(2)])
    rng, size = np.random.default_rng(0), ours.shape[1]
    start = ours[0] + 0.05 * rng.normal(size=(200, size))
    peer = emcee.EnsembleSampler(
        *start.shape,
        lambda s: -plain_energy(process, s),
        vectorize=True,
        moves=emcee.moves.DEMove(),
    )
    peer.run_mcmc(emcee.State(start, random_state=np.random.RandomState(0).get_state()), 1500)
    theirs, levels = peer.get_chain(discard=500, flat=True), [0.1, 0.5, 0.9]
    # Each has some 2,000 effective draws, so a quantile errs by about 0.04 standard deviations.
    apart = np.quantile(ours, levels, axis=0) - np.quantile(theirs, levels, axis=0)
    assert np.abs(apart / ours.std(axis=0)).max() < 0.15


def test_a_new_centre_follows_its_joint_density():
    model = published(3, 1)
    rows = np.array([[0.2], [3.0], [9.0]])  # so few that the prior and the bound at zero matter
    drawn, _ = model.centres(
        statistics_of([[rows]], "observed")[0], 40_000, np.random.default_rng(0)
    )
    x, z, s = rows / model.divisors, np.linspace(0, 6, 1501)[:, None], np.geomspace(1e-4, 30, 500)
    density = np.exp(-0.5 * np.log(s) - 1.5 * (x.var() + (x.mean() - z) ** 2) / s - z / 0.5 - s)
    cumulative, levels = density.sum(axis=1).cumsum() / density.sum(), [0.05, 0.5, 0.95]
    expected = np.interp(levels, cumulative, z[:, 0])
    assert np.quantile(drawn, levels) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("length", [200, 201])
def test_mixing_is_as_arviz_measures_it(length):
    shocks = np.random.default_rng(0).normal(size=(4, length))
    chains = [lfilter([1], [1, -lag], shocks) for lag in (-0.7, 0, 0.6, 0.97)]
    chains += [shocks + np.arange(4)[:, None], shocks * [[1], [1], [1], [5]], shocks.round()]
    r_hat, sizes = r_hat_and_ess(np.stack(chains, axis=-1))
    assert r_hat == pytest.approx([float(arviz.rhat(draws)) for draws in chains])
    assert sizes == pytest.approx([float(arviz.ess(draws)) for draws in chains])

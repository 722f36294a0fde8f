"""The joint posterior against exact ones, and its parts against slow oracles."""

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier

from bettifit.inference import density
from bettifit.inference.classification import LearnedChoice
from bettifit.inference.classifiers import Trees
from bettifit.inference.folds import learning_threads
from bettifit.inference.joint import Posterior, Sampler, Support
from bettifit.inference.networks import Networks
from bettifit.inference.posterior import LearnedModel
from bettifit.inference.posterior_checks import HeldOut, joint_coverage

NONE = np.empty(0)


@pytest.fixture(autouse=True, scope="module")
def _threads():
    with learning_threads(1):
        yield


def ridge(shares, rng, noise=1.0):
    """Only a·b and |s| show, among forty summaries that say nothing."""
    a, b, s = 0.5 + 4.5 * shares[:, 0], 0.5 + 4.5 * shares[:, 1], 2 * shares[:, 2] - 1
    errors = noise * rng.normal(size=(len(s), 42))
    return np.c_[a * b + 0.3 * errors[:, 0], np.abs(s) + 0.05 * errors[:, 1], errors[:, 2:]]


@pytest.fixture(scope="module")
def learned():
    rng = np.random.default_rng(0)
    shares = rng.random((600, 3))
    return LearnedModel.learn(ridge(shares, rng), shares, np.arange(42))


OBSERVED = np.r_[5, 0.7, np.zeros(40)]


def test_a_ridge_and_two_modes_are_kept_among_useless_summaries(learned):
    (draws,) = learned.draws(OBSERVED[None], 4000)
    product, size = ridge(draws, np.random.default_rng(0), noise=0)[:, :2].T
    assert np.quantile(product, [0.05, 0.95]) == pytest.approx([4.5, 5.5], abs=0.6)
    assert np.quantile(size, [0.05, 0.95]) == pytest.approx([0.62, 0.78], abs=0.05)
    assert np.mean(draws[:, 2] > 0.5) == pytest.approx(0.5, abs=0.12)
    assert learned.check(OBSERVED).passes


def test_the_joint_region_holds_the_truth_of_new_data(learned):
    rng = np.random.default_rng(1)
    shares = rng.random((600, 3))
    assert 0.86 < joint_coverage(learned.posterior, ridge(shares, rng), shares) < 0.97


def held_out_with(learned, descriptions):
    rng = np.random.default_rng(2)
    shares = rng.random((600, 3))
    summaries, describe = ridge(shares, rng), learned.posterior.describe
    seen = descriptions(describe(summaries))
    held_out = HeldOut.of(learned.posterior.sampler, seen, shares, describe.standardise(summaries))
    return held_out.check(seen[0])


def test_the_check_fails_a_posterior_that_is_in_the_wrong_place(learned):
    assert held_out_with(learned, lambda rows: rows).passes
    assert not held_out_with(learned, lambda rows: rows[::-1]).passes


def test_a_parameter_that_the_learner_missed_is_told_from_one_that_no_summary_shows():
    rng = np.random.default_rng(0)
    shares = rng.random((600, 2))
    blind, descriptions = Posterior.learn(rng.normal(size=(600, 2)), shares)
    knowing = np.abs(shares[:, :1] - 0.5) + rng.normal(0, 0.05, (600, 1))
    held_out = HeldOut.of(blind.sampler, descriptions, shares, knowing)
    assert held_out.check(descriptions[0]).passes
    assert held_out.overlooked.tolist() == [True, False]


def test_an_integer_has_its_exact_probabilities_and_a_constraint_is_never_broken():
    rng, levels = np.random.default_rng(0), (np.arange(4) + 0.5) / 4
    shares = np.c_[rng.choice(levels, 3000), rng.random(3000)]
    support = Support([np.arange(1, 4) / 4, NONE], lambda rows: rows[:, 1] < rows[:, 0])
    shares = shares[support.allows(shares)]
    posterior, _ = Posterior.learn(rng.normal(shares[:, :1], 0.2), shares, support)
    draws, strange = posterior.draws(np.array([[0.4], [-1e9]]), 4000)
    exact = levels * stats.norm.pdf(0.4, levels, 0.2)
    assert (draws[:, :1] == levels).mean(axis=0) == pytest.approx(exact / exact.sum(), abs=0.05)
    assert support.allows(np.r_[draws, strange]).all()


def test_draws_fall_back_on_the_prior_where_none_is_allowed(learned):
    allowed = np.full((1, 3), 0.5)
    sampler = Sampler(learned.posterior.sampler.density, lambda x: (x == 0.5).all(1), allowed)
    assert (sampler.sample(learned.posterior.describe(OBSERVED[None])[0], 5) == 0.5).all()


def test_the_density_sums_to_one_and_is_that_of_the_draws():
    rng = np.random.default_rng(0)
    shares = rng.random((400, 1))
    posterior, _ = Posterior.learn(rng.normal(shares, 0.1), shares)
    grid, observed = (np.arange(2000)[:, None] + 0.5) / 2000, np.array([[0.03]])
    rows = posterior.describe(observed).repeat(len(grid), axis=0)
    below = np.exp(posterior.sampler.density.mixed_log_density(rows, grid)).cumsum() / len(grid)
    assert below[-1] == pytest.approx(1, abs=1e-3)
    draws = posterior.draws(observed, 20_000).ravel()
    assert stats.kstest(draws, lambda x: np.interp(x, grid[:, 0], below)).statistic < 0.015


@pytest.mark.parametrize("width", [1e-4, 0.7])
def test_the_gradients_are_those_of_finite_differences(width):
    rng = np.random.default_rng(0)
    sizes = [(1, 5, 4), (1, 5, 6), (1, 3 * density.COMPONENTS, 6)]
    networks = Networks([rng.normal(0, 0.3, size) for size in sizes])
    inputs, bounds = rng.normal(size=(1, 3, 7)), (rng.uniform(-1, 1, 7), np.full(7, width), -2, 4)
    bounds = [np.broadcast_to(each, (1, 1, 7)) for each in bounds]
    gradients = networks.gradients(inputs, lambda outputs: density._loss(outputs, *bounds)[1])
    for layer, gradient in zip(networks.layers, gradients, strict=True):
        step, losses = 1e-6 * rng.normal(size=layer.shape), []
        for change in (step, -2 * step):
            layer += change
            losses.append(density._loss(networks(inputs), *bounds)[0].sum())
        layer += step
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * step).sum(), rel=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_copied_trees_give_what_scikit_learn_gives(classes):
    rng = np.random.default_rng(0)
    model = rng.integers(classes, size=400)
    summaries = rng.normal(model[:, None], 1, (400, 5)).round(1)
    fitted = HistGradientBoostingClassifier(max_iter=10).fit(summaries, model)
    assert np.exp(Trees.of(fitted)(summaries)) == pytest.approx(fitted.predict_proba(summaries))


def test_weak_evidence_among_many_useless_summaries_gives_the_exact_probabilities():
    rng, model = np.random.default_rng(0), np.repeat([0, 1], 600)
    summaries, tests = rng.normal(size=(2, 1200, 100))
    summaries[:, 0] += 1.5 * model
    tests[:, 0] += 1.5 * model
    exact = stats.logistic.cdf(1.5 * (tests[:, 0] - 0.75))
    assert np.abs(LearnedChoice(summaries, model).probabilities(tests)[:, 1] - exact).mean() < 0.03

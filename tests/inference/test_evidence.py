"""Bayes factors against quadrature, and tests against their stated rates."""

import numpy as np
import pytest
from scipy import integrate, stats

from bettifit.inference.evidence import (
    Effect,
    EffectPrior,
    log_evidence,
    positive_draws,
    sign_flip_p_value,
)
from bettifit.inference.misfit import predictive_misfit


@pytest.mark.parametrize("estimate", [-0.3, 0.0, 0.1, 0.5])
@pytest.mark.parametrize("is_positive", [0.0, 1.0])
def test_the_evidence_is_the_integral_of_the_likelihood_over_the_prior(estimate, is_positive):
    prior = stats.halfnorm(scale=0.4) if is_positive else stats.norm(scale=0.4)
    likelihood = stats.norm(estimate, 0.1).pdf
    exact = integrate.quad(lambda x: likelihood(x) * prior.pdf(x), -3, 3, points=[0, estimate])[0]
    arrays = [estimate * 100], [[100.0]], [0.4], [is_positive]
    assert log_evidence(*map(np.array, arrays)) == pytest.approx(np.log(exact / likelihood(0)))


def test_an_effect_within_the_tolerance_is_absent_however_sure_it_is():
    prior = EffectPrior(0.4, 0.02)
    assert Effect(0.005, 1e-4, 100).probability(prior) < 0.1
    assert Effect(0.2, 0.01, 100).probability(prior) > 0.99
    assert Effect().probability(prior) == 0.5


def test_the_interval_of_a_ratio_counts_groups_and_not_terms():
    rng, held = np.random.default_rng(0), []
    for _ in range(600):
        groups = np.arange(12).repeat(rng.integers(10, 60, 12))
        terms = rng.normal(size=12)[groups] + rng.normal(size=len(groups))
        low, high = np.quantile(
            Effect.of_ratio(terms, np.ones(len(terms)), groups).draws(), [0.05, 0.95]
        )
        held.append(low < 0 < high)
    assert np.mean(held) == pytest.approx(0.9, abs=0.035)


def test_positive_draws_follow_the_truncated_normal():
    assert positive_draws(-1, 2).mean() == pytest.approx(
        stats.truncnorm(0.5, np.inf, -1, 2).mean(), 0.01
    )


def test_flipping_signs_allows_for_the_search_among_candidates():
    rng = np.random.default_rng(0)
    p_values = [sign_flip_p_value(rng.standard_t(3, (25, 30, 2)), rng) for _ in range(200)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert sign_flip_p_value(rng.normal(1.5, 1, (25, 30, 2)), rng) < 0.005


def test_a_summary_that_seldom_varies_does_not_blunt_the_predictive_test():
    rng, groups = np.random.default_rng(0), np.arange(30)
    runs = np.hstack([rng.normal(size=(200, 25)), rng.random((200, 5)) < 0.04])
    usual = np.append(rng.normal(size=25), np.zeros(5))
    assert predictive_misfit(runs, usual, groups).p_value > 0.05
    assert predictive_misfit(runs, usual + 12 * (groups == 0), groups).p_value < 0.01

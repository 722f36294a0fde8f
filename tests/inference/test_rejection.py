import math

import numpy as np
import pytest
from scipy import stats

import bettifit as bf
from bettifit.bank import prior_stage
from bettifit.data.joint_prior import JointPrior
from bettifit.inference.abc import (
    accept,
    by_dimension,
    choose_model,
    crocker_distances,
    information_criteria,
    tolerance_for,
)

RUNS = 400_000


def within_four_errors(estimate, truth, deviation, count):
    return abs(estimate - truth) < 4 * deviation / math.sqrt(count)


def assert_share(estimate, truth, count):
    assert within_four_errors(estimate, truth, math.sqrt(truth * (1 - truth)), count)


def assert_probability(distances, model, truth):
    choice = choose_model(distances, tolerance=0)
    counts = np.array(list(choice.accepted.values()))
    # The log odds of two independent counts have variance 1/a + 1/b.
    assert within_four_errors(
        choice.probability[model], truth, truth * (1 - truth), 1 / (1 / counts).sum()
    )
    return choice


def test_answer_a_beta_binomial():
    rng = np.random.default_rng(0)
    p = bf.Prior.uniform(0, 1).quantile(rng.random(RUNS))
    kept = p[accept(np.abs(rng.binomial(10, p) - 7.0), 0).runs]
    assert_share(len(kept) / RUNS, 1 / 11, RUNS)
    assert within_four_errors(kept.mean(), 2 / 3, 0.13074, len(kept))
    assert within_four_errors(kept.std(), 0.13074, 0.13074 / math.sqrt(2), len(kept))
    assert_share(np.mean(kept < 0.39026), 0.025, len(kept))
    assert_share(np.mean(kept < 0.89074), 0.975, len(kept))


def test_answer_b_log_uniform_prior():
    rng = np.random.default_rng(1)
    rate = bf.Prior.loguniform(0.1, 100).quantile(rng.random(RUNS))
    kept = rate[accept(np.abs(rng.poisson(5 * rate) - 10.0), 0).runs]
    assert_share(len(kept) / RUNS, 0.014476, RUNS)
    assert within_four_errors(kept.mean(), 2, 0.63246, len(kept))
    assert within_four_errors(kept.std(), 0.63246, 0.63246 * math.sqrt(0.65), len(kept))


@pytest.mark.parametrize(
    ("summary", "truth"),
    [(np.sort, 385 / 493), (lambda counts: counts.sum(axis=-1, keepdims=True), 0.59572)],
    ids=["sorted sample", "sum alone"],
)
def test_answer_c_poisson_against_geometric(summary, truth):
    rng = np.random.default_rng(2)
    samples = {
        "P": rng.poisson(rng.exponential(1, (RUNS, 1)), (RUNS, 5)),
        "G": rng.geometric(rng.random((RUNS, 1)), (RUNS, 5)) - 1,
    }
    observed = summary(np.array([0.0, 1, 1, 1, 2]))
    distances = {name: np.abs(summary(s) - observed).sum(axis=1) for name, s in samples.items()}
    assert_probability(distances, "P", truth)


@pytest.mark.parametrize(
    ("times", "fails_below", "truth"), [(1, 0, 128 / 293), (3, 0, 128 / 293), (1, 0.5, 227 / 557)]
)
def test_answer_d_unequal_counts_and_failed_runs(times, fails_below, truth):
    rng = np.random.default_rng(3)
    p = rng.random(times * RUNS)
    distances = {
        "free": np.where(p < fails_below, np.nan, np.abs(rng.binomial(10, p) - 7)),
        "fair": np.abs(rng.binomial(10, 0.5, RUNS) - 7.0),
    }
    choice = assert_probability(distances, "free", truth)
    assert choice.failures == {"free": (p < fails_below).sum(), "fair": 0}


def test_case_15_a_constant_summary_changes_no_distance():
    crockers = np.random.default_rng(0).integers(0, 50, (99, 2, 20)).astype(np.float32)
    padded = np.pad(crockers, [(0, 0), (0, 0), (0, 1)], constant_values=0.1)
    assert np.array_equal(*(crocker_distances(c[1:], c[:1]) for c in (crockers, padded)))


def test_case_16_a_nan_run_is_a_failure():
    distances = np.array([0.3, np.nan, 0.1, 0.2])
    outcome = accept(distances, tolerance_for(distances, keep=2))
    assert (outcome.runs.tolist(), outcome.tolerance, outcome.failures) == ([2, 3], 0.2, 1)


def test_case_17_a_model_with_no_accepted_run_is_still_listed():
    choice = choose_model({"A": np.zeros(10), "B": np.ones(10)}, tolerance=0.5)
    assert choice.probability == {"A": 1, "B": 0}
    assert choice.accepted == {"A": 10, "B": 0}


def test_case_18_a_posterior_at_the_edge_stays_in_the_prior():
    stage = prior_stage("m", JointPrior({"p": bf.Prior.uniform(0, 1)}), root_seed=0, runs=5000)
    p = stage.draw(range(5000))[0]["p"]
    kept = p[accept(np.random.default_rng(0).binomial(30, p) * 1.0, 0).runs]
    assert kept.min() > 0
    assert stats.kstest(kept, stats.beta(1, 31).cdf).pvalue > 0.01


@pytest.mark.parametrize(("runs", "kept"), [(10_000, 100), (1000, 30), (12, 12)])
def test_the_nearest_hundredth_is_kept_and_at_least_thirty(runs, kept):
    distances = np.arange(runs, 0.0, -1)
    assert len(accept(distances, tolerance_for(distances)).runs) == kept


def test_the_crocker_distance_by_hand():
    crockers = by_dimension(np.array([[[[4, 0], [2, 0]]], [[[3, 1], [4, 2]]]], np.int16))
    expected = [[0, (1 + 2) / 4 + (1 + 2) / 1], [(1 + 2) / 4 + (1 + 2) / 2, 0]]
    assert crocker_distances(crockers, crockers).tolist() == expected


def test_bic_and_aic_are_the_normal_likelihood_with_a_penalty():
    residuals = np.random.default_rng(0).integers(-300, 300, (10, 20, 2), dtype=np.int32)
    deviance = -2 * stats.norm(0, np.sqrt(np.mean(residuals**2))).logpdf(residuals).sum()
    criteria = information_criteria(residuals, 0 * residuals, parameters=3)
    assert criteria == pytest.approx((deviance + 3 * math.log(400), deviance + 6))

"""Toy models whose posteriors and model probabilities are known exactly."""

import numpy as np
import pytest
from scipy import stats

from bettifit.inference.checks import check_choice, coverage
from bettifit.inference.classification import LearnedChoice
from bettifit.inference.folds import learning_threads
from bettifit.inference.misfit import LEVEL
from bettifit.inference.posterior import LearnedModel
from bettifit.inference.sequential_rounds import Proposal, refine

NOISE = 0.05
GROUPS = np.arange(8)


@pytest.fixture(autouse=True, scope="module")
def _threads():
    with learning_threads(1):
        yield


def summarise(shares, rng):
    """The first two parameters show through normal noise. The third, and the rest, say nothing."""
    a, b = (shares[:, :2] + rng.normal(0, NOISE, (len(shares), 2))).T
    return np.column_stack([a, np.exp(b), a + b, rng.normal(size=(len(shares), 5))])


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    shares = rng.random((800, 3))
    return LearnedModel.learn(summarise(shares, rng), shares, GROUPS)


def observed(a, b):
    return np.array([[a, np.exp(b), a + b, 0, 0, 0, 0, 0]])


def test_the_posterior_is_the_exact_one(model):
    (draws,) = model.draws(observed(0.3, 0.6))
    assert draws.mean(axis=0) == pytest.approx([0.3, 0.6, 0.5], abs=0.04)
    assert draws.std(axis=0) == pytest.approx([NOISE, NOISE, 12**-0.5], rel=0.25)


def test_intervals_cover_new_data_as_often_as_the_check_says(model):
    rng = np.random.default_rng(1)
    shares = rng.random((1000, 3))
    # Sampling the bank and the test each blur a coverage by one point.
    assert coverage(model.draws(summarise(shares, rng)), shares) == pytest.approx(
        [0.9] * 3, abs=0.04
    )
    assert model.held_out.is_covered.mean(axis=0) == pytest.approx([0.9] * 3, abs=0.03)


@pytest.mark.parametrize("a", [0.0, -0.1, -50.0])
def test_case_18_draws_stay_inside_the_prior_and_do_not_pile_up(model, a):
    draws = model.draws(observed(a, 0.5))[0, :, 0]
    assert 0 < draws.min() < draws.max() < 1
    assert len(np.unique(draws)) == len(draws)
    if a == 0:
        assert np.median(draws) == pytest.approx(stats.halfnorm(0, NOISE).median(), abs=0.02)


def test_case_15_a_constant_summary_changes_no_posterior():
    rng = np.random.default_rng(0)
    shares = rng.random((99, 2))
    rows = summarise(shares, rng)
    padded = np.pad(rows, [(0, 0), (0, 1)], constant_values=0.1)
    plain, extra = (
        LearnedModel.learn(r[1:], shares[1:], np.arange(r.shape[1])) for r in (rows, padded)
    )
    assert np.array_equal(plain.draws(rows[:1]), extra.draws(padded[:1]))


def test_the_test_of_fit_spares_the_model_s_own_data(model):
    rng = np.random.default_rng(2)
    p_values = model.misfit(summarise(rng.random((2000, 3)), rng)).p_value
    assert np.mean(p_values <= LEVEL) < 0.025
    assert np.mean(p_values <= 0.5) == pytest.approx(0.5, abs=0.07)


def test_the_test_of_fit_sees_ordinary_values_in_an_impossible_mix(model):
    row = observed(0.2, 0.2)
    row[0, 2] = 1.5  # common in the bank, but never beside these
    assert model.misfit(row).p_value <= LEVEL


def test_the_test_of_fit_names_the_summary_and_its_direction(model):
    row = observed(0.5, 0.5)
    row[0, 6] = -12
    misfit = model.misfit(row)
    assert np.flatnonzero(misfit.excess[0] > 1).tolist() == [6]
    assert misfit.gaps[0, 6] < 0


def test_a_model_without_parameters_is_still_tested():
    rows = np.random.default_rng(0).normal(size=(200, 8))
    fixed = LearnedModel.learn(rows, np.empty((200, 0)), GROUPS)
    assert (fixed.misfit(np.array([[0] * 8, [9] * 8])).p_value <= LEVEL).tolist() == [False, True]


@pytest.fixture(scope="module")
def choice():
    # Two unit normals 2 apart, the second with half as many successful runs.
    model = np.repeat([0, 1], [2000, 1000])
    rows = np.random.default_rng(0).normal(size=(3000, 4))
    rows[:, 1] += 2 * model
    return LearnedChoice(rows, model)


def test_model_probabilities_are_bayes_s_with_failures_as_rejections(choice):
    rows = np.random.default_rng(1).normal(1, 1.3, size=(500, 4))
    odds = 0.5 * np.exp(2 * rows[:, 1] - 2)
    assert np.abs(choice.probabilities(rows)[:, 1] - odds / (1 + odds)).mean() < 0.06
    assert check_choice(choice.held_out, choice.truth).calibration_error < 0.03


def test_the_summary_that_carries_a_choice_is_found(choice):
    assert choice.support(np.array([0.0, 4, 0, 0]), np.arange(4)).argmax() == 1
    trials = choice.trials(topological=np.arange(4) == 1)
    wrong = {name: check_choice(p, choice.trial_truth).wrong for name, p in trials.items()}
    assert wrong["topology"] < 0.2 < 0.3 < wrong["motion"]


def test_the_choice_check_by_hand():
    first = np.array([0.95, 0.95, 0.95, 0.35])
    check = check_choice(np.column_stack([first, 1 - first]), np.array([0, 0, 1, 1]))
    assert check.confusion.tolist() == [[2, 0], [1, 1]]
    assert (check.named, check.named_wrongly, check.wrong) == pytest.approx((3 / 4, 1 / 3, 1 / 4))
    assert check.calibration_error == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.35)


def test_a_proposal_s_density_is_that_of_its_draws():
    rng = np.random.default_rng(0)
    proposal = Proposal.around(rng.beta(8, 20, (500, 2)))
    draws = proposal.draw(100_000, rng)
    inside = ((draws > 0.15) & (draws < 0.45)).all(axis=1)
    assert np.mean(inside / proposal.density(draws)) == pytest.approx(0.3**2, rel=0.02)


def test_sequential_rounds_keep_the_exact_posterior_from_a_misplaced_start():
    rng, truth = np.random.default_rng(0), np.array([0.3, 0.6])
    first = rng.random((100, 2))

    def extend(shares, density):
        both = np.vstack([first, shares])
        return np.vstack([known, summarise(shares, rng)]), both

    start, known = rng.normal(truth + NOISE, NOISE / 2, (300, 2)), summarise(first, rng)
    draws = refine(
        start,
        observed(*truth)[0],
        extend,
        runs=[100, 800],
        rng=rng,
    )
    # Without the weights, the means would be off by 0.025 and the deviations 0.7 of these.
    assert draws.mean(axis=0) == pytest.approx(truth, abs=0.015)
    assert draws.std(axis=0) == pytest.approx([NOISE, NOISE], rel=0.22)

import numpy as np
import pytest
from scipy import stats

import bettifit as bf
from bettifit.bank import prior_stage
from bettifit.data.joint_prior import JointPrior
from bettifit.data.priors import Prior, as_prior


def test_a_log_uniform_prior_gives_values_not_logarithms():
    stage = prior_stage("m", JointPrior({"k": Prior.loguniform(0.01, 100)}), root_seed=0, runs=4000)
    columns, log_density = stage.draw(range(len(stage)))
    draws = columns["k"]
    assert np.mean(draws < 1) == pytest.approx(0.5, abs=4 * np.sqrt(0.25 / 4000))
    assert np.mean(draws < 0.1) == pytest.approx(0.25, abs=4 * np.sqrt(0.1875 / 4000))
    assert stage.parameters_of(7) == {"k": draws[7]}
    np.testing.assert_allclose(np.exp(log_density), 1 / (draws * np.log(1e4)))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([1, 3], stats.uniform(1, 2)),
        (" Uniform(1, 3)", stats.uniform(1, 2)),
        (stats.uniform(1, 2), stats.uniform(1, 2)),
        ("loguniform(1e-2, 100)", stats.loguniform(0.01, 100)),
        (stats.loguniform(b=100, a=0.01), stats.loguniform(0.01, 100)),
        ("truncnorm(-1, inf, loc=1)", stats.truncnorm(-1, np.inf, loc=1)),
        (stats.gamma(2, 1, scale=3), stats.gamma(2, 1, 3)),
        (stats.poisson(4), stats.poisson(4)),
    ],
)
def test_every_way_to_write_a_prior(given, expected):
    prior, shares = as_prior(given), [0.1, 0.5, 0.9]
    np.testing.assert_allclose(prior.quantile(shares), expected.ppf(shares))
    assert as_prior(str(prior)) == prior


@pytest.mark.parametrize("given", [2, 2.0, "2", np.float32(2)])
def test_a_number_fixes_the_parameter(given):
    assert as_prior(given) == 2.0


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("uniform(3, 1)", "reversed"),
        ([3, 1], "reversed"),
        ("uniform(1, 1)", "no width"),
        ("loguniform(0, 1)", "above 0"),
        ("uniform(1)", "two finite bounds"),
        ("gamma(-1)", "not a valid distribution"),
        ("gamma()", "It takes a, loc, scale"),
        ("describe(1)", "no distribution 'describe'"),
        ("uniform(0, len('abc'))", "not a prior"),
        ("1,5", "not a prior"),
        (True, "not a prior"),
    ],
)
def test_a_wrong_prior_is_refused(given, cause):
    with pytest.raises(bf.InputError, match=cause):
        as_prior(given)

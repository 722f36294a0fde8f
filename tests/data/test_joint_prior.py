"""Priors as people state them: constraints, whole numbers, categories and earlier draws."""

import numpy as np
import pytest
from scipy import stats

import bettifit as bf
from bettifit.bank import prior_stage
from bettifit.data.constraints import Constraint
from bettifit.data.joint_prior import JointPrior
from bettifit.data.priors import as_prior

UNIT = bf.Prior.uniform(0, 1)


def drawn(prior, runs):
    return prior_stage("m", prior, root_seed=0, runs=runs.stop).draw(runs)


def test_a_constrained_prior_is_even_where_it_is_allowed():
    prior = JointPrior({"a": UNIT, "b": UNIT}, [Constraint("a < b")])
    values, log_density = drawn(prior, range(3000))
    assert (values["a"] < values["b"]).all()
    assert stats.kstest(values["b"], stats.beta(2, 1).cdf).pvalue > 0.01
    assert np.exp(log_density) == pytest.approx(2, rel=0.02)
    assert drawn(prior, range(7, 9))[0]["a"].tolist() == values["a"][7:9].tolist()


def test_earlier_draws_keep_their_rows():
    earlier = {"a": np.linspace(0, 1, 50), "b": np.linspace(1, 0, 50)}
    values, _ = drawn(JointPrior(dict.fromkeys("abc", UNIT), earlier=earlier), range(500))
    assert values["a"] + values["b"] == pytest.approx(1)
    assert abs(np.corrcoef(values["a"], values["c"])[0, 1]) < 0.15


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("a < b", True),
        (" 0 < a <= 1 < -b + 5", True),
        ("sqrt(b) * a**2 / 2 >= 1", False),
        ("log(-a) < 9", False),
        ("abs(a - b) > exp(0)", False),
    ],
)
def test_a_constraint_means_what_it_says(text, holds):
    assert Constraint(text).holds({"a": np.array([1.0]), "b": 2}).tolist() == [holds]


@pytest.mark.parametrize(
    "text",
    [
        "a",
        "a = b",
        "a == b",
        "1 < 2",
        "a.real < 1",
        "open(a) < 1",
        "a < 'b'",
        "a<" + "-" * 999 + "b",
    ],
)
def test_anything_else_is_refused_and_never_run(text):
    with pytest.raises(bf.InputError, match="is not a constraint"):
        Constraint(text)


@pytest.mark.parametrize("given", ["integers(1, 3)", "Integers(1,3)", range(1, 4)])
def test_whole_numbers_include_both_ends(given):
    assert (str(as_prior(given)), as_prior(given).levels.tolist()) == ("integers(1, 3)", [1, 2, 3])


@pytest.mark.parametrize("given", [["flat", "very round"], "choice(flat, 'very round')"])
def test_categories_are_written_as_they_are_read(given):
    assert as_prior(str(as_prior(given))).labels == ("flat", "very round")


@pytest.mark.parametrize("given", ["integers(0.5, 3)", "choice(a)", ["a", "a"], ["0", "1"]])
def test_a_doubtful_discrete_prior_is_refused(given):
    with pytest.raises(bf.InputError):
        as_prior(given)


def test_a_discrete_value_comes_back_from_its_quantile():
    prior = JointPrior({"n": as_prior("poisson(3)")})
    values = {"n": np.arange(10.0)}
    assert prior.values_at(prior.quantiles_of(values, 10))["n"].tolist() == list(range(10))

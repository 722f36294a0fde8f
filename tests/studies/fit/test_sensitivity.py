"""Other priors, on posteriors that are known exactly."""

import math
from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats

from bettifit import Prior, Tracks
from bettifit.data.interactions import Interaction
from bettifit.observation.seen import NeighbourEvidence
from bettifit.studies.fit.estimate import Estimate
from bettifit.studies.fit.estimates import ModelFit
from bettifit.studies.fit.goodness_of_fit import GoodnessOfFit
from bettifit.studies.fit.mechanism_selection import InclusionProbability
from bettifit.studies.fit.movie_fit import MovieFit
from bettifit.studies.fit.result import FitResult
from bettifit.studies.fit.sensitivity import TILTS, tilted, under, widened
from bettifit.studies.fit.settings import FitSettings

UNIT = Prior.uniform(0, 1)
NOTHING_SEEN = SimpleNamespace(neighbours=NeighbourEvidence(dict.fromkeys(Interaction, 1.0)))
EVENLY = (np.arange(2000) + 0.5) / 2000


def made(kind, **values):
    return kind(
        **{field.name: None for field in fields(kind) if field.name not in values}, **values
    )


def estimate(posterior, prior=UNIT, **more):
    draws = posterior.ppf(EVENLY)
    return Estimate(meaning="", unit="", prior=prior, draws=draws, coverage=0.9, **more)


def model(probability, p_value=0.5, **parameters):
    goodness = p_value and GoodnessOfFit(p_value=p_value)
    rest = {"runs": 200, "failures": {}, "failure_details": {}, "mechanisms": (), "vanishing": []}
    rest |= {"bic": 1 - probability, "aic": 0, "story": ""}
    return made(ModelFit, probability=probability, goodness=goodness, parameters=parameters, **rest)


def result(method="learned", needs=(), **models):
    names = {"a": "vicsek", "b": "dorsogna"}
    models = {names.get(name, name): fit for name, fit in models.items()}
    fit = made(
        MovieFit,
        candidates=models,
        prepared=SimpleNamespace(tracks=Tracks.from_positions([[[0, 0]]]), seen=NOTHING_SEEN),
        asked={
            name: InclusionProbability(model="mechanisms", probability=p, check=None)
            for name, p in dict(needs).items()
        },
        chooses_by_bic=method == "abc",
    )
    return FitResult(fits={"movie-1": fit}, settings=FitSettings(method=method))


@pytest.mark.parametrize("tilt", TILTS, ids=lambda tilt: tilt.description)
def test_a_coin_of_unknown_bias_against_a_fair_one(tilt):
    """7 successes in 10: the posterior is Beta(8, 4), and the evidences 1/11 and 15/128."""
    models = {"biased": model(128 / 293, p=estimate(stats.beta(8, 4))), "fair": model(165 / 293)}
    evidence = integrate.quad(lambda p: stats.binom.pmf(7, 10, p) * tilt.density_ratio(p), 0, 1)[0]
    evidence /= integrate.quad(tilt.density_ratio, 0, 1)[0]
    expected = evidence / (evidence + 15 / 128)
    assert under(tilted(tilt), models)["biased"].probability == pytest.approx(expected, abs=1e-4)


def test_a_median_moves_as_the_conjugate_posterior_does():
    """Counts that sum to 10 in 5. To lean on a log-uniform prior is to add to the gamma's shape."""
    own = estimate(stats.gamma(10, scale=1 / 5), Prior.loguniform(0.1, 100))
    move = result(a=model(1, rate=own)).sensitivity.medians["rate"]
    shapes = 10 + np.array([-1, 2]) * math.log(3) / math.log(1000)  # it lies below the middle
    lowest, highest = stats.gamma(shapes, scale=1 / 5).median()
    assert move.lowest == pytest.approx(lowest, rel=1e-3)
    assert move.highest == pytest.approx(highest, rel=0.01)


@pytest.mark.parametrize("prior", [Prior("poisson", (2,)), Prior("gamma", (2,)), UNIT], ids=str)
def test_data_that_say_nothing_leave_the_evidence_alone(prior):
    fit = model(1, x=estimate(prior.distribution, prior))
    for tilt in TILTS:
        assert tilted(tilt)("", fit).evidence == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    ("prior", "posterior", "evidence"),
    [
        (Prior.uniform(2, 3), stats.norm(2.5, 0.05), 0.5),
        (Prior.uniform(2, 3), stats.uniform(2, 1), 1),
        (UNIT, stats.uniform(0, 1), 1),
        (UNIT, stats.uniform(0, 0.05), 0.5),  # nothing lies below 0
        (UNIT, stats.uniform(0.8, 0.2), 3),  # a likelihood of 1 from 0.8 on: (1.2 / 2) / 0.2
    ],
)
def test_a_prior_twice_as_wide(prior, posterior, evidence):
    assert widened("", model(1, x=estimate(posterior, prior))).evidence == pytest.approx(evidence)


def test_a_clear_verdict_survives_and_a_narrow_one_does_not():
    own = estimate(stats.beta(20, 20))
    clear = result(a=model(0.999, x=own), b=model(0.001)).sensitivity
    assert clear.survives
    assert clear.answer.endswith("at worst vicsek has probability over 0.99.")
    narrow = result(a=model(0.93, x=own), b=model(0.07)).sensitivity
    assert narrow.survives is False
    assert narrow.answer.endswith("becomes “cannot tell” if every prior is twice as wide.")
    third = next(own for own in narrow.trials if "a third" in own.change)
    assert third.probability == pytest.approx(0.31 / 0.38)


def test_cannot_tell_may_become_a_name():
    assert result(a=model(0.55), b=model(0.45)).sensitivity.survives
    assert "becomes “vicsek” if" in result(a=model(0.8), b=model(0.2)).sensitivity.answer


def test_a_coupling_near_0_is_judged_anew():
    own = estimate(stats.uniform(0, 1), negligible=0.04)
    found = result(a=model(1, coupling=own)).sensitivity
    assert found.answer.endswith("becomes “cannot tell” if every prior leans low.")


def test_verdicts_that_rest_on_no_probability():
    pressed = estimate(stats.uniform(0.9, 0.1))
    rejected = result(a=model(0.9, 0.001, x=pressed), b=model(0.1, 0.001)).sensitivity
    assert (rejected.survives, rejected.at_bound) == (True, ["vicsek.x"])
    assert "wider ranges would take a new fit" in rejected.answer
    assert result(a=model(1, x=pressed)).sensitivity.answer == rejected.answer
    by_bic = result("abc", a=model(0.6, x=pressed), b=model(0.4)).sensitivity
    assert (by_bic.survives, by_bic.trials, [*by_bic.medians]) == (None, (), ["x"])
    assert "too small" in result(a=model(0.5, None), b=model(0.5, None)).sensitivity.answer


def test_the_odds_of_mechanisms():
    needs = {"polar": 0.93, "nematic": 0.999}
    found = result(needs=needs, mechanisms=model(0.99), b=model(0.01)).sensitivity
    assert found.mechanisms["polar"] == pytest.approx((0.31 / 0.38, 2.79 / 2.86))
    assert found.answer.endswith("would change for polar.")
    evidence = 0.99 * (0.999 / 4 + 0.001 * 3 / 4) / 0.5
    assert found.trials[-1].probability == pytest.approx(evidence / (evidence + 0.01))


def test_replicates_are_judged_by_their_own_rule():
    """The second movie names nothing, and comes to contradict the first."""
    movies = {"1": result(a=model(0.999), b=model(0.001)), "2": result(a=model(0.2), b=model(0.8))}
    joint = movies["1"].with_fits({label: alone.movie for label, alone in movies.items()})
    assert joint.verdict == "vicsek"
    assert joint.sensitivity.answer.endswith("if vicsek is a third as likely beforehand.")

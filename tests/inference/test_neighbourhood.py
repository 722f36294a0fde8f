"""Toy models whose posteriors and model probabilities are known exactly."""

import numpy as np
import pytest

from bettifit.inference.classification import probabilities_among
from bettifit.inference.folds import learning_threads
from bettifit.inference.nearest_runs import NearestRuns
from bettifit.inference.posterior import LearnedModel
from bettifit.inference.regression import RIDGES, _solve

NOISE = 0.05


@pytest.fixture(autouse=True, scope="module")
def _threads():
    with learning_threads(1):
        yield


def sifted(summaries, labels, observed, size, blocks=40):
    among = range(500, len(labels))
    near = NearestRuns(summaries[:500], labels[:500], observed, size=size, among=among)
    for rows in np.array_split(np.arange(len(labels)), blocks):
        near.offer(summaries[rows], labels[rows], rows)
    return near.runs()


def test_the_same_runs_are_kept_however_they_arrive_and_none_that_taught():
    values = np.random.default_rng(0).integers(0, 200, (4000, 1)).astype(float)  # with many ties
    labels = np.c_[values, np.zeros(4000)]
    labels[500:, 1] = np.arange(500, 4000)
    kept = [sifted(values, labels, np.array([0.0]), 100, blocks)[1][:, 1] for blocks in (1, 77)]
    nearest = 500 + np.argsort(values[500:, 0], kind="stable")[:100]
    assert kept[0].tolist() == kept[1].tolist() == nearest.tolist()


def test_nearby_runs_give_the_exact_posterior_without_weights():
    rng = np.random.default_rng(0)
    shares = rng.random((50_000, 2))
    summaries = np.c_[shares + rng.normal(0, NOISE, shares.shape), rng.normal(size=(50_000, 4))]
    observed = np.array([0.3, 0.6, 0, 0, 0, 0])
    model = LearnedModel.learn(*sifted(summaries, shares, observed, 600), np.arange(6))
    (draws,) = model.draws(observed[None])
    assert draws.mean(axis=0) == pytest.approx([0.3, 0.6], abs=0.015)
    assert draws.std(axis=0) == pytest.approx([NOISE, NOISE], rel=0.2)


@pytest.mark.parametrize("place", [0.5, 1.5, 9])
def test_nearby_runs_give_bayes_s_probabilities(place):
    # Two unit normals 2 apart, the second with half as many successful runs.
    rng = np.random.default_rng(0)
    model = (rng.random(60_000) < 1 / 3).astype(int)
    rows, observed = rng.normal(size=(60_000, 2)) + np.outer(model, [2, 0]), np.array([place, 0])
    summaries, labels = sifted(rows, model[:, None], observed, 1500)
    odds = 0.5 * np.exp(2 * place - 2)
    found = probabilities_among(summaries, labels[:, 0], observed, models=2)
    assert found == pytest.approx(np.array([1, odds]) / (1 + odds), abs=0.06)


def test_a_ridge_that_rounding_outweighs_gives_way_to_the_next():
    kernel = np.ones((3, 3)) - 2 * RIDGES[0] * np.eye(3)  # as runs that repeat leave it
    assert _solve(kernel, np.ones(3), RIDGES[:1])[1] > RIDGES[0]

"""A modeller states priors, reopens the result, draws from it and applies it to other movies."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bettifit as bf
from bettifit.inference.combinations import constrained_combinations
from bettifit.studies.fit.estimate import Estimate

SETUP = {"field": (100, 100), "cells": 24, "frames": 10}
TRUTH = {"slow": 0.4, "fast": 1.2, "way": "right", "still": 1}
PRIORS = {"slow": (0.2, 2), "fast": (0.2, 2), "way": ["left", "right"], "still": range(3)}
EXACT = {"localisation": 0, "jitter": 0}
QUICK = {"workers": 1, "progress": False, "predictive_runs": 0, "map": "off"}


def walking(parameters, rng, scene):
    assert parameters["slow"] < parameters["fast"]
    steps = rng.normal(0, parameters["slow"], (scene.frames, *scene.start.shape))
    steps[:, ::2] *= parameters["fast"] / parameters["slow"]
    steps[..., 0] += {"left": -0.4, "right": 0.4}[parameters["way"]]
    for group in range(parameters["still"]):
        steps[:, group::3] *= 0.01
    steps[0] = scene.start
    return steps.cumsum(axis=0)


def movie(seed, truth=TRUTH, **changes):
    return bf.simulate(walking, truth, seed=seed, **{"interval": 1, **SETUP, **changes})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("posterior") / "out"


@pytest.fixture(scope="module")
def result(folder):
    return bf.fit(
        [movie(0), movie(1)],
        model=walking,
        priors=PRIORS | EXACT,
        constraints="slow < fast",
        setup=SETUP,
        runs=300,
        output=folder,
        **QUICK,
    )


def test_no_run_and_no_draw_breaks_the_prior(result):
    fit = result.models["walking"]
    draws = fit.sample(5000)
    assert fit.failed == 0  # the model asserts its constraint, and needs a name and an integer
    assert (draws.slow < draws.fast).all()
    assert draws.slow.nunique() == 5000
    assert (set(draws.way) <= {"left", "right"}, set(draws.still) <= {0, 1, 2}) == (True, True)


def test_whole_numbers_and_categories_are_shown_by_their_mode(result, folder):
    stored = json.loads((folder / "result.json").read_text())["models"]["walking"]["parameters"]
    assert (stored["way"]["mode"], stored["way"]["median"]) == ("right", None)
    assert (stored["still"]["mode"], stored["fast"]["level"]) == (1, 0.9)
    assert "<b>way = right</b>" in (folder / "movie-1" / "report.html").read_text("utf-8")


def test_replicates_share_one_bank(result, folder):
    assert [plan.parent for plan in folder.rglob("plan.json")] == [folder / "bank"]


def test_a_stored_result_draws_and_predicts_as_the_fit_did(result, folder, monkeypatch):
    monkeypatch.setattr("bettifit.execution.executor.Executor.fill", None)
    stored = bf.load(folder)
    ours, theirs = (each.models["walking"].sample(9, seed=3) for each in (result, stored))
    pd.testing.assert_frame_equal(ours, theirs)
    fitted = result.movies["movie-2"].to_dict()["models"]["walking"]
    for again in (stored.predict(movie(1)), result.predict(movie(1))):
        predicted = again.to_dict()["models"]["walking"]
        assert predicted["parameters"] == fitted["parameters"]
        assert predicted["fit_p_value"] == fitted["fit_p_value"]
    assert stored.lacks == []


def test_a_prediction_follows_its_movie_wherever_that_lies_and_whatever_its_ids(result):
    other = movie(2, TRUTH | {"way": "left", "fast": 1.8}, cells=26, frames=14)
    table = other.to_dataframe()
    moved = table.assign(x=table.x + 1024, track_id=99 - table.track_id)
    first, second = (result.predict(each).models["walking"] for each in (table, moved))
    assert first.parameters["way"].mode == "left"
    assert first.parameters["fast"].low > result.models["walking"].parameters["fast"].median
    assert second.parameters["fast"].median == pytest.approx(first.parameters["fast"].median, 1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cells": 40}, "40 cells a frame"),
        ({"frames": 8}, "8 usable frames"),
        ({"field": (200, 100)}, "first cells span"),
        ({"field": (40, 40)}, "first cells span"),
        ({"interval": 2}, "2 apart"),
    ],
)
def test_a_movie_that_the_setup_does_not_cover_is_refused(result, change, cause):
    with pytest.raises(bf.InputError, match=cause):
        result.predict(movie(3, **change))


def test_other_units_and_broken_tracks_are_refused(result):
    tracks = movie(3)
    with pytest.raises(bf.InputError, match="length_unit='µm'"):
        result.predict(replace(tracks, length_unit="µm"))
    broken = tracks.to_dataframe().eval("track_id = track_id * 9 + frame // 2")
    with pytest.raises(bf.InputError, match="more broken"):
        result.predict(broken)


def test_the_figures_and_the_draws_can_be_had(result, folder, tmp_path, undrawn):
    assert list(result.figures) == list(bf.load(folder).figures)
    figure = result.figures["pairs walking"]
    assert (isinstance(figure, Figure), len(figure.axes)) == (True, 10)
    with pytest.raises(KeyError, match="Did you mean 'pairs walking'"):
        result.figures["pair walking"]
    bf.export(folder, tmp_path / "paper", progress=False)
    assert list(pd.read_csv(tmp_path / "paper/tables/draws-walking.csv")) == list(PRIORS)
    assert max(map(len, map(repr, (result, bf.load(folder), result.models)))) < 200


def test_a_run_is_in_the_coordinates_of_its_movie_and_can_start_anywhere(result):
    far = result.predict(replace(movie(4), positions=movie(4).positions + 5000))
    assert far.simulate().positions.mean() == pytest.approx(5050, abs=20)
    start = np.array([[5010.0, 5020], [5050, 5050], [5080, 5030]])
    run = far.simulate(start=start)
    assert (run.positions[run.frame == 0], len(run.frame)) == (pytest.approx(start), 30)
    with pytest.raises(bf.InputError, match="outside the field"):
        far.simulate(start=start - 5000)


def test_an_earlier_posterior_is_sharpened_by_a_further_movie(result, folder):
    earlier = result.movies["movie-1"].models["walking"]
    later = bf.fit(
        movie(5), model=walking, priors=EXACT, prior_from=folder / "movie-1", runs=200, **QUICK
    )
    fit = later.models["walking"]
    before, after = (each.sample(2000) for each in (earlier, fit))
    assert (fit.failed, (after.slow < after.fast).all()) == (0, True)
    assert after.fast.std() < 0.9 * before.fast.std()
    third = bf.fit(movie(6), model=walking, priors=EXACT, prior_from=later, runs=9, **QUICK)
    assert third.models["walking"].constraints == ["slow < fast"]
    with pytest.raises(bf.InputError, match="counts twice"):
        bf.fit(movie(5), model=walking, prior_from=later, **QUICK)
    with pytest.raises(bf.InputError, match="declared set-up"):
        later.predict(movie(6))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"run": 5}, "Did you mean 'runs'"),
        ({"models": "vicsek"}, "Give only models"),
        ({"constraints": "sped < 1"}, "Did you mean 'speed'"),
        ({"constraints": ["speed < 1", "speed > 2"]}, "leave under 0.1%"),
        ({"priors": {"speed": ["slow", "fast"]}}, "needs a number for speed"),
        ({"setup": SETUP, "holdout": 0.3}, "cannot be used with holdout"),
        ({"setup": {"cells": 24}}, "setup.field is missing"),
        ({"setup": {"cell": 24}}, "Did you mean 'cells'"),
        ({"prior_from": "nowhere"}, "no result.json"),
        ({"prior_from": 3}, "takes the result of a fit"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(bf.InputError, match=message):
        bf.fit(movie(0), model="random-walk", **settings, **QUICK)


@pytest.mark.parametrize("method", ["smc", "aabc", "ensemble"])
def test_every_method_keeps_to_a_constraint(method):
    tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 1.1}, cells=20, frames=10)
    fit = bf.fit(
        tracks,
        model="random-walk",
        priors={"speed": (0.5, 2), "persistence": (0.5, 2), **EXACT},
        constraints="speed < persistence",
        **{"method": method, "runs": 40, "fresh_runs": 40, "rounds": 1, **QUICK},
    ).models["random-walk"]
    draws = fit.sample(500)
    assert (draws.speed < draws.persistence).all()


def test_a_folder_of_format_1_draws_and_says_what_it_lacks(tmp_path):
    old = Path(__file__).parents[2] / "stored" / "format-1" / "fit-out"
    stored = bf.load(shutil.copytree(old, tmp_path / "old"))
    assert stored.lacks == ["simulation", "new posterior draws"]
    assert "lacks simulation" in repr(stored)
    assert len(stored.models[stored.leader].sample(7)) == 7
    assert isinstance(stored.figures["crocker data"], Figure)
    for lacking in (stored.simulate, lambda: stored.predict(movie(0))):
        with pytest.raises(bf.InputError, match=r"Repeat the fit|declared set-up"):
            lacking()


def test_combinations_are_named_only_where_they_say_more():
    rng = np.random.default_rng(0)
    prior = {key: rng.uniform(0.5, 5, 1000) for key in "abc"} | {"s": rng.uniform(-1, 1, 1000)}
    a, sign = rng.uniform(1, 5, 1000), rng.choice([-1, 1], 1000)
    posterior = prior | {"a": a, "b": rng.normal(5, 0.2, 1000) / a}
    posterior["s"] = sign * rng.normal(0.7, 0.05, 1000)
    units = dict.fromkeys(prior, "")
    found = {c.formula: c.median for c in constrained_combinations(posterior, prior, units)}
    assert found == pytest.approx({"a·b": 5, "|s|": 0.7}, rel=0.02)
    assert constrained_combinations(prior, prior, units) == []

    def remark(draws):
        return Estimate(meaning="", unit="", prior=bf.Prior.uniform(-1, 1), draws=draws).remark

    assert remark(posterior["s"]).startswith("has separate peaks, near -0.")
    assert (remark(prior["s"]), remark(posterior["s"] * sign)) == (
        "not constrained by the data",
        "",
    )

"""Fits of fixed images, with a model whose end points are known exactly."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import bettifit as bf
from bettifit.api.fitting import movie_set_of
from bettifit.report.fit.methods_text import fit_methods
from bettifit.studies.end_points.scratches import bare_band

QUICK = {"workers": 1, "progress": False, "predictive_runs": 2, "map": "off"}
DISC = {"start": "disc", "start_width": 10, "priors": {"D": "loguniform(0.3, 10)"}}


def diffusing(parameters, rng, scene):
    spread = (2 * parameters["D"] * scene.interval) ** 0.5
    steps = rng.normal(0, spread, (scene.frames, *scene.start.shape))
    steps[0] = scene.start
    return steps.cumsum(axis=0)


def colony(seed, D=2.0, time=24, cells=40, axes=2):
    """Cells that have spread from a disc 10 across, far from the origin."""
    rng = np.random.default_rng(seed)
    start = rng.uniform(-5, 5, (9 * cells, axes))
    start = start[np.linalg.norm(start, axis=1) < 5][:cells]
    places = 500 + start + rng.normal(0, (2 * D * time) ** 0.5, start.shape)
    return pd.DataFrame(places, columns=list("xyz")[:axes])


def even(seed, cells=60, side=100):
    places = np.random.default_rng(seed).uniform(0, side, (cells, 2))
    return pd.DataFrame(places, columns=["x", "y"])


def prepared_of(data, tmp_path, **settings):
    return movie_set_of(data, settings).problems(tmp_path)[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("images") / "out"


@pytest.fixture(scope="module")
def four(folder):
    wells = [colony(seed) for seed in range(4)]
    settings = {"model": diffusing, "runs": 200, "output": folder, **DISC, **QUICK}
    return bf.fit(wells, duration=24, time_unit="h", **settings)


def test_four_wells_share_a_bank_and_give_a_sharper_posterior_than_one(four, folder):
    one = bf.fit(colony(0), duration=24, model=diffusing, runs=200, **DISC, **QUICK)
    together, alone = (each.models["diffusing"].parameters["D"] for each in (four, one))
    assert (four.verdict, together.low < 2 < together.high) == ("diffusing", True)
    assert np.log(together.high / together.low) < 0.75 * np.log(alone.high / alone.low)
    assert [plan.parent for plan in folder.rglob("plan.json")] == [folder / "bank"]


def test_the_answer_says_what_images_cannot_show_and_the_report_draws_the_cells(four, folder):
    assert "holds only if the duration is right" in four.answer
    assert "clusters and loops" in bf.load(folder).figures
    run = four.simulate()
    assert (set(run.frame), run.positions.mean()) == ({0, 1, 2, 3}, pytest.approx(500, abs=5))


def test_a_series_may_be_one_file_or_several(tmp_path):
    first, *later = (even(seed, cells=30 + 20 * seed) for seed in range(3))
    one = pd.concat(
        [each.assign(frame=k) for k, each in zip((0, 1, 4), (first, *later), strict=True)]
    )
    whole = prepared_of(one, tmp_path, duration=48)
    apart = prepared_of(later[::-1], tmp_path, duration=[48, 12], first_image=first)
    assert [view.time for view in whole.prepared.views] == [12, 48]
    assert whole.observed_row == pytest.approx(apart.observed_row)
    assert all(name.endswith("division") for name in whole.candidates)  # as the count has grown


def test_a_count_that_grows_rejects_a_model_that_does_not_divide():
    result = bf.fit(
        even(0, cells=120), duration=24, start_cells=40, model="random-walk", runs=120, **QUICK
    )
    assert result.verdict == "none fits"
    assert "rise in number more" in " ".join(result.models["random-walk"].misses)
    assert "rises from 40 to 120" in result.answer


def test_a_count_that_falls_rejects_a_model_that_loses_no_cells():
    settings = {"first_image": even(1, cells=120), "model": "random-walk", "runs": 100}
    result = bf.fit(even(0, cells=40), duration=24, **settings, **QUICK)
    assert result.models["random-walk"].goodness.p_value < 1e-6
    assert "are the images swapped" in result.answer


def test_chance_and_clusters_seldom_pass_for_a_scratch():
    rng = np.random.default_rng(0)
    patterns = (
        rng.normal(rng.choice(rng.uniform(0, 100, (clusters, 2)), cells), 4)
        for cells, clusters, _ in product((80, 300, 2000), (3, 5, 20, 2000), range(15))
    )
    assert np.mean([bool(bare_band(points)) for points in patterns]) < 0.02


def test_results_are_in_the_stated_unit_of_time_and_the_methods_speak_of_images(four, folder):
    assert four.movie.prepared.units[1] == "h"
    methods = fit_methods(four).markdown
    assert ("4 fixed images" in methods, "after 24 h" in methods) == (True, True)
    assert "movie" not in methods


def test_a_table_of_mechanisms_takes_the_place_of_the_default_models(tmp_path):
    problem = prepared_of(even(0), tmp_path, duration=9, mechanisms={"repulsion": True})
    assert [each.model.mechanisms for each in problem.candidates.values()] == [("repulsion",)]


def test_a_stated_scratch_is_put_where_the_cells_are_fewest(tmp_path):
    image = even(0, cells=400).query("abs(y - 40) > 8")
    problem = prepared_of(image, tmp_path, duration=9, start="scratch", start_width=20)
    (well,) = problem.prepared.observation.wells
    start = well.setup_for(problem.prepared.setup, np.random.default_rng(0)).start.positions
    assert np.histogram(start[:, 1], [0, 33, 47, 101])[0].tolist()[1] == 0


def test_units_and_the_origin_change_no_summary(tmp_path):
    wells = [even(0), even(1, cells=90, side=130)]
    scaled = [1000 * well + 77 for well in wells]
    rows = [prepared_of(each, tmp_path, duration=5).observed_row for each in (wells, scaled)]
    assert rows[0] == pytest.approx(rows[1], abs=1e-4)


def test_built_in_models_of_typed_cells_in_3d_are_stored_and_simulate(tmp_path, undrawn):
    wells = [colony(k, axes=3).assign(cell_type=np.resize(["A", "B"], 40)) for k in range(2)]
    result = bf.fit(wells, duration=24, runs=4, output=tmp_path / "out", **QUICK)
    assert list(result.models)[-1] == "repulsion+differential-adhesion"
    ours, stored = (
        each.simulate(model="repulsion") for each in (result, bf.load(tmp_path / "out"))
    )
    assert (ours.positions == stored.positions).all()
    assert (ours.positions.shape, set(ours.cell_type)) == ((80, 3), {"A", "B"})


@pytest.mark.slow
def test_a_sheet_of_images_compares_its_conditions(tmp_path, undrawn):
    rows = [(c, D) for c, D in {"control": 1.0, "drug": 4.0, "sham": 1.0}.items() for _ in range(3)]
    for k, (_, D) in enumerate(rows):
        colony(k, D).to_csv(tmp_path / f"{k}.csv", index=False)
    sheet = {"file": [f"{k}.csv" for k in range(9)], "condition": [name for name, _ in rows]}
    pd.DataFrame(sheet).to_csv(tmp_path / "plate.csv", index=False)
    settings = {"model": diffusing, "runs": 200, "output": tmp_path / "out", **DISC, **QUICK}
    result = bf.fit(tmp_path / "plate.csv", duration=24, **settings)
    changes = pd.read_csv(tmp_path / "out" / "changes.csv").set_index("condition")
    assert changes.is_claimed.to_dict() == {"drug": True, "sham": False}
    assert changes.low["drug"] < 4 < changes.high["drug"]
    assert result.answer.startswith("Under drug, D is")


def test_the_command_and_an_array_take_images(tmp_path, command, monkeypatch, undrawn):
    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        even(seed).to_csv(f"{seed}.csv", index=False)
    settings = {"duration": 24, "first_image": "0.csv", "models": "random-walk", "runs": 6}
    bf.plan_bank("1.csv", output="out", parts=1, progress=False, **settings)
    bf.fill_bank("out", part="1/1", progress=False)
    options = ["--duration", 24, "--first-image", "0.csv", "--model", "random-walk", "--runs", 6]
    status, _, errors = command("fit", "1.csv", *options, "--workers", 1, "--quiet", "-o", "out")
    assert status == 0, errors
    assert json.loads((tmp_path / "out/result.json").read_text())["settings"]["duration"] == [24]


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ([even(0)], {"duration": None}, "give the setting duration"),
        ([even(0)], {"duration": "soon"}, "Give a number"),
        ([even(0)], {"duration": -3}, "greater than 0"),
        ([even(0), even(1)], {"duration": [1, 2, 3]}, "3 values, for 2 images"),
        ([even(0), even(1).head(0)], {}, "no row with a position"),
        ([even(0), even(1).head(3)], {}, "holds 3 cells"),
        ([even(0), even(0)], {}, "given twice"),
        ([even(0), even(1) / 1000], {}, "units seem to differ"),
        ([even(0), colony(1, axes=3)], {}, "it is in 3D"),
        ([even(0), even(1)], {"first_image": even(2)}, "its own first image"),
        ([even(0)], {"first_image": even(1) / 1000}, "units seem to differ"),
        ([even(0, cells=200).query("abs(y - 40) > 14")], {}, "band from y = .* is nearly bare"),
        ([even(0)], {"start_width": 5}, "Only a scratch or a disc"),
        ([even(0)], {"start": "disc"}, "needs its width"),
        ([even(0)], {"start": "scratch", "start_width": 500}, "fills the image"),
        ([even(0)], {"duration": None, "start_cells": 9}, "is for fixed images"),
        ([even(0)], {"model": "migration"}, "cannot be fitted with the model migration"),
        ([pd.concat(even(k).assign(frame=k) for k in range(12))], {}, "leave out the duration"),
    ],
)
def test_a_mistake_gets_one_clear_message(data, settings, message):
    with pytest.raises(bf.InputError, match=message):
        bf.fit(data, **{"duration": 24, "runs": 2, **QUICK} | settings)

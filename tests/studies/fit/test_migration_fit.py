"""`migration` in a whole fit: the answer, the verdict, what is stored, and runs from it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.walkers import towards, walker_tracks, walkers

import bettifit as bf
from bettifit.api.fitting import movie_set_of
from bettifit.studies.fit.migration import against

QUIET = {"workers": 1, "progress": False}
NAMED = ["dorsogna", "alignment", "random-walk", "vicsek"]


def drifting(seed=0, cells=40, drift=0.6):
    """Return a table in µm and minutes, far from the origin, whose frames go 100, 105 and so on."""
    positions = walkers(seed, cells=cells, frames=30, pull=lambda *_: [drift, 0]) + 500
    table = bf.Tracks.from_positions(positions, dt=2).to_dataframe()
    return table.assign(frame=100 + 5 * table.frame, length_unit="µm", time_unit="min")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("migration")


@pytest.fixture(scope="module")
def result(folder):
    return bf.fit(drifting(), models="random-walk,migration", runs=100, output=folder, **QUIET)


def test_the_answer_leads_with_what_the_cells_do_and_ends_with_advice(result):
    speed = bf.measure(drifting(), progress=False).to_dict()["measures"]["speed"]["value"]
    assert result.answer.startswith(f"Your cells move at {speed:.3g} µm/min")
    assert "They drift along +x, by " in result.answer
    assert "any polar alignment turns a cell by under " in result.answer
    assert result.answer.rpartition(". ")[2].startswith("Next, ")


def test_a_model_that_is_ruled_out_passes_its_probability_on(result):
    assert result.models["random-walk"].fits is False
    assert [fit.probability for fit in result.models.values()] == [0, 1]
    assert result.verdict == "migration"


def test_a_model_that_mimics_a_cue_by_an_unseen_interaction_is_ruled_out(result):
    found = result.movie.migration
    mimic = replace(found.model, is_from_steps=False, objection="they do not align")
    judged = against({"mimic": mimic, "flock": replace(mimic, objection="")}, found)
    assert [fit.is_ruled_out for fit in judged.values()] == [True, False]


def test_the_report_and_the_stored_result_give_sizes_and_traits(result, folder):
    stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    taxis = stored["mechanisms"]["taxis"]
    steps = np.diff(walkers(cells=40, frames=30, pull=lambda *_: [0.6, 0]), axis=0)
    share = 100 * steps[..., 0].sum() / np.linalg.norm(steps, axis=2).sum()
    assert (taxis["verdict"], taxis["size"]["median"]) == ("needed", pytest.approx(share, abs=1.5))
    traits = stored["migration"]["traits"]
    assert [traits[name]["fmi_x"]["matched"] for name in result.models] == [False, True]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("What steers it", "unlabelled", "Topology"))


@pytest.mark.parametrize("model", [None, "random-walk"])
def test_a_loaded_result_simulates_as_the_fit_did_in_the_datas_terms(result, folder, model):
    run, data = bf.load(folder).simulate(3, model=model), bf.read_tracks(drifting())
    pd.testing.assert_frame_equal(
        run.to_dataframe(), result.simulate(3, model=model).to_dataframe()
    )
    assert not np.array_equal(run.positions, result.simulate(4, model=model).positions)
    assert (run.frame.tolist(), run.interval) == (data.frame.tolist(), pytest.approx(data.interval))
    assert (run.length_unit, run.time_unit) == ("µm", "min")
    assert run.positions.mean(axis=0) == pytest.approx(data.positions.mean(axis=0), abs=20)


def test_samples_are_joint_draws_whether_loaded_or_not(result, folder):
    fit = result.models["random-walk"]
    sample = bf.load(folder).models["random-walk"].sample(50, seed=2)
    pd.testing.assert_frame_equal(sample, fit.sample(50, seed=2))
    assert sample.speed.between(*fit.parameters["speed"].prior.support).all()


def test_a_repeated_fit_makes_no_new_run(result, folder):
    before = sorted(folder.glob("bank/**/*.nc"))
    again = bf.fit(drifting(), models="random-walk,migration", runs=100, output=folder, **QUIET)
    assert (again.answer, sorted(folder.glob("bank/**/*.nc"))) == (result.answer, before)


@pytest.mark.slow
def test_a_simpler_model_that_is_true_keeps_the_verdict():
    tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=60, frames=30)
    result = bf.fit(tracks, models="random-walk,migration", runs=150, **QUIET)
    assert (result.verdict, result.models["migration"].fits) == ("random-walk", True)
    assert result.answer.startswith("Your cells wander")


@pytest.mark.parametrize(
    ("settings", "added"),
    [({}, ["migration"]), ({"method": "abc"}, []), ({"mechanisms": "ask"}, ["mechanisms"])],
)
def test_it_joins_the_default_models_unless_others_were_chosen(settings, added):
    assert list(movie_set_of(drifting(), settings).settings.models) == NAMED + added


def test_a_stated_source_is_in_the_files_coordinates():
    tracks = bf.Tracks.from_positions(walkers(cells=60, pull=towards((40, 70), 0.8)) + 300)
    result = bf.fit(tracks, models="migration", towards="340,370", runs=3, **QUIET)
    assert result.mechanisms["source"].verdict == "needed"
    assert result.models["migration"].parameters["source_x"].median == pytest.approx(340)


def test_movies_of_one_cell_pool_their_tracks():
    result = bf.fit([drifting(seed, cells=1) for seed in range(25)], runs=3, **QUIET)
    assert list(result.models) == ["migration"]
    assert result.mechanisms["taxis"].verdict == "needed"
    assert "polar" not in result.mechanisms
    assert "25 sparse movies were pooled" in result.answer


def test_replicates_pool_their_findings_and_simulate_one_at_a_time(tmp_path):
    movies = [drifting(seed) for seed in range(2)]
    result = bf.fit(movies, models="migration", runs=3, output=tmp_path, **QUIET)
    assert "the mean of 2 movies" in result.answer
    assert result.mechanisms["taxis"].verdict == "needed"
    with pytest.raises(bf.InputError, match="Pick one"):
        bf.load(tmp_path).simulate()
    assert len(bf.load(tmp_path).movies["movie-2"].simulate().frame) == len(movies[1])


def test_objects_that_never_move_need_no_mechanism():
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, 100, (60, 2)) + rng.normal(0, 0.05, (40, 60, 2))
    result = bf.fit(bf.Tracks.from_positions(positions), models="migration", runs=3, **QUIET)
    assert result.answer.startswith("Nothing moves")
    assert not any(each.is_needed for each in result.mechanisms.values())


@pytest.mark.slow
def test_a_plate_compares_the_sizes_of_mechanisms(tmp_path):
    for well in range(8):
        drifting(well, drift=0.7 * (well >= 4)).to_csv(tmp_path / f"{well}.csv", index=False)
    sheet = {
        "file": [f"{well}.csv" for well in range(8)],
        "condition": ["control"] * 4 + ["field"] * 4,
    }
    pd.DataFrame(sheet).to_csv(tmp_path / "plate.csv", index=False)
    settings = {"models": "random-walk,migration", "runs": 40, "fresh_runs": 20}
    changes = bf.fit(tmp_path / "plate.csv", **settings, **QUIET).changes.set_index("measure")
    assert changes.loc["migration.taxis", "low"] > 20


@pytest.mark.parametrize("cue", [{"axis": "z"}, {"towards": "1,2,3"}, {"cue_changes": 20}])
def test_a_cue_that_the_movie_cannot_have_is_refused(cue):
    with pytest.raises(bf.InputError, match=next(iter(cue))):
        bf.fit(drifting(), **cue, **QUIET)


def test_alone_it_refuses_a_movie_with_too_few_steps():
    with pytest.raises(bf.InputError, match="60 steps"):
        bf.fit(walker_tracks(cells=6, frames=8), models="migration", **QUIET)


def test_load_opens_any_study_and_names_what_is_wrong(tmp_path):
    measured = bf.measure(drifting(), output=tmp_path / "a", progress=False)
    loaded = bf.load(tmp_path / "a")
    assert (loaded.answer, loaded.to_dict()) == (measured.answer, measured.to_dict())
    assert loaded.measures.speed.value == measured.to_dict()["measures"]["speed"]["value"]
    with pytest.raises(bf.InputError, match="only the fit of a movie"):
        loaded.simulate()
    with pytest.raises(bf.InputError, match=r"no result\.json"):
        bf.load(tmp_path)
    (tmp_path / "result.json").write_text("{")
    with pytest.raises(bf.InputError, match="damaged"):
        bf.load(tmp_path)


def test_every_released_result_loads():
    files = list((Path(__file__).parents[2] / "stored").rglob("result.json"))
    assert files
    for file in files:
        loaded = bf.load(file.parent)
        assert loaded.to_dict() == json.loads(file.read_text(encoding="utf-8"))
        if "verdict" in loaded.to_dict() and file.with_name("posterior.nc").exists():
            assert len(loaded.models[loaded.leader].sample(3)) == 3

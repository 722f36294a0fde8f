"""Runs go where they can change the answer, and a finished fit is not worked out again."""

import json

import numpy as np
import pytest
from tests.walkers import walker_tracks, walkers

import bettifit as bf
from bettifit.api import fitting
from bettifit.cli import main
from bettifit.cli.text import format_fit
from bettifit.report.export_store import stored_in
from bettifit.studies.fit import settings

QUIET = {"workers": 1, "progress": False}
SMALL = {"cells": 20, "frames": 14, "field": (40, 40), "walls": "periodic"}


@pytest.fixture(autouse=True)
def fewer_runs(monkeypatch):
    monkeypatch.setattr(settings, "DEFAULT_RUNS", 160)


def unequal_cells():
    """Half of the cells are five times as fast, which no named model can show."""
    positions = walkers(cells=30, frames=40)
    paces = np.tile([0.4, 2], 15)[:, None]
    return bf.Tracks.from_positions(positions[0] + paces * (positions - positions[0]), dt=1)


def runs_of(result):
    return {name: (fit.runs, fit.was_stopped) for name, fit in result.movie.candidates.items()}


@pytest.fixture(scope="module")
def all_out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("all-out")
    models = "random-walk,vicsek,migration"
    return bf.fit(unequal_cells(), models=models, output=folder, **QUIET), folder


def test_models_that_are_all_out_stop_and_pass_their_probability_on(all_out):
    result, folder = all_out
    assert runs_of(result) == {"random-walk": (100, True), "vicsek": (100, True)}
    assert [fit.probability for fit in result.models.values()] == [0, 0, 1]
    stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    assert [model["stopped_early"] for model in stored["models"].values()] == [True, True, False]
    assert "runs" not in stored["settings"]  # or repeating them would give another fit


def test_stopped_models_are_called_ruled_out_and_are_not_drawn(all_out):
    result, folder = all_out
    page = (folder / "report.html").read_text(encoding="utf-8")
    for text in (page, format_fit(result)):
        assert text.lower().count("ruled out after 100 runs") == 2
        assert not any(
            words in text for words in ("was not tested", "more runs", "cannot be named")
        )
    names = [chart.name for chart in stored_in(folder).figures]
    assert not [name for name in names if "vicsek" in name or "random-walk" in name]
    assert page.count("<img ") == 7


@pytest.mark.slow
def test_given_runs_are_honoured_and_a_fuller_bank_changes_nothing(all_out, tmp_path):
    models, bank = "random-walk,vicsek,migration", tmp_path / "bank"
    whole = bf.fit(unequal_cells(), models=models, runs=120, bank=bank, **QUIET)
    assert runs_of(whole) == {"random-walk": (120, False), "vicsek": (120, False)}
    again = bf.fit(unequal_cells(), models=models, bank=bank, workers=2, progress=False)
    assert again.to_dict()["models"] == all_out[0].to_dict()["models"]
    plan = json.loads((bank / "plan.json").read_text(encoding="utf-8"))
    assert {stage["runs"] for stage in plan["stages"] if stage["kind"] == "prior"} == {120}


@pytest.mark.slow
def test_the_true_model_goes_on_and_has_the_posterior_of_all_its_runs():
    tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 0.3}, 3, **SMALL)
    given = {"models": "random-walk,vicsek", "priors": {"localisation": 0, "jitter": 0}} | QUIET
    early, whole = bf.fit(tracks, **given), bf.fit(tracks, runs=160, **given)
    assert runs_of(early) == {"random-walk": (160, False), "vicsek": (100, True)}
    assert early.verdict == whole.verdict == "random-walk"
    ours, theirs = (each.models["random-walk"].parameters["speed"] for each in (early, whole))
    assert ours.draws.tolist() == theirs.draws.tolist()
    assert early.movie.inference.check.runs == 200


def test_without_migration_the_nearest_model_goes_on_though_it_fails():
    result = bf.fit(unequal_cells(), models="random-walk", **QUIET)
    assert (result.verdict, runs_of(result)) == ("none fits", {"random-walk": (160, False)})


def test_cells_that_do_not_move_rule_out_a_model_that_moves():
    rng = np.random.default_rng(0)
    still = bf.Tracks.from_positions(rng.uniform(0, 99, (30, 2)) + rng.normal(0, 0.1, (40, 30, 2)))
    result = bf.fit(still, models="random-walk,migration", **QUIET)
    assert runs_of(result) == {"random-walk": (100, True)}
    assert result.models["random-walk"].is_ruled_out


def test_a_repeated_command_works_only_if_something_has_changed(tmp_path, monkeypatch, capsys):
    data, out, fits = tmp_path / "tracks.csv", tmp_path / "out", []
    walker_tracks(cells=12, frames=12).to_dataframe().to_csv(data, index=False)
    whole_fit = fitting._fit
    monkeypatch.setattr(fitting, "_fit", lambda *a, **k: fits.append(1) or whole_fit(*a, **k))

    def printed(*options):
        given = ["--models", "random-walk", "--runs", "5", "--workers", "1", *options]
        main(["fit", str(data), "-o", str(out), *given])
        return capsys.readouterr().out

    assert (printed() == printed(), len(fits)) == (True, 1)
    (out / "report.html").unlink()
    printed()
    assert (len(fits), (out / "report.html").exists()) == (2, True)
    next(out.glob("bank/random-walk/prior*/*.nc")).unlink()
    printed()
    printed("--time-unit", "min")
    assert len(fits) == 4

import json
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bettifit as bf
from bettifit.io.sample_sheet import is_sheet, read_sheet
from bettifit.models import find_model
from bettifit.studies.conditions.design import Design
from bettifit.studies.conditions.experiment import movies_of
from bettifit.studies.fit.problem import one_for_each_bank
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.measure.settings import MeasureSettings
from bettifit.studies.plate.policies import Plate
from bettifit.studies.plate.readouts import PARAMETERS_RISK, READOUTS_RISK, name_in_a_plate
from bettifit.studies.plate.wells import problems_of

SHEET = """file,condition,well,day
0.csv,=drug,A1,1
1.csv,=drug,A2,1
2.csv,DMSO,B1,1
3.csv,DMSO,B2,1
4.csv,=drug,A1,2
5.csv,DMSO,B1,2
"""
MIDDLE = "A2,1\n2.csv,DMSO,B1,1\n3.csv,DMSO,B2,1\n4.csv,=drug,A1,2"
SPEEDS = [0.4, 0.42, 1, 1.05, 0.6, 1.5, 1.45, 40]  # the second day is faster
PRIORS = {"noise": 0, "localisation": 0, "jitter": 0}
QUICK = {"models": "crawling", "priors": PRIORS, "runs": 120, "fresh_runs": 60}
QUICK |= {"workers": 1, "progress": False}


def crawlers(speed, seed, interval=0.25, frames=12):
    shape = {"cells": 20 + seed, "frames": frames, "field": (20, 20), "walls": "periodic"}
    parameters = {"speed": speed, "persistence": 3, "noise": 0}
    return bf.simulate("crawling", parameters, seed, interval=interval, **shape)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plate")
    for k, speed in enumerate(SPEEDS):
        movie = crawlers(min(speed, 2), k).to_dataframe()
        movie["t"] /= max(speed / 2, 1)
        movie.to_csv(folder / f"{k}.csv", index=False)
    shutil.copy(folder / "0.csv", folder / "copy.csv")
    (folder / "empty").mkdir()
    pooled = [pd.read_csv(folder / f"{k}.csv").assign(well=f"A{k}") for k in range(2)]
    pd.concat(pooled).to_csv(folder / "pooled.csv", index=False)
    (folder / "plate.csv").write_text(SHEET)
    return folder


@pytest.fixture(scope="module")
def fitted(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        return bf.fit(folder / "plate.csv", output=folder / "out", **QUICK)


def sheet_of(folder, text, name="other.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def layout_of(folder, text, control=None):
    return Design.of(read_sheet(sheet_of(folder, text)), MeasureSettings(control=control))


@pytest.mark.slow
def test_a_slower_drug_is_found_across_days(fitted):
    changes = fitted.comparisons["=drug"]
    for name in ("speed", "measured speed"):
        assert changes[name].verdict == "lower"
        assert changes[name].change == pytest.approx(0.4, rel=0.12)
    assert not changes["persistence"].claimed
    assert fitted.wells["speed"].tolist() == pytest.approx(SPEEDS[:6], rel=0.12)
    assert fitted.answer.startswith("With =drug, against DMSO, speed is ")
    assert "The control is DMSO" in fitted.answer
    assert fitted.verdict == "crawling"


@pytest.mark.slow
def test_each_well_is_tested_as_a_single_movie_is(fitted):
    assert all(list(fit.inference.matches) == ["crawling"] for fit in fitted.fits.values())
    assert fitted.movies["movie-3"].models["crawling"].goodness is fitted.tests[2]


@pytest.mark.slow
def test_the_measures_of_speed_are_declared_and_not_guessed_from_names(fitted):
    assert [m.name for m in fitted.measures if m.quantity.is_speed] == ["speed", "measured speed"]
    speeds = [p.name for p in find_model("run-and-tumble").parameters if p.is_speed]
    assert speeds == ["propulsion"]


@pytest.mark.slow
def test_the_folder_holds_it_all_with_text_as_text(folder, fitted):
    out = folder / "out"
    assert json.loads((out / "result.json").read_text()) == fitted.to_dict()
    for table in ("changes.csv", "wells.csv"):
        assert pd.read_csv(out / table)["condition"][0] == "'=drug"
    with xr.open_dataset(out / "posterior.nc", group="posterior", engine="h5netcdf") as draws:
        assert (draws["speed"].median("draw")[0, :4] < 0.7).values.tolist() == [1, 1, 0, 0]
    assert "=drug against DMSO" in (out / "report.html").read_text()


@pytest.mark.slow
def test_it_keeps_its_stored_fields_and_shows_in_a_notebook(fitted, stored_result):
    old, new = stored_result("plate"), fitted.to_dict()
    assert old.keys() <= new.keys()
    assert old["comparisons"]["drug"]["speed"].keys() <= new["comparisons"]["=drug"]["speed"].keys()
    assert "<td>lower</td>" in fitted._repr_html_()


@pytest.mark.slow
def test_a_plate_is_exported(folder, fitted, command, undrawn):
    assert command("export", folder / "out", "-o", folder / "paper")[0] == 0
    drawn = pd.read_csv(folder / "paper/figures/wells-speed.csv").iloc[:, -1]
    assert drawn.tolist() == pytest.approx(fitted.wells["speed"].tolist())
    assert "with the day as a block" in (folder / "paper/methods.md").read_text()


@pytest.mark.slow
def test_it_resumes_whatever_the_order_and_the_control(folder, fitted):
    before = sorted((folder / "out/bank").rglob("*.nc"))
    table = pd.read_csv(folder / "plate.csv")[::-1]
    table["file"] = [folder / name for name in table["file"]]
    again = bf.fit(table, bank=folder / "out/bank", control=" =DRUG", **QUICK)
    assert sorted((folder / "out/bank").rglob("*.nc")) == before
    ratio = fitted.comparisons["=drug"]["speed"].change
    assert again.comparisons["DMSO"]["speed"].change == pytest.approx(1 / ratio, rel=1e-4)


@pytest.mark.slow
def test_a_further_well_reuses_the_others_runs_from_the_prior(folder, fitted):
    sheet = sheet_of(folder, SHEET + "6.csv,DMSO,B2,2\n")
    trial = bf.dry_run(sheet, bank=folder / "out/bank", **QUICK)
    from_the_prior, around_estimates, to_match = 18, 9, 7 * 50
    assert trial.models["crawling"].planned == from_the_prior + 7 * (around_estimates + to_match)
    assert trial.notes[0] == "The plate has 7 wells, on 2 days: 4 of DMSO, 3 of =drug."


@pytest.mark.slow
def test_a_folder_is_not_given_to_fewer_wells_or_another_seed(folder, fitted):
    fewer = sheet_of(folder, SHEET.replace("3.csv,DMSO,B2,1\n", ""))
    with pytest.raises(bf.InputError, match="wells that this sheet lacks"):
        bf.fit(fewer, output=folder / "out", **QUICK)
    with pytest.raises(bf.InputError, match="seed is 0 there"):
        bf.fit(folder / "plate.csv", output=folder / "out", seed=1, **QUICK)


@pytest.mark.slow
def test_a_study_file_an_array_and_the_default_model(folder, command, undrawn):
    study = folder / "study.toml"
    assert command("init", folder / "plate.csv", "-o", study)[0] == 0
    written = tomllib.loads(study.read_text())
    assert [written[k] for k in ("control", "models")] == ["DMSO", ["mechanisms", "migration"]]
    options = {"mechanisms": "polar=ask", "runs": 12, "fresh_runs": 20, "priors": PRIORS}
    out = folder / "array"
    assert bf.plan_bank(folder / "plate.csv", output=out, progress=False, **options).runs == 192
    assert bf.fill_bank(out, progress=False) == 192
    planned = set(out.glob("bank/*"))
    status, text, _ = command("fit", out / "array.toml", "--workers", 1, "--quiet")
    assert (status, set(out.glob("bank/*"))) == (0, planned)
    assert text.startswith("With =drug, against DMSO, ")
    assert "too few runs to test" in text
    assert "has polar" in pd.read_csv(out / "wells.csv")


def test_the_preset_shares_one_bank(tmp_path):
    movies = [bf.simulate("dorsogna", {"C": 1.8, "L": 0.9}, seed) for seed in range(2)]
    request = FitRequest.of(FitSettings(preset="topaz", runs=50))
    (bank,) = one_for_each_bank(problems_of(movies, request, tmp_path))
    assert bank.runs_per_model == 50


@pytest.mark.slow
def test_types_on_a_plate_with_a_monoculture(folder, tmp_path):
    rows = pd.read_csv(folder / "plate.csv")
    for k, name in enumerate(rows["file"]):
        cells = pd.read_csv(folder / name)
        left = cells.groupby("track_id")["x"].transform("last") < 10
        second = left if rows["condition"][k] == "DMSO" else cells["track_id"] % 2 * (k > 0)
        cells.assign(type=np.where(second, "B", "A")).to_csv(tmp_path / name, index=False)
    rows["file"] = [tmp_path / name for name in rows["file"]]
    known = PRIORS | {"persistence_A": 3, "persistence_B": 3}
    few = {"models": "differential-motility", "priors": known, "runs": 48, "fresh_runs": 48}
    result = bf.fit(rows, **QUICK | few)
    lacking = result.wells[["speed_A", "speed_B", "sorting index"]].isna()
    assert lacking.sum().tolist() == lacking.iloc[0].tolist() == [0, 1, 1]
    assert result.comparisons["=drug"]["sorting index"].change < -0.4
    rows.loc[0, "file"] = folder / "0.csv"
    with pytest.raises(bf.InputError, match=r"0\.csv has none"):
        bf.fit(rows, **QUICK)


def readouts_of(movies, folder):
    """Return the readouts of a plate whose movies are of the conditions a and b in turn."""
    tables = [movie.assign(condition="ab"[k % 2]) for k, movie in enumerate(movies)]
    plate = Plate.read(tables, FitSettings(control="a", models="random-walk"))
    return plate.readouts(plate.problems(folder))


def test_measured_speed_is_over_the_same_time_at_any_frame_rate(tmp_path):
    movies = []
    for seed in range(2):
        quick = crawlers(1, seed, frames=31).to_dataframe()
        movies += [quick, quick.query("frame % 2 == 0").drop(columns="frame")]
    speed = readouts_of(movies, tmp_path).comparisons["b"]["speed"]
    assert speed.change == pytest.approx(1, abs=0.01)


def test_detections_without_ids_still_have_a_measured_speed(tmp_path):
    movies = [
        crawlers(1 / (1 + k % 2), k).to_dataframe().drop(columns="track_id") for k in range(4)
    ]
    speed = readouts_of(movies, tmp_path).comparisons["b"]["measured speed"]
    assert (speed.control_value, speed.value) == pytest.approx((1, 0.5), rel=0.1)


def test_readouts_keep_their_old_names_and_take_none_of_a_parameter():
    readouts = ["speed", "front_speed", "share_closed", "diffusion", "fmi_x"]
    assert [name_in_a_plate(name, ["diffusion"]) for name in readouts] == [
        *("measured speed", "front speed", "share closed", "measured diffusion", "fmi_x")
    ]


@pytest.mark.slow
def test_the_readouts_are_those_of_measure_and_their_first_verdicts_stand(folder, fitted):
    alone = bf.measure(folder / "plate.csv", progress=False).changes
    first = pd.read_csv(folder / "out/measures/changes.csv")
    final = fitted.changes.query("kind == 'readout'")
    assert list(final["measure"]) == ["measured speed", *alone["measure"][1:]]
    assert list(final["p_value"]) == pytest.approx(list(alone["p_value"]), nan_ok=True)
    assert list(final["adjusted_p"]) == pytest.approx(list(first["adjusted_p"]), nan_ok=True)
    assert "fmi_x" in fitted.to_dict()["movies"][0]["measures"]


@pytest.mark.slow
def test_parameters_and_readouts_together_run_a_risk_of_five_percent(fitted):
    changes = fitted.changes.query(
        "verdict in ['higher', 'lower', 'no clear change'] and low < high"
    )
    margins = changes[["change", "joint_high", "high"]].copy()
    margins[changes["scale"] == "ratio"] = np.log(margins[changes["scale"] == "ratio"])
    widening = (margins["joint_high"] - margins["change"]) / (margins["high"] - margins["change"])
    risks = 2 * stats.t.sf(widening * stats.t.isf(0.025, changes["freedom"]), changes["freedom"])
    by_kind = pd.Series(risks).groupby(changes["kind"].to_numpy()).sum()
    assert by_kind.to_dict() == pytest.approx(
        {"parameter": PARAMETERS_RISK, "readout": READOUTS_RISK}
    )
    assert by_kind.sum() == pytest.approx(0.05)


@pytest.mark.slow
def test_cells_that_follow_a_field_are_reported_before_anything_is_simulated(
    tmp_path, capsys, monkeypatch, undrawn
):
    def stop(*_):
        raise KeyboardInterrupt

    rng, tables = np.random.default_rng(0), []
    for k, name in enumerate(["control", "field"] * 3):
        steps = rng.normal([1.5 * (name == "field"), 0], 1, (20, 28, 2))
        movie = bf.Tracks.from_positions(rng.uniform(0, 200, (28, 2)) + steps.cumsum(axis=0))
        tables.append(movie.to_dataframe().assign(condition=name, well=k))
    settings = {"control": "control", "models": "random-walk", "workers": 1, "output": tmp_path}
    with monkeypatch.context() as patch:
        patch.setattr("bettifit.studies.fit.pipeline.fit_problems", stop)
        with pytest.raises(KeyboardInterrupt):
            bf.fit(tables, **settings)
    shown = capsys.readouterr().err
    assert "forward migration index along x is 0." in shown
    assert str(tmp_path / "measures/report.html") in shown
    assert {path.name for path in tmp_path.iterdir()} == {"measures"}

    result = bf.fit(tables[:-1], runs=40, fresh_runs=20, progress=False, **settings)
    assert result.comparisons["field"]["fmi_x"].verdict == "higher"
    assert "forward migration index along x is 0." in result.answer
    assert result.answer.count("The comparison covers") == 1
    assert 'id="superplots"' in (tmp_path / "report.html").read_text()
    assert (tmp_path / "measures/previous/1/report.html").exists()

    (tmp_path / "measures/per_track.csv").write_text("my notes")
    with pytest.raises(bf.InputError, match=r"per_track\.csv: this file has changed"):
        bf.fit(tables, **settings)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3.csv", "gone.csv", r"line 5: there is no file .*gone\.csv"),
        ("3.csv", "./empty/../0.csv", "line 2 and line 5: .* named twice"),
        ("3.csv", "copy.csv", "line 2 and line 5: .* the same movie twice"),
        ("3.csv", "pooled.csv", "pools 2 movies.*'A0', 'A1'"),
        ("3.csv", "7.csv", "different units"),
        ("3.csv,DMSO", "3.csv,DSMO", "line 5: DSMO has only one well"),
        (MIDDLE, "A2,1\n2.csv,DMSO,B2,2", "days are confounded"),
        (MIDDLE, "A2,3\n2.csv,DMSO,B2,1", "nearly confounded"),
        (MIDDLE, "a01,1\n2.csv,DMSO,B2,1", "2 movies count as one"),
        ("B2", "A1", "well A1 is both =drug and DMSO"),
        ("3.csv,DMSO", "3.csv,", "line 5: the condition is blank"),
        ("=drug", "dmso", "nothing to compare"),
        ("condition", "dose", "Add a column called condition"),
    ],
)
def test_a_faulty_sheet_is_refused_before_anything_is_written(folder, old, new, message):
    with pytest.raises(bf.InputError, match=message):
        bf.fit(sheet_of(folder, SHEET.replace(old, new)), output=folder / "none", **QUICK)
    assert not (folder / "none").exists()


def test_settings_that_do_not_suit_are_refused(folder):
    for data, settings, message in [
        (folder / "plate.csv", {"control": "water"}, "choose among '=drug', 'DMSO'"),
        (folder / "plate.csv", {"method": "abc"}, "cannot use the method abc"),
        ([folder / "plate.csv", folder / "0.csv"], {}, "Give it alone"),
        (folder / "0.csv", {"control": "DMSO"}, "no conditions to compare"),
    ]:
        with pytest.raises(bf.InputError, match=message):
            bf.fit(data, **QUICK | settings)


def test_a_sheet_is_read_as_people_type_it(folder):
    layout = layout_of(
        folder,
        "Scratch assay\n\n File Name ;Treatment;WELL;Date;Notes\n"
        ".\\0.csv;Drug 10 µM;1;2024-03-01 09:30;\n1.csv; drug 10µm;01;2024-03-01;second field\n"
        "2.csv;DRUG 10 µM;2;2024-03-01;\n;;;;\n"
        "3.csv;Vehicle;1;2024-03-01;\n4.csv;vehicle;2;2024-03-01;\n",
    )
    assert str(layout) == "4 wells: 2 of Vehicle, 2 of Drug 10 µM"
    assert layout.wells[0].rows == (0, 1)
    assert layout.notes[1].endswith("not used: Notes.")


@pytest.mark.parametrize(
    ("names", "control"),
    [(["a", "b"], "a"), (["DMSO + drug", "0.1% DMSO"], "0.1% DMSO"), (["wt", "Ctrl"], "Ctrl")],
)
def test_the_control_goes_by_its_name(folder, names, control):
    rows = "".join(f"{k}.csv,{name}\n" for k, name in enumerate(names * 2))
    assert layout_of(folder, "file,condition\n" + rows).control == control


def test_a_well_whose_tracks_were_shifted_to_one_origin_is_refused(folder):
    table = pd.read_csv(folder / "5.csv")
    table[["x", "y"]] -= table.groupby("track_id")[["x", "y"]].transform("first")
    table.to_csv(folder / "rose.csv", index=False)
    with pytest.raises(bf.InputError, match=r"rose\.csv.*shifted to one origin"):
        bf.fit(sheet_of(folder, SHEET.replace("5.csv", "rose.csv")), **QUICK)


def test_a_column_picks_from_a_pooled_file(folder):
    sheet = read_sheet(sheet_of(folder, "file,group,movie\npooled.csv,a,a1\n2.csv,b,\n"))
    assert [len(movie.frame) for movie in movies_of(sheet, {})] == [21 * 12, 22 * 12]


def test_tracks_that_name_their_file_and_condition_are_no_sheet(folder):
    tracks = pd.read_csv(folder / "0.csv").assign(file="a.tif", condition="DMSO")
    assert not is_sheet(tracks)
    odd = tracks[["x", "y", "file", "condition"]].rename(columns={"x": "u", "y": "v"})
    assert not is_sheet(odd, {"x": "u", "y": "v"})

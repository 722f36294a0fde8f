"""Folders that an earlier version wrote must still open, resume and export. make.py wrote them.

Stored numbers are compared exactly only where they are read, and not computed again.
"""

import json
import shutil
from html import escape
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from tests.stored.make import ARRAY, QUIET, digests, scratch, tumours

import bettifit as bf
from bettifit.bank import first_difference
from bettifit.bank.batches import read_batch
from bettifit.bank.store import read_plan
from bettifit.report.export_store import stored_in
from bettifit.report.gallery import load_drawings
from bettifit.studies.manifest import OutputManifest

STORED = Path(__file__).with_name("format-1")
KINDS = ["fit", "replicates", "plate", "phases", "calibrate", "necrosis", "wound"]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A copy to work in. Other tests draw the reports."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "lab"))
    for module in ("fit", "phases", "calibration", "necrosis", "wound"):
        monkeypatch.setattr(f"bettifit.report.{module}.write_report", lambda *_: None)


def stored(path):
    return json.loads((STORED / path).read_text("utf-8"))


def batches(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("bank/*/*/*.nc")}


def fields(value, path=""):
    """The path of every key, whatever its place in a list."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path)}
    items = value.items() if isinstance(value, dict) else ()
    return {path, *(field for key, item in items for field in fields(item, f"{path}/{key}"))}


def check_repeated(result, kind, heading):
    """The new result.json has all the fields of the old, and a notebook shows the result."""
    new = json.loads(Path(f"{kind}-out/result.json").read_text("utf-8"))
    assert new == result.to_dict()
    assert fields(stored(f"{kind}-out/result.json")) <= fields(new)
    assert escape(result.answer) in result._repr_html_()
    assert f"<th>{heading}</th>" in result._repr_html_()


def test_every_batch_gives_the_values_that_it_was_given():
    assert digests(STORED) == stored("digests.json")


@pytest.mark.usefixtures("lab")
@pytest.mark.parametrize(
    ("folder", "counts"),
    [("fit-out", (31, 0, 0)), ("phases-out", (3, 1, 0)), ("array", (2, 0, 2))],
)
def test_a_bank_is_counted_and_verified(folder, counts):
    status = bf.bank_status(folder)
    assert (status.done, status.failed, status.missing) == counts
    found = bf.verify_bank(folder, progress=False)
    assert (found.batches, found.damaged) == (len(batches(folder)), {})


@pytest.mark.usefixtures("lab")
def test_a_fit_resumes_and_grows(capsys):
    """Its 30 runs still serve, unless the plan has been revised. Then all are made again."""
    before = batches("fit-out")
    result = bf.fit("fit.toml", runs=31, **QUIET)
    after = batches("fit-out")
    assert before.items() <= after.items()
    old, new = (read_plan(lab / "fit-out/bank") for lab in (STORED, Path()))
    difference = first_difference(old.runs_of("random-walk"), new.runs_of("random-walk"))
    is_revised = bool(difference or any(stage.edition for stage in new.stages))
    # A predictive stage is named after posterior draws, which rounding may change.
    added = sorted(path for path in after.keys() - before.keys() if path.match("prior*/*"))
    made = [run.index for path in added for run in read_batch(path)]
    assert made == (list(range(31)) if is_revised else [30])
    assert {path.parent.name == "prior" for path in added} == {not is_revised}
    assert capsys.readouterr().err.count("bettifit has been revised") == is_revised
    status = bf.bank_status("fit-out")
    priors = [own.done + own.failed for own in status.stages if own.stage.kind == "prior"]
    assert (priors, status.missing) == ([30, 31] if is_revised else [31], 0)
    found = bf.verify_bank("fit-out", progress=False)
    assert (found.batches, found.damaged) == (len(after), {})
    check_repeated(result, "fit", "median")


@pytest.mark.usefixtures("lab")
@pytest.mark.parametrize("lost", ["tracks", "grid-*"])
def test_a_sweep_resumes_from_its_summaries_or_from_a_programs_tracks(lost, monkeypatch):
    monkeypatch.setattr("bettifit.custom.child_process.run", lambda *_: pytest.fail("it ran again"))
    shutil.rmtree(next(Path("phases-out/bank/ring").glob(lost)))
    result = bf.phases("phases.toml", **QUIET)
    assert [len(sim.last) for sim in result.simulations] == [6, 9, 12]
    assert [sim.last[0].tolist() for sim in result.simulations] == [[15, 8]] * 3
    assert result.failures == stored("phases-out/result.json")["failures"] != {}
    check_repeated(result, "phases", "phase")


@pytest.mark.usefixtures("lab")
def test_a_calibration_resumes():
    before = batches("calibrate-out")
    result = bf.calibrate("calibrate.toml", **QUIET)
    assert batches("calibrate-out") == before
    old = stored("calibrate-out/result.json")
    assert old["low"] < result.estimate < old["high"]
    check_repeated(result, "calibrate", "97.5%")


@pytest.mark.usefixtures("lab")
def test_studies_without_a_bank_are_repeated_in_their_folders():
    check_repeated(bf.necrosis(tumours(), output="necrosis-out", **QUIET), "necrosis", "disorder")
    check_repeated(bf.wound(scratch(), "wound-out"), "wound", "front_speed")


@pytest.mark.usefixtures("lab")
@pytest.mark.parametrize("planned_again", [False, True])
def test_an_array_is_finished(planned_again, monkeypatch):
    before = batches("array")
    assert bf.bank_status("array").unfinished == [range(2, 3)]
    if planned_again:
        bf.plan_bank(study="calibrate", output="array", **ARRAY, progress=False)
    else:  # which only the version that planned it may do
        version = stored("array/array.json")["version"]
        monkeypatch.setattr("bettifit.studies.array.parts.version", lambda _: version)
    assert bf.fill_bank("array", **QUIET) == 4
    after = batches("array")
    assert before.items() <= after.items()
    assert [path.name for path in after.keys() - before.keys()] == ["0000001-0000001.nc"] * 2


@pytest.mark.usefixtures("lab", "undrawn")
def test_a_fit_is_exported_and_agrees_with_its_draws():
    table = pd.read_csv(bf.export("fit-out", progress=False) / "tables/parameters.csv")
    medians = dict(zip(table["parameter"], table["median"], strict=True))
    with xr.open_dataset("fit-out/posterior.nc", group="posterior", engine="h5netcdf") as draws:
        assert medians == pytest.approx({name: float(draws[name].median()) for name in draws})


@pytest.mark.parametrize("kind", KINDS)
def test_every_claim_is_read_and_every_kind_of_figure_drawn(kind):
    folder = STORED / f"{kind}-out"
    OutputManifest.model_validate_json((folder / "study.json").read_bytes()).check(
        folder, ["result.json"]
    )
    charts = {chart.drawing: chart for chart in stored_in(folder).figures}.values()
    load_drawings(charts, folder)
    assert charts
    assert all(any(axes.has_data() for axes in chart.figure().axes) for chart in charts)

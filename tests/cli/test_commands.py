import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bettifit as bf

TINY = ["--models", "random-walk", "--runs", "3", "--workers", "1", "--quiet"]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, bettifit.cli; print({'numba', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_reading_a_table_does_not_wait_for_the_slow_parts_of_scipy(tracks_file):
    code = "import sys, bettifit as bf; bf.inspect(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tracks_file], text=True).split()
    assert not {"scipy.ndimage", "scipy.stats", "numba"} & set(loaded)


def test_inspect_says_what_was_read(command, tracks_file):
    facts = json.loads(command("inspect", tracks_file, "--json", "--length-unit", "um")[1])
    expected = {"detections": 960, "tracks": 40, "frames": 24, "dimensions": 2, "length_unit": "µm"}
    assert expected.items() <= facts.items()
    assert "960, of which 0 untracked" in command("inspect", tracks_file)[1]


def test_simulate_writes_what_python_gives_and_never_overwrites(command, tmp_path):
    arguments = ["simulate", "dorsogna", "C=2", "L=0.5", "--frames", 5, "-o", tmp_path / "a.csv.gz"]
    assert command(*arguments)[0] == 0
    expected = bf.simulate("dorsogna", {"C": 2, "L": 0.5}, frames=5)
    assert np.array_equal(bf.read_tracks(tmp_path / "a.csv.gz").positions, expected.positions)
    before = snapshot(tmp_path)
    assert command(*arguments, "--seed", 1)[0] == 2
    assert snapshot(tmp_path) == before
    assert command(*arguments, "--seed", 1, "--overwrite")[0] == 0
    assert snapshot(tmp_path) != before


def test_crocker_writes_what_python_gives(command, tracks_file, tmp_path):
    for name in ("crocker.nc", "crocker.csv"):
        command("crocker", tracks_file, "-o", tmp_path / name)
    expected = bf.crocker(tracks_file)
    xr.testing.assert_identical(xr.load_dataarray(tmp_path / "crocker.nc"), expected)
    assert np.array_equal(pd.read_csv(tmp_path / "crocker.csv").betti, expected.values.ravel())


@pytest.mark.slow
def test_a_study_file_and_options_give_the_same_fit(command, tracks_file, tmp_path):
    (tmp_path / "cells.csv").write_bytes(tracks_file.read_bytes())
    (tmp_path / "study.toml").write_text(
        'data = "cells.csv"\nmodels = ["random-walk"]\nruns = 50\n[priors]\nrandom-walk.speed = 9\n'
    )
    assert (
        command(
            "fit", tmp_path / "study.toml", "--prior", "speed=[1,2]", "--runs", 3, "--workers", 1
        )[0]
        == 0
    )
    status, printed, _ = command(
        "fit", tracks_file, *TINY, "--prior", "speed=uniform(1,2)", "-o", tmp_path / "b"
    )
    assert status == 0
    assert "too small to tell" in printed
    a, b = (
        json.loads((tmp_path / name / "result.json").read_text()) for name in ("study-out", "b")
    )
    assert a["models"] == b["models"]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda t: "", [], "empty"),
        (lambda t: t.drop(columns="y"), [], "no column for y|'y'"),
        (lambda t: t.astype({"x": str}).replace({"x": {str(t.x[50]): "1O.5"}}), [], "1O.5"),
        (lambda t: t.query("frame == 3"), [], "a single frame"),
        (lambda t: t.query("track_id < 2"), ["--models", "vicsek"], "under 5 cells"),
        (lambda t: t.assign(track_id=t.track_id + 99 * (t.frame % 2)), [], "no cell is followed"),
        (lambda t: t.assign(x=t.track_id, y=t.track_id % 7), [], "no cell moves"),
        (lambda t: t.assign(z=t.x), ["--models", "alignment-topaz"], "2D only"),
        (lambda t: t.assign(z=t.x), ["--preset", "topaz"], "these tracks are 3D"),
        (lambda t: t, ["--models", "dorsogna,boids"], "Unknown model 'boids'"),
        (lambda t: t, ["--prior", "C=uniform(3,0.1)"], "prior of C: .* is reversed"),
        (lambda t: t, ["--prior", "L=norm(1,1)"], "L .* must be above 0"),
        (lambda t: t, ["--prior", "Q=1"], "no.* constant 'Q'|a constant 'Q'"),
        (lambda t: t, ["--prior", "noise=0"], "dorsogna.noise or alignment.noise or vicsek.noise"),
        (lambda t: t, ["--bank", Path(__file__) / "bank"], "this is a file"),
        (lambda t: t, ["--runs", "0"], "runs cannot be 0"),
        (lambda t: t, ["--runs", "many"], "many"),
        (lambda t: t, ["--preset", "topaz"], "topaz preset assumes"),
    ],
)
def test_a_mistake_exits_2_with_one_message_and_writes_nothing(
    command, small_swarm, tmp_path, change, options, cause
):
    content = change(small_swarm())
    (tmp_path / "in.csv").write_text(
        content if isinstance(content, str) else content.to_csv(index=False)
    )
    before = snapshot(tmp_path)
    status, printed, error = command(
        "fit", tmp_path / "in.csv", *options, "--quiet", "-o", tmp_path / "out"
    )
    assert (status, printed, error.count("\n")) == (2, "", 1)
    assert re.search(cause, error)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('data = "a.csv"\nrun = 5', "no setting 'run'"),
        ('data = "a.csv"\n[priors]\nC = [3, 1]', "reversed"),
        ("runs = 5", "no data are named"),
        ("data = a.csv", "not valid TOML.*line 1"),
    ],
)
def test_a_wrong_study_file_is_named(command, tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text)
    status, _, error = command("fit", tmp_path / "study.toml")
    assert status == 2
    assert re.search(f"study.toml: .*{cause}", error)


@pytest.mark.usefixtures("undrawn")
@pytest.mark.slow
def test_a_folder_that_holds_a_different_study_is_left_alone(
    command, small_swarm, tracks_file, tmp_path
):
    out, other = tmp_path / "out", tmp_path / "other.csv"
    small_swarm(1).to_csv(other, index=False)
    assert command("fit", tracks_file, *TINY, "-o", out)[0] == 0
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("my own")
    before = snapshot(tmp_path)
    for arguments, cause in [
        ([other, *TINY, "-o", out], "of other data"),
        ([tracks_file, *TINY, "--seed", 1, "-o", out], "seed is 0 there and 1 here"),
        ([tracks_file, *TINY, "--prior", "speed=1", "-o", out], "priors.speed"),
        ([tracks_file, "--models", "vicsek", "-o", out], "includes the model random-walk"),
        ([tracks_file, *TINY, "-o", tmp_path / "mine"], "report.html"),
    ]:
        status, _, error = command("fit", *arguments)
        assert status == 2
        assert re.search(f"different study.*{cause}|{cause}.*different study", error)
    assert snapshot(tmp_path) == before


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.usefixtures("undrawn")
@pytest.mark.slow
def test_ctrl_c_keeps_the_finished_runs_and_the_same_command_resumes(
    command, tracks_file, tmp_path
):
    arguments = ["fit", tracks_file, "--models", "random-walk", "--workers", "2", "-o", tmp_path]
    running = subprocess.Popen(
        [sys.executable, "-m", "bettifit", *arguments, "--runs", "20000", "--quiet"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background of a shell would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )

    def batches():
        files = tmp_path.glob("bank/*/prior/0*.nc")
        return dict(map(int, file.stem.split("-")) for file in files)

    while running.poll() is None and not (0 in batches() and len(batches()) > 1):
        time.sleep(0.05)
    os.killpg(running.pid, signal.SIGINT)
    _, error = running.communicate(timeout=60)
    assert (running.returncode, error.count("\n")) == (130, 1), error
    assert "the same command resumes" in error
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("bank/*/prior/0*.nc")}
    first_missing = min({last + 1 for last in batches().values()} - batches().keys())
    status, _, error = command(*arguments, "--runs", first_missing + 1)
    assert status == 0
    assert f"Resuming: {first_missing:,} of" in error
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())


@pytest.mark.slow
def test_the_demo_finds_the_model_that_made_its_data(command, tmp_path):
    status, printed, _ = command("demo", "-o", tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert (status, result["verdict"]) == (0, "alignment")
    assert result["answer"] in printed
    assert result["models"]["alignment"]["parameters"]["W"]["median"] == pytest.approx(
        0.05, rel=0.2
    )


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_a_closed_pipe_ends_the_command_quietly(command, tracks_file):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, redirect_stdout(pipe):
        assert command("inspect", tracks_file) == (141, "", "")

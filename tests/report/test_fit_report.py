"""What the report of a fit marks, and what its export leads with."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from tests.walkers import towards, walkers

import bettifit as bf
from bettifit.report.drawings.plate import draw_ratios
from bettifit.report.export_store import stored_in
from bettifit.report.page import tidy
from bettifit.report.player import GRID

FAR = 500  # from the origin, so that the file's coordinates are not the set-up's


def fitted(folder, pull):
    tracks = bf.Tracks.from_positions(walkers(cells=40, frames=30, pull=pull) + FAR, dt=2)
    result = bf.fit(tracks, models="migration", runs=4, output=folder, workers=1, progress=False)
    return result, {chart.name: chart for chart in stored_in(folder).figures}


@pytest.mark.usefixtures("undrawn")
def test_a_drift_is_marked_and_the_export_leads_with_it(tmp_path):
    _, charts = fitted(tmp_path, lambda *_: [0, -0.6])
    ((x, y, to_x, to_y, label),) = charts["tracks"].labels["arrows"]
    assert (np.arctan2(to_y - y, to_x - x), label) == (pytest.approx(-np.pi / 2, abs=0.2), "")
    panels = [name for name, chart in charts.items() if chart.is_panel]
    assert panels[:3] == ["tracks", "simulated tracks", "fitted fmi_y over time"]
    paper = bf.export(tmp_path, progress=False)
    assert "`figure`: (A) The tracks" in (paper / "captions.md").read_text("utf-8")
    assert [file.name for file in paper.rglob("*.png")] == ["figure.png"]


@pytest.mark.usefixtures("undrawn")
def test_a_source_is_marked_on_the_tracks_and_in_the_player(tmp_path):
    place = np.median(walkers(cells=40, frames=30)[0], axis=0)
    result, charts = fitted(tmp_path, towards(place, 0.6))
    marked, setup = charts["tracks"].labels["source"], result.movie.prepared.setup
    assert marked[:2] == pytest.approx(place + FAR, abs=0.1 * max(setup.field))
    page = (tmp_path / "report.html").read_text("utf-8")
    player = json.loads(re.search(r'<script id="movies"[^>]*>(.*?)</script>', page)[1])
    in_player = np.array(player["source"][:2]) * max(setup.field) / GRID + setup.corner
    assert in_player == pytest.approx(marked[:2])


def test_an_interval_that_is_cut_off_ends_in_an_arrow():
    ends = ("low", 0.9), ("high", 1.2), ("joint low", [0.8, 0.5]), ("joint high", [1.3, 900])
    table = tidy(("measure", ["a", "b"]), ("kind", "readout"), ("ratio", 1.1), *ends)
    (axes,) = draw_ratios("changes", "", table, "red").figure().axes
    arrows = [(line.get_marker(), *line.get_xydata()[0]) for line in axes.lines[1:]]
    assert arrows == [(">", axes.get_xlim()[1], 1)]


def test_the_drawings_load_without_any_study():
    """Importing a study would take longer than the whole export does."""
    code = (
        "import sys, bettifit.report.export\n"
        "from bettifit.report.drawings import checks, fit, measure, pairs, plate\n"
        "assert not {'numba', 'scipy.special', 'sklearn', 'xarray'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

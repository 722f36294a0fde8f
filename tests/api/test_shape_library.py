"""Crockers that can be subtracted, diagrams of tables, their plots, and runs from a given start."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from tests.walkers import walker_tracks

import bettifit as bf

POINTS = np.random.default_rng(0).uniform(0, 50, (30, 2))
WALK = "random-walk", {"speed": 1, "persistence": 2}


def are_equal(diagrams, others):
    return all(map(np.array_equal, diagrams, others))


@pytest.mark.parametrize(
    "names", [("x", "y"), ("POSITION_X", "POSITION_Y"), ("X (µm)", "Y (µm)"), ("posX", "posY")]
)
def test_only_the_positions_of_a_table_count(names):
    table = pd.DataFrame(POINTS, columns=names).assign(frame=np.arange(30), kind="a", area=7.0)
    assert are_equal(bf.rips(table), bf.rips(POINTS))
    assert [loop.birth for loop in bf.loops(table)] == [loop.birth for loop in bf.loops(POINTS)]


def test_tracks_and_tables_of_features_are_points_too():
    assert are_equal(bf.rips(bf.Tracks.from_positions(POINTS[None])), bf.rips(POINTS))
    assert are_equal(bf.rips(pd.DataFrame(POINTS, columns=["PC1", "PC2"])), bf.rips(POINTS))


@pytest.mark.parametrize("names", [("frame", "row", "col"), ("x_nucleus", "x_cell", "y")])
def test_a_table_whose_positions_are_in_doubt_is_refused(names):
    with pytest.raises(bf.InputError, match="Pass only the columns of the positions"):
        bf.rips(pd.DataFrame(np.eye(3), columns=names))


@pytest.mark.parametrize("part", [lambda crocker: crocker, lambda crocker: crocker["scale"]])
def test_a_crocker_on_the_scales_of_another_is_in_the_same_lengths(part):
    tracks = walker_tracks()
    first = bf.crocker(tracks)
    # A cell far away stretches the field, but only adds one cluster at these scales.
    table = tracks.to_dataframe()
    stray = table[table.track_id == table.track_id[0]].assign(track_id=999).eval("x = x + 2000")
    difference = bf.crocker(pd.concat([table, stray]), scales=part(first)) - first
    assert difference.shape == first.shape
    assert [np.unique(difference.sel(dim=dim)).tolist() for dim in (0, 1)] == [[1], [0]]


def test_scales_can_be_lengths(tmp_path, command):
    tracks = walker_tracks()
    untracked = replace(tracks, track=np.full(len(tracks.frame), -1), track_ids=None)
    betti = bf.crocker(untracked, scales=[5, 15, 25], scale_length=1).sel(frame=3)
    diagrams = bf.rips(tracks.positions[tracks.frame == 3])
    assert betti.T.values.tolist() == [
        bf.betti_curve(d, scales=[5, 15, 25]).tolist() for d in diagrams
    ]
    with pytest.raises(bf.InputError, match="rising numbers"):
        bf.crocker(tracks, scales=[2, 1])
    with pytest.raises(bf.InputError, match="same units"):
        bf.crocker(replace(tracks, length_unit="mm"), scales=bf.crocker(tracks))


def test_the_command_takes_the_scales_of_a_file(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        walker_tracks(seed).to_dataframe().to_csv(f"{seed}.csv", index=False)
    command("crocker", "0.csv", "-o", "0.nc")
    command("crocker", "1.csv", "--scales", "0.nc", "-o", "1.nc")
    first, second = (xr.load_dataarray(f"{seed}.nc", engine="h5netcdf") for seed in (0, 1))
    assert ((second - first).shape, second.attrs) == (first.shape, first.attrs)
    assert "no crocker" in command("crocker", "1.csv", "--scales", "0.csv", "-o", "2.nc")[2]


def test_the_plots_show_every_bar():
    components, loops = diagrams = bf.rips(POINTS)
    _, clusters, holes, _ = bf.plot_diagram(diagrams).axes[0].lines
    assert (len(clusters.get_xdata()), holes.get_xydata()) == (30, pytest.approx(loops))
    lines = bf.plot_barcode(diagrams).axes[0].collections
    assert [len(each.get_segments()) for each in lines] == [len(components), len(loops)]
    figure = Figure()
    assert bf.plot_diagram(np.empty((0, 2)), ax=figure.subplots()) is figure


def test_a_difference_of_crockers_is_drawn_around_zero():
    first = bf.crocker(walker_tracks(0))
    figure = bf.plot_crocker(bf.crocker(walker_tracks(1), scales=first) - first)
    assert sum(figure.axes[0].collections[0].get_clim()) == 0
    with pytest.raises(bf.InputError, match="scales of the first"):
        bf.plot_crocker(bf.crocker(walker_tracks(1)) - first)


def test_a_simulation_starts_from_given_cells():
    run = bf.simulate(*WALK, start=POINTS + 300, frames=4, walls="reflect")
    assert (run.positions[run.frame == 0], len(run.frame)) == (pytest.approx(POINTS + 300), 120)
    with pytest.raises(bf.InputError, match="outside the field"):
        bf.simulate(*WALK, start=POINTS, field=(10, 10))


def test_migration_runs_from_another_start():
    result = bf.fit(walker_tracks(), model="migration", runs=5, workers=1, progress=False)
    run = result.simulate(start=POINTS + 30)
    assert (run.positions[run.frame == 0], len(run.frame)) == (pytest.approx(POINTS + 30), 900)


def test_a_start_is_read_as_the_movie_was_and_may_reach_beyond_its_field(tmp_path):
    table, sister = (walker_tracks(seed, frames=8).to_dataframe() for seed in (0, 1))
    settings = {
        "pixel_size": 2,
        "runs": 5,
        "workers": 1,
        "progress": False,
        "output": tmp_path / "o",
    }
    for result in (bf.fit(table, model="random-walk", **settings), bf.load(tmp_path / "o")):
        run = result.simulate(start=sister.eval("x = x + 20"))
        first = run.positions[run.frame == 0].mean(axis=0)
        assert first == pytest.approx(
            2 * sister.query("frame == 0")[["x", "y"]].mean() + [40, 0], abs=2
        )

"""A snapshot's region of the map, and a user's own order parameter and start."""

import numpy as np
import pandas as pd
import pytest

import bettifit as bf

QUIET = {"workers": 1, "progress": False}
GRID = {"tightness": np.linspace(0.1, 1, 10), "idle": [1, 2, 3]}


def clumping(parameters, rng, scene):
    """Cells gather round a few places, and the second parameter does nothing."""
    homes = rng.uniform(scene.low, scene.high, (6, 2))[np.arange(len(scene.start)) % 6]
    start = rng.uniform(scene.low, scene.high, (scene.frames, *scene.start.shape))
    return start + 0.9 * parameters["tightness"] * (homes - start) + 0 * parameters["idle"]


@pytest.mark.slow
def test_a_region_is_narrow_along_what_matters_and_wide_along_what_does_not():
    setup = {"cells": 60, "frames": 10}
    runs = (bf.simulate(clumping, {"tightness": 0.8, "idle": 1}, seed=k, **setup) for k in range(8))
    result = bf.phases(list(runs), model=clumping, grid=GRID, replicates=4, **setup, **QUIET)
    placed = result.snapshots.dropna(subset="tightness_low")
    assert len(placed) >= 6
    assert ((placed.tightness_low <= 0.8) & (placed.tightness_high >= 0.8)).mean() >= 0.75
    assert (placed.tightness_high - placed.tightness_low).mean() < 0.4
    assert (placed.idle_high - placed.idle_low).mean() == 2
    assert "region of snapshot 1" in result.figures


def width(points):
    return np.ptp(points[:, 0])


def test_the_runs_take_a_start_and_are_ordered_by_a_function_of_ones_own(tmp_path, undrawn):
    start = pd.DataFrame(np.random.default_rng(0).uniform(48, 52, (30, 2)), columns=["x", "y"])
    start.to_csv(tmp_path / "start.csv", index=False)
    settings = {"model": "random-walk", "grid": {"speed": [0.01, 0.02, 3, 4]}, "groups": 2}
    settings |= {"constants": {"persistence": 2}, "field": (100, 100), "frames": 12, **QUIET}
    result = bf.phases(order=width, start=tmp_path / "start.csv", output=tmp_path / "o", **settings)
    assert result.runs.order[0] == pytest.approx(np.ptp(start.x), abs=0.5)  # they set out at 0.3
    assert result.summary.order.is_monotonic_increasing
    assert "map of order" in bf.load(tmp_path / "o").figures
    with pytest.raises(bf.InputError, match="into one number"):
        bf.phases(order=np.sort, start=start, **settings)

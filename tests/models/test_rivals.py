import numpy as np
import pytest
from numpy.random import SeedSequence

import bettifit as bf
from bettifit.data.setup import Cells, Setup
from bettifit.models import MODELS

FAR = (1e6, 1e6)


@pytest.mark.parametrize("persistence", [0.05, 1.0, 50.0])
@pytest.mark.parametrize("field", [FAR, (*FAR, 1e6)], ids=["2D", "3D"])
def test_a_random_walk_spreads_as_fuerth_s_formula_says(persistence, field):
    setup = Setup(
        field=field, interval=0.5, population=np.full(9, 4000), walls="wrap", start_speed=2
    )
    parameters = {"persistence": persistence, "speed": 2.0}
    movie = MODELS["random-walk"].simulate(parameters, setup, SeedSequence(0)).positions
    movie = movie.reshape(9, 4000, -1)
    for frame in (1, 8):
        elapsed = 0.5 * frame / persistence
        expected = 2 * 2**2 * persistence**2 * (elapsed + np.expm1(-elapsed))
        # A squared displacement is exponential, so 4,000 estimate its mean to 1.6%.
        squares = ((movie[frame] - movie[0]) ** 2).sum(axis=1)
        assert squares.mean() == pytest.approx(expected, rel=0.06)


def test_lone_vicsek_cells_spread_as_active_brownian_particles():
    parameters = {"speed": 2, "coupling": 3, "noise": 0.8, "radius": 1}
    movie = bf.simulate("vicsek", parameters, cells=2000, frames=13, field=FAR).positions
    squares = ((movie[-2000:] - movie[:2000]) ** 2).sum(axis=1)
    assert squares.mean() == pytest.approx(2 * 4 / 0.8**2 * (1.6 + np.expm1(-1.6)), rel=0.05)


@pytest.mark.parametrize(("walls", "aligned"), [("periodic", True), ("wrap", False)])
def test_two_vicsek_cells_align_at_the_stated_rate(walls, aligned):
    # They are neighbours only through the wall.
    angles = np.array([1.0, -1.0]) + np.pi / 2
    start = Cells(
        np.array([[0.5, 5], [19.5, 5]]), np.column_stack([np.cos(angles), np.sin(angles)])
    )
    setup = Setup(
        field=(20, 20), interval=0.02, population=np.full(52, 2), walls=walls, start=start
    )
    parameters = {"speed": 0.01, "coupling": 1.5, "noise": 0.0, "radius": 2.0}
    movie = (
        MODELS["vicsek"].simulate(parameters, setup, SeedSequence(0)).positions.reshape(52, 2, 2)
    )
    dx, dy = movie[51, 0] - movie[50, 0]
    expected = 2 * np.arctan(np.tan(0.5) * np.exp(-1.5 * 1.01)) if aligned else 1.0
    assert np.arctan2(dy, dx) - np.pi / 2 == pytest.approx(expected, abs=1e-3)

"""The built-in models in 3D."""

import itertools

import numpy as np
import pytest
from numpy.random import SeedSequence

import bettifit as bf
from bettifit.data.setup import Cells, Setup
from bettifit.models import MODELS

UNITS = {"length": 1.0, "time": 1.0, "speed": 1.2, "noise": 0.0, "alpha": 1.0}
QUIET = {
    "dorsogna": UNITS | {"C": 1.8, "L": 0.6},
    "alignment": UNITS | {"C": 1.8, "L": 0.6, "W": 0.1, "radius": 3.0},
    "vicsek": {"speed": 1.0, "coupling": 2.0, "noise": 0.0, "radius": 2.0},
}
FAR = (1e6, 1e6, 1e6)


def run(name, positions, velocities, field, walls="periodic", frames=8):
    start, population = Cells(positions, velocities), np.full(frames, len(positions))
    setup = Setup(field=tuple(field), interval=0.2, population=population, walls=walls, start=start)
    tracks = MODELS[name].simulate(QUIET[name], setup, SeedSequence(0))
    return tracks.positions.reshape(frames, len(positions), -1)


def scattered(field):
    rng, shape = np.random.default_rng(0), (40, len(field))
    return rng.random(shape) * field, rng.normal(0, 0.7, shape)


@pytest.mark.parametrize("name", QUIET)
def test_a_flat_start_without_noise_gives_the_2d_run(name):
    positions, velocities = scattered((9, 7))
    flat = run(name, positions, velocities, (9, 7))
    lifted = run(name, np.insert(positions, 2, 2, 1), np.insert(velocities, 2, 0, 1), (9, 7, 5))
    np.testing.assert_allclose(lifted, np.insert(flat, 2, 2, 2), atol=1e-4)


@pytest.mark.parametrize("name", QUIET)
@pytest.mark.parametrize("walls", ["periodic", "slab", "reflect"])
def test_swapping_axes_swaps_the_run(name, walls):
    field = np.array([9.0, 7.0, 2.0])
    positions, velocities = scattered(field)
    plain = run(name, positions, velocities, field, walls)
    for axes in map(list, itertools.permutations(range(3))):
        swapped = run(
            name, positions[:, axes].copy(), velocities[:, axes].copy(), field[axes], walls
        )
        np.testing.assert_allclose(swapped, plain[..., axes], atol=0.01)


def test_a_slab_reflects_across_its_shortest_side_and_wraps_along_the_others():
    heading = np.array([[0.8, 0, 0.6]])
    movie = run("vicsek", np.array([[8.5, 3, 1.7]]), heading, (9, 7, 2), "slab", frames=6)
    assert movie[-1, 0] == pytest.approx([0.3, 3, 1.7], abs=1e-5)


def test_vicsek_headings_fade_at_twice_the_noise_and_spread_evenly():
    parameters = {"speed": 2, "coupling": 3, "noise": 0.4, "radius": 1}
    movie = bf.simulate("vicsek", parameters, cells=2000, frames=13, field=FAR).positions
    squares = ((movie[-2000:] - movie[:2000]) ** 2).mean(axis=0)
    # 2,000 cells estimate each axis to 2.5%.
    assert squares == pytest.approx([2 * 4 / 0.8**2 * (1.6 + np.expm1(-1.6)) / 3] * 3, rel=0.08)


def test_added_cells_lie_evenly_on_a_sphere():
    start = Cells(np.full((1, 3), 50.0), np.zeros((1, 3)))
    population = np.array([1, 3001])
    setup = Setup(field=FAR, interval=1e-9, population=population, walls="wrap", start=start)
    walk = MODELS["random-walk"].simulate({"speed": 1, "persistence": 1}, setup, SeedSequence(0))
    offsets = walk.positions[2:] - 50
    assert np.linalg.norm(offsets, axis=1) == pytest.approx(1)
    # By Archimedes' theorem each coordinate is then uniform.
    np.testing.assert_allclose(np.sort(offsets.T), [np.linspace(-1, 1, 3000)] * 3, atol=0.07)


def test_what_has_no_meaning_in_3d_is_refused():
    with pytest.raises(bf.InputError, match="alignment-topaz is defined in 2D only"):
        bf.simulate("alignment-topaz", {"C": 1, "L": 1, "W": 0.1}, field=(5, 5, 5))
    with pytest.raises(bf.InputError, match="field"):
        bf.simulate("dorsogna", {"C": 1, "L": 1}, field=(5, 5, 5, 5))

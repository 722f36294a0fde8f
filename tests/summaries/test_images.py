"""The summaries of one image, against theory and against patterns that are built to differ."""

import numpy as np
import pytest
from scipy.special import gamma

from bettifit.summaries import diagram_vectors, patterns


def random_points(seed, count, sides):
    return np.random.default_rng(seed).uniform(0, sides, (count, len(sides)))


@pytest.mark.parametrize("sides", [(40.0, 15.0), (20.0, 16.0, 15.0)])
def test_random_points_have_a_pair_correlation_of_one_up_to_the_border(sides):
    sides = np.array(sides)
    each = [patterns.pair_correlation(random_points(k, 600, sides), sides) for k in range(20)]
    assert np.mean(each, axis=0)[2:] == pytest.approx(1, abs=0.05)  # the first hold few pairs


@pytest.mark.parametrize("sides", [(30.0, 3.0), (8.0, 8.0, 4.0)])
def test_nearest_neighbours_are_as_near_as_without_a_border(sides):
    sides, axes = np.array(sides), len(sides)
    each = [patterns.nearest_neighbours(random_points(k, 400, sides), sides) for k in range(30)]
    ball = np.pi ** (axes / 2) / gamma(axes / 2 + 1) * 400 / sides.prod()
    exact = (-np.log1p(-np.array(patterns.NEAREST_SHARES)) / ball) ** (1 / axes)
    assert np.mean(each, axis=0) == pytest.approx(exact, rel=0.04)


def test_unlike_neighbours_tell_mixed_types_from_sorted_ones():
    points = random_points(0, 800, (30, 30))
    mixed, halves = np.arange(800) % 2, (points[:, 0] > 15).astype(int)
    assert patterns.unlike_neighbours(points, mixed, 2) == pytest.approx(0.5, abs=0.06)
    assert patterns.unlike_neighbours(points, halves, 2).max() < 0.08


def test_a_shell_encloses_its_core_and_not_the_reverse():
    points = random_points(0, 500, (20, 20)) - 10
    radius = np.linalg.norm(points, axis=1)
    core, shell = points[radius < 5], points[(radius > 6) & (radius < 9)]
    assert diagram_vectors.enclosed_share(shell, core) == 1
    assert diagram_vectors.enclosed_share(core, shell) == 0


@pytest.mark.parametrize("count", [0, 1, 2, 4])
def test_next_to_no_cells_give_finite_values(count):
    points, sides = random_points(0, count, (9, 9)), np.array([9.0, 9.0])
    values = [
        patterns.pair_correlation(points, sides),
        patterns.nearest_neighbours(points, sides),
        patterns.reach(points, np.zeros((1, 2))),
        patterns.unlike_neighbours(points, np.zeros(count, int), 2).ravel(),
        diagram_vectors.diagram_vectors(points),
        [diagram_vectors.enclosed_share(points, points)],
    ]
    assert np.isfinite(np.concatenate(values)).all()

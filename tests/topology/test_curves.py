import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from bettifit._utils.errors import InputError
from bettifit.topology import MAX_POINTS, betti_curve, betti_curves, rips

RECTANGLE = [[0, 0], [3, 0], [3, 4], [0, 4]]

scale = st.integers(0, 5).map(float)  # Few values force ties.
bar = st.tuples(scale, scale | st.just(math.inf)).map(sorted)


def count_bars(bars, scales):
    return [sum(birth <= scale < death for birth, death in bars) for scale in scales]


def distances_of(points, turns):
    gaps = np.abs(turns[:, None] - turns)
    return cdist(points, points) + np.minimum(gaps, 1 - gaps)


def random_frame(rng, count, dimensions=2, steps=2**20):
    # Squares of these coordinates sum exactly, so no library can round them another way.
    points = rng.integers(0, steps, (count, dimensions)) / steps
    return points, rng.integers(0, steps + 1, count) / steps


def hitting(distances, rng, count):
    """Scales that are distances, and their neighbours one float below."""
    chosen = rng.choice(distances.ravel(), count // 2)
    return np.sort(np.concatenate([chosen, np.nextafter(chosen, 0)]))


SCALES = {
    "published": lambda distances, rng: np.nextafter(np.logspace(-2, 2, 200), 0),
    "coarse": lambda distances, rng: np.linspace(0, 0.6, 7),
    "one": lambda distances, rng: [0.3],
    "distances": lambda distances, rng: hitting(distances, rng, 100),
    "most that fit a byte": lambda distances, rng: hitting(distances, rng, 254),
    "one more": lambda distances, rng: np.linspace(0.01, 0.5, 255),
    "many": lambda distances, rng: hitting(distances, rng, 600),
    "extreme": lambda distances, rng: [-1, -0.0, 5e-324, 0.3, 0.3, np.finfo(float).max],
}


@given(st.lists(bar), st.lists(scale))
def test_betti_curve_matches_its_definition(bars, scales):
    assert betti_curve(bars, scales=scales).tolist() == count_bars(bars, scales)


@pytest.mark.parametrize(
    ("scales", "expected"),
    [([2, 3, 4, 5], [[4, 2, 1, 1], [0, 0, 1, 0]]), ([2], [[4], [0]]), ([], [[], []])],
)
def test_curves_of_a_rectangle(scales, expected):
    assert [betti_curve(bars, scales=scales).tolist() for bars in rips(RECTANGLE)] == expected
    assert betti_curves(RECTANGLE, starts=[0, 4], scales=scales)[0].T.tolist() == expected


def test_distances_are_not_rounded_to_single_precision():
    curves = betti_curves([[0, 0], [0.1, 0]], starts=[0, 2], scales=[np.nextafter(0.1, 0), 0.1])
    assert curves[0, :, 0].tolist() == [2, 1]


def test_headings_differ_the_short_way_round():
    turns = [0, 1, 0.125, 0.875]
    curves = betti_curves(np.zeros((4, 2)), starts=[0, 2, 4], scales=[0, 0.2, 0.25], turns=turns)
    assert curves[:, :, 0].tolist() == [[1, 1, 1], [2, 2, 1]]


@pytest.mark.parametrize("turn", [1e-12, 0.01, 0.125, 0.25, 0.3, 0.5 - 1e-9, 0.5])
def test_headings_in_space_differ_by_their_angle(turn):
    headings = [[0, 0, 3], [np.sin(2 * np.pi * turn), 0, np.cos(2 * np.pi * turn)]]
    scales = turn * np.array([1 - 1e-14, 1 + 1e-14])
    curves = betti_curves(np.zeros((2, 3)), starts=[0, 2], scales=scales, headings=headings)
    assert curves[0, :, 0].tolist() == [2, 1]


@pytest.mark.parametrize(("count", "dimensions", "steps"), [(70, 2, 2**20), (64, 2, 8), (45, 3, 4)])
@pytest.mark.parametrize("kind", SCALES)
def test_curves_equal_those_of_gudhis_bars(gudhi_bars, kind, count, dimensions, steps):
    rng = np.random.default_rng(count)
    points, turns = random_frame(rng, count, dimensions, steps)
    distances = distances_of(points, turns)
    scales = SCALES[kind](distances, rng)
    curves = betti_curves(points, starts=[0, count], scales=scales, turns=turns)
    assert curves[0].T.tolist() == [count_bars(bars, scales) for bars in gudhi_bars(distances)]


@pytest.mark.parametrize("spread", [1e-9, 0.1, 100])
@pytest.mark.parametrize("scales_hit", [2, 200])
def test_estimated_angles_in_space_never_cross_a_scale(spread, scales_hit):
    rng = np.random.default_rng(1)
    points, headings = rng.random((150, 3)) * 1e-12, rng.normal(1, spread, (150, 3))
    diagrams = rips(points, headings=headings)
    ends = np.concatenate(diagrams).ravel()
    scales = hitting(ends[np.isfinite(ends)], rng, scales_hit)
    curves = betti_curves(points, starts=[0, 150], scales=scales, headings=headings)
    assert curves[0].T.tolist() == [count_bars(bars, scales) for bars in diagrams]


def test_frames_may_be_split_between_calls_of_the_kernel(monkeypatch):
    points, turns = random_frame(np.random.default_rng(2), 140)
    options = {"starts": range(0, 141, 20), "scales": np.linspace(-0.2, 1, 13), "turns": turns}
    together = betti_curves(points, **options)
    monkeypatch.setattr("bettifit.topology.curves._PAIRS_PER_CALL", 1000)
    assert np.array_equal(betti_curves(points, **options), together)


@pytest.mark.parametrize("dimensions", [1, 2, 4])
def test_frames_of_any_size_leave_nothing_for_the_next(dimensions):
    counts = [300, 0, 1, 730, 2, 64, 65, 0, 513, 129]
    points, _ = random_frame(np.random.default_rng(0), sum(counts), dimensions)
    starts, scales = np.cumsum([0, *counts]), np.geomspace(0.005, 0.6, 40)
    curves = betti_curves(points, starts=starts, scales=scales)
    assert curves.dtype == np.int32
    for curve, frame in zip(curves, np.split(points, starts[1:-1]), strict=True):
        assert curve.T.tolist() == [count_bars(bars, scales) for bars in rips(frame)]


def test_no_frames():
    assert betti_curves(np.empty((0, 2)), starts=[0], scales=[1, 2]).shape == (0, 2, 2)


def test_curves_equal_the_published_crockers(shared_data):
    published = np.load(shared_data / "topaz" / "published_runs.npz")
    scales = np.nextafter(np.logspace(-2, 2, 200), 0)
    for movie, crocker in zip(published["positions"], published["crocker"], strict=True):
        dx, dy = (movie[20:] - movie[10:-10]).reshape(-1, 2).T
        turns = np.arctan2(dy, dx) / (2 * np.pi) % 1
        positions = movie[20:].reshape(-1, 2) / 25
        curves = betti_curves(positions, starts=300 * np.arange(101), scales=scales, turns=turns)
        assert np.array_equal(curves, crocker)


@pytest.mark.parametrize(
    ("diagram", "scales", "fault"),
    [
        ([0, 1], [1], "shape"),
        ([[0, 1]], 1, "shape"),
        ([[0, 1], [2, 1]], [1], r"diagram\[1\]"),
        ([[0, np.nan]], [1], "NaN"),
        ([[0, 1]], [np.nan], "NaN"),
    ],
)
def test_betti_curve_refuses_bad_input(diagram, scales, fault):
    with pytest.raises(InputError, match=fault):
        betti_curve(diagram, scales=scales)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"positions": np.full((4, 2), np.nan)}, "NaN"),
        ({"starts": []}, "whole numbers"),
        ({"starts": [0, 1.5]}, "whole numbers"),
        ({"starts": [0, 5]}, "between 0 and the 4 rows"),
        ({"starts": [-1, 4]}, "between 0 and the 4 rows"),
        ({"starts": [0, 3, 2]}, "never fall"),
        ({"scales": [2, 1]}, "increasing"),
        ({"scales": [1, np.inf]}, "finite"),
        ({"headings": np.ones((4, 2))}, "3 components"),
        ({"headings": np.eye(4, 3)}, r"headings\[3\] is zero"),
        ({"headings": np.full((4, 3), np.nan)}, "NaN"),
        ({"headings": np.ones((4, 3)), "turns": [0] * 4}, "not both"),
        ({"turns": [0, 0]}, "one heading for each"),
        ({"turns": [0, 0, 90, 0]}, r"turns\[2\] is 90"),
        ({"turns": [0, np.nan, 0, 0]}, r"turns\[1\] is nan"),
        ({"positions": np.zeros((MAX_POINTS + 1, 2)), "starts": [0, MAX_POINTS + 1]}, "too many"),
    ],
)
def test_betti_curves_refuses_bad_input(change, fault):
    with pytest.raises(InputError, match=fault):
        betti_curves(**{"positions": RECTANGLE, "starts": [0, 4], "scales": [1], **change})

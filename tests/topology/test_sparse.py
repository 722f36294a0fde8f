import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from bettifit._utils.errors import InputError, SimulationError
from bettifit.topology import betti_curves, curves, loops, rips
from bettifit.topology.inputs import MAX_DENSE
from bettifit.topology.vietoris_rips import sparse


def through_a_graph(function, *arguments, reach=1.0, **options):
    """Force the sparse way. A short first `reach` makes the graph grow, even among few points."""
    first_reach = sparse._first_reach
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse, "ALWAYS_DENSE", 0)
        patch.setattr(curves, "ALWAYS_LEVELS", 0)
        patch.setattr(sparse, "MAX_DENSE", 0)
        patch.setattr(sparse, "_WIDE_BOX", np.inf)
        patch.setattr(sparse, "_first_reach", lambda tree: reach * first_reach(tree))
        return function(*arguments, **options)


def as_lists(diagrams):
    return [sorted(bars.tolist()) for bars in diagrams]


def holed(rng, shape):
    points = rng.random(shape)
    return points[np.linalg.norm(points - 0.5, axis=1) > min(0.3, np.abs(points - 0.5).max() / 2)]


def colonies(rng, shape):
    home = rng.integers(0, 7, shape[0])
    return rng.random((7, shape[1]))[home] + rng.normal(size=shape) * 0.05 * 0.3 ** home[:, None]


SHAPES = {
    "even": lambda rng, shape: rng.random(shape),
    "holed": holed,
    "colonies": colonies,
    "strays": lambda rng, shape: rng.standard_cauchy(shape) / 20,
    "shell": lambda rng, shape: (p := rng.normal(size=shape)) / np.hypot.reduce(p, 1)[:, None],
    "lattice": lambda rng, shape: rng.integers(0, 16, shape) / 16,
    "holed lattice": lambda rng, shape: np.round(holed(rng, shape) * 20) / 20,
    "copies": lambda rng, shape: rng.integers(0, 4, shape) / 4,
    "near copies": lambda rng, shape: rng.integers(0, 6, shape) / 6 + rng.normal(0, 1e-16, shape),
    "a speck in a wide field": lambda rng, shape: rng.random(shape) * 1e-7 + np.eye(*shape),
    "tiny": lambda rng, shape: 1e-28 * holed(rng, shape),
    "vast": lambda rng, shape: 1e28 * holed(rng, shape),
    "far from 0": lambda rng, shape: 1e9 + holed(rng, shape),
}
HEADINGS = {
    "none": lambda rng, count: {},
    "turns": lambda rng, count: {"turns": rng.random(count)},
    "tied turns": lambda rng, count: {"turns": rng.integers(0, 9, count) / 8},
    "in space": lambda rng, count: {"headings": rng.normal(size=(count, 3))},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("headings", HEADINGS)
def test_a_graph_gives_the_bars_of_the_matrix(shape, headings):
    rng = np.random.default_rng([len(shape), len(headings)])
    for _ in range(14 if headings == "none" else 3):
        points = SHAPES[shape](rng, (rng.integers(2, 400), rng.choice([1, 2, 2, 2, 3])))
        options = HEADINGS[headings](rng, len(points))
        options["box"] = [None, None, 1, [np.inf, 1.1, 0.7][: points.shape[1]]][rng.integers(4)]
        options["threshold"] = [None, None, 0.125, 0.3125][rng.integers(4)]
        found = through_a_graph(rips, points, reach=rng.choice([0.03, 0.2, 1]), **options)
        assert as_lists(found) == as_lists(rips(points, **options))


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1, max_size=40),
    st.sampled_from([None, 0, 2, 5]),
)
def test_small_tied_clouds_give_the_bars_of_the_matrix(points, threshold):
    found = through_a_graph(rips, points, reach=0.05, threshold=threshold)
    assert as_lists(found) == as_lists(rips(points, threshold=threshold))


def test_bars_with_headings_equal_gudhis(gudhi_bars):
    cells = np.random.default_rng(0).integers(0, 2**20, (90, 3)) / 2**20
    points, turns = cells[:, :2], cells[:, 2]
    gaps = np.abs(turns[:, None] - turns)
    expected = gudhi_bars(cdist(points, points) + np.minimum(gaps, 1 - gaps))
    assert as_lists(rips(points, turns=turns)) == expected
    assert as_lists(through_a_graph(rips, points, turns=turns, reach=0.3)) == expected


@pytest.mark.parametrize("headings", ["none", "tied turns"])
@pytest.mark.parametrize("scales", [np.arange(-1, 7) / 16, [0], [-1], np.geomspace(0.01, 9, 40)])
def test_a_graph_gives_the_curves_of_the_matrix(headings, scales):
    rng = np.random.default_rng(1)
    points = SHAPES["lattice"](rng, (400, 2))
    options = {"starts": [0, 1, 1, 150, 400], "scales": scales, **HEADINGS[headings](rng, 400)}
    found = through_a_graph(betti_curves, points, **options)
    assert np.array_equal(found, betti_curves(points, **options))


def test_more_points_than_sixteen_bits_can_number():
    lattice = np.argwhere(np.ones((260, 260)))
    components, squares = rips(lattice, threshold=2)
    assert components[:, 1].tolist() == [1] * (260**2 - 1) + [np.inf]
    assert squares.tolist() == [[1, 2**0.5]] * 259**2


def test_points_that_crowd_a_graph_go_to_a_matrix(monkeypatch):
    points = np.random.default_rng(2).random((100, 2))
    expected = as_lists(rips(points))
    monkeypatch.setattr(sparse, "ALWAYS_DENSE", 0)
    assert as_lists(rips(points)) == expected


@pytest.mark.parametrize("limit", [("MAX_EDGES", 3000), ("MAX_ROW_BYTES", 20_000)])
def test_a_graph_that_outgrows_its_memory_is_refused_and_fails_a_simulation(monkeypatch, limit):
    monkeypatch.setattr(sparse, *limit)
    rng = np.random.default_rng(3)
    with pytest.raises(InputError, match="threshold=") as refusal:
        through_a_graph(rips, rng.random((300, 2)) / 10, turns=rng.random(300))
    assert isinstance(refusal.value, SimulationError)


def test_what_only_a_matrix_could_do_is_refused_past_its_limit():
    points = np.random.default_rng(4).random((MAX_DENSE + 1, 4))
    with pytest.raises(InputError, match="third of any periodic side"):
        rips(points[:, :2], box=1)
    with pytest.raises(InputError, match="over 3 dimensions"):
        rips(points)
    with pytest.raises(InputError, match="limit is 16,000"):
        loops(points[:, :2])

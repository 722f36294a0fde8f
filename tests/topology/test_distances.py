import math
from decimal import Context, Decimal, localcontext
from itertools import combinations, permutations

import numpy as np
import pytest
from gudhi.wasserstein import wasserstein_distance
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist

import bettifit as bf
from bettifit.topology import distances
from bettifit.topology.distances import MAX_BARS

INF = math.inf
ORDERS = [1, 2, 3.5, 400, INF]
SHAPES = ["scattered", "tied", "components", "thin"]


def random_diagram(rng, bars, shape="scattered"):
    births, lengths = {
        "scattered": (rng.normal(size=bars), rng.exponential(size=bars)),
        "tied": rng.integers(0, 4, (2, bars)),
        "components": (np.zeros(bars), rng.lognormal(size=bars)),
        "thin": (rng.normal(1, 1e-3, bars), rng.exponential(size=bars)),
    }[shape]
    return np.column_stack([births, births + lengths]).astype(float)


def by_trying_all(a, b, order):
    """Every partial matching, in decimals whose exponents never run out."""
    with localcontext(Context(prec=40, Emax=10**9, Emin=-(10**9))):
        a, b = ([(Decimal(float(x)), Decimal(float(y))) for x, y in bars] for bars in (a, b))
        power = Decimal(1 if order == INF else order)
        leave = [((y - x) / Decimal(2).sqrt()) ** power for x, y in a + b]
        pair = [[((x - u) ** 2 + (y - v) ** 2).sqrt() ** power for u, v in b] for x, y in a]
        totals = []
        for size in range(min(len(a), len(b)) + 1):
            for rows in combinations(range(len(a)), size):
                for columns in permutations(range(len(b)), size):
                    paired = {*rows, *(len(a) + j for j in columns)}
                    costs = [Decimal(0), *(pair[i][j] for i, j in zip(rows, columns, strict=True))]
                    costs += [cost for bar, cost in enumerate(leave) if bar not in paired]
                    totals.append(max(costs) if order == INF else sum(costs))
        return float(min(totals) ** (1 / power))


def bottleneck_by_bisection(a, b):
    m, n = len(a), len(b)
    costs = np.zeros((m + n, m + n))
    costs[:m, :n], costs[:m, n:], costs[m:, :n] = cdist(a, b), np.diff(a), np.diff(b).T
    costs[:m, n:] /= math.sqrt(2)
    costs[m:, :n] /= math.sqrt(2)
    levels = np.unique(costs)
    while len(levels) > 1:
        half = (len(levels) + 1) // 2
        perfect = (maximum_bipartite_matching(csr_array(costs <= levels[half - 1])) >= 0).all()
        levels = levels[:half] if perfect else levels[half:]
    return levels[0]


def close_to(value, tolerance=1e-13):
    return pytest.approx(value, rel=tolerance, abs=0)


@pytest.mark.parametrize(
    ("a", "b", "order", "expected"),
    [
        ([], [], 2, 0),
        ([(1, 3)], [], 2, math.sqrt(2)),
        ([(0, 4), (5, 7)], [(1, 5)], 2, 2),
        ([(0, 4), (5, 7)], [(1, 5)], 1, 2 * math.sqrt(2)),
        ([(0, 4), (5, 7)], [(1, 5)], INF, math.sqrt(2)),
        ([(0, INF)], [(3, INF)], 2, 3),
        ([(0, INF)], [(0, 2)], 2, INF),
        ([(0, INF)], [(-INF, 0)], 2, INF),
        ([(0, INF)], [(-INF, INF)], INF, INF),
        ([(0, INF), (0, 1)], [(4, INF), (0, 4)], INF, 4),
        ([(-INF, INF), (INF, INF), (-INF, -INF), (2, 2)], [(-INF, INF)], 2, 0),
        ([(0, 2)] * 3, [(0, 2)], 2, 2),
        # The longest bar leaves, though a shorter one is paired.
        ([(0, 1), (0, 10)], [(0, 1)], 2, math.sqrt(50)),
        # At this order the second-dearest move has vanished.
        ([(0, 4), (9, 11)], [(1, 7)], 1e300, math.sqrt(10)),
        ([(-1e308, 1e308)], [], 2, math.sqrt(2) * 1e308),
        ([(-1.7e308, 1.7e308), (0, 1)], [], 2, INF),
    ],
)
def test_known_answers(a, b, order, expected):
    assert bf.wasserstein(a, b, order) == bf.wasserstein(b, a, order) == close_to(expected)


@pytest.mark.parametrize("order", [1, 1.5, 2, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_distances_equal_gudhis(shape, order):
    rng = np.random.default_rng(0)
    diagrams = [random_diagram(rng, bars, shape) for bars in (1, 7, 30, 63, 64, 65, 130)]
    ends = rng.normal(size=(len(diagrams), 4))
    endless = [[(a, INF), (-INF, b), (c, INF), (-INF, d), (-INF, INF)] for a, b, c, d in ends]
    for group in diagrams, [np.vstack(parts) for parts in zip(diagrams[:3], endless, strict=False)]:
        matrix = bf.pairwise_wasserstein(group, order)
        for (i, a), (j, b) in combinations(enumerate(group), 2):
            expected = wasserstein_distance(a, b, order=order, internal_p=2)
            assert matrix[i, j] == close_to(expected, 1e-11)


def test_diagrams_whose_costs_are_not_all_kept_equal_gudhis():
    rng = np.random.default_rng(1)
    a, b = random_diagram(rng, 300), 1.2 * random_diagram(rng, 340)
    assert bf.wasserstein(a, b) == close_to(wasserstein_distance(a, b, order=2, internal_p=2))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("shape", ["scattered", "tied", "thin"])
class TestMatchingSamplesFirst:
    @pytest.mark.parametrize("sizes", [(450, 431), (257, 700)])
    def test_distances_equal_gudhis(self, shape, order, sizes):
        rng = np.random.default_rng(7)
        a, b = (random_diagram(rng, bars, shape) for bars in sizes)
        for other in b, np.add(b, [0, 0.3]):
            expected = wasserstein_distance(a, other, order=order, internal_p=2)
            assert bf.wasserstein(a, other, order) == close_to(expected, 1e-11)

    def test_the_prices_of_unlike_samples_cost_no_accuracy(self, shape, order):
        rng = np.random.default_rng(8)
        a, b = (random_diagram(rng, 450, shape) for _ in range(2))
        # A sample takes one of these from each diagram, but not the same one.
        huge = np.array([(0, 1e9), (4e9, 5e9 + 2**-13)])
        tilted = np.add(huge, [[0, 2**-12], [0, 0]])
        expected = np.linalg.norm([bf.wasserstein(a, b, order), 2**-12], order)
        found = bf.wasserstein(np.vstack([a, huge]), np.vstack([b, tilted]), order)
        assert found == close_to(expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_bottleneck_equals_bisection(shape):
    rng = np.random.default_rng(2)
    for sizes in rng.integers(1, 90, (8, 2)):
        a, b = (random_diagram(rng, bars, shape) for bars in sizes)
        assert bf.wasserstein(a, b, INF) == close_to(bottleneck_by_bisection(a, b))


# Few values force ties; the rest differ in the last digit, or by any order of magnitude.
end = st.sampled_from([0, 1, 1 + 2**-52, 2, 3, -1, 1e-200, 3e-200, 1e9, 1e9 + 1, 1e200, -1e300])
few_bars = st.lists(st.tuples(end, end).map(sorted), max_size=4)
few_components = st.lists(st.tuples(st.just(0), end.map(abs)), max_size=4)


@given(st.tuples(few_bars, few_bars) | st.tuples(few_components, few_components))
def test_extreme_bars_equal_the_best_of_all_matchings(pair):
    for order in ORDERS:
        assert bf.wasserstein(*pair, order) == close_to(by_trying_all(*pair, order))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", SHAPES)
class TestRounding:
    @pytest.mark.parametrize("huge", [1e9, 1e90, np.finfo(float).max])
    def test_a_huge_bar_in_both_diagrams_changes_nothing(self, shape, order, huge):
        rng = np.random.default_rng(3)
        pair = [random_diagram(rng, bars, shape) for bars in (40, 50)]
        with_huge = [np.vstack([bars, (0, huge)]) for bars in pair]
        assert bf.wasserstein(*with_huge, order) == close_to(bf.wasserstein(*pair, order))

    @pytest.mark.parametrize("unit", [1e-250, 1e250])
    def test_the_distance_scales_with_the_unit(self, shape, order, unit):
        rng = np.random.default_rng(4)
        a, b = (random_diagram(rng, bars, shape) for bars in (40, 50))
        expected = unit * bf.wasserstein(a, b, order)
        assert bf.wasserstein(unit * a, unit * b, order) == close_to(expected)

    def test_nearly_identical_diagrams_are_as_far_apart_as_their_last_digits(self, shape, order):
        rng = np.random.default_rng(5)
        a = random_diagram(rng, 100, shape)
        a[:, 1] += 10
        b = np.column_stack([a[:, 0], np.nextafter(a[:, 1], INF)])
        gaps = b[:, 1] - a[:, 1]
        expected = gaps.max() * np.linalg.norm(gaps / gaps.max(), order)
        assert bf.wasserstein(a, rng.permutation(b), order) == close_to(expected)
        assert bf.wasserstein(a, rng.permutation(a), order) == 0


@pytest.fixture(scope="module")
def many():
    rng = np.random.default_rng(6)
    return [random_diagram(rng, rng.integers(150), shape) for shape in SHAPES * 10]


def test_every_route_gives_the_same_digits(many):
    before = [bars.copy() for bars in many]
    matrix = bf.pairwise_wasserstein(many, workers=1)
    assert matrix.tolist() == [[bf.wasserstein(a, b[::-1]) for b in many] for a in many]
    for workers in None, 3:
        assert np.array_equal(bf.pairwise_wasserstein(iter(many), workers=workers), matrix)
        part = bf.pairwise_wasserstein(many[5:30], others=many, workers=workers)
        assert np.array_equal(part, matrix[5:30])
    assert all(map(np.array_equal, many, before))


def test_only_large_jobs_start_threads(many, monkeypatch):
    pools, real = [], distances.ThreadPoolExecutor
    monkeypatch.setattr(distances, "ThreadPoolExecutor", lambda n: pools.append(n) or real(n))
    monkeypatch.setattr(distances, "available_cores", lambda: 3)
    bf.pairwise_wasserstein(many[:5])
    bf.pairwise_wasserstein(many, workers=1)
    assert not pools
    bf.pairwise_wasserstein(many)
    assert pools == [3]


def test_few_diagrams_give_plain_matrices():
    assert bf.pairwise_wasserstein([]).shape == (0, 0)
    assert bf.pairwise_wasserstein([[(0, 1)]]).tolist() == [[0]]
    assert bf.pairwise_wasserstein([[(0, 1)]], others=[]).shape == (1, 0)
    assert bf.pairwise_wasserstein([], others=[[]]).shape == (0, 1)


def test_any_layout_and_number_type_is_read():
    bars = np.array([[0, 4], [5, 7]])
    for form in bars, np.asfortranarray(bars), bars.astype(np.float32), list(bars):
        assert bf.wasserstein(form, [(1, 5)]) == 2


@pytest.mark.parametrize(
    ("diagram", "message"),
    [
        ([(0, 1), (0, np.nan)], r"\[1\] is \[0.0, nan\].*no NaN"),
        ([(3, 1)], r"\[0\] is \[3.0, 1.0\].*birth <= death"),
        ([0, 1], r" has shape \(2,\)"),
        (np.zeros((4, 3)), r" has shape \(4, 3\)"),
        (None, r" has shape \(\)"),
        ([np.zeros((3, 2)), np.zeros((1, 2))], r" is a list of diagrams.*rips\(points\)\[1\]"),
        (np.zeros((2, 3, 2)), r" has shape \(2, 3, 2\).*rips\(points\)\[1\]"),
        ("bars.csv", " cannot be read as numbers"),
        (np.zeros((MAX_BARS + 1, 2)), " has 16,001 bars: the limit is 16,000"),
    ],
)
def test_a_bad_diagram_is_named(diagram, message):
    with pytest.raises(bf.InputError, match="^b" + message):
        bf.wasserstein([], diagram)
    with pytest.raises(bf.InputError, match=r"^others\[1\]" + message):
        bf.pairwise_wasserstein([[]], others=[[], diagram])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"order": 0.5}, "order is 0.5.*1 or more"),
        ({"order": np.nan}, "order is nan"),
        ({"order": [1, 2]}, "Give one number"),
        ({"order": [np.ones((2, 2)), np.ones((3, 2))]}, "others="),
        ({"workers": 0}, "workers is 0"),
        ({"workers": 1.5}, "workers is 1.5"),
        ({"diagrams": 3}, "Pass a list of diagrams"),
        ({"diagrams": np.ones((5, 2))}, "diagrams is one diagram"),
        ({"diagrams": [[]] * 16_000}, "16,000 × 16,000 distances are too many"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(bf.InputError, match=message):
        bf.pairwise_wasserstein(**{"diagrams": [[(0, 1)]], **arguments})

"""The emulator, its sampler and its proposals, against answers that are known exactly."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime

from bettifit.inference.calibration.screening import undeclared_inputs
from bettifit.inference.emulation.emulator import Emulator
from bettifit.inference.emulation.posterior import posterior_of
from bettifit.inference.emulation.proposals import propose
from bettifit.inference.emulation.sampling import sample
from bettifit.inference.emulation.space import Space
from bettifit.inference.emulation.surface import Evidence, Screen, Surface

UNKNOWN = np.full(2, np.nan)
SLOPES = np.array([[1.0, 0.5, -1.0], [0.3, -1.0, 0.2]])


def design(count, rng):
    return stats.qmc.LatinHypercube(2, rng=rng).random(count) - 0.5


def emulator_of(points, groups):
    lowest = np.full(groups[0][0].shape[1], -1.0)
    return Emulator.fit(groups, points, Space.around(points), lowest)


def as_runs(rows):
    return [[row[None]] for row in rows]


def test_the_gradient_of_the_evidence_matches_finite_differences():
    rng = np.random.default_rng(0)
    evidence = Evidence(design(15, rng), rng.normal(size=15), rng.uniform(0.5, 2, 15))
    state = rng.normal(-0.5, 0.5, 6)
    expected = approx_fprime(state, lambda at: evidence.energy(at)[0], 1e-7)
    assert evidence.energy(state)[1] == pytest.approx(expected, abs=1e-4)


def test_a_surface_follows_a_known_function_and_finds_its_noise():
    rng = np.random.default_rng(1)
    positions, new = design(100, rng) + 0.5, design(50, rng) + 0.5
    target = np.sin(5 * positions[:, 0]) + rng.normal(0, 0.05, 100)
    start = Screen(positions).best(target)
    surface = Surface.fit(positions, target, start, shares=np.ones(100), noise=None)
    mean, variance = surface.predict(new)
    assert mean == pytest.approx(np.sin(5 * new[:, 0]), abs=0.06)
    assert variance == pytest.approx(surface.covariance(new).diagonal(), rel=1e-4)
    assert np.sqrt(surface.noise(new).mean()) == pytest.approx(0.05, rel=0.2)
    assert surface.left_out_errors.std() == pytest.approx(1, abs=0.15)


def test_the_sampler_weighs_two_narrow_peaks():
    peaks = [stats.multivariate_normal([x] * 3, 0.02**2) for x in (0.25, 0.7)]
    drawn = sample(
        lambda at: np.logaddexp(peaks[0].logpdf(at), np.log(3) + peaks[1].logpdf(at)),
        np.empty((0, 3)),
        np.random.default_rng(0),
    )
    # The standard error of the share is 0.015 at the least effective size.
    assert drawn.weights[drawn.positions[:, 0] > 0.5].sum() == pytest.approx(0.75, abs=0.05)


def test_the_sampler_finds_a_needle_with_heavy_tails():
    needle = stats.multivariate_t([0.3] * 5, 0.002**2 * np.eye(5), df=10)
    drawn = sample(needle.logpdf, np.empty((0, 5)), np.random.default_rng(0))
    expected = stats.t(10, 0.3, 0.002).ppf([[0.025] * 5, [0.975] * 5])
    assert drawn.quantiles([0.025, 0.975]) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_a_linear_simulator_gives_the_least_squares_posterior(correlation):
    rng = np.random.default_rng(2)
    noise = 0.03**2 * ((1 - correlation) * np.eye(3) + correlation)
    points, truth = design(200, rng), np.array([0.1, -0.2])
    rows = points @ SLOPES + rng.multivariate_normal(np.zeros(3), noise, 200)
    found = posterior_of(emulator_of(points, as_runs(rows)), [truth[None] @ SLOPES], UNKNOWN, rng)
    exact = np.sqrt(np.linalg.inv(SLOPES @ np.linalg.solve(noise, SLOPES.T)).diagonal())
    assert found.estimate == pytest.approx(truth, abs=0.01)
    assert found.high - found.low == pytest.approx(3.92 * exact, rel=0.2)


def test_more_rows_of_one_run_do_not_average_away_what_runs_differ_by():
    rng = np.random.default_rng(3)
    points = design(60, rng)

    def run(point, rows):
        return point @ SLOPES + rng.normal(0, 0.05, 3) + rng.normal(0, 0.02, (rows, 3))

    emulator = emulator_of(points, [[run(point, 10)] for point in points])
    short, long, several = (
        posterior_of(emulator, [run(np.zeros(2), rows) for _ in range(runs)], UNKNOWN, rng).span
        for runs, rows in [(1, 10), (1, 200), (9, 10)]
    )
    assert long == pytest.approx(short, rel=0.25)
    assert (several < 0.6 * short).all()


def test_intervals_cover_the_truth_of_a_curved_simulator():
    rng, covered = np.random.default_rng(4), []

    def simulate(points):
        a, b = points.T
        means = np.transpose([a + np.sin(3 * b), np.exp(a - b), a * b + b])
        return as_runs(means + rng.normal(0, 0.04, means.shape))

    for _ in range(15):
        points, truths = design(40, rng), design(5, rng)
        emulator = emulator_of(points, simulate(points))
        for truth, runs in zip(truths, simulate(truths), strict=True):
            found = posterior_of(emulator, runs, UNKNOWN, rng)
            covered.append((found.low <= truth) & (truth <= found.high))
    assert 0.9 <= np.mean(covered) <= 0.99


def test_proposed_runs_narrow_the_answer_more_than_even_ones_and_as_foretold():
    rng, truth = np.random.default_rng(5), np.array([[0.2, -0.1]])

    def simulate(points):
        a, b = points.T
        means = np.transpose([a + 0.3 * np.sin(9 * b), b + 0.3 * np.sin(8 * a), a - b])
        return as_runs(means + rng.normal(0, 0.05, means.shape))

    def span_after(points, groups, observed):
        return posterior_of(emulator_of(points, groups), observed, UNKNOWN, rng).span

    shares = []
    for _ in range(6):  # one design's gain is mostly chance
        observed = [run for (run,) in simulate(truth.repeat(50, axis=0))]
        groups = simulate(points := design(30, rng))
        before = posterior_of(emulator := emulator_of(points, groups), observed, UNKNOWN, rng)
        proposal = propose(emulator, [before], 16, rng)
        assert len(np.unique(proposal.points, axis=0)) == 16
        spans = [
            span_after(np.vstack([points, new]), groups + simulate(new), observed)
            for new in (proposal.points, design(16, rng))
        ]
        shares.append([*np.mean(spans / before.span, axis=1), proposal.expected_width])
    proposed, even, foretold = np.mean(shares, axis=0)
    assert proposed < 0.8 * even
    assert proposed == pytest.approx(foretold, abs=0.15)


def test_a_design_keeps_its_scale_and_its_sign():
    space = Space.around(np.column_stack([np.geomspace(0.01, 10, 30), np.linspace(0, 1, 30)]))
    assert (space.logarithmic.tolist(), space.low[1]) == ([True, False], 0)
    assert space.values(space.positions(np.array([0.5, 0.5]))) == pytest.approx([0.5, 0.5])


def test_noise_that_features_share_is_not_taken_for_a_parameter():
    rng, values = np.random.default_rng(6), np.arange(7.0).repeat(4)[:, None]
    for _ in range(50):
        shared = rng.normal(size=(28, 1))
        table = np.hstack([shared, values + shared + rng.normal(0, 0.1, (28, 1))])
        assert undeclared_inputs(values, table, np.ones(2, bool)) == []


@pytest.mark.parametrize("seed", range(3))
def test_an_exact_simulator_keeps_both_of_two_mirrored_answers(seed):
    rng = np.random.default_rng(seed)
    a, b = (points := design(60, rng)).T
    emulator = emulator_of(points, as_runs(np.transpose([a + rng.normal(0, 0.03, 60), b * b])))
    found = posterior_of(emulator, [np.array([[0.1, 0.09]])], UNKNOWN, rng)
    assert np.abs(found.draws[:, 1]) == pytest.approx(0.3, abs=0.01)
    assert (found.draws[:, 1] > 0).mean() == pytest.approx(0.5, abs=0.1)

"""The answers for public movies whose behaviour is known, and for simulations of each kind."""

import re

import numpy as np
import pytest
from tests.walkers import walkers

import bettifit as bf

NO_BIAS = "no clear preference for a direction"


@pytest.fixture
def measured(shared_data):
    return lambda name, **options: bf.measure(
        shared_data / "movies" / f"{name}.csv.gz", progress=False, **options
    )


def simulated(places, **options):
    return bf.measure(bf.Tracks.from_positions(places, **options), progress=False)


def walks(*, cells=80, frames=60, sides=(400, 400), pace=1.0, drift=0.0, seed=0):
    """Return Brownian walks, whose steps have the standard deviation `pace` along each axis."""
    rng = np.random.default_rng(seed)
    steps = pace * rng.normal(size=(frames, cells, len(sides))) + drift
    return rng.uniform(0, sides, (cells, len(sides))) + steps.cumsum(axis=0)


@pytest.mark.parametrize("number", range(2, 7))
def test_t_cells_go_to_the_tumouroid(measured, number):
    answer = measured(f"ctl_attraction_{number}").answer
    assert "Your cells drift along −x" in answer
    assert "+z" not in answer


def test_the_sparsest_movie_of_t_cells_seems_to_go_that_way(measured):
    # Its 62 tracks are no stronger evidence than those of the B cells, which have no bias.
    assert "seem to drift along −x" in measured("ctl_attraction_1").answer
    assert measured("ctl_attraction_1", axis=(-1, 0)).measures["fmi_axis"].low > 0


@pytest.mark.parametrize(
    "name",
    ["ln_bcells", "ln_tcells", "electrotaxis_ctrl_1"]
    + [f"ctl_no_attraction_{number}" for number in range(1, 7)],
)
def test_controls_have_no_bias(measured, name):
    result = measured(name)
    assert NO_BIAS in result.answer
    assert not result.first.has_clear_bias


def test_depth_is_told_apart_in_a_slab_and_not_in_a_cube():
    slab, cube = (walks(sides=(400, 400, z), drift=[-0.3, 0, 0.3]) for z in (40, 400))
    assert "drift along −x from" in simulated(slab).answer
    assert "may be a drift of the focus" in simulated(slab).answer
    assert re.search("drift along (−x and \\+z|\\+z and −x)", simulated(cube).answer)


@pytest.mark.slow
def test_unbiased_walks_are_seldom_said_to_drift():
    movies = [simulated(walkers(cells=30, frames=40, seed=seed)) for seed in range(100)]
    assert sum(movie.first.has_clear_bias for movie in movies) <= 2
    assert sum("seem to" in movie.answer for movie in movies) <= 8


def test_a_drift_that_leaves_slow_cells_behind_is_not_the_stages():
    pace = np.linspace(0.3, 2, 80)[:, None]
    own, shared = (walks(pace=pace, drift=drift * np.array([1, 0])) for drift in (0.3 * pace, 0.3))
    assert "drift along +x" in simulated(own).answer
    assert "the stage's" not in simulated(own).answer
    assert "may be their own or the stage's" in simulated(shared).answer


def switch_and_reversal(answer):
    found = re.search(r"along \+x from frame (\d+) to (\d+), then along −x from frame \2", answer)
    return tuple(map(int, found.groups()))


def test_cells_follow_an_electric_field_and_its_reversal(measured):
    on, reversed_ = switch_and_reversal(measured("electrotaxis_200mv_1").answer)
    # The field changes at frames 12 and 36, and the cells take up to half an hour to turn.
    assert 12 <= on <= 18
    assert 36 <= reversed_ <= 42


def test_a_simulated_switch_and_reversal_are_dated():
    field = np.repeat([0, 1.0, -1.0], 20)[:, None, None] * [1, 0]
    assert switch_and_reversal(simulated(walks(drift=field)).answer) == pytest.approx(
        (19, 39), abs=1
    )


def test_fmlp_is_fastest_and_the_shake_is_named(measured):
    results = [measured(f"leuko_{name}_p2") for name in ("fmlp", "pbs", "cxcl1", "cxcl8")]
    assert all("The stage shakes" in result.answer for result in results)
    assert np.argmax([result.measures["speed"].value for result in results]) == 0


def test_a_simulated_shake_is_named():
    shake = np.random.default_rng(1).normal(size=(60, 1, 2))
    assert "The stage shakes" in simulated(walks() + shake).answer
    assert "stage" not in simulated(walks()).answer


def test_bacteria_are_stuck_or_swimming(measured):
    answer = measured("listeria_rt").answer
    assert all(words in answer for words in ("still group", "may be stuck", "fast group"))


def test_simulated_cells_are_stuck_or_moving():
    places = walks(pace=np.repeat([0, 1], 40)[:, None])
    answer = simulated(places + np.random.default_rng(1).normal(0, 0.05, places.shape)).answer
    assert "The still group has 40 tracks" in answer
    assert "The fast group has 40 tracks" in answer


def test_warm_bacteria_do_not_move(measured):
    result = measured("listeria_37c")
    assert result.answer.startswith("Nothing moves")
    assert "jumped" not in result.answer
    assert not result.first.has_clear_bias


@pytest.mark.parametrize(("jump", "is_in_answer"), [(0.03, False), (1, True)])
def test_among_still_objects_only_a_large_jump_is_a_finding(jump, is_in_answer):
    places = walks(cells=300, pace=0) + np.random.default_rng(1).normal(0, 0.01, (60, 300, 2))
    places[30:, :, 0] += jump
    result = simulated(places)
    assert result.answer.startswith("Nothing moves")
    assert ("jumped" in result.answer) == is_in_answer
    assert "jumped" in " ".join([result.answer, *result.notes])


def test_t_cells_on_organoids_differ_widely(measured):
    assert "differ widely in behaviour" in measured("teg_cd8_organoid").answer


def test_a_wide_spread_of_speeds_is_named_and_a_narrow_one_is_not():
    pace = np.random.default_rng(1).lognormal(0, 0.8, (80, 1))
    assert "differ widely in behaviour" in simulated(walks(pace=pace)).answer
    assert "differ" not in simulated(walks()).answer


def stated_diffusion(answer):
    return float(re.search(r"diffusion constant is ([\d.]+) ", answer)[1])


def test_beads_diffuse_as_published(measured):
    answer = measured("colloids_water", pixel_size=100 / 285, interval=1 / 24, time_unit="s").answer
    assert "forget their direction within a step" in answer
    assert 4 * stated_diffusion(answer) == pytest.approx(1.65, rel=0.1)  # µm²/s


def test_the_diffusion_constant_is_stated_only_for_cells_that_diffuse():
    assert stated_diffusion(simulated(walks(cells=200)).answer) == pytest.approx(0.5, rel=0.1)
    drifting = simulated(walks(cells=200, drift=[0.5, 0]))
    assert stated_diffusion(drifting.answer) == pytest.approx(0.5, rel=0.1)
    velocities = np.random.default_rng(1).normal(size=(80, 2))
    assert "diffusion" not in simulated(walks(pace=0.1, drift=velocities)).answer


@pytest.mark.parametrize("name", ["fish_idtracker_100", "zf_tailbud_3d"])
def test_a_school_and_a_tissue_keep_their_common_motion(measured, name):
    result = measured(name)
    assert "their polar order is" in result.answer
    assert "taken out" not in result.answer


def test_nuclei_multiply(measured):
    counts = re.search(r"count of cells rises from (\d+) to (\d+)", measured("hela_ctc").answer)
    assert tuple(map(int, counts.groups())) == pytest.approx((43, 136), rel=0.1)


def test_a_simulated_rise_in_the_count_is_named():
    places = walks()
    places[:30, 40:] = np.nan
    assert "The count of cells rises from 40 to 80" in simulated(places).answer


def test_units_without_a_name_read_as_words():
    assert re.search(r"persistence time is [\d.]+ frames", simulated(walkers()).answer)
    answer = simulated(walkers(), dt=24).answer
    assert "in the file's units" in answer
    assert "steps of 24 time units" in answer


def test_super_diffusive_cells_are_not_said_to_diffuse(measured):
    assert "random walk" not in measured("mda231_confluent").answer

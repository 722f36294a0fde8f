"""A miss is stated in the movie's units, and these agree with the tracks."""

import re
from dataclasses import replace

import numpy as np
import pytest
from tests.walkers import walker_tracks

import bettifit as bf
from bettifit.observation.prepare import prepare_movie
from bettifit.studies.fit.misses import size_in_units
from bettifit.summaries import gauges
from bettifit.summaries.motion import MotionSummary

MINUTES = 2


@pytest.fixture(scope="module")
def prepared():
    """Cells step 3, 6 or 12 µm in a frame, and turn by 40° each time."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 7, 60) + np.radians(40) * rng.choice([-1, 1], (30, 60)).cumsum(axis=0)
    steps = np.tile([3, 6, 12], 20)[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=2)
    tracks = bf.Tracks.from_positions(rng.uniform(0, 900, (60, 2)) + steps.cumsum(0), dt=MINUTES)
    return prepare_movie(replace(tracks, length_unit="µm", time_unit="min"))


def first_with(prepared, gauge):
    values = prepared.summaries.find(MotionSummary).by_feature(prepared.tracks)
    return next((feature, value) for feature, value in values.items() if feature.gauge is gauge)


@pytest.mark.parametrize(
    ("gauge", "expected", "unit"),
    [
        (gauges.SPEED, 6 / MINUTES, " µm/min"),
        (gauges.SLOWEST, 50, "%"),
        (gauges.FASTEST, 2, " times"),
        (gauges.TURN, 40, "°"),
    ],
)
def test_the_data_s_value_is_put_back_into_units(prepared, gauge, expected, unit):
    feature, value = first_with(prepared, gauge)
    sentence = size_in_units(feature, value, value - np.linspace(1, 2, 20), prepared, gap=5)
    assert float(re.search(rf"([\d.]+){unit}", sentence)[1]) == pytest.approx(expected, rel=0.01)
    low, high = map(float, re.search(r"against ([\d.]+) to ([\d.]+)", sentence).groups())
    assert low < high


def test_runs_that_do_not_show_the_gap_are_not_quoted(prepared):
    feature, value = first_with(prepared, gauges.SPEED)
    assert not size_in_units(feature, value, value + np.linspace(-1, 1, 20), prepared, gap=5)
    assert not size_in_units(feature, value, value + np.linspace(1, 2, 20), prepared, gap=5)


@pytest.mark.parametrize(
    ("units", "written"),
    [({}, " in the file's units"), ({"length_unit": "µm", "time_unit": "min"}, " µm/min")],
)
def test_a_speed_is_followed_by_its_unit(units, written):
    prepared = prepare_movie(replace(walker_tracks(), **units))
    features = prepared.summaries["motion"].features
    speed = next(f for f in features if f.gauge and f.gauge.unit is gauges.Unit.STEPS_A_FRAME)
    sentence = size_in_units(speed, 1.0, np.linspace(-1, 0, 20), prepared, gap=3)
    assert sentence.count(written) == 2

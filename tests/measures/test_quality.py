"""Each artefact is found where it was put, with its size, and nowhere else."""

import json
from dataclasses import replace

import numpy as np
import pytest
from tests.walkers import walkers

import bettifit as bf
from bettifit.measures import quality as q
from bettifit.measures.base import Units
from bettifit.summaries.trimming import renumbered

UNITS = Units("µm", "min")

pytestmark = pytest.mark.filterwarnings("error")


def assessed(places):
    return q.assess_quality(bf.Tracks.from_positions(places))[0]


def noise(shape, size):
    return np.random.default_rng(50).normal(0, size, shape)


@pytest.mark.parametrize("memory", [0, 0.8])
def test_a_clean_movie_has_nothing_to_say(memory):
    quality = assessed(walkers(frames=60, memory=memory))
    assert quality.sentences(UNITS) == []
    assert tuple(quality.measurements) == q.QUANTITIES
    assert quality.measurements[q.CELLS].value == 40
    assert not quality.measurements[q.GRID].is_known


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_error_of_localisation_is_told_from_persistence(memory):
    places = walkers(cells=200, frames=100, memory=memory)
    quality = assessed(places + noise(places.shape, 0.6))
    assert quality.measurements[q.LOCALISATION_ERROR].value == pytest.approx(0.6, rel=0.1)
    assert quality.sentences(UNITS)[0].startswith("Positions are uncertain by about 0.")


def test_rounding_is_found_under_a_shake_and_a_second_rounding():
    places = walkers(frames=60) + noise((60, 1, 2), 1)
    pixels = np.round(places / 1.3051)
    quality = assessed(np.round(pixels * 1.3051, 2))
    assert quality.stage.shakes
    assert quality.measurements[q.GRID].value == pytest.approx(1.3051, rel=1e-3)
    zeros = (np.diff(pixels, axis=0) == 0).all(axis=2).mean()
    assert quality.measurements[q.SHARE_ZERO_STEPS].value == pytest.approx(zeros)
    assert any("rounded to 1.31 µm" in sentence for sentence in quality.sentences(UNITS))


def test_gaps_are_counted_and_a_long_one_is_no_linking_error():
    places = walkers(cells=10, frames=40, memory=0.95)
    places[5, :6] = places[10:30, 7] = np.nan
    quality = assessed(places)
    assert quality.gaps == 7
    assert quality.measurements[q.SHARE_GAPS].value == pytest.approx(7 / (390 - 26))
    assert not quality.suspect_links


def test_swapped_tracks_are_listed():
    places = walkers(frames=40)
    places[25:, [3, 17]] = places[25:, [17, 3]]
    quality = assessed(places)
    assert sorted(quality.suspect_links.track.tolist()) == [3, 17]
    assert quality.suspect_links.frame.tolist() == [25, 25]
    assert "at frame 250." in quality.sentences(UNITS, lambda frame: 10 * frame)[-1]


def test_still_objects_are_listed_and_give_the_error():
    places = walkers(frames=40, memory=0)
    places[:, 5:20] = places[0, 5:20] + noise((40, 15, 2), 0.1)
    quality = assessed(places)
    assert quality.still.codes.tolist() == list(range(5, 20))
    assert quality.measurements[q.SHARE_STILL].value == 15 / 40
    assert quality.measurements[q.LOCALISATION_ERROR].value == pytest.approx(0.1, rel=0.1)
    assert not quality.nothing_moves


@pytest.mark.parametrize(("error", "shake"), [(0, 0), (0.1, 0), (0.1, 1), (0, 1)])
def test_a_movie_in_which_nothing_moves_says_so(error, shake):
    quality = assessed(walkers(frames=1) + noise((30, 40, 2), error) + noise((30, 1, 2), shake))
    assert quality.nothing_moves
    assert quality.sentences(UNITS)[0].startswith("Nothing moves")


def test_a_change_in_the_count_is_named_but_a_thin_first_frame_is_not():
    places = walkers(cells=100, frames=40)
    places[0, 10:] = np.nan
    assert assessed(places).count_change is None
    places[:20, 40:] = np.nan
    quality = assessed(places)
    assert quality.count_change == (40, 100)
    assert quality.counts.tolist() == [10] + [40] * 19 + [100] * 20


@pytest.mark.parametrize("cells", [1, 3, 12])
@pytest.mark.parametrize("frames", [1, 2, 5, 6, 12])
@pytest.mark.parametrize("kind", ["whole", "untracked", "patchy", "straight"])
def test_small_and_odd_movies_are_measured_without_a_warning(cells, frames, kind):
    places = walkers(cells=cells, frames=frames, dimensions=3)
    if kind == "patchy":
        places[1:-1][noise(places[1:-1].shape[:2], 1) > 0.3] = np.nan
    if kind == "straight":
        places = places[0] + np.arange(frames)[:, None, None] * [1, 0, 0]
    tracks = bf.Tracks.from_positions(places)
    if kind == "untracked":
        tracks = replace(tracks, track=np.full_like(tracks.track, -1))
    quality, corrected = q.assess_quality(tracks)
    assert corrected is tracks
    assert tuple(quality.measurements) == q.QUANTITIES
    assert not any("–" in sentence or "nan" in sentence for sentence in quality.sentences(UNITS))
    assert json.loads(json.dumps(quality.to_record()))["counts"] == quality.counts.tolist()


def real(shared_data, name):
    tracks, _ = renumbered(bf.read_tracks(shared_data / "movies" / f"{name}.csv.gz"))
    return tracks, *q.assess_quality(tracks)


@pytest.mark.parametrize("name", ["pbs_p2", "cxcl1_p5", "cxcl8_p5", "fmlp_p3", "fmlp_p5"])
def test_the_shake_of_real_leukocytes_is_named(shared_data, name):
    _, quality, _ = real(shared_data, f"leuko_{name}")
    assert any(sentence.startswith("The stage shakes") for sentence in quality.sentences(UNITS))


@pytest.mark.parametrize(
    "name", ["electrotaxis_200mv_1", "fish_idtracker_100", "zf_tailbud_3d", "ctl_attraction_1"]
)
def test_real_common_motion_is_left_untouched(shared_data, name):
    tracks, _, corrected = real(shared_data, name)
    assert corrected is tracks


def test_real_bacteria_are_stuck_in_part_or_altogether(shared_data):
    warm, cool = (real(shared_data, f"listeria_{name}")[1] for name in ("37c", "rt"))
    assert warm.nothing_moves
    assert not cool.nothing_moves
    assert 0.2 < cool.measurements[q.SHARE_STILL].value < 0.8


def test_one_cell_that_moves_among_still_ones_is_not_overlooked():
    places = walkers(frames=1) + noise((30, 40, 2), 0.1)
    places[:, 0] = walkers()[:, 0]
    quality = assessed(places)
    assert not quality.nothing_moves
    assert 0 not in quality.still.codes
    assert len(quality.still) > 30

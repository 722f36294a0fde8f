"""A summary is added in one place, and declares all that a fit needs to know of it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import xarray as xr

import bettifit as bf
from bettifit.observation.prepare import prepare_movie
from bettifit.summaries import registry
from bettifit.summaries.base import Summary
from bettifit.summaries.feature_groups import SPEED, Feature, FeatureGroup
from bettifit.summaries.registry import SummarySet, shared_by

RAILS = FeatureGroup("rails", "keeping to rails", "keep to rails more", "keep to rails less")


@dataclass(frozen=True)
class RailsSummary(Summary):
    """The share of steps that go along x, to within 3°."""

    name = "rails"
    features = (Feature(RAILS, "from frame to frame"),)

    @classmethod
    def for_movie(cls, movie):
        return cls() if movie.tracked else None

    def __call__(self, tracks):
        start, end = tracks.steps()
        along, across = np.abs(tracks.positions[end] - tracks.positions[start]).T
        return np.array([np.mean(across < 0.05 * along)])

    def to_record(self):
        return {"revision": 1}


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(registry, "SUMMARIES", [*registry.SUMMARIES, RailsSummary])


def walkers(frames=8, cells=20):
    """Return cells that wander, and that on one step in three keep their y."""
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 0.5, (frames, cells, 2))
    steps[..., 1] *= rng.random((frames, cells)) > 1 / 3
    return bf.Tracks.from_positions(rng.uniform(0, 40, (cells, 2)) + steps.cumsum(axis=0))


def without_ids(tracks):
    return bf.Tracks.from_dataframe(tracks.to_dataframe().drop(columns="track_id"))


@pytest.mark.slow
def test_a_new_summary_is_stored_and_reaches_the_test_of_fit(registered, undrawn, tmp_path):
    small = {"runs": 100, "predictive_runs": 0, "map": "off", "workers": 1, "progress": False}
    result = bf.fit(walkers(), models="random-walk", output=tmp_path, **small)
    batches = [xr.load_dataset(file) for file in (tmp_path / "bank").rglob("*.nc")]
    stored = np.concatenate([batch["summary_rails"] for batch in batches])
    assert np.median(stored) == pytest.approx(0.05 * 2 / np.pi, abs=0.015)  # as for any heading
    miss = "Your cells keep to rails more than any simulation (from frame to frame). The difference"
    assert any(each.startswith(miss) for each in result.models["random-walk"].misses)
    assert result.verdict == "none fits"


def test_a_summary_is_left_out_where_it_does_not_apply(registered):
    assert "rails" in prepare_movie(walkers()).summaries
    assert "rails" not in prepare_movie(without_ids(walkers())).summaries


def test_a_new_summary_leaves_the_plan_as_it_was(registered):
    summaries = prepare_movie(walkers()).summaries
    assert list(summaries.in_plan) == ["crocker", "motion", "looks", "direction", "growth"]
    assert list(summaries.optional) == ["rails"]


def test_a_plate_uses_only_the_summaries_that_all_wells_have():
    plain = prepare_movie(walkers()).summaries
    with_rails = SummarySet([*plain.values(), RailsSummary()])
    assert shared_by([with_rails, with_rails]) == (*plain, "rails")
    assert shared_by([with_rails, plain]) == tuple(plain)


@pytest.mark.parametrize("tracked", [True, False])
def test_early_features_do_not_see_the_frames_that_are_predicted(tracked):
    table = walkers(frames=60).to_dataframe()
    table["cell_type"] = np.where(table.track_id % 2, "A", "B")
    prepared = prepare_movie(
        bf.Tracks.from_dataframe(table if tracked else table.drop(columns="track_id"))
    )
    summaries, tracks = prepared.summaries, prepared.tracks
    features = summaries.table()
    late = tracks.frame >= features.early_end
    shaken = tracks.positions + late[:, None] * np.random.default_rng(1).normal(
        0, 0.2, (len(late), 2)
    )
    before, after = (
        features.row(summaries.measure(each))
        for each in (tracks, replace(tracks, positions=shaken))
    )
    assert features.early.sum() > 100
    assert before[features.early] == pytest.approx(after[features.early])
    assert (before != after).sum() > 100


def test_groups_are_told_apart_by_their_keys():
    assert replace(SPEED, name="velocity") == SPEED != replace(SPEED, key="another")


def test_mistakes_in_a_new_summary_are_errors():
    class ReusedKey(RailsSummary):
        features = (Feature(RAILS, ""), Feature(replace(SPEED, key=RAILS.key), ""))

    with pytest.raises(ValueError, match="Two feature groups have the key 'rails'"):
        SummarySet([ReusedKey()]).table()
    with pytest.raises(ValueError, match="Two summaries are stored as 'rails'"):
        SummarySet([RailsSummary(), RailsSummary()])
    with pytest.raises(ValueError, match="rails gives 2 values for its 1 features"):
        SummarySet([RailsSummary()]).table().row({"rails": np.zeros(2)})

"""Each mechanism is found in walkers that have it, and no other is claimed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.random import SeedSequence
from tests.walkers import towards, walkers

import bettifit as bf
from bettifit.migration.cues import Stated
from bettifit.migration.fit import fit_migration
from bettifit.observation.prepare import prepare_movie
from bettifit.studies.fit.migration import mechanisms_of
from bettifit.summaries.steps import Steps

SIZE = {"cells": 70, "frames": 70, "memory": 0.75}


def fit_of(positions, **stated):
    tracks = positions if isinstance(positions, bf.Tracks) else bf.Tracks.from_positions(positions)
    return fit_migration(prepare_movie(tracks), Stated(**stated))


def needed(fit):
    return {name for name, each in mechanisms_of(fit).items() if each.is_needed}


def with_steps(change, **options):
    """Return walkers whose steps have been changed, with an error of localisation."""
    rng, positions = np.random.default_rng(5), walkers(**SIZE | options)
    steps = change(np.diff(positions, axis=0), rng)
    return positions[0] + steps.cumsum(axis=0) + rng.normal(0, 0.1, steps.shape)


def toggling(steps, rng, rate):
    return (rng.random((*steps.shape[:2], 1)) < rate).cumsum(axis=0) % 2


HABITS = {
    "stop-and-go": lambda steps, rng: steps * (0.15 + toggling(steps, rng, 0.08)),
    "differences": lambda steps, rng: steps * rng.lognormal(0, 0.5, (steps.shape[1], 1)),
    "long-steps": lambda steps, rng: (
        steps * np.where(rng.random((*steps.shape[:2], 1)) < 0.01, 15, 1)
    ),
    "reversals": lambda steps, rng: steps * (1 - 2 * toggling(steps, rng, 0.15)),
    "changing-pace": lambda steps, _: steps * np.geomspace(1, 0.5, len(steps))[:, None, None],
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_is_found_and_passes_for_nothing_else(habit):
    assert needed(fit_of(with_steps(HABITS[habit], memory=0.85))) == {"persistence", habit}


def test_the_sizes_of_habits_are_the_true_ones():
    def holds(habit, name, truth):
        low, _, high = fit_of(with_steps(HABITS[habit])).findings[name].interval
        return 0.9 * abs(min(low, high, key=abs)) < abs(truth) < 1.1 * abs(max(low, high, key=abs))

    assert holds("differences", "differences", np.exp(2 * 0.5))
    assert holds("changing-pace", "changing-pace", -50)
    assert holds("changing-pace", "persistence", (0.75**3 + 0.75**4) / 2)


def test_blurred_brownian_particles_on_a_shaking_stage_need_nothing():
    positions = walkers(cells=80, frames=81, memory=0)
    shake = np.random.default_rng(1).normal(0, 1, (80, 1, 2))
    fit = fit_of((positions[1:] + positions[:-1]) / 2 + shake)
    assert needed(fit) == set()
    assert fit.findings["persistence"].upper_bound < 0.05


def test_taxis_that_reverses_is_timed_and_is_not_alignment():
    def pull(frame, _):
        return [0 if frame < 20 else 0.9 if frame < 45 else -0.9, 0]

    fit = fit_of(walkers(**SIZE, pull=pull))
    assert needed(fit) - {"changing-pace"} == {"persistence", "taxis"}
    words = fit.findings["taxis"].detail.replace(",", "").replace(".", "").split()
    assert [word for word in words if word.endswith("x")] == ["+x", "−x"]
    assert [int(w) for w in words if w.isdigit()] == pytest.approx([19, 44, 44, 69], abs=3)


def test_a_stated_cue_takes_less_evidence():
    positions = walkers(**SIZE, pull=lambda *_: [0.09, 0])
    stated = fit_of(positions, axis=np.array([1.0, 0]), changes=())
    assert stated.findings["taxis"].probability > fit_of(positions).findings["taxis"].probability


@pytest.mark.parametrize("place", [(70, 110), (80, 100, 120)])
def test_a_source_is_placed_in_the_files_coordinates(place):
    positions = walkers(**SIZE, side=200, dimensions=len(place), pull=towards(place, 0.6))
    fit = fit_of(positions + 1000)
    assert "source" in needed(fit)
    assert not needed(fit) & {"taxis", "flow", "polar"}
    found = [
        np.median(fit.findings["source"].sizes[f"source_{k}"].draws) for k in "xyz"[: len(place)]
    ]
    assert np.linalg.norm(np.subtract(found, 1000) - place) < 25


def test_circling_is_a_flow():
    fit = fit_of(walkers(**SIZE, pull=lambda _, x: 0.012 * (x - 60) @ [[0, 1], [-1, 0]]))
    assert needed(fit) & {"taxis", "source", "flow", "polar"} == {"flow"}
    assert fit.findings["flow"].detail == "circle, from +x towards +y"


def test_walls_are_told_from_a_window():
    positions = walkers(cells=250, frames=80, side=60)
    assert "walls" in needed(fit_of(60 - np.abs(60 - positions % 120)))
    outside = np.maximum.accumulate((np.abs(positions - 30) > 30).any(axis=2, keepdims=True))
    assert (
        mechanisms_of(fit_of(np.where(outside, np.nan, positions)))["walls"].verdict == "not needed"
    )


def repelling(_, positions):
    apart = positions[:, None] - positions
    distance = np.linalg.norm(apart, axis=2, keepdims=True) + 1e-9
    return (apart / distance * (1 - distance / 6).clip(0)).sum(axis=1)


def test_repulsion_is_found_and_is_bounded_without_it():
    assert "repulsion" in needed(fit := fit_of(walkers(**SIZE, side=70, pull=repelling)))
    assert not needed(fit) & {"attraction", "polar", "taxis", "source"}
    absent = fit_of(walkers(**SIZE, side=70)).findings["repulsion"]
    assert absent.upper_bound < fit.findings["repulsion"].interval[0]


def test_a_flock_aligns_and_follows_no_cue():
    values = {"speed": 1, "radius": 1.5, "noise": 0.6, "coupling": 2}
    found = needed(fit_of(bf.simulate("vicsek", values, cells=150, frames=60)))
    assert "polar" in found
    assert not found & {"taxis", "source", "flow"}


@pytest.mark.parametrize("beside_a_sister", [True, False])
def test_new_cells_are_division_only_if_they_begin_beside_another(beside_a_sister):
    positions, rng = walkers(cells=120, frames=70, side=300), np.random.default_rng(0)
    for cell in range(50, 120):
        born = cell - 50
        if beside_a_sister:
            positions[:, cell] += positions[born, rng.integers(50)] - positions[born, cell] + 2
        positions[:born, cell] = np.nan
    assert ("division" in needed(fit_of(positions))) == beside_a_sister


def test_units_origin_and_names_change_no_finding():
    positions = walkers(**SIZE, pull=towards((60, 60), 0.3))
    plain = fit_of(positions)
    other = fit_of(bf.Tracks.from_positions(0.65 * positions[:, ::-1] + 500, dt=30))
    for name, finding in plain.findings.items():
        assert other.findings[name].probability == pytest.approx(finding.probability, abs=0.01)
    assert other.findings["repulsion"].upper_bound == pytest.approx(
        0.65 * plain.findings["repulsion"].upper_bound, rel=0.01
    )


def test_too_few_steps_and_no_ids_give_no_fit():
    assert fit_of(walkers(cells=6, frames=8)) is None
    tracks = bf.Tracks.from_positions(walkers())
    assert fit_of(replace(tracks, track=np.full_like(tracks.track, -1))) is None


def test_a_run_has_the_datas_tracks_and_gaps_and_copies_no_later_position():
    positions = with_steps(HABITS["stop-and-go"])
    positions[20:23, :10] = positions[:30, 10:20] = np.nan
    prepared = prepare_movie(bf.Tracks.from_positions(positions))
    data, model = prepared.tracks, fit_migration(prepared).model
    run = model.simulate({}, prepared.setup, SeedSequence(0))
    assert run.frame.tolist() == data.frame.tolist()
    assert run.describe()["gaps"] == data.describe()["gaps"] == 10
    shared = np.isclose(run.positions[:, None, 0], data.positions[:, 0], rtol=0, atol=1e-3)
    shared &= np.isclose(run.positions[:, None, 1], data.positions[:, 1], rtol=0, atol=1e-3)
    assert shared.sum() == pytest.approx(SIZE["cells"], abs=3)
    shares = [0.1, 0.5, 0.9]
    assert np.quantile(run.speeds(), shares) == pytest.approx(
        np.quantile(data.speeds(), shares), 0.2
    )


def test_a_source_passes_for_neither_persistence_nor_taxis():
    positions = walkers(cells=80, frames=50, side=200, memory=0, pull=towards((60, 130), 0.7))
    assert needed(fit_of(positions)) == {"source"}


def test_a_drift_across_a_stated_axis_is_not_taken_for_a_source():
    positions = walkers(**SIZE, pull=lambda *_: [0, -0.6])
    assert needed(fit_of(positions, axis=np.array([1.0, 0]))) == {"persistence"}


def test_runs_drift_as_far_as_cells_that_only_pause_more_when_they_head_the_wrong_way():
    positions = with_steps(lambda steps, _: steps * np.where(steps[..., :1] > 0, 1, 0.4))
    prepared = prepare_movie(bf.Tracks.from_positions(positions))
    model = fit_migration(prepared).model
    runs = [model.simulate({}, prepared.setup, SeedSequence(10 + k)) for k in range(5)]
    real, *made = (
        s.vectors[0].sum() / s.lengths.sum() for s in map(Steps.of, [prepared.tracks, *runs])
    )
    assert np.mean(made) == pytest.approx(real, abs=0.05)


def degenerate(kind, rng):
    start, frames = rng.uniform(0, 100, (30, 3)), np.arange(25)[:, None, None]
    moves = rng.normal(size=(25, 30, 3))
    return {
        "straight lines": start + frames * np.array([2.0, 0, 0]) * np.sign(moves[0]),
        "shrinking": start * 0.7**frames,
        "one mover": start + moves.cumsum(axis=0) * (np.arange(30) == 0)[:, None],
        "fixed planes": (start + moves.cumsum(axis=0) * [1, 1, 0]).round(),
        "a rigid body": start + moves[:, :1].cumsum(axis=0),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["straight lines", "shrinking", "one mover", "fixed planes", "a rigid body"]
)
def test_motion_without_noise_gives_finite_findings_and_runs(kind):
    prepared = prepare_movie(bf.Tracks.from_positions(degenerate(kind, np.random.default_rng(0))))
    fit = fit_migration(prepared)
    assert all(0 <= finding.probability <= 1 for finding in fit.findings.values())
    assert np.isfinite(fit.model.simulate({}, prepared.setup, SeedSequence(0)).positions).all()


@pytest.mark.parametrize("dimensions", [2, 3])
def test_one_cell_alone_is_fitted_and_can_show_persistence(dimensions):
    tracks = bf.Tracks.from_positions(
        walkers(cells=1, frames=600, memory=0.85, dimensions=dimensions)
    )
    result = bf.fit(tracks, runs=20, workers=1, progress=False)
    assert [name for name, m in result.mechanisms.items() if m.is_needed] == ["persistence"]
    assert len(result.simulate().frame) == 600


def test_a_handful_of_cells_at_the_edge_make_no_wall():
    periodic = bf.read_tracks(Path(__file__).parents[2] / "examples" / "spots.csv")
    assert "walls" not in needed(fit_of(periodic))

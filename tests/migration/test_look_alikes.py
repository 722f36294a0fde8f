"""An interaction is claimed only if no other could pass for it."""

import numpy as np
import pytest

import bettifit as bf
from bettifit.migration.fit import fit_migration
from bettifit.migration.look_alikes import COUNT, RANGES, look_alikes
from bettifit.migration.regression import Normal
from bettifit.models.migration.senses import (
    ATTRACTION,
    FREE_SPACE,
    INHIBITION,
    NEMATIC,
    POLAR,
    REPULSION,
)
from bettifit.observation.prepare import prepare_movie
from bettifit.studies.fit.migration import mechanisms_of
from bettifit.studies.fit.migration_answer import about_mechanisms

TERMS = {"polar": RANGES[POLAR][0], "oncoming": COUNT, "drag": COUNT + 1, "shove": COUNT + 2}


@pytest.mark.parametrize(
    ("likely", "clarity", "expected"),
    [
        ([POLAR], {"polar": 5}, {}),
        ([POLAR], {"polar": 5, "drag": 4}, {POLAR: ATTRACTION}),
        ([POLAR, ATTRACTION], {"polar": 5}, {POLAR: ATTRACTION}),
        ([POLAR, NEMATIC], {"polar": 5}, {NEMATIC: POLAR}),
        ([POLAR, NEMATIC], {"polar": 5, "oncoming": 4}, {}),
        ([REPULSION], {}, {REPULSION: INHIBITION}),
        ([REPULSION, FREE_SPACE], {"shove": 4}, {FREE_SPACE: REPULSION}),
    ],
)
def test_an_interaction_that_another_could_mimic_needs_its_telltale(likely, clarity, expected):
    score = np.zeros(COUNT + 2 + len(RANGES[REPULSION]))
    score[[TERMS[name] for name in clarity]] = list(clarity.values())
    strengths = {kind: np.array([9.0 - k, 11.0 + k]) for k, kind in enumerate(likely)}
    sense = {kind: places[0] for kind, places in RANGES.items()}
    assert look_alikes(Normal(score, np.eye(len(score))), strengths, sense) == expected


def avoiding(*, by_force, cells=120, frames=80):
    """Cells at one speed, which near neighbours either push or only turn."""
    rng = np.random.default_rng(0)
    positions, angle = [rng.uniform(0, 90, (cells, 2))], rng.uniform(0, 2 * np.pi, cells)
    for _ in range(frames):
        apart = positions[-1][:, None] - positions[-1]
        distance = np.linalg.norm(apart, axis=2, keepdims=True) + 1e-9
        away = (apart / distance * (1 - distance / 4).clip(0)).sum(axis=1)
        if not by_force:
            angle += 1.5 * (away[:, 1] * np.cos(angle) - away[:, 0] * np.sin(angle))
        angle += rng.normal(0, 0.3, cells)
        step = 0.5 * np.c_[np.cos(angle), np.sin(angle)] + 0.6 * by_force * away
        positions.append(positions[-1] + step + rng.normal(0, 0.1, (cells, 2)))
    return mechanisms_of(fit_migration(prepare_movie(bf.Tracks.from_positions(positions))))


def test_a_push_is_called_repulsion_and_a_turn_is_not():
    assert avoiding(by_force=True)["repulsion"].is_needed
    turning = avoiding(by_force=False)
    assert not turning["repulsion"].is_needed
    assert "turn from cells in their way" in " ".join(about_mechanisms(turning, seems_biased=False))


def flock(seed, cells=50):
    """Cells that take on their neighbours' velocity, in speed as in direction."""
    rng = np.random.default_rng(seed)
    positions, velocity = [rng.uniform(0, 70, (cells, 2))], rng.normal(0, 0.8, (cells, 2))
    for _ in range(300):
        near = (1 - np.linalg.norm(positions[-1][:, None] - positions[-1], axis=2) / 10).clip(0)
        drive = velocity / np.linalg.norm(velocity, axis=1, keepdims=True) - velocity
        matching = near @ velocity - near.sum(axis=1, keepdims=True) * velocity
        velocity = velocity + 0.04 * (drive + matching) + rng.normal(0, 0.14, (cells, 2))
        positions.append(positions[-1] + 0.2 * velocity)
    seen = rng.normal(positions[::5], 0.1)
    return mechanisms_of(fit_migration(prepare_movie(bf.Tracks.from_positions(seen))))


def test_a_flock_has_no_flow_even_if_its_alignment_cannot_be_claimed():
    found = flock(8)
    assert min(found["flow"].probability, found["polar"].probability) > 0.9
    assert (found["flow"].is_needed, found["polar"].is_needed) == (False, False)

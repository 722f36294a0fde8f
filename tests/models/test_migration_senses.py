"""What a cell of `migration` senses and remembers, against the definitions."""

import numpy as np
import pytest

from bettifit.models.migration import senses
from bettifit.models.migration.cues import Outline
from bettifit.models.migration.senses import (
    SENSES,
    Neighbourhood,
    memories_of,
    sense_movie,
    work_for,
)


def sensed_by(i, positions, headings, kind, reach):
    others = np.delete(np.arange(len(positions)), i)
    ways = positions[others] - positions[i]
    distance = np.linalg.norm(ways, axis=1, keepdims=True)
    ways, near = ways / distance, (1 - distance / reach).clip(0)
    total = {
        senses.REPULSION: -near * ways,
        senses.FREE_SPACE: -near * ways,
        senses.ATTRACTION: (8 * near * (1 - 2 * near)).clip(0) * ways,
        senses.INHIBITION: -near * (ways @ headings[i]).clip(0)[:, None] * ways,
        senses.POLAR: near * headings[others],
        senses.NEMATIC: near * (headings[others] @ headings[i])[:, None] * headings[others],
        senses.ONCOMING: near
        * (headings[others] @ headings[i]).clip(max=0)[:, None]
        * headings[others],
    }[kind].sum(axis=0)
    if kind in (senses.POLAR, senses.NEMATIC, senses.ONCOMING, senses.INHIBITION):
        total -= total @ headings[i] * headings[i]
    return total if kind == senses.REPULSION else total / (1 + near.sum())


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_senses_match_a_sum_over_all_pairs(dimensions):
    rng, field = np.random.default_rng(0), np.array([40.0, 25.0, 6.0][:dimensions])
    positions = rng.uniform(-0.1, 1.1, (160, dimensions)) * field  # some are outside the field
    headings = rng.normal(size=positions.shape)
    headings /= np.linalg.norm(headings, axis=1, keepdims=True)
    near = Neighbourhood.of(SENSES[:-1], 1.5, field, 100)
    rows, starts = np.arange(100, 160, 3), np.array([0, 100, 160])
    sensed = sense_movie(near, positions, headings, starts, rows, work_for(near, 100))
    for k, (kind, reach) in enumerate(SENSES[:-1]):
        exact = [
            sensed_by(i - 100, positions[100:], headings[100:], kind, 1.5 * reach) for i in rows
        ]
        assert sensed[..., k] == pytest.approx(np.array(exact), abs=1e-7)


def test_a_cell_remembers_its_own_steps():
    positions = np.array([[0.0, 0], [9, 9], [2, 0], [2, 4]])
    memory = memories_of(positions, np.array([-1, -1, 0, 2]))
    assert not memory[:2].any()
    assert memory[3, : senses.SLOW_MEAN].tolist() == [[0, 4], [2, 0], [1, 2]]


def test_an_outline_tells_a_disc_from_a_box():
    points = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    disc = points[np.linalg.norm(points, axis=1) < 1]
    assert [Outline.around(each * [3, 2]).is_round for each in (points, disc)] == [False, True]

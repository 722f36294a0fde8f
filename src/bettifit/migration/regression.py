"""What the cells' own habits leave unexplained of each step, to be regressed on what may steer it.

The response is the slope of the likelihood in a push on each step. So a resting cell, a noisy one
and a leap each count for what they are worth.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit.inference.switching import SwitchingFit
from bettifit.migration.steps import StepTable

BLOCK = 4  # frames, over which what all cells share may be more than chance
MAX_RESIDUAL = 4.0  # standard deviations


class Normal(NamedTuple):
    """The log likelihood of some strengths s is `score @ s - s @ information @ s / 2`."""

    score: Floats
    information: Floats

    def of(self, terms: Ints) -> "Normal":
        """Return that of some terms, with the others at 0."""
        return Normal(self.score[terms], self.information[np.ix_(terms, terms)])

    def given(self, held: Ints) -> "Normal":
        """Return that of the other terms, with the `held` ones fitted freely."""
        others = np.setdiff1d(np.arange(len(self.score)), held)
        across = self.information[np.ix_(others, held)]
        slopes = across @ np.linalg.pinv(self.of(held).information, rcond=1e-8, hermitian=True)
        score, information = self.of(others)
        return Normal(score - slopes @ self.score[held], information - slopes @ across.T)

    def clarity(self, term: int, held: Sequence[int]) -> float:
        """Return one term's strength in standard errors, with the `held` ones fitted freely."""
        score, information = self.of(np.array([*held, term])).given(np.arange(len(held)))
        return float(score[0] / np.sqrt(abs(information[0, 0]) + 1e-12))


@dataclass(frozen=True, eq=False)
class Unexplained:
    """The response of each step along x, y and z, with a variance of 1."""

    table: StepTable
    response: Floats  # (steps, dimensions)
    gain: float  # by which a push of 1 moves the response
    _habits: list[Floats]  # for each of a cell's own axes, an orthonormal basis of its memories

    @classmethod
    def of(cls, table: StepTable, fit: SwitchingFit) -> Self:
        """Take the response from a fit without pushes."""
        scores = fit.scores.clip(-MAX_RESIDUAL, MAX_RESIDUAL)
        gain = float(np.sqrt(np.mean(scores**2))) or 1.0
        inputs = fit.data.inputs / fit.scale[:, None, None]
        inputs[..., -1] = fit.data.inputs[..., -1]
        habits = [
            _orthonormal((axis[:, :, None] * fit.states[:, None]).reshape(len(table), -1))
            for axis in inputs.transpose(1, 0, 2)
        ]
        return cls(table, table.to_field(scores[..., None] / gain)[..., 0], gain, habits)

    def beyond_habits(self, terms: Floats) -> Floats:
        """Return what pushes, of (steps, dimensions, terms), would add to the response.

        A steady push looks in part like persistence, which the fit has already taken out.
        """
        local = self.table.to_local(terms)
        for axis, basis in enumerate(self._habits):
            local[:, axis] -= basis @ (basis.T @ local[:, axis])
        return self.gain * self.table.to_field(local)

    def dispersion(self, response: Floats, terms: Floats) -> Floats:
        """Return how many times more each term's score varies than independent steps would have it.

        The steps of one cell may go together, and so may those of one moment.
        """
        table, scores = self.table, np.einsum("ra,rat->tr", response, terms)
        information = np.einsum("rat,rat->tr", terms, terms)
        ratios = np.ones(len(scores))
        for k, (score, weight) in enumerate(zip(scores, information, strict=True)):
            if (total := weight.sum()) > 1e-9:
                left = score - weight * score.sum() / total
                by_cell = np.sum(np.bincount(table.cell, left) ** 2)
                # Differences between blocks leave out a push that only comes or goes.
                by_moment = np.sum(np.diff(np.bincount(table.frame // BLOCK, left)) ** 2) / 2
                ratios[k] = max(by_cell / total, by_moment / total, 1.0)
        return ratios


def normal_of(response: Floats, terms: Floats, dispersion: Floats | float) -> Normal:
    """Return the likelihood of the terms' strengths, with each one's variance widened."""
    design = terms.reshape(response.size, -1)
    information, score = design.T @ design, design.T @ response.ravel()
    estimate = np.linalg.pinv(information, rcond=1e-8, hermitian=True) @ score
    widening = np.broadcast_to(np.sqrt(dispersion), len(score))
    information = information / np.outer(widening, widening)
    return Normal(information @ estimate, information)


def _orthonormal(columns: Floats) -> Floats:
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > 1e-9 * values[-1]
    basis: Floats = columns @ (vectors[:, kept] / np.sqrt(values[kept]))
    return basis

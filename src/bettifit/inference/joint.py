"""The joint posterior of one model's parameters, for any data set that is like its runs.

Parameters are shares of the prior, from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.records import Record
from bettifit.inference.density import Edges, JointDensity
from bettifit.inference.description import Describer
from bettifit.inference.folds import FOLDS, folds_of

DRAWS = 1000
MAX_REDRAWS = 50
_BLOCK = 20_000  # draws at once


def _allows_all(shares: Floats) -> Bools:
    return np.ones(len(shares), bool)


class Support(NamedTuple):
    """Where the prior has any weight."""

    edges: Edges
    allows: Callable[[Floats], Bools] = _allows_all


@dataclass(frozen=True, eq=False)
class Sampler:
    """This draws from the density, within the prior's constraints."""

    density: JointDensity
    allows: Callable[[Floats], Bools] = field(compare=False)  # the prior's, and stored with that
    fallback: Floats  # draws from the prior, for data so strange that no other draw is allowed

    def draw(self, descriptions: Floats, members: Ints, rng: Generator) -> Floats:
        """Return a draw for each row from its member of the density."""
        shares = self.fallback[np.arange(len(members)) % len(self.fallback)]
        for first in range(0, len(members), _BLOCK):
            wanted = np.arange(first, min(first + _BLOCK, len(members)))
            for _ in range(MAX_REDRAWS):
                drawn = self.density.draw(descriptions[wanted], members[wanted], rng)
                allowed = self.allows(drawn)
                shares[wanted[allowed]], wanted = drawn[allowed], wanted[~allowed]
                if not len(wanted):
                    break
        return shares

    def sample(self, description: Floats, count: int, seed: int = 0) -> Floats:
        """Return (draws, parameters) for one data set."""
        rng = np.random.default_rng(seed)
        rows = np.broadcast_to(description, (count, len(description)))
        return self.draw(rows, rng.integers(FOLDS, size=count), rng)

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {"density": self.density, "fallback": self.fallback}

    @classmethod
    def from_record(cls, record: Record, support: Support) -> Self:
        """Return the sampler that `to_record` stored."""
        return cls(JointDensity.from_record(record["density"]), support.allows, record["fallback"])


@dataclass(frozen=True, eq=False)
class Posterior:
    """This takes a data set from its summaries to draws."""

    describe: Describer
    sampler: Sampler

    @classmethod
    def learn(
        cls,
        summaries: Floats,
        shares: Floats,
        support: Support | None = None,
        *,
        is_rough: bool = False,
    ) -> tuple[Self, Floats]:
        """Return the posterior that some runs teach, and their held-out descriptions."""
        fold, support = folds_of(shares), support or Support([np.empty(0)] * shares.shape[1])
        describer, descriptions = Describer.learn(summaries, shares, fold)
        density = JointDensity.learn(descriptions, shares, fold, support.edges, is_rough=is_rough)
        return cls(describer, Sampler(density, support.allows, shares[:DRAWS])), descriptions

    def draws(self, summaries: Floats, count: int = DRAWS) -> Floats:
        """Return (rows, draws, parameters)."""
        return np.array([self.sampler.sample(row, count) for row in self.describe(summaries)])

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {"describe": self.describe, "sampler": self.sampler}

    @classmethod
    def from_record(cls, record: Record, support: Support) -> Self:
        """Return the posterior that `to_record` stored."""
        sampler = Sampler.from_record(record["sampler"], support)
        return cls(Describer.from_record(record["describe"]), sampler)

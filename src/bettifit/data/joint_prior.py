"""The prior of all of a model's parameters together.

Inference works on quantiles: each parameter's place in its own prior, from 0 to 1. Those are even
and independent, unless constraints rule some out, or an earlier posterior stands in for some.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bettifit._utils.arrays import Bools, Floats
from bettifit._utils.records import Record
from bettifit.data.constraints import Constraint
from bettifit.data.priors import Prior, as_prior

TRIALS = 100_000  # draws, from which the allowed share of the prior is found
MIN_ALLOWED = 1e-3


@dataclass(frozen=True, eq=False)
class JointPrior:
    """Each free parameter's prior, with whatever ties them together."""

    priors: Mapping[str, Prior]
    constraints: Sequence[Constraint] = ()
    fixed: Mapping[str, float] = field(default_factory=dict)  # which a constraint may name
    earlier: Mapping[str, Floats] = field(default_factory=dict)  # joint draws of some parameters

    @property
    def is_independent(self) -> bool:
        """Tell whether each parameter follows its own prior, whatever the others are."""
        return not (self.constraints or self.earlier)

    def quantiles_of(self, values: Mapping[str, ArrayLike], runs: int) -> Floats:
        """Return (runs, parameters). A discrete value has the middle of its quantiles."""
        columns = [
            prior.cdf(values[name]) - np.exp(prior.log_density(values[name])) / 2
            if prior.is_discrete
            else prior.cdf(values[name])
            for name, prior in self.priors.items()
        ]
        return np.reshape(columns, (len(columns), runs)).T

    def values_at(self, quantiles: Floats) -> dict[str, Floats]:
        """Return the values of the parameters at these quantiles of their priors."""
        inside = np.clip(quantiles, 1e-9, 1 - 1e-9)  # a prior may be unbounded
        return {
            name: prior.quantile(inside[:, k])
            for k, (name, prior) in enumerate(self.priors.items())
        }

    @property
    def edges(self) -> list[Floats]:
        """Return, for each parameter, the quantiles between its values if they are discrete."""
        return [prior.cdf(prior.levels[:-1]) for prior in self.priors.values()]

    def allows(self, quantiles: Floats) -> Bools:
        """Tell which rows meet the constraints."""
        if not self.constraints:
            return np.ones(len(quantiles), bool)
        return self._meet(self.values_at(quantiles), len(quantiles))

    def _meet(self, values: Mapping[str, Floats], count: int) -> Bools:
        met = np.ones(count, bool)
        for constraint in self.constraints:
            met &= constraint.holds({**self.fixed, **values})
        return met

    def draw(self, generators: Sequence[Generator]) -> dict[str, Floats]:
        """Return a draw from each generator. One that breaks a constraint is drawn again."""
        values = {name: np.empty(len(generators)) for name in self.priors}
        wanted, tries = np.arange(len(generators)), 1
        while len(wanted):
            uniform = np.vstack(
                [generators[int(row)].random((tries, self._width)) for row in wanted]
            )
            drawn = self._values_from(uniform)
            met = self._meet(drawn, len(uniform)).reshape(len(wanted), tries)
            for name, column in drawn.items():
                values[name][wanted] = column[np.arange(len(wanted)) * tries + met.argmax(axis=1)]
            wanted, tries = wanted[~met.any(axis=1)], min(4 * tries, 256)
        return values

    @property
    def _width(self) -> int:
        return len(self.priors) + bool(self.earlier)

    def _values_from(self, uniform: Floats) -> dict[str, Floats]:
        """Columns go by the order of the names, so the order of the priors changes no run."""
        column = {name: k for k, name in enumerate(sorted(self.priors))}
        return {
            name: self.earlier[name][(uniform[:, -1] * len(self.earlier[name])).astype(np.int64)]
            if name in self.earlier
            else prior.quantile(uniform[:, column[name]])
            for name, prior in self.priors.items()
        }

    def log_density(self, values: Mapping[str, Floats], runs: int) -> Floats:
        """Return the log density of allowed values, or NaN if that is not known."""
        if self.earlier:
            return np.full(runs, np.nan)
        densities = (self.priors[name].log_density(values[name]) for name in sorted(self.priors))
        return sum(densities, np.full(runs, -np.log(self.allowed_share)))

    @cached_property
    def allowed_share(self) -> float:
        """Return the share of the draws that meet the constraints."""
        if not self.constraints:
            return 1.0
        uniform = np.random.default_rng(0).random((TRIALS, self._width))
        return float(self._meet(self._values_from(uniform), TRIALS).mean())

    def sample(self, count: int) -> dict[str, Floats]:
        """Return about so many draws, which are always the same."""
        tries = round(count / self.allowed_share)
        drawn = self._values_from(np.random.default_rng(0).random((tries, self._width)))
        met = self._meet(drawn, tries)
        return {name: column[met] for name, column in drawn.items()}

    @property
    def discrete(self) -> dict[str, tuple[str, ...]]:
        """Return the labels of each category, and none for each whole number."""
        return {name: prior.labels for name, prior in self.priors.items() if prior.is_discrete}

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "priors": {name: str(prior) for name, prior in self.priors.items()},
            "constraints": [constraint.text for constraint in self.constraints],
            "fixed": self.fixed,
            "earlier": self.earlier,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the prior that `to_record` stored."""
        stated = {name: as_prior(text) for name, text in record["priors"].items()}
        priors = {name: prior for name, prior in stated.items() if isinstance(prior, Prior)}
        constraints = list(map(Constraint, record["constraints"]))
        return cls(priors, constraints, record["fixed"], record["earlier"])


def as_given(value: float, labels: Sequence[str]) -> Any:
    """Return a discrete value as a user thinks of it: as its label, or as an integer."""
    if labels:
        return labels[int(value)]
    return value if value % 1 else int(value)

"""Any number of draws from a fitted model's posterior, and the file that allows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.records import Record
from bettifit.data.joint_prior import JointPrior
from bettifit.data.priors import Prior
from bettifit.inference.joint import Sampler, Support

FILE = "learned.npz"
MAX_DRAWS = 10_000_000
NO_PREDICTOR = (
    "This fit took its set-up from its own movie, so it cannot judge another. Fit with a declared "
    'set-up, as in setup={"field": (500, 400), "cells": 100, "frames": 60}.'
)


def support_of(prior: JointPrior) -> Support:
    """Return where the prior has any weight, in terms of its quantiles."""
    return Support(prior.edges, prior.allows)


@dataclass(frozen=True, eq=False)
class MoviePosterior:
    """The learned density of one model's parameters, given one movie."""

    sampler: Sampler
    description: Floats  # of the movie
    prior: JointPrior

    def draw(self, count: int, seed: int) -> dict[str, Floats]:
        """Return new draws of each parameter."""
        return self.prior.values_at(self.sampler.sample(self.description, count, seed))

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {"sampler": self.sampler, "description": self.description, "prior": self.prior}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the posterior that `to_record` stored."""
        prior = JointPrior.from_record(record["prior"])
        return cls(
            Sampler.from_record(record["sampler"], support_of(prior)), record["description"], prior
        )


def sample_of(
    draws: Mapping[str, Floats],
    priors: Mapping[str, Prior | None],
    posteriors: Sequence[MoviePosterior],
    n: int,
    seed: int,
) -> pd.DataFrame:
    """Return `n` new draws from the movies' `posteriors`, or else some of the fit's `draws`."""
    if not (isinstance(n, Integral) and 0 < n <= MAX_DRAWS):
        raise InputError(
            f"Cannot make {n!r} draws. Ask for a whole number from 1 to {MAX_DRAWS:,}."
        )
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"The seed cannot be {seed!r}. Give a whole number, 0 or more.")
    rng = np.random.default_rng(seed)
    if posteriors:
        each = -(-n // len(posteriors))
        parts = [posterior.draw(each, int(rng.integers(2**32))) for posterior in posteriors]
        draws = {key: np.concatenate([part[key] for part in parts]) for key in draws}
    count = min(map(len, draws.values()), default=n)
    rows = rng.choice(count, n, replace=n > count)
    return draws_table({key: values[rows] for key, values in draws.items()}, priors).reindex(
        range(n)
    )


def draws_table(draws: Mapping[str, Floats], priors: Mapping[str, Prior | None]) -> pd.DataFrame:
    """Return a column for each parameter, with whole numbers as integers and categories by name."""
    table = pd.DataFrame(draws)
    for key, prior in priors.items():
        if prior and prior.is_discrete and not (table[key] % 1).any():
            codes = table[key].to_numpy(np.int64)
            table[key] = (
                pd.Categorical.from_codes(codes, pd.Index(prior.labels)) if prior.labels else codes
            )
    return table

"""Stages: the parameters and seeds of one model's runs for one purpose."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.random import SeedSequence
from numpy.typing import ArrayLike

from bettifit._utils.arrays import Floats
from bettifit._utils.seeds import substream
from bettifit.data.joint_prior import JointPrior

Kind = Literal["prior", "grid", "proposal", "predictive", "imported"]
# The free parameters, and the log density that they were drawn from; NaN if they were chosen.
Draws = tuple[Mapping[str, Floats], Floats]


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage:
    """The numbered runs of one model for one purpose, each with its parameters and its seed."""

    model: str
    name: str
    kind: Kind
    root_seed: int
    size: int
    draw: Callable[[range], Draws]  # on request, as drawing a million takes half a minute

    def __len__(self) -> int:
        return self.size

    def seed(self, run: int) -> SeedSequence:
        """Return a run's seed, which depends only on the root seed, model, stage and run."""
        return _run_seed(self.root_seed, self.model, self.name, run)

    def parameters_of(self, run: int) -> dict[str, float]:
        """Return the parameter values that are drawn for one run."""
        return {
            name: float(values[0]) for name, values in self.draw(range(run, run + 1))[0].items()
        }


def _run_seed(root: int, model: str, stage: str, run: int) -> SeedSequence:
    # Names, because a position in the plan would depend on what else the bank was used for.
    return substream(SeedSequence(root), model, stage, run)


def prior_stage(
    model: str, prior: JointPrior, *, root_seed: int, runs: int, name: str = "prior"
) -> Stage:
    """Return a stage of draws from the prior. A longer one begins with the draws of a shorter."""
    draw = partial(_from_priors, model, name, prior, root_seed)
    return Stage(model=model, name=name, kind="prior", root_seed=root_seed, size=runs, draw=draw)


def _from_priors(model: str, stage: str, prior: JointPrior, root: int, runs: range) -> Draws:
    seeds = (substream(_run_seed(root, model, stage, run), "draw") for run in runs)
    drawn = prior.draw(list(map(np.random.default_rng, seeds)))
    return drawn, prior.log_density(drawn, len(runs))


def imported_stage(drawn: Stage, values: Mapping[str, Floats]) -> Stage:
    """Return a stage of a table's runs, taking any parameter that the table lacks from `drawn`."""
    return replace(
        drawn, name="imported", kind="imported", draw=partial(_overridden_draws, drawn, values)
    )


def _overridden_draws(drawn: Stage, values: Mapping[str, Floats], runs: range) -> Draws:
    given, unknown = _cycled(values, np.broadcast_to(np.nan, len(drawn)), runs)
    return {**drawn.draw(runs)[0], **given}, unknown


def given_stage(
    model: str,
    kind: Kind,
    parameters: Mapping[str, ArrayLike],
    *,
    root_seed: int,
    log_density: ArrayLike,
) -> Stage:
    """Return a stage at given parameters, named after them so that it finds its runs again."""
    columns = {name: np.ascontiguousarray(values, "<f8") for name, values in parameters.items()}
    digest = hashlib.sha256(b"".join(columns[name].tobytes() for name in sorted(columns)))
    densities = np.asarray(log_density, np.float64)
    return Stage(
        model=model,
        name=f"{kind}-{digest.hexdigest()[:12]}",
        kind=kind,
        root_seed=root_seed,
        size=len(densities),
        draw=partial(_cycled, columns, densities),
    )


def _cycled(columns: Mapping[str, Floats], log_density: Floats, runs: range) -> Draws:
    rows = np.array(runs) % len(log_density)
    return {name: values[rows] for name, values in columns.items()}, log_density[rows]


def replicated_stage(
    model: str, points: Mapping[str, ArrayLike], *, root_seed: int, replicates: int
) -> Stage:
    """Return a stage that visits each point in turn, once for each replicate.

    More replicates therefore begin with the runs of fewer.
    """
    chosen = np.full(np.size(next(iter(points.values()))), np.nan)
    once = given_stage(model, "grid", points, root_seed=root_seed, log_density=chosen)
    return replace(once, size=len(once) * replicates)

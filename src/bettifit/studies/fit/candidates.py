"""A model as one fit uses it: with its priors, run in the experiment's set-up, seen as the data."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import SeedSequence
from numpy.typing import ArrayLike, NDArray

from bettifit.bank import Plan, fingerprint
from bettifit.data.arrays import Floats
from bettifit.data.constants import Constant
from bettifit.data.errors import InputError
from bettifit.data.priors import Prior
from bettifit.data.seeds import substream
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.inference.checks import INTERVAL
from bettifit.models import Model
from bettifit.studies.fit.experiment import Experiment
from bettifit.studies.fit.settings import FitSettings
from bettifit.summaries.observation import Observation

NEGLIGIBLE_SHARE = 0.05  # of a default prior, at its low end


@dataclass(frozen=True, kw_only=True, eq=False)
class Sampler:
    """All that a worker needs to turn free parameters and a seed into summaries."""

    model: Model
    fixed: Mapping[str, float]
    setup: Setup
    observation: Observation
    recipes: Mapping[str, Callable[[Tracks], NDArray[Any]]]

    def tracks(self, parameters: Mapping[str, float], seed: SeedSequence) -> Tracks:
        values = {**self.fixed, **parameters}
        errors = {
            constant.name: values.pop(constant.name) for constant in self.observation.constants
        }
        tracks = self.model.simulate(values, self.setup, seed)
        return self.observation(tracks, substream(seed, "observation"), **errors)

    def __call__(
        self, parameters: Mapping[str, float], seed: SeedSequence
    ) -> dict[str, NDArray[Any]]:
        tracks = self.tracks(parameters, seed)
        return {name: recipe(tracks) for name, recipe in self.recipes.items()}


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    constants: Mapping[str, Constant]
    priors: Mapping[str, Prior]
    negligible: Mapping[str, float]  # for each essential parameter, a value as good as 0
    sampler: Sampler

    def vanishing(self, draws: Floats) -> list[str]:
        """The essential parameters that these posterior draws cannot tell from 0."""
        low = self.values(np.quantile(draws, [INTERVAL[0]], axis=0)) if self.priors else {}
        return [name for name in low if low[name].item() < self.negligible.get(name, 0)]

    def shares(self, parameters: Mapping[str, ArrayLike], runs: int) -> Floats:
        """(runs, parameters): each value as the share of its prior that lies below it."""
        columns = [prior.share_below(parameters[name]) for name, prior in self.priors.items()]
        return np.reshape(columns, (len(columns), runs)).T

    def values(self, shares: Floats) -> dict[str, Floats]:
        """The inverse of `shares`."""
        inside = np.clip(shares, 1e-9, 1 - 1e-9)  # a prior may be unbounded
        return {
            name: prior.quantile(inside[:, k])
            for k, (name, prior) in enumerate(self.priors.items())
        }


def candidates_for(experiment: Experiment, settings: FitSettings) -> dict[str, Candidate]:
    known: dict[str, list[Constant]] = defaultdict(list)
    for model in settings.models:
        for constant in (*model.constants, *experiment.observation.constants):
            known[constant.name].append(constant)
            known[f"{model.name}.{constant.name}"].append(constant)
    for key, value in settings.priors.items():
        if key in FitSettings.model_fields:
            raise InputError(f"{key} is a setting, not a constant. Move it above [priors].")
        if key not in known:
            names = ", ".join(name for name in known if "." not in name)
            raise InputError(f"No model of this study has a constant {key!r}. They have {names}.")
        if len({constant.meaning for constant in known[key]}) > 1:
            owned = " or ".join(name for name in known if name.endswith(f".{key}"))
            raise InputError(f"{key} means different things in these models. Write {owned}.")
        known[key][0].check(value)
    return {model.name: _candidate(model, experiment, settings) for model in settings.models}


def _candidate(model: Model, experiment: Experiment, settings: FitSettings) -> Candidate:
    constants = {c.name: c for c in (*model.constants, *experiment.observation.constants)}
    values = {
        name: settings.priors.get(
            f"{model.name}.{name}", settings.priors.get(name, constant.default(experiment.scales))
        )
        for name, constant in constants.items()
    }
    return Candidate(
        constants=constants,
        priors={name: value for name, value in values.items() if isinstance(value, Prior)},
        negligible={
            name: default.quantile(NEGLIGIBLE_SHARE).item()
            for name, constant in constants.items()
            if constant.essential
            and isinstance(default := constant.default(experiment.scales), Prior)
        },
        sampler=Sampler(
            model=model,
            fixed={name: value for name, value in values.items() if not isinstance(value, Prior)},
            setup=experiment.setup,
            observation=experiment.observation,
            recipes=experiment.recipes,
        ),
    )


def plan_for(experiment: Experiment, candidates: Mapping[str, Candidate], seed: int) -> Plan:
    models = {
        name: {
            "definition": candidate.sampler.model,
            "priors": {**candidate.sampler.fixed, **candidate.priors},
        }
        for name, candidate in candidates.items()
    }
    return Plan(
        seed=seed,
        setup=fingerprint({**vars(experiment.setup), "observation": experiment.observation}),
        summaries=fingerprint(experiment.recipes),
        models={name: fingerprint(model) for name, model in models.items()},
    )

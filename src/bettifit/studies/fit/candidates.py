"""A candidate is a model with its priors, in the movie's set-up, and seen as the data were."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.wording import suggestion
from bettifit.bank import Bank, Plan, digest, fingerprint
from bettifit.data.constraints import Constraint
from bettifit.data.joint_prior import MIN_ALLOWED, JointPrior
from bettifit.data.priors import Parameter, Prior
from bettifit.inference.checks import INTERVAL
from bettifit.models import Model
from bettifit.observation.prepare import PreparedMovie
from bettifit.studies.fit.earlier import EarlierModel, require_shared
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.simulator import Simulator, edition_of

NEGLIGIBLE_SHARE = 0.05  # of a default prior, at its low end
_NO_EARLIER: Mapping[str, EarlierModel] = {}
_TIES = ("constraints", "earlier")  # which enter a plan only where a prior has them


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """One of the models of a fit, with a prior or a value for each parameter."""

    parameters: Mapping[str, Parameter]
    prior: JointPrior
    negligible: Mapping[str, float]  # for each essential parameter, a value as good as 0
    simulator: Simulator
    variant: str = ""  # ends the names of its stages, if it is a special case of the plan's model
    established: Model | None = None  # the model less the mechanisms that are fitted but in doubt

    @property
    def priors(self) -> Mapping[str, Prior]:
        """Return the prior of each free parameter, before any constraints."""
        return self.prior.priors

    @property
    def model(self) -> Model:
        """Return the model that is simulated."""
        return self.simulator.model

    @property
    def claimed(self) -> Model:
        """Return the model that a verdict would assert."""
        return self.established or self.simulator.model

    @property
    def optional_mechanisms(self) -> tuple[str, ...]:
        """Return the mechanisms that its runs have or lack at random."""
        return self.model.optional_mechanisms

    def with_mechanisms(
        self, present: Collection[str], established: Model | None = None
    ) -> "Candidate":
        """Return the candidate with these optional mechanisms on, and the others off."""
        asking = self.simulator.model
        model = asking.with_mechanisms(present)
        gone = {each.name for each in asking.parameters} - {each.name for each in model.parameters}

        def kept(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if name not in gone}

        return replace(
            self,
            parameters=kept(self.parameters),
            prior=JointPrior(
                kept(self.priors),
                [each for each in self.prior.constraints if not each.names & gone],
                kept(self.prior.fixed),
                kept(self.prior.earlier),
            ),
            simulator=replace(self.simulator, model=model, fixed=kept(self.simulator.fixed)),
            established=established,
            variant=f"-{digest(model.mechanisms)}",
        )

    def vanishing(self, draws: Floats) -> list[str]:
        """List the essential parameters that these posterior draws cannot tell from 0."""
        low = self.values_at(np.quantile(draws, [INTERVAL[0]], axis=0)) if self.priors else {}
        return [name for name in low if low[name].item() < self.negligible.get(name, -np.inf)]

    def quantiles_of(self, parameters: Mapping[str, ArrayLike], runs: int) -> Floats:
        """Return each value's quantile in its prior, as (runs, parameters)."""
        return self.prior.quantiles_of(parameters, runs)

    def values_at(self, quantiles: Floats) -> dict[str, Floats]:
        """Return the values of the parameters at these quantiles of their priors."""
        return self.prior.values_at(quantiles)


def candidates_for(
    prepared: PreparedMovie,
    settings: FitSettings,
    models: Sequence[Model],
    earlier: Mapping[str, EarlierModel] = _NO_EARLIER,
) -> dict[str, Candidate]:
    """Check a study's priors against its models, and return a candidate for each model."""
    known: dict[str, list[Parameter]] = defaultdict(list)
    models = [model.for_types(prepared.setup.cell_types) for model in models]
    for model in models:
        if not model.can_simulate:
            _check_importable(model, models, settings)
        for parameter in (*model.settable_parameters, *prepared.observation.parameters):
            known[parameter.name].append(parameter)
            known[f"{model.name}.{parameter.name}"].append(parameter)
    for key, value in settings.priors.items():
        if key not in known:
            if key in FitSettings.model_fields:
                raise InputError(f"{key} is a setting, not a constant. Move it above [priors].")
            names = ", ".join(name for name in known if "." not in name)
            raise InputError(f"No model of this study has a constant {key!r}. They have {names}.")
        if len({parameter.quantity for parameter in known[key]} - {None}) > 1:
            qualified = " or ".join(name for name in known if name.endswith(f".{key}"))
            raise InputError(f"{key} means different things in these models. Write {qualified}.")
        for parameter in known[key]:
            parameter.check(value)
    require_shared(earlier, [model.name for model in models])
    candidates = {m.name: _candidate(m, prepared, settings, earlier.get(m.name)) for m in models}
    used = {each.text for candidate in candidates.values() for each in candidate.prior.constraints}
    for constraint in (Constraint(text) for text in settings.constraints if text not in used):
        plain = [name for name in known if "." not in name]
        if unknown := constraint.names - {*plain}:
            raise InputError(
                f"The constraint {constraint.text!r} names {min(unknown)!r}, which no model has. "
                + suggestion(min(unknown), plain)
            )
        raise InputError(
            f"No simulated model has all the parameters of {constraint.text!r}. Leave it out."
        )
    return candidates


def _check_importable(model: Model, models: Sequence[Model], settings: FitSettings) -> None:
    if settings.map == "grid":
        raise InputError(
            f'map = "grid" needs new runs, and {model.name} has only old ones. Leave it out.'
        )
    for parameter in model.parameters:
        shared = any(parameter.name == c.name for m in models for c in m.settable_parameters)
        if f"{model.name}.{parameter.name}" in settings.priors or (
            parameter.name in settings.priors and not shared
        ):
            raise InputError(
                f"{model.name} takes no prior for {parameter.name}, which its table sets. "
                "Remove the prior."
            )


def _joint_prior(
    model: Model,
    parameters: Mapping[str, Parameter],
    prepared: PreparedMovie,
    settings: FitSettings,
    earlier: EarlierModel | None,
) -> JointPrior:
    """A prior that the settings give comes first, then an earlier fit's, and then the default."""
    given = {
        parameter.name: settings.priors[key]
        for parameter in (*model.settable_parameters, *prepared.observation.parameters)
        for key in (parameter.name, f"{model.name}.{parameter.name}")
        if key in settings.priors
    }
    drawn, texts = {}, list(settings.constraints)
    if earlier and model.can_simulate:
        drawn = {k: x for k, x in earlier.draws.items() if k in parameters and k not in given}
        given, texts = {**earlier.priors, **given}, [*texts, *earlier.constraints]
    values = {
        name: given[name] if name in given else parameter.default(prepared.scales)
        for name, parameter in parameters.items()
    }
    constraints = map(Constraint, dict.fromkeys(texts) if model.can_simulate else ())
    prior = JointPrior(
        {name: value for name, value in values.items() if isinstance(value, Prior)},
        [constraint for constraint in constraints if constraint.names <= values.keys()],
        {name: value for name, value in values.items() if not isinstance(value, Prior)},
        drawn,
    )
    if not model.takes_labels and (names := [k for k, labels in prior.discrete.items() if labels]):
        raise InputError(f"{model.name} needs a number for {names[0]}. Give it a prior of numbers.")
    named = {name for constraint in prior.constraints for name in constraint.names}
    if names := [k for k, labels in prior.discrete.items() if labels and k in named]:
        raise InputError(
            f"{names[0]} is a category, which no constraint can compare. Leave that out."
        )
    if prior.allowed_share < MIN_ALLOWED:
        raise InputError(
            f"The constraints leave under {MIN_ALLOWED:.1%} of the prior of {model.name}. Check "
            "that they can all hold, or narrow the priors to suit them."
        )
    return prior


def _candidate(
    model: Model, prepared: PreparedMovie, settings: FitSettings, earlier: EarlierModel | None
) -> Candidate:
    parameters = {each.name: each for each in (*model.parameters, *prepared.observation.parameters)}
    prior = _joint_prior(model, parameters, prepared, settings, earlier)
    return Candidate(
        parameters=parameters,
        prior=prior,
        negligible={
            name: default.quantile(NEGLIGIBLE_SHARE).item()
            for name, parameter in parameters.items()
            if parameter.essential
            and isinstance(default := parameter.default(prepared.scales), Prior)
        },
        simulator=Simulator(
            model=model,
            fixed=prior.fixed,
            discrete=prior.discrete,
            ranges={
                name: each.quantile([1e-6, 1 - 1e-6]).tolist()
                for name, each in prior.priors.items()
                if not (each.is_discrete or parameters[name] in model.switches)
            },
            constraints=prior.constraints,
            setup=prepared.setup,
            observation=prepared.observation,
            summaries=prepared.summaries,
            unitless=model.scale_free and prepared.scales is not None,
        ),
    )


def bank_for(
    folder: Path, prepared: PreparedMovie, candidates: Mapping[str, Candidate], seed: int
) -> Bank:
    """Return the bank in a folder, with the plan that these candidates' runs must agree with."""
    setup = prepared.setup.to_record() | {"observation": prepared.observation}
    placement, models, editions = setup.pop("placement"), {}, {}
    given: list[tuple[str, ...]] = []
    for name, candidate in candidates.items():
        model = candidate.simulator.model
        priors = {**candidate.simulator.fixed, **candidate.priors}
        placed = {"placement": placement} if model.is_custom else {}
        ties = {k: x for k, x in candidate.prior.to_record().items() if k in _TIES and x}
        models[name] = fingerprint({"definition": model, "priors": priors, **placed, **ties})
        if edition := edition_of(model, prepared.summaries.optional):
            editions[name] = edition
        # A well's default priors span its plate's. There, the output folder guards the user's own.
        for key, parameter in () if folder.match("well-*") else candidate.parameters.items():
            is_declared = model.is_custom and parameter.signed
            if (
                is_declared
                or key in candidate.prior.earlier
                or priors[key] != parameter.default(prepared.scales)
            ):
                given.append(("models", name, "priors", key))
    plan = Plan(
        seed=seed,
        setup=fingerprint(setup),
        summaries=fingerprint(prepared.summaries.in_plan),
        models=models,
        given=tuple(given),
    )
    return Bank(folder, plan, editions)

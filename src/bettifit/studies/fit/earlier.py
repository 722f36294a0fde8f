"""An earlier fit's posterior, as the prior of this one."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.wording import quoted_names
from bettifit.custom.base import MEASURED
from bettifit.data.priors import Prior, as_prior
from bettifit.studies.fit.stored_models import stored_models
from bettifit.studies.results import Entries, read_result

DRAWS = 10_000


@dataclass(frozen=True, kw_only=True, eq=False)
class EarlierModel:
    """What an earlier fit knows of one model. Each movie has its own errors of measurement."""

    priors: Mapping[str, Prior | float]  # of that fit, or the values that it fixed
    units: Mapping[str, str]
    draws: Mapping[str, Floats]
    constraints: Sequence[str]


def earlier_models(given: Any) -> dict[str, EarlierModel]:
    """Return the simulated models of a fit, which is given as a result or as its folder."""
    if given is None:
        return {}
    stored: Any = given.to_dict() if hasattr(given, "to_dict") else {}
    if isinstance(given, Path):
        stored = json.loads(read_result(given), object_hook=Entries)
    if "models" not in stored or "verdict" not in stored:
        raise InputError("prior_from takes the result of a fit, or its folder. Give one of those.")
    fitted, models = stored_models(given, stored) if isinstance(given, Path) else given.models, {}
    for name, fit in stored["models"].items():
        estimates = {k: e for k, e in fit["parameters"].items() if e["prior"] and k not in MEASURED}
        if estimates:
            table = fitted[name].sample(DRAWS)
            fixed = {key: value for key, value in fit["fixed"].items() if key not in MEASURED}
            models[name] = EarlierModel(
                priors=fixed | {key: as_prior(each["prior"]) for key, each in estimates.items()},
                units={key: each["unit"] for key, each in estimates.items()},
                draws={key: _as_numbers(table[key]) for key in estimates},
                constraints=stored["settings"].get("constraints", ()),
            )
    if not models:
        raise InputError(
            "The fit in prior_from has no posterior of a simulated model. For several conditions, "
            "name the folder of one movie."
        )
    return models


def require_shared(earlier: Collection[str], models: Collection[str]) -> None:
    """Refuse an earlier fit that says nothing of these models."""
    if earlier and not set(earlier) & set(models):
        raise InputError(
            f"The fit in prior_from has the models {quoted_names(earlier)}, and this one has none "
            "of them. Fit one of those, or leave that setting out."
        )


def _as_numbers(column: "pd.Series[Any]") -> Floats:
    return np.asarray(column.cat.codes if column.dtype == "category" else column, np.float64)

"""An earlier fit's posterior, as the prior of this one."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.wording import quoted_names
from bettifit.custom.base import MEASURED
from bettifit.data.priors import Prior, as_prior
from bettifit.data.tracks import Tracks
from bettifit.observation.cleaning import refuse
from bettifit.studies.fit.stored_models import stored_models
from bettifit.studies.results import Entries, read_result

DRAWS = 10_000
_SAME_MOVIE = ("detections", "tracks", "frames", "extent")


@dataclass(frozen=True, kw_only=True, eq=False)
class EarlierModel:
    """What an earlier fit knows of one model. Each movie has its own errors of measurement."""

    priors: Mapping[str, Prior | float]  # of that fit, or the values that it fixed
    draws: Mapping[str, Floats]
    constraints: Sequence[str]
    movies: Sequence[Mapping[str, Any]]  # as `inspect` describes them

    def check_against(self, tracks: Tracks) -> None:
        """Refuse a movie that the earlier fit has used already, or that is in other units."""
        ours = json.loads(to_json(tracks.describe()))
        for theirs in self.movies:
            if all(ours.get(key) == theirs.get(key) for key in _SAME_MOVIE):
                refuse(
                    tracks,
                    "the fit in prior_from used this movie, which then counts twice. Give another.",
                )
            for key in (key for key in ("length_unit", "time_unit") if ours[key] != theirs[key]):
                refuse(
                    tracks,
                    f"its {key} is {ours[key]!r}, and that of the fit in prior_from "
                    f"{theirs[key]!r}. Give both in the same units.",
                )


def earlier_models(given: Any) -> dict[str, EarlierModel]:
    """Return the simulated models of a fit, which is given as a result or as its folder."""
    if given is None:
        return {}
    stored: Any = given.to_dict() if hasattr(given, "to_dict") else {}
    if isinstance(given, Path):
        stored = json.loads(read_result(given), object_hook=Entries)
    if not {"models", "verdict"} <= stored.keys() or "compared_model" in stored:
        raise InputError("prior_from takes the result of a fit, or its folder. Give one of those.")
    fitted, models = stored_models(given, stored) if isinstance(given, Path) else given.models, {}
    for name, fit in stored["models"].items():
        estimates = {k: e for k, e in fit["parameters"].items() if e["prior"] and k not in MEASURED}
        if estimates:
            table = fitted[name].sample(DRAWS)
            fixed = {key: value for key, value in fit["fixed"].items() if key not in MEASURED}
            models[name] = EarlierModel(
                priors=fixed | {key: as_prior(each["prior"]) for key, each in estimates.items()},
                draws={key: _as_numbers(table[key]) for key in estimates},
                constraints=fit.get("constraints", ()),
                movies=[each["data"] for each in stored.get("movies", {"": stored}).values()],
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

"""What a fit found, and the files that hold it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bettifit.data.arrays import Floats
from bettifit.data.files import replacing, write_text
from bettifit.data.priors import Prior
from bettifit.data.tracks import Tracks
from bettifit.studies.fit.experiment import Experiment
from bettifit.studies.fit.settings import FitSettings

FORMAT = 1
SURE = 0.9  # the probability at which a model is named
CANNOT_TELL = "cannot tell"


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    """The posterior of one parameter. `low` and `high` bound its central 90%."""

    meaning: str
    unit: str
    prior: Prior
    draws: Floats

    @property
    def median(self) -> float:
        return float(np.median(self.draws))

    @property
    def low(self) -> float:
        return float(np.quantile(self.draws, 0.05))

    @property
    def high(self) -> float:
        return float(np.quantile(self.draws, 0.95))

    @property
    def at_bound(self) -> bool:
        """Whether the median is in the outer tenth of the prior, which may then be too narrow."""
        return not 0.1 < self.prior.share_below(self.median) < 0.9

    def to_dict(self) -> dict[str, Any]:
        names = ("median", "low", "high", "at_bound", "unit")
        return {name: getattr(self, name) for name in names} | {"prior": str(self.prior)}


@dataclass(frozen=True, kw_only=True, eq=False)
class Movie:
    """Tracks, real or simulated, with what the report shows of them."""

    tracks: Tracks
    crocker: xr.DataArray
    speed: float  # median
    spacing: float  # median distance to the nearest neighbour


@dataclass(frozen=True, kw_only=True, eq=False)
class BestRun:
    index: int
    parameters: Mapping[str, float]
    movie: Movie

    def to_dict(self) -> dict[str, Any]:
        looks = {"speed": self.movie.speed, "spacing": self.movie.spacing}
        return {"run": self.index, "parameters": dict(self.parameters), **looks}


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelFit:
    """One candidate's part of the result. If all its runs failed, it has no estimates."""

    story: str
    probability: float
    runs: int
    accepted: int  # among the nearest runs of all models together
    failures: Mapping[str, int]  # reason -> runs
    fixed: Mapping[str, float]
    parameters: Mapping[str, Estimate]
    bic: float
    aic: float
    best: BestRun | None

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    def to_dict(self) -> dict[str, Any]:
        return {
            "probability": self.probability,
            "bic": self.bic if math.isfinite(self.bic) else None,
            "aic": self.aic if math.isfinite(self.aic) else None,
            "runs": self.runs,
            "accepted": self.accepted,
            "failed": self.failed,
            "failures": dict(self.failures),
            "parameters": {name: value.to_dict() for name, value in self.parameters.items()},
            "fixed": dict(self.fixed),
            "best": self.best and self.best.to_dict(),
        }

    def posterior(self) -> xr.Dataset:
        """The draws, laid out as ArviZ expects."""
        draws = xr.Dataset(
            {
                name: (("chain", "draw"), value.draws[None], {"units": value.unit})
                for name, value in self.parameters.items()
            }
        )
        return draws.assign_coords({name: np.arange(size) for name, size in draws.sizes.items()})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FitResult:
    models: Mapping[str, ModelFit]
    data: Movie
    reading: Mapping[str, Any]  # as `inspect` gives it
    experiment: Experiment
    settings: FitSettings

    @property
    def leader(self) -> str:
        return max(self.models, key=lambda name: self.models[name].probability)

    @property
    def verdict(self) -> str:
        return self.leader if self.models[self.leader].probability >= SURE else CANNOT_TELL

    @property
    def answer(self) -> str:
        """The verdict in a plain sentence."""
        fit = self.models[self.leader]
        cells = f"cells that {fit.story} (the {self.leader} model)"
        if len(self.models) == 1:
            return f"Only one model was tried, so nothing was compared: {cells}."
        if self.verdict == CANNOT_TELL:
            return (
                f"These tracks cannot tell the models apart: the likeliest, {cells}, has "
                f"probability {fit.probability:.2f}, short of {SURE}."
            )
        return (
            f"Of the models tried, your cells are most like {cells}, with probability "
            f"{fit.probability:.2f}."
        )

    def __repr__(self) -> str:
        return f"<FitResult: {self.answer}>"

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`."""
        return {
            "format": FORMAT,
            "version": version("bettifit"),
            "verdict": self.verdict,
            "answer": self.answer,
            "models": {name: fit.to_dict() for name, fit in self.models.items()},
            "data": {**self.reading, "speed": self.data.speed, "spacing": self.data.spacing},
            "choices": list(self.experiment.choices),
            "settings": self.settings.repeatable(),
        }

    def save(self, folder: Path) -> None:
        groups = {f"models/{name}": fit.posterior() for name, fit in self.models.items()}
        groups["posterior"] = groups[f"models/{self.leader}"].assign_attrs(model=self.leader)
        with replacing(folder / "posterior.nc") as partial:
            xr.DataTree.from_dict(groups).to_netcdf(partial, engine="h5netcdf")
        text = json.dumps(self.to_dict(), indent=2, allow_nan=False, ensure_ascii=False)
        write_text(folder / "result.json", text + "\n")

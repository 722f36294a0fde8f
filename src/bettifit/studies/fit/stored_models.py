"""The models of a fit, as they are read back from its folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bettifit._utils.archives import read_record
from bettifit._utils.errors import InputError
from bettifit.data.priors import Prior, as_prior
from bettifit.studies.fit import sampling
from bettifit.studies.fit.sampling import MoviePosterior, sample_of
from bettifit.studies.results import Entries, netcdf_name


class StoredModel(Entries):
    """A model's part of a stored fit, with its posterior draws."""

    posteriors: Callable[[], list[MoviePosterior]] = list

    def sample(self, n: int, seed: int = 0) -> pd.DataFrame:
        """Return `n` joint posterior draws, with a column for each parameter."""
        if not all("draws" in estimate for estimate in self.parameters.values()):
            raise InputError("This folder has no posterior.nc, and so no draws. Repeat its fit.")
        stated = {key: each.prior and as_prior(each.prior) for key, each in self.parameters.items()}
        priors = {key: prior for key, prior in stated.items() if isinstance(prior, Prior)}
        draws = {key: each.draws for key, each in self.parameters.items()}
        return sample_of(draws, priors, self.posteriors(), n, seed)

    def __repr__(self) -> str:
        return f"<StoredModel: probability {self.probability:.2f}; {', '.join(self.parameters)}>"


def stored_models(folder: Path, result: Entries) -> dict[str, StoredModel]:
    """Return each model of the fit whose `result.json` is given, with its parameters' `draws`."""
    models = {name: StoredModel(fit) for name, fit in result.models.items()}
    if not (file := folder / "posterior.nc").exists():
        return models
    groups = xr.load_datatree(file, engine="h5netcdf")
    has_replicates = "movies" in result and "compared_model" not in result
    folders = [folder / label for label in result.movies] if has_replicates else [folder]
    for name, fit in models.items():
        fit.posteriors = partial(_posteriors, folders, name)
        for key, estimate in fit.parameters.items():
            draws = groups[f"models/{netcdf_name(name)}/{netcdf_name(key)}"]
            estimate["draws"] = draws.to_numpy().ravel()
    return models


def _posteriors(folders: list[Path], model: str) -> list[MoviePosterior]:
    """Return each movie's learned density of a model, or none unless all have one."""
    files = [folder / sampling.FILE for folder in folders]
    stored: list[Any] = [
        read_record(f)["posteriors"].get(model, ()) if f.exists() else () for f in files
    ]
    return [MoviePosterior.from_record(each[0]) for each in stored] if all(stored) else []

"""The crocker of a movie, with its axes named."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bettifit.data.arrays import Ints
from bettifit.data.errors import InputError
from bettifit.data.tracks import Tracks
from bettifit.summaries import topaz, trimming
from bettifit.summaries.crocker import CrockerRecipe, recipe_from


def crocker_of(tracks: Tracks, preset: str | None) -> xr.DataArray:
    if preset == "topaz":
        topaz.check_recipe_suits(tracks)
        return labelled(topaz.RECIPE(tracks), topaz.RECIPE, topaz.RECIPE.frames)
    if preset is not None:
        raise InputError(f"Unknown preset {preset!r}. Choose topaz, or leave it out.")
    renumbered, stride = trimming.renumbered(tracks)
    recipe = recipe_from(renumbered)
    return labelled(recipe(renumbered), recipe, tracks.frame[0] + stride * recipe.frames)


def labelled(betti: NDArray[Any], recipe: CrockerRecipe, frames: Ints) -> xr.DataArray:
    return xr.DataArray(
        betti.astype(np.int64),
        coords={"frame": frames, "scale": recipe.scales, "dim": [0, 1]},
        name="betti",
        attrs={"length_of_scale_1": recipe.unit, "heading_lag": recipe.lag},
    )

"""The crocker of a movie, with its axes named."""

from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bettifit._utils.arrays import Ints
from bettifit._utils.errors import InputError
from bettifit.data.cell_types import BLANK, missing_type_error, type_indices
from bettifit.data.tracks import Tracks
from bettifit.observation.cell_types import Labels
from bettifit.summaries import topaz
from bettifit.summaries.crocker import CrockerSummary, crocker_from
from bettifit.summaries.trimming import renumbered
from bettifit.topology.inputs import as_floats


def crocker_of(
    tracks: Tracks,
    preset: str | None,
    cell_type: str | None = None,
    scales: Any = None,
    scale_length: float | None = None,
) -> xr.DataArray:
    """Return the crocker of all cells or of one type, with settings from the preset or the data."""
    if preset and not (scales is None and scale_length is None):
        raise InputError("The preset has scales of its own. Leave out the preset, or the scales.")
    if preset == "topaz":
        topaz.check_crocker_suits(tracks)
        numbered, summary, frames = tracks, topaz.CROCKER, topaz.CROCKER.frames
    elif preset is None:
        numbered, stride = renumbered(tracks)
        theirs = getattr(scales, "attrs", {}).get("space", space := _space_of(tracks))
        if theirs != space:
            raise InputError(
                f"{tracks.reading.source}: it is {space}, and those scales are {theirs}. Give both "
                "movies in the same units and dimensions."
            )
        summary = _on_scales(crocker_from(numbered), scales, scale_length)
        frames = tracks.frame[0] + stride * summary.frames
    else:
        raise InputError(f"Unknown preset {preset!r}. Choose topaz, or leave it out.")
    counted = numbered if cell_type is None else _of_type(numbered, cell_type)
    betti = labelled(summary(counted), summary, frames).assign_attrs(space=_space_of(tracks))
    betti["scale"].attrs.update(betti.attrs)  # so that they go with the scales to another movie
    return betti if cell_type is None else betti.assign_attrs(cell_type=str(cell_type))


def _space_of(tracks: Tracks) -> str:
    return f"{tracks.positions.shape[1]}D in {tracks.length_unit or 'unstated units'}"


def _on_scales(summary: CrockerSummary, scales: Any, length: float | None) -> CrockerSummary:
    """Put in the given scales. Those of another crocker bring its unit and its heading's lag."""
    if length is not None and not (isinstance(length, Real) and 0 < length < np.inf):
        raise InputError(f"scale_length cannot be {length!r}. Give a length above 0.")
    if scales is None:
        unit = length or summary.unit
        return replace(summary, unit=unit, scales=summary.scales * (summary.unit / unit))
    other = scales.attrs if isinstance(scales, xr.DataArray) else {}
    values = as_floats(
        scales["scale"] if "scale" in getattr(scales, "dims", ()) else scales, "scales"
    )
    is_rising = values.ndim == 1 and values.size and (np.diff(values, prepend=-1e-300) > 0).all()
    if not (is_rising and np.isfinite(values).all()):
        raise InputError("scales must be another crocker, or a list of rising numbers from 0 up.")
    lag = int(other.get("heading_lag", summary.lag))
    if lag and not summary.lag:
        raise InputError(
            "Those scales are of tracks with headings, and this movie has no track ids."
        )
    return replace(
        summary,
        scales=np.array(values),
        unit=float(length or other.get("length_of_scale_1", summary.unit)),
        lag=lag,
        frames=np.arange(lag, summary.frames[-1] + 1),
    )


def _of_type(tracks: Tracks, name: str) -> Tracks:
    """Return the detections of one type, or raise an error that lists the types."""
    labels = Labels.of(tracks)
    codes = labels.written if labels.are_states else labels.voted
    wanted, _ = type_indices([name], labels.names)
    if wanted == BLANK or wanted not in codes:
        raise missing_type_error(
            tracks, name, [labels.names[k] for k in np.unique(codes[codes != BLANK])]
        )
    return tracks.take(codes == wanted)


def labelled(betti: NDArray[Any], summary: CrockerSummary, frames: Ints) -> xr.DataArray:
    """Return Betti numbers as an array whose axes are the frame, the scale and the dimension."""
    return xr.DataArray(
        betti.astype(np.int64),
        coords={"frame": frames, "scale": summary.scales, "dim": [0, 1]},
        name="betti",
        attrs={"length_of_scale_1": summary.unit, "heading_lag": summary.lag},
    )


def read_crocker(path: Path) -> xr.DataArray:
    """Read a crocker that the command stored as netCDF."""
    try:
        return xr.load_dataset(path, engine="h5netcdf")["betti"]
    except (OSError, KeyError):
        raise InputError(
            f"{path}: this is no crocker. Name a .nc file that crocker wrote."
        ) from None

"""Reading, summarising and simulating data, with no study."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from bettifit._utils.errors import InputError
from bettifit.api.inputs import Data, PathLike, as_tracks
from bettifit.api.keywords import (
    ReadingKeywords,
    SimulateKeywords,
)
from bettifit.api.signatures import lists_settings
from bettifit.data.network import Network
from bettifit.io import movies_in
from bettifit.io.networks import is_network, read_network

if TYPE_CHECKING:
    import xarray as xr
    from numpy.typing import ArrayLike


@lists_settings
def inspect(data: Data | Network, **reading: Unpack[ReadingKeywords]) -> dict[str, Any]:
    """Say what is read from a file of tracks or vessels, what is left out, and why.

    Parameters
    ----------
    data : path, DataFrame, Tracks or Network
        What to describe. A network takes only `format`, `pixel_size` and `length_unit`.

    Returns
    -------
    dict
        The facts, as `bettifit inspect --json` prints them. For a file that pools movies, the
        counts are totals and `movies` describes each. A network has `features`.

    Examples
    --------
    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> facts = bf.inspect(tracks.to_dataframe(), length_unit="um")
    >>> facts["detections"], facts["frames"], facts["length_unit"]
    (360, 12, 'µm')
    """
    if isinstance(data, Network) or (
        isinstance(data, str | os.PathLike) and is_network(data, reading.get("format"))
    ):
        return _inspect_network(data, reading)
    movies = {name: tracks.describe() for name, tracks in movies_in(data, reading).items()}
    first, *others = movies.values()
    if not others:
        return first
    shared = {key: value for key, value in first.items() if all(m[key] == value for m in others)}
    counts = ("detections", "tracks", "untracked", "frames", "empty_frames", "gaps", "divisions")
    totals = {key: sum(movie[key] for movie in movies.values()) for key in counts}
    return shared | totals | {"movies": movies}


def _inspect_network(data: PathLike | Network, options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    allowed = () if isinstance(data, Network) else ("format", "pixel_size", "length_unit")
    if unused := given.keys() - allowed:
        raise InputError(f"{data}: the option {min(unused)} is not for this network. Leave it out.")
    network = data if isinstance(data, Network) else read_network(data, **given)

    from bettifit.summaries.network import describe_with_features

    return describe_with_features(network)


@lists_settings
def crocker(
    data: Data,
    *,
    preset: str | None = None,
    cell_type: str | None = None,
    scales: "ArrayLike | None" = None,
    scale_length: float | None = None,
    **reading: Unpack[ReadingKeywords],
) -> "xr.DataArray":
    """Count the clusters and loops among the cells' positions and headings, by frame and scale.

    Parameters
    ----------
    data : path, DataFrame or Tracks
        One movie.
    preset : str, optional
        "topaz" for the published recipe. Without it, the frames and scales come from the data.
    cell_type : str, optional
        Count only the cells of this type, at the frames and scales of the whole movie.
    scales : crocker or array_like, optional
        Another movie's crocker, so that this one is measured alike and the two can be subtracted.
        Or the scales themselves, in units of `scale_length`.
    scale_length : float, optional
        The length that has the scale 1. By default it is the longest side of the field.

    Returns
    -------
    xarray.DataArray
        The Betti numbers, with the dimensions (frame, scale, dim).

    Examples
    --------
    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> bf.crocker(tracks).dims
    ('frame', 'scale', 'dim')
    """
    from bettifit.studies.crockers import crocker_of

    return crocker_of(as_tracks(data, reading), preset, cell_type, scales, scale_length)


@lists_settings
def simulate(
    model: object,
    parameters: Mapping[str, float | str],
    seed: int = 0,
    *,
    start: "Data | ArrayLike | None" = None,
    **setup: Unpack[SimulateKeywords],
) -> Any:
    """Run a model once, in its published set-up unless told otherwise.

    Parameters
    ----------
    model : str, function or class
        A built-in model's name, such as "dorsogna", or your own.
    parameters : mapping
        The model's constants by name. Any that is left out takes its published value.
    seed : int
        The seed of the start and the noise.
    start : path, DataFrame, Tracks or array_like, optional
        The cells to start from: the first frame of a movie, or their positions. Without `field`,
        that is the box around them.

    Returns
    -------
    Tracks
        The run. It is a `Series` for wright-fisher, and a `Tumour` for vascular-tumour.

    Examples
    --------
    >>> import bettifit as bf
    >>> bf.simulate("alignment", {"C": 1.8, "L": 0.4, "W": 0.05}, frames=10).positions.shape
    (3000, 2)
    """
    from bettifit.custom.resolve import any_model
    from bettifit.studies import simulation

    settings = simulation.SimulationSettings.checked({**setup, "seed": seed})
    chosen_model = any_model(model, parameters if isinstance(parameters, Mapping) else (), {})
    return simulation.simulate(chosen_model, parameters, settings, start)

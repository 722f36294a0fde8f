"""What the result of every study can do, and the files that they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic_core import to_json

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.file_names import FileNames
from bettifit._utils.files import write_netcdf, write_text
from bettifit._utils.records import with_records
from bettifit._utils.wording import as_html, first_sentence

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

FORMAT = 1
FIGURES = "figures.json.gz"  # which every report keeps beside itself, for `export`


class Result(ABC):
    """The base of every study's result, which can be stored and shown in a notebook."""

    REPORT: ClassVar[str]  # the kind of its page, among `report.WRITERS`

    @property
    @abstractmethod
    def answer(self) -> str:
        """Return the finding, in plain words."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`, as plain JSON values.

        Returns
        -------
        dict
            The answer and the numbers behind it, under keys that never change.
        """

    def save(self, folder: Path) -> None:
        """Write the tables, the draws and `result.json`, without the report.

        Parameters
        ----------
        folder : Path
            A new or empty folder.
        """
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder}: this folder holds files already. Name a new one.")
        self.stage(folder)

    def stage(self, folder: Path) -> None:
        """Write the files of `save` to the staging folder of an `OutputFolder`.

        Parameters
        ----------
        folder : Path
            The staging folder.
        """
        self._save_data(folder)
        write_text(folder / "result.json", json.dumps(self.to_dict(), indent=2) + "\n")

    @abstractmethod
    def _save_data(self, folder: Path) -> None: ...

    @abstractmethod
    def _overview(self) -> "pd.DataFrame":
        """Return the table that a notebook shows below the answer."""

    @cached_property
    def figures(self) -> Mapping[str, "Figure"]:
        """Return the figures of the report by name. Each is drawn when it is asked for."""
        return figures_from("figures_of", self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {first_sentence(self.answer)}>"

    def _repr_html_(self) -> str:
        return as_html(self.answer, self._overview())


class Entries(dict[str, Any]):
    """A part of `result.json`, whose keys are also attributes."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"There is no {key!r} here, only {', '.join(self)}.")
        return self[key]


def read_result(folder: Path) -> str:
    """Return the text of a folder's `result.json`, if this version can read it."""
    file = folder / "result.json"
    try:
        text = file.read_text(encoding="utf-8")
        is_newer = json.loads(text)["format"] > FORMAT
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder}: there is no result.json here. Name the output folder of a study that "
            "has finished."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{file}: this is damaged, or is not a result of bettifit. Repeat its study."
        ) from None
    if is_newer:
        raise InputError(f"{file}: a newer bettifit wrote this. Upgrade to read it.")
    return text


def figures_from(function: str, source: object) -> Mapping[str, "Figure"]:
    """Ask `report` for figures. It is a layer above this one, so it is named and not imported."""
    figures: Mapping[str, Figure] = resolve_name(f"bettifit.report.gallery:{function}")(source)
    return figures


def stamped(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content as plain JSON values under its versions, with no folder in any path.

    NaN and infinity become null.
    """
    whole = {"format": FORMAT, "version": version("bettifit"), **content}
    text = to_json(with_records(whole), inf_nan_mode="null", fallback=lambda array: array.tolist())
    values = json.loads(text)
    return dict(FileNames.of(values).in_values(values))


def netcdf_name(name: str) -> str:
    """Return a safe name. In netCDF a slash would begin a group, and dots alone name another."""
    return name.replace("/", " per ") if name.strip(".") else "_" + name


def write_posterior(
    folder: Path, draws: Mapping[str, Mapping[str, Floats]], leader: str, movies: Sequence[str] = ()
) -> None:
    """Write the leader's draws as the group that ArviZ reads, and every model's under `models`.

    With `movies`, the draws have a column for each movie.
    """
    import xarray as xr  # slow to load, and most studies need none

    def one_chain(parameters: Mapping[str, Floats]) -> xr.Dataset:
        dims = ("chain", "draw", "movie") if movies else ("chain", "draw")
        chain = xr.Dataset({netcdf_name(key): (dims, x[None]) for key, x in parameters.items()})
        places = {name: np.arange(size) for name, size in chain.sizes.items()}
        return chain.assign_coords(places | ({"movie": list(movies)} if movies else {}))

    groups = {f"models/{netcdf_name(model)}": one_chain(draws[model]) for model in draws}
    groups["posterior"] = one_chain(draws[leader]).assign_attrs(model=leader)
    write_groups(folder, groups)


def write_groups(folder: Path, groups: Mapping[str, "xr.Dataset"]) -> None:
    """Write the datasets as the groups of `posterior.nc`."""
    import xarray as xr

    write_netcdf(folder / "posterior.nc", xr.DataTree.from_dict(dict(groups)))

"""What a user can set for a map of phases."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from bettifit.custom.loading import name_of
from bettifit.data.settings import Positive, setting
from bettifit.io.settings import SnapshotReadingSettings
from bettifit.studies.settings import code_in
from bettifit.studies.sweep import SweepSettings, read_grid


class PhasesSettings(SweepSettings, SnapshotReadingSettings):
    """The settings of a map of phases."""

    grid: dict[str, tuple[float, ...]] = setting(
        {},
        "The values of each parameter to sweep: a list, `linspace(a, b, n)` or `geomspace(a, b, "
        "n)`. With a grid of your own, fix the other constants.",
        by_default="the paper's, or 11 values across the prior of each constant that has no value",
        accepts=Mapping[str, Any],
        form="pairs",
        example="C=1,2,3",
    )
    homology: Literal[0, 1] = setting(
        1, "Group, and find the nearest simulations, by loops (1) or by clusters (0)."
    )
    periodic: bool = setting(
        False,
        "Let the simulations' loops wrap round periodic walls. Placing ignores it, as a snapshot "
        "has no walls.",
    )
    pooled: int | None = setting(
        None,
        "The late snapshots behind each grid point's diagram. The paper has 1.",
        by_default="4 for each replicate, up to 800 bars",
        ge=1,
        le=100,
    )
    groups: int | None = setting(
        None, "The number of phases to cut the map into.", by_default="as suggested", ge=1, le=26
    )
    snapshot_groups: int | None = setting(
        None, "The number of groups to sort your snapshots into.", by_default="as suggested", ge=1
    )
    contact: Positive | None = setting(
        None,
        "The distance within which simulated cells count as neighbours. A loop is an H1 bar that "
        "dies beyond 1.413 times it.",
        by_default="the model's, or 1.5 median spacings",
    )
    order: Any = setting(
        None,
        "[Your own order parameter](phases.md#your-own-order-parameter-and-start): a function from "
        "an array of positions to a number. Name it as `my_order.py:sortedness`, or in Python "
        "pass it.",
        by_default="only the mean number of neighbours",
        accepts=object,
        form="text",
    )
    start: Any = setting(
        None,
        "A file of cells, from whose first frame every run starts. In Python it may also be a "
        "table or an array of positions.",
        by_default="each run draws its own",
        accepts=object,
        form="text",
    )
    at: tuple[int, ...] = setting(
        (),
        "The frames of a movie to place and group.",
        by_default="the last",
        accepts=int | Sequence[int],
        form="repeated",
    )
    robustness: bool = setting(
        False,
        "Add the distances between phases under cropping, lost cells and time, from 10 runs of "
        "each.",
    )

    _read_grid = field_validator("grid", mode="before")(read_grid)

    @field_validator("at", mode="before")
    @classmethod
    def _list_frames(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple | range) else [given]

    @field_validator("start", mode="before")
    @classmethod
    def _read_start(cls, given: Any) -> Any:
        return Path(given).expanduser() if isinstance(given, str | os.PathLike) else given

    def _paths_from(self, folder: Path) -> dict[str, Any]:
        start = folder / self.start if isinstance(self.start, Path) else self.start
        return super()._paths_from(folder) | {"order": code_in(folder, self.order), "start": start}

    def repeatable(self) -> dict[str, Any]:
        """Return the settings as a study file holds them, with Python objects by name."""
        names = {"order": name_of(self.order), "start": "an array"}
        return super().repeatable() | {k: x for k, x in names.items() if k in self.python_objects}

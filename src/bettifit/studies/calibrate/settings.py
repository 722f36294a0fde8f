"""What a user can set for a calibration."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from bettifit._utils.errors import InputError
from bettifit.custom.loading import is_reference, name_of
from bettifit.data.priors import Prior, as_prior
from bettifit.data.settings import finite_numbers, listed, setting
from bettifit.studies.settings import code_in
from bettifit.studies.sweep import SweepSettings, read_axis

MAX_GROUPS = 200
MAX_PARAMETERS, MAX_POINTS = 10, 1000  # of a joint calibration
DEFAULT_BATCH = 8


class CalibrateSettings(SweepSettings):
    """The settings of a calibration."""

    parameter: tuple[str, ...] = setting(
        (),
        "The table's column, or the model's constant, to estimate. "
        "[Several](calibrate.md#several-parameters) are estimated jointly.",
        by_default="a model's only free constant",
        accepts=str | Sequence[str],
        form="repeated",
    )
    values: tuple[float, ...] = setting(
        (),
        "The 2 to 200 values at which to simulate: a list, `linspace(a, b, n)` or `geomspace(a, "
        "b, n)`.",
        by_default="as published, or 7 across the prior",
        accepts=str | Iterable[float],
        example="1,2,5",
    )
    ranges: dict[str, Prior] = setting(
        {},
        "With a model and several parameters, the range over which to simulate each: two numbers, "
        "or `loguniform(low, high)`.",
        by_default="that of its prior",
        accepts=Mapping[str, object],
        option="--range",
        form="pairs",
        example="rate=1,5",
    )
    points: int | None = setting(
        None,
        "With a model and several parameters, the number of points in the space-filling design.",
        by_default="20 for each parameter",
        ge=1,
        le=MAX_POINTS,
    )
    batch: int | None = setting(
        None,
        "With several parameters, the number of points to propose for the next runs.",
        by_default=str(DEFAULT_BATCH),
        ge=1,
        le=100,
    )
    rounds: int | None = setting(
        None,
        "With a model and several parameters, the number of proposed batches to simulate before "
        "answering.",
        by_default="none",
        ge=0,
        le=100,
    )
    features: tuple[str, ...] = setting(
        (),
        "The columns that are features, whatever they are called.",
        by_default="all that both sides have",
        example="length,loops",
    )
    summaries: tuple[Any, ...] = setting(
        (),
        "Your own functions of the model's output, which give the features.",
        accepts=object,
        example="my_summary.py:spread",
    )
    preset: Literal["wright-fisher", "tumour"] | None = setting(
        None, "Use the priors published for this simulator, in place of ones scaled to the data."
    )
    skip_comparison: bool = setting(
        False,
        "Leave out the test of every method on held-out groups, which takes 20 of them at most.",
    )
    length_unit: str | None = setting(
        None, "The unit of an observed vessel network that states none."
    )

    _listed = field_validator("features", "summaries", mode="before")(listed)

    @field_validator("parameter", mode="before")
    @classmethod
    def _list_parameters(cls, given: Any) -> list[Any]:
        # A column's name may hold a comma, so text is one name.
        names = listed([given] if isinstance(given, str) else given)
        if len(names) > MAX_PARAMETERS:
            raise InputError(
                f"{len(names)} parameters are too many. Name {MAX_PARAMETERS} at most."
            )
        return names

    @field_validator("ranges", mode="before")
    @classmethod
    def _read_ranges(cls, given: Any) -> dict[str, Prior]:
        if not isinstance(given, Mapping):
            raise InputError("ranges must be a table, such as rate = [1, 5].")
        return {str(name): _read_range(str(name), bounds) for name, bounds in given.items()}

    @field_validator("values", mode="before")
    @classmethod
    def _read_values(cls, given: Any) -> tuple[float, ...]:
        return read_axis("the parameter", given)

    @property
    def simulates(self) -> bool:
        """Tell whether a model or a program is to make the training runs."""
        return self.model is not None or bool(self.programs)

    def repeatable(self) -> dict[str, Any]:
        names = [item if is_reference(item) else name_of(item) for item in self.summaries]
        lone = {"parameter": self.parameter[0]} if len(self.parameter) == 1 else {}
        return super().repeatable() | lone | ({"summaries": names} if names else {})

    def _paths_from(self, folder: Path) -> dict[str, Any]:
        summaries = tuple(code_in(folder, item) for item in self.summaries)
        return super()._paths_from(folder) | {"summaries": summaries}


def _read_range(name: str, given: object) -> Prior:
    is_bounds = len(bounds := finite_numbers(given)) == 2
    prior = Prior.uniform(*bounds) if is_bounds else None if bounds else as_prior(given)
    if not isinstance(prior, Prior) or prior.family not in ("uniform", "loguniform"):
        raise InputError(
            f"The range of {name} cannot be {given!r:.60}. Give its two ends, as in {name}=1,5 or "
            f"{name}=loguniform(0.1,10)."
        )
    return prior

"""This module states what a user can set for a fit."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SkipValidation, field_validator, model_validator

from bettifit._utils.errors import InputError
from bettifit._utils.wording import as_options, suggestion
from bettifit.custom.imported import ImportSettings
from bettifit.custom.loading import name_of
from bettifit.data import cell_types
from bettifit.data.constraints import Constraint
from bettifit.data.priors import Prior, as_prior
from bettifit.data.settings import Positive, finite_numbers, listed, setting
from bettifit.data.setup import MAX_CELLS, Walls
from bettifit.io.settings import ReadingSettings
from bettifit.models import is_built_in, migration
from bettifit.models.crawling import MECHANISMS, mechanism_named
from bettifit.observation.declared import SetupStatement
from bettifit.observation.selection import SelectionSettings
from bettifit.studies.conditions.settings import ConditionSettings
from bettifit.studies.measure.settings import read_axis, read_point
from bettifit.studies.settings import MAX_RUNS, BankSettings, code_in, sections_in

GridSide = Annotated[int, Field(ge=2, le=50)]
DEFAULT_MODELS = ("dorsogna", "alignment", "random-walk", "vicsek")
DEFAULT_RUNS = 1000
_STATES = {"true": True, "on": True, "false": False, "off": False, "ask": "ask"}


def _is_ours(name: str) -> bool:
    return is_built_in(name) or migration.is_migration(name)


class FitSettings(BankSettings, ReadingSettings, SelectionSettings, ConditionSettings):
    """These are the settings of a fit."""

    models: tuple[Any, ...] | None = setting(
        None,
        "The [candidates](models.md). Name [your own](own-models.md) as "
        "`my_model.py:Chemotaxis`, or in Python pass it.",
        by_default=", ".join(f"`{name}`" for name in (*DEFAULT_MODELS, migration.NAME)),
        accepts=object,
        option="--models --model",
        example="dorsogna,alignment",
    )
    mechanisms: dict[str, Literal["ask"] | bool] = setting(
        {},
        "Also fit crawling cells with these [mechanisms](mechanisms.md), each switched on or "
        "asked about. `ask` alone learns which of them all the data need.",
        accepts=str | Sequence[str] | Mapping[str, bool | str],
        example="repulsion,polar=ask",
    )
    summaries: tuple[Any, ...] = setting(
        (),
        "[Your own functions](own-models.md#a-summary) of tracks, to compare as well.",
        accepts=object,
        example="my_summary.py:spread",
    )
    imports: dict[str, ImportSettings] = setting(
        {},
        "[Existing runs](own-models.md#existing-runs) by name, each with the [settings of an "
        "import](#existing-runs). Without `models`, they join the default candidates.",
        option=False,
    )
    runs: int | None = setting(
        None,
        "The simulations of each model from its prior. Naming a model takes at least 100. If you "
        "give a number, every model gets that many.",
        by_default="1000, but about 100 for a model that is [decisively "
        "out](methods.md#stopping-early); for a plate, 2000",
        ge=1,
        le=MAX_RUNS,
    )
    method: str = setting(
        "learned",
        "The [method](methods.md) of inference. `smc` sharpens the posteriors of `learned` with "
        "more runs, and `ensemble` suits models that only roughly fit. `abc` and `aabc` are the "
        "published methods.",
    )
    preset: Literal["topaz"] | None = setting(
        None, "Use the published set-up, in place of one taken from the data."
    )
    duration: tuple[Positive, ...] | None = setting(
        None,
        "The time from the start to [fixed images](end-points.md), which are then fitted in place "
        "of a movie. Give one for all the images, or one for each.",
        by_default="the data are a movie",
        accepts=float | str | Sequence[float] | None,
        form="text",
        example="48",
    )
    first_image: tuple[SkipValidation[Path], ...] | None = setting(
        None,
        "The cells at time 0 of the fixed images: one file for all, or one for each.",
        by_default="none, or the first frame of a file that has several",
        accepts=object,
        option="--first-image",
        form="repeated",
        example="day0.csv",
    )
    start: Literal["data", "random", "shared", "even", "scratch", "disc"] | None = setting(
        None,
        "Where simulations start: from the data's cells (`data`), each at random (`random`), or "
        "all from the start that `simulate` draws from the same seed (`shared`). The cells of "
        "fixed images start `even`, beside a `scratch`, or in a `disc`.",
        by_default="`data`; under the preset, `random`; for images without a first, `even`",
    )
    start_width: Positive | None = setting(
        None, "The width of the scratch, or the diameter of the disc, in which images start."
    )
    start_cells: int | None = setting(
        None,
        "The cells that the field of a fixed image held at the start.",
        by_default="as many as at the end",
        ge=1,
        le=MAX_CELLS,
    )
    walls: Walls | None = setting(
        None,
        "What the edges of the field do.",
        by_default="`periodic`; for a thin 3D field, `slab`; under the preset, `wrap`",
    )
    priors: dict[str, SkipValidation[Prior | float]] = setting(
        {},
        "A value or a [prior](fit.md#priors) for each constant, named as `constant` or "
        "`model.constant`. A prior is two bounds, text such as `loguniform(1, 9)`, "
        "`integers(1, 5)` or `choice(round, square)`, or in Python a frozen SciPy distribution.",
        by_default="scaled to the data",
        accepts=Mapping[str, Any],
        option="--prior",
        form="pairs",
        example="C=1.5",
    )
    constraints: tuple[str, ...] = setting(
        (),
        "[Inequalities](posterior.md#constraints) that every run and every draw must meet.",
        accepts=str | Sequence[str],
        option="--constraint",
        form="repeated",
        example="a<b",
    )
    prior_from: Any = setting(
        None,
        "An earlier fit, whose [posterior is the prior](posterior.md#an-earlier-result) of this "
        "one. It is a folder or, in Python, a result.",
        by_default="none",
        accepts=object,
        form="text",
        example="first-out",
    )
    setup: SetupStatement | None = setting(
        None,
        "The `field`, `cells` and `frames` of a "
        "[declared set-up](posterior.md#learn-once-answer-many), in which replicates share their "
        "runs, and from which further movies are judged with none.",
        by_default="taken from each movie",
        accepts=Mapping[str, Any] | None,
        form="pairs",
        example="field=500x400",
    )
    detected: float = setting(1.0, "The share of the cells that the data hold.", ge=0.1, le=1)
    wound: bool | None = setting(
        None,
        "Whether the movie opens with a [wound](wounds.md), whose debris is left out.",
        by_default="as found",
    )
    cell_types: tuple[str, ...] | Literal[False] | None = setting(
        None,
        "The [types of cell](cell-types.md) to tell apart. `false` or `none` treats all cells "
        "alike.",
        by_default="as found",
        accepts=str | Sequence[str] | bool | None,
        example="A,B",
    )
    axis: tuple[float, ...] | None = setting(
        None,
        "The direction of a [cue](migration.md#cues), if you know it. It is a vector, or an axis "
        "such as `-x`.",
        by_default="inferred",
        accepts=str | Sequence[float] | None,
        form="numbers",
        example="1,1",
    )
    towards: tuple[float, ...] | None = setting(
        None,
        "The place of a source, if you know it. It is in the units of the positions, after any "
        "`pixel_size`.",
        by_default="inferred",
        accepts=str | Sequence[float] | None,
        form="numbers",
        example="82,85",
    )
    cue_changes: tuple[int, ...] | None = setting(
        None,
        "The one or two frames at which a cue is switched on, off or round, if you know them.",
        by_default="inferred",
        accepts=int | str | Sequence[int] | None,
        form="text",
        example="12,36",
    )
    holdout: float = setting(
        0,
        "The share of the last frames that is kept from the fit, to see how well it [predicts "
        "them](methods.md#predicting-unseen-frames).",
        ge=0,
        le=0.5,
    )
    rounds: int = setting(2, "The rounds of `smc`.", option=False, ge=1, le=20)
    fresh_runs: int = setting(
        500,
        "The runs of a model in each round of `smc`, in the box of `aabc`, or around the "
        "estimates of a plate's movies.",
        option=False,
        ge=20,
        le=MAX_RUNS,
    )
    predictive_runs: int = setting(
        20,
        "The runs of each model from its posterior. As many again predict unseen frames.",
        option=False,
        ge=0,
        le=1000,
    )
    map: Literal["bank", "grid", "off"] = setting(
        "bank", "The source of the identifiability map.", option=False
    )
    map_grid: tuple[GridSide, GridSide, GridSide] = setting(
        (30, 30, 11),
        "The points along the model's first three parameters, where `map` is `grid`.",
        option=False,
    )
    embedding: Literal["tsne", "pca"] = setting(
        "tsne", "The embedding that gives the identifiability map its colours.", option=False
    )

    @property
    def max_runs(self) -> int:
        """Return the runs from the prior of a model that is not stopped early."""
        return self.runs or DEFAULT_RUNS

    _read_axis = field_validator("axis", mode="before")(read_axis)
    _read_point = field_validator("towards", mode="before")(read_point)

    @field_validator("setup", mode="before")
    @classmethod
    def _read_setup(cls, given: Any) -> Any:
        parts = SetupStatement.model_fields
        if not isinstance(given, Mapping | SetupStatement):
            raise InputError(f"The setting setup is a table of {', '.join(parts)}. Give all three.")
        if unknown := [str(name) for name in dict(given) if name not in parts]:
            raise InputError(f"A set-up has no {unknown[0]!r}. {suggestion(unknown[0], parts)}")
        return given

    @field_validator("duration", mode="before")
    @classmethod
    def _read_durations(cls, given: Any) -> Any:
        if not (times := finite_numbers([given] if isinstance(given, Real) else given)):
            raise InputError(f"The setting duration cannot be {given!r}. Give a number, as in 48.")
        return times

    @field_validator("first_image", mode="before")
    @classmethod
    def _read_first_images(cls, given: Any) -> Any:
        items = given if isinstance(given, list | tuple) else [given]
        return [Path(x).expanduser() if isinstance(x, str | os.PathLike) else x for x in items]

    def check_start(self) -> None:
        """Refuse a start that is stated in part, or that only fixed images can have."""
        has_shape = self.start in ("scratch", "disc")
        names = ("first_image", "start_cells", "start_width")
        given = [f"The setting {name}" for name in names if getattr(self, name)]
        given += [f"The start {self.start}"] if has_shape or self.start == "even" else []
        if given and not self.duration:
            raise InputError(
                f"{given[0]} is for fixed images. Give their duration too, as in "
                f"{as_options(duration=48)}."
            )
        if has_shape and not self.start_width:
            raise InputError(
                f"A {self.start} needs its width at the start. Add it, as in "
                f"{as_options(start_width=500)}."
            )
        if self.start_width and not has_shape:
            raise InputError(
                f"Only a scratch or a disc has a width. Add {as_options(start='scratch')}, or "
                f"{as_options(start='disc')}."
            )

    @field_validator("constraints", mode="before")
    @classmethod
    def _read_constraints(cls, given: Any) -> Any:
        texts = given if isinstance(given, list | tuple) else [given]
        return tuple(Constraint(str(text)).text.strip() for text in texts)

    @field_validator("prior_from", mode="before")
    @classmethod
    def _read_folder(cls, given: Any) -> Any:
        return Path(given).expanduser() if isinstance(given, str | os.PathLike) else given

    @model_validator(mode="after")
    def _check_setup(self) -> Self:
        clashes = {
            "preset": self.preset,
            "holdout": self.holdout,
            "wound": self.wound,
            "cell_types": self.cell_types,
            "detected": self.detected < 1,
            "start": self.start not in (None, "random"),
            "mechanisms that are asked about": "ask" in self.mechanisms.values(),
        }
        if self.setup and (clash := next(filter(clashes.get, clashes), None)):
            raise InputError(
                f"A declared set-up cannot be used with {clash}. Leave out one of them."
            )
        return self

    @field_validator("cue_changes", mode="before")
    @classmethod
    def _read_changes(cls, given: Any) -> Any:
        frames = finite_numbers([given] if isinstance(given, int) else given)
        if len(frames) not in (1, 2) or any(frame % 1 for frame in frames):
            raise InputError(
                f"The setting cue_changes cannot be {given!r}. Give one or two frames, as in 12,36."
            )
        return tuple(sorted(map(int, frames)))

    @field_validator("models", "summaries", mode="before")
    @classmethod
    def _list_once(cls, given: Any) -> Any:
        if given is None:
            return None
        known = (item.lower() if _is_ours(str(item)) else item for item in listed(given))
        return listed(list(known))

    @field_validator("mechanisms", mode="before")
    @classmethod
    def _read_mechanisms(cls, given: Any) -> dict[str, Any]:
        if isinstance(given, str) and given.strip().lower() == "ask":
            return dict.fromkeys(MECHANISMS, "ask")
        if not isinstance(given, Mapping):
            words = (str(item).partition("=") for item in listed(given))
            given = {name: state or True for name, _, state in words}
        states = {mechanism_named(str(name)): str(s).strip().lower() for name, s in given.items()}
        for name, state in states.items():
            if state not in _STATES:
                raise InputError(
                    f'The mechanism {name} cannot be {state!r}. Write true, false or "ask".'
                )
        return {name: _STATES[states[name]] for name in MECHANISMS if name in states}

    @field_validator("cell_types", mode="before")
    @classmethod
    def _read_cell_types(cls, given: Any) -> Any:
        word = str(given).strip().lower()
        if given is None or word in ("true", "on"):
            return None
        return word not in ("false", "off", "none") and (
            cell_types.check_type_names(listed(given)) or False
        )

    @model_validator(mode="after")
    def _check_preset(self) -> Self:
        if self.preset and (self.holdout or self.wound):
            wish = "holdout" if self.holdout else "wound"
            raise InputError(
                f"The preset compares all frames, as published. Drop it, or the {wish}."
            )
        return self

    @field_validator("priors", mode="before")
    @classmethod
    def _read_priors(cls, given: Any) -> dict[str, Prior | float]:
        if not isinstance(given, Mapping):
            raise InputError("priors must be a table of constants, such as C = [0.1, 3].")
        priors: dict[str, Prior | float] = {}
        for key, value in given.items():
            if isinstance(value, Mapping):  # one model's own
                priors |= cls._read_priors({f"{key}.{name}": item for name, item in value.items()})
                continue
            try:
                priors[key] = as_prior(value)
            except InputError as error:
                raise InputError(f"The prior of {key}: {error}") from None
        return priors

    @classmethod
    def from_toml(cls, path: Path, overrides: Mapping[str, Any]) -> Self:
        """Read the settings from a study file, which must name its data."""
        settings = super().from_toml(path, overrides)
        if not settings.data:
            raise InputError(f'{path}: no data are named. Add a line such as data = "tracks.csv".')
        return settings

    def _paths_from(self, folder: Path) -> dict[str, Any]:
        return super()._paths_from(folder) | {
            "models": self.models and tuple(code_in(folder, item) for item in self.models),
            "summaries": tuple(code_in(folder, item) for item in self.summaries),
            "imports": sections_in(folder, self.imports),
            "first_image": self.first_image
            and tuple(folder / x if isinstance(x, Path) else x for x in self.first_image),
            "prior_from": folder / self.prior_from
            if isinstance(self.prior_from, Path)
            else self.prior_from,
        }

    def _overrides(self, given: Self) -> dict[str, Any]:
        kept = {k: v for k, v in self.priors.items() if k.rpartition(".")[2] not in given.priors}
        return super()._overrides(given) | {"priors": kept | given.priors}

    def repeatable(self) -> dict[str, Any]:
        """Return the settings that decide the result, with Python objects by their names."""
        code = {"models": self.models or (), "summaries": self.summaries}
        names = {
            key: [
                item if isinstance(item, str) else getattr(item, "name", name_of(item))
                for item in items
            ]
            for key, items in code.items()
            if items
        }
        settings = super().repeatable() | names
        if "first_image" in self.python_objects:
            settings["first_image"] = ["a table"]
        if "prior_from" in self.python_objects:
            settings["prior_from"] = "an earlier result"
        return settings

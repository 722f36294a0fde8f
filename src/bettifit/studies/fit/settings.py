"""What a user can set for a fit. docs/fit.md describes each setting."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import Field, SkipValidation, field_validator

from bettifit.data.errors import InputError
from bettifit.data.priors import Prior, as_prior
from bettifit.data.setup import Walls
from bettifit.models import MODELS, Model
from bettifit.studies.own.code import Code, is_reference
from bettifit.studies.own.imported import ImportSettings
from bettifit.studies.own.program import ProgramSettings
from bettifit.studies.own.roster import roster
from bettifit.studies.reading import ReadingSettings
from bettifit.studies.settings import read_toml

Start = Literal["data", "random", "shared"]
GridSide = Annotated[int, Field(ge=2, le=50)]
MOST_RUNS = 1_000_000
DEFAULT_MODELS = ("dorsogna", "alignment", "random-walk", "vicsek")


class FitSettings(ReadingSettings):
    data: tuple[Path, ...] = ()  # empty for tracks passed in memory
    models: tuple[Any, ...] | None = None  # names, `file.py:name` or objects
    summaries: tuple[Any, ...] = ()
    programs: dict[str, ProgramSettings] = Field(default_factory=dict)
    imports: dict[str, ImportSettings] = Field(default_factory=dict)
    runs: int = Field(1000, ge=1, le=MOST_RUNS)
    seed: int = Field(0, ge=0)
    method: Literal["learned", "abc", "aabc", "smc"] = "learned"
    preset: Literal["topaz"] | None = None
    start: Start | None = None
    walls: Walls | None = None
    priors: dict[str, SkipValidation[Prior | float]] = Field(
        default_factory=dict
    )  # by `constant` or `model.constant`
    detected: float = Field(1.0, ge=0.1, le=1)
    rounds: int = Field(2, ge=1, le=20)
    fresh_runs: int = Field(500, ge=20, le=MOST_RUNS)
    predictive_runs: int = Field(20, ge=0, le=1000)
    map: Literal["bank", "grid", "off"] = "bank"
    map_grid: tuple[GridSide, GridSide, GridSide] = (30, 30, 11)
    embedding: Literal["tsne", "pca"] = "tsne"
    output: Path | None = None
    bank: Path | None = None
    workers: int | None = Field(None, ge=1, le=1024)

    @cached_property
    def roster(self) -> tuple[Model, ...]:
        """The candidates. This loads users' code and checks their files."""
        sections: dict[str, ProgramSettings | ImportSettings] = {**self.programs, **self.imports}
        for name in sections:
            if name.lower() in MODELS or (name in self.programs and name in self.imports):
                raise InputError(f"Two models are called {name}. Rename yours.")
        given = (*DEFAULT_MODELS, *sections) if self.models is None else self.models
        return roster(given, self.priors, sections)

    @cached_property
    def own_summaries(self) -> tuple[Code, ...]:
        return tuple(map(Code.of, self.summaries))

    @field_validator("models", "summaries", mode="before")
    @classmethod
    def _list_once(cls, given: Any) -> Any:
        if given is None:
            return None
        items = given.split(",") if isinstance(given, str) else given
        listed = []
        for item in items if isinstance(items, list | tuple) else [items]:
            if isinstance(item, str):
                item = item.strip().lower() if item.strip().lower() in MODELS else item.strip()
            if item != "" and item not in listed:
                listed.append(item)
        return listed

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

    @field_validator("data", mode="before")
    @classmethod
    def _list_files(cls, given: Any) -> Any:
        files = given if isinstance(given, list | tuple) else [given]
        return [Path(file).expanduser() if isinstance(file, str | Path) else file for file in files]

    @field_validator("output", "bank")
    @classmethod
    def _expand(cls, path: Path) -> Path:
        return path.expanduser()

    @classmethod
    def from_toml(cls, path: Path, overrides: Mapping[str, Any]) -> "FitSettings":
        """A study file's settings, with its paths taken from its own folder; overrides win."""
        values = {"output": f"{path.stem}-out"} | read_toml(path)
        stored, given = cls.checked(values, path), cls.checked(overrides)
        if not stored.data:
            raise InputError(f'{path}: no data are named. Add a line such as data = "tracks.csv".')
        kept = {k: v for k, v in stored.priors.items() if k.rpartition(".")[2] not in given.priors}

        def beside(items: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(
                (path.parent / Path(item).expanduser()).as_posix() if is_reference(item) else item
                for item in items
            )

        def moved(sections: Mapping[str, ProgramSettings | ImportSettings]) -> dict[str, Any]:
            return {
                name: section.model_copy(update={"folder": path.parent / section.folder})
                for name, section in sections.items()
            }

        changes = {
            "data": tuple(path.parent / file for file in stored.data),
            "models": stored.models and beside(stored.models),
            "summaries": beside(stored.summaries),
            "programs": moved(stored.programs),
            "imports": moved(stored.imports),
            "output": stored.output and path.parent / stored.output,
            "bank": stored.bank and path.parent / stored.bank,
            **{name: getattr(given, name) for name in given.model_fields_set},
            "priors": kept | given.priors,
            "columns": (stored.columns or {}) | (given.columns or {}) or None,
        }
        return stored.model_copy(update=changes)

    def repeatable(self) -> dict[str, Any]:
        """The settings that decide the result, as a study file would hold them."""
        values = {name: getattr(self, name) for name in FitSettings.model_fields} | {
            "data": [file.as_posix() for file in self.data],
            "models": [
                item if is_reference(item) else model.name
                for item, model in zip(self.models or self.roster, self.roster, strict=True)
            ],
            "summaries": [
                item if is_reference(item) else code.name
                for item, code in zip(self.summaries, self.own_summaries, strict=True)
            ],
            **{
                kind: {
                    name: section.model_dump(mode="json", exclude_defaults=True)
                    for name, section in getattr(self, kind).items()
                }
                for kind in ("programs", "imports")
            },
            "priors": {
                key: str(value) if isinstance(value, Prior) else value
                for key, value in self.priors.items()
            },
        }
        local = ("output", "bank", "workers")
        return {k: v for k, v in values.items() if k not in local and v not in (None, [], {})}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.repeatable())

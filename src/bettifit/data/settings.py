"""One way for every study to take settings, from keywords or a TOML file.

A setting is stated once, as a field made by `setting`. `python tools/generate_settings.py` writes
the command's options, the keywords of the Python functions and docs/settings.md from those fields.

A study's class has one parent among the subclasses of `Settings`. It may add groups of settings,
such as `ReadingSettings`, which are plain classes. No two of these state the same name.
"""

import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.fields import FieldInfo

from bettifit._utils.errors import InputError
from bettifit._utils.file_names import FileNames
from bettifit._utils.wording import suggestion
from bettifit.data.priors import Prior

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]

# How the command line writes a value that is not one number, path or choice.
Form = Literal[
    "text",  # one word, which the setting's validator reads
    "numbers",  # with commas between, of which the first may be negative
    "sizes",  # one number, or one for each axis with commas between
    "pairs",  # NAME=VALUE, with the option repeated for each name
    "repeated",  # the option repeated for each item
    "repeated-options",  # likewise, where an item begins with a hyphen
    "words",  # several words after one option
]


@dataclass(frozen=True, kw_only=True)
class Usage:
    """A usage says how users give a setting. `setting` describes each part."""

    by_default: str
    accepts: object
    option: str | bool
    form: Form | None
    example: str


def setting(
    default: object,
    description: str,
    *,
    by_default: str = "",
    accepts: object = None,
    option: str | bool = True,
    form: Form | None = None,
    example: str = "",
    **limits: Any,
) -> Any:
    """Return the field that states a setting.

    Parameters
    ----------
    default
        The value when none is given, or `...` if one must be.
    description
        Whole sentences in Markdown, true of both Python and the command. Links start from docs/.
    by_default
        The words that complete "By default …", where the value of `default` does not say it.
    accepts
        The type of the keyword, where a validator takes more than the field holds.
    option
        The names of the command's option, if not the setting's; or False if it has none.
    form, example
        How the command line writes the value, and a value so written.
    **limits
        Pydantic's limits, such as `ge` and `le`.
    """
    field = Field(default, description=description, **limits)
    field.metadata.append(
        Usage(by_default=by_default, accepts=accepts, option=option, form=form, example=example)
    )
    return field


def usage_of(field: FieldInfo) -> Usage:
    """Return how users give the setting that a field states."""
    for item in field.metadata:
        if isinstance(item, Usage):
            return item
    raise TypeError(f"State every setting with `setting(...)`. This one is not: {field}")


def without_links(markdown: str) -> str:
    """Return a setting's description for a place where links cannot be followed."""
    return re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", markdown)


SEED = setting(0, "The seed of every random draw.", ge=0)


class Settings(BaseModel):
    """Checked values that cannot change, and that refuse a name which they do not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, coerce_numbers_to_str=True
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any], source: Path | None = None) -> Self:
        """Return the settings in `values`, where None means the default, or raise one error."""
        try:
            return cls(**cls._by_own_names(values))
        except ValidationError as failure:
            error = failure.errors()[0]
        name = ".".join(part for part in error["loc"] if isinstance(part, str))
        if error["type"] == "missing":
            message = f"The setting {name} is missing. Add it."
        elif error["type"] == "extra_forbidden" and "." in name:
            message = f"There is no setting {name!r}. Priors go under [priors], and others above."
        elif error["type"] == "extra_forbidden":
            message = f"There is no setting {name!r}. {suggestion(name, cls.model_fields)}"
        elif error["type"] == "value_error":
            message = str(error["ctx"]["error"])
        else:
            message = f"The setting {name} cannot be {error['input']!r}. {error['msg']}."
        raise InputError(f"{source}: {message}" if source else message)

    @classmethod
    def _by_own_names(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values that are given. A study has `model` or `models`, and takes either."""
        given = {name: value for name, value in values.items() if value is not None}
        for other, own in permutations(("model", "models")):
            if other in given and own in cls.model_fields:
                if own in given:
                    raise InputError(f"Both model and models are given. Give only {own}.")
                value = given.pop(other)
                is_lone = isinstance(value, list | tuple) and len(value) == 1
                given[own] = value[0] if is_lone else value
        return given


def listed(given: Any) -> list[Any]:
    """Return each item once, from a list, a single item, or text with commas between."""
    items = given.split(",") if isinstance(given, str) else given
    distinct: list[Any] = []
    for item in items if isinstance(items, list | tuple) else [items]:
        item = item.strip() if isinstance(item, str) else item
        if item != "" and item not in distinct:
            distinct.append(item)
    return distinct


def finite_numbers(given: Any) -> tuple[float, ...]:
    """Return the finite numbers in a list or in text with commas, or none if it holds others."""
    try:
        values = tuple(map(float, given.split(",") if isinstance(given, str) else given))
    except (TypeError, ValueError):
        return ()
    return values if all(map(math.isfinite, values)) else ()


class JobSettings(Settings):
    """The settings that every study takes."""

    LOCAL: ClassVar[tuple[str, ...]] = ("output", "workers")  # these do not change the result

    data: tuple[Path, ...] = setting(
        (),
        "The files of the data, from the study file's folder. Data passed in memory have none.",
        option=False,
    )
    seed: int = SEED
    output: Path | None = setting(
        None,
        "The folder for the report, the result and any bank. The same study resumes there.",
        by_default="`NAME-out`, for a study file `NAME.toml`",
        option="--output -o",
    )
    workers: int | None = setting(
        None,
        "The number of processes that simulate, and of threads that analyse.",
        by_default="all [available cores](machines.md#cores)",
        ge=1,
        le=1024,
    )

    @field_validator("data", mode="before")
    @classmethod
    def _list_files(cls, given: Any) -> Any:
        files = given if isinstance(given, list | tuple) else [given]
        return [Path(file).expanduser() if isinstance(file, str | Path) else file for file in files]

    @field_validator("output", "bank", check_fields=False)
    @classmethod
    def _expand(cls, path: Path) -> Path:
        return path.expanduser()

    @classmethod
    def from_toml(cls, path: Path, overrides: Mapping[str, Any]) -> Self:
        """Read a study file, whose paths start from its own folder, and apply the overrides."""
        stored = cls.checked({"output": f"{path.stem}-out"} | read_toml(path), path)
        changes = stored._paths_from(path.parent) | stored._overrides(cls.checked(overrides))
        return stored.model_copy(update=changes)

    def anchored(self) -> Self:
        """Return a copy whose paths are absolute."""
        return self.model_copy(update=self._paths_from(Path.cwd()))

    def repeatable(self) -> dict[str, Any]:
        """Return the settings that decide the result, as a study file would hold them."""
        values = {name: _plain(getattr(self, name)) for name in type(self).model_fields}
        return {k: v for k, v in values.items() if k not in self.LOCAL and not _is_unset(v)}

    def to_toml(self) -> str:
        """Return the text of a study file that repeats the result from beside its files."""
        values = self.repeatable()
        return tomli_w.dumps(FileNames.of({"settings": values}).in_settings(values))

    @property
    def python_objects(self) -> list[str]:
        """The names of the settings that hold objects, which no study file can."""
        names = ("model", "models", "summaries", "prior_from", "first_image", "order", "start")
        given = {name: getattr(self, name, None) for name in names}
        return [
            name
            for name, value in given.items()
            for items in [value if isinstance(value, tuple) else [value]]
            if not all(isinstance(item, str | Path | None) for item in items)
        ]

    def _paths_from(self, folder: Path) -> dict[str, Any]:
        """Return the settings that hold paths, as a study file in `folder` means them."""
        return {
            "data": tuple(folder / file for file in self.data),
            "output": self.output and folder / self.output,
        }

    def _overrides(self, given: Self) -> dict[str, Any]:
        """Return the settings that `given` sets. A table keeps the entries that `given` lacks."""
        pairs = {key: (getattr(self, key), getattr(given, key)) for key in given.model_fields_set}
        return {
            key: old | new if isinstance(old, dict) else new for key, (old, new) in pairs.items()
        }


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, list | dict) and not value)


def _plain(value: Any) -> Any:
    match value:
        case Path():
            return value.as_posix()
        case Prior():
            return str(value)
        case BaseModel():
            return value.model_dump(mode="json", exclude_defaults=True)
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case tuple():
            return list(map(_plain, value))
    return value


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, or raise an error that says how to mend it."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: this is not valid TOML: {error}. Text needs quotation marks, and a path with "
            "backslashes single ones."
        ) from None

"""Write the files that are made from the settings classes.

Run `python tools/generate_settings.py` after changing a setting. The files are committed, so that
an editor can complete the keywords, and so that `--help` need not import the studies.
"""

import json
import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from bettifit.custom.imported import ImportSettings
from bettifit.custom.program import ProgramSettings
from bettifit.data.settings import JobSettings, Usage, usage_of, without_links
from bettifit.execution.settings import ArraySettings, ClusterSettings, QueueSettings
from bettifit.io.settings import ReadingSettings, SnapshotReadingSettings
from bettifit.observation.selection import SelectionSettings
from bettifit.studies.calibrate.settings import CalibrateSettings
from bettifit.studies.conditions.settings import ConditionSettings
from bettifit.studies.fit.methods import METHODS
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.measure.settings import MeasureSettings
from bettifit.studies.necrosis.settings import NecrosisSettings
from bettifit.studies.phases.settings import PhasesSettings
from bettifit.studies.settings import BankSettings
from bettifit.studies.simulation import SetupSettings, SimulationSettings
from bettifit.studies.sweep import SweepSettings
from bettifit.studies.wound import WoundSettings

ROOT = Path(__file__).parents[1]
NOTICE = "Written by tools/generate_settings.py from the settings classes. Edit those, and run it."

# The reference page has a section for each of these classes, with the settings that it states.
SECTIONS: dict[str, tuple[type, ...]] = {
    "Every study": (JobSettings, SimulationSettings),
    "Reading the data": (SnapshotReadingSettings, ReadingSettings),
    "Choosing a part": (SelectionSettings,),
    "The measures": (MeasureSettings,),
    "A fit": (FitSettings,),
    "Comparing conditions": (ConditionSettings,),
    "A wound": (WoundSettings,),
    "Phases": (PhasesSettings,),
    "Necrosis": (NecrosisSettings,),
    "A calibration": (CalibrateSettings,),
    "The model to sweep": (SweepSettings,),
    "The set-up of runs": (SetupSettings,),
    "Running the simulations": (BankSettings,),
    "A program": (ProgramSettings,),
    "Existing runs": (ImportSettings,),
    "A cluster": (ClusterSettings,),
    "A job array": (ArraySettings,),
    "Jobs in a queue": (QueueSettings,),
}
# The sections that a command's help also sets apart.
PANELS = (
    "Reading the data",
    "Choosing a part",
    "Comparing conditions",
    "The set-up of runs",
    "Running the simulations",
)
PANEL_OF = {name: name for name in PANELS} | dict.fromkeys(
    ("A job array", "Jobs in a queue"), "The array"
)
# Who takes each class of settings, in the words of the reference page.
TAKERS: dict[str, type[BaseModel]] = {
    "`measure`": MeasureSettings,
    "`fit`": FitSettings,
    "`wound`": WoundSettings,
    "`phases`": PhasesSettings,
    "`necrosis`": NecrosisSettings,
    "`calibrate`": CalibrateSettings,
    "`simulate`": SimulationSettings,
    "`bank plan`": ArraySettings,
    "a `[programs.NAME]` table": ProgramSettings,
    "an `[imports.NAME]` table": ImportSettings,
    "the `[cluster]` table": ClusterSettings,
}
# These are accepted, as by every study, but do nothing.
UNUSED: dict[type, tuple[str, ...]] = dict.fromkeys(
    (MeasureSettings, WoundSettings), ("seed", "workers")
)
REGISTERED = {(FitSettings, "method"): tuple(method.name for method in METHODS)}
TABLES = (ProgramSettings, ImportSettings, ClusterSettings)  # which no command has options for


@dataclass(frozen=True)
class Setting:
    """One field of a settings class, and the class or group that states it."""

    name: str
    field: FieldInfo
    owner: type

    @property
    def usage(self) -> Usage:
        return usage_of(self.field)

    @property
    def hint(self) -> Any:
        """The type that the field holds. A name from a registry is one of its entries."""
        names = REGISTERED.get((self.owner, self.name))
        return Literal[names] if names else self.field.annotation

    @property
    def section(self) -> str:
        for title, classes in SECTIONS.items():
            if self.owner in classes:
                return title
        raise LookupError(f"Give {self.owner.__name__} a place in SECTIONS.")

    @property
    def option_names(self) -> list[str]:
        option = self.usage.option
        if isinstance(option, str):
            return option.split()
        return ["--" + self.name.replace("_", "-")] if option else []

    @property
    def default_in_words(self) -> str:
        """The words that complete "By default …". A setting that is off or empty has none."""
        default = self.field.default
        if self.usage.by_default or self.field.is_required():
            return self.usage.by_default
        if default is None or default is False or default in ((), {}):
            return ""
        if isinstance(default, int | float):
            return f"{default:g}"
        return f"`{list(default) if isinstance(default, tuple) else default}`"

    def help(self, *further: str) -> str:
        """Return the description without its links, then `further` sentences and the default."""
        default = [f"By default {self.default_in_words}."] if self.default_in_words else []
        return without_links(" ".join([str(self.field.description), *further, *default]))


def settings_of(model: type[BaseModel], *, without: Collection[str] = ()) -> list[Setting]:
    """Return the settings that a class takes, with `output` and then its own ones first."""
    found: dict[str, Setting] = {}
    for owner in model.__mro__:
        for name in vars(owner).get("__annotations__", {}):
            if name in model.model_fields and name not in (*without, *UNUSED.get(model, ())):
                found.setdefault(name, Setting(name, model.model_fields[name], owner))
    return sorted(found.values(), key=lambda item: item.name != "output")


def interfaces() -> dict[str, tuple[list[Setting], Collection[str]]]:
    """Return the settings of each function and command, and those that are not its keywords."""
    fit = settings_of(FitSettings, without=["data"])
    return {
        "Reading": ([item for item in fit if issubclass(ReadingSettings, item.owner)], ()),
        "Demo": ([item for item in fit if item.name == "workers"], ()),
        "Measure": (settings_of(MeasureSettings, without=["data"]), ()),
        "Fit": (fit, ()),
        "Wound": (settings_of(WoundSettings, without=["data"]), ["output"]),
        "Phases": (settings_of(PhasesSettings, without=["data"]), ()),
        "Necrosis": (settings_of(NecrosisSettings, without=["data"]), ()),
        "Calibrate": (settings_of(CalibrateSettings, without=["data"]), ()),
        "Simulate": (settings_of(SimulationSettings), ["seed"]),
        "Array": (settings_of(ArraySettings), ()),
    }


# Types


def alternatives(hint: Any) -> list[Any]:
    """Return the members of a union, or else the type itself, without pydantic's annotations."""
    if get_origin(hint) is Annotated:
        return alternatives(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [member for part in get_args(hint) for member in alternatives(part)]
    return [hint]


def spelled(hint: Any) -> str:
    """Return the source of the type that a caller may pass, for a field of the type `hint`."""
    if len(members := alternatives(hint)) > 1:
        words = dict.fromkeys(word for member in members for word in _spellings(member))
        return " | ".join(sorted(words, key=lambda word: word == "None"))
    return " | ".join(_spellings(members[0]))


def _spellings(hint: Any) -> list[str]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return [f"Literal[{', '.join(map(_source, arguments))}]"]
    if origin in (dict, Mapping):
        return [f"Mapping[{spelled(arguments[0])}, {spelled(arguments[1])}]"]
    if origin is tuple:
        return [f"Sequence[{spelled(arguments[0])}]"]
    if origin:
        return [f"{origin.__name__}[{spelled(arguments[0])}]"]
    if hint is Path:
        return ["str", "PathLike[str]"]
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return ["Mapping[str, Any]"]
    return ["None" if hint is NoneType else hint.__name__]


def _source(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _module(docstring: str, imports: str, body: Sequence[str]) -> str:
    head = f'"""{docstring}\n\n{NOTICE}\n"""\n\n# fmt: off\n# ruff: noqa: E501\n\n{imports}'
    return "\n\n\n".join([head, *body]) + "\n"


_PURPOSES = {"Reading": "reading a file", "Array": "a job array", "Plan": "`plan_bank`"}


def _typed_dict(name: str, kind: str, lines: Sequence[str]) -> str:
    purpose = _PURPOSES.get(name, f"`{name.lower()}`")
    head = f"class {name}{kind.title()}(TypedDict, total=False):"
    return "\n    ".join([head, f'"""The {kind} of {purpose}."""\n', *lines])


# The keywords of the Python functions


def keywords_module() -> str:
    """Return the source of a TypedDict of keywords for each function."""
    classes = {
        name: [_keyword(item) for item in settings if item.name not in explicit]
        for name, (settings, explicit) in interfaces().items()
    }
    classes["Fit"].append('model: Annotated[object, Keyword(None, "Another name for `models`.")]')
    classes["Plan"] = [*classes.pop("Array"), *_keywords_of_any(["Fit", "Phases", "Calibrate"])]
    return _module(
        "The keywords of the public functions.",
        "from collections.abc import Iterable, Mapping, Sequence\n"
        "from os import PathLike\n"
        "from typing import Annotated, Any, Literal, TypedDict\n\n"
        "from bettifit.api.signatures import Keyword",
        [_typed_dict(name, "keywords", lines) for name, lines in classes.items()],
    )


def _keyword(item: Setting) -> str:
    hint = spelled(item.usage.accepts or item.hint)
    keyword = f"Keyword({_source(item.field.default)}, {_source(item.help())})"
    return f"{item.name}: Annotated[{hint}, {keyword}]"


def _keywords_of_any(studies: Sequence[str]) -> Iterator[str]:
    """Yield each keyword that any of these studies takes, with all the types that they allow."""
    takers: dict[str, dict[str, Any]] = {}
    for study in studies:
        for item in interfaces()[study][0]:
            hint = item.usage.accepts or item.hint
            takers.setdefault(item.name, {})[study.lower()] = hint
    for name, hints in takers.items():
        text = f"As for {_in_words([f'`{study}`' for study in hints], 'or')}."
        hint = spelled(reduce(operator.or_, hints.values(), None))
        yield f"{name}: Annotated[{hint}, Keyword(None, {_source(text)})]"


def _in_words(items: Sequence[str], conjunction: str) -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


# The options of the commands


def options_module() -> str:
    """Return the source of a TypedDict of options for each command."""
    commands = {
        name: [item for item in settings if item.option_names]
        for name, (settings, _) in interfaces().items()
    }
    every = [item for settings in commands.values() for item in settings]
    pairs = {item.name: item.usage.example for item in every if item.usage.form == "pairs"}
    sizes = sorted({item.name for item in every if item.usage.form == "sizes"})
    return _module(
        "The options of the commands.",
        "from pathlib import Path\nfrom typing import Annotated, Literal, TypedDict\n\n"
        "from cyclopts import Parameter\n\n"
        "# The options that are written NAME=VALUE, each with an example; and those of sizes.\n"
        f"PAIRS = {json.dumps(pairs)}\nSIZES = {json.dumps(sizes)}",
        [
            _typed_dict(name, "options", list(map(_option, settings)))
            for name, settings in commands.items()
        ],
    )


def _option(item: Setting) -> str:
    usage = item.usage
    further = [f"Write it as in `{_as_typed(item)}`."] if usage.example else []
    if usage.form in ("pairs", "repeated", "repeated-options"):
        further.append("Repeat it for more.")
    arguments = {"name": json.dumps(item.option_names), "help": _source(item.help(*further))}
    if item.section in PANEL_OF:
        arguments["group"] = _source(PANEL_OF[item.section])
    if usage.form == "words":
        arguments["consume_multiple"] = "True"
    if usage.form in ("repeated-options", "numbers"):
        arguments["allow_leading_hyphen"] = "True"
    if _has_negative(item):
        arguments["negative"] = _source(_negative(item))
    parameter = ", ".join(f"{name}={value}" for name, value in arguments.items())
    return f"{item.name}: Annotated[{_option_type(item)}, Parameter({parameter})]"


def _option_type(item: Setting) -> str:
    """Return the type that the command parses. Anything but one plain value is passed as text."""
    first, *others = (hint for hint in alternatives(item.hint) if hint is not NoneType)
    if item.usage.form == "repeated":
        items = spelled(get_args(first)[0])
        return "list[Path]" if "PathLike" in items else f"list[{items}]"
    if item.usage.form in ("pairs", "words", "repeated-options"):
        return "list[str]"
    if item.usage.form or others:
        return "str"
    if get_origin(first) is Literal:
        return spelled(first)
    return first.__name__ if first in (int, float, bool, Path) else "str"


def _has_negative(item: Setting) -> bool:
    """Say whether this is a switch whose default is neither on nor off."""
    return item.hint == bool | None


def _negative(item: Setting) -> str:
    return item.option_names[0].replace("--", "--no-", 1)


def _as_typed(item: Setting) -> str:
    """Return the option as a user types it, with its example."""
    joint = "=" if item.usage.form == "repeated-options" else " "
    return f"{item.option_names[0]}{joint}{item.usage.example}".strip()


# The reference page

INTRODUCTION = """# Settings

A setting is a line of `study.toml` and a keyword of the study's Python function. Most are also
options of its command. Options and keywords override the file, and paths in the file start from its
own folder. In the file, the settings go above any table such as `[priors]`.

```toml
data = "tracks.csv"
runs = 2000
pixel_size = 0.65
```

```sh
bettifit fit tracks.csv --runs 2000 --pixel-size 0.65 -o out
```

In Python that is `bf.fit("tracks.csv", runs=2000, pixel_size=0.65, output="out")`, and `None` asks
for a default. `bettifit fit --help` and `help(bf.fit)` list the same settings as this page.
"""


def reference_page() -> str:
    """Return the manual's page of settings."""
    parts = [f"<!-- {NOTICE} -->\n", INTRODUCTION]
    for title, classes in SECTIONS.items():
        rows: dict[str, str] = {}
        takers = {}
        for taker, model in TAKERS.items():
            if settings := [item for item in settings_of(model) if item.owner in classes]:
                takers[taker] = {item.name for item in settings}
            for item in settings:
                rows.setdefault(item.name, _row(item, has_option=model not in TABLES))
        sentences = [f"These settings are for {_in_words(list(takers), 'and')}."]
        for taker, names in takers.items():
            if lacking := [f"`{name}`" for name in rows if name not in names]:
                sentences.append(f"Here {taker} has no {_in_words(lacking, 'or')}.")
        if further := _further_sections(title):
            sentences.append(f"So are those under {_in_words(further, 'and')}.")
        table = ["| Setting and option | Takes | Default | Meaning |", "|---|---|---|---|"]
        parts.append("\n".join([f"## {title}\n", *sentences, "", *table, *rows.values(), ""]))
    return "\n".join(parts)


def _further_sections(title: str) -> list[str]:
    """Return links to the other sections that a study or a table takes settings from."""
    if (model := SECTIONS[title][0]) not in TAKERS.values():
        return []
    used = {item.section for item in settings_of(model)}
    titles = [name for name in SECTIONS if name in used]
    return [f"[{name}](#{name.lower().replace(' ', '-')})" for name in titles if name != title]


def _row(item: Setting, *, has_option: bool) -> str:
    names = [item.name]
    if has_option and item.option_names:
        names += [_as_typed(item), *item.option_names[1:]]
        names += [_negative(item)] if _has_negative(item) else []
    default = "it must be given" if item.field.is_required() else item.default_in_words
    cells = [
        "<br>".join(f"`{name}`" for name in names),
        _takes(item),
        default,
        str(item.field.description),
    ]
    return "| " + " | ".join(cell[:1].upper() + cell[1:] for cell in cells) + " |"


_NOUNS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Any: "text",
    Path: "a path",
    tuple: "a list",
}
_LIMITS = {"ge": "from", "gt": "above", "le": "to", "lt": "to below"}


def _takes(item: Setting) -> str:
    """Say what a study file may hold for a setting."""
    kinds = []
    for hint in alternatives(item.hint):
        if get_origin(hint) is Literal:
            kinds += [f"`{str(choice).lower()}`" for choice in get_args(hint)]
        elif hint is not NoneType:
            kinds.append(_NOUNS.get(get_origin(hint) or hint, "a table"))
    limits = [
        f"{word} {getattr(limit, name):,}"
        for limit in item.field.metadata
        for name, word in _LIMITS.items()
        if hasattr(limit, name)
    ]
    return " ".join([_in_words(kinds, "or"), *limits])


def generated() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    return {
        ROOT / "src/bettifit/api/keywords.py": keywords_module(),
        ROOT / "src/bettifit/cli/options.py": options_module(),
        ROOT / "docs/settings.md": reference_page(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8", newline="\n")
        print(f"Wrote {path.relative_to(ROOT)}.")

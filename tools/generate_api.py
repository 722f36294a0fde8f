"""Write docs/api.md from the signatures and docstrings of the public names.

Run `python tools/generate_api.py` after changing one. The page is committed, so that it can be read
without building the site.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from docstring_parser import Docstring, DocstringStyle, parse

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
NOTICE = "Written by tools/generate_api.py from the docstrings. Edit those, and run it."
WIDTH = 100


@dataclass(frozen=True)
class Entry:
    """A function or class of the page, and the page of the manual that explains it."""

    path: str  # below `bettifit`
    page: str
    members: str = ""  # the methods and properties to describe
    fields: str = ""  # to be named, where the docstring lists no attributes

    @property
    def target(self) -> Any:
        return resolve_name(f"bettifit.{self.path}")

    @property
    def heading(self) -> str:
        """The word "class" also keeps the anchors of `Lacunarity` and `lacunarity` apart."""
        name = f"`{self.target.__name__}`"
        return f"class {name}" if inspect.isclass(self.target) else name


INTRODUCTION = """# The Python API

This page describes every public function and class of bettifit, and the results that the functions
return. `help(bf.fit)` shows the same description in Python.

```python
import numpy as np
import bettifit as bf
```

The examples assume those two imports. Where an example uses a name without `bf.`, such as `rips`,
import it first with `from bettifit import rips`. In a signature, the arguments after `*` must be
given by name.
"""

# Each section has an opening paragraph and its entries.
SECTIONS = {
    "Studies": (
        "A study is a whole analysis, from your files to an answer. It takes its "
        "[settings](settings.md) as keywords, or a `study.toml` in place of its data. If you give "
        "`output=`, it writes its report and tables to that folder. `progress=False` hides the "
        "progress bar of any function that has one.",
        [
            Entry("measure", "measure.md"),
            Entry("fit", "fit.md"),
            Entry("dry_run", "fit.md"),
            Entry("draft_study", "fit.md"),
            Entry("demo", "install.md"),
            Entry("wound", "wounds.md"),
            Entry("phases", "phases.md"),
            Entry("necrosis", "necrosis.md"),
            Entry("calibrate", "calibrate.md"),
            Entry("load", "posterior.md"),
            Entry("export", "export.md"),
        ],
    ),
    "Results": (
        "The studies return these objects, so you never need to import or build one. The result of "
        "every study has the members of `Result`: its finding in words, the content of "
        "`result.json`, and the figures of its report. A notebook shows it as a table.",
        [
            Entry("studies.results:Result", "output.md", "answer figures to_dict save"),
            Entry("studies.measure.result:MeasureResult", "measure.md"),
            Entry(
                "studies.fit.result:FitResult",
                "verdicts.md",
                "leader contenders sensitivity wound cell_types simulate predict",
            ),
            Entry("studies.fit.estimates:ModelFit", "posterior.md", "sample"),
            Entry("studies.fit.estimate:Estimate", "posterior.md"),
            Entry(
                "studies.fit.mechanism_selection:InclusionProbability",
                "migration.md",
                "verdict is_needed",
                fields="probability",
            ),
            Entry("studies.plate.result:PlateResult", "plates.md"),
            Entry("studies.end_points.experiment:ConditionsResult", "end-points.md", "changes"),
            Entry("studies.fit.dry_run:DryRun", "fit.md", "seconds size"),
            Entry("studies.wound:WoundResult", "wounds.md", "to_dataframe"),
            Entry("studies.phases.result:PhasesResult", "phases.md"),
            Entry("studies.necrosis.result:NecrosisResult", "necrosis.md"),
            Entry("studies.calibrate.result:CalibrationResult", "calibrate.md"),
            Entry(
                "studies.calibrate.joint_result:JointCalibrationResult",
                "calibrate.md#several-parameters",
                "to_dataframe",
            ),
            Entry(
                "studies.stored:StoredResult",
                "posterior.md",
                "leader movies figures to_dict simulate predict",
            ),
            Entry("studies.fit.stored_models:StoredModel", "posterior.md", "sample"),
        ],
    ),
    "Data": (
        "These functions read your files, and these classes hold what was read.",
        [
            Entry("read_tracks", "tracks.md"),
            Entry("read_movies", "tracks.md#several-movies-in-one-file"),
            Entry("read_masks", "masks.md"),
            Entry("read_network", "vessels.md#files"),
            Entry("inspect", "tracks.md"),
            Entry(
                "Tracks",
                "tracks.md#writing",
                "times from_positions from_dataframe to_dataframe take steps speeds describe",
            ),
            Entry("Masks", "interior.md#functions", "necrosis"),
            Entry("Network", "vessels.md", "chords has_paths components loops describe"),
            Entry("Series", "models.md#wright-fisher", "to_dataframe"),
            Entry("InputError", "fit.md"),
        ],
    ),
    "Models": (
        "These names run a model, and describe its parameters and its surroundings.",
        [
            Entry("simulate", "models.md"),
            Entry(
                "Prior",
                "fit.md#priors",
                "distribution support uniform loguniform around quantile cdf log_density",
            ),
            Entry("Scene", "own-models.md#python", "wrap"),
            Entry(
                "data.tumour:Tumour",
                "tumour.md#what-a-run-gives",
                "times network masks to_dataframe",
                fields="moments fields spacing parameters",
            ),
        ],
    ),
    "Shape": (
        "These functions measure the shape of a set of points, a movie, a tumour or a network of "
        "vessels. They need no model and no study.",
        [
            Entry("rips", "topology.md#functions"),
            Entry("loops", "topology.md#which-cells-make-a-loop"),
            Entry("Loop", "topology.md#which-cells-make-a-loop"),
            Entry("betti_curve", "topology.md#functions"),
            Entry("crocker", "topology.md#crockers"),
            Entry("plot_diagram", "topology.md#plots"),
            Entry("plot_barcode", "topology.md#plots"),
            Entry("plot_crocker", "topology.md#plots"),
            Entry("wasserstein", "distances.md"),
            Entry("pairwise_wasserstein", "distances.md"),
            Entry("interior_function", "interior.md#functions"),
            Entry("lacunarity", "interior.md#functions"),
            Entry(
                "Lacunarity",
                "interior.md#the-indices",
                "disorder polarity necrotic_fraction necrosis_pixels "
                "core_size enhancing_size necrosis_size",
            ),
            Entry("network_features", "vessels.md#features"),
        ],
    ),
    "Banks": (
        "A [bank](bank.md) is the folder in which a study keeps its simulations. These functions "
        "fill one in parts, as the jobs of an array on a cluster do.",
        [
            Entry("plan_bank", "arrays.md#planning"),
            Entry("fill_bank", "arrays.md#filling"),
            Entry("bank_status", "arrays.md#filling"),
            Entry("verify_bank", "arrays.md#verifying"),
            Entry(
                "studies.array.planning:PlannedArray",
                "arrays.md#planning",
                fields="runs parts script submit finish notice",
            ),
            Entry("studies.array.status:BankStatus", "arrays.md#filling", "done failed missing"),
            Entry(
                "bank.verify:Verification",
                "arrays.md#verifying",
                fields="batches damaged cleared recent",
            ),
        ],
    ),
}
ENTRIES = [entry for _, entries in SECTIONS.values() for entry in entries]


def docstring_of(target: Any) -> Docstring:
    return parse(inspect.getdoc(target) or "", DocstringStyle.NUMPYDOC)


def wrapped(text: str, indent: str = "") -> str:
    """Return a paragraph in lines of the page's width, with any page that it names as a link."""
    text = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", " ".join(text.split()))
    return textwrap.fill(
        text, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def item(name: str | None, kind: str | None, description: str | None) -> str:
    """Return the item of a list that describes one parameter, attribute, value or error."""
    names = ", ".join(f"`{each}`" for each in name.split(", ")) if name else ""
    label = f"{names} ({kind})" if names and kind else names or f"`{kind}`"
    return wrapped(f"- {label}: {description}" if description else f"- {label}", "  ")


def as_value(member: Any) -> str:
    """Return a property's docstring without the "Return" that suits a function."""
    return re.sub(
        r"^(?:Return|Tell) ([a-z]?)", lambda m: m[1].upper(), inspect.getdoc(member) or ""
    )


def signature_block(name: str, function: Any) -> str:
    """Return the call without annotations, whose spelling depends on the installed versions."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    call = f"{name}{inspect.Signature(parameters)}"
    return f"```text\n{wrapped(call, '    ')}\n```"


def described(target: Any) -> Iterator[str]:
    """Yield the paragraphs, lists and examples of a docstring."""
    docstring = docstring_of(target)
    yield from map(wrapped, (docstring.description or "").strip().split("\n\n"))

    # `lists_settings` adds the settings to a docstring. They have a page of their own.
    has_settings = inspect.isfunction(target) and hasattr(target, "__signature__")
    lists: dict[str, list[str]] = {"Parameters": [], "Attributes": []}
    for each in docstring.params:
        if has_settings and each.arg_name.split(", ")[0] not in target.__annotations__:
            continue
        kind = f"{each.type_name}, optional" if each.is_optional else each.type_name
        title = "Attributes" if each.args[0] == "attribute" else "Parameters"
        lists[title].append(item(each.arg_name, kind, each.description))
    if has_settings:
        lists["Parameters"].append("- The other keywords are [settings](settings.md).")
    lists["Returns"] = [
        item(each.return_name, each.type_name, each.description) for each in docstring.many_returns
    ]
    lists["Raises"] = [item(None, each.type_name, each.description) for each in docstring.raises]
    for title, items in lists.items():
        if items:
            yield f"**{title}**\n\n" + "\n".join(items)

    # The parser cannot tell an example's output from the prose after it, so the text is used.
    if examples := (inspect.getdoc(target) or "").partition("Examples\n--------\n")[2]:
        yield "**Example**"
        for part in examples.split("\n\n"):
            yield f"```python\n{part}\n```" if part.startswith(">>>") else wrapped(part)


def section_of(entry: Entry) -> Iterator[str]:
    """Yield the heading and the paragraphs of one function or class."""
    target, name = entry.target, entry.target.__name__
    yield f"### {entry.heading}"
    # A class that users build lists its parameters. The others are only ever received.
    if inspect.isfunction(target) or "Parameters\n---" in (inspect.getdoc(target) or ""):
        yield signature_block(f"bf.{name}", target)
    yield from described(target)
    if entry.fields:
        fields = (f"`{target.__dataclass_fields__[key].name}`" for key in entry.fields.split())
        yield f"It has these attributes: {', '.join(fields)}."
    yield f"The manual explains this in [{entry.page.partition('#')[0]}]({entry.page})."

    members = {member: getattr(target, member) for member in entry.members.split()}
    methods = {key: member for key, member in members.items() if callable(member)}
    if properties := [key for key in members if key not in methods]:
        items = (item(key, None, as_value(members[key])) for key in properties)
        yield "**Properties**\n\n" + "\n".join(items)
    for key, method in methods.items():
        yield f"#### `{name}.{key}`"
        yield signature_block(f"{name}.{key}", method)
        yield from described(method)


def api_page() -> str:
    """Return the manual's page of functions and classes."""
    parts = [f"<!-- {NOTICE} -->", INTRODUCTION.rstrip()]
    for title, (opening, entries) in SECTIONS.items():
        table = ["| Name | Summary |", "|---|---|"]
        for entry in entries:
            anchor = entry.heading.replace("`", "").replace(" ", "-").lower()
            summary = docstring_of(entry.target).short_description
            table.append(f"| [`{entry.target.__name__}`](#{anchor}) | {summary} |")
        parts += [f"## {title}", wrapped(opening), "\n".join(table)]
        for entry in entries:
            parts += section_of(entry)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(api_page(), encoding="utf-8", newline="\n")
    print("Wrote docs/api.md.")

"""The manual's examples, taken from its pages. `mkdocs build` checks the links between those."""

import doctest
import inspect
import json
import pkgutil
import re
import shlex
import tomllib
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from tools.generate_api import ENTRIES, api_page

import bettifit as bf
from bettifit.cli.commands import app

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_in(text):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text)


def blocks_of(page):
    return blocks_in(text_of(page))


def commands_in(text):
    lines = re.findall(r"(?m)^ *(?:\.venv/bin/)?bettifit (.*)", text.replace("\\\n", " "))
    return [shlex.split(line, comments=True) for line in lines]


def blurred(output):
    """Without the numbers that depend on the runs."""
    return re.sub(r"(over )?\d+\.\d+|\d{3,}", "#", output)


@pytest.fixture
def follow(command, undrawn, tmp_path, monkeypatch):
    """Follows a tutorial, and checks the findings shown. `cheaper` options replace its study's."""
    monkeypatch.chdir(tmp_path)

    def run(tutorial, *cheaper):
        steps = text_of(DOCS / "tutorials" / f"{tutorial}.md").partition("\n## With your own")[0]
        for language, code in blocks_in(steps):
            if file := re.match(r"# (\w+\.py)\n", code):
                Path(file[1]).write_text(code, encoding="utf-8")
            elif language == "python":
                exec(code, {})
            elif language == "sh":
                for words in commands_in(code):
                    if words[0] in ("fit", "phases", "necrosis", "calibrate"):
                        options = () if "migration" in words else cheaper  # it takes no priors
                        for at in reversed(range(len(words))):
                            if words[at].startswith("--") and words[at] in options:
                                del words[at : at + 2]
                        words += [*options, "--workers", 1, "--quiet"]
                    status, output, errors = command(*words)
                    assert status == 0, errors
            else:
                first_sentence = re.split(r"\.\s|\n", code)[0]
                assert blurred(first_sentence) in blurred(output)

    return run


def result_in(folder):
    return json.loads(text_of(Path(folder, "result.json")))


@pytest.mark.slow
def test_the_tutorial_of_fit(follow, monkeypatch):
    monkeypatch.setattr(bf, "fit", partial(bf.fit, map="off", predictive_runs=0))
    # The movie has no errors of measurement, and so few runs barely reach that end of the priors.
    follow("fit", "--runs", 110, "--prior", "localisation=0", "--prior", "jitter=0")
    assert result_in("mechanisms")["mechanisms"]["polar"]["verdict"] == "needed"
    speed = result_in("out")["models"]["vicsek"]["parameters"]["speed"]
    assert (speed["median"], speed["unit"]) == (pytest.approx(0.8, rel=0.15), "µm/min")


@pytest.mark.slow
def test_the_tutorial_of_measure(follow):
    follow("measure")
    measures = result_in("measures")["measures"]
    assert measures["jitter"]["low"] < 1.5 * 0.65 < measures["jitter"]["high"]
    assert measures["fmi_x"]["low"] > 0


@pytest.mark.slow
def test_the_tutorials_of_conditions_and_of_a_paper(follow):
    follow("conditions")
    changes = pd.read_csv("compared/changes.csv").set_index(["condition", "measure"])
    assert changes["low"]["inhibitor", "speed"] < 0.7 < changes["high"]["inhibitor", "speed"]
    assert set(changes["verdict"]["analogue"]) == {"no clear change"}
    follow("paper")
    assert Path("compared/export/tables/speed-by-well.csv").exists()
    assert Path("compared/export/methods.md").exists()


@pytest.mark.slow
def test_the_tutorial_of_a_wound(follow):
    follow("wound")
    wound = result_in("closure")["wound"]
    assert (wound["mean_front_speed"], wound["debris_objects"]) == (pytest.approx(10, rel=0.05), 3)


@pytest.mark.slow
def test_the_tutorial_of_fixed_images(follow, monkeypatch):
    monkeypatch.setattr(bf, "fit", partial(bf.fit, map="off", predictive_runs=0))
    follow("fixed-images", "--runs", 100, "--models", "crawling,repulsion+attraction")
    diameter = result_in("pattern")["models"]["repulsion+attraction"]["parameters"]["diameter"]
    assert diameter["low"] < 25 < diameter["high"]


@pytest.mark.slow
def test_the_tutorial_of_your_own_model(follow, monkeypatch):
    monkeypatch.setattr(bf, "fit", partial(bf.fit, map="off", predictive_runs=0))
    follow("own-model", "--runs", 110, "--prior", "localisation=0", "--prior", "jitter=0")
    result = result_in("out")
    drift = result["models"][result["verdict"]]["parameters"]["drift"]
    assert drift["low"] < 0.4 < drift["high"]


@pytest.mark.slow
def test_the_tutorial_of_phases(follow, monkeypatch):
    monkeypatch.setattr("bettifit.studies.phases.pipeline.EXAMPLE_RUNS", 4)
    follow("phases", "--grid", "adhesion=0.09,0.23", "--grid", "propulsion=0.009,0.011,0.021")
    phases = pd.read_csv("map/snapshots.csv")["phase"]
    assert phases.tolist() == ["individual", "branching", "clustered"]


@pytest.mark.slow
def test_the_tutorial_of_necrosis(follow):
    follow("necrosis", "--resamples", 10)
    volumes = pd.read_csv("cohort/indices.csv").query("dimensions == 3")
    assert volumes["group"].tolist() == ["B"] * 6 + ["A"] * 6


@pytest.mark.slow
def test_the_tutorial_of_calibrate(follow):
    follow("calibrate", "--skip-comparison")
    for folder, truth in {"estimate": 2.6, "lineage": 3.2}.items():
        assert result_in(folder)["low"] < truth < result_in(folder)["high"]


# The examples of the API page are those of the docstrings, which test_docstrings.py runs.
@pytest.mark.parametrize(
    "name", [page.name for page in PAGES if ">>>" in text_of(page) and page.name != "api.md"]
)
def test_a_page_shows_what_its_examples_print(name):
    code = "\n".join(code for _, code in blocks_of(DOCS / name))
    examples = doctest.DocTestParser().get_doctest(code, {}, name, name, 0)
    failed, tried = doctest.DocTestRunner(verbose=False).run(examples)
    assert (failed, tried > 0) == (0, True)


def test_every_command_that_is_shown_has_those_options():
    shown = [words for page in PAGES for _, c in blocks_of(page) for words in commands_in(c)]
    assert len(shown) > 30
    for words in shown:
        app.parse_args(words, exit_on_error=False)


def test_the_api_page_is_up_to_date():
    assert text_of(DOCS / "api.md") == api_page(), "Run: python tools/generate_api.py"


def test_the_api_page_has_every_public_name():
    assert sorted(entry.path for entry in ENTRIES if ":" not in entry.path) == sorted(bf.__all__)


def test_the_api_page_has_every_class_of_result():
    functions = [entry.target for entry in ENTRIES if inspect.isfunction(entry.target)]
    returned = {
        name
        for function in functions
        if isinstance(annotation := function.__annotations__["return"], str)
        for name in annotation.split(" | ")
        if name.isidentifier()  # and so not another library's, as `xr.DataArray` is
    }
    assert {"FitResult", "StoredResult"} <= returned <= {entry.target.__name__ for entry in ENTRIES}


@pytest.mark.parametrize("name", bf.__all__)
def test_a_public_name_can_be_imported(name):
    assert getattr(bf, name).__name__ == name


def test_every_name_that_is_shown_below_the_top_can_be_imported():
    manual = "\n".join(map(text_of, PAGES))
    names = set(re.findall(r"`(bettifit(?:\.\w+)+)", manual))
    for module, imported in re.findall(r"(?m)^from (bettifit\S*) import (.+)", manual):
        names |= {f"{module}.{name}" for name in imported.split(", ")}
    assert {"bettifit.io.write_csv", "bettifit.io.masks.find_masks"} <= names
    for name in names:
        pkgutil.resolve_name(name)


def test_every_source_file_that_is_named_exists():
    source = ROOT / "src" / "bettifit"
    folders = "|".join(path.name for path in source.iterdir() if path.is_dir())
    pattern = rf"`((?:{folders})/[\w/]+\.\w+)`"
    named = {path for page in PAGES for path in re.findall(pattern, text_of(page))}
    assert len(named) > 20
    assert [path for path in named if not (source / path).exists()] == []


def test_the_architecture_lists_the_layers_that_are_enforced():
    tools = tomllib.loads(text_of(ROOT / "pyproject.toml"))["tool"]
    layers = tools["importlinter"]["contracts"][0]["layers"]
    rows = re.findall(r"(?m)^\| (`\w+`(?:, `\w+`)*) \|", text_of(DOCS / "architecture.md"))
    assert [row.replace("`", "").replace(",", " |") for row in rows] == layers


def test_the_files_beside_the_manual_are_in_step():
    for page in ROOT.glob("*.md"):
        for target in re.findall(r"\]\(([^)#:]+)[)#]", text_of(page)):
            assert (ROOT / target).exists(), f"{page.name} links to {target}"
    assert f"\nversion: {bf.__version__}\n" in text_of(ROOT / "CITATION.cff")

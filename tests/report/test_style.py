"""Colours are stated once, and a thing keeps its colour wherever it is shown."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_hex

import bettifit as bf
from bettifit.data.cell_types import MAX_TYPES
from bettifit.report import style
from bettifit.report.export_store import stored_in


def test_a_cell_type_has_one_colour_in_the_player_and_in_the_exported_figure(
    small_swarm, tmp_path, undrawn
):
    table = small_swarm()
    # Alphabetical order is not that of the characters' codes here.
    table["cell_type"] = np.where(table["track_id"] % 2, "a", "B")
    settings = {"models": "random-walk", "runs": 12, "method": "abc", "predictive_runs": 0}
    bf.fit(table, output=tmp_path, map="off", workers=1, progress=False, **settings)
    page = (tmp_path / "report.html").read_text("utf-8")
    key = re.search(r'<p id="types">.*', page)[0]
    on_page = {name: colour for colour, name in re.findall(r'(#\w{6})"></span>(\w+)', key)}
    player = json.loads(re.search(r'<script id="movies"[^>]*>(.*?)</script>', page)[1])
    assert [movie["colours"] for movie in player["movies"]] == [list(on_page.values())] * 2

    figure = next(c for c in stored_in(tmp_path).figures if c.name == "cells").figure()
    legend = figure.legends[0]
    entries = zip(legend.get_texts(), legend.get_lines(), strict=True)
    assert {text.get_text(): to_hex(line.get_color()) for text, line in entries} == on_page
    assert on_page.keys() == {"a", "B"}
    for axes in figure.axes:
        assert {to_hex(line.get_color()) for line in axes.lines} == set(on_page.values())


def test_every_cell_type_that_a_fit_allows_has_a_colour_to_itself():
    names = [*map(str, range(MAX_TYPES)), "other"]
    assert len(set(style.cell_type_colours(names).values())) == len(names)


@pytest.mark.parametrize("count", [1, 6, 7, 20])
def test_phases_never_share_a_colour(count):
    assert len(set(style.phase_colours(count)) - {style.GREY}) == count


def test_the_control_is_in_ink_and_takes_no_colour_from_the_others():
    colours = style.condition_colours("DMSO", ["drug", "DMSO"])
    assert list(colours.items()) == [("DMSO", style.INK), ("drug", style.BLUE)]


def test_no_other_module_or_template_spells_out_a_colour():
    folder = Path(style.__file__).parent
    files = [*folder.rglob("*.py"), *folder.rglob("*.html")]
    spelled = [file.name for file in files if re.search(r"#[0-9a-f]{6}\b", file.read_text("utf-8"))]
    assert spelled == ["style.py"]

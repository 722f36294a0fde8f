"""What the words of a command become, as the arguments of its Python function."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import bettifit as bf

A, OUT = Path("a.csv"), Path("out")


class Called(Exception):
    pass


def called(*arguments, **keywords):
    raise Called(arguments, keywords)


@pytest.mark.parametrize(
    ("line", "function", "arguments", "keywords"),
    [
        (
            "fit a.csv -o out --prior C=1 --prior 'L=[1, 2]' --no-wound --cell-types A,B --quiet",
            "fit",
            ([A],),
            {"output": OUT, "priors": {"C": "1", "L": "[1, 2]"}, "wound": False}
            | {"cell_types": "A,B", "progress": False},
        ),
        (
            "fit --dry-run s.toml --column x=4 --pixel-size 0.5,0.5,2 --interval 3 --wound",
            "dry_run",
            ([Path("s.toml")],),
            {"columns": {"x": "4"}, "pixel_size": [0.5, 0.5, 2], "interval": 3, "wound": True},
        ),
        (
            "phases --at 1 --at 5 --set C=2 --homology 0 --field 10 8 a.csv",
            "phases",
            ([A],),
            {"at": [1, 5], "constants": {"C": "2"}, "homology": 0, "field": ["10", "8"]}
            | {"output": Path("bettifit-phases")},
        ),
        (
            "necrosis a.csv --spacing 0.9 --necrotic 1,5 --indices-only",
            "necrosis",
            ([A],),
            {"spacing": 0.9, "necrotic": "1,5", "indices_only": True}
            | {"output": Path("bettifit-necrosis")},
        ),
        (
            "bank plan a.csv --runs 5 --parts 2 --system LSF --directive -q --at-once 3 -o out",
            "plan_bank",
            ([A],),
            {"runs": 5, "parts": 2, "system": "LSF", "directives": ["-q"], "at_once": 3}
            | {"output": OUT, "study": None, "skip_trial": False},
        ),
        (
            "bank plan calibrate --skip-comparison a.csv --prologue ls --skip-trial --quiet",
            "plan_bank",
            ([A],),
            {"skip_comparison": True, "prologue": ["ls"], "output": Path("bettifit-calibration")}
            | {"study": "calibrate", "skip_trial": True, "progress": False},
        ),
    ],
)
def test_options_become_keywords(command, monkeypatch, line, function, arguments, keywords):
    monkeypatch.setattr(bf, function, called)
    monkeypatch.setattr(
        "bettifit.api.fitting.fit_in_words",
        lambda data, given, _, **more: called(data, **given, **more),
    )
    with pytest.raises(Called) as call:
        command(*shlex.split(line))
    assert call.value.args == (arguments, {"progress": True} | keywords)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit a.csv", "No output folder"),
        ("fit a.csv -o out --run 5", "--run"),
        ("fit a.csv -o out --prior C", "Give each name once"),
        ("inspect a.csv --pixel-size 0,5", "pixel size 0,5 could be one number or two"),
        ("wound a.csv --seed 1", "--seed"),
        ("bank plan a.csv -o out --run 5", "--run"),
        ("bank plan a.csv -o out --dry-run", "A dry run needs no array"),
    ],
)
def test_a_wrong_option_is_named(command, line, cause):
    status, _, error = command(*line.split())
    assert (status, cause in error) == (2, True), error


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from bettifit.cli import main; main(['--help']); main(['fit', '--help']); "
        "print({'numba', 'numpy', 'pandas', 'pydantic', 'scipy'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--pixel-size" in printed
    assert printed.endswith("set()\n")

"""What differs on Windows and Macs, tested on any system."""

import ast
import os
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from tests.execution.toy_bank import filled

from bettifit._utils.errors import install_command
from bettifit._utils.files import replacing, windows_path_with_room
from bettifit.bank.verify import verify

ROOT = Path(__file__).parents[2]
INSTALL = '-m pip install "bettifit[excel]"'


def advice(monkeypatch, platform, python):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(sys, "executable", python)
        return install_command("excel")


def test_the_advised_install_suits_each_shell(monkeypatch):
    plain, spaced = r"C:\env\python.exe", r"C:\Users\Pat O'Neil\python.exe"
    assert advice(monkeypatch, "win32", plain) == f"{plain} {INSTALL}"
    powershell, prompt = advice(monkeypatch, "win32", spaced).splitlines()
    assert powershell == rf"& 'C:\Users\Pat O''Neil\python.exe' {INSTALL}"
    assert prompt.endswith(f'Command Prompt, run: "{spaced}" {INSTALL}')
    assert shlex.split(advice(monkeypatch, "darwin", "/a $b/python"))[0] == "/a $b/python"


@pytest.mark.parametrize(
    ("path", "room", "extended"),
    [
        (r"C:\bank", 252, None),
        (r"C:\bank", 253, r"\\?\C:\bank"),
        (r"\\server\lab\bank", 250, r"\\?\UNC\server\lab\bank"),
        (r"\\?\C:\bank", 300, None),
    ],
)
def test_a_path_is_extended_only_where_windows_would_refuse_it(path, room, extended):
    assert windows_path_with_room(path, room) == extended


def test_a_bank_whose_batches_lie_past_the_limit_of_windows_resumes(tmp_path):
    bank = tmp_path / ("b" * (230 - len(str(tmp_path))))
    first = filled(bank, 5)
    assert filled(bank, 9)[:5] == first
    assert filled(bank, 9, simulator=None)[:5] == first
    verification = verify([bank], lambda *_: None)
    assert (verification.batches >= 2, verification.damaged) == (True, {})


def test_a_temporary_name_is_short_and_keeps_its_endings(tmp_path):
    with replacing(tmp_path / f"{'long' * 20}.csv.gz") as partial:
        partial.touch()
    assert (len(partial.name), partial.suffixes[-2:]) == (28, [".csv", ".gz"])
    assert len(os.listdir(tmp_path)) == 1  # noqa: PTH208


def admits(name, version, **machine):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"].values()
    bounds = map(Requirement, [*project["dependencies"], *(line for e in extras for line in e)])
    return all(
        version in bound.specifier
        for bound in bounds
        if bound.name == name.lower() and (not bound.marker or bound.marker.evaluate(machine))
    )


def test_no_bound_excludes_what_colab_has():
    lines = (ROOT / "tools/colab-versions.txt").read_text("utf-8").splitlines()
    pins = [line.split("==") for line in lines if not line.startswith("#")]
    assert ["pandas", "2.2.3"] in pins
    assert [pin for pin in pins if not admits(*pin, sys_platform="linux")] == []


def test_every_search_of_text_says_what_a_missing_cell_gives():
    """Without `na`, pandas 2 answers NaN for a missing cell, which then counts as a match."""
    unsaid = [
        f"{file.name}:{call.lineno}"
        for file in (ROOT / "src/bettifit/io").rglob("*.py")
        for call in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(call, ast.Call)
        and ast.unparse(call.func).endswith((".str.match", ".str.fullmatch", ".str.contains"))
        and "na" not in {keyword.arg for keyword in call.keywords}
    ]
    assert unsaid == []


def test_only_intel_macs_are_held_to_an_older_numba():
    intel = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    assert admits("numba", "0.62.1", **intel)
    assert not admits("numba", "0.63.0", **intel)
    assert admits("numba", "0.63.0", **intel | {"platform_machine": "arm64"})

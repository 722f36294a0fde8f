"""The commands under the conditions of Windows, which other systems imitate here."""

import errno
import os
import shutil
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest

import bettifit as bf
from bettifit.cli.arguments import expanded, study_arguments
from bettifit.execution import dask_workers
from bettifit.studies.output import OutputFolder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_pattern_names_its_files_as_a_posix_shell_would():
    Path("day [1]").mkdir()
    for name in ("b.xlsx", "a.xlsx", "~$a.xlsx", "c.txt"):
        Path("day [1]", name).touch()
    files, _ = study_arguments("fit", [Path("day [1]/*.xlsx"), Path("d.csv")], {"output": "out"})
    assert files == [Path("day [1]/a.xlsx"), Path("day [1]/b.xlsx"), Path("d.csv")]
    assert expanded([Path("day [1]/?.txt")]) == [Path("day [1]/c.txt")]


@pytest.mark.parametrize("study", ["fit", "measure", "init", "phases", "necrosis", "calibrate"])
def test_a_pattern_without_files_is_named(command, study):
    status, _, error = command(study, "*.csv", "-o", "out.toml")
    assert (status, "*.csv: no file matches this pattern" in error) == (2, True)


def test_init_names_data_on_another_drive_by_their_whole_path(command, tracks_file, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", across_drives)
    assert command("init", tracks_file.with_name("*.csv"))[0] == 0
    assert tomllib.loads(Path("study.toml").read_text("utf-8"))["data"] == tracks_file.as_posix()


@contextmanager
def open_in_excel(file, monkeypatch):
    """Windows renames no file that is open. Elsewhere, renaming is made to fail as it would."""
    rename = os.rename

    def rename_unless_open(source, target):
        if Path(source) == file:
            raise PermissionError(errno.EACCES, "It is being used by another process", source)
        rename(source, target)

    with file.open(), monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(os, "rename", rename_unless_open)
        yield


def store(folder, kind):
    with OutputFolder(Path(folder), kind).claimed() as output:
        (output.staging / "table.csv").write_text("a")
        output.publish()


@pytest.mark.parametrize("name", ["out/table.csv", "out/export/table.csv"])
def test_an_open_result_is_refused_before_the_work(name, monkeypatch):
    store("out", "result")
    store("out/export", "export")
    with (
        open_in_excel(Path(name), monkeypatch),
        pytest.raises(bf.InputError, match=r"table\.csv: .*such as Excel, close it"),
        OutputFolder(Path("out"), "result").claimed(),
    ):
        pytest.fail("the work began")
    store("out", "result")


def test_an_open_file_is_refused_before_a_simulation(command, tracks_file, monkeypatch):
    shutil.copy(tracks_file, "old.csv")
    with open_in_excel(Path("old.csv"), monkeypatch):
        status, _, error = command("simulate", "no-such-model", "-o", "old.csv", "--overwrite")
    assert (status, "such as Excel" in error) == (2, True)


def test_a_folder_that_is_too_deep_is_refused_before_the_work(monkeypatch):
    monkeypatch.setattr("bettifit.studies.output.MAX_NAME", 300)  # which no system allows
    with pytest.raises(bf.InputError, match=r"out: .*Choose an output folder with a shorter path"):
        store("out", "result")
    assert not Path("out").exists()


def test_a_cluster_s_table_is_refused_with_what_to_do(command, monkeypatch):
    monkeypatch.setattr(dask_workers, "_ON_WINDOWS", True)
    Path("study.toml").write_text('model = "wright-fisher"\n[cluster]\njobs = 3')
    status, _, error = command("calibrate", "study.toml")
    assert (status, "Windows cannot submit" in error, "--scheduler local" in error) == (2, 1, 1)

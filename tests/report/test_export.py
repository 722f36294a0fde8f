"""From a study's folder to the files of a paper."""

import gzip
import json
import re
import shutil
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import bettifit as bf
from bettifit.report.calibration.figures import _recovery
from bettifit.report.export_store import keep_for_export
from bettifit.report.methods import OF_MODELS, REFERENCES, Methods, as_text
from bettifit.report.page import ReportTable, tidy
from bettifit.report.phases.figures import _branches

QUIET = {"progress": False, "workers": 1}
ODD = "=1+1 <b>$x$"


def exported(folder):
    """Export the folder, and check that it holds what its captions list and its methods cite."""
    out = bf.export(folder, progress=False)
    listed = re.findall(r"^`(.+?)`: \S", (out / "captions.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(file.stem for file in out.glob("*/*.csv"))
    methods, _, _ = (out / "methods.md").read_text("utf-8").partition("## References")
    keys = re.findall(r"@\w+\{(\w+),", (out / "references.bib").read_text("ascii"))
    plain = methods.replace("(", "")
    assert set(keys) == {key for key, paper in REFERENCES.items() if paper.citation in plain}
    assert f"bettifit {bf.__version__}" in methods
    return out, methods


@pytest.fixture
def folder(tmp_path):
    """Return a study's folder that holds one figure, and tables with awkward names."""
    table = tidy((ODD, [1.0, 2]), ("error (µm)", [0.5, np.nan]), ("low", 0), ("low", 1))
    names = ["../../up", "Größe", "grosse", "groe", "GROE", "aux", "", "細胞", "x" * 300]
    tables = [ReportTable.of(name, ODD, tidy(("name", [ODD, None]))) for name in names]
    (folder := tmp_path / "study").mkdir()
    methods = Methods(markdown="text", bibtex="")
    keep_for_export(folder, [_recovery("a b", ODD, table)], tables, methods)
    return folder


def test_a_figure_suits_a_journal_and_text_stays_text(folder, command):
    status, text, _ = command("export", folder)
    assert (status, str(folder / "export") in text) == (0, True)
    stem = folder / "export/figures/a-b"
    svg = ET.parse(stem.with_suffix(".svg")).getroot()
    assert float(svg.get("width").removesuffix("pt")) / 72 * 25.4 == pytest.approx(85)
    assert {ODD, "error (µm)"} <= {text.text for text in svg.iterfind(".//{*}text")}
    pdf = stem.with_suffix(".pdf").read_bytes()
    assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)
    lines = stem.with_suffix(".csv").read_text("utf-8").splitlines()
    assert lines == [f"'{ODD},error (µm),low,low", "1.0,0.5,0,1", "2.0,,0,1"]
    assert r"=1+1 \<b>\$x\$" in (folder / "export/captions.md").read_text("utf-8")
    assert as_text("a_b _c_\n# d") == r"a_b \_c\_ # d"


@pytest.mark.usefixtures("undrawn")
def test_names_stay_in_the_folder_and_apart(folder, tmp_path):
    files = list(bf.export(folder, tmp_path / "a/b", progress=False).glob("tables/*"))
    assert len({file.name.lower() for file in files}) == 9
    assert all(re.fullmatch(r"[\w-]{1,80}\.csv", file.name, re.ASCII) for file in files)
    assert files[0].read_text().splitlines()[1] == f"'{ODD}"


@pytest.mark.usefixtures("undrawn")
def test_nothing_is_overwritten_unasked(folder, tmp_path, command):
    (paper := tmp_path / "paper").mkdir()
    for name in ("methods.md", "draft.md"):
        (paper / name).write_text("mine")
    status, _, error = command("export", folder, "-o", paper)
    assert (status, "--overwrite" in error, len(list(paper.iterdir()))) == (2, True, 2)
    assert command("export", folder, "-o", paper, "--overwrite")[0] == 0
    assert [(paper / name).read_text() for name in ("methods.md", "draft.md")] == ["text", "mine"]
    assert (paper / "previous/1/methods.md").read_text() == "mine"


@pytest.mark.usefixtures("undrawn")
def test_a_new_export_holds_nothing_of_the_one_before(folder):
    paper = bf.export(folder, progress=False)
    (paper / "tables/aux_2.csv").write_text("mine")
    keep_for_export(folder, [], [], Methods(markdown="later", bibtex=""))
    bf.export(folder, overwrite=True, progress=False)
    assert [file.name for file in paper.glob("tables/*")] == ["aux_2.csv"]
    assert not (paper / "figures").exists()
    assert (paper / "previous/1/figures/a-b.pdf").exists()


@pytest.mark.parametrize(
    ("present", "fix"),
    [
        ("notes.txt", "holds no result"),
        ("study.json", "has not finished. Repeat"),
        ("indices.csv", "without --indices-only"),
        ("report.html", "older versions stored none. Repeat"),
        ("figures.json.gz", "damaged, or of another version. Repeat"),
    ],
)
def test_a_folder_with_nothing_to_export(tmp_path, present, fix):
    (tmp_path / present).write_text("{}")
    with pytest.raises(bf.InputError, match=fix):
        bf.export(tmp_path)
    with pytest.raises(bf.InputError, match="not a folder"):
        bf.export(tmp_path / present)
    assert not (tmp_path / "export").exists()


@pytest.mark.parametrize(
    "edit",
    [
        lambda stored: stored.update(format=2),
        lambda stored: stored.update(parts=["../other"]),
        lambda stored: stored["figures"][0].update(drawing="math.sqrt"),
    ],
)
def test_a_file_that_this_version_did_not_write(folder, edit):
    file = folder / "figures.json.gz"
    edit(stored := json.loads(gzip.decompress(file.read_bytes())))
    file.write_bytes(gzip.compress(json.dumps(stored).encode()))
    with pytest.raises(bf.InputError, match="Repeat the study's command"):
        bf.export(folder)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_replicates_without_their_data_or_bank(small_swarm, tmp_path):
    settings = {"models": "random-walk", "runs": 12, "method": "abc", "seed": 7, "map": "off"}
    settings |= {"predictive_runs": 0, "priors": {"jitter": 0}, "length_unit": "mm"}
    result = bf.fit([small_swarm(0), small_swarm(1)], output=tmp_path / "a", **settings, **QUIET)
    shutil.rmtree(tmp_path / "a/bank")
    out, methods = exported((tmp_path / "a").rename(tmp_path / "moved"))
    for text in ("(seed 7) to 2 movies", "12 times", "rejection ABC", "| jitter | 0 | mm |"):
        assert text in methods
    assert not re.search("gradient|Vicsek|approximate ABC|PERMANOVA|t-SNE|rejected at", methods)

    movie, part = result.movies["movie-2"], out / "movie-2"
    speed = pd.read_csv(part / "tables/parameters.csv").set_index("parameter").loc["speed"]
    assert speed["median"] == pytest.approx(movie.models["random-walk"].parameters["speed"].median)
    crocker = pd.read_csv(part / "figures/crocker-data.csv")
    loops = crocker.pivot(index="frame", columns="scale (mm)", values="loops (Betti-1)")
    np.testing.assert_array_equal(loops, movie.movie.data.crocker[:, : loops.shape[1], 1])
    cells, tracks = pd.read_csv(part / "figures/cells.csv"), movie.movie.data.tracks
    drawn = cells[cells["movie"] == "data"][["x (mm)", "y (mm)"]]
    np.testing.assert_allclose(drawn, tracks.positions[tracks.frame == 23], atol=1e-4)


def clumps(parameters, rng, scene):
    return rng.normal(5, parameters["spread"], (scene.frames, 30, 2))


@pytest.mark.usefixtures("undrawn")
def test_the_exported_phase_diagram_holds_the_phases_of_the_result(tmp_path):
    setup = {"cells": 30, "frames": 3, "field": (10, 10), "replicates": 2, "groups": 2}
    result = bf.phases(
        model=clumps, grid={"spread": [0.1, 1, 2]}, output=tmp_path, **setup, **QUIET
    )
    out, methods = exported(tmp_path)
    assert "3 values of spread from 0.1 to 2, with 2 runs at each" in methods
    drawn = pd.read_csv(out / "figures/phase-diagram.csv")
    assert drawn["phase"].tolist() == result.runs.groupby("spread")["phase"].first().tolist()


def test_a_dendrogram_is_redrawn_from_its_neighbouring_leaves():
    merges = hierarchy.linkage(np.random.default_rng(0).random((12, 2)), "complete")
    theirs, heights = hierarchy.dendrogram(merges, no_plot=True), hierarchy.cophenet(merges)
    order = theirs["leaves"]
    ours = _branches(squareform(heights)[order[:-1], order[1:]])
    expected = np.stack([np.array(theirs["icoord"]) / 10 - 0.5, theirs["dcoord"]], axis=2)
    expected = expected[expected[:, 1, 1].argsort()]
    np.testing.assert_allclose(ours.reshape(-1, 5, 2)[:, :4], expected)


@pytest.mark.usefixtures("undrawn")
def test_the_exported_index_diagram_holds_the_indices_of_the_result(tmp_path):
    r = np.linalg.norm(np.indices((30, 30)) - 14.5, axis=0)
    tumours = {f"{ODD}{k}": bf.Masks(r < 13, (r < 13) & (r > k)) for k in (2, 3, 9, 10)}
    result = bf.necrosis(tumours, groups=2, drop_smallest=0, resamples=10, output=tmp_path, **QUIET)
    out, methods = exported(tmp_path)
    assert "4 slices in 2 groups, a number set beforehand" in methods
    drawn = pd.read_csv(out / "figures/slices-in-2-groups.csv").query("point == 'member'")
    np.testing.assert_allclose(
        drawn["necrotic lacunarity η"], result.indices["necrotic"], atol=1e-5
    )
    assert (out / "figures/masks-slices.pdf").exists()


@pytest.mark.usefixtures("undrawn")
def test_the_exported_curve_of_a_wound_holds_its_areas(tmp_path):
    cells = np.indices((30, 15)).reshape(2, -1).T + np.random.default_rng(0).normal(
        0, 0.1, (450, 2)
    )
    cells = cells[np.abs(cells[:, 0] - 14.5) > 6]
    inwards = np.sign(14.5 - cells[:, :1]) * (0.2, 0)
    tracks = bf.Tracks.from_positions([cells + k * inwards for k in range(6)])
    result = bf.wound(tracks, output=tmp_path)
    drawn = pd.read_csv(exported(tmp_path)[0] / "figures/wound-gap-area.csv")
    np.testing.assert_allclose(drawn["gap area (units²)"], result.wound.area)


def test_every_model_s_source_is_listed():
    assert {key for keys in OF_MODELS.values() for key in keys} <= REFERENCES.keys()
    assert r"Fran{\c c}ois" in REFERENCES["blum2010"].to_bibtex("key")
    assert all(paper.to_bibtex(key).isascii() for key, paper in REFERENCES.items())

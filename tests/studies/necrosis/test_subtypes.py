"""Tumours' sizes, and their places among the published subtypes."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Polygon
from scipy.spatial.distance import mahalanobis

import bettifit as bf
from bettifit.studies.necrosis import paper
from bettifit.studies.necrosis.subtypes import PUBLISHED, SHARES, outline, place


def drawn(kind, radius=20, spacing=None):
    """A slice of a subtype. One that is split into a dead and a living half is like none."""
    y, x = (np.indices((44, 44)) - 21.5) / radius
    r = np.hypot(x, y)
    dead = {
        "solid": r < 0,
        "pitted": r < 0.2,
        "mixed": (r > 0.25) & (r < 0.7),
        "hollow": r < 0.8,
        "split": x < 0,
    }
    return bf.Masks(r < 1, (r < 1) & ~dead[kind], spacing)


def study(tumours, **settings):
    return bf.necrosis(tumours, progress=False, resamples=10, **settings)


def test_the_centres_of_the_authors_table_are_placed_in_their_subtypes():
    assert place(np.array([*paper.SUBTYPES.values()]))["subtype"].tolist() == [*paper.SUBTYPES]


def test_shapes_that_the_cohort_lacks_resemble_no_subtype():
    halves, no_rim, specks = (0.3, 0.3), (0, 1), (0, 0)
    assert set(place(np.array([halves, no_rim, specks]))["subtype"]) == {"none"}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_distance_is_that_of_scipy(name):
    subtype, point = PUBLISHED[name], np.array([0.3, 0.1])
    r = subtype.root_correlation
    covariance = np.outer(subtype.root_sd, subtype.root_sd) * [[1, r], [r, 1]]
    expected = mahalanobis(np.sqrt(point), subtype.root_mean, np.linalg.inv(covariance))
    assert subtype.distance(point[None]) == pytest.approx([expected])


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_drawn_region_holds_what_is_placed_there(name):
    points = np.random.default_rng(0).dirichlet([1, 1, 1], 3000)[:, :2]
    inside, placed = Polygon(outline(name)).contains_points(points), place(points)["subtype"]
    assert (inside != (placed == name)).sum() < 0.05 * inside.sum()  # a polygon cuts corners


def test_one_patient_is_placed_as_in_any_cohort():
    slices = [*map(drawn, ["hollow"] * 4 + ["solid", "pitted", "mixed", "split"])]
    slices += [drawn("solid", 7), drawn("solid", 0.1)]  # too small, and empty
    alone = study({"new": slices})
    assert alone.indices["subtype"][3:8].tolist() == ["hollow", "solid", "pitted", "mixed", "none"]
    assert alone.indices[["subtype", "subtype_distance"]][8:].isna().all(axis=None)
    row = alone.patients.iloc[0]
    assert (row["slices_placed"], row["subtype"]) == (8, "hollow")
    assert row[SHARES].tolist() == [1 / 8, 1 / 8, 1 / 8, 4 / 8, 1 / 8]
    others = {f"p{n}": [drawn("pitted", 20 - n / 4), drawn("mixed")] for n in range(10)}
    among = study({"new": slices} | others, drop_smallest=0.5).patients.iloc[0]
    assert among["tumour_size":].tolist() == row["tumour_size":].tolist()


@pytest.mark.parametrize(
    ("slices", "subtype", "words"),
    [
        ([("solid", 20)], "solid", "mostly of the published subtype “solid” (of 1 slice placed"),
        ([("solid", 15), ("hollow", 20)], "hollow", "no published subtype in a majority"),
        ([("solid", 20), ("hollow", 15)], "solid", "no published subtype in a majority"),
        ([("solid", 10), ("solid", 10), ("hollow", 20)], "solid", "2 solid, 1 hollow"),
        ([("split", 20), ("solid", 20)], "none", "resembles no published subtype"),
        ([("solid", 7)], None, "is not placed"),
    ],
)
def test_a_patients_subtype(slices, subtype, words):
    result = study({"a": [drawn(*each) for each in slices]}).to_dict()
    assert result["patients"][0]["subtype"] == subtype
    assert words in result["subtypes"]["answer"]


def test_the_size_is_of_every_slice_or_of_the_volume():
    slices = [drawn("hollow", radius, spacing=0.5) for radius in (20, 10, 1, 0.1)]
    core, living = (np.stack([getattr(s, part) for s in slices]) for part in ("core", "enhancing"))
    result = study({"flat": slices, "whole": bf.Masks(core, living, (3, 0.5, 0.5), "mm")})
    table = result.patients
    assert table["tumour_size"].tolist() == [core.sum() / 4, 3 * core.sum() / 4]
    assert table["size_unit"].tolist() == ["", "mm^3"]
    assert table["tumour_necrotic_fraction"].tolist() == pytest.approx(
        [1 - living.sum() / core.sum()] * 2
    )
    assert table["slices_placed"].tolist() == [2, 2]
    assert result.volumes["subtype"].isna().all()


def test_sizes_that_would_mislead_are_missing():
    solid = drawn("solid")
    mismatched = bf.Masks(drawn("solid", 8).core, ~drawn("solid", 10).core)
    tumours = {"a": [solid, drawn("solid", spacing=2)], "b": [solid, mismatched], "c": [solid]}
    assert study(tumours).patients["tumour_size"].isna().tolist() == [True, True, False]


@pytest.mark.slow
def test_every_output_has_the_subtypes(tmp_path, command):
    data, out = tmp_path / "masks", tmp_path / "out"
    for name, kinds in {"a": ["hollow", "hollow", "solid"], "b": ["split"], "c": ["solid"]}.items():
        for number, masks in enumerate(map(drawn, kinds)):
            for part, mask in {"core": masks.core, "enh": masks.enhancing}.items():
                (data / name / part).mkdir(parents=True, exist_ok=True)
                np.save(data / name / part / f"{number}.npy", mask)
    for part in ("core", "enh"):
        (data / "c" / part / "1.npy").write_text("damaged")
    said = command("necrosis", data, "-o", out)[1]
    assert command("export", out)[0] == 0
    page, stored = ((out / name).read_text("utf-8") for name in ("report.html", "result.json"))
    for text in (said, page, json.loads(stored)["subtypes"]["answer"]):
        assert "1 solid, 1 hollow. 1 tumour resembles no published subtype." in text
    assert "The size of 1 of 3 tumours is not given" in said
    assert "Mahalanobis" in (out / "export/methods.md").read_text("utf-8")
    assert pd.read_csv(out / "export/tables/subtypes.csv")["slices"].tolist() == [2, 0, 0, 2, 1]
    bars = pd.read_csv(out / "export/figures/shares-of-the-subtypes.csv", index_col="tumour")
    assert bars["hollow"].to_dict() == pytest.approx({"c": 0, "a": 2 / 3, "b": 0})

"""The cohort of Téllez and Torres-Giese (2025), and two real label volumes."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from benchmarks.subtypes import as_published, grouped_slices, held_out, subtypes_of

import bettifit as bf
from bettifit.studies.necrosis.subtypes import MIN_CORE_PIXELS, PUBLISHED, by_patient


@pytest.fixture(scope="module")
def cohort(shared_data):
    return bf.necrosis(shared_data / "glioblastoma" / "slices.zip", resamples=10, progress=False)


def test_the_indices_follow_the_published_ones(cohort, shared_data):
    published = pd.read_csv(shared_data / "glioblastoma" / "published_indices.csv")
    both = cohort.indices.merge(published, on=["patient", "slice"])
    assert (len(both), both["necrotic"].count(), len(cohort.outside)) == (1412, 1322, 4)
    assert both["necrotic"].corr(both["necrotic_lacunarity"]) > 0.99
    assert both["tumour_mass"].corr(both["tumor_mass_lacunarity"]) > 0.99


@pytest.mark.parametrize(
    ("level", "members", "expected", "groups"),
    [
        (
            "slices",
            1188,
            [0.633, 0.494, 0.532, 0.475, 0.461],
            ["solid", "pitted", "mixed", "hollow"],
        ),
        ("patients", 93, [0.583, 0.557, 0.517, 0.514, 0.484], ["A", "B"]),
    ],
)
def test_the_silhouettes_are_those_of_scipy_and_scikit_learn(
    cohort, level, members, expected, groups
):
    grouping = cohort.groupings[level]
    assert (len(grouping.members), grouping.names) == (members, groups)
    # Two runs of k-means may end in optima that differ by a few points.
    assert [grouping.silhouettes[k] for k in range(2, 7)] == pytest.approx(expected, abs=0.005)


def test_the_constants_of_the_subtypes_are_those_of_the_cohort(cohort):
    slices = grouped_slices(cohort.indices)
    assert slices["core_pixels"].min() == MIN_CORE_PIXELS
    assert slices.index.equals(cohort.subtypes.slices.index)
    for name, subtype in subtypes_of(slices).items():
        found, stated = (np.hstack(astuple(each)) for each in (subtype, PUBLISHED[name]))
        # Two runs of k-means may end in optima that differ by a few points.
        assert found == pytest.approx(stated, abs=0.005)


@pytest.mark.slow
def test_a_patient_who_is_left_out_is_placed_as_the_authors_indices_cluster(cohort, shared_data):
    slices = grouped_slices(cohort.indices)
    table = pd.read_csv(shared_data / "glioblastoma" / "published_indices.csv")
    ours, theirs = held_out(slices), as_published(slices, table)
    assert (ours["subtype"] == theirs["subtype"]).mean() > 0.97
    assert (ours["subtype"] == "none").mean() < 0.01
    assert (by_patient(ours)["subtype"] == by_patient(theirs)["subtype"]).mean() > 0.93


def test_a_brats_volume_needs_no_options(shared_data):
    result = bf.necrosis(shared_data / "masks" / "glioma_fusion.nii.gz", progress=False)
    for rows in (result.volumes, result.slices):
        assert rows[["necrosis_size", "enhancing_size"]].sum().tolist() == [2477, 6840]
    assert result.volumes["disorder"].between(0, 1).all()


def test_other_labels_are_not_read_as_brats(shared_data, tmp_path, command):
    file = shared_data / "masks" / "metastasis_aurora.nii.gz"
    status, _, error = command("necrosis", file, "-o", tmp_path / "out")
    assert (status, "--necrotic" in error) == (2, True)
    assert not (tmp_path / "out").exists()

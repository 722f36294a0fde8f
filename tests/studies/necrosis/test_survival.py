"""The manual's recipe for a Cox model, run as it is printed, on survival with known hazards."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bettifit as bf

PAGE = Path(__file__).parents[3] / "docs" / "survival.md"
RECIPE = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text("utf-8")))
HOLLOW, SIZE = "hollow, per 10 points", "size, per doubling"


def slice_of(radius, kind, extent, rng):
    """A solid, pitted, mixed or hollow slice. `extent` varies the necrosis within the last two."""
    r = np.hypot(*np.indices((44, 44)) - 21.5) / radius
    specks = np.kron(rng.random((11, 11)) < 0.35 + 0.35 * extent, np.ones((4, 4))) > 0
    dead = [r < 0, r < 0.2, specks, r < 0.72 + 0.15 * extent][kind]
    return bf.Masks(r < 1, (r < 1) & ~dead)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """The patients.csv of 300 tumours. Larger ones have more hollow slices."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("cohort")
    tumours = {}
    for number in range(300):
        radius, extent = rng.uniform(10, 21), rng.random()
        odds = rng.dirichlet([0.6, 0.6, 0.6, (radius / 15) ** 4])
        kinds = rng.choice(4, 4, p=odds)
        tumours[f"{number:03}"] = [slice_of(radius, kind, extent, rng) for kind in kinds]
    bf.necrosis(tumours, output=folder, indices_only=True, workers=1, progress=False)
    return pd.read_csv(folder / "patients.csv", dtype={"patient": str})


def survival(shapes, ratios, seed=0):
    """Draw Weibull times with proportional hazards, censored at random, in another order."""
    rng = np.random.default_rng(seed)
    terms = {HOLLOW: 10 * shapes["share_hollow"], SIZE: np.log2(shapes["tumour_size"])}
    risk = sum(np.log(ratio) * (terms[k] - terms[k].mean()) for k, ratio in ratios.items())
    death = 400 * (rng.exponential(size=len(shapes)) / np.exp(risk)) ** (1 / 1.5)
    last_seen = rng.uniform(200, 1500, len(shapes))
    clinical = shapes[["patient"]].assign(
        days=np.ceil(np.minimum(death, last_seen)),
        died=(death <= last_seen).astype(int),
        age=rng.integers(40, 80, len(shapes)),
    )
    return clinical.sample(frac=1, random_state=seed)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cohort").mkdir()

    def run(shapes, clinical):
        shapes.to_csv("cohort/patients.csv", index=False)
        clinical.to_csv("clinical.csv", index=False)
        exec(RECIPE, names := {})
        return pd.read_csv("cox.csv", index_col="term"), names["p_shape"]

    return run


def test_known_hazard_ratios_are_recovered(measured, follow):
    ratios = {HOLLOW: 1.3, SIZE: 1.8}
    table, p_shape = follow(measured, survival(measured, ratios))
    assert len(table) == 6
    for term, row in table.iterrows():
        assert row["low"] < ratios.get(term, 1) < row["high"]
    assert (table["low"][[*ratios]] > 1).all()
    # This is about three standard errors.
    assert table["hazard_ratio"][HOLLOW] == pytest.approx(ratios[HOLLOW], rel=0.1)
    assert p_shape < 0.001


def test_an_effect_of_size_is_not_taken_for_one_of_shape(measured, follow):
    assert measured["share_hollow"].corr(measured["tumour_size"]) > 0.4
    table, p_shape = follow(measured, survival(measured, {SIZE: 3}))
    assert table["low"][HOLLOW] < 1 < table["high"][HOLLOW]
    assert p_shape > 0.05


def test_patients_who_are_left_out_are_named(measured, follow, capsys):
    clinical = survival(measured, {SIZE: 2}).sort_values("patient").replace({"007": "7"})
    follow(measured, clinical.assign(age=clinical["age"].where(clinical["patient"] != "010")))
    said = "No clinical row: ['007']\nNo masks: ['7']\nMissing values: ['010']\n298 patients"
    assert capsys.readouterr().out.startswith(said)


@pytest.mark.parametrize(
    ("in_shapes", "in_clinical", "message"),
    [
        ({}, {"patient": "001"}, "repeats"),
        ({}, {"patient": lambda rows: "P" + rows["patient"]}, "Spell their names alike"),
        ({}, {"died": lambda rows: rows["died"] + 1}, "died as 1 or 0"),
        ({}, {"died": 0}, "needs some deaths"),
        ({}, {"days": "2 years"}, "as numbers"),
        ({"size_unit": ["pixels", "mm^3"] * 150}, {}, "differ in unit"),
        ({"share_solid": lambda rows: 1 - rows["share_hollow"]}, {}, "as the reference"),
    ],
)
def test_mistakes(in_shapes, in_clinical, message, measured, follow):
    with pytest.raises(bf.InputError, match=message):
        follow(measured.assign(**in_shapes), survival(measured, {SIZE: 2}).assign(**in_clinical))

"""The constants of the published subtypes of necrosis, how well a patient is placed, and the
manual's Cox model on simulated survival.

python benchmarks/subtypes.py DATA

DATA holds glioblastoma/{slices.zip, published_indices.csv}.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bettifit as bf
from bettifit.inference.clustering import kmeans
from bettifit.studies.necrosis.cohort import defined, large_enough
from bettifit.studies.necrosis.measuring import AXES
from bettifit.studies.necrosis.subtypes import NONE, PUBLISHED, Subtype, by_patient, place

STARTS = 100
RECIPE = Path(__file__).parents[1] / "docs" / "survival.md"


def clustered(points):
    """Name the four groups that k-means finds, by rising polarity."""
    _, labels = kmeans(points, len(PUBLISHED), np.random.default_rng(0), STARTS)
    return np.take([*PUBLISHED], labels)


def subtypes_of(slices):
    points = slices[AXES].to_numpy()
    names, subtypes = clustered(points), {}
    for name in PUBLISHED:
        members = points[names == name]
        roots = np.sqrt(members)
        subtypes[name] = Subtype(
            centre=tuple(members.mean(axis=0).round(4).tolist()),
            root_mean=tuple(roots.mean(axis=0).round(4).tolist()),
            root_sd=tuple(roots.std(axis=0, ddof=1).round(4).tolist()),
            root_correlation=round(float(np.corrcoef(roots.T)[0, 1]), 4),
        )
    return subtypes


def grouped_slices(indices):
    """Return the slices that pass the paper's size filter."""
    return large_enough(defined(indices, 2), 0.1)


def held_out(slices):
    """Place each patient among subtypes that were made without that patient."""
    placed = [
        place(rows[AXES].to_numpy(), subtypes_of(slices.drop(rows.index))).set_axis(rows.index)
        for _, rows in slices.groupby("patient")
    ]
    return slices.assign(subtype=pd.concat(placed)["subtype"])


def as_published(slices, table):
    """Cluster the authors' own indices of these slices, since their table has no labels."""
    theirs = slices[["patient", "slice"]].merge(table, how="left")
    points = theirs[["tumor_mass_lacunarity", "necrotic_lacunarity"]].to_numpy()
    return slices.assign(subtype=clustered(points))


def compare(label, ours, theirs):
    print(f"\n{label}")
    for noun, (a, b) in {
        "slices": (ours, theirs),
        "patients": (by_patient(ours), by_patient(theirs)),
    }.items():
        same, unlike = (a["subtype"] == b["subtype"]).sum(), (a["subtype"] == NONE).sum()
        print(f"  {same:,} of {len(a):,} {noun} agree ({same / len(a):.1%}); {unlike} like none")


def at_half_resolution(result, slices):
    """Place the same slices, from every second row and column of their masks."""
    points = []
    for origin in result.measured.origins[slices.index]:
        masks = result.measured.items[origin].read()
        indices = bf.lacunarity(masks.core[::2, ::2], masks.enhancing[::2, ::2])
        points.append([indices.tumour_mass, indices.necrotic])
    return slices.assign(subtype=place(np.array(points))["subtype"].to_numpy())


def cox(shapes, ratio, repeats=300):
    """Follow the manual on these patients, with a known hazard ratio for hollow slices."""
    code = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", RECIPE.read_text("utf-8")))
    rng, rows = np.random.default_rng(0), []
    risk = np.log(ratio) * 10 * shapes["share_hollow"] + np.log(1.3) * np.log2(
        shapes["tumour_size"]
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("cohort").mkdir()
        shapes.to_csv("cohort/patients.csv", index=False)
        for _ in range(repeats):
            death = rng.exponential(400 / np.exp(risk - risk.mean()))
            last_seen = rng.uniform(200, 1500, len(shapes))
            shapes[["patient"]].assign(
                days=np.ceil(np.minimum(death, last_seen)),
                died=(death <= last_seen).astype(int),
                age=rng.integers(40, 80, len(shapes)),
            ).to_csv("clinical.csv", index=False)
            with contextlib.redirect_stdout(io.StringIO()):
                exec(code, names := {})
            found, low, high, _ = names["table"].loc["hollow, per 10 points"]
            rows.append((found, low < ratio < high, names["p_shape"] < 0.05))
    found, covered, detected = np.transpose(rows)
    print(
        f"Hazard ratio {ratio}: median estimate {np.median(found):.2f}, intervals cover "
        f"{covered.mean():.1%}, and the subtypes have p < 0.05 in {detected.mean():.1%}"
    )


def main(folder):
    result = bf.necrosis(folder / "slices.zip", indices_only=True, workers=1, progress=False)
    slices = grouped_slices(result.indices)
    print(f"The smallest core has {slices['core_pixels'].min()} pixels")
    for name, subtype in subtypes_of(slices).items():
        print(f'    "{name}": {subtype},')
    print(result.subtypes.summary, result.subtypes.answer, sep="\n")
    shares = result.patients[[f"share_{name}" for name in PUBLISHED]]
    print(f"{((shares > 0).sum(axis=1) > 1).sum()} patients have slices of two subtypes or more")
    print(f"{(shares.max(axis=1) <= 0.5).sum()} have no subtype in a majority")
    published = as_published(slices, pd.read_csv(folder / "published_indices.csv"))
    compare("Each patient left out, against the authors' indices", held_out(slices), published)
    large = slices[slices["core_pixels"] >= 4 * slices["core_pixels"].min()]
    compare("At half the resolution, against the full", at_half_resolution(result, large), large)
    print()
    for ratio in (1, 1.3):
        cox(result.patients, ratio)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "glioblastoma")

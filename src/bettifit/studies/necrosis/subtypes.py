"""Placing slices and patients among the subtypes of Téllez and Torres-Giese (2025).

The subtypes are fixed, so a patient's place does not depend on who else is measured.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats
from bettifit._utils.wording import counted
from bettifit.studies.necrosis.cohort import defined
from bettifit.studies.necrosis.measuring import AXES

NONE = "none"  # in place of a subtype, for what resembles none of them
MAX_DISTANCE = 4  # standard deviations, within which lie 99.7% of the published slices
MIN_CORE_PIXELS = 171  # the smallest core that the paper's size filter keeps in its cohort
_TOO_SMALL = f"no slice has both indices and a core of {MIN_CORE_PIXELS} pixels or more"


@dataclass(frozen=True, kw_only=True)
class Subtype:
    """Where the slices of one subtype lie in the primary index diagram.

    The spread is that of the indices' square roots, since the indices themselves pile up at 0.
    """

    centre: tuple[float, float]  # the mean of (τ, η)
    root_mean: tuple[float, float]  # the mean of (√τ, √η)
    root_sd: tuple[float, float]
    root_correlation: float

    def distance(self, points: Floats) -> Floats:
        """Return the Mahalanobis distance of each (τ, η) from this subtype's slices."""
        x, y = ((np.sqrt(points) - self.root_mean) / self.root_sd).T
        r = self.root_correlation
        return np.asarray(np.hypot(x, (y - r * x) / np.sqrt(1 - r**2)))


# k-means on the exact indices of the authors' masks (fjtellez/TDA-IF-REPO, commit b5cba64), which
# benchmarks/subtypes.py repeats. `paper.SUBTYPES` has the centres of their own, coarser, indices.
PUBLISHED = {
    "solid": Subtype(
        centre=(0.7983, 0.003),
        root_mean=(0.8905, 0.0283),
        root_sd=(0.0734, 0.0476),
        root_correlation=-0.4966,
    ),
    "pitted": Subtype(
        centre=(0.3792, 0.0187),
        root_mean=(0.611, 0.1084),
        root_sd=(0.0768, 0.0838),
        root_correlation=-0.4327,
    ),
    "mixed": Subtype(
        centre=(0.0858, 0.0996),
        root_mean=(0.2745, 0.299),
        root_sd=(0.1024, 0.101),
        root_correlation=-0.4172,
    ),
    "hollow": Subtype(
        centre=(0.0292, 0.3513),
        root_mean=(0.1536, 0.5852),
        root_sd=(0.0751, 0.0945),
        root_correlation=-0.2815,
    ),
}
NAMES = [*PUBLISHED, NONE]
SHARES = [f"share_{name}" for name in NAMES]


def place(points: Floats, subtypes: Mapping[str, Subtype] = PUBLISHED) -> pd.DataFrame:
    """Return the `subtype` of each (τ, η), and its `subtype_distance` from the nearest one.

    As in k-means, the nearest centre decides. A point too far from that subtype resembles none.
    """
    centres = np.array([subtype.centre for subtype in subtypes.values()])
    nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
    distances = np.choose(nearest, [subtype.distance(points) for subtype in subtypes.values()])
    names = np.where(distances <= MAX_DISTANCE, np.take([*subtypes], nearest), NONE)
    return pd.DataFrame({"subtype": pd.Series(names, dtype=str), "subtype_distance": distances})


def by_patient(slices: pd.DataFrame) -> pd.DataFrame:
    """Return each patient's `slices_placed`, `subtype` and `SHARES`, from slices with subtypes.

    A patient takes the commonest subtype, and a tie goes to that with the larger cores. One of
    whose slices at least half resemble no subtype resembles none.
    """
    grouped = slices.groupby(["patient", "subtype"])["core_pixels"]
    counts = grouped.size().unstack(fill_value=0).reindex(columns=NAMES, fill_value=0)
    pixels = grouped.sum().unstack(fill_value=0).reindex(columns=[*PUBLISHED], fill_value=0)
    total, named = counts.sum(axis=1), counts[[*PUBLISHED]]
    commonest = pixels.where(named.eq(named.max(axis=1), axis=0), -1).idxmax(axis=1)
    subtype = commonest.where(2 * counts[NONE] < total, NONE).astype(str)
    shares = counts.div(total, axis=0).set_axis(SHARES, axis=1)
    return pd.concat([total.rename("slices_placed"), subtype.rename("subtype"), shares], axis=1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Placement:
    """The published subtype of each slice that is large enough, and of each patient."""

    slices: pd.DataFrame  # the rows that were placed, with the columns that `place` adds
    patients: pd.DataFrame  # as `by_patient` gives it, with a row for every patient

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """Place the slices of a table of indices. The paper has no subtypes of volumes."""
        slices = defined(table[table["core_pixels"] >= MIN_CORE_PIXELS], 2)
        slices = slices.join(place(slices[AXES].to_numpy(float)).set_axis(slices.index))
        patients = by_patient(slices).reindex(pd.Index(table["patient"].unique(), name="patient"))
        counts = patients["slices_placed"].fillna(0).astype(int)
        return cls(slices=slices, patients=patients.assign(slices_placed=counts))

    @property
    def summary(self) -> pd.DataFrame:
        """Return a row for each subtype, with the numbers of its slices and of its patients."""
        tables = {"slices": self.slices, "patients": self.patients}
        counts = {key: rows["subtype"].value_counts() for key, rows in tables.items()}
        return pd.DataFrame(counts).reindex(NAMES).fillna(0).astype(int)

    @property
    def answer(self) -> str:
        """Say where the one patient is placed, or how many are of each subtype."""
        if len(self.patients) == 1:
            return self.verdict(self.patients.index[0])
        counts = self.summary["patients"]
        unplaced = len(self.patients) - int(counts.sum())
        if not counts.any():
            return f"No tumour is placed among the published subtypes: {_TOO_SMALL}."
        listed = ", ".join(f"{n:,} {name}" for name, n in counts.drop(NONE).items() if n)
        sentences = [f"Tumours by commonest published subtype: {listed}."] if listed else []
        if unlike := int(counts[NONE]):
            verb = "resembles" if unlike == 1 else "resemble"
            sentences.append(f"{counted(unlike, 'tumour')} {verb} no published subtype.")
        if unplaced:
            sentences.append(f"{counted(unplaced, 'tumour')} cannot be placed: {_TOO_SMALL}.")
        return " ".join(sentences)

    def verdict(self, patient: str) -> str:
        """Return a sentence on one patient's subtype, with the slices that it rests on."""
        counts = self.slices["subtype"][self.slices["patient"] == patient].value_counts()
        if counts.empty:
            return f"{patient} is not placed among the published subtypes: {_TOO_SMALL}."
        subtype = self.patients["subtype"][patient]
        listed = ", ".join(f"{n} {'like none' if k == NONE else k}" for k, n in counts.items())
        evidence = f"of {counted(int(counts.sum()), 'slice')} placed, {listed}"
        if subtype == NONE:
            return f"{patient} resembles no published subtype ({evidence})."
        if 2 * counts[subtype] > counts.sum():
            return f"{patient} is mostly of the published subtype “{subtype}” ({evidence})."
        return (
            f"{patient} has no published subtype in a majority, and is counted as “{subtype}” "
            f"({evidence})."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `result.json` holds of the subtypes, beside each patient's own row."""
        return {
            "answer": self.answer,
            "counts": self.summary.to_dict("index"),
            "min_core_pixels": MIN_CORE_PIXELS,
            "max_distance": MAX_DISTANCE,
        }


def outline(name: str) -> Floats:
    """Return a polygon of (τ, η) round the part of the diagram that is placed in a subtype."""
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    # Rays are cast among the square roots, in steps of the subtype's own spread.
    subtype, lengths = PUBLISHED[name], np.linspace(0, 2 * MAX_DISTANCE, 400)
    roots = subtype.root_mean + lengths[:, None, None] * directions * subtype.root_sd
    points = roots**2
    inside = place(points.reshape(-1, 2))["subtype"].eq(name).to_numpy().reshape(roots.shape[:2])
    inside = inside & (roots >= 0).all(axis=2) & (points.sum(axis=2) <= 1)
    return np.asarray(points[inside.argmin(axis=0) - 1, np.arange(len(angles))])

"""What a study of necrosis finds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bettifit._utils.wording import as_html, counted
from bettifit.io import write_csv
from bettifit.studies.necrosis.cohort import Cohort, defined, medians
from bettifit.studies.necrosis.measuring import MEASURES, Measured
from bettifit.studies.necrosis.settings import NecrosisSettings
from bettifit.studies.necrosis.sizes import tumour_sizes
from bettifit.studies.necrosis.subtypes import Placement
from bettifit.studies.results import Result, stamped

if TYPE_CHECKING:
    from bettifit.studies.necrosis.grouping import Grouping

OUTPUTS = ("report.html", "result.json", "indices.csv", "patients.csv")
MAX_NAMED = 5  # tumours, in one sentence
STABLE = 0.75  # the least mean Jaccard index of a valid group (Hennig 2007)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NecrosisResult(Result):
    """The indices of necrosis in some tumours, and the groups that they fall into.

    `bettifit.necrosis` returns one.

    Attributes
    ----------
    answer : str
        The finding, in plain words.
    indices : pandas.DataFrame
        A row for each slice or volume, as in `indices.csv`.
    patients : pandas.DataFrame
        A row for each patient, as in `patients.csv`: the medians of the slices, the tumour's size,
        and each published subtype's share of the slices.
    subtypes : Placement
        The patients' places among the published subtypes. Its `answer` and `verdict(patient)` give
        them in words, and its `summary` counts the slices and patients of each subtype.
    groupings : mapping of str to Grouping
        The groups of "volumes", "slices", "middle" and "patients", where they could be made. The
        `summary` of each has a row for each group, and its `curve` one for each number of groups.

    Examples
    --------
    >>> import numpy as np, bettifit as bf
    >>> radius = np.hypot(*np.indices((40, 40)) - 19.5)
    >>> ring = bf.Masks(radius < 16, (8 < radius) & (radius < 16))
    >>> result = bf.necrosis({"ring": ring}, progress=False)
    >>> result.patients["necrotic_fraction"].round(2).tolist()
    [0.26]
    """

    REPORT = "necrosis"

    settings: NecrosisSettings
    measured: Measured
    cohort: Cohort

    @property
    def groupings(self) -> Mapping[str, "Grouping"]:
        """Return the possible groupings of "volumes", "slices", "middle" and "patients"."""
        return self.cohort.groupings

    @property
    def unreadable(self) -> list[dict[str, Any]]:
        """Return the patient, the slice and the reason, for each mask that could not be read."""
        return self.measured.unreadable

    @cached_property
    def subtypes(self) -> Placement:
        """Return the places of the slices and patients among the published subtypes."""
        return Placement.of(self.measured.table)

    @cached_property
    def indices(self) -> pd.DataFrame:
        """Return a table with a row for each slice or volume."""
        table = self.measured.table
        group = pd.concat([self._labels("volumes"), self._labels("slices")])
        table = table.assign(group=group, subgroup=self._labels("middle"))
        return table.join(self.subtypes.slices[["subtype", "subtype_distance"]])

    @cached_property
    def volumes(self) -> pd.DataFrame:
        """The rows of `indices` that are of whole tumours, in 3D."""
        return self.indices[self.indices["dimensions"] == 3]

    @property
    def volume_table(self) -> pd.DataFrame:
        """The `volumes`, without the columns that only slices fill."""
        return self.volumes.drop(columns=["slice", "subgroup", "subtype", "subtype_distance"])

    @cached_property
    def slices(self) -> pd.DataFrame:
        """The rows of `indices` that are of slices."""
        return self.indices[self.indices["dimensions"] == 2]

    @cached_property
    def patients(self) -> pd.DataFrame:
        """Return a row for each patient, with the medians of the slices that were used.

        Where there are volumes, the column `basis` says so, and the measures of the whole tumour
        follow as `volume_necrotic`, `volume_necrotic_fraction` and so on. The tumour's size and
        its published subtypes come last.
        """
        grouped = self.groupings.get("slices")
        used = grouped.members if grouped else defined(self.slices, 2)
        names = pd.Index(self.indices["patient"].unique(), name="patient")
        counts = {
            key: rows["patient"].value_counts().reindex(names, fill_value=0)
            for key, rows in {"slices": self.slices, "slices_used": used}.items()
        }
        groups = self._labels("patients")
        groups = groups.set_axis(medians(used).index) if len(groups) else groups
        labels = self.indices.groupby("patient")["labels"].max()  # an empty slice has none
        table = pd.DataFrame(counts).join(medians(used))
        table = table.assign(group=groups, labels=labels)
        if len(self.volumes):
            table.insert(len(counts), "basis", "median of slices")
            table = table.join(medians(self.volumes).add_prefix("volume_"))
        return table.join(tumour_sizes(self.measured)).join(self.subtypes.patients).reset_index()

    @property
    def label_notes(self) -> list[str]:
        """Say which labels were read as which part, and which parts look swapped."""
        total, notes = len(self.patients), []
        for labels, patients in self.measured.labels.items():
            where = f" in {len(patients):,} of {total:,} tumours" if len(patients) < total else ""
            notes.append(f"The labels{where} are {labels}.")
        if swapped := self.measured.inside_out:
            named = ", ".join(swapped[:MAX_NAMED]) + (", …" if len(swapped) > MAX_NAMED else "")
            notes.append(
                f"In {len(swapped):,} of {total:,} tumours ({named}), the necrosis encloses the "
                "enhancing part, so the two may be swapped."
            )
        return notes

    @property
    def undefined(self) -> dict[str, int]:
        """The number of rows that have no indices, by reason."""
        return {str(k): n for k, n in self.indices["undefined"].value_counts().items() if k}

    @property
    def outside(self) -> pd.DataFrame:
        """Return the rows with enhancing pixels outside the core."""
        return self.indices[self.indices["outside"] > 0]

    @property
    def unscaled(self) -> int:
        """Count the volumes whose files state no voxel size, and which were given cubes."""
        assumed = self.settings.data and not self.settings.spacing
        return int((self.volumes["size_unit"] == "voxels").sum()) if assumed else 0

    @property
    def extent(self) -> str:
        """Return the numbers of volumes, slices and tumours, in words."""
        counts = {"volume": len(self.volumes), "slice": len(self.slices)}
        parts = " and ".join(counted(n, noun) for noun, n in counts.items() if n)
        return f"{parts} of {counted(len(self.patients), 'tumour')}"

    @property
    def answer(self) -> str:
        """State the groups that were found, or else the indices of the one tumour."""
        if levels := [level for level in ("volumes", "slices") if level in self.groupings]:
            return " ".join(map(self.finding, levels))
        if len(self.patients) == 1 and not self.settings.groups:
            return self.verdict(self.patients["patient"][0])
        reason = next(iter(self.cohort.ungrouped.values()), None)
        if self.indices["undefined"].ne("").all():
            reason = "none has indices"
        return f"Measured {self.extent}." + (f" They are not grouped: {reason}." if reason else "")

    def unstable_groups(self, level: str) -> list[str]:
        """Return the names of the groups, in one of the `groupings`, that resampling breaks up.

        Parameters
        ----------
        level : str
            A key of `groupings`, such as "volumes" or "slices".

        Returns
        -------
        list of str
            The names, of which there are none if every group is stable.
        """
        stability = self.groupings[level].summary["stability"]
        return stability.index[stability < STABLE].tolist()

    def finding(self, level: str) -> str:
        """Return a sentence on one of the `groupings`.

        Parameters
        ----------
        level : str
            A key of `groupings`, such as "volumes" or "slices".

        Returns
        -------
        str
            The number of groups, and how well they are separated.
        """
        grouping = self.groupings[level]
        noun = f"slices of the {grouping.within} group" if grouping.within else level
        groups = f"{grouping.count} {'subgroups' if grouping.within else 'groups'}"
        what = "the four published subtypes" if grouping.published else groups
        score, best = grouping.cut.score, grouping.silhouettes[grouping.best]
        text = f"{len(grouping.members):,} {noun} fall into {what} (silhouette {score:.2f})"
        if round(best, 2) > round(score, 2):
            text += f", though {grouping.best} groups score higher ({best:.2f})"
        if unstable := len(self.unstable_groups(level)):
            text += (
                f"; {unstable} of the {grouping.count} {'are' if unstable > 1 else 'is'} not stable"
            )
        return text + "."

    def verdict(self, patient: str) -> str:
        """Return a sentence on one tumour: in 3D where it has a volume, or else by slice.

        Parameters
        ----------
        patient : str
            A name in the `patient` column of `indices`.

        Returns
        -------
        str
            The tumour's indices in words.
        """
        rows = self.indices[self.indices["patient"] == patient]
        volume, slices = defined(rows, 3), defined(rows, 2)
        if len(volume):
            text = f"{patient}, in 3D: {_stated(volume)} of the volume"
            by_slice = self.patients.set_index("patient")["necrotic_fraction"][patient]
            if pd.notna(by_slice):
                text += f" ({by_slice:.3f} as the median of slices)"
            return f"{text}."
        if len(slices):
            how = f", as the median of {len(slices):,} slices" if len(slices) > 1 else ""
            return f"{patient}{how}: {_stated(slices)}."
        return f"{patient}: the indices are undefined, because {rows['undefined'].mode()[0]}."

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`.

        Returns
        -------
        dict
            The answer, the numbers behind it and the settings.
        """
        fraction_fits = {level: fit.to_record() for level, fit in self.cohort.fraction_fits.items()}
        return stamped(
            {
                "study": "necrosis",
                "answer": self.answer,
                "settings": self.settings.repeatable(),
                "counts": {
                    "patients": len(self.patients),
                    "volumes": len(self.volumes),
                    "slices": len(self.slices),
                },
                "labels": [
                    labels.to_record() | {"tumours": len(patients)}
                    for labels, patients in self.measured.labels.items()
                ],
                "inside_out": self.measured.inside_out,
                "undefined": self.undefined,
                "unreadable": self.unreadable,
                "outside": _records(self.outside[["patient", "slice", "outside"]]),
                "groupings": {
                    level: grouping.to_dict() for level, grouping in self.groupings.items()
                },
                "ungrouped": self.cohort.ungrouped,
                "subtypes": self.subtypes.to_dict(),
                "beyond_the_fraction": {
                    level: fit | {"pair": _records(self.indices.loc[fit["pair"]])}
                    for level, fit in fraction_fits.items()
                },
                "volumes": _records(self.volume_table),
                "patients": _records(self.patients),
            }
        )

    def _save_data(self, folder: Path) -> None:
        write_csv(self.indices, folder / "indices.csv")
        write_csv(self.patients, folder / "patients.csv")

    def _repr_html_(self) -> str:
        text = " ".join([self.answer, self.subtypes.answer, *self.label_notes])
        return as_html(text, self._overview())

    def _overview(self) -> pd.DataFrame:
        if level := next((name for name in ("volumes", "slices") if name in self.groupings), None):
            return self.groupings[level].summary.reset_index(names="group")
        return self.volumes[["patient", *MEASURES]] if len(self.volumes) else self.patients

    def _labels(self, level: str) -> "pd.Series[str]":
        return self.groupings[level].labels if level in self.groupings else pd.Series(dtype=str)


def _stated(rows: pd.DataFrame) -> str:
    median = medians(rows).iloc[0]
    return (
        f"necrotic lacunarity {median['necrotic']:.3f}, tumour-mass lacunarity "
        f"{median['tumour_mass']:.3f}, disorder {median['disorder']:.3f}, "
        f"polarity {median['polarity']:z.3f}, necrotic fraction {median['necrotic_fraction']:.3f}"
    )


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.to_dict("records")
